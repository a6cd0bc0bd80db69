//! Leaving for good: the writes after which a Machine and its Node have nothing of ours.
//!
//! Labels go from the Machine, then from the Node, and the record goes last. Stopping at any point loses
//! nothing: both `release` and the controller can carry on from there.

mod forecast;

use std::collections::BTreeSet;

use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, TaintId, names};
use jiff::Timestamp;

use crate::head_start::{after, core_copies};
use crate::leads::may_be_ahead;
use crate::member::Extra;
use crate::refusal::{forbidden, is_anothers_cloud_label, is_cloud_label, is_control_plane_role};
use crate::{Context, Edit, Field, GroupPlan, Issue, MachineChange, Member, NodeChange, NodeLookup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseMode {
    TakeBack,
    KeepLabels,
}

/// The next step for one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReleaseStep {
    Machine(MachineChange),
    Node(NodeChange),
    /// Core has its head start until then.
    Wait(Timestamp),
    /// The Node is right. The record and the field manager's claims can go, with every label left in place.
    Forget(Vec<Leftover>),
    /// Nothing may be written, and the record stays.
    Blocked(Issue),
}

/// Something that stays on a Node with nobody to look after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leftover {
    TemplateLabel(LabelKey),
    SelectorLabel(LabelKey),
    /// A taint that only the controller would have lifted.
    Hold(TaintId),
}

/// Whether there is anything of ours on a Machine.
pub fn is_ours(machine: &Machine) -> bool {
    !machine.claimed_labels.is_empty() || !machine.record.as_ref().is_ok_and(Record::is_empty)
}

/// Of `context`, this reads the time, the head start, the Machine's clock, the pool's record and the leads.
pub fn release(
    group: &GroupPlan,
    member: Member<'_>,
    node: NodeLookup<'_>,
    context: &Context<'_>,
    mode: ReleaseMode,
) -> ReleaseStep {
    let machine = member.machine();
    let record = context.whole_record_of(machine, node.node());
    let step = match (record.as_deref(), obstacle(group, machine, node)) {
        (Ok(record), None) => {
            return Leaving { group, machine, node: node.node(), record, mode }.step(context);
        }
        (_, Some(issue)) => ReleaseStep::Blocked(issue),
        (Err(cause), None) => ReleaseStep::Blocked(Issue::UnreadableRecord(*cause)),
    };
    let may_lead = |machine| context.leads.entries.keys().any(|lead| may_be_ahead(lead, machine, node));
    let has_ours = machine.map_or(!record.is_ok_and(|it| it.is_empty()), |it| is_ours(it) || may_lead(it));
    if has_ours { step } else { ReleaseStep::Forget(Vec::new()) }
}

/// What keeps `release` from writing a member.
#[doc(hidden)]
pub fn obstacle(group: &GroupPlan, machine: Option<&Machine>, node: NodeLookup<'_>) -> Option<Issue> {
    let paused = group.paused_for(machine);
    // Policies don't matter here. Selectors do.
    let mut unreadable = group.inputs.unreadable.iter().cloned();
    let selector = unreadable.find(|(kind, ..)| *kind == crate::Kind::MachineHealthCheck);
    let unknown = selector.map(|(kind, namespace, name)| Issue::UnreadableInput { kind, namespace, name });
    paused.map(Issue::Paused).or(unknown).or(match node {
        NodeLookup::Unknown(fault) => Some(Issue::Unreachable(fault.clone())),
        NodeLookup::Ambiguous => Some(Issue::AmbiguousProviderId),
        NodeLookup::Found(_) | NodeLookup::Absent => None,
    })
}

struct Leaving<'a> {
    group: &'a GroupPlan,
    machine: Option<&'a Machine>,
    node: Option<&'a Node>,
    record: &'a Record,
    mode: ReleaseMode,
}

impl Leaving<'_> {
    fn step(&self, context: &Context<'_>) -> ReleaseStep {
        if let Some(change) = self.machine.and_then(|machine| self.take_off_machine(machine)) {
            return ReleaseStep::Machine(change);
        }
        let Some(node) = self.node else { return ReleaseStep::Forget(Vec::new()) };
        let mut edits = self.label_edits(node);
        // A lagging core would put a removed label back, or remove a newly listed one that it hasn't seen.
        let raced = edits.iter().filter_map(|edit| match edit {
            Edit::Label(key, _) | Edit::Listed(key, _) if core_copies(self.machine, node, key) => Some(key),
            _ => None,
        });
        let changed = raced.filter_map(|key| Some(context.machine_clock?.since(key))).max();
        let due = changed.map(|since| after(since, context.head_start.or_default()));
        if let Some(due) = due.filter(|due| *due > context.now) {
            return ReleaseStep::Wait(due);
        }
        if self.mode == ReleaseMode::TakeBack {
            edits.extend(self.extra_edits(node));
            edits.extend(
                node.annotation(&names::RECEIPT).map(|_| Edit::Annotation(names::RECEIPT.clone(), None)),
            );
        }
        if edits.is_empty() {
            ReleaseStep::Forget(self.leftovers(node))
        } else {
            ReleaseStep::Node(NodeChange { edits })
        }
    }

    fn is_on_machine(&self, key: &LabelKey) -> bool {
        self.machine.is_some_and(|machine| machine.meta.labels.contains_key(key))
    }

    /// A selector never sees a key that isn't on a Machine.
    fn is_selected(&self, key: &LabelKey) -> bool {
        self.group.selector_keys.contains_key(key) && self.is_on_machine(key)
    }

    fn may_remove(&self, key: &LabelKey) -> bool {
        (is_removable(Field::Label, key) || is_cloud_label(key))
            && !self.group.template_has(self.machine, key)
            && !self.is_selected(key)
    }

    fn take_off_machine(&self, machine: &Machine) -> Option<MachineChange> {
        let is_claimed = |key: &LabelKey| {
            machine.claimed_labels.contains(key)
                || self.record.labels.get(key).is_some_and(|entry| entry.claimed)
        };
        let remove = machine.meta.labels.keys().filter(|key| is_claimed(key) && self.may_remove(key));
        let remove: Vec<_> = remove.cloned().collect();
        if remove.is_empty() || self.mode == ReleaseMode::KeepLabels {
            return None;
        }
        let mut record = self.record.clone();
        for key in &remove {
            let unrecorded = || Entry::new(SourceKind::Group, self.group.kind(), None);
            let entry = record.labels.entry(key.clone()).or_insert_with(unrecorded);
            entry.claimed = false;
            entry.leaving = true;
        }
        Some(MachineChange::Patch { remove, record })
    }

    fn label_edits(&self, node: &Node) -> Vec<Edit> {
        let mut edits = Vec::new();
        let receipt = Receipt::of(node).ok();
        for (key, entry) in &self.record.labels {
            if is_anothers_cloud_label(node, receipt.as_ref(), key) {
                continue;
            }
            // A removal that was under way is finished in either mode: nobody else would.
            let is_taken = self.mode == ReleaseMode::TakeBack || entry.leaving;
            let is_cores = self.is_on_machine(key) && core_copies(self.machine, node, key);
            if is_taken && !is_cores && self.may_remove(key) {
                edits.extend(node.labels.contains_key(key).then(|| Edit::Label(key.clone(), None)));
                edits.extend(node.core_list.contains(key).then(|| Edit::Listed(key.clone(), false)));
            }
        }
        // Core never lists a label that got there before it, and so would never remove it.
        let unlisted = node.labels.keys().filter(|key| {
            key.in_default_domain()
                && self.is_on_machine(key)
                && !node.core_list.contains(*key)
                && is_removable(Field::Label, key)
        });
        edits.extend(unlisted.map(|key| Edit::Listed(key.clone(), true)));
        edits
    }

    fn may_take<K: Extra>(&self, id: &K, node: &Node) -> bool {
        id.on(node).is_some()
            && is_removable(K::FIELD, id.key())
            && !id.is_cores(self.group, self.machine, Some(node))
    }

    fn extra_edits(&self, node: &Node) -> Vec<Edit> {
        let annotations = self.record.annotations.keys();
        let annotations = annotations.filter(|key| self.may_take(*key, node));
        let taints = self.record.taints.keys();
        let taints = taints.filter(|id| self.may_take(*id, node));
        let taints: BTreeSet<_> = taints.cloned().chain(self.holds(node)).collect();
        annotations
            .map(|key| Edit::Annotation(key.clone(), None))
            .chain(taints.into_iter().map(Edit::Untaint))
            .collect()
    }

    /// The startup gate, and the restart taints that we put there, which have a `timeAdded`.
    fn holds(&self, node: &Node) -> Vec<TaintId> {
        let restarts = self.record.restart_taints.keys().filter(|id| {
            node.taint(id).is_some_and(|taint| taint.time_added.is_some())
                && is_removable(Field::Taint, &id.key)
        });
        restarts.cloned().chain(node.is_gated().then(TaintId::gate)).collect()
    }

    fn leftovers(&self, node: &Node) -> Vec<Leftover> {
        let holds = self.holds(node).into_iter().map(Leftover::Hold);
        if self.mode == ReleaseMode::KeepLabels {
            return holds.collect();
        }
        let staying = self.record.labels.keys().filter(|key| node.labels.contains_key(*key));
        let labels = staying.filter_map(|key| {
            if self.group.template_has(self.machine, key) {
                (!core_copies(self.machine, node, key)).then(|| Leftover::TemplateLabel(key.clone()))
            } else {
                self.is_selected(key).then(|| Leftover::SelectorLabel(key.clone()))
            }
        });
        labels.chain(holds).collect()
    }
}

/// A tenant can edit a record, so it is no licence to remove what we would never have written.
fn is_removable(field: Field, key: &LabelKey) -> bool {
    forbidden(field, key, true).is_none() && (field == Field::Annotation || !is_control_plane_role(key))
}
