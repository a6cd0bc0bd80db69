//! A group of every kind, with something from every source and a finding of every class.

use anyhow::Result;
use capi_label_sync_e2e::{Group, Lab, Node, NodeOptions, NodeState, Object};
use serde_json::json;

const GROUP_LABEL: (&str, &str) = ("node.cluster.x-k8s.io/tier", "gold");
/// In scope only by a policy's `include`.
const INCLUDED_LABEL: (&str, &str) = ("example.com/team", "ml");
const TEMPLATE_LABEL: (&str, &str) = ("example.com/rack", "r1");
const POLICY_LABEL: (&str, &str) = ("example.com/csi", "1");
const GLOBAL_LABEL: (&str, &str) = ("example.com/fleet", "west");
const ROLE_LABEL: (&str, &str) = ("magnum.openstack.org/role", "worker");
const ANNOTATION: (&str, &str) = ("example.com/owner", "Ünïcode, \"quoted\"");
const TAINT: &str = "dedicated=ml:NoSchedule";
const LABELS: [(&str, &str); 6] =
    [GROUP_LABEL, INCLUDED_LABEL, TEMPLATE_LABEL, POLICY_LABEL, GLOBAL_LABEL, ROLE_LABEL];

/// Nodes register with these, and no release may touch them.
const FOREIGN_LABEL: &str = "node.cluster.x-k8s.io/theirs";
const FOREIGN_TAINT: &str = "theirs:NoSchedule";

pub struct Fleet {
    workers: Vec<Group>,
    control_plane: Group,
    policies: Vec<Object>,
}

fn has_everything(node: &NodeState) -> bool {
    LABELS.iter().all(|(key, value)| node.label(key) == Some(value))
        && node.annotation(ANNOTATION.0) == Some(ANNOTATION.1)
        && node.taints.iter().any(|taint| taint == TAINT)
}

async fn policies(lab: &Lab) -> Result<Vec<Object>> {
    let every_field = json!({
        "clusterSelector": {"matchLabels": {"env": "prod"}},
        "groupSelector": {"matchExpressions": [{"key": "skip", "operator": "NotIn", "values": ["yes"]}]},
        "groupKinds": ["MachineDeployment", "MachinePool", "MachineSet"],
        "priority": 10,
        "include": ["example.com/*"],
        "labels": {POLICY_LABEL.0: POLICY_LABEL.1},
        "annotations": {ANNOTATION.0: ANNOTATION.1},
        "taints": [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}],
        "restartTaints": [{"key": "cni", "value": "down", "effect": "NoExecute", "maxHoldSeconds": 90}],
        "prune": ["*.old.example.com/*"],
        "roles": {"default": "worker", "byNodeGroup": {"edge": "ingress"}, "magnumLabels": true},
    });
    let flawed = json!({"labels": {"kubernetes.io/hostname": "refused", GROUP_LABEL.0: "outranked"}});
    let global = json!({
        "apiVersion": "addons.cluster.x-k8s.io/v1alpha1",
        "kind": "NodeLabelPolicy",
        "metadata": {"name": "global", "namespace": Lab::SYSTEM_NAMESPACE},
        "spec": {
            "groupKinds": ["MachineDeployment", "MachinePool", "MachineSet", "ControlPlane"],
            "labels": {GLOBAL_LABEL.0: GLOBAL_LABEL.1},
        },
    });
    Ok(vec![
        lab.policy("every-field", every_field).await?,
        lab.policy("flawed", flawed).await?,
        lab.policy("trial", json!({"dryRun": true, "labels": {"example.com/next": "2"}})).await?,
        lab.management().apply(global).await?,
    ])
}

impl Fleet {
    /// Returns once a controller, which must be running, has given the Nodes everything.
    pub async fn start(lab: &Lab) -> Result<Self> {
        let cluster = lab.cluster("east").label("env", "prod").control_plane_replicas(1).ready().await?;
        // The count of errors has no series until there is one.
        let dark = lab.cluster("dark").ready().await?;
        dark.set_label_sync_kubeconfig(dark.kubeconfig()?.with_token("wrong")).await?;
        let can_be_empty = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
        let builders = [
            lab.deployment("gpu").replicas(2).annotation(can_be_empty, "0"),
            lab.machine_set("lone"),
            lab.pool("pool"),
            lab.pool_without_machines("bare").replicas(2),
        ];
        let mut workers = Vec::new();
        for builder in builders {
            let group = builder
                .in_cluster(&cluster)
                .label(GROUP_LABEL.0, GROUP_LABEL.1)
                .label(INCLUDED_LABEL.0, INCLUDED_LABEL.1)
                .template_label(TEMPLATE_LABEL.0, TEMPLATE_LABEL.1)
                .nodes(NodeOptions::default().label(FOREIGN_LABEL, "x").taint(FOREIGN_TAINT));
            workers.push(group.ready().await?);
        }
        // So that some Machines are on an older template.
        workers[0].start_stuck_rollout(&[]).await?;
        let control_plane = cluster.control_plane().await?;
        let policies = policies(lab).await?;
        for group in &workers {
            group.nodes_eventually("has every label, annotation and taint", has_everything).await?;
        }
        control_plane.nodes_eventually_have(GLOBAL_LABEL.0, GLOBAL_LABEL.1).await?;
        Ok(Self { workers, control_plane, policies })
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.workers.iter().chain([&self.control_plane])
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for group in self.groups() {
            nodes.extend(group.nodes().await?);
        }
        Ok(nodes)
    }

    /// Runs `work` while one report has an obstacle.
    pub async fn with_an_obstacle(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let group = &self.workers[1];
        group.pause().await?;
        group.until_report_mentions("paused").await?;
        work.await?;
        group.synced_after(group.unpause()).await
    }

    /// Deletes every policy and group label. The template's label is then out of scope.
    pub async fn withdraw_everything(&self) -> Result<()> {
        for policy in &self.policies {
            policy.delete().await?;
        }
        for group in &self.workers {
            group.unlabel(GROUP_LABEL.0).await?;
            group.unlabel(INCLUDED_LABEL.0).await?;
        }
        Ok(())
    }
}
