//! Changes that go through, a few Nodes at a time.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Lab, Node, NodeOptions, Scenario, scenario};
use futures::future::try_join_all;
use serde_json::json;

use super::watching::{CSI, FOREVER, stops_at};
use crate::keys::{ROLE, TIER};
use crate::status::wait;

const CONFIG: &str = "nvidia.com/mig.config";
const STATE: &str = "nvidia.com/mig.config.state";
const INTERVAL: Duration = Duration::from_secs(5);

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(each_node_waits_until_the_agent_of_the_last_reports_success),
        scenario!(a_label_that_core_would_copy_is_held_on_the_machine_unless_it_is_the_templates)
            .on_both_cores(),
    ]
}

/// As a MIG manager does, and for longer than the interval.
async fn agent(node: &Node) -> Result<()> {
    node.eventually_has(CONFIG, "all-1g.5gb").await?;
    node.label(STATE, "pending").await?;
    tokio::time::sleep(INTERVAL + Duration::from_secs(2)).await;
    node.label(STATE, "success").await
}

async fn each_node_waits_until_the_agent_of_the_last_reports_success(lab: &Lab) -> Result<()> {
    let nodes = NodeOptions::default().label(STATE, "success");
    let gpu = lab.deployment("gpu").replicas(3).label(CONFIG, "all-disabled").nodes(nodes).ready().await?;
    lab.policy("scope", json!({"include": [CONFIG]})).await?;
    gpu.nodes_eventually_have(CONFIG, "all-disabled").await?;
    let healthy = json!({"matchLabels": {STATE: "success"}});
    let spec =
        json!({"keys": [CONFIG], "maxNodes": 1, "intervalSeconds": INTERVAL.as_secs(), "healthy": healthy});
    let budget = lab.budget("mig", spec).await?;

    let nodes = gpu.nodes().await?;
    gpu.label(CONFIG, "all-1g.5gb").await?;
    let is_awaited = gpu.until_report_mentions("doesn't match the budget's healthy");
    tokio::try_join!(try_join_all(nodes.iter().map(agent)), is_awaited)?;
    let mut spans = Vec::new();
    for node in &nodes {
        let history = node.caught_up().await?;
        spans.push(
            history.label_changed(CONFIG).zip(history.label_changed(STATE)).context("it never changed")?,
        );
    }
    spans.sort();
    ensure!(
        spans.windows(2).all(|pair| pair[0].1 <= pair[1].0),
        "two Nodes were being changed at once: {spans:?}"
    );
    wait(lab, "gpu").succeeds().await?;
    let changes = gpu.report().await?.get().await?["status"]["changes"].take();
    ensure!(
        changes[0]["nodes"] == 3 && changes[0]["disruptive"] == true,
        "its rounds are not one change: {changes}"
    );
    budget.until_idle().await
}

async fn a_label_that_core_would_copy_is_held_on_the_machine_unless_it_is_the_templates(
    lab: &Lab,
) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(3).label(ROLE, "");
    let gpu = gpu.template_label(TIER, "silver").template_label(CSI, "1").ready().await?;
    lab.policy("scope", json!({"include": [CSI]})).await?;
    gpu.nodes_eventually_have(CSI, "1").await?;
    wait(lab, "gpu").succeeds().await?;
    let budget = lab.budget("brake", json!({"maxNodes": 1, "intervalSeconds": FOREVER})).await?;

    gpu.unlabel(ROLE).await?;
    gpu.label_template(TIER, "gold").await?;
    gpu.label_template(CSI, "2").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.machines_eventually_have(CSI, "2").await?;
    stops_at(&[(&gpu, 1)], ROLE).await?;
    // Core brings this one to the Machines, and only the controller to the Nodes.
    stops_at(&[(&gpu, 1)], CSI).await?;
    let mut with_role = 0;
    for machine in gpu.machines().await? {
        with_role += usize::from(machine.get().await?["metadata"]["labels"][ROLE].is_string());
    }
    ensure!(with_role == 2, "{with_role} Machines still have the role");
    let pending = lab.cli(&["preview", "-o", "json"]).await?.exits(1)?.json()?;
    let changes = pending["changes"].as_array().context("it has no changes")?;
    ensure!(changes.len() == 2 && changes.iter().all(|it| it["budget"].is_string()), "{pending}");

    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    wait(lab, "gpu").succeeds().await?;
    gpu.assert_history(ROLE, &[None, Some(""), None]).await?;
    gpu.assert_history(CSI, &[None, Some("1"), Some("2")]).await?;
    gpu.assert_no_rollout().await
}
