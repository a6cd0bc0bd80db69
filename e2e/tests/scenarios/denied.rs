//! Admission rules that deny one key, or every write to some Nodes.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Lab, Object, Scenario, eventually, scenario};
use serde_json::json;

use crate::keys::{GATE, TIER};
use crate::monitoring::has_events;
use crate::recovery::{OURS, include_ours, recovers};
use crate::startup_gate::gated;
use crate::status::wait;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_key_denied_on_nodes_or_machines_is_named_and_the_rest_lands),
        scenario!(a_group_whose_nodes_take_no_write_holds_up_no_other_and_is_logged_once).own_controller(),
    ]
}

/// Waits until the server turns this label down.
async fn until_denied(object: &Object, key: &str) -> Result<()> {
    eventually("the rule is in force", async || {
        let outcome = object.label(key, "probe").await;
        if outcome.is_ok() {
            object.unlabel(key).await?;
        }
        ensure!(outcome.is_err(), "it is not");
        Ok(())
    })
    .await
}

async fn a_key_denied_on_nodes_or_machines_is_named_and_the_rest_lands(lab: &Lab) -> Result<()> {
    let [on_nodes, on_machines] =
        ["nodes", "machines"].map(|it| format!("example.org/{it}-{}", lab.namespace()));
    let taint = |key| json!([{"key": key, "effect": "NoSchedule"}]);
    let policy = lab.policy("p", json!({"taints": taint("old")})).await?;
    let gpu = lab.deployment("gpu").nodes(gated()?).ready().await?;
    wait(lab, "gpu").succeeds().await?;
    let has = |key| format!("'{key}' in object.metadata.labels");
    let rules = [
        gpu.cluster().workload().deny_updates(lab.namespace(), "nodes", &has(&on_nodes)).await?,
        lab.management().deny_updates(lab.namespace(), "machines", &has(&on_machines)).await?,
    ];
    let first = gpu.first_node().await?;
    until_denied(&first, &on_nodes).await?;
    until_denied(&gpu.first_machine().await?, &on_machines).await?;

    let labels = json!({&on_nodes: "x", &on_machines: "x", OURS: "gold", TIER: "gold"});
    policy.patch(json!({"spec": {"labels": labels, "taints": taint("new")}})).await?;
    gpu.scale(2).await?;
    gpu.nodes_eventually("has the rest, and is through the gate", |node| {
        [node.label(OURS), node.label(TIER), node.taint("new")].iter().all(Option::is_some)
            && [node.taint("old"), node.taint(GATE), node.label(&on_machines)] == [None; 3]
    })
    .await?;
    let new =
        gpu.nodes().await?.into_iter().find(|node| node.name() != first.name()).context("no new Node")?;
    for open in new.history()?.states.iter().filter(|state| state.taint(GATE).is_none()) {
        ensure!(open.taint("new").and(open.label(OURS)).is_some(), "the gate opened on {open:?}");
    }
    let names_both = |report: &serde_json::Value| {
        let obstacles = report["status"]["obstacles"].as_array().into_iter().flatten();
        let found: Vec<_> = obstacles.map(|it| json!([it["reason"], it["key"], it["count"]])).collect();
        ensure!(
            found == [json!(["Denied", on_machines, 2]), json!(["Denied", on_nodes, 2])],
            "they are {found:?}"
        );
        Ok(())
    };
    gpu.report().await?.eventually("names both keys", names_both).await?;
    lab.cli(&["status"]).await?.exits(1)?.says("is denied on the Node")?.says("is denied on the Machine")?;
    lab.cli(&["explain", "gpu", &on_nodes]).await?.says("Denied")?;
    // The retries are slow enough to leave a quiet spell.
    lab.until_quiet().await?;

    for rule in rules {
        rule.delete().await?;
    }
    gpu.nodes_eventually("has both", |node| node.label(&on_nodes).and(node.label(&on_machines)).is_some())
        .await?;
    wait(lab, "gpu").succeeds().await.map(drop)
}

async fn a_group_whose_nodes_take_no_write_holds_up_no_other_and_is_logged_once(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    include_ours(lab).await?;
    let sick = lab.pool_without_machines("sick").replicas(60).ready();
    let (sick, healthy) = tokio::try_join!(sick, lab.pool_without_machines("healthy").ready())?;
    let is_sick = format!(
        "object.metadata.name.contains('sick') && object.metadata.name.endsWith('.{}')",
        lab.namespace()
    );
    let rule = sick.cluster().workload().deny_updates(lab.namespace(), "nodes", &is_sick).await?;
    until_denied(&*sick.first_node().await?, "probe").await?;

    sick.label(OURS, "gold").await?;
    // No key is to blame for these.
    sick.reason_eventually_is("NodeWriteFailed").await?;
    healthy.label(OURS, "gold").await?;
    recovers("an edit beside Nodes that take no write", healthy.nodes_eventually_have(OURS, "gold")).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let log = controller.log();
    ensure!(log.lines().filter(|line| line.contains("HTTP 422")).count() == 1, "{log}");
    has_events(lab, &sick, &[]).await?;
    rule.delete().await?;
    sick.nodes_eventually_have(OURS, "gold").await
}
