//! Keys that a Node gets once, and that are then an agent's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Lab, Node, NodeOptions, Scenario, scenario};
use serde_json::json;
use tokio::time::sleep;

use super::keys::{CILIUM, DRIVER};
use crate::keys::GATE;
use crate::restart_taints::until_a_later_edit_lands;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(an_initial_taint_that_is_lifted_at_once_stays_off_through_a_crash).own_controller(),
        scenario!(an_initial_label_is_never_put_back_changed_or_taken_back).own_controller(),
    ]
}

/// Polls the lab's watch tightly, to act within a millisecond or two of it.
async fn until_tainted(node: &Node) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !node.state().is_ok_and(|node| node.taint(CILIUM).is_some()) {
        ensure!(Instant::now() < deadline, "{} never got the taint", node.name());
        sleep(Duration::from_millis(1)).await;
    }
    Ok(())
}

async fn assert_tainted_in_turn(node: &Node, expected: &[bool]) -> Result<()> {
    let went = node.caught_up().await?.values(|node| node.taint(CILIUM).is_some());
    ensure!(went == expected, "on {}, the taint went {went:?}, not {expected:?}", node.name());
    Ok(())
}

async fn an_initial_taint_that_is_lifted_at_once_stays_off_through_a_crash(lab: &Lab) -> Result<()> {
    let gated = NodeOptions::default().taint(&format!("{GATE}:NoSchedule"));
    let (web, pool) = tokio::try_join!(
        lab.deployment("web").nodes(gated).ready(),
        lab.pool_without_machines("spot").ready()
    )?;
    let old = [web.first_node().await?, pool.first_node().await?];
    let controller = lab.controller().start().await?;
    web.until_synced().await?;
    let policy = lab.sample_policy("initial-taints.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;
    until_a_later_edit_lands(&web, "0").await?;
    // A Node's age is known to the second.
    sleep(Duration::from_secs(2)).await;

    tokio::try_join!(web.scale(2), pool.scale(2))?;
    let is_new = |node: &Node| old.iter().all(|old| old.name() != node.name());
    let new = web.nodes().await?.into_iter().find(is_new).context("no new Node")?;
    let instance = pool.nodes().await?.into_iter().find(is_new).context("no new instance")?;
    new.eventually("is open", |node| node.taint(GATE).is_none()).await?;
    let went = new.caught_up().await?.values(|node| node.taint(GATE).or(node.taint(CILIUM)).is_some());
    ensure!(went == [true], "pods could land on it: {went:?}");
    for node in [&new, &instance] {
        until_tainted(node).await?;
        node.untaint(CILIUM).await?;
    }

    // A Node that registers again is new. The crash comes before, with and after the agent's write.
    for (node, crash_after) in [(&new, 0), (&instance, 10), (&new, 30)] {
        node.register_again().await?;
        until_tainted(node).await?;
        let agent = async {
            sleep(Duration::from_millis(10)).await;
            node.untaint(CILIUM).await
        };
        let crash = async {
            sleep(Duration::from_millis(crash_after)).await;
            controller.kill()
        };
        tokio::try_join!(agent, crash)?;
        controller.restart().await?;
        let step = format!("after-{crash_after}");
        tokio::try_join!(until_a_later_edit_lands(&web, &step), until_a_later_edit_lands(&pool, &step))?;
        for node in [&new, &instance] {
            assert_tainted_in_turn(node, &[false, true, false]).await?;
        }
    }

    // One that registers while the controller is down gets it too, and keeps it when the policy goes.
    controller.kill()?;
    new.register_again().await?;
    controller.restart().await?;
    until_tainted(&new).await?;
    policy.set_spec(json!({"initialTaints": null})).await?;
    until_a_later_edit_lands(&web, "last").await?;
    assert_tainted_in_turn(&new, &[false, true]).await?;
    for node in &old {
        assert_tainted_in_turn(node, &[false]).await?;
    }
    Ok(())
}

async fn an_initial_label_is_never_put_back_changed_or_taken_back(lab: &Lab) -> Result<()> {
    let (gpu, pool) = tokio::try_join!(
        lab.deployment("gpu").replicas(3).ready(),
        lab.pool_without_machines("spot").ready()
    )?;
    let (nodes, instance) = (gpu.nodes().await?, pool.first_node().await?);
    let (upgrading, removed, own) = (&nodes[0], &nodes[1], &nodes[2]);
    own.label(DRIVER, "pre-installed").await?;
    let controller = lab.controller().start().await?;
    let policy = lab.sample_policy("initial-labels.yaml").await?;
    policy.patch(json!({"spec": {"groupNames": ["gpu", "spot"]}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;

    // As the GPU operator would.
    upgrading.label(DRIVER, "paused-for-driver-upgrade").await?;
    for node in [removed, own, &instance] {
        node.unlabel(DRIVER).await?;
    }
    policy.patch(json!({"spec": {"initialLabels": {DRIVER: "false"}}})).await?;
    controller.restart().await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;
    tokio::try_join!(until_a_later_edit_lands(&gpu, "1"), until_a_later_edit_lands(&pool, "1"))?;
    lab.cli(&["explain", removed.name()]).await?.exits(0)?.says(DRIVER)?;
    removed.assert_history(DRIVER, &[None, Some("true"), None]).await?;
    gpu.machines_eventually_lack(DRIVER).await?;

    removed.register_again().await?;
    removed.eventually_has(DRIVER, "false").await?;
    policy.set_spec(json!({"initialLabels": null})).await?;
    until_a_later_edit_lands(&gpu, "2").await?;
    removed.assert_history(DRIVER, &[None, Some("false")]).await?;
    upgrading.assert_history(DRIVER, &[None, Some("true"), Some("paused-for-driver-upgrade")]).await?;
    own.assert_history(DRIVER, &[None, Some("pre-installed"), None]).await?;
    instance.assert_history(DRIVER, &[None, Some("true"), None]).await
}
