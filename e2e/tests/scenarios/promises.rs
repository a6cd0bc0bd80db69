//! The promises and the head start, where no other topic shows them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, NodeState, Scenario, scenario};
use serde_json::{Value, json};

use crate::keys::{ROLE, TIER};

const CORES_LIST: &str = "cluster.x-k8s.io/labels-from-machine";
const OUR_ANNOTATIONS: &str = "label-sync.addons.cluster.x-k8s.io/";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(on_a_machine_it_writes_only_labels_and_its_own_annotations),
        scenario!(a_key_that_something_keeps_reverting_is_backed_off_and_reported),
        scenario!(a_missing_group_removes_nothing),
        scenario!(nodes_follow_while_core_cannot_reach_them),
        scenario!(with_an_endless_head_start_changes_are_left_to_core).own_controller(),
    ]
}

async fn on_a_machine_it_writes_only_labels_and_its_own_annotations(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    let machine = gpu.first_machine().await?;
    let (before, mark) = (machine.get().await?, lab.mark());
    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.until_synced().await?;

    let mut after = machine.get().await?;
    let annotations =
        |machine: &Value| machine["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    let (ours, others): (Vec<_>, Vec<_>) =
        annotations(&after).into_iter().partition(|(key, _)| key.starts_with(OUR_ANNOTATIONS));
    ensure!(ours.iter().any(|(_, record)| record.to_string().contains(TIER)), "there is no record: {ours:?}");
    ensure!(
        others.iter().all(|(key, value)| annotations(&before).get(key) == Some(value)),
        "it added {others:?}"
    );
    after["metadata"]["labels"].as_object_mut().and_then(|labels| labels.remove(TIER));
    for field in ["/spec", "/metadata/labels", "/metadata/finalizers", "/metadata/ownerReferences"] {
        ensure!(before.pointer(field) == after.pointer(field), "{field} changed, from {before} to {after}");
    }
    let writes = lab.writes_since(&mark)?;
    let allowed = ["machines", "nodes", "nodelabelreports", "events"];
    ensure!(writes.iter().all(|write| allowed.contains(&write.resource.as_str())), "it wrote {writes:#?}");
    Ok(())
}

async fn a_key_that_something_keeps_reverting_is_backed_off_and_reported(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    let machine = gpu.first_machine().await?;
    let rival = async {
        loop {
            if machine.get().await?["metadata"]["labels"][TIER] != "tin" {
                machine.label(TIER, "tin").await?;
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    };
    let checks = async {
        gpu.until_report_mentions("contested").await?;
        gpu.label(ROLE, "").await?;
        gpu.nodes_eventually_have(ROLE, "").await?;

        // It still tries now and then, to notice when the rival has stopped.
        let (mark, started) = (lab.mark(), Instant::now());
        tokio::time::sleep(Duration::from_secs(12)).await;
        let mut writes = lab.writes_since(&mark)?;
        writes.retain(|write| write.resource == "machines" && write.code == 200);
        let allowed = usize::try_from(started.elapsed().as_secs() / 3)?;
        ensure!(writes.len() <= allowed, "it fights on: {writes:#?}");
        Ok(())
    };
    let outcome: Result<()> = tokio::select! {
        failed = rival => failed,
        checked = checks => checked,
    };
    outcome?;
    gpu.until_synced().await?;
    gpu.nodes_eventually_have(TIER, "gold").await
}

async fn a_missing_group_removes_nothing(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    // Without its finalizer core doesn't delete the MachineSets, and the lab has no garbage collector.
    gpu.pause().await?;
    gpu.condition_eventually_is("Paused", "True").await?;
    gpu.force_delete().await?;
    gpu.eventually_gone().await?;
    lab.until_quiet().await?;
    ensure!(lab.list(Kind::MACHINE).await?.len() == 1, "the Machine went too");
    gpu.machines_eventually_have(TIER, "gold").await?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await
}

async fn nodes_follow_while_core_cannot_reach_them(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).replicas(2).label(ROLE, "").ready().await?;
    let listed = |node: &NodeState, key| node.annotation(CORES_LIST).is_some_and(|list| list.contains(key));
    gpu.nodes_eventually_have(ROLE, "").await?;
    cluster.core_relay()?.cut();

    for value in ["silver", "gold"] {
        gpu.label(TIER, value).await?;
        gpu.nodes_eventually_have(TIER, value).await?;
    }
    gpu.first_machine().await?.label("node.cluster.x-k8s.io/one", "yes").await?;
    let node = gpu.first_node().await?;
    node.eventually("has the Machine's label, in core's list", |node| {
        listed(node, "node.cluster.x-k8s.io/one")
    })
    .await?;
    gpu.patch(json!({"metadata": {"labels": {TIER: null, ROLE: null}}})).await?;
    gpu.nodes_eventually("lacks both, as does core's list", |node| {
        [TIER, ROLE].iter().all(|key| node.label(key).is_none() && !listed(node, key))
    })
    .await?;
    gpu.assert_history(TIER, &[None, Some("silver"), Some("gold"), None]).await
}

async fn with_an_endless_head_start_changes_are_left_to_core(lab: &Lab) -> Result<()> {
    let _controller = lab.controller().flag("--core-head-start=never").start().await?;
    let gpu = lab.deployment("gpu").label(TIER, "silver").ready().await?;
    gpu.until_synced().await?;
    lab.until_quiet().await?;

    let mark = lab.mark();
    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    let writes = lab.writes_since(&mark)?;
    ensure!(writes.iter().all(|write| write.resource != "nodes"), "it wrote a Node: {writes:#?}");
    Ok(())
}
