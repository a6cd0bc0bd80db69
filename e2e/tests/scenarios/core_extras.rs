//! Taints and annotations that core keeps on a Node too.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Lab, Scenario, scenario};
use serde_json::json;

use crate::status::wait;

const OTHER: &str = "node.cluster.x-k8s.io/other";
const EQUAL: &str = "node.cluster.x-k8s.io/equal";
const FIRST: &str = "node.cluster.x-k8s.io/first";

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(cores_taints_and_annotations_outrank_a_policys_and_outlast_it).alone()]
}

async fn cores_taints_and_annotations_outrank_a_policys_and_outlast_it(lab: &Lab) -> Result<()> {
    lab.core()?.restart(&["--feature-gates=MachineTaintPropagation=true"]).await?;
    let _controller = lab.controller().start().await?;
    let taint = |key, value| json!({"key": key, "value": value, "effect": "NoSchedule"});
    let cores = |key| json!({"key": key, "value": "core", "effect": "NoSchedule", "propagation": "Always"});
    let gpu = lab.deployment("gpu").with(|it| {
        it["spec"]["template"]["spec"]["taints"] = json!([cores("other"), cores("equal")]);
        it["spec"]["template"]["metadata"]["annotations"] = json!({OTHER: "core", EQUAL: "core"});
    });
    let gpu = gpu.ready().await?;
    let node = gpu.first_node().await?;
    node.eventually("has core's", |node| node.taint("equal").and(node.annotation(EQUAL)).is_some()).await?;

    let spec = json!({
        "taints": [taint("other", "policy"), taint("equal", "core")],
        "annotations": {OTHER: "policy", EQUAL: "core", FIRST: "same"},
    });
    let policy = lab.policy("p", spec).await?;
    wait(lab, "gpu")
        .await?
        .exits(0)?
        .says("taint \"other\": the value from the template wins over \"policy\"")?;
    // Core finds this one on the Node already, and so never lists it.
    let annotate_template = async |value: Option<&str>| {
        gpu.patch(json!({"spec": {"template": {"metadata": {"annotations": {FIRST: value}}}}})).await
    };
    annotate_template(Some("same")).await?;
    let on_machine = format!("/metadata/annotations/{}", FIRST.replace('/', "~1"));
    gpu.first_machine().await?.field_eventually_is(&on_machine, "same").await?;
    lab.until_quiet().await?;
    policy.patch(json!({"spec": {"taints": null, "annotations": null}})).await?;
    wait(lab, "gpu").succeeds().await?;
    lab.until_quiet().await?;

    let history = node.caught_up().await?;
    for key in ["other", "equal"] {
        gpu.assert_taint_history(key, &[None, Some(&format!("{key}=core:NoSchedule"))]).await?;
    }
    for (key, value) in [(OTHER, "core"), (EQUAL, "core"), (FIRST, "same")] {
        let values = history.values(|node| node.annotation(key));
        ensure!(values == [None, Some(value)], "{key} went {values:?}");
    }
    annotate_template(None).await?;
    node.eventually("has lost it", |node| node.annotation(FIRST).is_none()).await?;

    // Once core lets go, the policy's value is next.
    policy.patch(json!({"spec": {"taints": [taint("other", "policy")]}})).await?;
    gpu.patch(json!({"spec": {"template": {"spec": {"taints": null}}}})).await?;
    node.eventually("has the policy's", |node| node.taint("other") == Some("other=policy:NoSchedule"))
        .await?;
    gpu.assert_no_rollout().await
}
