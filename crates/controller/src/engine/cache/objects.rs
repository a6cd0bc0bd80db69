//! The objects that plans are made from.

use std::collections::BTreeMap;

use capi_label_sync_access::{Seen, Watched};
use capi_label_sync_api::report::PolicyCrd;
use capi_label_sync_api::view::{Machine, Meta, Policy};
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::{Installation, Inventory, Kind, Object};

use super::feed::{FeedState, Update};
use crate::engine::ids::ClusterKey;

/// What a new, changed or deleted object touches.
#[derive(Debug, PartialEq, Eq)]
pub enum ObjectChange {
    /// The inventory has what became of it.
    Machine { namespace: Namespace, name: Name, old: Option<Box<Machine>> },
    /// A Cluster or one of its groups.
    Cluster(ClusterKey),
    /// Something that any Cluster in the namespace may depend on.
    Namespace(Namespace),
    /// A policy in this namespace.
    Policy(Namespace),
    /// A policy, in nothing that a plan reads.
    PolicyStatus,
    /// This policy is gone. `Policy` says whom that touches.
    PolicyDeleted(Box<Policy>),
}

pub struct Objects {
    inventory: Inventory,
    /// By kind, and by namespace for a watch that has only one.
    feeds: BTreeMap<(Kind, Option<Namespace>), FeedState>,
}

impl Objects {
    pub fn new(installation: Installation) -> Self {
        Self { inventory: Inventory::new(installation), feeds: BTreeMap::new() }
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    pub fn set_policy_crd(&mut self, crd: PolicyCrd) {
        self.inventory.set_policy_crd(crd);
    }

    /// From the watch of `kind` in the namespace `only`, or in all.
    pub fn take_event(
        &mut self,
        kind: &Kind,
        only: Option<&Namespace>,
        event: Watched<Object>,
    ) -> Vec<ObjectChange> {
        let known = || {
            let all = self.inventory.names(kind).into_iter();
            all.filter(|(namespace, _)| only.is_none_or(|only| only == namespace)).collect()
        };
        let updates = self.feeds.entry((kind.clone(), only.cloned())).or_default().updates(event, known);
        let mut changes = Vec::new();
        for update in updates {
            match update {
                Update::Present(Seen { view: Some(object), .. }) => changes.extend(self.put(object)),
                Update::Present(Seen { namespace, name, .. }) => {
                    changes.extend(self.put_unreadable(kind, &namespace, &name));
                }
                Update::Gone((namespace, name)) => {
                    changes.extend(self.touched_by(kind, &namespace, &name));
                    if *kind == Kind::NodeLabelPolicy {
                        let last = self.inventory.policy(&namespace, &name).cloned();
                        changes.extend(last.map(|policy| ObjectChange::PolicyDeleted(Box::new(policy))));
                    }
                    self.inventory.remove(kind, &namespace, &name);
                }
            }
        }
        changes
    }

    /// The answer to a write or a live read of a Machine or a policy, unless the watch is further already.
    pub fn take_answer(&mut self, object: Object) -> Vec<ObjectChange> {
        let Meta { namespace, name, uid, resource_version, .. } = object.meta();
        let known = match &object {
            Object::Machine(_) => self.inventory.machine(namespace, name).map(|machine| &machine.meta),
            _ => self.inventory.policy(namespace, name).map(|policy| &policy.meta),
        };
        let is_newer =
            known.is_some_and(|known| known.uid == *uid && known.resource_version.precedes(resource_version));
        if !is_newer {
            return Vec::new();
        }
        for only in [Some(namespace.clone()), None] {
            if let Some(feed) = self.feeds.get_mut(&(object.kind(), only)) {
                feed.raise_floor(object.meta());
            }
        }
        self.put(object)
    }

    fn put(&mut self, object: Object) -> Vec<ObjectChange> {
        let kind = object.kind();
        // The watch repeats the answer to each of our writes.
        if self.inventory.knows(&object) {
            // Only a Machine is known with its resourceVersion. The others may have a new one, or a new status.
            if kind != Kind::Machine {
                self.inventory.put(object);
            }
            return Vec::from_iter((kind == Kind::NodeLabelPolicy).then_some(ObjectChange::PolicyStatus));
        }
        let namespace = object.meta().namespace.clone();
        let name = object.meta().name.clone();
        let mut changes = Vec::from_iter(self.touched_by(&kind, &namespace, &name));
        self.inventory.put(object);
        // A group may be new, or have moved to another Cluster.
        if matches!(kind, Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool) {
            changes.extend(self.touched_by(&kind, &namespace, &name));
        }
        changes
    }

    fn put_unreadable(&mut self, kind: &Kind, namespace: &Namespace, name: &Name) -> Option<ObjectChange> {
        if self.inventory.is_unreadable(kind, namespace, name) {
            return None;
        }
        tracing::warn!(%kind, %namespace, %name, "this object can't be decoded, so what depends on it is left as it is");
        let change = self.touched_by(kind, namespace, name);
        self.inventory.put_unreadable(kind, namespace, name);
        change
    }

    /// What depends on an object, as the inventory has it now.
    fn touched_by(&self, kind: &Kind, namespace: &Namespace, name: &Name) -> Option<ObjectChange> {
        Some(match kind {
            Kind::Machine => ObjectChange::Machine {
                namespace: namespace.clone(),
                name: name.clone(),
                old: self.inventory.machine(namespace, name).cloned().map(Box::new),
            },
            Kind::Cluster => ObjectChange::Cluster(ClusterKey::new(namespace, name)),
            Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => {
                let group = self.inventory.group(kind, namespace, name)?;
                ObjectChange::Cluster(ClusterKey::new(namespace, &group.cluster))
            }
            Kind::ControlPlane { .. } | Kind::MachineHealthCheck => {
                ObjectChange::Namespace(namespace.clone())
            }
            Kind::NodeLabelPolicy => ObjectChange::Policy(namespace.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{cluster_key, group, machine, meta, namespace, policy, put};

    fn take(objects: &mut Objects, object: Object) -> Vec<ObjectChange> {
        objects.take_event(&object.kind(), None, put(object))
    }

    fn machine_at(version: u32) -> Object {
        Object::Machine(machine("c", "m", version))
    }

    fn policy_at(version: u32) -> Object {
        let Object::NodeLabelPolicy(mut policy) = policy("p", &json!({})) else { unreachable!() };
        policy.meta.resource_version = version.to_string().as_str().into();
        Object::NodeLabelPolicy(policy)
    }

    #[test]
    fn a_late_event_is_dropped_whichever_other_watch_has_listed_meanwhile() {
        let global = Namespace::from("system");
        for object_at in [machine_at, policy_at] {
            let kind = object_at(1).kind();
            let other_kinds = Kind::FIXED.iter().filter(|other| **other != kind).map(|other| (other, None));
            for (other, only) in other_kinds.chain([(&Kind::NodeLabelPolicy, Some(&global))]) {
                let mut objects = Objects::new(Installation::default());
                objects.take_event(&kind, Some(&namespace()), put(object_at(1)));
                assert_eq!(objects.take_answer(object_at(3)).len(), 1);
                objects.take_event(other, only, Watched::Listing);
                objects.take_event(other, only, Watched::Listed);
                let late = objects.take_event(&kind, Some(&namespace()), put(object_at(2)));
                assert_eq!(late, [], "a {kind} after a list of {other}");
            }
        }
    }

    #[test]
    fn an_answer_is_dropped_when_the_watch_is_further_or_the_object_is_gone() {
        let mut objects = Objects::new(Installation::default());
        assert_eq!(objects.take_answer(machine_at(2)), []);
        take(&mut objects, machine_at(3));
        assert_eq!(objects.take_answer(machine_at(2)), []);
        assert!(objects.inventory().knows(&machine_at(3)));
    }

    #[test]
    fn a_group_touches_the_cluster_that_it_left_too_and_a_repeat_touches_nothing() {
        let mut objects = Objects::new(Installation::default());
        let set_in = |cluster| Object::MachineSet(group("MachineSet", cluster, &meta("set", None)));
        let touched = |cluster| ObjectChange::Cluster(cluster_key(cluster));
        assert_eq!(take(&mut objects, set_in("a")), [touched("a")]);
        assert_eq!(take(&mut objects, set_in("a")), []);
        assert_eq!(take(&mut objects, set_in("b")), [touched("a"), touched("b")]);
    }
}
