//! Each sample is foreseen by `preview` and by a dry run, then applied, paced and released.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{ApiServer, Kind, Lab, NodeOptions, Scenario, eventually, sample, scenario};
use serde_json::json;

use super::keys::{CILIUM, CONTROL_PLANE, CREATE_DISK, DISKS, DRIVER, GPU};
use crate::budgets::watching::{FOREVER, stops_at};
use crate::keys::{RECEIPT, ZONE};
use crate::manifests::text;
use crate::preview::trial::{Keys, foreseen, keys, nodes_have};

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(each_sample_does_what_was_foreseen_and_release_takes_back_what_is_ours).own_controller()]
}

fn nodes_that_differ<'a>(before: &'a Keys, after: &'a Keys) -> BTreeSet<&'a str> {
    let places = before.keys().chain(after.keys());
    places.filter(|place| before.get(*place) != after.get(*place)).map(|[node, ..]| node.as_str()).collect()
}

async fn foresee_and_apply(lab: &Lab, server: &ApiServer, file: &str, nodes: usize) -> Result<()> {
    let manifest = sample(file)?;
    let path = lab.file("policy.json", manifest.to_string())?;
    let before = keys(server).await?;
    let after = foreseen(before.clone(), &lab.cli(&["preview", "-o=json", &path]).await?.json()?)?;
    let changing = nodes_that_differ(&before, &after);
    ensure!(changing.len() == nodes, "the preview changes {changing:?}");

    let mut spec = manifest["spec"].clone();
    spec["dryRun"] = true.into();
    let policy = lab.policy(text(&manifest, "/metadata/name"), spec).await?;
    policy
        .verdict_eventually_is("DryRun", json!({"nodesToChange": nodes, "unmatchedGroupNames": []}))
        .await?;
    nodes_have(server, &before).await?;

    policy.patch(json!({"spec": {"dryRun": false}})).await?;
    policy.verdict_eventually_is("Synced", json!({})).await?;
    eventually("the Nodes are as foreseen", async || nodes_have(server, &after).await).await
}

async fn each_sample_does_what_was_foreseen_and_release_takes_back_what_is_ours(lab: &Lab) -> Result<()> {
    let as_kubeadm = NodeOptions::default().taint(&format!("{CONTROL_PLANE}:NoSchedule"));
    let cluster = lab.cluster("metal").own_server().control_plane_across(&["rack-a"]);
    let cluster = cluster.control_plane_nodes(&as_kubeadm).ready().await?;
    let server = cluster.workload();
    let gpu = lab.deployment("gpu").in_cluster(&cluster).replicas(2);
    let gpu = gpu.with(|group| group["spec"]["template"]["spec"]["failureDomain"] = "rack-b".into());
    let pool = lab.pool_without_machines("spot").in_cluster(&cluster).ready();
    let (gpu, pool, control_plane) = tokio::try_join!(gpu.ready(), pool, cluster.control_plane())?;
    let host = json!({"metadata": {"labels": {CREATE_DISK: "config"}, "annotations": {DISKS: "[]"}}});
    gpu.first_machine().await?.patch(host).await?;
    let controller = lab.controller().start().await?;
    lab.cli(&["status", "--wait"]).succeeds().await?;
    let mut left = keys(server).await?;

    for (file, nodes) in [
        ("group-names.yaml", 2),
        ("zones.yaml", 4),
        ("longhorn.yaml", 1),
        ("initial-labels.yaml", 2),
        ("initial-taints.yaml", 0),
        ("absent-taints.yaml", 1),
    ] {
        foresee_and_apply(lab, server, file, nodes).await.with_context(|| format!("with {file}"))?;
    }
    for (key, words) in [
        (GPU, "taint \"present\""),
        (ZONE, "from the failure domain"),
        (DISKS, "annotation"),
        (DRIVER, "initial label"),
        (CILIUM, "initial taint"),
        (CONTROL_PLANE, "absent taint"),
    ] {
        lab.cli(&["status", "--wait", "--key", key]).await?.exits(0)?.says(words)?;
    }
    // No Node of the pool gets a zone, and that is no success.
    lab.cli(&["status", "spot", "--key", ZONE])
        .await?
        .exits(1)?
        .says("spec.failureDomain, and there is none")?;
    lab.cli(&["explain", gpu.first_node().await?.name()]).await?.exits(0)?.says(DISKS)?.says("rack-b")?;
    lab.cli(&["import"]).await?.exits(0)?.says("printed 0 policies")?;

    // A value for each Machine is paced like any other.
    let budget =
        lab.budget("slow", json!({"maxNodes": 1, "intervalSeconds": FOREVER, "groupNames": ["gpu"]})).await?;
    budget.until_idle().await?;
    lab.object(Kind::POLICY, "zones").patch(json!({"spec": {"labelsFrom": {ZONE: "GroupName"}}})).await?;
    pool.nodes_eventually_have(ZONE, "spot").await?;
    stops_at(&[(&gpu, 1)], ZONE).await?;
    budget.set_spec(json!({"intervalSeconds": 1})).await?;
    gpu.nodes_eventually_have(ZONE, "gpu").await?;
    lab.cli(&["status", "--wait"]).succeeds().await?;

    // An initial label is someone else's by now, and a lifted taint is not put back.
    controller.terminate().await?;
    lab.cli(&["release"]).succeeds().await?;
    left.retain(|[_, field, key], _| field != "taint" || !key.starts_with(CONTROL_PLANE));
    for node in gpu.nodes().await? {
        left.insert([node.name(), "label", DRIVER].map(str::to_owned), "true".into());
    }
    nodes_have(server, &left).await?;
    for group in [&gpu, &pool, &control_plane] {
        group.nodes_eventually("has no receipt", |node| node.annotation(RECEIPT).is_none()).await?;
    }
    gpu.assert_no_rollout().await
}
