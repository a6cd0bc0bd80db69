//! The lab does what the other scenarios count on. No controller runs here, so this is also what core
//! does by itself.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Client, Kind, Lab, NodeOptions, Relay, Scenario, eventually, scenario};
use serde_json::json;

use crate::keys::TIER;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(core_alone_delivers_template_labels_and_not_a_groups_own).own_controller().on_both_cores(),
        scenario!(every_kind_of_group_gains_and_loses_nodes).own_controller().on_both_cores(),
        scenario!(a_cluster_class_shapes_a_cluster).own_controller().on_both_cores(),
        scenario!(a_rollout_and_a_flap_are_noticed).own_controller(),
        scenario!(a_held_machine_gets_its_node_when_released).own_controller(),
        scenario!(a_relay_can_be_cut_mended_and_silenced).own_controller(),
        scenario!(a_write_with_the_shipped_service_account_is_counted).own_controller(),
        scenario!(the_scheduler_binds_a_pod_after_every_server_has_restarted).alone(),
    ]
}

async fn core_alone_delivers_template_labels_and_not_a_groups_own(lab: &Lab) -> Result<()> {
    const OWN: &str = "node.cluster.x-k8s.io/own";
    let gpu = lab.deployment("gpu").replicas(2).label(OWN, "yes").ready().await?;
    let mark = lab.mark();
    gpu.label_template(TIER, "gold").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    gpu.assert_history(OWN, &[None]).await?;
    gpu.assert_no_rollout().await?;

    eventually("the audit log has core's writes to Machines and Nodes", async || {
        let requests = lab.requests_since(&mark)?;
        let wrote = |resource| {
            requests.iter().any(|it| it.client == Client::Core && it.is_write() && it.resource == resource)
        };
        ensure!(wrote("machines") && wrote("nodes"), "it has {requests:#?}");
        Ok(())
    })
    .await?;
    lab.assert_no_writes_since(&mark)
}

async fn every_kind_of_group_gains_and_loses_nodes(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").control_plane_replicas(1).ready().await?;
    let groups = [lab.machine_set("set"), lab.pool("pool"), lab.pool_without_machines("bare")];
    let groups =
        futures::future::try_join_all(groups.map(|group| group.in_cluster(&cluster).ready())).await?;
    let control_plane = cluster.control_plane().await?;
    control_plane.label_template(TIER, "gold").await?;
    control_plane.nodes_eventually_have(TIER, "gold").await?;

    let scale = async |group: &capi_label_sync_e2e::Group| {
        group.scale(2).await?;
        let before = group.nodes().await?;
        group.scale(1).await?;
        let kept = group.first_node().await?;
        let removed = before.iter().find(|node| node.name() != kept.name()).context("there was one Node")?;
        removed.eventually_gone().await
    };
    futures::future::try_join_all(groups.iter().chain([&control_plane]).map(scale)).await.map(drop)
}

async fn a_cluster_class_shapes_a_cluster(lab: &Lab) -> Result<()> {
    let cluster =
        lab.cluster("prod").control_plane_replicas(1).topology_deployment("gpu", 1, &[(TIER, "gold")]);
    let cluster = cluster.ready().await?;
    let gpu = cluster.topology_deployment("gpu").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    cluster.set_topology_label("gpu", TIER, None).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    cluster.control_plane().await?.nodes_eventually_have("node-role.kubernetes.io/control-plane", "").await?;
    gpu.assert_no_rollout().await
}

async fn a_rollout_and_a_flap_are_noticed(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    let node = gpu.first_node().await?;
    for value in ["gold", "silver", "gold"] {
        node.label(TIER, value).await?;
    }
    ensure!(gpu.assert_no_flap(TIER).await.is_err(), "the flap went unseen");

    gpu.patch(gpu.rollout_patch(NodeOptions::default()).await?).await?;
    node.eventually_gone().await?;
    ensure!(gpu.assert_no_rollout().await.is_err(), "the rollout went unseen");
    Ok(())
}

async fn a_held_machine_gets_its_node_when_released(lab: &Lab) -> Result<()> {
    let gpu = lab
        .deployment("gpu")
        .nodes(NodeOptions::default().taint("example.com/new:NoSchedule"))
        .ready()
        .await?;
    gpu.hold_new_machines().await?;
    gpu.set_replicas(2).await?;
    eventually("the second Machine waits for its infrastructure", async || {
        ensure!(
            lab.list(Kind::MACHINE).await?.iter().any(|it| it["status"]["phase"] == "Pending"),
            "none does"
        );
        Ok(())
    })
    .await?;
    ensure!(gpu.nodes().await?.len() == 1, "it got a Node");
    gpu.release_machines().await?;
    gpu.settle().await?;
    gpu.nodes_eventually("has its taint", |node| node.taints == ["example.com/new:NoSchedule"]).await
}

async fn the_scheduler_binds_a_pod_after_every_server_has_restarted(lab: &Lab) -> Result<()> {
    let cluster = lab.default_cluster().await?;
    let workload = cluster.workload();
    tokio::try_join!(lab.management().restart(), workload.restart())?;
    lab.core()?.restart(&["--clustercache-client-qps=100"]).await?;
    let _scheduler = workload.start_scheduler()?;

    let node = lab.deployment("gpu").ready().await?.first_node().await?;
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "job", "namespace": "default"},
        "spec": {"containers": [{"name": "job", "image": "example.com/job"}]},
    });
    workload.apply(pod).await?.field_eventually_is("/spec/nodeName", node.name()).await
}

async fn a_relay_can_be_cut_mended_and_silenced(lab: &Lab) -> Result<()> {
    let relay = Relay::to(lab.management()).await?;
    let tenant = lab.tenant("reader", &["get"]).await?.at_port(relay.port());
    let client = tenant.client()?;
    client.apiserver_version().await?;
    ensure!(relay.open_connections() == 1, "it has {} connections", relay.open_connections());

    relay.silence_open_connections();
    tenant.client()?.apiserver_version().await?;
    let answer = tokio::time::timeout(Duration::from_secs(1), client.apiserver_version()).await;
    ensure!(answer.is_err(), "a silenced connection answered: {answer:?}");

    relay.cut();
    ensure!(tenant.client()?.apiserver_version().await.is_err(), "a cut relay let a request through");
    relay.mend();
    tenant.client()?.apiserver_version().await?;
    Ok(())
}

async fn a_write_with_the_shipped_service_account_is_counted(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let machine = lab.deployment("gpu").ready().await?.first_machine().await?;
    let mark = lab.mark();
    let label = lab.kubectl(&["label", "machine", machine.name(), "-n", lab.namespace(), "a=b"]);
    label.kubeconfig(lab.controller_kubeconfig().await?).succeeds().await?;
    eventually("the audit log has that one write", async || {
        let writes = lab.writes_since(&mark)?;
        ensure!(matches!(&writes[..], [write] if write.name == machine.name()), "it has {writes:#?}");
        Ok(())
    })
    .await
}
