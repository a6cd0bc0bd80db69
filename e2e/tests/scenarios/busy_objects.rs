//! Nodes and Machines whose status changes faster than a request gets to them.

use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Fault, Lab, Scenario, scenario};
use serde_json::json;

use crate::keys::{GATE, TIER};
use crate::missing_policy::{GPU, get_all, giving};
use crate::recovery::{proxied_controller, workload_proxy};
use crate::status::wait;

const FAR: Fault = Fault::Distant(Duration::from_millis(300));

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(writes_land_on_a_distant_node_and_machine_whose_status_never_holds_still).own_controller(),
        scenario!(a_write_fails_as_a_race_when_what_it_depends_on_has_changed).own_controller(),
    ]
}

async fn writes_land_on_a_distant_node_and_machine_whose_status_never_holds_still(lab: &Lab) -> Result<()> {
    let (controller, management) = proxied_controller(lab).await?;
    let groups = [lab.deployment("gpu").ready().await?];
    let gpu = &groups[0];
    let workload = workload_proxy(gpu).await?;
    let node = gpu.first_node().await?;
    let machine = gpu.first_machine().await?;
    workload.set(FAR);
    management.set(FAR);

    let churn = async {
        for beat in 0.. {
            node.patch_status(json!({"nodeInfo": {"kernelVersion": beat.to_string()}})).await?;
            machine.patch_status(json!({"nodeInfo": {"osImage": beat.to_string()}})).await?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    let edits = async {
        let policy = lab.policy("gpu", giving(GPU, "yes")).await?;
        node.taint(&format!("{GATE}:NoSchedule")).await?;
        get_all(&groups, GPU, true).await?;
        node.eventually("is through the gate", |node| node.taint(GATE).is_none()).await?;
        policy.patch(json!({"spec": giving(GPU, "no")})).await?;
        wait(lab, "gpu").succeeds().await?;
        policy.patch(json!({"spec": {"labels": null, "annotations": null, "taints": null}})).await?;
        get_all(&groups, GPU, false).await?;
        gpu.label(TIER, "gold").await?;
        wait(lab, "gpu").succeeds().await?;
        controller.terminate().await?;

        let admin = capi_label_sync_e2e::Proxy::to(lab.management(), lab.kubeconfig()).await?;
        admin.set(FAR);
        let release = lab.cli(&["release", "-n", lab.namespace()]).kubeconfig(admin.kubeconfig());
        release.succeeds().await.map(drop)
    };
    tokio::select! {
        failed = churn => return failed,
        outcome = edits => outcome?,
    }
    gpu.assert_history(GPU, &[None, Some("yes"), Some("no"), None]).await?;
    gpu.assert_history(TIER, &[None, Some("gold"), None]).await?;
    let metadata = machine.get().await?["metadata"].to_string();
    ensure!(!metadata.contains("label-sync"), "release left {metadata}");
    let writes = lab.writes_since(&capi_label_sync_e2e::Mark::default())?;
    ensure!(
        writes.iter().any(|it| it.resource == "machines" && it.code == 409),
        "the Machine was never busy"
    );
    gpu.assert_no_rollout().await
}

async fn a_write_fails_as_a_race_when_what_it_depends_on_has_changed(lab: &Lab) -> Result<()> {
    let controller = lab.controller().flag("--log-level=debug").start().await?;
    let gpu = lab.deployment("gpu").ready().await?;
    let node = gpu.first_node().await?;
    wait(lab, "gpu").succeeds().await?;
    let workload = workload_proxy(&gpu).await?;
    workload.set(Fault::DelayedWatches(Duration::from_secs(4)));
    workload.until_hit(1).await?;

    node.taint("theirs:NoSchedule").await?;
    lab.policy("gpu", giving(GPU, "yes")).await?;
    node.eventually("has both taints", |node| node.taint("theirs").and(node.taint(GPU)).is_some()).await?;
    gpu.assert_taint_history("theirs", &[None, Some("theirs:NoSchedule")]).await?;
    let log = controller.log();
    ensure!(!log.contains("HTTP 422"), "a failed test was taken for a rejection: {log}");
    Ok(())
}
