//! Machines with no Node, and Nodes with no Machine.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, NodeOptions, Object, Scenario, eventually, scenario};
use serde_json::{Value, json};

use crate::keys::{GATE, TIER};
use crate::monitoring::metric;
use crate::startup_gate::gated;
use crate::status::wait;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_provider_id_that_nearly_matches_is_an_obstacle_with_both_ids),
        scenario!(a_starting_machine_is_shown_and_one_that_is_overdue_is_an_obstacle).own_controller(),
        scenario!(a_machine_whose_machine_set_is_missing_keeps_its_deployment_out_of_sync),
        scenario!(every_gated_node_is_counted_whoever_it_belongs_to).own_controller(),
    ]
}

async fn a_provider_id_that_nearly_matches_is_an_obstacle_with_both_ids(lab: &Lab) -> Result<()> {
    let spot = lab.pool_without_machines("spot").label(TIER, "gold").ready().await?;
    let first = spot.first_node().await?;
    let listed = first.get().await?["spec"]["providerID"].as_str().context("no providerID")?.to_owned();
    first.delete().await?;
    // Core would delete a namesake of the first, as retired from the pool.
    let node = spot.cluster().node(&format!("renamed.{}", lab.namespace()));
    let register_as = async |id: &str| {
        let mut manifest = NodeOptions::default().manifest(node.name())?;
        manifest["spec"]["providerID"] = id.into();
        node.delete().await?;
        spot.cluster().workload().apply(manifest).await
    };
    for near in [listed.replace("spot", "Spot"), listed.replace(":///", ":///zone-a/")] {
        register_as(&near).await?;
        spot.until_report_mentions(&near).await?;
        eventually("status has both IDs", async || {
            lab.cli(&["status"]).await?.exits(1)?.says("ProviderIDMismatch")?.says(&listed)?.says(&near)
        })
        .await?;
        lab.cli(&["explain", "spot"]).await?.exits(0)?.says(&near)?;
        node.assert_history(TIER, &[None]).await?;
    }
    register_as(&listed).await?;
    node.eventually_has(TIER, "gold").await?;
    wait(lab, "spot").succeeds().await.map(drop)
}

/// A group's one Machine, which has a providerID and no Node.
async fn provisioned_without_node(lab: &Lab, group: &Group) -> Result<Object> {
    let machine = eventually("it has a Machine", async || group.first_machine().await).await?;
    let infrastructure = machine.get().await?["spec"]["infrastructureRef"]["name"].clone();
    let infrastructure = lab.object(Kind::LAB_MACHINE, infrastructure.as_str().context("no LabMachine")?);
    let id = format!("lab:///unborn.{}", lab.namespace());
    infrastructure.patch(json!({"spec": {"providerID": id}})).await?;
    machine.field_eventually_is("/spec/providerID", id).await?;
    Ok(machine)
}

async fn a_starting_machine_is_shown_and_one_that_is_overdue_is_an_obstacle(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").nodes(NodeOptions::default().held()).create().await?;
    let machine = provisioned_without_node(lab, &gpu).await?;
    wait(lab, "gpu").await?.exits(0)?.says("1 Machine(s) or instance(s) have no Node yet")?;
    gpu.until_report_mentions("1 more not registered").await?;

    // The object says how long it has had its providerID, so a restart doesn't start the count again.
    controller.kill()?;
    let long_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(16);
    let backdate = |machine: &Value| {
        let mut entries = machine["metadata"]["managedFields"].clone();
        for entry in entries.as_array_mut().context("no managedFields")? {
            entry["time"] = long_ago.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        }
        // An API server drops a write that changes nothing but these times.
        Ok(json!({"metadata": {"managedFields": entries, "annotations": {"backdated": "yes"}}}))
    };
    machine.edit(backdate).await?;
    controller.restart().await?;
    gpu.reason_eventually_is("NodeOverdue").await?;
    lab.cli(&["status"]).await?.exits(1)?.says(machine.name())?.says("over 15 minutes").map(drop)
}

async fn every_gated_node_is_counted_whoever_it_belongs_to(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let cluster = lab.cluster("prod").own_server().ready().await?;
    let series = format!("nodes_gated{{namespace=\"{}\",cluster=\"prod\"}}", lab.namespace());
    let counts = async |gated| metric(&controller, &series, |found| found == Some(gated)).await;
    let held =
        lab.deployment("held").in_cluster(&cluster).nodes(NodeOptions::default().held()).create().await?;
    provisioned_without_node(lab, &held).await?;

    // As when the cloud controller, which would give it a providerID, doesn't tolerate the gate.
    let mut manifest = gated()?.manifest("nameless")?;
    manifest["spec"]["providerID"] = Value::Null;
    let nameless = cluster.workload().apply(manifest).await?;
    counts(1).await?;
    held.until_report_mentions("UnclaimedAtGate").await?;
    wait(lab, "held").await?.says("such as nameless")?.says("cloud controller tolerates")?;
    nameless.delete().await?;
    counts(0).await?;

    let set = lab.machine_set("set").in_cluster(&cluster).ready().await?;
    let node = set.first_node().await?;
    let machine = set.first_machine().await?;
    // A paused MachineSet keeps its Machines as it goes.
    set.pause().await?;
    set.condition_eventually_is("Paused", "True").await?;
    set.force_delete().await?;
    let ownerless = format!("nodes_out_of_sync{{namespace=\"{}\",cluster=\"prod\"}}", lab.namespace());
    metric(&controller, &ownerless, |found| found == Some(1)).await?;
    node.taint(&format!("{GATE}:NoSchedule")).await?;
    counts(1).await?;
    let status = lab.cli(&["status"]).await?.says("have an owner that is missing")?;
    ensure!(status.stdout.contains(machine.name()), "{status}");
    Ok(())
}

async fn a_machine_whose_machine_set_is_missing_keeps_its_deployment_out_of_sync(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    let machine = gpu.first_machine().await?;
    wait(lab, "gpu").succeeds().await?;
    // As a restore that doesn't mend ownerReferences leaves it.
    let mut owners = machine.get().await?["metadata"]["ownerReferences"].clone();
    owners[0]["uid"] = "0b8e7c1e-0000-4000-8000-000000000000".into();
    owners[0]["name"] = "gone".into();
    machine.patch(json!({"metadata": {"ownerReferences": owners}})).await?;
    lab.cli(&["status", "gpu"]).await?.exits(1)?;
    gpu.reason_eventually_is("UnknownOwner").await?;
    lab.cli(&["explain", "gpu"]).await?.says("UnknownOwner")?.says(machine.name()).map(drop)
}
