//! The watches that feed the engine.

use std::collections::BTreeSet;

use capi_label_sync_access::{Failure, NodeEvent, Watch, Watched};
use capi_label_sync_api::{Namespace, names};
use capi_label_sync_plan::{Kind, LinkFaultKind};
use futures::StreamExt;
use tokio::task::JoinSet;

use super::handle::{Handle, Message};
use crate::Settings;
use crate::engine::{ClusterKey, Epoch, Feed, Input};
use crate::metrics::Touched;
use crate::shared::RETRY;

/// Starts the watches that every session has, and names them.
pub(super) fn start(handle: &Handle, settings: &Settings, tasks: &mut JoinSet<()>) -> BTreeSet<Feed> {
    let only = &settings.namespace;
    let global = settings
        .global_policy_namespace
        .clone()
        .filter(|global| only.as_ref().is_some_and(|only| only != global));
    let global = global.map(|global| (Kind::NodeLabelPolicy, Some(global)));
    let mut feeds = BTreeSet::from([Feed::Reports, Feed::Secrets]);
    for (kind, namespace) in Kind::FIXED.iter().map(|kind| (kind.clone(), only.clone())).chain(global) {
        // Only a Cluster is sure to carry the filter's label.
        let filter = if kind == Kind::Cluster { settings.watch_filter.as_ref() } else { None };
        let selector = filter.map(|value| format!("{}={value}", names::WATCH_FILTER));
        feeds.insert(Feed::Objects(kind.clone(), namespace.clone()));
        tasks.spawn(objects(handle.clone(), kind, namespace, selector));
    }
    let management = &handle.management;
    tasks.spawn(forward(
        handle.clone(),
        "NodeLabelReport".to_owned(),
        management.watch_reports(only.as_ref()),
        Input::Report,
        true,
    ));
    tasks.spawn(forward(
        handle.clone(),
        "Secret".to_owned(),
        management.watch_secrets(only.as_ref()),
        Input::Secret,
        true,
    ));
    feeds
}

/// Returns when the kind stops being served. For one that `is_essential`, that ends the session.
async fn forward<T>(
    handle: Handle,
    kind: String,
    mut watch: Watch<T>,
    input: impl Fn(Watched<T>) -> Input,
    is_essential: bool,
) {
    let mut said = None;
    while let Some(event) = watch.next().await {
        match &event {
            Watched::Failed(error) => {
                handle.shared.metrics.failed(Touched::Management, error.failure);
                if said.replace(error.failure) != Some(error.failure) {
                    tracing::warn!(kind, %error, "a watch of the management cluster failed, and is being retried");
                }
                if error.failure == Failure::NotFound {
                    break;
                }
            }
            Watched::Listed if said.take().is_some() => tracing::info!(kind, "the watch is back"),
            _ => {}
        }
        handle.send(Message::Input(input(event))).await;
    }
    if is_essential {
        handle.send(Message::Rediscover).await;
    }
}

pub(super) async fn objects(
    handle: Handle,
    kind: Kind,
    namespace: Option<Namespace>,
    selector: Option<String>,
) {
    let is_essential = !matches!(kind, Kind::ControlPlane { .. });
    let input = |event| Input::Object(kind.clone(), namespace.clone(), event);
    let mut said = false;
    loop {
        match handle.management.watch(&kind, namespace.as_ref(), selector.as_deref()).await {
            Ok(Some(watch)) => forward(handle.clone(), kind.to_string(), watch, input, is_essential).await,
            // Core can be installed without MachinePools, and then there are none.
            Ok(None) if is_essential => return handle.send(Message::Input(input(Watched::Listed))).await,
            Ok(None) if !std::mem::replace(&mut said, true) => {
                tracing::info!(%kind, "a Cluster refers to a kind of control plane that is not installed yet");
            }
            Ok(None) => {}
            Err(error) => handle.shared.metrics.failed(Touched::Management, error.failure),
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// One workload cluster's connection and Node watch. The engine starts it again when a Secret changes.
pub(super) async fn link(handle: Handle, cluster: ClusterKey, epoch: Epoch) {
    let send = |event| handle.send(Message::Input(Input::Node(cluster.clone(), epoch, event)));
    let workload = loop {
        let pause = tokio::time::sleep(RETRY);
        let fault = match handle.management.workload(cluster.namespace(), cluster.name()).await {
            Ok(workload) => break workload,
            Err(fault) => fault,
        };
        let may_pass = fault.kind == LinkFaultKind::Unreachable;
        handle.send(Message::Connected(cluster.clone(), epoch, None)).await;
        send(NodeEvent::Down(fault, None)).await;
        if !may_pass {
            return;
        }
        pause.await;
    };
    let mut events = workload.watch_nodes();
    handle.send(Message::Connected(cluster.clone(), epoch, Some(workload))).await;
    while let Some(event) = events.next().await {
        if let NodeEvent::Down(_, Some(failure)) = &event {
            handle.shared.metrics.failed(Touched::Workload, *failure);
        }
        send(event).await;
    }
}
