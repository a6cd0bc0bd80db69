//! Three racks and no cloud controller, judged by the real scheduler.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Cluster, Lab, NodeOptions, Pod, Scenario, scenario};
use serde_json::json;

use super::keys::CONTROL_PLANE;
use crate::budgets::watching::FOREVER;
use crate::keys::ZONE;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(the_scheduler_spreads_pods_over_racks_and_onto_the_control_plane),
        scenario!(a_zone_that_something_else_set_is_never_overwritten_or_removed).on_both_cores(),
    ]
}

async fn spread_pod(cluster: &Cluster, index: usize) -> Result<Pod> {
    let labels = json!({"app": "spread"});
    let spread = json!({
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": labels},
    });
    let metadata = json!({"name": format!("spread-{index}"), "labels": labels});
    cluster.workload().pod_with(metadata, json!({"topologySpreadConstraints": [spread]})).await
}

async fn the_scheduler_spreads_pods_over_racks_and_onto_the_control_plane(lab: &Lab) -> Result<()> {
    let as_kubeadm = NodeOptions::default().taint(&format!("{CONTROL_PLANE}:NoSchedule"));
    let racks = ["rack-a", "rack-b", "rack-c"];
    let cluster = lab.cluster("metal").own_server().control_plane_across(&racks);
    let cluster = cluster.control_plane_nodes(&as_kubeadm).ready().await?;
    // Most Nodes are in one rack, so an even spread is no accident.
    let workers = lab.deployment("workers").in_cluster(&cluster).replicas(3);
    let workers = workers.with(|group| group["spec"]["template"]["spec"]["failureDomain"] = "rack-a".into());
    let (workers, control_plane) = tokio::try_join!(workers.ready(), cluster.control_plane())?;
    let _scheduler = cluster.workload().start_scheduler()?;
    let first = spread_pod(&cluster, 0).await?;
    first.until_unschedulable("missing required label").await?;

    lab.sample_policy("zones.yaml").await?.verdict_eventually_is("Synced", json!({"nodesInSync": 6})).await?;
    workers.nodes_eventually_have(ZONE, "rack-a").await?;
    control_plane.nodes_eventually_have("topology.kubernetes.io/region", "metal").await?;
    first.until_scheduled().await?;
    let second = spread_pod(&cluster, 1).await?;
    second.until_unschedulable("untolerated taint").await?;

    // Opening Nodes that are in service to pods is paced.
    let budget = lab.budget("slow", json!({"maxNodes": 1, "intervalSeconds": FOREVER})).await?;
    budget.until_idle().await?;
    let schedulable = lab.sample_policy("absent-taints.yaml").await?;
    budget.holding_eventually_is("Interval", json!({"nodesChanging": 1, "nodesHeld": 2})).await?;
    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    schedulable.verdict_eventually_is("Synced", json!({"nodesInSync": 3})).await?;
    let mut pods = vec![first, second];
    for index in 2..6 {
        pods.push(spread_pod(&cluster, index).await?);
    }
    let mut by_rack = BTreeMap::<String, u32>::new();
    for pod in pods {
        let node = cluster.node(&pod.until_scheduled().await?).state()?;
        *by_rack.entry(node.label(ZONE).context("a Node has no zone")?.into()).or_default() += 1;
    }
    ensure!(by_rack == racks.map(|rack| (rack.to_owned(), 2)).into(), "{by_rack:?}");
    workers.assert_no_rollout().await?;
    control_plane.assert_no_rollout().await?;

    // A new Machine registers with the taint, and an upgrade puts it back on an old one. No budget holds either.
    budget.set_spec(json!({"paused": true})).await?;
    budget.until_idle().await?;
    let old = control_plane.first_node().await?;
    old.taint(&format!("{CONTROL_PLANE}:NoSchedule")).await?;
    old.caught_up().await?;
    control_plane.scale(4).await?;
    control_plane.nodes_eventually("lacks the taint", |node| node.taint(CONTROL_PLANE).is_none()).await?;
    let new = control_plane.nodes().await?.pop().context("no Node")?;
    let went = new.caught_up().await?.values(|node| node.taint(CONTROL_PLANE).is_some());
    ensure!(went == [true, false], "{went:?}");
    // Its Machine has no failure domain.
    new.eventually_has("topology.kubernetes.io/region", "metal").await?;
    new.assert_history(ZONE, &[None]).await
}

async fn a_zone_that_something_else_set_is_never_overwritten_or_removed(lab: &Lab) -> Result<()> {
    let in_rack = |name: &str, nodes: NodeOptions| {
        let group = lab.deployment(name).nodes(nodes);
        group.with(|group| group["spec"]["template"]["spec"]["failureDomain"] = "rack-a".into()).ready()
    };
    let (bare, other, same) = tokio::try_join!(
        in_rack("bare", NodeOptions::default()),
        in_rack("other", NodeOptions::default().label(ZONE, "eu-1")),
        in_rack("same", NodeOptions::default().label(ZONE, "rack-a")),
    )?;
    let policy = lab.policy("zones", json!({"labelsFrom": {ZONE: "FailureDomain"}})).await?;
    let refused = policy.verdict_eventually_is("Refused", json!({})).await?;
    ensure!(refused["problems"].to_string().contains("allowCloudLabels"), "{refused}");
    bare.assert_history(ZONE, &[None]).await?;

    policy.patch(json!({"spec": {"allowCloudLabels": true}})).await?;
    bare.nodes_eventually_have(ZONE, "rack-a").await?;
    other.until_report_mentions("SetByAnother").await?;
    let node = other.first_node().await?;
    lab.cli(&["explain", node.name()]).await?.says("something else put \"eu-1\" on the Node")?;

    policy.delete().await?;
    bare.nodes_eventually_lack(ZONE).await?;
    lab.cli(&["status", "--wait"]).succeeds().await?;
    other.assert_history(ZONE, &[Some("eu-1")]).await?;
    same.assert_history(ZONE, &[Some("rack-a")]).await
}
