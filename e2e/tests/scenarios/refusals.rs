//! Keys that would do harm are refused, and hold nothing else back.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};

const POOL: &str = "node.cluster.x-k8s.io/pool";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_selector_key_is_refused_while_its_neighbours_land).on_both_cores(),
        scenario!(a_key_that_a_health_check_selects_on_is_refused_until_the_check_goes).on_both_cores(),
        scenario!(a_key_refused_on_a_pools_machines_shows_in_the_policys_status),
        scenario!(a_worker_never_gets_a_control_plane_role),
    ]
}

async fn a_selector_key_is_refused_while_its_neighbours_land(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).selector_label(POOL, "a").ready().await?;
    gpu.patch(json!({"metadata": {"labels": {POOL: "b", TIER: "gold"}}})).await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    lab.until_quiet().await?;
    gpu.machines_eventually_have(POOL, "a").await?;
    gpu.assert_history(POOL, &[None, Some("a")]).await?;
    gpu.assert_no_rollout().await
}

async fn a_key_that_a_health_check_selects_on_is_refused_until_the_check_goes(lab: &Lab) -> Result<()> {
    let cluster = lab.default_cluster().await?;
    let spec = json!({"clusterName": cluster.name(), "selector": {"matchLabels": {POOL: "checked"}}});
    let check = lab.create(Kind::MACHINE_HEALTH_CHECK, "check", json!({"spec": spec})).await?;
    let gpu = lab.deployment("gpu").ready().await?;
    gpu.patch(json!({"metadata": {"labels": {POOL: "checked", TIER: "gold"}}})).await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    lab.until_quiet().await?;
    gpu.machines_eventually_lack(POOL).await?;
    gpu.assert_history(POOL, &[None]).await?;

    check.delete().await?;
    gpu.nodes_eventually_have(POOL, "checked").await
}

/// A pool may have no Machines, so only a Machine can tell that a selector's key is refused.
async fn a_key_refused_on_a_pools_machines_shows_in_the_policys_status(lab: &Lab) -> Result<()> {
    let cluster = lab.default_cluster().await?;
    let spec = json!({"clusterName": cluster.name(), "selector": {"matchLabels": {POOL: "checked"}}});
    let check = lab.create(Kind::MACHINE_HEALTH_CHECK, "check", json!({"spec": spec})).await?;
    let (pool, _web) = tokio::try_join!(lab.pool("pool").replicas(2).ready(), lab.deployment("web").ready())?;
    let policy = lab.policy("pools", json!({"labels": {POOL: "checked", TIER: "gold"}})).await?;
    let status = policy.verdict_eventually_is("Refused", json!({"nodesInSync": 3})).await?;
    let problems = status["problems"].to_string();
    for group in ["MachinePool", "MachineDeployment"] {
        ensure!(problems.matches(group).count() == 1, "{group} is not told of once in {problems}");
    }

    check.delete().await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 3})).await?;
    pool.nodes_eventually_have(POOL, "checked").await
}

async fn a_worker_never_gets_a_control_plane_role(lab: &Lab) -> Result<()> {
    let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
    let gpu = lab.deployment("gpu").label(roles[0], "").label(roles[1], "").label(ROLE, "").ready().await?;
    gpu.nodes_eventually_have(ROLE, "").await?;
    lab.until_quiet().await?;
    for role in roles {
        gpu.machines_eventually_lack(role).await?;
        gpu.assert_history(role, &[None]).await?;
    }
    Ok(())
}
