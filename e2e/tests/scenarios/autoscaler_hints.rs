//! `run --write-autoscaler-hints`, and the optional rights that it needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Command, Group, GroupBuilder, Kind, Lab, Scenario, eventually, scenario};
use serde_json::{Value, json};

use crate::install::objects;
use crate::keys::TIER;
use crate::manifests::text;
use crate::manual;

const LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
const TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";
const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const ENTRIES: &str = "label-sync.addons.cluster.x-k8s.io/hint-entries";
const FLAG: &str = "--write-autoscaler-hints";
const GPU: &str = "example.com/gpu";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(the_component_allows_the_hints_and_nothing_else).own_controller(),
        scenario!(hints_follow_each_edit_keep_other_entries_and_are_released)
            .own_controller()
            .on_both_cores(),
        scenario!(a_hint_that_a_topology_or_another_manager_keeps_is_left_to_it).own_controller(),
    ]
}

fn from_zero(group: GroupBuilder<'_>) -> GroupBuilder<'_> {
    group.annotation(MIN_SIZE, "0")
}

/// Applies the component as printed, but binds its role in this namespace alone: the servers are shared.
async fn grant(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let mut printed = objects(&lab.cli(&["manifests", FLAG]).succeeds().await?)?;
    let mut take = |name: &str| printed.remove(name).with_context(|| format!("no {name} is printed"));
    let mut binding = take("ClusterRoleBinding capi-label-sync-system-hints")?;
    binding["kind"] = "RoleBinding".into();
    binding["metadata"]["namespace"] = lab.namespace().into();
    for manifest in [
        take("ValidatingAdmissionPolicy capi-label-sync-system-hints-only")?,
        take("ValidatingAdmissionPolicyBinding capi-label-sync-system-hints-only")?,
        take("ClusterRole capi-label-sync-system-hints")?,
        binding,
    ] {
        lab.kubectl(&["apply", "--server-side", "-f=-"]).stdin(manifest.to_string()).succeeds().await?;
    }
    Ok(())
}

/// The autoscaler's reading: nothing is trimmed, an entry with no `=` is dropped, and a later one wins.
fn labels_as_read(hint: &str) -> BTreeMap<&str, &str> {
    hint.split(',').filter_map(|entry| entry.split_once('=')).collect()
}

/// The autoscaler's reading: `key[=value]:Effect`, with nothing trimmed.
fn taints_as_read(hint: &str) -> BTreeSet<[&str; 3]> {
    let parts = hint.split(',').filter_map(|entry| entry.split_once(':'));
    let known = parts.filter(|(_, effect)| ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(effect));
    known
        .filter_map(|(pair, effect)| match pair.split('=').collect::<Vec<_>>()[..] {
            [key] => Some([key, "", effect]),
            [key, value] => Some([key, value, effect]),
            _ => None,
        })
        .collect()
}

fn hint<'a>(group: &'a Value, key: &str) -> &'a str {
    group["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

async fn until_read_as(group: &Group, labels: &[(&str, &str)], taints: &[[&str; 3]]) -> Result<()> {
    let expected = (labels.iter().copied().collect(), taints.iter().copied().collect());
    group
        .eventually(&format!("has hints that read as {expected:?}"), |group| {
            let read = (labels_as_read(hint(group, LABELS)), taints_as_read(hint(group, TAINTS)));
            ensure!(read == expected, "they read as {read:?}");
            Ok(())
        })
        .await
}

async fn the_component_allows_the_hints_and_nothing_else(lab: &Lab) -> Result<()> {
    let dir = manual::checkout(lab)?;
    std::fs::create_dir(format!("{dir}/overlay"))?;
    let overlay = "resources: [../config/default]\ncomponents: [../config/autoscaler-hints]\n";
    std::fs::write(format!("{dir}/overlay/kustomization.yaml"), overlay)?;
    let built = objects(&lab.kubectl(&["kustomize", &format!("{dir}/overlay")]).succeeds().await?)?;
    ensure!(
        built == objects(&lab.cli(&["manifests", FLAG]).succeeds().await?)?,
        "kustomize builds otherwise"
    );
    let arguments =
        built["Deployment capi-label-sync"]["spec"]["template"]["spec"]["containers"][0]["args"].to_string();
    ensure!(
        arguments.contains(&format!("{FLAG}=true")) && arguments.matches(FLAG).count() == 1,
        "{arguments}"
    );

    let (gpu, pool, set) = tokio::try_join!(
        from_zero(lab.deployment("gpu")).label(TIER, "gold").ready(),
        from_zero(lab.pool_without_machines("spot")).label(TIER, "gold").ready(),
        lab.machine_set("set").annotation(MIN_SIZE, "1").ready(),
    )?;
    let controller = lab.controller().flag(FLAG).start().await?;
    let account = lab.controller_kubeconfig().await?.in_namespace(lab.namespace());
    let ours = |args: &[&str]| -> Command { lab.kubectl(args).kubeconfig(account.clone()) };
    let patch = |target: &str, patch: &Value| {
        ours(&["patch", target, "--dry-run=server", "--type=merge", "-p", &patch.to_string()])
    };
    let annotations = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    let hints = annotations(json!({LABELS: "a=b", TAINTS: "a:NoSchedule", ENTRIES: "{}"}));
    let targets = ["machinedeployment/gpu", "machinepool/spot", "machineset/set"];

    // Without it, no group can be written, that is said once, and all else goes on.
    for target in targets {
        patch(target, &hints).await?.exits(1)?.says("cannot patch resource")?;
    }
    for group in [&gpu, &pool] {
        group.until_report_mentions("the right to patch groups is missing").await?;
        group.synced_after(group.label(TIER, "silver")).await?;
        group.nodes_eventually_have(TIER, "silver").await?;
    }
    let log = controller.log();
    ensure!(log.matches("the right to patch groups is missing").count() == 1, "{log}");

    grant(lab).await?;
    let scaled = json!({"spec": {"replicas": 5}});
    let denied = async || patch(targets[0], &scaled).await?.exits(1)?.says("may not change a group's spec");
    eventually("the admission policy is in force", denied).await?;
    for target in targets {
        patch(target, &hints).succeeds().await?;
        for mut forbidden in [
            scaled.clone(),
            json!({"spec": {"template": {"spec": {"failureDomain": "elsewhere"}}}}),
            json!({"spec": {"template": {"metadata": {"labels": {"a": "b"}}}}}),
            json!({"metadata": {"labels": {TIER: "bronze"}}}),
            json!({"metadata": {"finalizers": ["example.com/hold"]}}),
            annotations(json!({"cluster.x-k8s.io/paused": ""})),
            annotations(json!({MIN_SIZE: "3"})),
            annotations(json!({MIN_SIZE: null})),
        ] {
            forbidden["metadata"]["annotations"][LABELS] = "a=b".into();
            patch(target, &forbidden).await?.exits(1)?.says("ValidatingAdmissionPolicy")?;
        }
        for refused in [
            ours(&["scale", target, "--replicas=5"]),
            ours(&["patch", target, "--subresource=status", "--type=merge", "-p", "{}"]),
            ours(&["delete", target]),
        ] {
            refused.await?.exits(1)?.says("is forbidden")?;
        }
    }
    for group in [&gpu, &pool, &set] {
        group.assert_no_rollout().await?;
    }
    Ok(())
}

async fn hints_follow_each_edit_keep_other_entries_and_are_released(lab: &Lab) -> Result<()> {
    const BY_HAND: [&str; 2] = ["disk=ssd, spaced=1,bare", "spot=true:PreferNoSchedule"];
    let spot = ["spot", "true", "PreferNoSchedule"];
    let by_hand = [("disk", "ssd"), (" spaced", "1")];
    let gpu = from_zero(lab.deployment("gpu")).replicas(0).label(TIER, "gold");
    let (gpu, pool, fixed) = tokio::try_join!(
        gpu.annotation(LABELS, BY_HAND[0]).annotation(TAINTS, BY_HAND[1]).ready(),
        from_zero(lab.pool_without_machines("spot")).ready(),
        lab.deployment("fixed").annotation(MIN_SIZE, "1").ready(),
    )?;
    grant(lab).await?;
    let generation = gpu.get().await?["metadata"]["generation"].clone();
    let controller = lab.controller().flag(FLAG).start().await?;
    until_read_as(&gpu, &[by_hand[0], by_hand[1], (TIER, "gold")], &[spot]).await?;

    let spec =
        json!({"labels": {GPU: "a100", "empty": ""}, "taints": [{"key": GPU, "effect": "NoSchedule"}]});
    let policy = lab.policy("gpu", spec).await?;
    until_read_as(&pool, &[(GPU, "a100"), ("empty", "")], &[[GPU, "", "NoSchedule"]]).await?;
    controller.restart().await?;
    let taint = json!({"key": GPU, "value": "h100", "effect": "NoSchedule"});
    policy.set_spec(json!({"labels": {GPU: "h100", "empty": null}, "taints": [taint]})).await?;
    let (labels, taint) = ([(GPU, "h100"), (TIER, "gold")], "example.com/gpu=h100:NoSchedule");
    until_read_as(&gpu, &[by_hand, labels].concat(), &[spot, [GPU, "h100", "NoSchedule"]]).await?;
    lab.cli(&["status", "--wait"]).succeeds().await?;
    ensure!(gpu.get().await?["metadata"]["generation"] == generation, "its spec was written");
    gpu.assert_no_rollout().await?;
    ensure!(hint(&fixed.get().await?, LABELS).is_empty(), "a group that is never at zero has a hint");

    // The Node that the hint promised.
    gpu.scale(1).await?;
    gpu.nodes_eventually("is as hinted", |node| {
        labels.iter().all(|(key, value)| node.label(key) == Some(value)) && node.taint(GPU) == Some(taint)
    })
    .await?;

    controller.terminate().await?;
    lab.cli(&["release", "--dry-run"]).await?.exits(0)?.says("our entries would be taken back")?;
    lab.cli(&["release"]).await?.exits(0)?.says("our entries are taken back")?;
    let (gpu, pool) = (gpu.get().await?, pool.get().await?);
    ensure!([LABELS, TAINTS, ENTRIES].map(|key| hint(&gpu, key)) == [BY_HAND[0], BY_HAND[1], ""], "{gpu}");
    let left = &pool["metadata"]["annotations"];
    ensure!([LABELS, TAINTS, ENTRIES].iter().all(|key| left[key].is_null()), "{left}");
    Ok(())
}

async fn a_hint_that_a_topology_or_another_manager_keeps_is_left_to_it(lab: &Lab) -> Result<()> {
    let shaped =
        lab.cluster("shaped").topology_deployment("kept", 1, &[]).topology_deployment("free", 1, &[]);
    let (cluster, applied) = tokio::try_join!(shaped.ready(), from_zero(lab.deployment("applied")).ready())?;
    for (name, annotations) in
        [("kept", json!({MIN_SIZE: "0", LABELS: "a=1"})), ("free", json!({MIN_SIZE: "0"}))]
    {
        let metadata = json!({"annotations": annotations});
        cluster
            .edit_topology_deployment(name, |entry| {
                entry["metadata"] = metadata.clone();
                // Core refuses a topology that has both replicas and the autoscaler's annotations.
                entry["replicas"] = Value::Null;
            })
            .await?;
    }
    let (kept, free) =
        tokio::try_join!(cluster.topology_deployment("kept"), cluster.topology_deployment("free"))?;
    until_read_as(&kept, &[("a", "1")], &[]).await?;
    grant(lab).await?;
    let mark = lab.mark();
    let _controller = lab.controller().flag(FLAG).start().await?;
    lab.policy("gpu", json!({"labels": {GPU: "yes"}})).await?;
    until_read_as(&free, &[(GPU, "yes")], &[]).await?;
    kept.until_report_mentions("is left to the Cluster's topology").await?;

    // As a GitOps tool would.
    let live = applied.get().await?;
    let metadata = json!({"name": "applied", "annotations": {LABELS: "from=git"}});
    let manifest = json!({"apiVersion": text(&live, "/apiVersion"), "kind": Kind::MACHINE_DEPLOYMENT.name, "metadata": metadata});
    until_read_as(&applied, &[(GPU, "yes")], &[]).await?;
    for _ in 0..3 {
        applied.apply_as("gitops", &manifest).await?;
        until_read_as(&applied, &[("from", "git"), (GPU, "yes")], &[]).await?;
    }
    applied.apply_as("gitops", &manifest).await?;
    applied.until_report_mentions("is left to another field manager").await?;
    lab.until_quiet().await?;
    until_read_as(&applied, &[("from", "git")], &[]).await?;
    until_read_as(&free, &[(GPU, "yes")], &[]).await?;
    let writes = lab.writes_since(&mark)?;
    let wrote_kept = writes.iter().any(|it| it.resource == "machinedeployments" && it.name == kept.name());
    ensure!(!wrote_kept, "the topology's hint was written");
    free.assert_no_rollout().await
}
