//! What the scenarios about faults and tenants have in common.

use std::time::Instant;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Client, Controller, Group, Kind, Lab, Proxy, Request};
use serde_json::json;

use crate::keys::TIER;

/// Core doesn't copy this key to Nodes, so it shows what the controller does alone.
pub const OURS: &str = "example.com/tier";

/// A group in sync, with `OURS` and `TIER` at `silver`.
pub async fn silver_group(lab: &Lab, replicas: u32) -> Result<Group> {
    include_ours(lab).await?;
    let group = lab.deployment("gpu").replicas(replicas).label(OURS, "silver").label(TIER, "silver");
    let group = group.ready().await?;
    follows(&group, Some("silver")).await?;
    Ok(group)
}

pub async fn include_ours(lab: &Lab) -> Result<()> {
    lab.policy("scope", json!({"include": ["example.com/*"]})).await.map(drop)
}

/// Sets or removes both keys in one edit.
pub async fn set(group: &Group, value: Option<&str>) -> Result<()> {
    group.patch(json!({"metadata": {"labels": {OURS: value, TIER: value}}})).await
}

pub async fn follows(group: &Group, value: Option<&str>) -> Result<()> {
    let what = format!("has both keys at {value:?}");
    group.nodes_eventually(&what, |node| node.label(OURS) == value && node.label(TIER) == value).await?;
    group.until_synced().await
}

/// Both keys had exactly these values on every Node, and no Machine was replaced.
pub async fn assert_went(group: &Group, values: &[Option<&str>]) -> Result<()> {
    for key in [OURS, TIER] {
        group.assert_history(key, &[&[None], values].concat()).await?;
    }
    group.assert_no_rollout().await
}

/// Call it as the cause goes away. The time is printed and not judged: a busy machine is no bug.
pub async fn recovers(from: &str, recovered: impl Future<Output = Result<()>>) -> Result<()> {
    let started = Instant::now();
    recovered.await?;
    eprintln!("recovered in {:4.1} s from {from}", started.elapsed().as_secs_f64());
    Ok(())
}

/// Puts a proxy between the controller and the group's Nodes. Core keeps its own way there.
pub async fn workload_proxy(group: &Group) -> Result<Proxy> {
    let cluster = group.cluster();
    let proxy = Proxy::to(cluster.workload(), cluster.kubeconfig()?).await?;
    cluster.set_label_sync_kubeconfig(proxy.kubeconfig()).await?;
    until_connections(&proxy, |open| open > 0).await?;
    Ok(proxy)
}

pub async fn until_connections(proxy: &Proxy, are_right: impl Fn(usize) -> bool) -> Result<()> {
    capi_label_sync_e2e::eventually("the proxy has the right number of connections", async || {
        ensure!(are_right(proxy.open_connections()), "it has {}", proxy.open_connections());
        Ok(())
    })
    .await
}

/// A controller of the scenario's own, which reaches the management cluster through a proxy.
pub async fn proxied_controller(lab: &Lab) -> Result<(Controller, Proxy)> {
    lab.install_manifests().await?;
    let proxy = Proxy::to(lab.management(), lab.controller_kubeconfig().await?).await?;
    Ok((lab.controller().kubeconfig(proxy.kubeconfig()).flag("--log-level=debug").start().await?, proxy))
}

/// The controller's lists, but for those of one object, by which a watch that resumes learns the server's version.
pub fn whole_lists(mut requests: Vec<Request>) -> Vec<Request> {
    let is_of_one = |it: &Request| it.uri.split(['?', '&']).any(|part| part == "limit=1");
    // The watches of other kinds stand still in a scenario, and a shared server may rightly find them too old.
    let is_busy = |it: &Request| ["machinedeployments", "machines", "nodes"].contains(&it.resource.as_str());
    requests
        .retain(|it| it.client == Client::Controller && it.verb == "list" && is_busy(it) && !is_of_one(it));
    requests
}

pub fn assert_no_list(requests: Vec<Request>) -> Result<()> {
    let lists = whole_lists(requests);
    ensure!(lists.is_empty(), "the controller listed again: {lists:#?}");
    Ok(())
}

/// The text is in no report, policy, Event, metric or line of the log.
pub async fn assert_never_repeated(lab: &Lab, controller: &Controller, text: &str) -> Result<()> {
    let mut places = vec![("the log", controller.log()), ("the metrics", controller.metrics().await?)];
    for kind in [Kind::REPORT, Kind::POLICY, Kind::EVENT] {
        places.push((kind.name, json!(lab.list(kind).await?).to_string()));
    }
    for (place, content) in places {
        ensure!(!content.contains(text), "{text:?} is in {place}: {content}");
    }
    Ok(())
}
