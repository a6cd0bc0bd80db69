//! The template, the group and the single Machine: which wins, and moving a label between them.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Lab, Scenario, scenario};
use serde_json::Value;

use crate::keys::{ROLE, TIER};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_template_label_is_added_changed_and_removed_in_place).on_both_cores(),
        scenario!(a_template_label_reaches_nodes_that_core_cannot),
        scenario!(quick_template_edits_make_no_node_flap),
        scenario!(a_label_on_one_machine_reaches_only_its_node).on_both_cores(),
        scenario!(the_group_outranks_a_label_on_one_machine),
        scenario!(a_key_in_both_group_and_template_changes_and_goes_together).on_both_cores(),
        scenario!(the_template_wins_when_it_disagrees_with_the_group).on_both_cores(),
        scenario!(a_label_moved_from_template_to_group_and_back_never_leaves_the_node).on_both_cores(),
    ]
}

async fn a_template_label_is_added_changed_and_removed_in_place(lab: &Lab) -> Result<()> {
    add_change_and_remove_in_the_template(lab, &lab.deployment("gpu").replicas(2).ready().await?).await
}

async fn a_template_label_reaches_nodes_that_core_cannot(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).ready().await?;
    cluster.core_relay()?.cut();
    add_change_and_remove_in_the_template(lab, &gpu).await
}

async fn add_change_and_remove_in_the_template(lab: &Lab, gpu: &Group) -> Result<()> {
    for value in ["silver", "gold"] {
        gpu.label_template(TIER, value).await?;
        gpu.nodes_eventually_have(TIER, value).await?;
    }
    gpu.unlabel_template(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    lab.until_quiet().await?;
    gpu.assert_history(TIER, &[None, Some("silver"), Some("gold"), None]).await?;
    gpu.assert_no_rollout().await
}

async fn quick_template_edits_make_no_node_flap(lab: &Lab) -> Result<()> {
    let gpu = lab
        .deployment("gpu")
        .replicas(5)
        .label(TIER, "from-the-group")
        .template_label(TIER, "0")
        .ready()
        .await?;
    for value in ["1", "2", "3", "4"] {
        gpu.label_template(TIER, value).await?;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
    gpu.unlabel_template(TIER).await?;
    gpu.nodes_eventually_have(TIER, "from-the-group").await?;
    lab.until_quiet().await?;
    gpu.nodes_eventually_have(TIER, "from-the-group").await?;
    gpu.assert_no_flap(TIER).await
}

async fn a_label_on_one_machine_reaches_only_its_node(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).label(ROLE, "").ready().await?;
    let (machine, nodes) = (gpu.first_machine().await?, gpu.nodes().await?);
    for value in ["silver", "gold"] {
        machine.label(TIER, value).await?;
        nodes[0].eventually_has(TIER, value).await?;
    }
    machine.unlabel(TIER).await?;
    nodes[0].eventually_lacks(TIER).await?;
    nodes[0].assert_history(TIER, &[None, Some("silver"), Some("gold"), None]).await?;
    nodes[1].assert_history(TIER, &[None]).await?;
    gpu.assert_history(ROLE, &[None, Some("")]).await
}

async fn the_group_outranks_a_label_on_one_machine(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    gpu.first_machine().await?.label(TIER, "tin").await?;
    gpu.nodes_eventually_have(TIER, "tin").await?;
    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    gpu.assert_history(TIER, &[None, Some("tin"), Some("gold"), None]).await
}

async fn a_key_in_both_group_and_template_changes_and_goes_together(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    for value in ["silver", "gold"] {
        gpu.synced_after(gpu.label_both(TIER, Some(value))).await?;
        gpu.nodes_eventually_have(TIER, value).await?;
    }
    gpu.label_both(TIER, None).await?;
    gpu.machines_eventually_lack(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    lab.until_quiet().await?;
    gpu.assert_history(TIER, &[None, Some("silver"), Some("gold"), None]).await?;
    gpu.assert_no_rollout().await
}

async fn the_template_wins_when_it_disagrees_with_the_group(lab: &Lab) -> Result<()> {
    let gpu =
        lab.deployment("gpu").replicas(2).template_label(TIER, "gold").label(TIER, "tin").ready().await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    lab.until_quiet().await?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await?;

    gpu.unlabel_template(TIER).await?;
    gpu.nodes_eventually_have(TIER, "tin").await?;
    gpu.assert_no_rollout().await
}

async fn a_label_moved_from_template_to_group_and_back_never_leaves_the_node(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).template_label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    gpu.synced_after(gpu.label(TIER, "gold")).await?;
    gpu.unlabel_template(TIER).await?;
    until_core_owns_it(&gpu, false).await?;
    gpu.until_synced().await?;

    gpu.synced_after(gpu.label_template(TIER, "gold")).await?;
    gpu.unlabel(TIER).await?;
    until_core_owns_it(&gpu, true).await?;
    lab.until_quiet().await?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await?;

    gpu.unlabel_template(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    gpu.assert_no_rollout().await
}

/// The label looks the same throughout, so only managedFields show that core has acted on the template.
async fn until_core_owns_it(group: &Group, owns: bool) -> Result<()> {
    for machine in group.machines().await? {
        let check = |machine: &Value| {
            let mut managers = machine["metadata"]["managedFields"].as_array().into_iter().flatten();
            let core =
                managers.find(|it| it["manager"] == "capi-machineset").context("core manages nothing")?;
            let labels = &core["fieldsV1"]["f:metadata"]["f:labels"];
            ensure!(labels.get(format!("f:{TIER}")).is_some() == owns, "core owns {labels}");
            Ok(())
        };
        machine.eventually("has had its template applied", check).await?;
    }
    Ok(())
}
