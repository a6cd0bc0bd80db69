//! Reaching workload clusters. Core copies default-domain labels to Nodes too, so these scenarios look
//! at the controller's own requests.

use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Client, Group, Lab, Mark, Relay, Request, Scenario, eventually, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_cluster_in_sync_costs_one_node_watch_and_no_other_request).on_both_cores(),
        scenario!(a_changed_kubeconfig_secret_is_used_and_the_old_connection_closed),
        scenario!(a_kubeconfig_that_would_run_a_program_is_refused_until_it_is_mended),
        scenario!(an_unreachable_cluster_holds_back_no_other),
    ]
}

fn controller_requests(lab: &Lab, since: &Mark) -> Result<Vec<Request>> {
    let mut requests = lab.requests_since(since)?;
    requests.retain(|request| request.client == Client::Controller);
    Ok(requests)
}

/// Waits for the controller to watch the Nodes as this user.
async fn watches_nodes_as(group: &Group, user: &str) -> Result<()> {
    eventually(&format!("the controller watches Nodes as {user}"), async || {
        let requests = group.cluster().workload().requests_since(&Mark::default())?;
        let mut watches = requests.iter().filter(|it| it.client == Client::Controller && it.verb == "watch");
        ensure!(watches.any(|watch| watch.user == user), "it doesn't");
        Ok(())
    })
    .await
}

async fn a_cluster_in_sync_costs_one_node_watch_and_no_other_request(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).label(ROLE, "").template_label(TIER, "gold");
    let (gpu, general) = tokio::try_join!(gpu.ready(), lab.deployment("general").label(TIER, "tin").ready())?;
    gpu.nodes_eventually_have(ROLE, "").await?;
    general.nodes_eventually_have(TIER, "tin").await?;
    tokio::try_join!(gpu.until_synced(), general.until_synced())?;
    lab.until_quiet().await?;

    let mark = lab.mark();
    for node in gpu.nodes().await? {
        node.heartbeat(true).await?;
    }
    tokio::time::sleep(Duration::from_secs(10)).await;
    let requests = controller_requests(lab, &mark)?;
    // The watch may happen to reach its end.
    let is_quiet = requests.len() <= 1 && requests.iter().all(|request| request.verb == "watch");
    ensure!(is_quiet, "in a quiet period the controller sent {requests:#?}");

    let watches = gpu.cluster().workload().open_watches()?;
    let ours =
        watches.iter().filter(|it| it.client == Client::Controller && it.user.contains(lab.namespace()));
    ensure!(ours.map(|watch| watch.resource.as_str()).eq(["nodes"]), "the open watches are {watches:#?}");
    Ok(())
}

async fn a_changed_kubeconfig_secret_is_used_and_the_old_connection_closed(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "silver").ready().await?;
    let (cluster, mut relays) = (gpu.cluster(), Vec::new());
    for (user, value) in [("first", "gold"), ("second", "tin")] {
        let (user, relay) = (format!("{user}@{}", lab.namespace()), Relay::to(cluster.workload()).await?);
        cluster.set_kubeconfig(cluster.workload().administrator(&user)?.at_port(relay.port())).await?;
        watches_nodes_as(&gpu, &user).await?;
        gpu.synced_after(gpu.label(TIER, value)).await?;
        relays.push(relay);
    }
    eventually("the first address has no connection left", async || {
        ensure!(relays[0].open_connections() == 0, "it has {}", relays[0].open_connections());
        Ok(())
    })
    .await?;
    gpu.assert_no_flap(TIER).await
}

async fn a_kubeconfig_that_would_run_a_program_is_refused_until_it_is_mended(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    gpu.until_synced().await?;
    let cluster = gpu.cluster();
    let trace = format!("{}/ran", lab.directory("trace")?);
    let mut kubeconfig = cluster.kubeconfig()?.to_json();
    kubeconfig["users"][0]["user"] = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": "/bin/mkdir",
        "args": [trace],
    }});
    // Not in the Secret that core reads: core would run it.
    cluster.set_label_sync_kubeconfig(kubeconfig).await?;
    gpu.until_report_mentions("exec").await?;
    ensure!(!std::fs::exists(&trace)?, "the controller ran the kubeconfig's command");

    let user = format!("mended@{}", lab.namespace());
    cluster.set_label_sync_kubeconfig(cluster.workload().administrator(&user)?).await?;
    watches_nodes_as(&gpu, &user).await?;
    gpu.until_synced().await?;
    gpu.assert_history(TIER, &[None, Some("gold")]).await
}

async fn an_unreachable_cluster_holds_back_no_other(lab: &Lab) -> Result<()> {
    let far = lab.cluster("far").ready().await?;
    let relay = Relay::to(far.workload()).await?;
    far.set_label_sync_kubeconfig(far.kubeconfig()?.at_port(relay.port())).await?;
    let (lost, near) =
        tokio::try_join!(lab.deployment("lost").in_cluster(&far).ready(), lab.deployment("near").ready())?;
    lost.until_synced().await?;

    relay.cut();
    for group in [&lost, &near] {
        group.label(TIER, "gold").await?;
    }
    near.nodes_eventually_have(TIER, "gold").await?;
    near.until_synced().await?;
    lost.report().await?.condition_eventually_is("Synced", "False").await?;

    relay.mend();
    lost.until_synced().await?;
    lost.assert_history(TIER, &[None, Some("gold")]).await
}
