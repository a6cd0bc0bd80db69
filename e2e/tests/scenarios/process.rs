//! The controller as a process: starting, probes, logs, stopping, and what it finds when it comes back.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Client, CoreVersion, Kind, Lab, Mark, Relay, Scenario, eventually, scenario};
use serde_json::Value;

use crate::keys::{ROLE, TIER};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(it_speaks_the_newest_api_version_that_core_serves).own_controller().on_both_cores(),
        scenario!(without_cores_crds_it_says_so_and_waits).without_core(),
        scenario!(it_is_alive_at_once_and_ready_after_the_first_sync).own_controller(),
        scenario!(it_logs_json_and_exits_cleanly_on_sigterm).own_controller(),
        scenario!(a_label_removed_while_it_was_stopped_goes_when_it_returns).own_controller().on_both_cores(),
        scenario!(a_restart_when_all_is_in_sync_writes_nothing).own_controller(),
    ]
}

async fn it_speaks_the_newest_api_version_that_core_serves(lab: &Lab) -> Result<()> {
    let _controller = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;

    let mut requests = lab.requests_since(&Mark::default())?;
    requests.retain(|it| it.client == Client::Controller && it.uri.starts_with("/apis/cluster.x-k8s.io/"));
    let prefix = format!("/apis/cluster.x-k8s.io/{}/", lab.version().api_version());
    ensure!(
        !requests.is_empty() && requests.iter().all(|it| it.uri.starts_with(&prefix)),
        "it sent {requests:#?}"
    );
    Ok(())
}

async fn without_cores_crds_it_says_so_and_waits(lab: &Lab) -> Result<()> {
    let controller = lab.controller().everywhere().spawn().await?;
    controller.log_eventually_has("Cluster API is not installed").await?;
    ensure!(controller.probe("/healthz").await?.is_success(), "a liveness probe would restart it");
    ensure!(controller.probe("/readyz").await?.is_server_error(), "it claims to be ready");

    lab.install_core(CoreVersion::Current).await?;
    controller.until_ready().await?;
    lab.deployment("gpu").label(TIER, "gold").ready().await?.nodes_eventually_have(TIER, "gold").await
}

async fn it_is_alive_at_once_and_ready_after_the_first_sync(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let relay = Relay::to(lab.management()).await?;
    relay.cut();
    let kubeconfig = lab.controller_kubeconfig().await?.at_port(relay.port());
    let controller = lab.controller().kubeconfig(kubeconfig).spawn().await?;
    let health = eventually("/healthz answers", async || controller.probe("/healthz").await).await?;
    ensure!(health.is_success(), "/healthz answers {health}");
    ensure!(controller.probe("/readyz").await?.is_server_error(), "it is ready without having read anything");

    relay.mend();
    controller.until_ready().await
}

async fn it_logs_json_and_exits_cleanly_on_sigterm(lab: &Lab) -> Result<()> {
    let controller = lab.controller().flag("--logging-format=json").start().await?;
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    let status = controller.terminate().await?;
    ensure!(status.success(), "it ended with {status}");

    let log = controller.log();
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).with_context(|| format!("this isn't JSON: {line}"))?;
        ensure!(entry["level"].is_string(), "this has no level: {line}");
    }
    ensure!(log.contains(lab.namespace()), "the log says nothing of the work");
    Ok(())
}

async fn a_label_removed_while_it_was_stopped_goes_when_it_returns(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").replicas(2).label(TIER, "gold").label(ROLE, "").ready().await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    controller.terminate().await?;

    gpu.unlabel(TIER).await?;
    // The record is all that it needs.
    for report in lab.list(Kind::REPORT).await? {
        lab.object(Kind::REPORT, report["metadata"]["name"].as_str().context("no name")?).delete().await?;
    }
    controller.restart().await?;
    gpu.machines_eventually_lack(TIER).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    gpu.assert_history(TIER, &[None, Some("gold"), None]).await?;
    gpu.assert_history(ROLE, &[None, Some("")]).await?;
    gpu.assert_no_rollout().await
}

async fn a_restart_when_all_is_in_sync_writes_nothing(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").replicas(2).label(ROLE, "").template_label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    lab.until_quiet().await?;

    let mark = lab.mark();
    controller.restart().await?;
    lab.until_quiet().await?;
    lab.assert_no_writes_since(&mark)
}
