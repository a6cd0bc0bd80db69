//! What the commands and reports used to pass over in silence.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};
use crate::status::wait;

const GPU: &str = "example.com/gpu";
const CONTACT: &str = "example.com/contact";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(explain_covers_annotations_and_taints),
        scenario!(status_names_a_label_out_of_scope_and_one_refused_on_a_machine),
        scenario!(a_machine_set_adopted_while_the_controller_was_down_loses_its_report).own_controller(),
    ]
}

async fn explain_covers_annotations_and_taints(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    let taints = |key| json!([{"key": key, "value": "yes", "effect": "NoSchedule"}]);
    let spec =
        json!({"annotations": {CONTACT: "SRE"}, "taints": taints(GPU), "restartTaints": taints("cni")});
    lab.policy("gpu", spec).await?;
    lab.policy("trial", json!({"dryRun": true, "taints": taints("trial")})).await?;
    lab.policy("others", json!({"groupKinds": ["MachinePool"], "annotations": {"other": "x"}})).await?;
    wait(lab, "gpu").succeeds().await?;

    let policy = format!("{}/gpu", lab.namespace());
    let nodes = json!({"have": 2, "of": 2});
    let taint = json!({"key": GPU, "value": "yes", "effect": "NoSchedule", "source": "Policy", "policy": policy, "nodes": nodes});
    let annotation =
        json!({"key": CONTACT, "value": "SRE", "source": "Policy", "policy": policy, "nodes": nodes});
    let by_effect = format!("{GPU}:NoSchedule");
    for (key, expected) in [
        (GPU, json!([[taint], []])),
        (&by_effect, json!([[taint], []])),
        (CONTACT, json!([[], [annotation]])),
    ] {
        let answer = lab.cli(&["explain", "gpu", key, "-o", "json"]).await?.json()?;
        ensure!(json!([answer["taints"], answer["annotations"]]) == expected, "{answer:#}");
        ensure!(answer["findings"] == json!([]) && answer["labels"] == json!([]), "{answer:#}");
    }
    for name in ["gpu", gpu.first_node().await?.name()] {
        let all = lab.cli(&["explain", name]).await?.exits(0)?;
        all.says(CONTACT)?.says("example.com/gpu=yes:NoSchedule")?.says("Arrived")?.says("OnRestart")?;
    }
    for (key, reason) in [("trial", "PolicyIsDryRun"), ("other", "NotSelected"), ("nobodys", "NoSource")] {
        lab.cli(&["explain", "gpu", key]).await?.says(reason)?;
    }
    Ok(())
}

async fn status_names_a_label_out_of_scope_and_one_refused_on_a_machine(lab: &Lab) -> Result<()> {
    let zone = "topology.kubernetes.io/zone";
    lab.policy("zones", json!({"include": [zone]})).await?;
    let gpu = lab.deployment("gpu").label(GPU, "yes").label(TIER, "gold").label("helm.sh/chart", "x");
    let gpu = gpu.selector_label("pool", "gpu").ready().await?;
    let machine = gpu.first_machine().await?;
    machine.label(zone, "a").await?;

    wait(lab, "gpu")
        .await?
        .exits(0)?
        .says("label \"example.com/gpu\" won't reach Nodes")?
        .says("from the Machine is refused")?;
    let status = lab.cli(&["status", "-o", "json"]).await?.exits(0)?.json()?;
    let group =
        status["groups"].as_array().into_iter().flatten().find(|group| group["name"] == "gpu").cloned();
    let group = group.unwrap_or_default();
    ensure!(
        group["outOfScope"] == json!([GPU]) && group["refusals"][0]["example"] == machine.name(),
        "{status:#}"
    );
    lab.cli(&["explain", machine.name()]).await?.says(zone)?.says("OwnedByKubernetes").map(drop)
}

async fn a_machine_set_adopted_while_the_controller_was_down_loses_its_report(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let set = lab.machine_set("old").selector_label("pool", "gpu").label("pool", "gpu").ready().await?;
    let report = set.report().await?;
    controller.kill()?;
    let adopter = lab.deployment("gpu").selector_label("pool", "gpu").label(ROLE, "");
    adopter.with(|it| it["spec"]["paused"] = true.into()).create().await?;
    set.eventually("is adopted", |set| {
        let owners = set["metadata"]["ownerReferences"].to_string();
        ensure!(owners.contains(Kind::MACHINE_DEPLOYMENT.name), "its owners are {owners}");
        Ok(())
    })
    .await?;
    ensure!(report.exists().await?, "something else deleted the report");
    controller.restart().await?;
    report.eventually_gone().await
}
