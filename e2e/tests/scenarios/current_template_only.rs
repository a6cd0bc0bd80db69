//! Labels that describe an image go only to the Machines that have it.

use anyhow::Result;
use capi_label_sync_e2e::{Lab, Scenario, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};
use crate::status::wait;

const CURRENT_TEMPLATE_ONLY: &str = "label-sync.addons.cluster.x-k8s.io/current-template-only";
const RUNTIME: &str = "node.cluster.x-k8s.io/runtime";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(halfway_through_a_rollout_only_new_nodes_have_the_label).on_both_cores(),
        scenario!(a_machine_gets_the_label_only_when_its_update_in_place_has_ended),
    ]
}

async fn halfway_through_a_rollout_only_new_nodes_have_the_label(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").annotation(CURRENT_TEMPLATE_ONLY, &format!("{RUNTIME},{TIER}"));
    let gpu = gpu.label(TIER, "silver").ready().await?;
    let old = gpu.first_node().await?;
    old.eventually_has(TIER, "silver").await?;

    let new = gpu.start_stuck_rollout(&[(RUNTIME, "spin"), (TIER, "gold"), (ROLE, "")]).await?;
    new.eventually_has(RUNTIME, "spin").await?;
    new.eventually_has(TIER, "gold").await?;
    // A key that isn't listed reaches every revision.
    gpu.nodes_eventually_have(ROLE, "").await?;
    lab.until_quiet().await?;

    // So does a removal.
    gpu.unlabel(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    old.assert_history(RUNTIME, &[None]).await?;
    old.assert_history(TIER, &[None, Some("silver"), None]).await?;
    new.assert_history(TIER, &[None, Some("gold"), None]).await
}

/// Core moves such a Machine to the new MachineSet first. No update extension runs here, so the marks are ours.
async fn a_machine_gets_the_label_only_when_its_update_in_place_has_ended(lab: &Lab) -> Result<()> {
    let in_progress = "in-place-updates.internal.cluster.x-k8s.io/update-in-progress";
    let gpu = lab.deployment("gpu").annotation(CURRENT_TEMPLATE_ONLY, RUNTIME).ready().await?;
    let machine = gpu.first_machine().await?;
    machine.annotate(in_progress, "").await?;
    wait(lab, "gpu").succeeds().await?;
    gpu.label(RUNTIME, "spin").await?;
    wait(lab, "gpu").await?.exits(0)?.says("is on an older template, or still being updated")?;
    gpu.assert_history(RUNTIME, &[None]).await?;
    // Core has answered the one mark with the other.
    let ended = json!({in_progress: null, "runtime.cluster.x-k8s.io/pending-hooks": null});
    machine.patch(json!({"metadata": {"annotations": ended}})).await?;
    gpu.nodes_eventually_have(RUNTIME, "spin").await
}
