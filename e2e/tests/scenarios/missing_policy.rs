//! A policy that is deleted, replaced, or lost with its CRD.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, Object, Scenario, eventually, scenario};
use serde_json::{Value, json};

use crate::keys::{GATE, ROLE, TIER};
use crate::startup_gate::gated;
use crate::status::wait;

pub const GPU: &str = "example.com/gpu";
const TAINT: &str = "example.com/gpu=yes:NoSchedule";
const TEAM: &str = "example.com/team";
const RECORD: &str = "/metadata/annotations/label-sync.addons.cluster.x-k8s.io~1record";
const POLICY_CRD: &str = "crd/nodelabelpolicies.addons.cluster.x-k8s.io";
const REPORT_CRD: &str = "crd/nodelabelreports.addons.cluster.x-k8s.io";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(replacing_or_renaming_a_policy_never_shows_on_a_node).own_controller(),
        scenario!(with_keep_on_delete_the_keys_stay_and_are_no_longer_ours).own_controller(),
        scenario!(a_group_waits_for_its_policy_after_the_machines_that_had_it_are_gone).own_controller(),
        scenario!(releasing_one_policy_of_the_first_release_leaves_anothers_keys).own_controller(),
        scenario!(losing_the_crds_costs_no_node_a_key_and_group_labels_go_on).alone(),
    ]
}

/// A label, an annotation and a taint of this key.
pub fn giving(key: &str, value: &str) -> Value {
    let taints = json!([{"key": key, "value": value, "effect": "NoSchedule"}]);
    json!({"labels": {key: value}, "annotations": {key: value}, "taints": taints})
}

pub async fn get_all(groups: &[Group], key: &str, has: bool) -> Result<()> {
    for group in groups {
        let what = format!("has the label, annotation and taint {key}: {has}");
        group
            .nodes_eventually(&what, |node| {
                [node.label(key), node.annotation(key), node.taint(key)].map(|it| it.is_some()) == [has; 3]
            })
            .await?;
    }
    Ok(())
}

/// Each Node got `giving(GPU, "yes")`, and has had it ever since.
pub async fn never_lost(groups: &[Group]) -> Result<()> {
    for group in groups {
        group.assert_history(GPU, &[None, Some("yes")]).await?;
        group.assert_taint_history(GPU, &[None, Some(TAINT)]).await?;
        for node in group.nodes().await? {
            let history = node.history()?;
            ensure!(
                history.values(|node| node.annotation(GPU)) == [None, Some("yes")],
                "{} lost it",
                node.name()
            );
        }
    }
    Ok(())
}

async fn both_kinds(lab: &Lab) -> Result<[Group; 2]> {
    let deployment = lab.deployment("gpu").label(TEAM, "ml").nodes(gated()?).ready();
    Ok(tokio::try_join!(deployment, lab.pool_without_machines("spot").label(TEAM, "ml").ready())?.into())
}

async fn all_synced(lab: &Lab) -> Result<()> {
    lab.cli(&["status", "--wait", "--timeout=90s"]).succeeds().await.map(drop)
}

async fn replacing_or_renaming_a_policy_never_shows_on_a_node(lab: &Lab) -> Result<()> {
    // A busy machine can take longer than the default between two commands.
    let controller = lab.controller().flag("--deletion-grace=5m").start().await?;
    let mut spec = giving(GPU, "yes");
    spec["include"] = json!([TEAM]);
    spec["roles"] = json!({"default": "gpu"});
    let policy = lab.policy("gpu", spec.clone()).await?;
    let mut weaker = giving(GPU, "no");
    weaker["priority"] = json!(-1);
    weaker["roles"] = json!({});
    lab.policy("weaker", weaker).await?;
    let groups = both_kinds(lab).await?;
    all_synced(lab).await?;

    let manifest = Kind::POLICY.manifest(lab.version(), "gpu", json!({"spec": spec}));
    lab.kubectl(&["replace", "--force", "-f=-"]).stdin(manifest.to_string()).succeeds().await?;
    all_synced(lab).await?;
    policy.delete().await?;
    for group in &groups {
        group.reason_eventually_is("DeletionGrace").await?;
    }
    controller.restart().await?;
    lab.until_quiet().await?;
    lab.policy("renamed", spec).await?;
    all_synced(lab).await?;

    never_lost(&groups).await?;
    for group in &groups {
        group.assert_history(TEAM, &[None, Some("ml")]).await?;
        group.assert_history(ROLE, &[None, Some("")]).await?;
        group.assert_history("node-role.kubernetes.io/worker", &[None]).await?;
    }
    Ok(())
}

async fn with_keep_on_delete_the_keys_stay_and_are_no_longer_ours(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let mut spec = giving(GPU, "yes");
    spec["keepOnDelete"] = json!(true);
    let while_up = lab.policy("while-up", spec).await?;
    let while_down = lab
        .policy("while-down", json!({"keepOnDelete": true, "labels": {ROLE: ""}, "include": [TEAM]}))
        .await?;
    let groups = both_kinds(lab).await?;
    all_synced(lab).await?;

    while_up.delete().await?;
    all_synced(lab).await?;
    controller.kill()?;
    while_down.delete().await?;
    controller.restart().await?;
    all_synced(lab).await?;
    let machine = groups[0].first_machine().await?;
    for holder in [&machine, &groups[1].report().await?] {
        holder.field_eventually_is(RECORD, Value::Null).await?;
    }
    let managers = machine.get().await?["metadata"]["managedFields"].clone();
    let ours = managers
        .as_array()
        .context("no managedFields")?
        .iter()
        .filter(|it| it["manager"] == "capi-label-sync");
    ensure!(ours.clone().all(|entry| !entry.to_string().contains("f:labels")), "{managers}");

    // An apply would delete what it still held.
    for value in [Some("gold"), None] {
        groups[0].patch(json!({"metadata": {"labels": {TIER: value}}})).await?;
        wait(lab, "gpu").succeeds().await?;
    }
    never_lost(&groups).await?;
    for (key, value) in [(GPU, "yes"), (ROLE, ""), (TEAM, "ml")] {
        groups[0].machines_eventually_have(key, value).await?;
        groups[1].assert_history(key, &[None, Some(value)]).await?;
    }
    let node = groups[0].first_node().await?;
    node.untaint(GPU).await?;
    lab.until_quiet().await?;
    groups[0].assert_taint_history(GPU, &[None, Some(TAINT), None]).await
}

/// With the controller stopped, makes the Machine's record as a restore leaves it. `None` is the first release's.
async fn as_restored(machine: &Object, era: Option<u32>) -> Result<()> {
    let backdate = |machine: &Value| {
        let mut record: Value =
            serde_json::from_str(machine.pointer(RECORD).and_then(Value::as_str).context("no record")?)?;
        let kinds =
            record.as_object_mut().context("no record")?.values_mut().filter_map(Value::as_object_mut);
        for entry in kinds.flat_map(|entries| entries.values_mut()) {
            entry["era"] = json!(era);
        }
        let annotations = json!({"label-sync.addons.cluster.x-k8s.io/record": record.to_string()});
        Ok(json!({"metadata": {"annotations": annotations, "managedFields": [{}]}}))
    };
    machine.edit(backdate).await
}

async fn a_group_waits_for_its_policy_after_the_machines_that_had_it_are_gone(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let policy = lab.policy("gpu", giving(GPU, "yes")).await?;
    let gpu = lab.deployment("gpu").nodes(gated()?).ready().await?;
    all_synced(lab).await?;
    controller.kill()?;
    as_restored(&gpu.first_machine().await?, Some(1)).await?;
    policy.delete().await?;
    controller.restart().await?;
    gpu.reason_eventually_is("PolicyMissing").await?;

    gpu.scale(0).await?;
    controller.restart().await?;
    gpu.scale(1).await?;
    lab.until_quiet().await?;
    gpu.reason_eventually_is("PolicyMissing").await?;
    gpu.assert_taint_history(GATE, &[Some(&format!("{GATE}:NoSchedule"))]).await?;
    lab.cli(&["release", "-n", lab.namespace(), "--policy", &format!("{}/gpu", lab.namespace())])
        .succeeds()
        .await?;
    gpu.nodes_eventually("is through the gate", |node| node.taint(GATE).is_none()).await?;
    all_synced(lab).await
}

async fn releasing_one_policy_of_the_first_release_leaves_anothers_keys(lab: &Lab) -> Result<()> {
    let controller = lab.controller().flag("--deletion-grace=0s").start().await?;
    let policies =
        [lab.policy("gpu", giving(GPU, "yes")).await?, lab.policy("gone", giving(TEAM, "ml")).await?];
    let groups = [lab.deployment("gpu").ready().await?];
    all_synced(lab).await?;
    controller.kill()?;
    as_restored(&groups[0].first_machine().await?, None).await?;
    for policy in policies {
        policy.delete().await?;
    }
    lab.cli(&["release", "-n", lab.namespace(), "--policy", &format!("{}/gone", lab.namespace())])
        .succeeds()
        .await?;
    get_all(&groups, TEAM, false).await?;
    controller.restart().await?;
    groups[0].reason_eventually_is("PolicyMissing").await?;
    never_lost(&groups).await
}

async fn group_labels_go_on(groups: &[Group], value: &str) -> Result<()> {
    for group in groups {
        group.label(TIER, value).await?;
        group.nodes_eventually_have(TIER, value).await?;
        group.unlabel(TIER).await?;
        group.nodes_eventually_lack(TIER).await?;
    }
    Ok(())
}

async fn losing_the_crds_costs_no_node_a_key_and_group_labels_go_on(lab: &Lab) -> Result<()> {
    // With no grace, only the live read stands between the deletions and the Nodes.
    let controller = lab.controller().everywhere().flag("--deletion-grace=0s").start().await?;
    lab.policy("gpu", giving(GPU, "yes")).await?;
    lab.policy("gone", giving("node.cluster.x-k8s.io/gone", "x")).await?;
    lab.policy("scope", json!({"include": [TEAM]})).await?;
    let groups = both_kinds(lab).await?;
    all_synced(lab).await?;
    let release = |name: &str| lab.cli(&["release", "--policy", &format!("{}/{name}", lab.namespace())]);
    release("gpu").await?.exits(2)?.says("exists, so it is not missing")?;

    lab.kubectl(&["delete", POLICY_CRD]).succeeds().await?;
    for group in &groups {
        group.until_report_mentions("its CRD is not installed").await?;
    }
    lab.cli(&["status"]).await?.exits(1)?.says("PolicyMissing")?.says("release --policy")?;
    lab.cli(&["explain", "gpu", GPU]).await?.says("PolicyMissing")?;
    group_labels_go_on(&groups, "without-policies").await?;
    lab.kubectl(&["delete", REPORT_CRD]).succeeds().await?;
    group_labels_go_on(&groups, "without-either").await?;
    eventually("the missing CRD is watched for, and not polled", async || {
        let watches = lab.management().open_watches()?;
        ensure!(
            watches.iter().any(|it| REPORT_CRD.strip_prefix("crd/") == Some(&it.name) && it.code == 200),
            "it isn't"
        );
        Ok(())
    })
    .await?;

    let manifests = lab.cli(&["manifests"]).succeeds().await?;
    lab.management().apply_manifests(&manifests).await?;
    for group in &groups {
        group.until_report_mentions("the CRD installed again").await?;
    }
    controller.restart().await?;
    let first = groups[0].first_node().await?;
    groups[0].scale(2).await?;
    let new = groups[0]
        .nodes()
        .await?
        .into_iter()
        .find(|node| node.name() != first.name())
        .context("no new Node")?;
    lab.until_quiet().await?;
    ensure!(
        new.caught_up().await?.values(|node| node.taint(GATE).is_some()) == [true],
        "it has no taint to stand on"
    );

    release("typo").await?.exits(0)?.says("No record names")?.says(&format!("{}/gone", lab.namespace()))?;
    release("gone").await?.exits(0)?.says("released")?;
    get_all(&groups, "node.cluster.x-k8s.io/gone", false).await?;
    controller.kill()?;
    release("scope").await?.exits(0)?.says("released")?;
    for group in &groups {
        group.nodes_eventually_lack(TEAM).await?;
        group.assert_no_flap("node.cluster.x-k8s.io/gone").await?;
    }
    groups[0].machines_eventually_lack(TEAM).await?;
    release("scope").await?.exits(0)?.says("No record names")?;

    controller.restart().await?;
    let policy = lab.policy("gpu", giving(GPU, "yes")).await?;
    eventually("all is in sync", async || lab.cli(&["status"]).succeeds().await).await?;
    new.eventually("is through the gate", |node| node.taint(GATE).is_none()).await?;
    never_lost(&groups).await?;
    policy.delete().await?;
    get_all(&groups, GPU, false).await
}
