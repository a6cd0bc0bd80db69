//! Roles for the nodegroups of both Magnum drivers.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Lab, NodeOptions, Scenario, scenario};
use serde_json::json;

const MAGNUM_ROLE: &str = "magnum.openstack.org/role";
const MAGNUM_NODE_GROUP: &str = "magnum.openstack.org/nodegroup";
const NODE_GROUP: &str = "node.cluster.x-k8s.io/nodegroup";
const WORKER: &str = "node-role.kubernetes.io/worker";
const GPU: &str = "node-role.kubernetes.io/gpu";
const INGRESS: &str = "node-role.kubernetes.io/ingress";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(one_global_policy_gives_both_drivers_their_roles).own_controller().on_both_cores(),
        scenario!(a_role_that_cannot_be_is_refused_alone_and_nodes_keep_theirs),
    ]
}

/// Waits for the labels, then requires that `kubectl get nodes` shows the role in both columns.
async fn shows(group: &Group, node_group: &str, roles: &str, magnum_role: &str) -> Result<()> {
    group
        .nodes_eventually(&format!("is {magnum_role} in {node_group}"), |node| {
            let own = node.labels.keys().filter_map(|key| key.strip_prefix("node-role.kubernetes.io/"));
            own.eq([roles])
                && node.label(MAGNUM_ROLE) == Some(magnum_role)
                && [node.label(NODE_GROUP), node.label(MAGNUM_NODE_GROUP)] == [Some(node_group); 2]
        })
        .await?;
    let node = group.first_node().await?;
    let get = ["get", "nodes", node.name(), "--no-headers", "-L", MAGNUM_ROLE];
    let row = group.cluster().workload().kubectl(&get).succeeds().await?;
    let columns: Vec<_> = row.split_whitespace().collect();
    ensure!(columns.get(2) == Some(&roles) && columns.last() == Some(&magnum_role), "kubectl shows {row}");
    Ok(())
}

async fn one_global_policy_gives_both_drivers_their_roles(lab: &Lab) -> Result<()> {
    let (filter, share) = ("cluster.x-k8s.io/watch-filter", lab.namespace());
    let (project, system) = (lab.another_namespace().await?, lab.another_namespace().await?);
    // magnum-cluster-api: a ClusterClass, with the role in the topology.
    let by_class = async {
        let cluster = lab.cluster("kube-a").label(filter, share).control_plane_replicas(1);
        let cluster =
            cluster.topology_deployment("gpu-a", 2, &[(GPU, ""), (NODE_GROUP, "gpu-a")]).ready().await?;
        tokio::try_join!(cluster.control_plane(), cluster.topology_deployment("gpu-a"))
    };
    // magnum-capi-helm: plain MachineDeployments in the project's namespace, with no role anywhere.
    let by_helm = async {
        let cluster =
            project.cluster("kube-b").label(filter, share).control_plane_replicas(1).ready().await?;
        let mut group = project.deployment("kube-b-default-worker").in_cluster(&cluster);
        for (key, value) in [("cluster", "kube-b"), ("component", "worker"), ("node-group", "default-worker")]
        {
            let key = format!("capi.stackhpc.com/{key}");
            group = group.label(&key, value).selector_label(&key, value);
        }
        let group =
            group.nodes(NodeOptions::default().label("capi.stackhpc.com/node-group", "default-worker"));
        tokio::try_join!(cluster.control_plane(), group.ready())
    };
    let ((class_plane, gpu), (helm_plane, worker)) = tokio::try_join!(by_class, by_helm)?;

    let controller = lab.controller().everywhere().flag(format!("--watch-filter={share}"));
    let _controller =
        controller.flag(format!("--global-policy-namespace={}", system.namespace())).start().await?;
    let policy = system.sample_policy("magnum-roles.yaml").await?;
    shows(&gpu, "gpu-a", "gpu", "gpu").await?;
    shows(&worker, "default-worker", "worker", "worker").await?;
    for plane in [&class_plane, &helm_plane] {
        shows(plane, "default-master", "control-plane", "master").await?;
    }
    policy.verdict_eventually_is("Synced", json!({"groups": 4, "nodesInSync": 5})).await?;

    // Each driver's way to another role.
    let labels = json!({INGRESS: "", NODE_GROUP: "gpu-a"});
    gpu.cluster()
        .edit_topology_deployment("gpu-a", |entry| entry["metadata"]["labels"] = labels.clone())
        .await?;
    worker.label(MAGNUM_ROLE, "ingress").await?;
    shows(&gpu, "gpu-a", "ingress", "ingress").await?;
    shows(&worker, "default-worker", "ingress", "ingress").await?;
    tokio::try_join!(lab.until_quiet(), project.until_quiet())?;
    for (group, old, old_key) in [(&gpu, "gpu", GPU), (&worker, "worker", WORKER)] {
        group.assert_history(MAGNUM_ROLE, &[None, Some(old), Some("ingress")]).await?;
        group.assert_history(old_key, &[None, Some(""), None]).await?;
        group.assert_history(INGRESS, &[None, Some("")]).await?;
    }
    gpu.assert_history(WORKER, &[None]).await?;

    // What the topology gives outlasts the policy.
    policy.delete().await?;
    for group in [&gpu, &worker, &class_plane, &helm_plane] {
        group.nodes_eventually_lack(MAGNUM_ROLE).await?;
        group.assert_no_rollout().await?;
    }
    worker.nodes_eventually_lack(INGRESS).await?;
    gpu.assert_history(INGRESS, &[None, Some("")]).await?;
    gpu.assert_history(NODE_GROUP, &[None, Some("gpu-a")]).await
}

async fn a_role_that_cannot_be_is_refused_alone_and_nodes_keep_theirs(lab: &Lab) -> Result<()> {
    let names = ["spaced", "usurper", "torn", "fine"];
    let groups = futures::future::try_join_all(names.map(|name| lab.deployment(name).ready())).await?;
    let policy = lab.policy("roles", json!({"roles": {"magnumLabels": true}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;

    let (torn, fine) = (&groups[2], &groups[3]);
    torn.patch(json!({"metadata": {"labels": {GPU: "", INGRESS: ""}}})).await?;
    let roles = json!({"spaced": "gpu workers", "usurper": "control-plane", "fine": "gpu"});
    policy.patch(json!({"spec": {"roles": {"byNodeGroup": roles}}})).await?;
    shows(fine, "fine", "gpu", "gpu").await?;
    torn.nodes_eventually_have(INGRESS, "").await?;
    let status = policy.verdict_eventually_is("Refused", json!({"groupsInSync": 4})).await?;
    let problems = status["problems"].as_array().context("there are no problems")?;
    for (group, words) in
        groups.iter().zip(["\"gpu workers\"", "\"control-plane\"", "ambiguous (gpu, ingress)"])
    {
        let tells = |problem: &str| problem.starts_with(&group.to_string()) && problem.contains(words);
        ensure!(problems.iter().filter_map(|it| it.as_str()).any(tells), "{words} is not in {problems:#?}");
        group.assert_history(WORKER, &[None, Some("")]).await?;
        group.assert_history(MAGNUM_ROLE, &[None, Some("worker")]).await?;
        group.assert_history("node-role.kubernetes.io/control-plane", &[None]).await?;
    }

    let roles = json!({"spaced": "ingress", "usurper": null, "torn": "gpu"});
    policy.patch(json!({"spec": {"roles": {"byNodeGroup": roles}}})).await?;
    shows(&groups[0], "spaced", "ingress", "ingress").await?;
    torn.nodes_eventually_lack(WORKER).await?;
    policy.verdict_eventually_is("Synced", json!({"problems": []})).await?;

    let (longest, too_long) = ("r".repeat(63), "r".repeat(64));
    policy.patch(json!({"spec": {"roles": {"byNodeGroup": {"fine": longest, "spaced": too_long}}}})).await?;
    fine.nodes_eventually_have(MAGNUM_ROLE, &longest).await?;
    let status = policy.verdict_eventually_is("Refused", json!({})).await?;
    ensure!(status["problems"].to_string().contains(&too_long), "{status}");
    Ok(())
}
