//! The controller's state, and every decision about when to do what. Which labels go where is `plan`'s.
//!
//! `handle` takes in one event and marks what it touches. `advance` plans what was marked, and returns the
//! requests that there is room for. `docs/architecture.md` shows who owns which state.

mod cache;
mod cluster;
mod due;
mod event;
mod failures;
#[cfg(test)]
mod fixtures;
mod ids;
mod message;
#[cfg(test)]
mod model;
mod outbox;
mod pacing;
mod policy_status;
mod policy_verdict;
mod signature;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_access::{Failure, Watched};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{Name, Namespace, Uid};
use capi_label_sync_plan::{Deletions, Installation, Kind, Object};
use jiff::Timestamp;

use self::cache::{Budgets, ObjectChange, Objects, ReportChange, Reports, Secrets};
use self::cluster::{ClusterState, Env};
pub use self::ids::{ClusterKey, Epoch};
pub use self::message::{Action, BudgetGauges, ClusterGauges, Done, Feed, Input, Manner, Reply, Request};
use self::outbox::Outbox;
use self::pacing::Pacing;
use self::policy_status::PolicyStatuses;
use self::signature::Signature;
use crate::Settings;

/// Requests to the management cluster that may be under way at once, over all Clusters.
const MANAGEMENT_SLOTS: usize = 64;

pub struct Engine {
    settings: Settings,
    signature: Signature,
    deletions: Deletions,
    objects: Objects,
    budgets: Budgets,
    reports: Reports,
    secrets: Secrets,
    /// Nothing is planned until each of these has been listed once.
    cold: BTreeSet<Feed>,
    control_plane_kinds: BTreeSet<Kind>,
    clusters: BTreeMap<ClusterKey, ClusterState>,
    /// Clusters whose groups or policies changed.
    stale: BTreeSet<ClusterKey>,
    policies: PolicyStatuses,
    pacing: Pacing,
    last_epoch: Epoch,
    outbox: Outbox,
}

impl Engine {
    /// `feeds` are the watches that must be listed before anything is written.
    pub fn new(settings: Settings, management_cluster: Uid, feeds: BTreeSet<Feed>) -> Self {
        let global_policy_namespace = settings.global_policy_namespace.clone();
        Self {
            signature: Signature::new(settings.reporter(&management_cluster)),
            deletions: Deletions::new(settings.deletion_grace),
            objects: Objects::new(Installation { global_policy_namespace, management_cluster }),
            budgets: Budgets::new(settings.deletion_grace),
            reports: Reports::new(MANAGEMENT_SLOTS),
            secrets: Secrets::default(),
            cold: feeds,
            control_plane_kinds: BTreeSet::new(),
            clusters: BTreeMap::new(),
            stale: BTreeSet::new(),
            policies: PolicyStatuses::new(settings.installation_name()),
            pacing: Pacing::new(settings.installation_name()),
            last_epoch: Epoch::default(),
            outbox: Outbox::default(),
            settings,
        }
    }

    pub fn is_warm(&self) -> bool {
        self.cold.is_empty()
    }

    pub fn handle(&mut self, input: Input, now: Timestamp) {
        if input.ends_list().is_some_and(|feed| self.cold.remove(&feed)) {
            self.deletions.watched_from(now);
        }
        match input {
            Input::Object(kind, namespace, event) => {
                let changes = self.objects.take_event(&kind, namespace.as_ref(), event);
                self.on_objects(changes, now);
            }
            Input::Budget(namespace, event) => {
                let home = match &event {
                    Watched::Put(seen) | Watched::Deleted(seen) => Some(seen.namespace.clone()),
                    _ => None,
                };
                let has_new_terms = self.budgets.take_event(namespace.as_ref(), event, now);
                self.on_budgets(has_new_terms, home.as_ref());
            }
            Input::BudgetsForbidden(namespace) => {
                let is_news = self.budgets.forbid(namespace);
                self.on_budgets(is_news, None);
            }
            Input::BudgetStatusWritten(sent, result) => {
                self.pacing.status_written(&sent, result.as_ref().err().copied(), now);
                let has_new_terms = result.is_ok_and(|budget| self.budgets.take_answer(budget));
                self.on_budgets(has_new_terms, Some(&sent.namespace));
            }
            Input::Report(event) => {
                let changes = self.reports.take_event(event);
                self.warn_of_rivals(&changes);
                self.on_reports(changes, now);
            }
            Input::ReportsServed(is_served) => {
                self.reports.set_served(is_served);
                self.clusters.values_mut().for_each(ClusterState::touch_reports);
            }
            Input::PolicyCrd(crd) => {
                self.objects.set_policy_crd(crd);
                self.signature.set_policy_crd(crd);
                self.mark_stale(|_| true);
            }
            Input::Secret(event) => {
                for key in self.secrets.take_event(event) {
                    self.reconnect(key);
                }
            }
            Input::Node(key, epoch, event) => {
                if let Some(cluster) = self.clusters.get_mut(&key) {
                    cluster.on_node(epoch, event, self.objects.inventory());
                }
            }
            Input::NodesResumed(key, epoch) => {
                if let Some(cluster) = self.clusters.get_mut(&key) {
                    cluster.on_nodes_resumed(epoch, self.objects.inventory());
                }
            }
            Input::Done(key, epoch, done) => self.on_done(&key, epoch, done, now),
            Input::PolicyStatusWritten(namespace, name, result) => {
                if let Some(event) = self.policies.written((namespace, name), result.as_ref().ok(), now) {
                    self.outbox.push(Action::Event(Box::new(event)));
                }
                self.take_answer(result.map(Object::NodeLabelPolicy), now);
            }
        }
    }

    pub fn advance(&mut self, now: Timestamp) -> Vec<Action> {
        if !self.is_warm() {
            return Vec::new();
        }
        if self.budgets.expire(now) {
            self.on_budgets(true, None);
        }
        if !self.stale.is_empty() {
            for key in std::mem::take(&mut self.stale) {
                self.refresh_cluster(&key, now);
            }
            self.refresh_control_plane_watches(now);
        }
        let (clusters, mut env) = self.split(now);
        for cluster in clusters.values_mut() {
            cluster.replan(&mut env);
            cluster.start_node_writes(&mut env);
        }
        self.start_management_requests(now);
        let (pacing, clusters, mut env) = self.split_with_pacing(now);
        pacing.advance(clusters, &mut env);
        self.publish_policy_statuses(now);
        self.outbox.take_actions()
    }

    /// When `advance` next has something to do if no input comes.
    pub fn wake_at(&self) -> Option<Timestamp> {
        if !self.is_warm() {
            return None;
        }
        let own = [self.policy_wake_at(), self.pacing.wake_at(), self.budgets.catalog().next_grace_end()];
        self.clusters.values().map(ClusterState::wake_at).chain(own).flatten().min()
    }

    /// The Clusters beside what they need of the rest of the engine.
    fn split(&mut self, now: Timestamp) -> (&mut BTreeMap<ClusterKey, ClusterState>, Env<'_>) {
        let (_, clusters, env) = self.split_with_pacing(now);
        (clusters, env)
    }

    fn split_with_pacing(
        &mut self,
        now: Timestamp,
    ) -> (&mut Pacing, &mut BTreeMap<ClusterKey, ClusterState>, Env<'_>) {
        let env = Env {
            now,
            settings: &self.settings,
            signature: &self.signature,
            deletions: &self.deletions,
            inventory: self.objects.inventory(),
            budgets: self.budgets.catalog(),
            reports: &self.reports,
            outbox: &mut self.outbox,
        };
        (&mut self.pacing, &mut self.clusters, env)
    }

    /// `home` is the namespace of the budgets concerned, if they have only one.
    fn on_budgets(&mut self, has_new_terms: bool, home: Option<&Namespace>) {
        self.outbox.note_pacing_change();
        match home {
            Some(home) if has_new_terms => self.mark_reach_stale(home),
            None if has_new_terms => self.mark_stale(|_| true),
            _ => {}
        }
    }

    /// The Clusters that a policy or a budget in this namespace reaches.
    fn mark_reach_stale(&mut self, namespace: &Namespace) {
        let is_global = self.settings.global_policy_namespace.as_ref() == Some(namespace);
        self.mark_stale(|other| is_global || other == namespace);
    }

    fn on_objects(&mut self, changes: Vec<ObjectChange>, now: Timestamp) {
        for change in changes {
            match change {
                ObjectChange::Machine { namespace, name, old } => {
                    self.on_machine(&namespace, &name, old.as_deref(), now);
                }
                ObjectChange::Cluster(key) => {
                    self.stale.insert(key);
                }
                ObjectChange::Namespace(namespace) => self.mark_stale(|other| *other == namespace),
                ObjectChange::Policy(namespace) => {
                    self.mark_reach_stale(&namespace);
                    self.policies.touch();
                }
                ObjectChange::PolicyDeleted(policy) => self.deletions.observe(&policy, now),
                ObjectChange::PolicyStatus => self.policies.touch(),
            }
        }
    }

    fn mark_stale(&mut self, is_reached: impl Fn(&Namespace) -> bool) {
        self.stale.extend(self.clusters.keys().filter(|key| is_reached(key.namespace())).cloned());
    }

    fn on_machine(&mut self, namespace: &Namespace, name: &Name, old: Option<&Machine>, now: Timestamp) {
        let (clusters, env) = self.split(now);
        let new = env.inventory.machine(namespace, name);
        let homes: BTreeSet<_> = old.into_iter().chain(new).map(|machine| &machine.cluster).collect();
        for home in homes {
            if let Some(cluster) = clusters.get_mut(&ClusterKey::new(namespace, home)) {
                cluster.on_machine(name, old, new, &env);
            }
        }
    }

    fn warn_of_rivals(&mut self, changes: &[ReportChange]) {
        let is_ours_to_write = |change: &&ReportChange| self.clusters.contains_key(&change.cluster);
        for ReportChange { cluster, group, is_rewritten, .. } in changes.iter().filter(is_ours_to_write) {
            if *is_rewritten
                && !self.settings.dry_run
                && let Some(report) = self.reports.of(cluster.namespace(), group)
                && let Some(writer) = self.signature.note_rewrite(report)
            {
                tracing::warn!(
                    %cluster,
                    writer,
                    "another controller is at work on this Cluster, and two can make values go back. Stop one, \
                     or run both with --leader-elect"
                );
            }
        }
    }

    fn on_reports(&mut self, changes: impl IntoIterator<Item = ReportChange>, now: Timestamp) {
        let (clusters, mut env) = self.split(now);
        for change in changes {
            if let Some(cluster) = clusters.get_mut(&change.cluster) {
                cluster.on_report(change.group, change.record, &mut env);
            }
        }
    }

    fn reconnect(&mut self, key: ClusterKey) {
        if let Some(cluster) = self.clusters.get_mut(&key) {
            let epoch = self.last_epoch.advance();
            cluster.relink(epoch);
            self.outbox.push(Action::Connect(key, epoch));
        }
    }

    fn on_done(&mut self, key: &ClusterKey, epoch: Epoch, done: Done, now: Timestamp) {
        let (clusters, mut env) = self.split(now);
        let Some(cluster) = clusters.get_mut(key).filter(|cluster| cluster.epoch() == epoch) else { return };
        match done {
            Done::WriteMachine(member, result) => {
                cluster.machine_written(&member, result.as_ref().err().copied(), now);
                self.take_answer(result.map(Object::Machine), now);
            }
            Done::ReadMachine(member, result) => {
                cluster.machine_read(&member, result.as_ref().err().copied(), now);
                self.take_answer(result.map(Object::Machine), now);
            }
            Done::WriteNode(member, reply, result) => cluster.node_written(&member, (reply, result), &env),
            Done::Confirm(group, result) => cluster.confirmed(&group, result, now),
            Done::WriteHints(group, result) => cluster.hints_written(&group, result, now),
            Done::WriteReport(group, result) => {
                cluster.report_written(&group, result.as_ref().map_err(|failure| *failure), &mut env);
                match result {
                    Ok(report) => {
                        let change = self.reports.take_answer(report);
                        self.on_reports(change, now);
                    }
                    Err(Failure::NotFound) => self.reports.forget(key.namespace(), &group),
                    Err(_) => {}
                }
            }
        }
    }

    fn take_answer(&mut self, answer: Result<Object, Failure>, now: Timestamp) {
        if let Ok(object) = answer {
            let changes = self.objects.take_answer(object);
            self.on_objects(changes, now);
        }
    }

    /// Brings a Cluster's state in line with the inventory.
    fn refresh_cluster(&mut self, key: &ClusterKey, now: Timestamp) {
        let uid = self.served_uid(key);
        if self.clusters.get(key).is_some_and(|state| Some(state.uid()) != uid.as_ref()) {
            self.clusters.remove(key);
            self.outbox.push(Action::Disconnect(key.clone()));
            self.outbox.note_pacing_change();
            self.policies.touch();
        }
        let Some(uid) = uid else { return };
        if !self.clusters.contains_key(key) {
            let epoch = self.last_epoch.advance();
            self.clusters.insert(key.clone(), ClusterState::new(key.clone(), uid, epoch));
            self.outbox.push(Action::Connect(key.clone(), epoch));
        }
        let (clusters, mut env) = self.split(now);
        if let Some(cluster) = clusters.get_mut(key) {
            cluster.refresh(&mut env);
        }
    }

    /// `None` when the Cluster is gone, or another installation's.
    fn served_uid(&self, key: &ClusterKey) -> Option<Uid> {
        if self.settings.namespace.as_ref().is_some_and(|only| only != key.namespace()) {
            return None;
        }
        Some(self.objects.inventory().cluster(key.namespace(), key.name())?.meta.uid.clone())
    }

    fn refresh_control_plane_watches(&mut self, now: Timestamp) {
        let kinds = self.objects.inventory().control_plane_kinds();
        let old = std::mem::replace(&mut self.control_plane_kinds, kinds.clone());
        for kind in kinds.difference(&old) {
            self.outbox.push(Action::Watch(kind.clone()));
        }
        for kind in old.difference(&kinds) {
            // What is no longer watched would go stale, so it is forgotten as by an empty list.
            for event in [Watched::Listing, Watched::Listed] {
                let changes = self.objects.take_event(kind, self.settings.namespace.as_ref(), event);
                self.on_objects(changes, now);
            }
            self.outbox.push(Action::Unwatch(kind.clone()));
        }
    }

    /// The least loaded Cluster goes first, so that a small change doesn't queue behind a large one.
    fn start_management_requests(&mut self, now: Timestamp) {
        let (clusters, mut env) = self.split(now);
        let in_use = clusters.values().map(ClusterState::management_load).sum();
        let mut free = MANAGEMENT_SLOTS.saturating_sub(in_use);
        let mut waiting: Vec<_> =
            clusters.values_mut().filter(|cluster| cluster.has_management_work()).collect();
        while free > 0
            && let Some((at, cluster)) =
                waiting.iter_mut().enumerate().min_by_key(|(_, cluster)| cluster.management_load())
        {
            if cluster.start_management_request(&mut env) {
                free -= 1;
            } else {
                waiting.swap_remove(at);
            }
        }
    }

    fn publish_policy_statuses(&mut self, now: Timestamp) {
        if self.outbox.take_tally_change() {
            self.policies.touch();
        }
        if self.settings.dry_run {
            return;
        }
        let shares = self.clusters.values().flat_map(ClusterState::policy_shares);
        for action in self.policies.publish(shares, self.objects.inventory(), now) {
            self.outbox.push(action);
        }
    }

    fn policy_wake_at(&self) -> Option<Timestamp> {
        if self.settings.dry_run { None } else { self.policies.wake_at() }
    }
}
