//! One engine with its watches and requests. Dropping the session's future ends them all.

mod budgets;
mod clock;
mod feeds;
mod handle;
mod live_reads;
mod requests;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use capi_label_sync_access::{Management, Workload};
use capi_label_sync_api::Uid;
use capi_label_sync_plan::Kind;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use self::clock::Clock;
use self::handle::{Handle, Message};
use self::live_reads::LiveReads;
use crate::Settings;
use crate::engine::{Action, ClusterKey, Engine, Epoch};
use crate::shared::{RETRY, Shared};

/// Bounds what watches can pile up while the engine is busy.
const INBOX: usize = 256;

struct Link {
    epoch: Epoch,
    task: AbortHandle,
    workload: Option<Workload>,
}

struct Session<'a> {
    handle: Handle,
    settings: &'a Settings,
    tasks: JoinSet<()>,
    links: HashMap<ClusterKey, Link>,
    control_planes: HashMap<Kind, AbortHandle>,
}

/// Returns only when a new session is needed.
pub(crate) async fn run(management: Management, identity: Uid, settings: &Settings, shared: &Arc<Shared>) {
    let (inbox, mut messages) = mpsc::channel(INBOX);
    let clock = Clock::start();
    let handle =
        Handle { management, live_reads: Arc::new(LiveReads::new(clock)), shared: shared.clone(), inbox };
    let mut session = Session {
        handle,
        settings,
        tasks: JoinSet::new(),
        links: HashMap::new(),
        control_planes: HashMap::new(),
    };
    let feeds = feeds::start(&session.handle, settings, &mut session.tasks);
    let mut engine = Engine::new(settings.clone(), identity, feeds);
    let mut batch = Vec::new();
    let mut was_warm = false;
    loop {
        tokio::select! {
            _ = messages.recv_many(&mut batch, INBOX) => {}
            () = clock.sleep_until(engine.wake_at()) => {}
            Some(ended) = session.tasks.join_next() => {
                if ended.is_err_and(|error| error.is_panic()) {
                    // The engine would wait for that task's result for ever.
                    tracing::error!("a task panicked, so everything is listed again");
                    return tokio::time::sleep(RETRY).await;
                }
                continue;
            }
        }
        for message in batch.drain(..) {
            match message {
                Message::Input(input) => engine.handle(input, clock.now()),
                Message::Connected(cluster, epoch, workload) => {
                    if let Some(link) = session.links.get_mut(&cluster).filter(|link| link.epoch == epoch) {
                        link.workload = workload;
                    }
                }
                Message::Rediscover => return tokio::time::sleep(RETRY).await,
            }
        }
        for action in engine.advance(clock.now()) {
            session.perform(action);
        }
        if engine.is_warm() && !std::mem::replace(&mut was_warm, true) {
            shared.ready.store(true, Ordering::Relaxed);
            tracing::info!(clusters = session.links.len(), dry_run = settings.dry_run, "ready");
        }
    }
}

impl Session<'_> {
    fn perform(&mut self, action: Action) {
        let handle = self.handle.clone();
        match action {
            Action::Request(cluster, epoch, request) => {
                let workload = self.links.get(&cluster).and_then(|link| link.workload.clone());
                self.tasks.spawn(requests::perform(handle, workload, (cluster, epoch), request));
            }
            Action::Connect(cluster, epoch) => {
                let task = self.tasks.spawn(feeds::link(handle, cluster.clone(), epoch));
                // Writes go on over the old connection until the Secret has been read.
                let workload = self.disconnect(&cluster);
                self.links.insert(cluster, Link { epoch, task, workload });
            }
            Action::Disconnect(cluster) => {
                self.disconnect(&cluster);
                handle.shared.metrics.set_cluster(&cluster, None);
            }
            Action::Watch(kind) => {
                let feed = feeds::objects(handle, kind.clone(), self.settings.namespace.clone(), None);
                self.control_planes.insert(kind, self.tasks.spawn(feed));
            }
            Action::Unwatch(kind) => self.control_planes.remove(&kind).iter().for_each(AbortHandle::abort),
            Action::DeleteReport(report) => drop(self.tasks.spawn(requests::delete_report(handle, report))),
            Action::WritePolicyStatus(policy, status) => {
                drop(self.tasks.spawn(requests::policy_status(handle, policy, status)));
            }
            Action::WriteBudgetStatus(budget, status) => {
                drop(self.tasks.spawn(requests::budget_status(handle, budget, status)));
            }
            Action::Event(event) => drop(self.tasks.spawn(requests::event(handle, event))),
            Action::Gauges(cluster, gauges) => handle.shared.metrics.set_cluster(&cluster, Some(gauges)),
            Action::BudgetGauges(budget, gauges) => handle.shared.metrics.budgets.set(&budget, gauges),
            Action::Admitted(budget, nodes) => handle.shared.metrics.budgets.admitted(&budget, nodes),
            Action::Synced(took) => handle.shared.metrics.synced_after(took),
        }
    }

    fn disconnect(&mut self, cluster: &ClusterKey) -> Option<Workload> {
        let link = self.links.remove(cluster)?;
        link.task.abort();
        link.workload
    }
}
