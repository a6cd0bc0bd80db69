//! Pods with a RuntimeClass go to the Nodes that have the runtime.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Group, Lab, Node, Scenario, scenario};
use serde_json::json;

const KWASM: &str = "kwasm.sh/kwasm-node";
const CURRENT_TEMPLATE_ONLY: &str = "label-sync.addons.cluster.x-k8s.io/current-template-only";

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(wasm_pods_land_only_on_wasm_nodes_through_a_replacement_and_a_rollout)]
}

/// The scheduler spreads pods, so several would not all land on one Node by chance.
async fn wasm_pods_land_on(node: &Node, group: &Group, batch: &str) -> Result<()> {
    for index in 0..5 {
        let spec = json!({"runtimeClassName": "spin"});
        let pod = group.cluster().workload().pod(&format!("{batch}-{index}"), spec).await?;
        let landed = pod.until_scheduled().await?;
        ensure!(landed == node.name(), "a pod landed on {landed}, not on {}", node.name());
    }
    Ok(())
}

async fn wasm_pods_land_only_on_wasm_nodes_through_a_replacement_and_a_rollout(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").own_server().ready().await?;
    let _scheduler = cluster.workload().start_scheduler()?;
    cluster.workload().apply_sample("wasm-runtime-class.yaml").await?;
    lab.sample_policy("wasm.yaml").await?;
    let group = |name| lab.deployment(name).in_cluster(&cluster);
    let (wasm, plain) =
        tokio::try_join!(group("wasm").label("runtime", "spin").ready(), group("plain").ready())?;
    let (first, ordinary) = (wasm.first_node().await?, plain.first_node().await?);
    first.eventually_has("runtime", "spin").await?;

    wasm.first_machine().await?.delete().await?;
    first.eventually_gone().await?;
    wasm.settle().await?;
    let replacement = wasm.first_node().await?;
    replacement
        .eventually("is ready for Wasm", |node| {
            node.label("runtime") == Some("spin") && node.annotation(KWASM) == Some("true")
        })
        .await?;
    wasm_pods_land_on(&replacement, &wasm, "replaced").await?;
    ensure!(
        ordinary.history()?.values(|node| node.annotation(KWASM)) == [None],
        "a plain Node was annotated"
    );

    // One edit brings the other group a new image and its label. Its old Node must never claim the runtime.
    wasm.unlabel("runtime").await?;
    replacement.eventually_lacks("runtime").await?;
    plain.annotate(CURRENT_TEMPLATE_ONLY, "runtime").await?;
    let new = plain.start_stuck_rollout(&[("runtime", "spin")]).await?;
    new.eventually_has("runtime", "spin").await?;
    plain.until_report_mentions("HeldForCurrentTemplate").await?;
    wasm_pods_land_on(&new, &plain, "rolled").await?;
    ordinary.assert_history("runtime", &[None]).await
}
