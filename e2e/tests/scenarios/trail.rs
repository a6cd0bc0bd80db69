//! Who changed what: Events, log lines, and the changes that a report keeps.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Lab, Scenario, scenario};
use serde_json::{Value, json};

use crate::keys::{RESTRICTED, ROLE, TIER};
use crate::monitoring::has_events;
use crate::status::wait;

const TEAM: &str = "example.com/team";
const NOTE: &str = "example.com/note";
const NORMAL: &str = "Normal Synced";
const DISRUPTIVE: &str = "Warning Synced";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(each_edit_leaves_one_event_and_one_entry_that_outlive_a_restart).own_controller(),
        scenario!(repeated_drift_and_a_change_that_is_held_up_are_warnings),
    ]
}

/// Waits for just these Events, and requires each part of the last one's message.
async fn last_event_says(lab: &Lab, group: &Group, events: &[&str], parts: &[&str]) -> Result<()> {
    let message = has_events(lab, group, events).await?.pop().context("there is no Event")?;
    ensure!(parts.iter().all(|part| message.contains(part)), "expected {parts:#?} in {message}");
    Ok(())
}

/// Each change that `explain` shows, with a row for each key.
async fn changes(lab: &Lab, args: &[&str]) -> Result<Value> {
    let answer = lab.cli(&[&["explain", "-o", "json"], args].concat()).await?.exits(0)?.json()?;
    let row = |it: &Value| json!([it["key"], it["old"], it["new"], it["source"], it["nodes"]]);
    let rows = |change: &Value| change["keys"].as_array().into_iter().flatten().map(row).collect::<Value>();
    Ok(answer["changes"].as_array().context("no changes")?.iter().map(rows).collect())
}

async fn each_edit_leaves_one_event_and_one_entry_that_outlive_a_restart(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").replicas(3).label(TIER, "gold").ready().await?;
    let mut events = vec![NORMAL];
    last_event_says(lab, &gpu, &events, &[&format!("Now wanted: label {TIER}=gold")]).await?;
    gpu.until_synced().await?;

    // Core carries this one to the Nodes.
    gpu.label(TIER, "tin").await?;
    events.push(DISRUPTIVE);
    let changed =
        format!(r#"{TIER} changed from "gold" to "tin" on 3 Nodes (source: the group's own labels)"#);
    last_event_says(lab, &gpu, &events, &[&changed, "3 of 3 Nodes in sync"]).await?;
    controller.log_eventually_has(&format!("Nodes changed. Disruptive: label {changed}")).await?;
    gpu.label_template(ROLE, "").await?;
    events.push(NORMAL);
    last_event_says(lab, &gpu, &events, &[&format!("{ROLE}= added on 3 Nodes (source: the template)")])
        .await?;

    let node = gpu.first_node().await?;
    node.label(TEAM, "by-hand").await?;
    let policy =
        lab.policy("team", json!({"labels": {TEAM: "ml"}, "annotations": {NOTE: "private-1"}})).await?;
    let source = format!("source: policy {}/team", lab.namespace());
    events.push(DISRUPTIVE);
    let overwritten =
        format!(r#"Disruptive: label {TEAM} changed from "by-hand" to "ml" on 1 Node ({source})"#);
    let added = format!("{TEAM}=ml added on 2 Nodes");
    last_event_says(lab, &gpu, &events, &[&overwritten, &added, &format!("annotation {NOTE} added")]).await?;
    controller.log_eventually_has(&format!("set label {TEAM}=ml (was by-hand; {source})")).await?;
    policy.patch(json!({"spec": {"annotations": {NOTE: "private-2"}}})).await?;
    events.push("Warning Changed");
    last_event_says(lab, &gpu, &events, &[&format!("annotation {NOTE} changed on 3 Nodes")]).await?;

    // While the controller is down, two edits are changes and a Node's drift is none.
    wait(lab, "gpu").succeeds().await?;
    ensure!(!controller.log().contains("private-"), "an annotation's value is logged: {}", controller.log());
    controller.kill()?;
    node.label(TEAM, "drifted").await?;
    gpu.unlabel_template(ROLE).await?;
    gpu.nodes_eventually_lack(ROLE).await?;
    gpu.unlabel(TIER).await?;
    controller.restart().await?;
    events.push(DISRUPTIVE);
    last_event_says(
        lab,
        &gpu,
        &events,
        &[&format!("{TIER}=tin removed on 3"), &format!("{ROLE}= removed on 3")],
    )
    .await?;

    let tier = json!([[[TIER, "tin", null, "Group", 3]], [[TIER, "gold", "tin", "Group", 3]]]);
    let found = changes(lab, &["gpu", TIER]).await?;
    ensure!(found == tier, "the changes of one key are {found}");
    let all = changes(lab, &[node.name()]).await?;
    ensure!(all.as_array().map(Vec::len) == Some(5) && all[0].as_array().map(Vec::len) == Some(2), "{all}");
    lab.cli(&["explain", "gpu"]).await?.exits(0)?.says(&format!("label {TIER}=tin removed"))?;
    let said = format!("{:?} {}", has_events(lab, &gpu, &events).await?, gpu.report().await?.get().await?);
    ensure!(!said.contains("private-"), "an annotation's value got out: {said}");
    Ok(())
}

async fn repeated_drift_and_a_change_that_is_held_up_are_warnings(lab: &Lab) -> Result<()> {
    lab.policy("team", json!({"labels": {TEAM: "ml"}})).await?;
    let gpu = lab.deployment("gpu").replicas(2).label(RESTRICTED, "a").ready().await?;
    gpu.until_synced().await?;
    let node = gpu.first_node().await?;
    for _ in 0..3 {
        node.unlabel(TEAM).await?;
        node.field_eventually_is(&format!("/metadata/labels/{}", TEAM.replace('/', "~1")), "ml").await?;
        lab.until_quiet().await?;
    }
    let mut events = vec![NORMAL, "Warning RepeatedDrift"];
    last_event_says(lab, &gpu, &events, &[TEAM, node.name(), "/team"]).await?;
    let warnings = ["get", "events", "--field-selector", "source=capi-label-sync,type=Warning"];
    lab.kubectl(&warnings).await?.exits(0)?.says("RepeatedDrift")?;
    let found = changes(lab, &["gpu"]).await?;
    ensure!(found == json!([]), "a repair is taken for a change: {found}");

    // The group is never in sync, and the Node that lost its label is told of all the same.
    let machine = gpu.first_machine().await?;
    machine.pause().await?;
    gpu.reason_eventually_is("Paused").await?;
    gpu.unlabel(RESTRICTED).await?;
    let removed = format!("{RESTRICTED}=a removed on 1 Node");
    events.push("Warning Changed");
    last_event_says(lab, &gpu, &events, &[&removed]).await?;
    machine.unpause().await?;
    events.push(DISRUPTIVE);
    last_event_says(lab, &gpu, &events, &[&removed, "2 of 2 Nodes in sync"]).await
}
