//! The controller's state, and every decision about when to do what. Which labels go where is `plan`'s.
//!
//! `handle` takes in one event and marks what it touches. `advance` plans what was marked, and returns the
//! requests that there is room for.

mod cluster;
mod group;
mod intake;
mod message;
#[cfg(test)]
mod model;
mod pace;
mod policy_status;
mod report;
mod target;
mod writes;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use capi_label_sync_access::{Failure, Watched};
use capi_label_sync_api::report::Reporter;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{Name, Namespace, ResourceVersion, Uid};
use capi_label_sync_plan::{Installation, Inventory, Kind};
use cluster::ClusterState;
use jiff::Timestamp;
pub(crate) use message::{Action, ClusterKey, Done, Epoch, Feed, Input, Request};
use message::{GroupKey, Member};
use pace::Floors;
use policy_status::PolicyStatuses;

use crate::Settings;

/// Requests to the management cluster that may be under way at once, over all Clusters.
const MANAGEMENT_SLOTS: usize = 64;

type ObjectKey = (Namespace, Name);

pub(crate) struct Engine {
    settings: Settings,
    reporter: Reporter,
    inventory: Inventory,
    reports: HashMap<ObjectKey, Report>,
    /// The reports deleted last, whose writes may still be answered.
    buried: VecDeque<Uid>,
    /// The kubeconfig Secrets.
    secrets: HashMap<ObjectKey, ResourceVersion>,
    /// Nothing is planned until each of these has been listed once.
    cold: BTreeSet<Feed>,
    /// For each list under way, the objects that it has not shown yet.
    unlisted: BTreeMap<Feed, BTreeSet<ObjectKey>>,
    floors: Floors,
    control_plane_kinds: BTreeSet<Kind>,
    clusters: BTreeMap<ClusterKey, ClusterState>,
    /// Clusters whose groups or policies changed.
    stale: BTreeSet<ClusterKey>,
    policies: PolicyStatuses,
    epochs: Epoch,
    actions: Vec<Action>,
}

/// What a Cluster's state needs of the engine for one step.
struct Env<'a> {
    now: Timestamp,
    settings: &'a Settings,
    reporter: &'a Reporter,
    inventory: &'a Inventory,
    reports: &'a HashMap<ObjectKey, Report>,
    policies: &'a mut PolicyStatuses,
    actions: &'a mut Vec<Action>,
}

fn later(now: Timestamp, wait: Duration) -> Timestamp {
    now.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl Engine {
    /// `feeds` are the watches that must be listed before anything is written.
    pub(crate) fn new(settings: Settings, management_cluster: Uid, feeds: BTreeSet<Feed>) -> Self {
        let global_policy_namespace = settings.global_policy_namespace.clone();
        Self {
            reporter: settings.reporter(&management_cluster),
            inventory: Inventory::new(Installation { global_policy_namespace, management_cluster }),
            settings,
            reports: HashMap::new(),
            buried: VecDeque::new(),
            secrets: HashMap::new(),
            cold: feeds,
            unlisted: BTreeMap::new(),
            floors: Floors::default(),
            control_plane_kinds: BTreeSet::new(),
            clusters: BTreeMap::new(),
            stale: BTreeSet::new(),
            policies: PolicyStatuses::default(),
            epochs: 0,
            actions: Vec::new(),
        }
    }

    pub(crate) fn is_warm(&self) -> bool {
        self.cold.is_empty()
    }

    pub(crate) fn handle(&mut self, input: Input, now: Timestamp) {
        match input {
            Input::Object(kind, namespace, event) => self.on_object(&kind, namespace.as_ref(), event, now),
            Input::Report(event) => self.on_report(event),
            Input::Secret(event) => self.on_secret(event),
            Input::Node(key, epoch, event) => {
                if let Some(cluster) = self.clusters.get_mut(&key).filter(|cluster| cluster.link == epoch) {
                    cluster.on_node(event, &self.inventory);
                }
            }
            Input::Done(key, epoch, done) => self.on_done(&key, epoch, done, now),
            Input::PolicyStatusWritten(namespace, name, result) => {
                self.policies.written(&(namespace, name), result.is_ok(), now);
                if let Ok(policy) = result {
                    self.wrote(capi_label_sync_plan::Object::NodeLabelPolicy(policy), now);
                }
            }
        }
    }

    /// A cluster's state beside the rest of the engine.
    fn split(&mut self, now: Timestamp) -> (&mut BTreeMap<ClusterKey, ClusterState>, Env<'_>) {
        let Self { settings, reporter, inventory, reports, policies, actions, clusters, .. } = self;
        (clusters, Env { now, settings, reporter, inventory, reports, policies, actions })
    }

    pub(crate) fn advance(&mut self, now: Timestamp) -> Vec<Action> {
        if !self.is_warm() {
            return Vec::new();
        }
        if !self.stale.is_empty() {
            self.refresh(now);
        }
        let (clusters, mut env) = self.split(now);
        let mut free =
            MANAGEMENT_SLOTS.saturating_sub(clusters.values().map(ClusterState::management_load).sum());
        for cluster in clusters.values_mut() {
            cluster.replan(&mut env);
            cluster.write_nodes(&mut env);
        }
        // The least loaded Cluster goes first, so that a small change doesn't queue behind a large one.
        let mut waiting: Vec<_> =
            clusters.values_mut().filter(|cluster| cluster.has_management_work()).collect();
        while free > 0
            && let Some((at, _)) =
                waiting.iter().enumerate().min_by_key(|(_, cluster)| cluster.management_load())
        {
            if waiting.get_mut(at).is_some_and(|cluster| cluster.start_management_request(&mut env)) {
                free -= 1;
            } else {
                waiting.swap_remove(at);
            }
        }
        self.policies.publish(&self.clusters, &self.inventory, &self.settings, now, &mut self.actions);
        std::mem::take(&mut self.actions)
    }

    /// When `advance` next has something to do if no input comes.
    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let clusters = self.clusters.values().filter_map(ClusterState::wake_at);
        clusters.chain(self.policies.wake_at()).min().filter(|_| self.is_warm())
    }

    fn next_epoch(&mut self) -> Epoch {
        self.epochs += 1;
        self.epochs
    }

    /// Brings the state of each stale Cluster in line with the inventory.
    fn refresh(&mut self, now: Timestamp) {
        for key in std::mem::take(&mut self.stale) {
            let in_reach = self.settings.namespace.as_ref().is_none_or(|only| *only == key.namespace);
            let uid = self
                .inventory
                .cluster(&key.namespace, &key.name)
                .filter(|_| in_reach)
                .map(|c| c.meta.uid.clone());
            if self.clusters.get(&key).is_some_and(|state| Some(&state.uid) != uid.as_ref()) {
                self.clusters.remove(&key);
                self.actions.push(Action::Disconnect(key.clone()));
                self.policies.touch();
            }
            let Some(uid) = uid else { continue };
            if !self.clusters.contains_key(&key) {
                let epoch = self.next_epoch();
                self.clusters.insert(key.clone(), ClusterState::new(key.clone(), uid, epoch));
                self.actions.push(Action::Connect(key.clone(), epoch));
            }
            let (clusters, mut env) = self.split(now);
            if let Some(cluster) = clusters.get_mut(&key) {
                cluster.refresh(&mut env);
            }
        }
        let kinds = self.inventory.control_plane_kinds();
        let old = std::mem::replace(&mut self.control_plane_kinds, kinds.clone());
        self.actions.extend(kinds.difference(&old).cloned().map(Action::Watch));
        for kind in old.difference(&kinds) {
            // What is no longer watched would go stale, so it is forgotten as by an empty list.
            let namespace = self.settings.namespace.clone();
            self.on_object(kind, namespace.as_ref(), Watched::Listing, now);
            self.on_object(kind, namespace.as_ref(), Watched::Listed, now);
            self.actions.push(Action::Unwatch(kind.clone()));
        }
    }

    fn on_done(&mut self, key: &ClusterKey, epoch: Epoch, done: Done, now: Timestamp) {
        let (clusters, mut env) = self.split(now);
        let Some(cluster) = clusters.get_mut(key).filter(|cluster| cluster.epoch == epoch) else { return };
        let machine = match done {
            Done::WriteMachine(member, result) => cluster.machine_written(&member, result, &env),
            Done::ReadMachine(member, result) => cluster.machine_read(&member, result, &env),
            Done::WriteNode(member, result) => return cluster.node_written(&member, result, &env),
            Done::Confirm(group, result) => return cluster.confirmed(&group, result, &env),
            Done::WriteReport(group, result) => {
                cluster.report_written(&group, result.as_ref().map_err(|failure| *failure), &mut env);
                match result {
                    Ok(report) => self.wrote_report(report),
                    Err(Failure::NotFound) => {
                        drop(self.reports.remove(&(key.namespace.clone(), report::name(&group))));
                    }
                    Err(_) => {}
                }
                return;
            }
        };
        if let Some(machine) = machine {
            self.wrote(capi_label_sync_plan::Object::Machine(machine), now);
        }
    }
}
