//! Mistakes that are undone in time or paused halfway, judged by the real DaemonSet and taint-eviction controllers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{
    Fault, Group, Lab, NodeOptions, NodeState, Object, Scenario, eventually, scenario,
};
use serde_json::{Value, json};

use super::watching::{CSI, FOREVER, changed, stops_at, until_pods};
use crate::keys::{GATE, TIER};
use crate::recovery::workload_proxy;
use crate::startup_gate::gated;
use crate::status::wait;

const EVICTS: &str = "example.com/evicts";
const RACK: &str = "example.com/rack";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_mistake_that_is_undone_in_time_or_paused_halfway_costs_no_more_pods),
        scenario!(a_pause_stops_the_writes_that_were_let_go_and_not_yet_sent),
        scenario!(under_a_pause_additions_first_syncs_and_repairs_go_on),
    ]
}

fn storage() -> Value {
    json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "labels": {CSI: "1"}})
}

async fn a_mistake_that_is_undone_in_time_or_paused_halfway_costs_no_more_pods(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").label("env", "prod").own_server().ready().await?;
    let server = cluster.workload();
    let _processes = (server.start_scheduler()?, server.start_pod_controllers()?);
    let hand_set = gated()?.label(RACK, "by-hand");
    let gpu = lab.deployment("gpu").in_cluster(&cluster).replicas(4).nodes(hand_set).ready().await?;
    let policy = lab.policy("storage", storage()).await?;
    server.daemon_set("csi", json!({"nodeSelector": {CSI: "1"}})).await?;
    let pods = until_pods(server, 4).await?;
    // It selects by the label that one of the mistakes takes off.
    let spec =
        json!({"clusterSelector": storage()["clusterSelector"], "delaySeconds": FOREVER, "maxNodes": 2});
    let budget = lab.budget("brake", spec).await?;
    wait(lab, "gpu").succeeds().await?;

    let mark = lab.mark();
    let is_delayed = async || budget.holding_eventually_is("Delay", json!({"nodesHeld": 4})).await;
    policy.set_spec(json!({"groupSelector": {"matchLabels": {"typo": "yes"}}})).await?;
    is_delayed().await?;
    gpu.until_report_mentions(&format!("held by budget {}/brake: it waits until", lab.namespace())).await?;
    policy.set_spec(json!({"groupSelector": null})).await?;
    budget.until_idle().await?;

    policy.delete().await?;
    is_delayed().await?;
    lab.policy("storage", storage()).await?;
    budget.until_idle().await?;

    cluster.label("env", "dev").await?;
    is_delayed().await?;
    // Longer than the deletion grace, after which a budget may let go of a group that it no longer selects.
    tokio::time::sleep(Duration::from_secs(6)).await;
    is_delayed().await?;
    cluster.label("env", "prod").await?;
    budget.until_idle().await?;

    let evicts = json!([{"key": EVICTS, "effect": "NoExecute"}]);
    policy.set_spec(json!({"taints": evicts, "labels": {RACK: "r1"}})).await?;
    is_delayed().await?;
    policy.set_spec(json!({"taints": null, "labels": {RACK: null}})).await?;
    budget.until_idle().await?;
    let written: Vec<_> = lab.writes_since(&mark)?.into_iter().map(|it| it.resource).collect();
    ensure!(!written.iter().any(|it| it == "nodes" || it == "machines"), "the controller wrote {written:?}");
    gpu.assert_history(RACK, &[Some("by-hand")]).await?;
    ensure!(until_pods(server, 4).await? == pods, "a pod was replaced");

    budget.set_spec(json!({"delaySeconds": 0, "intervalSeconds": FOREVER})).await?;
    budget.until_idle().await?;
    policy.set_spec(json!({"taints": evicts})).await?;
    let survivors = until_pods(server, 2).await?;
    pause_and_undo(&gpu, &budget, &policy).await?;
    ensure!(until_pods(server, 4).await?.is_superset(&survivors), "a third pod was evicted");
    gpu.assert_no_rollout().await
}

async fn pause_and_undo(gpu: &Group, budget: &Object, policy: &Object) -> Result<()> {
    budget.set_spec(json!({"paused": true, "intervalSeconds": 1})).await?;
    budget.holding_eventually_is("Paused", json!({"nodesHeld": 2, "nodesChanging": 0})).await?;
    budget.condition_eventually_is("Halted", "True").await?;
    policy.set_spec(json!({"taints": null})).await?;
    gpu.nodes_eventually("has lost the taint", |node| node.taint(EVICTS).is_none()).await?;
    budget.until_idle().await?;
    let mut tainted = 0;
    for node in gpu.nodes().await? {
        tainted += usize::from(node.caught_up().await?.states.iter().any(|it| it.taint(EVICTS).is_some()));
    }
    ensure!(tainted == 2, "{tainted} Nodes have had the taint");
    Ok(())
}

async fn a_pause_stops_the_writes_that_were_let_go_and_not_yet_sent(lab: &Lab) -> Result<()> {
    let pool = lab.pool_without_machines("spot").replicas(24).label(TIER, "gold").ready().await?;
    pool.nodes_eventually_have(TIER, "gold").await?;
    let proxy = workload_proxy(&pool).await?;
    let budget = lab.budget("brake", json!({"maxNodes": "100%", "intervalSeconds": 1})).await?;
    eventually("the controller uses the proxy", async || {
        (proxy.open_connections() > 0).then_some(()).context("it has no connection")
    })
    .await?;

    proxy.set(Fault::HangAfterPatches(3));
    pool.unlabel(TIER).await?;
    proxy.until_hit(1).await?;
    budget.set_spec(json!({"paused": true})).await?;
    budget.holding_eventually_is("Paused", json!({})).await?;
    proxy.mend();
    budget.holding_eventually_is("Paused", json!({"nodesHeld": 21, "nodesChanging": 0})).await?;
    stops_at(&[(&pool, 3)], TIER).await?;

    pool.label(TIER, "gold").await?;
    pool.nodes_eventually_have(TIER, "gold").await?;
    budget.until_idle().await?;
    ensure!(changed(&pool, TIER).await?.len() == 3, "the undo changed another Node");
    Ok(())
}

async fn under_a_pause_additions_first_syncs_and_repairs_go_on(lab: &Lab) -> Result<()> {
    let by_kubelet = |nodes: NodeOptions| nodes.label(CSI, "kubelets");
    let gpu = lab.deployment("gpu").label("tainted", "yes").nodes(by_kubelet(gated()?)).ready();
    let pool =
        lab.pool_without_machines("spot").label("tainted", "yes").nodes(by_kubelet(NodeOptions::default()));
    let (gpu, pool) = tokio::try_join!(gpu, pool.ready())?;
    let spec = json!({
        "groupSelector": {"matchLabels": {"tainted": "yes"}},
        "labels": {CSI: "1", TIER: "silver"},
        "annotations": {RACK: "r1"},
        "taints": [{"key": EVICTS, "effect": "NoExecute"}],
    });
    let policy = lab.policy("storage", spec).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;
    let budget = lab.budget("freeze", json!({"paused": true})).await?;

    policy.set_spec(json!({"labels": {TIER: "gold", "example.com/added": "1"}})).await?;
    budget.holding_eventually_is("Paused", json!({"nodesHeld": 2})).await?;
    for group in [&gpu, &pool] {
        group.nodes_eventually_have("example.com/added", "1").await?;
        let old = group.first_node().await?;
        old.label(CSI, "drifted").await?;
        old.annotate(RACK, "drifted").await?;
        old.untaint(EVICTS).await?;
        group.scale(2).await?;
        let is_right = |node: &NodeState| {
            node.label(CSI) == Some("1")
                && node.annotation(RACK) == Some("r1")
                && node.taint(EVICTS).is_some()
                && node.taint(GATE).is_none()
        };
        group.nodes_eventually("is repaired, or has had its first sync", is_right).await?;
        old.assert_history(TIER, &[None, Some("silver")]).await?;
    }
    budget.holding_eventually_is("Paused", json!({"nodes": 4, "nodesHeld": 2})).await.map(drop)
}
