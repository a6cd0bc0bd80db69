//! Two replicas with a Lease, and two installations with a Lease each.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{
    Controller, ControllerBuilder, Kind, Lab, Object, Relay, Scenario, consistently, eventually, scenario,
};
use serde_json::{Value, json};

use crate::keys::TIER;
use crate::status::wait;

/// Core doesn't copy this key, so only a controller can have put it on a Node.
const RUNTIME: &str = "runtime";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_controller_with_no_lease_warns_when_another_is_at_work).own_controller(),
        scenario!(only_the_leader_writes_and_sigterm_hands_over_at_once).own_controller(),
        scenario!(after_kill_9_the_other_replica_finishes_the_job).own_controller(),
        scenario!(a_leader_that_cannot_renew_stops_writing_before_its_lease_ends).own_controller(),
        scenario!(installations_split_by_namespace_keep_to_their_own_clusters_and_lease).own_controller(),
        scenario!(installations_split_by_watch_filter_keep_to_their_own_clusters_and_lease).own_controller(),
    ]
}

/// With a shorter Lease than the default, so that there is less to wait out.
pub fn replica(lab: &Lab) -> ControllerBuilder<'_> {
    lab.controller()
        .flag("--leader-elect")
        .flag("--leader-elect-lease-duration=8s")
        .flag("--leader-elect-renew-deadline=6s")
        .flag("--leader-elect-retry-period=500ms")
        .flag(format!("--leader-elect-namespace={}", Lab::SYSTEM_NAMESPACE))
}

/// The sum of a metric's series.
async fn total(controller: &Controller, metric: &str) -> Result<u64> {
    let metrics = controller.metrics().await?;
    let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
    series.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u64>()?)).sum()
}

async fn leads(controller: &Controller) -> Result<bool> {
    Ok(total(controller, "capi_label_sync_leader").await? == 1)
}

pub async fn until_leading(controller: &Controller) -> Result<()> {
    eventually("it leads", async || leads(controller).await?.then_some(()).context("it stands by")).await
}

async fn leader_and_standby(lab: &Lab) -> Result<(Controller, Controller)> {
    let leader = replica(lab).start().await?;
    until_leading(&leader).await?;
    Ok((leader, replica(lab).start().await?))
}

/// The Lease that a report says it was written under.
async fn lease_of(lab: &Lab, report: &Object) -> Result<Object> {
    let name = |report: &Value| {
        Ok(report["status"]["controller"]["leaseName"].as_str().context("it names none")?.to_owned())
    };
    let metadata =
        json!({"name": report.eventually("names a Lease", name).await?, "namespace": Lab::SYSTEM_NAMESPACE});
    lab.management()
        .object(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}))
}

async fn holder(lease: &Object) -> Result<Value> {
    Ok(lease.get().await?["spec"]["holderIdentity"].take())
}

async fn only_the_leader_writes_and_sigterm_hands_over_at_once(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    let (leader, standby) = leader_and_standby(lab).await?;
    gpu.label(TIER, "silver").await?;
    gpu.nodes_eventually_have(TIER, "silver").await?;
    let lease = lease_of(lab, &gpu.report().await?).await?;
    ensure!(total(&leader, "capi_label_sync_writes_total").await? > 0, "the leader counted no write");
    ensure!(total(&standby, "capi_label_sync_writes_total").await? == 0, "the standby wrote");
    ensure!(!leads(&standby).await?, "both lead");

    // The standby can't take the Lease meanwhile, so this shows that it was given up and didn't run out.
    standby.freeze()?;
    let first = holder(&lease).await?;
    ensure!(leader.terminate().await?.success(), "the leader didn't exit cleanly");
    ensure!(holder(&lease).await? != first, "the leader left with the Lease");
    // Nor may the standby wait out a Lease that nobody holds.
    lease.patch(json!({"spec": {"leaseDurationSeconds": 3600}})).await?;
    standby.thaw()?;

    gpu.label(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.assert_history(TIER, &[None, Some("silver"), Some("gold")]).await
}

async fn after_kill_9_the_other_replica_finishes_the_job(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(3).label(RUNTIME, "spin").ready().await?;
    lab.install_manifests().await?;
    lab.policy("scope", json!({"include": [RUNTIME]})).await?;
    let relay = Relay::to(gpu.cluster().workload()).await?;
    gpu.cluster().set_label_sync_kubeconfig(gpu.cluster().kubeconfig()?.at_port(relay.port())).await?;
    let (leader, _standby) = leader_and_standby(lab).await?;
    gpu.nodes_eventually_have(RUNTIME, "spin").await?;

    // The leader dies with the label off the Machines and still on the Nodes.
    relay.cut();
    gpu.unlabel(RUNTIME).await?;
    gpu.machines_eventually_lack(RUNTIME).await?;
    leader.kill()?;
    gpu.assert_history(RUNTIME, &[None, Some("spin")]).await?;
    relay.mend();

    gpu.nodes_eventually_lack(RUNTIME).await?;
    gpu.assert_no_rollout().await
}

async fn a_leader_that_cannot_renew_stops_writing_before_its_lease_ends(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    lab.install_manifests().await?;
    lab.policy("all", json!({"labels": {RUNTIME: "spin"}})).await?;
    let relay = Relay::to(lab.management()).await?;
    let leader =
        replica(lab).kubeconfig(lab.controller_kubeconfig().await?.at_port(relay.port())).start().await?;
    let node = gpu.first_node().await?;
    node.eventually_has(RUNTIME, "spin").await?;
    let lease = lease_of(lab, &gpu.report().await?).await?;

    // It still reaches the workload cluster, where it would put the label back.
    relay.cut();
    let spec = lease.get().await?["spec"].take();
    let renewed: jiff::Timestamp = spec["renewTime"].as_str().context("never renewed")?.parse()?;
    let end = renewed + Duration::from_secs(spec["leaseDurationSeconds"].as_u64().context("no duration")?);
    let until_the_last_second =
        end.duration_since(jiff::Timestamp::now()) - jiff::SignedDuration::from_secs(1);
    tokio::time::sleep(until_the_last_second.try_into().unwrap_or_default()).await;
    let mark = lab.mark();
    node.unlabel(RUNTIME).await?;
    consistently(Duration::from_secs(3), "it writes nothing", async || lab.assert_no_writes_since(&mark))
        .await?;
    ensure!(!leads(&leader).await?, "it still claims to lead");

    relay.mend();
    node.eventually_has(RUNTIME, "spin").await
}

async fn installations_split_by_namespace_keep_to_their_own_clusters_and_lease(lab: &Lab) -> Result<()> {
    let other = lab.another_namespace().await?;
    Box::pin(split([(lab, replica(lab)), (&other, replica(&other))])).await
}

async fn installations_split_by_watch_filter_keep_to_their_own_clusters_and_lease(lab: &Lab) -> Result<()> {
    let other = lab.another_namespace().await?;
    let filtered = |lab| replica(lab).everywhere().flag(format!("--watch-filter={}", lab.namespace()));
    Box::pin(split([(lab, filtered(lab)), (&other, filtered(&other))])).await
}

/// Each lab gets a Cluster whose watch filter is its namespace's name.
async fn split([(east, first), (west, second)]: [(&Lab, ControllerBuilder<'_>); 2]) -> Result<()> {
    let group = async |lab: &Lab| {
        let cluster =
            lab.cluster("prod").label("cluster.x-k8s.io/watch-filter", lab.namespace()).ready().await?;
        lab.deployment("gpu").in_cluster(&cluster).label(TIER, "gold").ready().await
    };
    let (in_east, in_west) = tokio::try_join!(group(east), group(west))?;
    let mark = west.mark();
    let first = first.start().await?;
    in_east.nodes_eventually_have(TIER, "gold").await?;
    in_east.until_synced().await?;
    west.assert_no_writes_since(&mark)?;
    ensure!(
        west.list(Kind::REPORT).await?.is_empty(),
        "the first installation reported on the other's group"
    );

    let second = second.start().await?;
    in_west.nodes_eventually_have(TIER, "gold").await?;
    ensure!(leads(&first).await? && leads(&second).await?, "they don't both lead");
    let leases =
        [lease_of(east, &in_east.report().await?).await?, lease_of(west, &in_west.report().await?).await?];
    ensure!(leases.iter().map(Object::name).collect::<BTreeSet<_>>().len() == 2, "they share a Lease");
    Ok(())
}

async fn a_controller_with_no_lease_warns_when_another_is_at_work(lab: &Lab) -> Result<()> {
    const WARNING: &str = "another controller is at work";
    let first = lab.controller().start().await?;
    let gpu = lab.deployment("gpu").label(TIER, "silver").ready().await?;
    wait(lab, "gpu").succeeds().await?;
    first.restart().await?;
    gpu.label(TIER, "gold").await?;
    wait(lab, "gpu").succeeds().await?;
    ensure!(!first.log().contains(WARNING), "it took its own earlier self for another");

    let second = lab.controller().start().await?;
    gpu.label(TIER, "platinum").await?;
    eventually("one of the two warns", async || {
        ensure!([&first, &second].iter().any(|it| it.log().contains(WARNING)), "neither has");
        Ok(())
    })
    .await
}
