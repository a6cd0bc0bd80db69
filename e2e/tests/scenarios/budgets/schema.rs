//! What the API server makes of a budget by itself. `diff` must say the same.

use anyhow::{Result, bail, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, sample, scenario};
use serde_json::json;

use crate::keys::TIER;

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(a_malformed_budget_is_refused_and_a_sound_one_shows_how_it_stands)]
}

async fn a_malformed_budget_is_refused_and_a_sound_one_shows_how_it_stands(lab: &Lab) -> Result<()> {
    for (field, value) in [
        ("maxNodes", json!(0)),
        ("maxNodes", json!("0%")),
        ("maxNodes", json!("101%")),
        ("maxNodes", json!("3")),
        ("maxNodes", json!(2_147_483_648_u32)),
        ("maxNodes", json!(1.5)),
        ("maxClusters", json!(0)),
        ("delaySeconds", json!(-1)),
        ("delaySeconds", json!("5m")),
        ("intervalSeconds", json!(0)),
        ("intervalSeconds", json!(604_801)),
        ("keys", json!(["*"])),
        ("groupKinds", json!([])),
        ("groupNames", json!([""])),
        ("healthy", json!({"matchExpressions": [{"key": "a", "operator": "In"}]})),
        ("paused", json!("true")),
    ] {
        let body = json!({"spec": {field: value}});
        let Err(error) = lab.create(Kind::BUDGET, "bad", body.clone()).await else {
            bail!("{body} was accepted")
        };
        ensure!(format!("{error:#}").contains(&format!("spec.{field}")), "{body}: {error:#}");
        let file = lab.file("budget.json", Kind::BUDGET.manifest(lab.version(), "bad", body).to_string())?;
        lab.cli(&["diff", "--allow-empty", "/dev/null", &file])
            .await?
            .exits(2)?
            .says(&format!("spec.{field}"))?;
    }

    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    let astray = lab.create(Kind::BUDGET, "astray", json!({"spec": {"groupNames": ["gpus"]}})).await?;
    astray.holding_eventually_is("NoGroups", json!({})).await?;
    astray.condition_eventually_is("Ready", "False").await?;
    let bare = lab.create(Kind::BUDGET, "bare", json!({})).await?;
    bare.field_eventually_is("/spec/maxNodes", "10%").await?;
    bare.delete().await?;

    lab.kubectl(&["apply", "-f=-"]).stdin(sample("budget.yaml")?.to_string()).succeeds().await?;
    let budget = lab.object(Kind::BUDGET, "fleet");
    budget.holding_eventually_is("Idle", json!({"nodes": 1})).await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    budget.holding_eventually_is("Delay", json!({})).await?;
    let table = lab.kubectl(&["get", "nlb", "fleet", "--no-headers"]).succeeds().await?;
    let cells: Vec<_> = table.split_whitespace().take(9).collect();
    ensure!(cells == ["fleet", "false", "10%", "1", "1", "0", "0", "0", "Delay"], "{table}");
    Ok(())
}
