//! What core does with an edited template: it passes it to the MachineSets, the Machines and then the Nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use capi_label_sync_api::view::{Group, Machine, Node, NodeTaint};
use capi_label_sync_api::{LabelKey, Labels, Taint};

use crate::head_start::{core_copies, core_copies_annotation};
use crate::member::Extra;
use crate::refusal::forbidden;
use crate::{Field, GroupPlan, Refusal};

/// What core does for MachineSets that are on an older template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OlderSets {
    /// From v1.12.
    Updated,
    LeftAlone,
}

impl OlderSets {
    fn reaches(self, set: &Group, group: &Group) -> bool {
        self == Self::Updated || set.template == group.template
    }
}

/// Each key that `new` has another value for than `old`. `None` is one that went.
fn changed<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>)> {
    let set = new.iter().filter(|(key, value)| old.get(key) != Some(value));
    let gone = old.keys().filter(|key| !new.contains_key(key));
    set.map(|(key, value)| (key, Some(value))).chain(gone.map(|key| (key, None)))
}

/// Makes in `target` the edit that leads from `old` to `new`.
pub fn follow<K: Ord + Clone, V: PartialEq + Clone>(
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    target: &mut BTreeMap<K, V>,
) {
    for (key, value) in changed(old, new) {
        match value {
            Some(value) => target.insert(key.clone(), value.clone()),
            None => target.remove(key),
        };
    }
}

/// Core puts labels of its own on MachineSets and Machines too.
fn is_from_a_template(key: &LabelKey) -> bool {
    forbidden(Field::Label, key, true) != Some(Refusal::OwnedByClusterApi)
}

/// A pause may have held earlier edits back, so all ends up as the template is, and not just what this edit changes.
pub(super) fn update_sets(edited: &mut GroupPlan, older_sets: OlderSets) {
    let Some((_, group)) = &edited.inputs.group else { return };
    for set in edited.inputs.sets.iter_mut().filter(|set| older_sets.reaches(set, group)) {
        let labels = &mut Arc::make_mut(set).template_labels.valid;
        labels.retain(|key, _| !is_from_a_template(key));
        labels.extend(group.template_labels.valid.clone());
    }
}

pub(super) fn update_machine(
    live: &GroupPlan,
    edited: &GroupPlan,
    older_sets: OlderSets,
    machine: &mut Machine,
) {
    let Some(new) = edited.group() else { return };
    let is_reached = edited
        .set_of(machine)
        .is_none_or(|set| set.selector.matches(&machine.meta.labels) && older_sets.reaches(set, new));
    let Some(old) = live.set_of(machine).or(live.group()).filter(|_| is_reached) else { return };
    update_labels(&old.template_labels.valid, &new.template_labels.valid, machine);

    // Nothing says which of a Machine's annotations and taints are from a template.
    let extras = &mut machine.core_extras;
    follow(&old.template_extras.annotations, &new.template_extras.annotations, &mut extras.annotations);
    follow(&old.template_extras.taints, &new.template_extras.taints, &mut extras.taints);
    if live.paused().is_some() {
        extras.annotations.extend(new.template_extras.annotations.clone());
        extras.taints.extend(new.template_extras.taints.clone());
    }
}

fn update_labels(old: &Labels, new: &Labels, machine: &mut Machine) {
    let given = old.keys().chain(&machine.core_labels).filter(|key| is_from_a_template(key));
    let dropped: Vec<_> = given.filter(|key| !new.contains_key(*key)).cloned().collect();
    for key in dropped {
        machine.core_labels.remove(&key);
        if !machine.claimed_labels.contains(&key) {
            machine.meta.labels.remove(&key);
        }
    }
    for (key, value) in new {
        // Core forces its value, which ends our claim to any other.
        if machine.meta.labels.insert(key.clone(), value.clone()).as_ref() != Some(value) {
            machine.claimed_labels.remove(key);
        }
        machine.core_labels.insert(key.clone());
    }
}

/// Core's answer to a Machine's change from `old` to `new`. It removes only what it has listed.
pub(super) fn update_node(old: &Machine, new: &Machine, node: &mut Node) {
    for (key, value) in changed(&old.meta.labels, &new.meta.labels) {
        match value {
            Some(value) if core_copies(Some(new), node, key) => {
                node.labels.insert(key.clone(), value.clone());
                node.core_list.insert(key.clone());
            }
            None if node.core_list.remove(key) => drop(node.labels.remove(key)),
            _ => {}
        }
    }
    for (key, value) in changed(&old.core_extras.annotations, &new.core_extras.annotations) {
        match value {
            Some(value) if core_copies_annotation(Some(node), key) => {
                node.annotations.insert(key.as_str().into(), value.clone());
            }
            None if key.is_listed(node) => drop(node.annotations.remove(key.as_str())),
            _ => {}
        }
    }
    for (id, value) in changed(&old.core_extras.taints, &new.core_extras.taints) {
        if value.is_some() || id.is_listed(node) {
            node.taints.retain(|taint| !taint.is(id));
        }
        if let Some(value) = value {
            let taint = Taint { key: id.key.clone(), value: value.clone(), effect: id.effect };
            node.taints.push(NodeTaint::new(&taint, None));
        }
    }
}
