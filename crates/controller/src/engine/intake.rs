//! Takes the management cluster's watch events into the indexes, and marks what each one touches.

use std::collections::BTreeSet;

use capi_label_sync_access::{SECRET_SUFFIXES, Seen, Watched};
use capi_label_sync_api::view::{Machine, Meta, Report};
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::{Kind, Object};
use jiff::Timestamp;

use super::{Action, ClusterKey, Engine, Feed, ObjectKey};

/// What became of one object.
enum Update<T> {
    Present(Seen<T>),
    Gone(ObjectKey),
}

impl Engine {
    /// Turns a list into the same updates as a watch. `known` gives the objects that the feed has shown so far.
    fn updates<T>(
        &mut self,
        feed: Feed,
        event: Watched<T>,
        known: impl FnOnce(&Self) -> BTreeSet<ObjectKey>,
    ) -> Vec<Update<T>> {
        match event {
            Watched::Listing => {
                // After a restore of etcd, the versions that we wrote may never come.
                if matches!(feed, Feed::Objects(Kind::Machine | Kind::NodeLabelPolicy, _) | Feed::Reports) {
                    self.floors = super::Floors::default();
                }
                let known = known(self);
                self.unlisted.insert(feed, known);
                Vec::new()
            }
            Watched::Listed => {
                self.cold.remove(&feed);
                self.unlisted.remove(&feed).into_iter().flatten().map(Update::Gone).collect()
            }
            Watched::Put(seen) => {
                if let Some(unlisted) = self.unlisted.get_mut(&feed) {
                    unlisted.remove(&(seen.namespace.clone(), seen.name.clone()));
                }
                Vec::from_iter(
                    self.floors.admit(&seen.uid, &seen.resource_version).then_some(Update::Present(seen)),
                )
            }
            Watched::Deleted(seen) => {
                self.floors.forget(&seen.uid);
                vec![Update::Gone((seen.namespace, seen.name))]
            }
            // What is known stands. Nothing is removed on its word alone: that takes a live read.
            Watched::Failed(_) => Vec::new(),
        }
    }

    pub(super) fn on_object(
        &mut self,
        kind: &Kind,
        only: Option<&Namespace>,
        event: Watched<Object>,
        now: Timestamp,
    ) {
        let known = |engine: &Self| {
            engine
                .inventory
                .names(kind)
                .into_iter()
                .filter(|(namespace, _)| only.is_none_or(|only| only == namespace))
                .collect()
        };
        for update in self.updates(Feed::Objects(kind.clone(), only.cloned()), event, known) {
            match update {
                Update::Present(Seen { view: Some(object), .. }) => self.put(object, now),
                Update::Present(Seen { namespace, name, .. }) => {
                    if !self.inventory.is_unreadable(kind, &namespace, &name) {
                        tracing::warn!(%kind, %namespace, %name, "this object can't be decoded, so what depends on it is left as it is");
                        self.touch(kind, &namespace, &name, now);
                        self.inventory.put_unreadable(kind, &namespace, &name);
                    }
                }
                Update::Gone((namespace, name)) => {
                    self.touch(kind, &namespace, &name, now);
                    self.inventory.remove(kind, &namespace, &name);
                }
            }
        }
    }

    fn put(&mut self, object: Object, now: Timestamp) {
        let (kind, namespace, name) =
            (object.kind(), object.meta().namespace.clone(), object.meta().name.clone());
        if let Object::Machine(machine) = &object {
            // The watch repeats the answer to each of our writes.
            if self.inventory.machine(&namespace, &name) == Some(machine) {
                return;
            }
            self.machine_changed(&namespace, &name, Some(machine), now);
            return self.inventory.put(object);
        }
        let is_news = !self.inventory.knows(&object);
        if is_news {
            self.touch(&kind, &namespace, &name, now);
        }
        self.inventory.put(object);
        if is_news {
            self.touch(&kind, &namespace, &name, now);
        } else if kind == Kind::NodeLabelPolicy {
            self.policies.touch();
        }
    }

    /// Takes in the answer to a write or a live read, unless the watch is further already.
    pub(super) fn wrote(&mut self, object: Object, now: Timestamp) {
        let Meta { namespace, name, uid, resource_version, .. } = object.meta();
        let known = match &object {
            Object::Machine(_) => self.inventory.machine(namespace, name).map(|machine| &machine.meta),
            _ => self.inventory.policy(namespace, name).map(|policy| &policy.meta),
        };
        if known.is_some_and(|known| known.uid == *uid && known.resource_version.precedes(resource_version)) {
            self.floors.raise(uid, resource_version);
            self.put(object, now);
        }
    }

    /// Marks what depends on an object, as the inventory has it now.
    fn touch(&mut self, kind: &Kind, namespace: &Namespace, name: &Name, now: Timestamp) {
        let cluster = match kind {
            Kind::Machine => return self.machine_changed(namespace, name, None, now),
            Kind::Cluster => Some(name),
            Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
                self.inventory.group(kind, namespace, name).map(|group| &group.cluster)
            }
            Kind::ControlPlane { .. } | Kind::MachineHealthCheck => None,
            Kind::NodeLabelPolicy => {
                self.policies.touch();
                None
            }
        };
        if let Some(cluster) = cluster {
            self.stale.insert(ClusterKey::new(namespace, cluster));
        } else if !matches!(kind, Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool) {
            let is_global = *kind == Kind::NodeLabelPolicy
                && self.settings.global_policy_namespace.as_ref() == Some(namespace);
            self.stale
                .extend(self.clusters.keys().filter(|key| is_global || key.namespace == *namespace).cloned());
        }
    }

    /// Called before the inventory changes, so that it still has the old Machine.
    fn machine_changed(&mut self, namespace: &Namespace, name: &Name, new: Option<&Machine>, now: Timestamp) {
        let old = self.inventory.machine(namespace, name);
        let clusters: BTreeSet<_> =
            [old, new].into_iter().flatten().map(|machine| &machine.cluster).collect();
        for cluster in clusters {
            if let Some(state) = self.clusters.get_mut(&ClusterKey::new(namespace, cluster)) {
                state.on_machine(name, (old, new), &self.inventory, (now, self.settings.head_start));
            }
        }
    }

    pub(super) fn on_report(&mut self, event: Watched<Report>) {
        for update in self.updates(Feed::Reports, event, |engine| engine.reports.keys().cloned().collect()) {
            match update {
                Update::Present(Seen { view: Some(report), .. }) => self.put_report(report),
                // Its name stays taken, so the group's next write fails and says so.
                Update::Present(Seen { namespace, name, .. }) => {
                    tracing::warn!(%namespace, %name, "this NodeLabelReport can't be decoded. Delete it");
                }
                Update::Gone(key) => {
                    let Some(report) = self.reports.remove(&key) else { continue };
                    self.buried.push_front(report.meta.uid);
                    self.buried.truncate(super::MANAGEMENT_SLOTS);
                    if let Some(cluster) =
                        self.clusters.get_mut(&ClusterKey::new(&key.0, &report.spec.cluster_name))
                    {
                        cluster.on_report(&report.spec.group_id(), None);
                    }
                }
            }
        }
    }

    pub(super) fn wrote_report(&mut self, report: Report) {
        let Meta { namespace, name, uid, resource_version, .. } = &report.meta;
        let known = self.reports.get(&(namespace.clone(), name.clone()));
        // A report that isn't here has either yet to come through the watch, or come and gone.
        if known.map_or(!self.buried.contains(uid), |known| {
            known.meta.resource_version.precedes(resource_version)
        }) {
            self.floors.raise(uid, resource_version);
            self.put_report(report);
        }
    }

    fn put_report(&mut self, report: Report) {
        let key = (report.meta.namespace.clone(), report.meta.name.clone());
        let is_ours = key.1 == super::report::name(&report.spec.group_id());
        let cluster = self.clusters.get_mut(&ClusterKey::new(&key.0, &report.spec.cluster_name));
        if let Some(cluster) = cluster.filter(|_| is_ours) {
            cluster.on_report(&report.spec.group_id(), Some(&report));
        }
        self.reports.insert(key, report);
    }

    pub(super) fn on_secret(&mut self, event: Watched<()>) {
        for update in self.updates(Feed::Secrets, event, |engine| engine.secrets.keys().cloned().collect()) {
            let (key, version) = match update {
                Update::Present(seen) => ((seen.namespace, seen.name), Some(seen.resource_version)),
                Update::Gone(key) => (key, None),
            };
            if !key.1.as_str().ends_with("-kubeconfig") || self.secrets.get(&key) == version.as_ref() {
                continue;
            }
            for cluster in SECRET_SUFFIXES.iter().filter_map(|suffix| key.1.as_str().strip_suffix(suffix)) {
                let (cluster, epoch) = (ClusterKey::new(&key.0, &cluster.into()), self.next_epoch());
                if let Some(state) = self.clusters.get_mut(&cluster) {
                    state.link = epoch;
                    self.actions.push(Action::Connect(cluster, epoch));
                }
            }
            match version {
                Some(version) => self.secrets.insert(key, version),
                None => self.secrets.remove(&key),
            };
        }
    }
}
