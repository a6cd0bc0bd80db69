//! Taints that a Node gets once for each reboot.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, Node, NodeOptions, Scenario, eventually, scenario};
use serde_json::json;

const NOT_READY: &str = "cni.example.com/not-ready";
const STEP: &str = "node.cluster.x-k8s.io/step";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(it_comes_once_for_each_boot_and_never_for_merely_running).own_controller(),
        scenario!(it_is_lifted_after_the_hold_even_across_a_restart).own_controller(),
        scenario!(only_the_taints_that_a_reboot_brought_are_taken_back),
    ]
}

async fn until_tainted(node: &Node, tainted: bool) -> Result<()> {
    let what = if tainted { "has the restart taint" } else { "lacks the restart taint" };
    node.eventually(what, |node| node.taint(NOT_READY).is_some() == tainted).await
}

async fn assert_tainted_in_turn(node: &Node, expected: &[bool]) -> Result<()> {
    let went = node.caught_up().await?.values(|node| node.taint(NOT_READY).is_some());
    ensure!(went == expected, "on {}, the taint went {went:?}, not {expected:?}", node.name());
    Ok(())
}

/// Once a later edit has landed, the controller has had its chance to write anything else.
pub async fn until_a_later_edit_lands(group: &Group, step: &str) -> Result<()> {
    group.synced_after(group.label(STEP, step)).await?;
    group.nodes_eventually_have(STEP, step).await
}

async fn it_comes_once_for_each_boot_and_never_for_merely_running(lab: &Lab) -> Result<()> {
    let (web, pool) = tokio::try_join!(
        lab.deployment("web").replicas(2).ready(),
        lab.pool_without_machines("spot").ready()
    )?;
    let (nodes, instance) = (web.nodes().await?, pool.first_node().await?);
    let (rebooting, running) = (&nodes[0], &nodes[1]);
    let controller = lab.controller().start().await?;
    // A reboot from before the policy doesn't count.
    web.until_synced().await?;
    running.reboot().await?;
    until_a_later_edit_lands(&web, "0").await?;
    let policy = lab.sample_policy("restart-taints.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 3})).await?;

    for node in [rebooting, &instance] {
        node.reboot().await?;
        until_tainted(node, true).await?;
        // As the Node's agent would.
        node.untaint(NOT_READY).await?;
        node.heartbeat(true).await?;
    }
    until_a_later_edit_lands(&web, "1").await?;
    controller.restart().await?;
    until_a_later_edit_lands(&web, "2").await?;
    assert_tainted_in_turn(rebooting, &[false, true, false]).await?;

    rebooting.reboot().await?;
    until_tainted(rebooting, true).await?;
    assert_tainted_in_turn(&instance, &[false, true, false]).await?;
    assert_tainted_in_turn(running, &[false]).await
}

async fn it_is_lifted_after_the_hold_even_across_a_restart(lab: &Lab) -> Result<()> {
    const HOLD: Duration = Duration::from_secs(8);
    let controller = lab.controller().start().await?;
    let node = lab.deployment("web").ready().await?.first_node().await?;
    let policy = lab.sample_policy("restart-taints.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 1})).await?;
    let rebooted = Instant::now();
    node.reboot().await?;
    until_tainted(&node, true).await?;

    // Shortened only now, so that however slow the machine, it is the next process that lifts it.
    controller.kill()?;
    let taints = json!([{"key": NOT_READY, "effect": "NoSchedule", "maxHoldSeconds": HOLD.as_secs()}]);
    policy.patch(json!({"spec": {"restartTaints": taints}})).await?;
    controller.restart().await?;
    until_tainted(&node, false).await?;
    let history = node.history()?;
    let last_change = history.states.windows(2).rfind(|pair| pair[0].taints != pair[1].taints);
    let held = last_change.context("its taints never changed")?[1].seen - rebooted;
    ensure!(held >= HOLD, "it was lifted after {held:?}");

    eventually("a warning tells of it", async || {
        let events = lab.list(Kind::EVENT).await?;
        let warning =
            events.iter().find(|it| it["reason"] == "RestartTaintExpired" && it["type"] == "Warning");
        ensure!(warning.context("there is none")?["message"].to_string().contains(NOT_READY), "{warning:?}");
        Ok(())
    })
    .await?;
    assert_tainted_in_turn(&node, &[false, true, false]).await
}

async fn only_the_taints_that_a_reboot_brought_are_taken_back(lab: &Lab) -> Result<()> {
    let born_tainted = NodeOptions::default().taint(&format!("{NOT_READY}:NoSchedule"));
    let (web, new) =
        tokio::try_join!(lab.deployment("web").ready(), lab.deployment("new").nodes(born_tainted).ready())?;
    let policy = lab.sample_policy("restart-taints.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;
    let (rebooted, registered) = (web.first_node().await?, new.first_node().await?);
    registered.reboot().await?;
    rebooted.reboot().await?;
    until_tainted(&rebooted, true).await?;

    policy.delete().await?;
    until_tainted(&rebooted, false).await?;
    until_a_later_edit_lands(&new, "1").await?;
    assert_tainted_in_turn(&registered, &[true]).await
}
