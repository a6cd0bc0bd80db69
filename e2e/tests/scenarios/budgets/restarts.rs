//! The controller, or the budget itself, goes away halfway.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::json;

use super::fleet::group_in;
use super::watching::{CSI, FOREVER, stops_at};
use crate::keys::TIER;
use crate::replicas::{replica, until_leading};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(neither_kill_9_nor_a_new_leader_nor_a_deleted_budget_lets_another_node_through)
            .own_controller(),
    ]
}

async fn neither_kill_9_nor_a_new_leader_nor_a_deleted_budget_lets_another_node_through(
    lab: &Lab,
) -> Result<()> {
    let start = || replica(lab).flag(format!("--deletion-grace={FOREVER}s")).start();
    let leader = start().await?;
    until_leading(&leader).await?;
    let (standby, a, b) = tokio::try_join!(start(), lab.cluster("a").ready(), lab.cluster("b").ready())?;
    let (a, b) = tokio::try_join!(group_in(lab, &a, 1), group_in(lab, &b, 3))?;
    let storage = json!({"labels": {CSI: "1"}});
    let policy = lab.policy("storage", storage.clone()).await?;
    for group in [&a, &b] {
        group.label(TIER, "silver").await?;
        group.nodes_eventually_have(TIER, "silver").await?;
        group.nodes_eventually_have(CSI, "1").await?;
    }
    let spec = json!({"maxNodes": 1, "maxClusters": 1, "intervalSeconds": FOREVER});
    let budget = lab.budget("brake", spec.clone()).await?;

    // `b` begins, so a controller that forgot that would give `a` its turn.
    b.label(TIER, "gold").await?;
    budget.holding_eventually_is("Interval", json!({"nodesHeld": 2})).await?;
    a.label(TIER, "gold").await?;
    let halfway = [(&a, 0), (&b, 1)];
    stops_at(&halfway, TIER).await?;

    leader.kill()?;
    until_leading(&standby).await?;
    // Only the new leader has no Node as changing.
    let resumed = json!({"nodes": 4, "nodesHeld": 3, "nodesChanging": 0, "clustersUnderWay": 1});
    budget.holding_eventually_is("Interval", resumed.clone()).await?;
    stops_at(&halfway, TIER).await?;

    tokio::try_join!(budget.delete(), policy.delete())?;
    a.until_report_mentions("it was deleted, and holds for a moment").await?;
    stops_at(&halfway, TIER).await?;
    ensure!(standby.terminate().await?.success(), "it didn't exit cleanly");
    standby.restart().await?;
    standby.log_eventually_has("watching Nodes").await?;
    stops_at(&halfway, TIER).await?;
    lab.policy("storage", storage).await?;
    lab.create(Kind::BUDGET, "brake", json!({"spec": spec})).await?;
    let status = budget.holding_eventually_is("Interval", resumed).await?;
    ensure!(status["underWay"][0]["name"] == "b", "{status}");
    stops_at(&halfway, TIER).await?;

    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    for group in [&b, &a] {
        group.nodes_eventually_have(TIER, "gold").await?;
        group.assert_history(CSI, &[None, Some("1")]).await?;
    }
    budget.until_idle().await
}
