//! What the commands say and do under a budget.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::{Value, json};

use super::fleet::group_in;
use super::watching::{CSI, FOREVER, stops_at};
use crate::keys::TIER;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(preview_and_diff_say_what_a_budget_holds_and_the_change_takes_no_less_than_foreseen),
        scenario!(release_stops_at_a_paused_budget_and_leaves_a_missing_policy_to_the_controller)
            .own_controller(),
    ]
}

fn file(lab: &Lab, objects: &[(Kind, &str, Value)]) -> Result<String> {
    let manifest =
        |(kind, name, spec): &(Kind, &str, Value)| kind.manifest(lab.version(), name, json!({"spec": spec}));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().map(manifest).collect::<Vec<_>>()});
    lab.file("edit.json", list.to_string())
}

async fn preview_and_diff_say_what_a_budget_holds_and_the_change_takes_no_less_than_foreseen(
    lab: &Lab,
) -> Result<()> {
    let (a, b) = (lab.cluster("a").ready().await?, lab.cluster("b").ready().await?);
    let (a, b) = tokio::try_join!(group_in(lab, &a, 3), group_in(lab, &b, 1))?;
    a.label_template(TIER, "silver").await?;
    let policy = lab.policy("storage", json!({"labels": {CSI: "1"}})).await?;
    a.nodes_eventually_have(TIER, "silver").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;
    let edit = (Kind::POLICY, "storage", json!({"labels": {CSI: "2"}}));
    let alone = file(lab, std::slice::from_ref(&edit))?;
    let brake = format!("{}/brake", lab.namespace());
    let unbraked = lab.cli(&["preview", &alone]).await?.exits(1)?;
    unbraked
        .says("Pace: all at once")?
        .says("No NodeLabelBudget is over a disruptive change in 2 Clusters")?;

    let spec = json!({"delaySeconds": 1, "maxNodes": 2, "intervalSeconds": 2, "maxClusters": 1});
    let with_budget = file(lab, &[edit, (Kind::BUDGET, "brake", spec.clone())])?;
    let together = lab.cli(&["preview", &with_budget]).await?.exits(1)?;
    together.says("Pace: about 5s under a budget")?.says("Only if the budget is applied before the rest")?;
    let budget = lab.budget("brake", spec).await?;
    let after = lab.cli(&["preview", "-o", "json", &with_budget]).await?.exits(1)?.json()?;
    ensure!(after["budgets"][0]["edited"] == false, "{after}");
    let report = lab.cli(&["preview", "-o", "json", &alone]).await?.exits(1)?.json()?;
    ensure!(report["changes"][1]["budget"] == brake && report["withoutBudget"] == json!([]), "{report}");
    let foreseen = report["seconds"].as_u64().context("it has no time")?;
    lab.cli(&["diff", &alone])
        .await?
        .says(&format!("budget {brake} paces disruptive changes: after 1 s, 2 of"))?;

    let mut template = a.get().await?;
    template["spec"]["template"]["metadata"]["labels"][TIER] = "gold".into();
    let template = lab.file("template.json", template.to_string())?;
    lab.cli(&["preview", &template])
        .await?
        .exits(1)?
        .says("Cluster API copies it, so no budget can hold it")?;
    lab.cli(&["diff", &template]).await?.says("from the template, so no budget can hold it")?;

    let sick = a.nodes().await?;
    for node in sick.iter().take(2) {
        node.heartbeat(false).await?;
    }
    let halting = lab.cli(&["preview", &alone]).await?;
    halting.says(&format!("it would halt in {}/a", lab.namespace()))?;
    for node in &sick {
        node.heartbeat(true).await?;
    }
    budget.holding_eventually_is("Idle", json!({"nodesUnhealthy": 0})).await?;

    let began = Instant::now();
    policy.set_spec(json!({"labels": {CSI: "2"}})).await?;
    b.nodes_eventually_have(CSI, "2").await?;
    ensure!(began.elapsed().as_secs() >= foreseen, "it took {:?}, not {foreseen} s", began.elapsed());

    budget.set_spec(json!({"paused": true})).await?;
    budget.until_idle().await?;
    policy.set_spec(json!({"labels": null})).await?;
    a.reason_eventually_is("HeldByBudget").await?;
    a.until_report_mentions("it is paused").await?;
    let held = format!("the change to label \"{CSI}\" is held by budget {brake}: it is paused");
    lab.cli(&["status", "md/a"]).await?.exits(1)?.says(&held)?;
    let explained = lab.cli(&["explain", "md/a"]).await?.says(&held)?;
    ensure!(!explained.to_string().contains("being written"), "{explained}");
    let deletion = lab.cli(&["preview", "--delete", &with_budget]).await?.exits(1)?;
    deletion.says("Pace: all at once").map(drop)
}

async fn release_stops_at_a_paused_budget_and_leaves_a_missing_policy_to_the_controller(
    lab: &Lab,
) -> Result<()> {
    let controller = lab.controller().flag(format!("--deletion-grace={FOREVER}s")).start().await?;
    let gpu = lab.deployment("gpu").replicas(3).label(TIER, "gold").ready().await?;
    let policy = lab.policy("storage", json!({"labels": {CSI: "1"}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 3})).await?;
    let budget = lab.budget("brake", json!({"maxNodes": 1, "intervalSeconds": FOREVER})).await?;

    policy.delete().await?;
    let name = format!("{}/storage", lab.namespace());
    lab.cli(&["release", "--policy", &name])
        .await?
        .exits(0)?
        .says("the controller takes them back: budget")?;
    stops_at(&[(&gpu, 1)], CSI).await?;

    controller.kill()?;
    budget.set_spec(json!({"paused": true})).await?;
    lab.cli(&["release", "--dry-run"]).await?.says("A real run would stop")?;
    lab.cli(&["release"])
        .await?
        .exits(2)?
        .says("is paused, and holds every disruptive change, so release")?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await?;
    budget.set_spec(json!({"paused": false})).await?;
    lab.cli(&["release"]).await?.exits(0)?.says("doesn't pace release")?;
    gpu.nodes_eventually_lack(TIER).await?;
    budget.field_eventually_is("/status/clustersUnderWay", 0).await
}
