//! `capi-label-sync release`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, Output, Relay, Scenario, scenario};
use serde_json::{Value, json};

use crate::keys::{RESTRICTED, ROLE, TIER};
use crate::replicas::{replica, until_leading};

const GATE: &str = "cluster.x-k8s.io/label-sync-pending";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(release_takes_back_what_was_written_and_nothing_else).own_controller().on_both_cores(),
        scenario!(keep_labels_gives_up_only_the_claims).own_controller().on_both_cores(),
        scenario!(release_refuses_while_the_controller_runs).own_controller(),
        scenario!(what_is_paused_or_unreachable_is_named_and_keeps_its_record).own_controller(),
        scenario!(a_missing_policy_is_released_from_one_cluster_as_the_dry_run_said).own_controller(),
    ]
}

/// A MachineDeployment and a pool, each with a label from every source, and the controller stopped.
async fn labelled_groups(lab: &Lab) -> Result<[Group; 2]> {
    let gpu = lab.deployment("gpu").replicas(2).label(TIER, "gold").label(ROLE, "").template_label(ROLE, "");
    let pool = lab.pool_without_machines("spot").label(TIER, "gold").template_label(ROLE, "");
    let (gpu, pool, controller) = tokio::try_join!(gpu.ready(), pool.ready(), replica(lab).start())?;
    let taints = [json!({"key": "gpu", "effect": "NoSchedule"})];
    lab.policy(
        "all",
        json!({"labels": {"runtime": "spin"}, "annotations": {"note": "hi"}, "taints": taints}),
    )
    .await?;
    gpu.first_machine().await?.label(RESTRICTED, "mine").await?;
    gpu.first_node().await?.eventually_has(RESTRICTED, "mine").await?;
    for group in [&gpu, &pool] {
        group.nodes_eventually("is tainted", |node| node.taint("gpu").is_some()).await?;
        group.until_synced().await?;
    }
    controller.terminate().await?;
    Ok([gpu, pool])
}

async fn assert_no_claim_or_record(lab: &Lab) -> Result<()> {
    for machine in lab.list(Kind::MACHINE).await? {
        ensure!(!machine.to_string().contains("label-sync"), "still ours: {machine:#}");
    }
    ensure!(lab.list(Kind::REPORT).await?.is_empty(), "a report is left");
    Ok(())
}

/// How many of the groups' Nodes have each key, by `(field, key)` as a dry run writes them.
async fn census(groups: &[&Group]) -> Result<BTreeMap<(String, String), u64>> {
    let mut counts = BTreeMap::new();
    for group in groups {
        for node in group.nodes().await? {
            let state = node.caught_up().await?.states.pop().context("no state")?;
            let labels = state.labels.keys().map(|key| ("label", key.clone()));
            let annotations = state.annotations.keys().filter(|key| !key.starts_with("cluster.x-k8s.io/"));
            let taints = state.taints.iter().map(|taint| ("taint", taint.clone()));
            for (field, key) in labels.chain(annotations.map(|key| ("annotation", key.clone()))).chain(taints)
            {
                *counts.entry((field.to_owned(), key)).or_default() += 1;
            }
        }
    }
    Ok(counts)
}

fn counted(rows: &Value) -> Result<BTreeMap<(String, String), u64>> {
    let row = |row: &Value| {
        Some(((row["field"].as_str()?.into(), row["key"].as_str()?.into()), row["nodes"].as_u64()?))
    };
    rows.as_array()
        .and_then(|rows| rows.iter().map(row).collect())
        .with_context(|| format!("not rows: {rows}"))
}

/// Runs the dry run and then the release, of one Cluster, and holds the first to what the second does to the Nodes.
/// Returns the keys that it said would stay, and the output of the release.
async fn release_as_forecast(
    lab: &Lab,
    groups: &[&Group],
    flags: &[&str],
) -> Result<(BTreeSet<String>, Output)> {
    let release = |more: &[&str]| lab.cli(&[&["release"], flags, more].concat());
    let before = census(groups).await?;
    // The audit log leaves out the lab's administrator.
    let user = lab.tenant("operator", &["*"]).await?;
    let mark = lab.mark();
    let forecast = release(&["--dry-run", "-o=json"]).kubeconfig(user).await?.exits(0)?.json()?;
    ensure!(lab.requests_since(&mark)?.iter().any(|it| it.user.starts_with("operator")), "it wasn't audited");
    release(&["--dry-run"]).await?.exits(0)?.says("would be released")?;
    lab.assert_no_writes_since(&mark)?;
    ensure!(forecast["dryRun"] == true && forecast["clusters"][1].is_null(), "{forecast:#}");
    let forecast = &forecast["clusters"][0];

    let output =
        release(&[]).await?.exits(0)?.says(&format!("released, {} Machine", forecast["machines"]))?;
    for note in forecast["kept"].as_array().context("no notes")? {
        ensure!(note["message"].as_str().is_some_and(|it| output.stdout.contains(it)), "{note} in {output}");
    }
    let after = census(groups).await?;
    let mut lost = before;
    for (key, nodes) in &mut lost {
        *nodes -= after.get(key).unwrap_or(&0);
    }
    lost.retain(|_, nodes| *nodes > 0);
    ensure!(counted(&forecast["loses"])? == lost, "the Nodes lost {lost:?}, against {forecast:#}");
    let keeps = counted(&forecast["keeps"])?;
    ensure!(
        keeps.iter().all(|(key, nodes)| after.get(key) >= Some(nodes)),
        "{after:?}, against {forecast:#}"
    );
    Ok((keeps.into_keys().map(|(_, key)| key).collect(), output))
}

async fn core_alone_removes_the_template_label(gpu: &Group) -> Result<()> {
    gpu.unlabel_template(ROLE).await?;
    gpu.nodes_eventually_lack(ROLE).await?;
    gpu.assert_history(ROLE, &[None, Some(""), None]).await?;
    gpu.assert_no_rollout().await
}

async fn release_takes_back_what_was_written_and_nothing_else(lab: &Lab) -> Result<()> {
    let [gpu, pool] = labelled_groups(lab).await?;
    let node = gpu.first_node().await?;
    node.taint(&format!("{GATE}:NoSchedule")).await?;
    node.taint("theirs:NoSchedule").await?;
    node.label("node.cluster.x-k8s.io/stray", "theirs").await?;

    let (keeps, output) = release_as_forecast(lab, &[&gpu, &pool], &[]).await?;
    ensure!(keeps == [ROLE.to_owned()].into(), "{keeps:?}");
    output.says("2 Machines")?.says("3 Nodes")?.says(ROLE)?;
    for group in [&gpu, &pool] {
        group.assert_history(TIER, &[None, Some("gold"), None]).await?;
        group.assert_history("runtime", &[None, Some("spin"), None]).await?;
        group.assert_history(ROLE, &[None, Some("")]).await?;
        let taken = ["gpu", GATE];
        group
            .nodes_eventually("is clean", |it| {
                it.annotation("note").is_none() && taken.iter().all(|key| it.taint(key).is_none())
            })
            .await?;
    }
    gpu.machines_eventually_lack(TIER).await?;
    node.assert_history(RESTRICTED, &[None, Some("mine")]).await?;
    node.assert_history("node.cluster.x-k8s.io/stray", &[None, Some("theirs")]).await?;
    ensure!(node.state()?.taint("theirs").is_some(), "someone else's taint went");
    assert_no_claim_or_record(lab).await?;

    let again = lab.cli(&["release", "-o=json"]).await?.exits(0)?.json()?;
    ensure!(again["clusters"] == json!([]), "{again:#}");
    core_alone_removes_the_template_label(&gpu).await
}

async fn keep_labels_gives_up_only_the_claims(lab: &Lab) -> Result<()> {
    let [gpu, pool] = labelled_groups(lab).await?;
    // As when the controller was stopped before it could list the labels that it had delivered first.
    for node in gpu.nodes().await? {
        node.annotate("cluster.x-k8s.io/labels-from-machine", "").await?;
    }

    let (keeps, _) = release_as_forecast(lab, &[&gpu, &pool], &["--keep-labels", "--cluster=prod"]).await?;
    ensure!(keeps == [ROLE, TIER, "runtime", "note", "gpu:NoSchedule"].map(String::from).into(), "{keeps:?}");
    assert_no_claim_or_record(lab).await?;
    gpu.machines_eventually_have("runtime", "spin").await?;
    core_alone_removes_the_template_label(&gpu).await?;
    for group in [&gpu, &pool] {
        group.assert_history(TIER, &[None, Some("gold")]).await?;
        group.assert_history("runtime", &[None, Some("spin")]).await?;
        group
            .nodes_eventually("keeps the rest", |it| {
                it.annotation("note").is_some() && it.taint("gpu").is_some()
            })
            .await?;
    }

    // What was the group's label is now an ordinary one on each Machine.
    gpu.first_machine().await?.unlabel(TIER).await?;
    gpu.first_node().await?.eventually_lacks(TIER).await
}

async fn release_refuses_while_the_controller_runs(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    let controller = replica(lab).start().await?;
    until_leading(&controller).await?;
    gpu.until_synced().await?;
    lab.cli(&["release"]).await?.exits(2)?.says("Lease")?.says("--replicas=0")?;
    let dry_run = lab.cli(&["release", "--dry-run"]).await?.exits(0)?;
    dry_run.says(&format!("loses    label {TIER} on 1 Node"))?.says("would refuse")?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await?;

    // With no Lease to go by, it stops as soon as it sees a write undone.
    controller.terminate().await?;
    let controller = lab.controller().start().await?;
    lab.cli(&["release"]).await?.exits(2)?.says("still running")?;
    controller.terminate().await?;

    // A Lease that a dead controller left is waited out.
    let controller = replica(lab).start().await?;
    until_leading(&controller).await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    controller.kill()?;
    lab.cli(&["release"]).succeeds().await?;
    gpu.nodes_eventually_lack(TIER).await
}

async fn what_is_paused_or_unreachable_is_named_and_keeps_its_record(lab: &Lab) -> Result<()> {
    let group = async |name| {
        let cluster = lab.cluster(name).ready().await?;
        lab.deployment(name).in_cluster(&cluster).label(TIER, "gold").ready().await
    };
    let (fine, held, dark, controller) =
        tokio::try_join!(group("fine"), group("held"), group("dark"), lab.controller().start())?;
    for group in [&fine, &held, &dark] {
        group.nodes_eventually_have(TIER, "gold").await?;
    }
    controller.terminate().await?;
    held.cluster().set_paused(true).await?;
    let relay = Relay::to(dark.cluster().workload()).await?;
    relay.cut();
    dark.cluster().set_label_sync_kubeconfig(dark.cluster().kubeconfig()?.at_port(relay.port())).await?;

    lab.cli(&["release", "--cluster=fien"]).await?.exits(2)?.says("dark, fine, held")?;
    lab.cli(&["release", "--dry-run"]).await?.exits(2)?.says("2 of 3 Clusters would not")?;
    let forecast = lab.cli(&["release", "--dry-run", "-o=json"]).await?.exits(2)?.json()?;
    let output = lab.cli(&["release", "-o=json"]).await?.exits(2)?.says("run release again")?.json()?;
    let undone: Vec<_> = (0..3).map(|nth| output["clusters"][nth]["undone"][0]["reason"].as_str()).collect();
    ensure!(undone == [Some("ClusterUnreachable"), None, Some("Paused")], "{output:#}");
    let is_foreseen = |nth: usize| forecast["clusters"][nth]["undone"] == output["clusters"][nth]["undone"];
    ensure!((0..3).all(is_foreseen), "{forecast:#}");
    fine.assert_history(TIER, &[None, Some("gold"), None]).await?;
    for group in [&held, &dark] {
        group.assert_history(TIER, &[None, Some("gold")]).await?;
    }

    held.cluster().set_paused(false).await?;
    lab.cli(&["release", "--cluster=held"]).succeeds().await?;
    held.assert_history(TIER, &[None, Some("gold"), None]).await?;
    lab.cli(&["release", "--cluster=held"]).await?.exits(0)?.says("Nothing to release in Cluster held")?;
    relay.mend();
    lab.cli(&["release"]).succeeds().await?;
    for group in [&held, &dark] {
        group.assert_history(TIER, &[None, Some("gold"), None]).await?;
    }
    assert_no_claim_or_record(lab).await
}

async fn a_missing_policy_is_released_from_one_cluster_as_the_dry_run_said(lab: &Lab) -> Result<()> {
    let other = async {
        let cluster = lab.cluster("other").ready().await?;
        lab.deployment("far").in_cluster(&cluster).ready().await
    };
    let gpu = lab.deployment("gpu").label(ROLE, "").ready();
    let (gpu, pool, far, controller) =
        tokio::try_join!(gpu, lab.pool_without_machines("spot").ready(), other, lab.controller().start())?;
    let taints = [json!({"key": "gpu", "effect": "NoSchedule"})];
    let labels = json!({"runtime": "spin", TIER: "gold", "shared": "yes"});
    let gone = lab
        .policy("gone", json!({"labels": labels, "annotations": {"note": "hi"}, "taints": taints}))
        .await?;
    lab.policy("stays", json!({"labels": {"shared": "yes"}})).await?;
    lab.cli(&["status", "--wait", "--timeout=90s"]).succeeds().await?;
    controller.terminate().await?;
    let policy = format!("--policy={}/gone", lab.namespace());
    let release = |flags: &[&str]| lab.cli(&[&["release", "-n", lab.namespace(), &policy], flags].concat());
    release(&["--dry-run"]).await?.exits(2)?.says("exists, so it is not missing")?;
    gone.delete().await?;
    release(&["--cluster=prdo"]).await?.exits(2)?.says("other, prod")?;

    let flags = ["-n", lab.namespace(), &policy, "--cluster=prod"];
    let (keeps, _) = release_as_forecast(lab, &[&gpu, &pool, &far], &flags).await?;
    ensure!(keeps == ["shared".to_owned()].into(), "{keeps:?}");
    for key in ["runtime", TIER] {
        gpu.nodes_eventually_lack(key).await?;
        pool.nodes_eventually_lack(key).await?;
    }
    far.assert_history("runtime", &[None, Some("spin")]).await
}
