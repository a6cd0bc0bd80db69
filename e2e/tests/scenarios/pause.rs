//! Nothing is written for what is paused, and all is caught up afterwards.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Group, Lab, Scenario, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_cluster_with_spec_paused_is_left_alone).on_both_cores(),
        scenario!(a_cluster_with_the_paused_annotation_is_left_alone),
        scenario!(a_paused_group_is_left_alone),
        scenario!(a_paused_machine_is_left_alone_while_the_others_follow),
        scenario!(a_deployment_whose_rollouts_are_paused_still_follows),
    ]
}

async fn a_cluster_with_spec_paused_is_left_alone(lab: &Lab) -> Result<()> {
    edits_wait_for_the_pause_to_end(lab, async |gpu, paused| gpu.cluster().set_paused(paused).await).await
}

async fn a_cluster_with_the_paused_annotation_is_left_alone(lab: &Lab) -> Result<()> {
    edits_wait_for_the_pause_to_end(lab, async |gpu, paused| {
        if paused { gpu.cluster().pause().await } else { gpu.cluster().unpause().await }
    })
    .await
}

async fn a_paused_group_is_left_alone(lab: &Lab) -> Result<()> {
    edits_wait_for_the_pause_to_end(
        lab,
        async |gpu, paused| if paused { gpu.pause().await } else { gpu.unpause().await },
    )
    .await
}

async fn edits_wait_for_the_pause_to_end(
    lab: &Lab,
    set_paused: impl AsyncFn(&Group, bool) -> Result<()>,
) -> Result<()> {
    let gpu = lab.deployment("gpu").label(ROLE, "").ready().await?;
    gpu.nodes_eventually_have(ROLE, "").await?;
    gpu.until_synced().await?;
    set_paused(&gpu, true).await?;
    gpu.until_report_mentions("paused").await?;

    let mark = lab.mark();
    gpu.patch(json!({"metadata": {"labels": {ROLE: null, TIER: "gold"}}})).await?;
    lab.until_quiet().await?;
    let writes = lab.writes_since(&mark)?;
    ensure!(
        !writes.iter().any(|it| it.resource == "machines" || it.resource == "nodes"),
        "it wrote: {writes:#?}"
    );
    gpu.assert_history(TIER, &[None]).await?;
    gpu.assert_history(ROLE, &[None, Some("")]).await?;

    set_paused(&gpu, false).await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.nodes_eventually_lack(ROLE).await
}

async fn a_paused_machine_is_left_alone_while_the_others_follow(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    let (machine, nodes) = (gpu.first_machine().await?, gpu.nodes().await?);
    machine.pause().await?;
    lab.until_quiet().await?;
    gpu.label(TIER, "gold").await?;
    nodes[1].eventually_has(TIER, "gold").await?;
    lab.until_quiet().await?;
    ensure!(machine.get().await?["metadata"]["labels"][TIER].is_null(), "the paused Machine was labelled");
    nodes[0].assert_history(TIER, &[None]).await?;

    machine.unpause().await?;
    gpu.nodes_eventually_have(TIER, "gold").await
}

async fn a_deployment_whose_rollouts_are_paused_still_follows(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    gpu.patch(json!({"spec": {"paused": true}})).await?;
    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.assert_no_rollout().await
}
