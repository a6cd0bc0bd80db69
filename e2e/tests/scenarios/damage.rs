//! Objects that are damaged, replaced or fought over.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Fault, Kind, Lab, NodeOptions, Scenario, scenario};
use serde_json::json;

use crate::keys::TIER;
use crate::recovery::{
    OURS, assert_went, follows, proxied_controller, recovers, set, silver_group, workload_proxy,
};

const RECORD: &str = "label-sync.addons.cluster.x-k8s.io/record";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_node_name_reused_by_another_machine_gets_that_machines_labels),
        scenario!(with_managed_fields_wiped_it_still_changes_and_removes_only_its_own),
        scenario!(a_corrupt_or_newer_record_is_reported_and_nothing_is_removed),
        scenario!(a_policy_or_node_that_will_not_decode_loses_nothing_and_stops_nothing_else)
            .own_controller(),
        scenario!(a_key_that_a_rival_reverts_on_a_node_is_mended_once_the_rival_stops),
    ]
}

async fn a_node_name_reused_by_another_machine_gets_that_machines_labels(lab: &Lab) -> Result<()> {
    let gpu = silver_group(lab, 1).await?;
    let other =
        lab.deployment("other").label("example.com/other", "yes").nodes(NodeOptions::default().held());
    let other = other.create().await?;
    let machine =
        capi_label_sync_e2e::eventually("it has a Machine", async || other.first_machine().await).await?;
    let infrastructure = machine.get().await?["spec"]["infrastructureRef"]["name"].clone();

    // The first Machine's nodeRef goes on naming this Node.
    let (node, provider_id) = (gpu.first_node().await?, format!("lab:///another.{}", lab.namespace()));
    let mut namesake = NodeOptions::default().manifest(node.name())?;
    namesake["spec"]["providerID"] = provider_id.as_str().into();
    node.delete().await?;
    gpu.cluster().workload().apply(namesake).await?;
    let infrastructure = lab.object(Kind::LAB_MACHINE, infrastructure.as_str().context("no LabMachine")?);
    infrastructure.patch(json!({"spec": {"providerID": provider_id}})).await?;
    machine.field_eventually_is("/spec/providerID", provider_id).await?;
    recovers("a reused Node name", node.eventually_has("example.com/other", "yes")).await?;

    gpu.label(OURS, "gold").await?;
    gpu.machines_eventually_have(OURS, "gold").await?;
    other.label("example.com/other", "later").await?;
    node.eventually_has("example.com/other", "later").await?;
    node.assert_history(OURS, &[None]).await
}

async fn with_managed_fields_wiped_it_still_changes_and_removes_only_its_own(lab: &Lab) -> Result<()> {
    let gpu = silver_group(lab, 1).await?;
    let (machine, node) = (gpu.first_machine().await?, gpu.first_node().await?);
    let (templates, theirs) = ("example.com/template", "example.com/theirs");
    gpu.label_template(templates, "yes").await?;
    machine.label(theirs, "yes").await?;
    node.eventually("has both", |node| node.label(templates).and(node.label(theirs)).is_some()).await?;

    for value in [Some("gold"), None] {
        for object in [&machine, &*node, &*gpu] {
            object.patch(json!({"metadata": {"managedFields": [{}]}})).await?;
        }
        set(&gpu, value).await?;
        recovers("wiped managedFields", follows(&gpu, value)).await?;
    }
    gpu.machines_eventually_lack(OURS).await?;
    for key in [templates, theirs] {
        gpu.machines_eventually_have(key, "yes").await?;
        node.assert_history(key, &[None, Some("yes")]).await?;
    }
    assert_went(&gpu, &[Some("silver"), Some("gold"), None]).await
}

async fn a_corrupt_or_newer_record_is_reported_and_nothing_is_removed(lab: &Lab) -> Result<()> {
    let gpu = silver_group(lab, 3).await?;
    let (machines, nodes) = (gpu.machines().await?, gpu.nodes().await?);
    let sound = machines[0].get().await?["metadata"]["annotations"][RECORD].clone();
    let damage =
        [("{\"version\":1,\"labels\":", "is corrupt"), ("{\"version\":2}", "newer than this release")];
    for (machine, (record, words)) in machines.iter().zip(damage) {
        machine.annotate(RECORD, record).await?;
        gpu.until_report_mentions(words).await?;
    }

    set(&gpu, None).await?;
    nodes[2].eventually("lacks both", |node| node.label(OURS).or(node.label(TIER)).is_none()).await?;
    lab.until_quiet().await?;
    for ((machine, node), (record, _)) in machines.iter().zip(&nodes).zip(damage) {
        let metadata = &machine.get().await?["metadata"];
        ensure!(metadata["annotations"][RECORD] == record, "the record was rewritten: {metadata}");
        for key in [OURS, TIER] {
            ensure!(metadata["labels"][key] == "silver", "{key} was removed: {metadata}");
            node.assert_history(key, &[None, Some("silver")]).await?;
        }
    }

    // One is restored, and the other deleted as the report advises.
    machines[1].annotate(RECORD, sound.as_str().context("there was no record")?).await?;
    machines[0].unannotate(RECORD).await?;
    recovers("damaged records", follows(&gpu, None)).await?;
    assert_went(&gpu, &[Some("silver"), None]).await
}

async fn a_policy_or_node_that_will_not_decode_loses_nothing_and_stops_nothing_else(lab: &Lab) -> Result<()> {
    let (controller, management) = proxied_controller(lab).await?;
    let gpu = silver_group(lab, 2).await?;
    let given = "example.com/given";
    let policy = lab.policy("giver", json!({"priority": 77, "labels": {given: "yes"}})).await?;
    gpu.nodes_eventually_have(given, "yes").await?;

    // The schema stops such a policy, but the CRD of a later release may not.
    management.set(Fault::Replace("\"priority\":77", "\"priority\":\"high\""));
    controller.restart().await?;
    gpu.until_report_mentions("giver can't be read").await?;
    set(&gpu, Some("gold")).await?;
    gpu.nodes_eventually_have(OURS, "gold").await?;
    policy.patch(json!({"spec": {"priority": 1}})).await?;
    recovers("a policy that would not decode", follows(&gpu, Some("gold"))).await?;

    let (workload, nodes) = (workload_proxy(&gpu).await?, gpu.nodes().await?);
    workload.set(Fault::Replace("PreferNoSchedule", "AnEffectOfTheFuture"));
    workload.until_hit(1).await?;
    nodes[0].taint("odd:PreferNoSchedule").await?;
    gpu.until_report_mentions("Check its labels and taints").await?;
    set(&gpu, None).await?;
    nodes[1].eventually_lacks(OURS).await?;
    nodes[0].untaint("odd").await?;
    recovers("a Node that would not decode", follows(&gpu, None)).await?;
    gpu.assert_history(given, &[None, Some("yes")]).await?;
    assert_went(&gpu, &[Some("silver"), Some("gold"), None]).await
}

async fn a_key_that_a_rival_reverts_on_a_node_is_mended_once_the_rival_stops(lab: &Lab) -> Result<()> {
    let gpu = silver_group(lab, 1).await?;
    let node = gpu.first_node().await?;
    let rival = async {
        loop {
            if node.state()?.label(OURS) != Some("tin") {
                node.label(OURS, "tin").await?;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        failed = rival => return failed,
        reported = gpu.until_report_mentions("contested") => reported?,
    }
    node.caught_up().await?;
    recovers("a rival controller", follows(&gpu, Some("silver"))).await?;
    gpu.assert_history(TIER, &[None, Some("silver")]).await
}
