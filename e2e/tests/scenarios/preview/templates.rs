//! Edits of a template, which core delivers. What `preview` expects of core is judged by core.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{CoreVersion, Group, Lab, Scenario, consistently, eventually, scenario};
use serde_json::{Value, json};

use super::cast::{DEDICATED, TIER};
use super::trial::{foreseen, items, keys, nodes_have};
use crate::manifests::file;

const OWNER: &str = "node.cluster.x-k8s.io/owner";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_templates_labels_reach_the_nodes_that_a_preview_names).on_both_cores(),
        scenario!(a_templates_taints_and_annotations_reach_the_nodes_that_a_preview_names).alone(),
    ]
}

/// Previews one patch of each group, makes them, and requires that every Node ends up as foreseen. Returns how
/// many changes of a Node that was.
async fn try_patches(lab: &Lab, patches: &[(&Group, Value)]) -> Result<usize> {
    let server = patches.first().context("there is no patch")?.0.cluster().workload();
    let mut copies = Vec::new();
    for (group, patch) in patches {
        let mut copy = group.get().await?;
        json_patch::merge(&mut copy, patch);
        copies.push(copy);
    }
    let output = lab.cli(&["preview", "-o", "json", &file(lab, "groups.yaml", &copies)?]).await?;
    let report = output.json()?;
    ensure!(report["complete"] == true, "{output}");
    let expected = foreseen(keys(server).await?, &report)?;
    for (group, patch) in patches {
        group.patch(patch.clone()).await?;
    }
    let compare = async || nodes_have(server, &expected).await;
    eventually("the Nodes are as foreseen", compare).await.context(output.to_string())?;
    consistently(Duration::from_secs(3), "no other Node follows", compare).await?;
    Ok(items(&report["changes"]).iter().map(|change| items(&change["nodeNames"]).len()).sum())
}

async fn a_templates_labels_reach_the_nodes_that_a_preview_names(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("east").own_server().control_plane_replicas(1).ready().await?;
    let (rolling, set, pool, bare_pool, control_plane) = tokio::try_join!(
        lab.deployment("rolling").in_cluster(&cluster).ready(),
        lab.machine_set("lone").in_cluster(&cluster).ready(),
        lab.pool("pool").in_cluster(&cluster).ready(),
        lab.pool_without_machines("bare").in_cluster(&cluster).ready(),
        cluster.control_plane(),
    )?;
    rolling.start_stuck_rollout(&[]).await?;
    // The older core leaves the outdated Machine alone.
    let reached = if lab.version() == CoreVersion::Older { 5 } else { 6 };
    for value in [Some("gold"), None] {
        let groups = [&rolling, &set, &pool, &bare_pool, &control_plane];
        let patches = groups.map(|group| (group, group.template_label_patch(TIER, value)));
        let changed = try_patches(lab, &patches).await.with_context(|| format!("with {value:?}"))?;
        ensure!(changed == reached, "{changed} Nodes changed with {value:?}");
    }
    Ok(())
}

async fn a_templates_taints_and_annotations_reach_the_nodes_that_a_preview_names(lab: &Lab) -> Result<()> {
    lab.core()?.restart(&["--feature-gates=MachineTaintPropagation=true"]).await?;
    let gpu = lab.deployment("gpu").ready().await?;
    for value in [Some("ml"), Some("web"), None] {
        let taints = value.map(|value| {
            json!([
                {"key": DEDICATED, "value": value, "effect": "NoExecute", "propagation": "Always"},
                {"key": "example.com/once", "effect": "NoSchedule", "propagation": "OnInitialization"},
            ])
        });
        let template = json!({"metadata": {"annotations": {OWNER: value}}, "spec": {"taints": taints}});
        let changed = try_patches(lab, &[(&gpu, json!({"spec": {"template": template}}))]).await?;
        ensure!(changed == 2, "{changed} changes with {value:?}");
    }
    Ok(())
}
