//! The main job: a MachineDeployment's own labels reach its Machines and Nodes, in place.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Group, Lab, NodeOptions, Scenario, scenario};
use serde_json::json;

use crate::keys::{RESTRICTED, ROLE, TIER};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_group_label_is_added_changed_and_removed_in_place).on_both_cores(),
        scenario!(only_the_default_domains_travel_and_only_to_that_group),
        scenario!(a_later_machine_gets_the_label).on_both_cores(),
        scenario!(machines_of_an_older_machine_set_follow_too).on_both_cores(),
        scenario!(a_label_removed_or_changed_on_a_node_is_put_back).on_both_cores(),
        scenario!(a_node_that_registers_again_gets_its_labels_again),
        scenario!(everyone_elses_labels_are_untouched),
        scenario!(a_label_that_was_already_there_is_adopted_and_later_removed),
        scenario!(a_node_with_two_internal_addresses_is_labelled),
        scenario!(two_nodes_with_one_provider_id_are_both_left_alone),
    ]
}

/// Core copies a Machine's labels to its Node too, which would cover for a controller that doesn't.
async fn group_out_of_cores_reach(lab: &Lab, nodes: NodeOptions) -> Result<Group> {
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).nodes(nodes).ready().await?;
    cluster.core_relay()?.cut();
    Ok(gpu)
}

async fn a_group_label_is_added_changed_and_removed_in_place(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(3).ready().await?;
    for value in ["silver", "gold"] {
        let label = format!("{TIER}={value}");
        lab.kubectl(&["label", "machinedeployment", "gpu", "--overwrite", &label]).succeeds().await?;
        gpu.machines_eventually_have(TIER, value).await?;
        gpu.nodes_eventually_have(TIER, value).await?;
    }
    gpu.unlabel(TIER).await?;
    gpu.machines_eventually_lack(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    lab.until_quiet().await?;
    gpu.assert_history(TIER, &[None, Some("silver"), Some("gold"), None]).await?;
    gpu.assert_no_rollout().await
}

async fn only_the_default_domains_travel_and_only_to_that_group(lab: &Lab) -> Result<()> {
    let inside = [ROLE, TIER, RESTRICTED, "a.node.cluster.x-k8s.io/b", "a.node-restriction.kubernetes.io/b"];
    let outside = ["team", "example.com/team", "a.node-role.kubernetes.io/b", "xnode.cluster.x-k8s.io/b"];
    let (gpu, general) = tokio::try_join!(lab.deployment("gpu").ready(), lab.deployment("general").ready())?;
    let labels: serde_json::Value = inside.iter().chain(&outside).map(|key| (*key, "yes")).collect();
    gpu.patch(json!({"metadata": {"labels": labels}})).await?;
    for key in inside {
        gpu.nodes_eventually_have(key, "yes").await?;
        general.assert_history(key, &[None]).await?;
    }
    for key in outside {
        gpu.machines_eventually_lack(key).await?;
        gpu.assert_history(key, &[None]).await?;
    }
    Ok(())
}

async fn a_later_machine_gets_the_label(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(0).label(ROLE, "").ready().await?;
    for replicas in [1, 2] {
        gpu.scale(replicas).await?;
        gpu.nodes_eventually_have(ROLE, "").await?;
    }
    gpu.assert_history(ROLE, &[None, Some("")]).await
}

async fn machines_of_an_older_machine_set_follow_too(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    gpu.start_stuck_rollout(&[]).await?;
    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    ensure!(
        gpu.machine_sets().await?.len() == 2 && gpu.nodes().await?.len() == 2,
        "the rollout didn't stick"
    );
    gpu.assert_history(TIER, &[None, Some("gold"), None]).await?;
    gpu.assert_no_rollout().await
}

async fn a_label_removed_or_changed_on_a_node_is_put_back(lab: &Lab) -> Result<()> {
    let gpu = group_out_of_cores_reach(lab, NodeOptions::default()).await?;
    let node = gpu.first_node().await?;
    gpu.label(TIER, "gold").await?;
    node.eventually_has(TIER, "gold").await?;
    node.unlabel(TIER).await?;
    node.eventually_has(TIER, "gold").await?;
    node.label(TIER, "tin").await?;
    node.eventually_has(TIER, "gold").await?;
    node.assert_history(TIER, &[None, Some("gold"), None, Some("gold"), Some("tin"), Some("gold")]).await
}

async fn a_node_that_registers_again_gets_its_labels_again(lab: &Lab) -> Result<()> {
    let gpu = group_out_of_cores_reach(lab, NodeOptions::default()).await?;
    let node = gpu.first_node().await?;
    gpu.label(TIER, "gold").await?;
    node.eventually_has(TIER, "gold").await?;
    node.register_again().await?;
    node.eventually_has(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    node.eventually_lacks(TIER).await?;
    node.assert_history(TIER, &[None, Some("gold"), None]).await
}

async fn everyone_elses_labels_are_untouched(lab: &Lab) -> Result<()> {
    const FOREIGN: &str = "example.com/rack";
    const STRAY: &str = "node.cluster.x-k8s.io/stray";
    const TAINT: &str = "example.com/reserved=yes:NoSchedule";
    let nodes = NodeOptions::default().label(FOREIGN, "a").label(STRAY, "b").taint(TAINT);
    let gpu = lab.deployment("gpu").nodes(nodes).ready().await?;
    let machine = gpu.first_machine().await?;
    machine.label(FOREIGN, "on-the-machine").await?;

    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    lab.until_quiet().await?;

    gpu.assert_history(FOREIGN, &[Some("a")]).await?;
    gpu.assert_history(STRAY, &[Some("b")]).await?;
    gpu.machines_eventually_have(FOREIGN, "on-the-machine").await?;
    let history = gpu.first_node().await?.history()?;
    ensure!(history.values(|node| &node.taints) == [&[TAINT]], "the taints changed: {history:?}");
    Ok(())
}

async fn a_label_that_was_already_there_is_adopted_and_later_removed(lab: &Lab) -> Result<()> {
    let nodes = NodeOptions::default().label(TIER, "gold").label(RESTRICTED, "old");
    let gpu = lab.deployment("gpu").nodes(nodes).ready().await?;
    gpu.label(TIER, "gold").await?;
    gpu.label(RESTRICTED, "new").await?;
    gpu.nodes_eventually_have(RESTRICTED, "new").await?;
    for key in [TIER, RESTRICTED] {
        gpu.unlabel(key).await?;
    }
    gpu.nodes_eventually("lacks both", |node| node.label(TIER).or(node.label(RESTRICTED)).is_none()).await?;
    gpu.assert_history(TIER, &[Some("gold"), None]).await?;
    gpu.assert_history(RESTRICTED, &[Some("old"), Some("new"), None]).await
}

async fn a_node_with_two_internal_addresses_is_labelled(lab: &Lab) -> Result<()> {
    let gpu = group_out_of_cores_reach(lab, NodeOptions::default().two_internal_ips()).await?;
    let node = gpu.first_node().await?;
    let addresses = node.get().await?["status"]["addresses"].clone();
    gpu.label(TIER, "gold").await?;
    node.eventually_has(TIER, "gold").await?;
    gpu.unlabel(TIER).await?;
    node.eventually_lacks(TIER).await?;
    node.field_eventually_is("/status/addresses", addresses).await
}

async fn two_nodes_with_one_provider_id_are_both_left_alone(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    let nodes = gpu.nodes().await?;
    let (doubled, single) = (&nodes[0], &nodes[1]);
    let twin = gpu.cluster().node(&format!("twin-of-{}", doubled.name()));
    let mut manifest = NodeOptions::default().manifest(twin.name())?;
    manifest["spec"]["providerID"] = doubled.get().await?["spec"]["providerID"].clone();
    gpu.cluster().workload().apply(manifest).await?;
    lab.until_quiet().await?;

    let mark = lab.mark();
    gpu.label(TIER, "gold").await?;
    single.eventually_has(TIER, "gold").await?;
    lab.until_quiet().await?;
    let writes = lab.writes_since(&mark)?;
    ensure!(!writes.iter().any(|write| write.name.ends_with(doubled.name())), "it wrote to one: {writes:#?}");

    twin.delete().await?;
    doubled.eventually_has(TIER, "gold").await
}
