//! Processes that die, and servers and networks that fail for a while.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{
    Client, Fault, Kind, Lab, Mark, NodeState, Proxy, Relay, Scenario, eventually, eventually_within,
    scenario,
};
use serde_json::json;

use crate::keys::{GATE, TIER};
use crate::recovery::{
    OURS, assert_no_list, assert_went, follows, include_ours, proxied_controller, recovers, set,
    silver_group, until_connections, whole_lists, workload_proxy,
};

const SILVER: Option<&str> = Some("silver");
const GOLD: Option<&str> = Some("gold");
const TIN: Option<&str> = Some("tin");

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(killed_halfway_through_a_change_or_a_removal_it_finishes_the_job).own_controller(),
        scenario!(it_outlasts_etcd_stalling_and_core_and_either_api_server_going_down).alone(),
        scenario!(watches_are_long_and_resume_after_a_silence_or_a_cut).own_controller(),
        scenario!(watches_that_expire_are_followed_by_a_list).own_controller(),
        scenario!(conflicts_and_429s_bring_no_list_and_only_the_management_cluster_sets_the_wait)
            .own_controller(),
        scenario!(a_workload_cluster_that_is_restored_from_a_backup_is_listed_again),
        scenario!(a_machine_that_may_not_be_read_is_no_failed_node_write).own_controller(),
        scenario!(a_kubeconfig_may_be_revoked_replaced_deleted_and_restored),
        scenario!(a_cluster_made_again_under_its_name_starts_afresh_and_leaves_nothing_behind),
    ]
}

async fn killed_halfway_through_a_change_or_a_removal_it_finishes_the_job(lab: &Lab) -> Result<()> {
    let (controller, management) = proxied_controller(lab).await?;
    let gpu = silver_group(lab, 3).await?;
    let workload = workload_proxy(&gpu).await?;
    let stages = [
        ("kill -9 amid a change of Machines", &management, GOLD),
        ("kill -9 amid a removal from Machines", &management, None),
        ("kill -9 amid an addition to Nodes", &workload, TIN),
        ("kill -9 amid a removal from Nodes", &workload, None),
    ];
    for (stage, proxy, value) in stages {
        proxy.set(Fault::HangAfterPatches(1));
        set(&gpu, value).await?;
        proxy.until_hit(2).await?;
        controller.kill()?;
        let nodes = gpu.nodes().await?;
        let lacks_one = |node: &NodeState| [node.label(OURS), node.label(TIER)] != [value; 2];
        let is_behind = nodes.iter().any(|node| node.state().is_ok_and(|node| lacks_one(&node)));
        ensure!(is_behind, "the job was done before the {stage}");
        proxy.mend();
        recovers(stage, async { controller.restart().await.and(follows(&gpu, value).await) }).await?;
    }
    gpu.machines_eventually_lack(OURS).await?;
    assert_went(&gpu, &[SILVER, GOLD, None, TIN, None]).await
}

async fn it_outlasts_etcd_stalling_and_core_and_either_api_server_going_down(lab: &Lab) -> Result<()> {
    let controller = lab.controller().everywhere().flag("--leader-elect").start().await?;
    let gpu = silver_group(lab, 2).await?;
    let (node, workload) = (gpu.first_node().await?, gpu.cluster().workload());

    let mark = lab.mark();
    lab.management().etcd().freeze()?;
    tokio::time::sleep(Duration::from_secs(5)).await;
    lab.management().etcd().thaw()?;
    gpu.label("example.com/stalled", "yes").await?;
    recovers("a stall of etcd", gpu.nodes_eventually_have("example.com/stalled", "yes")).await?;
    ensure!(!controller.log().contains("the Lease was lost"), "5 s without etcd cost it the Lease");
    assert_no_list([lab.management().requests_since(&mark)?, workload.requests_since(&mark)?].concat())?;

    // A group can't be edited without core's webhooks, and a policy can.
    lab.core()?.stop()?;
    lab.policy("more", json!({"labels": {"example.com/more": "yes"}})).await?;
    gpu.nodes_eventually_have("example.com/more", "yes").await?;
    gpu.until_report_mentions("webhooks").await?;
    let gated = gpu.nodes().await?.remove(1);
    gated.taint(&format!("{GATE}:NoSchedule")).await?;
    lab.policy("most", json!({"taints": [{"key": "most", "effect": "NoSchedule"}]})).await?;
    gated
        .eventually("is through the gate", |it| it.taint(GATE).is_none() && it.taint("most").is_some())
        .await?;
    let drifted = gpu.nodes().await?.remove(1);
    drifted.patch(json!({"metadata": {"labels": {OURS: null, TIER: "tin"}}})).await?;
    drifted.eventually("is mended", |node| node.label(OURS) == SILVER && node.label(TIER) == SILVER).await?;
    lab.core()?.restart(&[]).await?;
    recovers("core being down", gpu.machines_eventually_have("example.com/more", "yes")).await?;

    workload.stop()?;
    set(&gpu, GOLD).await?;
    gpu.until_report_mentions("the Nodes can't be read").await?;
    workload.restart().await?;
    recovers("a restart of the workload API server", follows(&gpu, GOLD)).await?;

    lab.management().stop()?;
    controller.log_eventually_has("the Lease was lost").await?;
    lab.management().restart().await?;
    let edited = async {
        eventually("the group can be edited", async || gpu.unlabel(OURS).await).await?;
        gpu.nodes_eventually_lack(OURS).await
    };
    recovers("a restart of the management API server", edited).await?;
    // Core's watches come back later than ours, and until then it lags by more than any head start. Only
    // core copies this annotation, so it shows when core has caught up.
    let probe = "node.cluster.x-k8s.io/probe";
    gpu.first_machine().await?.annotate(probe, "yes").await?;
    node.eventually("has the Machine's annotation", |node| node.annotation(probe).is_some()).await?;
    gpu.unlabel(TIER).await?;
    follows(&gpu, None).await?;
    for key in [OURS, TIER] {
        node.assert_history(key, &[None, SILVER, GOLD, None]).await?;
    }
    gpu.assert_no_rollout().await
}

async fn watches_are_long_and_resume_after_a_silence_or_a_cut(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let management = Relay::to(lab.management()).await?;
    let kubeconfig = lab.controller_kubeconfig().await?.at_port(management.port());
    let _controller = lab.controller().kubeconfig(kubeconfig).start().await?;
    let cluster = lab.cluster("prod").ready().await?;
    let workload = Relay::to(cluster.workload()).await?;
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.at_port(workload.port())).await?;
    include_ours(lab).await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).ready().await?;
    set(&gpu, SILVER).await?;
    follows(&gpu, SILVER).await?;

    let mut watches = lab.requests_since(&Mark::default())?;
    watches.retain(|it| it.client == Client::Controller && it.verb == "watch");
    ensure!(
        watches.iter().any(|it| it.resource == "machines") && watches.iter().any(|it| it.resource == "nodes")
    );
    for watch in watches {
        let seconds = watch.uri.split(['?', '&']).find_map(|part| part.strip_prefix("timeoutSeconds="));
        ensure!(seconds.context("no timeout")?.parse::<u32>()? >= 60, "{} is renewed too often", watch.uri);
    }

    // A busy machine may take far longer than the 7 s of a ping, but only a ping can beat the watch's own end.
    let (mark, pinged) = (lab.mark(), Duration::from_secs(30));
    management.silence_open_connections();
    set(&gpu, GOLD).await?;
    let followed = eventually_within(pinged, "the silence is noticed", async || follows(&gpu, GOLD).await);
    recovers("silent connections to the management cluster", followed).await?;
    assert_went(&gpu, &[SILVER, GOLD]).await?;

    workload.silence_open_connections();
    let node = gpu.first_node().await?;
    node.unlabel(OURS).await?;
    let mended =
        eventually_within(pinged, "the silence is noticed", async || node.eventually_has(OURS, "gold").await);
    recovers("silent connections to the workload cluster", mended).await?;

    workload.cut();
    gpu.until_report_mentions("the Nodes can't be read").await?;
    management.cut();
    node.unlabel(OURS).await?;
    gpu.label("example.com/missed", "yes").await?;
    management.mend();
    workload.mend();
    recovers("cut connections", follows(&gpu, GOLD)).await?;
    node.eventually_has("example.com/missed", "yes").await?;
    assert_no_list(lab.requests_since(&mark)?)
}

/// By then, its first list is over.
async fn until_watching(proxy: &Proxy) -> Result<()> {
    proxy.set(Fault::DelayedWatches(Duration::ZERO));
    proxy.until_hit(1).await
}

async fn watches_that_expire_are_followed_by_a_list(lab: &Lab) -> Result<()> {
    let (_controller, management) = proxied_controller(lab).await?;
    let gpu = silver_group(lab, 1).await?;
    let workload = workload_proxy(&gpu).await?;
    until_watching(&workload).await?;
    let mark = lab.mark();
    management.set(Fault::ExpiredWatches);
    workload.set(Fault::ExpiredWatches);
    workload.until_hit(3).await?;
    set(&gpu, GOLD).await?;
    management.mend();
    workload.mend();
    recovers("expired watches", follows(&gpu, GOLD)).await?;
    let lists = whole_lists(lab.requests_since(&mark)?);
    for resource in ["machines", "nodes"] {
        ensure!(lists.iter().any(|list| list.resource == resource), "{resource} weren't listed: {lists:#?}");
    }
    assert_went(&gpu, &[SILVER, GOLD]).await
}

async fn conflicts_and_429s_bring_no_list_and_only_the_management_cluster_sets_the_wait(
    lab: &Lab,
) -> Result<()> {
    let (controller, management) = proxied_controller(lab).await?;
    let gpu = silver_group(lab, 1).await?;
    let workload = workload_proxy(&gpu).await?;
    let stages = [
        ("409s from the workload cluster", &workload, Fault::WriteStatus(409), GOLD),
        ("409s from the management cluster", &management, Fault::WriteStatus(409), None),
        ("429s for a day from the workload cluster", &workload, Fault::Throttle(86_400), TIN),
    ];
    until_watching(&workload).await?;
    let mark = lab.mark();
    for (stage, proxy, fault, value) in stages {
        proxy.set(fault);
        set(&gpu, value).await?;
        proxy.until_hit(4).await?;
        proxy.mend();
        recovers(stage, follows(&gpu, value)).await?;
    }

    management.set(Fault::Throttle(2));
    controller.log_eventually_has("They hold until then").await?;
    set(&gpu, None).await?;
    let second_tries = async || {
        let hits = management.hits();
        let mut times = hits.iter().filter(|hit| hit.uri.path().ends_with("/secrets")).map(|hit| hit.at);
        times.next().zip(times.next()).map(|(first, second)| second - first).context("it hasn't")
    };
    let gap = eventually("the watch of Secrets tries again", second_tries).await?;
    ensure!(gap >= Duration::from_secs(2), "it tried again after {gap:?}");
    management.mend();
    recovers("429s from the management cluster", follows(&gpu, None)).await?;
    controller.log_eventually_has("NodeLabelBudgets can be read").await?;
    assert_no_list(lab.requests_since(&mark)?)?;
    assert_went(&gpu, &[SILVER, GOLD, None, TIN, None]).await
}

async fn a_workload_cluster_that_is_restored_from_a_backup_is_listed_again(lab: &Lab) -> Result<()> {
    let (gpu, server) = tokio::try_join!(silver_group(lab, 1), lab.management().another_with_own_etcd())?;
    let spec = json!({"providerID": gpu.first_machine().await?.get().await?["spec"]["providerID"]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "twin"}, "spec": spec});
    let node = server.apply(node).await?;
    let backup = server.back_up_etcd()?;
    // More versions than the server makes up for as it starts.
    for round in 0..100 {
        node.annotate("example.org/round", &round.to_string()).await?;
    }
    let is_labelled = async || node.field_eventually_is("/metadata/labels/example.com~1tier", "silver").await;
    gpu.cluster().set_label_sync_kubeconfig(server.admin()).await?;
    is_labelled().await?;

    server.restore_etcd(&backup).await?;
    let restored = node.get().await?;
    ensure!(restored["metadata"]["annotations"]["example.org/round"].is_null(), "nothing was restored");
    recovers("a restore of etcd", is_labelled()).await?;
    gpu.until_synced().await
}

async fn a_machine_that_may_not_be_read_is_no_failed_node_write(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let role = |name: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    let shipped =
        lab.management().object(&role("capi-label-sync-system-manager"))?.get().await?["rules"].take();
    let mut without_get = role(lab.namespace());
    without_get["rules"] = shipped.clone();
    for rule in without_get["rules"].as_array_mut().into_iter().flatten() {
        if rule["resources"] == json!(["machines"]) {
            rule["verbs"] = json!(["list", "watch", "patch"]);
        }
    }
    let rights = lab.management().apply(without_get).await?;
    let (_, kubeconfig) = lab.management().service_account(lab.namespace(), rights.name()).await?;
    let _controller = lab.controller().kubeconfig(kubeconfig).start().await?;
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).label(TIER, "gold").ready().await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    cluster.core_relay()?.cut();

    // Core may have written this, so the Machine is read before the Node is overruled.
    let node = gpu.first_node().await?;
    node.label(TIER, "drifted").await?;
    gpu.report().await?.field_eventually_is("/status/conditions/0/reason", "ReadFailed").await?;
    rights.patch(json!({"rules": shipped})).await?;
    node.eventually_has(TIER, "gold").await?;
    gpu.until_synced().await
}

async fn a_kubeconfig_may_be_revoked_replaced_deleted_and_restored(lab: &Lab) -> Result<()> {
    let gpu = silver_group(lab, 1).await?;
    let (cluster, workload) = (gpu.cluster(), gpu.cluster().workload());
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.with_token("expired")).await?;
    gpu.until_report_mentions("did not accept the credentials").await?;
    set(&gpu, GOLD).await?;
    let (_, fresh) = workload.service_account(lab.namespace(), "cluster-admin").await?;
    cluster.set_label_sync_kubeconfig(fresh).await?;
    recovers("a token that had expired", follows(&gpu, GOLD)).await?;

    let old_address = Relay::to(workload).await?;
    old_address.cut();
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.at_port(old_address.port())).await?;
    gpu.until_report_mentions("the Nodes can't be read").await?;
    set(&gpu, TIN).await?;
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?).await?;
    recovers("an address that had changed", follows(&gpu, TIN)).await?;

    cluster.secret("kubeconfig").delete().await?;
    cluster.secret("label-sync-kubeconfig").delete().await?;
    gpu.until_report_mentions("prod-kubeconfig doesn't exist").await?;
    set(&gpu, None).await?;
    gpu.machines_eventually_lack(OURS).await?;
    cluster.set_kubeconfig(cluster.kubeconfig()?).await?;
    recovers("a deleted kubeconfig", follows(&gpu, None)).await?;
    assert_went(&gpu, &[SILVER, GOLD, TIN, None]).await
}

async fn a_cluster_made_again_under_its_name_starts_afresh_and_leaves_nothing_behind(
    lab: &Lab,
) -> Result<()> {
    let old = silver_group(lab, 1).await?;
    let proxy = workload_proxy(&old).await?;
    old.cluster().delete().await?;
    old.cluster().eventually_gone().await?;
    // The Secret still leads to the proxy, so a task that lived on would connect again.
    recovers("a deleted Cluster's connections", until_connections(&proxy, |open| open == 0)).await?;
    let metrics = lab.shared_controller()?.metrics().await?;
    ensure!(!metrics.contains(lab.namespace()), "the Cluster is still in the metrics: {metrics}");

    // The lab has no garbage collector, so the old group's report is still there too.
    lab.object(Kind::SECRET, "prod-label-sync-kubeconfig").delete().await?;
    let cluster = lab.cluster("prod").ready().await?;
    let new =
        lab.deployment("gpu").in_cluster(&cluster).label(OURS, "gold").label(TIER, "gold").ready().await?;
    recovers("a Cluster made again", follows(&new, GOLD)).await?;
    ensure!(proxy.open_connections() == 0, "the old Cluster's address is still in use");
    assert_went(&new, &[GOLD]).await
}
