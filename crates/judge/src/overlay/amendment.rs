//! One object's edit, made in an Inventory.
//!
//! Only what differs between the two sides is carried over. The Inventory's copy knows more than a manifest does,
//! such as its owners and field managers, and may be in another API version.

use std::collections::BTreeMap;

use capi_label_sync_api::{
    Name, Namespace, names,
    view::{Cluster, CoreExtras, Group, HealthCheck, Machine, Policy},
};
use capi_label_sync_plan::{self as plan, Inventory};

use crate::{
    group::Sort,
    object::{Kind, Object},
    sides::Sides,
    topology::Slot,
};

pub enum Amendment {
    Delete(plan::Kind, Namespace, Name),
    Policy(Box<Policy>),
    HealthCheck(Box<HealthCheck>),
    Cluster(Box<Sides<Cluster>>),
    Machine(Box<Sides<Machine>>),
    Group(plan::Kind, Box<Sides<Group>>),
    /// What core does to the group that it made for this slot. With `None` it deletes it.
    Topology {
        cluster: (Namespace, Name),
        slot: Slot,
        groups: Option<Box<Sides<Group>>>,
        backlog: Backlog,
    },
}

/// Earlier edits of a topology that core has yet to pass on, because the Cluster is paused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backlog {
    None,
    Possible,
}

/// `None` for what no plan reads.
pub fn kind_of(object: &Object, sort: Option<Sort>) -> Option<plan::Kind> {
    Some(match object.kind {
        Kind::Cluster => plan::Kind::Cluster,
        Kind::MachineDeployment => plan::Kind::MachineDeployment,
        Kind::MachineSet => plan::Kind::MachineSet,
        Kind::MachinePool => plan::Kind::MachinePool,
        Kind::Machine => plan::Kind::Machine,
        Kind::HealthCheck => plan::Kind::MachineHealthCheck,
        Kind::Policy => plan::Kind::NodeLabelPolicy,
        _ if sort.is_some() => plan::Kind::control_plane(&object.id.group, &object.id.kind),
        _ => return None,
    })
}

impl Amendment {
    pub fn apply(&self, inventory: &mut Inventory) {
        match self {
            Self::Delete(kind, namespace, name) => inventory.remove(kind, namespace, name),
            Self::Policy(policy) => inventory.put(plan::Object::NodeLabelPolicy(Policy::clone(policy))),
            Self::HealthCheck(check) => {
                inventory.put(plan::Object::MachineHealthCheck(HealthCheck::clone(check)));
            }
            Self::Cluster(sides) => amend_cluster(sides.as_ref().as_ref(), inventory),
            Self::Machine(sides) => amend_machine(sides.as_ref().as_ref(), inventory),
            Self::Group(kind, sides) => {
                let meta = &sides.new.meta;
                let Some(mut group) = inventory.group(kind, &meta.namespace, &meta.name).cloned() else {
                    return;
                };
                amend_metadata(sides.as_ref().as_ref(), &mut group);
                if sides.old.template != sides.new.template {
                    group.template = sides.new.template.clone();
                }
                if sides.old.selector != sides.new.selector {
                    group.selector = sides.new.selector.clone();
                }
                inventory.put(as_object(kind, group));
            }
            Self::Topology { cluster, slot, groups, backlog } => {
                let Some((kind, mut group)) = made_for(inventory, cluster, slot) else { return };
                let Some(groups) = groups else {
                    return inventory.remove(&kind, &cluster.0, &group.meta.name);
                };
                if *backlog == Backlog::Possible {
                    let shaped = as_last_shaped(&group);
                    amend_metadata(Sides { old: &shaped, new: &groups.old }, &mut group);
                }
                amend_metadata(groups.as_ref().as_ref(), &mut group);
                inventory.put(as_object(&kind, group));
            }
        }
    }
}

fn follow<K: Ord + Clone, V: PartialEq + Clone>(maps: Sides<&BTreeMap<K, V>>, target: &mut BTreeMap<K, V>) {
    plan::forecast::follow(maps.old, maps.new, target);
}

fn follow_extras(extras: Sides<&CoreExtras>, target: &mut CoreExtras) {
    follow(extras.map(|it| &it.annotations), &mut target.annotations);
    follow(extras.map(|it| &it.taints), &mut target.taints);
}

fn amend_cluster(sides: Sides<&Cluster>, inventory: &mut Inventory) {
    let meta = &sides.new.meta;
    let Some(mut cluster) = inventory.cluster(&meta.namespace, &meta.name).cloned() else { return };
    follow(sides.map(|it| &it.meta.labels), &mut cluster.meta.labels);
    cluster.paused = sides.new.paused;
    inventory.put(plan::Object::Cluster(cluster));
}

fn amend_machine(sides: Sides<&Machine>, inventory: &mut Inventory) {
    let meta = &sides.new.meta;
    let Some(mut machine) = inventory.machine(&meta.namespace, &meta.name).cloned() else { return };
    follow(sides.map(|it| &it.meta.labels), &mut machine.meta.labels);
    follow_extras(sides.map(|it| &it.core_extras), &mut machine.core_extras);
    machine.paused = sides.new.paused;
    inventory.put(plan::Object::Machine(machine));
}

fn amend_metadata(sides: Sides<&Group>, group: &mut Group) {
    follow(sides.map(|it| &it.meta.labels), &mut group.meta.labels);
    follow(sides.map(|it| &it.meta.annotations), &mut group.meta.annotations);
    follow(sides.map(|it| &it.template_labels.valid), &mut group.template_labels.valid);
    follow_extras(sides.map(|it| &it.template_extras), &mut group.template_extras);
}

/// A topology writes one map to both a group and its template. A label on just one is someone else's.
fn as_last_shaped(group: &Group) -> Group {
    let mut shaped = Group::default();
    shaped.meta.labels = group.meta.labels.clone();
    shaped.meta.labels.retain(|key, _| group.template_labels.valid.contains_key(key));
    shaped.template_labels.valid = shaped.meta.labels.clone();
    shaped.template_extras = group.template_extras.clone();
    shaped
}

fn as_object(kind: &plan::Kind, group: Group) -> plan::Object {
    match kind {
        plan::Kind::MachineDeployment => plan::Object::MachineDeployment(group),
        plan::Kind::MachineSet => plan::Object::MachineSet(group),
        plan::Kind::MachinePool => plan::Object::MachinePool(group),
        _ => plan::Object::ControlPlane(group),
    }
}

fn made_for(
    inventory: &Inventory,
    (namespace, cluster): &(Namespace, Name),
    slot: &Slot,
) -> Option<(plan::Kind, Group)> {
    let (kind, label, name) = match slot {
        Slot::Infrastructure => return None,
        Slot::ControlPlane => {
            let reference = inventory.cluster(namespace, cluster)?.control_plane.as_ref()?;
            let kind = plan::Kind::control_plane(&reference.api_group, &reference.kind);
            let group = inventory.group(&kind, namespace, &reference.name)?.clone();
            return Some((kind, group));
        }
        Slot::Deployment(name) => (plan::Kind::MachineDeployment, &names::TOPOLOGY_DEPLOYMENT_NAME, name),
        Slot::Pool(name) => (plan::Kind::MachinePool, &names::TOPOLOGY_POOL_NAME, name),
    };
    let ids = inventory.groups(namespace, cluster);
    let mut groups = ids.iter().filter_map(|id| inventory.group(&kind, namespace, &id.name));
    let group = groups.find(|it| {
        it.cluster == *cluster && it.meta.labels.get(label).is_some_and(|own| own.as_str() == name)
    })?;
    Some((kind, group.clone()))
}
