//! The label edits that a Node needs, and which of them have to wait for its Machine or for core.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, LabelValue};

use super::context::Context;
use super::decide::{Decision, Decisions, Fate};
use super::draft::Draft;
use super::scene::{MAX_KEYS_FROM_NODE, Scene};
use super::{hold, lead};
use crate::head_start::{after, core_copies};
use crate::leads::Clearance;
use crate::refusal::{forbidden, is_cloud_label, is_control_plane_role};
use crate::{Edit, Field, HeadStart, Issue, Source};

/// A kubelet chooses how many labels its Node has.
const MAX_REPORTED_STRAYS: usize = 20;

pub(super) fn plan(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) {
    let Some(node) = scene.node.node() else { return };
    for (key, decision) in decisions {
        if is_cloud_label(key)
            && let Err(cause) = scene.receipt
        {
            draft.out_of_sync_holding_gate(Issue::UnreadableReceipt(cause));
            continue;
        }
        if decision.spares_node(scene, key) {
            note_conflict(scene, key, decision, draft);
            continue;
        }
        let differs = scene.machine.is_some() && scene.on_machine(key) != node.labels.get(key);
        draft.plan.sides_differ |= differs && decision.fate != Fate::Leave;
        let label =
            NodeLabel { scene, node, key, decision, core_copies: core_copies(scene.machine, node, key) };
        match &decision.fate {
            Fate::Give(value) | Fate::Follow(value) => label.carry(value, draft),
            Fate::Remove if node.labels.contains_key(key) => label.remove(draft),
            Fate::Unclaim if node.labels.contains_key(key) => {
                draft.defer_holding_gate(Edit::Label(key.clone(), None), Issue::Syncing);
            }
            Fate::Withdraw => label.withdraw(draft),
            Fate::Remove | Fate::Unclaim | Fate::Leave | Fate::Disown => {}
        }
    }
}

fn note_conflict(scene: &Scene<'_>, key: &LabelKey, decision: &Decision, draft: &mut Draft<'_>) {
    if let (Fate::Give(wanted) | Fate::Follow(wanted), Some(loser)) = (&decision.fate, &decision.source)
        && let Some(on_node) = scene.anothers_value(key).filter(|on_node| *on_node != wanted)
    {
        let values = Box::new([on_node.clone(), wanted.clone()]);
        draft.note(Issue::SetByAnother { key: key.clone(), loser: loser.clone(), values });
    }
}

pub(super) fn strays(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) {
    let Some(node) = scene.node.node() else { return };
    let is_stray = |key: &&LabelKey| {
        !decisions.contains_key(*key)
            && scene.group.in_scope(key)
            && !scene.offers.initial_labels.contains_key(*key)
            && !scene.offers.ignored.contains(*key)
            && !node.core_list.contains(*key)
            && !scene.group.selector_keys.contains_key(*key)
            && forbidden(Field::Label, key, false).is_none()
    };
    let (mut pruned, staying): (Vec<_>, Vec<_>) =
        node.labels.keys().filter(is_stray).partition(|key| scene.group.prunes(key));
    if !staying.is_empty() {
        draft.plan.outcome.node_with_strays = Some(node.name.clone());
    }
    for key in staying.into_iter().take(MAX_REPORTED_STRAYS) {
        draft.note(Issue::Stray(key.clone()));
    }
    if pruned.len() > MAX_KEYS_FROM_NODE {
        draft.out_of_sync_holding_gate(Issue::Syncing);
        // A kubelet can't set a restricted key, so it can't hide one behind a flood of its own.
        pruned.sort_by_key(|key| !key.is_restricted());
    }
    for edit in pruned.into_iter().take(MAX_KEYS_FROM_NODE).map(|key| Edit::Label(key.clone(), None)) {
        if hold::proceed_on_node(scene, &edit, draft) && draft.remove_or_hold_gate(edit.clone()) {
            draft.plan.unconditional.edits.push(edit);
        }
    }
}

struct NodeLabel<'a> {
    scene: &'a Scene<'a>,
    node: &'a Node,
    key: &'a LabelKey,
    decision: &'a Decision,
    core_copies: bool,
}

impl NodeLabel<'_> {
    fn is_listed(&self) -> bool {
        self.node.core_list.contains(self.key)
    }

    /// Whether core has had its chance. If not, the plan asks to be woken when it has.
    /// `core_can` is false for what core will never do.
    fn proceed_or_await_core(&self, core_can: bool, draft: &mut Draft<'_>) -> bool {
        let context = self.scene.context;
        if core_can && context.head_start == HeadStart::Never {
            return false;
        }
        let since = context.machine_clock.map(|clock| clock.since(self.key));
        since.is_none_or(|since| draft.proceed_or_wake_at(after(since, context.head_start.or_default())))
    }

    fn carry(&self, wanted: &LabelValue, draft: &mut Draft<'_>) {
        let Self { scene, key, .. } = *self;
        let on_node = self.node.labels.get(key);
        if on_node == Some(wanted) {
            return self.keep_listed(draft);
        }
        let edit = |value: &LabelValue| Edit::Label(key.clone(), Some(value.clone()));
        match lead::label(scene, (key, wanted), self.decision, draft) {
            Clearance::Open => return self.write_ahead(edit(wanted), draft),
            Clearance::Awaited => return draft.defer_holding_gate(edit(wanted), Issue::Syncing),
            Clearance::Shut => {}
        }
        let is_recorded = scene.own_record.labels.get(key).is_some_and(|entry| !entry.leaving);
        // Core's list can stand in for the record, so such a key doesn't wait for a claim on the Machine.
        if !is_recorded && (!self.is_cores_to_remove() || matches!(self.decision.fate, Fate::Give(_))) {
            return draft.defer_holding_gate(edit(wanted), Issue::Syncing);
        }
        let write = |draft: &mut Draft<'_>| {
            let goes = draft.write_or_hold_gate(edit(wanted));
            if goes && is_recorded && on_node.is_some() && !is_cloud_label(key) {
                draft.plan.unconditional.edits.push(edit(wanted));
            }
            goes
        };
        let Some(machine) = scene.machine else {
            write(draft);
            return;
        };
        let on_machine = machine.meta.labels.get(key);
        if on_machine != Some(wanted) {
            draft.defer_holding_gate(edit(wanted), Issue::Syncing);
            // While the Machine can't be written, the Node is still kept at the value that we last gave it.
            if let Some(last) = on_machine
                && on_node != Some(last)
                && machine.claimed_labels.contains(key)
                && !scene.is_overtaken(key)
                && !hold::would_hold(scene, &edit(last))
                && (!self.core_copies || self.proceed_or_await_core(true, draft))
            {
                draft.plan.overrides_core |= draft.write_sparing_gate(edit(last));
            }
            return;
        }
        // Core removes only what it has listed, so it can't undo this.
        let is_addition = is_recorded && on_node.is_none() && !self.is_listed();
        let Context { machine_clock, head_start, .. } = *scene.context;
        let doubted = machine_clock.and_then(|clock| clock.other_value_until(key, head_start));
        if !self.core_copies {
            write(draft);
        } else if is_addition && doubted.is_none_or(|until| draft.proceed_or_wake_at(until)) {
            // A value that isn't ours may have left the Machine, and core taken it off the Node for that.
            draft.plan.overrides_core |= write(draft) && matches!(self.decision.fate, Fate::Follow(_));
        } else if !self.proceed_or_await_core(true, draft) {
            draft.defer_holding_gate(edit(wanted), Issue::HeadStart);
        } else if write(draft) {
            draft.plan.overrides_core = true;
            // The list takes room in the annotations, and a recorded label mustn't be denied for lack of that.
            let spares_room = is_recorded && !scene.context.node_denials.is_empty();
            if !self.is_listed() && !is_control_plane_role(key) && !spares_room {
                draft.write_beside_label(Edit::Listed(key.clone(), true));
            }
        }
    }

    /// Only taking a recorded value away may go without a precondition.
    fn write_ahead(&self, edit: Edit, draft: &mut Draft<'_>) {
        let replaces_ours =
            self.node.labels.contains_key(self.key) && self.scene.own_record.labels.contains_key(self.key);
        if draft.write_or_hold_gate(edit.clone()) && replaces_ours && !self.core_copies {
            draft.plan.unconditional.edits.push(edit);
        }
    }

    /// For a label that the Machine has too.
    fn remove(&self, draft: &mut Draft<'_>) {
        let edit = Edit::Label(self.key.clone(), None);
        let clearance = lead::removal(self.scene, self.key, self.decision, draft);
        if clearance != Clearance::Shut {
            draft.leaves_node_first.push(self.key.clone());
        }
        if draft.proceed_or_ask_to_confirm() && clearance == Clearance::Open {
            self.write_ahead(edit, draft);
        } else {
            draft.defer_holding_gate(edit, Issue::Syncing);
        }
    }

    /// Whether core may one day have to remove this key without us.
    fn is_cores_to_remove(&self) -> bool {
        self.scene.machine.is_some()
            && self.key.in_default_domain()
            && matches!(self.decision.source, Some(Source::Template | Source::Machine))
    }

    /// Core saves its list only along with some other change, so it never lists a label that got there first.
    fn keep_listed(&self, draft: &mut Draft<'_>) {
        let is_on_machine = self.scene.on_machine(self.key).is_some();
        if self.is_cores_to_remove() && is_on_machine && !self.is_listed() && !is_control_plane_role(self.key)
        {
            self.mend_list(true, draft);
        }
    }

    fn mend_list(&self, listed: bool, draft: &mut Draft<'_>) {
        if self.scene.context.head_start == HeadStart::Never {
            return;
        }
        if self.proceed_or_await_core(true, draft) {
            draft.plan.overrides_core |= draft.write_sparing_gate(Edit::Listed(self.key.clone(), listed));
        } else {
            draft.note(Issue::HeadStart);
        }
    }

    fn withdraw(&self, draft: &mut Draft<'_>) {
        let key = self.key;
        let edit = Edit::Label(key.clone(), None);
        if !self.node.labels.contains_key(key) {
            return self.mend_list(false, draft);
        }
        if self.core_copies && !self.proceed_or_await_core(self.is_listed(), draft) {
            return draft.defer_holding_gate(edit, Issue::HeadStart);
        }
        // Marking it as leaving took a live read, and core's list needs none: it follows the Machine alone.
        let entry = self.decision.entry.as_ref();
        let goes = if entry.is_none_or(|entry| entry.leaving) {
            draft.write_or_hold_gate(edit.clone())
        } else {
            draft.remove_or_hold_gate(edit.clone())
        };
        if !goes {
            return;
        }
        draft.plan.overrides_core |= self.core_copies;
        // A cloud label is ours to remove only while it has our value.
        if entry.is_some() && !is_cloud_label(key) {
            draft.plan.unconditional.edits.push(edit);
        }
        if self.is_listed() {
            draft.write_beside_label(Edit::Listed(key.clone(), false));
        }
    }
}
