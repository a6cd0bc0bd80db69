//! The watches that feed the engine.

use std::collections::BTreeSet;

use capi_label_sync_access::{Failure, Followed, NodeEvent, Watch, Watched, pause_after_refusals};
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::{Namespace, names};
use capi_label_sync_plan::{Kind, LinkFaultKind};
use futures::StreamExt;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::budgets;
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
    let mut feeds = BTreeSet::from([Feed::Reports, Feed::Secrets, Feed::PolicyCrd]);
    // A dry run writes nothing, so there is nothing to hold.
    if !settings.dry_run {
        for namespace in [only.clone()].into_iter().chain(global.clone().map(Some)) {
            feeds.insert(Feed::Budgets(namespace.clone()));
            tasks.spawn(budgets::watch(handle.clone(), namespace));
        }
    }
    let global = global.map(|global| (Kind::NodeLabelPolicy, Some(global)));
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
        Unserved::Empty(Some(Input::ReportsServed)),
    ));
    tasks.spawn(policy_crd(handle.clone()));
    tasks.spawn(forward(
        handle.clone(),
        "Secret".to_owned(),
        management.watch_secrets(only.as_ref()),
        Input::Secret,
        Unserved::EndsSession,
    ));
    feeds
}

/// What it means when a kind is not served.
#[derive(Clone, Copy)]
enum Unserved {
    /// Core has another API version now.
    EndsSession,
    EndsWatch,
    /// One of our own CRDs is missing, and the watch waits for it. The engine may want to hear whether it is.
    Empty(Option<fn(bool) -> Input>),
}

async fn policy_crd(handle: Handle) {
    let mut states = handle.management.watch_policy_crd();
    let mut known = None;
    while let Some(state) = states.next().await {
        let crd = match state {
            Ok(crd) if known.replace(crd) == Some(crd) => continue,
            Ok(crd) => crd,
            Err(error) => {
                handle.shared.metrics.failed(Touched::Management, error.failure);
                continue;
            }
        };
        if crd.state == CrdState::Unreadable {
            tracing::warn!(
                "the CRD of NodeLabelPolicy can't be read, so a deleted policy's keys are kept. Apply what \
                 `capi-label-sync manifests` prints"
            );
        }
        handle.send(Message::Input(Input::PolicyCrd(crd))).await;
    }
}

async fn forward<T>(
    handle: Handle,
    kind: String,
    mut watch: Watch<T>,
    input: impl Fn(Watched<T>) -> Input,
    unserved: Unserved,
) {
    let mut said = None;
    let mut is_served = true;
    while let Some(event) = watch.next().await {
        if let Unserved::Empty(news) = unserved {
            let is_missing = matches!(&event, Watched::Failed(error) if error.failure == Failure::NotFound);
            let has_turned = if is_served { is_missing } else { matches!(event, Watched::Listed) };
            if has_turned {
                is_served = !is_served;
                tell_crd_news(&handle, &kind, is_served, news, &input).await;
            }
            if is_missing {
                continue;
            }
        }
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
    if matches!(unserved, Unserved::EndsSession) {
        handle.send(Message::Rediscover).await;
    }
}

async fn tell_crd_news<T>(
    handle: &Handle,
    kind: &str,
    is_served: bool,
    news: Option<fn(bool) -> Input>,
    input: &impl Fn(Watched<T>) -> Input,
) {
    let mut inputs = Vec::from_iter(news.map(|news| news(is_served)));
    if is_served {
        tracing::info!(kind, "its CRD is installed");
    } else {
        tracing::warn!(
            kind,
            "its CRD is not installed. Group labels go on. Apply what `capi-label-sync manifests` prints"
        );
        inputs.extend([Watched::Listing, Watched::Listed].map(input));
    }
    for input in inputs {
        handle.send(Message::Input(input)).await;
    }
}

pub(super) async fn objects(
    handle: Handle,
    kind: Kind,
    namespace: Option<Namespace>,
    selector: Option<String>,
) {
    let unserved = match kind {
        Kind::ControlPlane { .. } => Unserved::EndsWatch,
        Kind::NodeLabelPolicy => Unserved::Empty(None),
        _ => Unserved::EndsSession,
    };
    let is_essential = !matches!(unserved, Unserved::EndsWatch);
    let input = |event| Input::Object(kind.clone(), namespace.clone(), event);
    let mut missing_since = None;
    loop {
        let mut pause = RETRY;
        match handle.management.watch(&kind, namespace.as_ref(), selector.as_deref()).await {
            Ok(Some(watch)) => {
                missing_since = None;
                forward(handle.clone(), kind.to_string(), watch, input, unserved).await;
            }
            // Core can be installed without MachinePools, and then there are none.
            Ok(None) if is_essential => return handle.send(Message::Input(input(Watched::Listed))).await,
            Ok(None) => {
                let since = missing_since.get_or_insert_with(|| {
                    tracing::info!(%kind, "a Cluster refers to a kind of control plane that is not installed yet");
                    Instant::now()
                });
                pause = pause.max(pause_after_refusals(since.elapsed()));
            }
            Err(error) => handle.shared.metrics.failed(Touched::Management, error.failure),
        }
        tokio::time::sleep(pause).await;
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
    let mut events = workload.follow_nodes();
    handle.send(Message::Connected(cluster.clone(), epoch, Some(workload))).await;
    while let Some(followed) = events.next().await {
        let Followed::Event(event) = followed else {
            handle.send(Message::Input(Input::NodesResumed(cluster.clone(), epoch))).await;
            continue;
        };
        if let NodeEvent::Down(_, Some(failure)) = &event {
            handle.shared.metrics.failed(Touched::Workload, *failure);
        }
        send(event).await;
    }
}
