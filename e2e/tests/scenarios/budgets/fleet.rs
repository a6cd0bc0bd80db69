//! Clusters that take turns.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Cluster, Group, Lab, Relay, Scenario, scenario};
use serde_json::json;

use super::watching::{CSI, FOREVER, changed, stops_at, until_pods};
use crate::monitoring::metric;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_change_that_breaks_nodes_stops_in_the_first_cluster_and_its_undo_clears_the_budget),
        scenario!(a_cluster_that_is_unreachable_holds_up_the_rest_only_once_it_has_begun),
    ]
}

pub async fn group_in(lab: &Lab, cluster: &Cluster, replicas: u32) -> Result<Group> {
    lab.deployment(cluster.name()).in_cluster(cluster).replicas(replicas).ready().await
}

async fn a_change_that_breaks_nodes_stops_in_the_first_cluster_and_its_undo_clears_the_budget(
    lab: &Lab,
) -> Result<()> {
    let (c, b) = (lab.cluster("c").ready().await?, lab.cluster("b").ready().await?);
    let a = lab.cluster("a").own_server().ready().await?;
    let server = a.workload();
    let _processes = (server.start_scheduler()?, server.start_pod_controllers()?);
    let (first, second, third) =
        tokio::try_join!(group_in(lab, &a, 5), group_in(lab, &b, 1), group_in(lab, &c, 1))?;
    let policy = lab.policy("storage", json!({"labels": {CSI: "1"}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 7})).await?;
    server.daemon_set("csi", json!({"nodeSelector": {CSI: "1"}})).await?;
    until_pods(server, 5).await?;
    let spec = json!({"maxNodes": "30%", "maxClusters": 1, "delaySeconds": 1, "intervalSeconds": FOREVER});
    let budget = lab.budget("brake", spec).await?;

    policy.set_spec(json!({"labels": {CSI: "typo"}})).await?;
    let survivors = until_pods(server, 3).await?;
    let broken = changed(&first, CSI).await?;
    for node in &broken {
        node.heartbeat(false).await?;
    }
    budget.holding_eventually_is("NodesUnhealthy", json!({"nodesUnhealthy": 2})).await?;
    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    let halted =
        json!({"nodes": 7, "nodesHeld": 5, "nodesChanging": 0, "nodesUnhealthy": 2, "clustersUnderWay": 1});
    let status = budget.holding_eventually_is("NodesUnhealthy", halted).await?;
    ensure!(status["underWay"][0]["name"] == "a", "{status}");
    stops_at(&[(&first, 2), (&second, 0), (&third, 0)], CSI).await?;
    first.until_report_mentions("it waits for 2 unhealthy Node(s)").await?;
    third.until_report_mentions("the Clusters that are under way, such as a (maxClusters)").await?;
    let series = |name: &str| format!("budget_{name}{{namespace=\"{}\",budget=\"brake\"}}", lab.namespace());
    let controller = lab.shared_controller()?;
    for (name, value) in
        [("halted", 1), ("nodes_held", 5), ("nodes_unhealthy", 2), ("nodes_admitted_total", 2)]
    {
        metric(controller, &series(name), |found| found == Some(value)).await?;
    }

    // The undo is a change of value too, which the broken Nodes may take.
    policy.set_spec(json!({"labels": {CSI: "1"}})).await?;
    first.nodes_eventually_have(CSI, "1").await?;
    ensure!(until_pods(server, 5).await?.is_superset(&survivors), "a third pod was deleted");
    budget.holding_eventually_is("NodesUnhealthy", json!({"nodesHeld": 0, "clustersUnderWay": 1})).await?;
    for node in &broken {
        node.heartbeat(true).await?;
    }
    budget.until_idle().await?;
    budget.condition_eventually_is("Halted", "False").await?;
    for group in [&second, &third] {
        group.assert_history(CSI, &[None, Some("1")]).await?;
    }
    budget.delete().await?;
    metric(controller, &series("halted"), |found| found.is_none()).await
}

async fn behind_relay(lab: &Lab, name: &str, replicas: u32) -> Result<(Group, Relay)> {
    let cluster = lab.cluster(name).ready().await?;
    let relay = Relay::to(cluster.workload()).await?;
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.at_port(relay.port())).await?;
    Ok((group_in(lab, &cluster, replicas).await?, relay))
}

async fn a_cluster_that_is_unreachable_holds_up_the_rest_only_once_it_has_begun(lab: &Lab) -> Result<()> {
    // Core still reaches the Nodes, and would copy this key from their Machines.
    let key = crate::keys::TIER;
    let (a, to_a) = behind_relay(lab, "a", 1).await?;
    let (b, to_b) = behind_relay(lab, "b", 2).await?;
    let c = group_in(lab, &lab.cluster("c").ready().await?, 1).await?;
    let policy = lab.policy("tier", json!({"labels": {key: "silver"}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;
    let budget =
        lab.budget("brake", json!({"maxNodes": 1, "maxClusters": 1, "intervalSeconds": FOREVER})).await?;

    to_a.cut();
    let status =
        budget.holding_eventually_is("ClusterUnreachable", json!({"clustersUnreachable": 1})).await?;
    ensure!(status["conditions"][1]["status"] == "Unknown", "it claims to know: {status}");
    policy.set_spec(json!({"labels": {key: "gold"}})).await?;
    budget.holding_eventually_is("Interval", json!({"nodesChanging": 1, "nodesHeld": 3})).await?;
    stops_at(&[(&a, 0), (&b, 1), (&c, 0)], key).await?;

    to_b.cut();
    budget.holding_eventually_is("ClusterUnreachable", json!({"clustersUnreachable": 2})).await?;
    to_a.mend();
    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    let status =
        budget.holding_eventually_is("ClusterUnreachable", json!({"clustersUnreachable": 1})).await?;
    ensure!(status["underWay"][0]["name"] == "b" && status["conditions"][2]["status"] == "True", "{status}");
    stops_at(&[(&a, 0), (&b, 1), (&c, 0)], key).await?;

    to_b.mend();
    let mut last = Vec::new();
    for group in [&b, &a, &c] {
        group.nodes_eventually_have(key, "gold").await?;
        let nodes = group.nodes().await?;
        last.push(nodes.iter().filter_map(|node| node.history().ok()?.label_changed(key)).max());
    }
    ensure!(last.is_sorted(), "they went in another order than b, a, c: {last:?}");
    budget.until_idle().await
}
