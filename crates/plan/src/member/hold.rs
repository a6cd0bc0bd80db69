//! Keeps back the disruptive changes that a budget has yet to let go.
//!
//! A held key doesn't enter the record either. If it did, undoing the edit would remove a hand-set value that
//! we never replaced.

use std::borrow::Cow;

use capi_label_sync_api::{LabelKey, LabelValue};

use super::decide::{Decision, Decisions, Fate};
use super::draft::Draft;
use super::ledger::Ledger;
use super::scene::Scene;
use crate::budget::Held;
use crate::head_start::core_copies;
use crate::{Edit, NodeLookup};

/// Whether the edit repairs drift, or is part of a new Node's first sync.
fn is_excused(scene: &Scene<'_>, edit: &Edit) -> bool {
    let Some(node) = scene.node.node() else { return matches!(scene.node, NodeLookup::Absent) };
    let past = scene.context.brakes.and_then(|brakes| brakes.past);
    node.is_gated()
        || past.is_some_and(|past| past.excuses(edit, (scene.group, node, scene.record), scene.context.now))
}

/// The budgets over an edit that would be disruptive on a Node in service, and whether they have let it go.
fn ruling(scene: &Scene<'_>, edit: &Edit) -> Option<(Held, bool)> {
    let brakes = scene.context.brakes?;
    let held = brakes.over(edit).filter(|_| !is_excused(scene, edit))?;
    let is_permitted = brakes.permit(&held);
    Some((held, is_permitted))
}

fn disrupts_node(scene: &Scene<'_>, edit: &Edit) -> bool {
    let both = scene.node.node().zip(edit.on_node());
    both.is_some_and(|(node, (key, new))| key.is_disruptive(key.on(node), new))
}

/// Whether a budget would hold this edit of a Node that was found.
pub(super) fn would_hold(scene: &Scene<'_>, edit: &Edit) -> bool {
    scene.context.brakes.is_some()
        && disrupts_node(scene, edit)
        && matches!(ruling(scene, edit), Some((_, false)))
}

/// Whether an edit that may be disruptive goes ahead. If not, the plan asks for a permit.
fn proceed_or_ask_budgets(scene: &Scene<'_>, edit: &Edit, draft: &mut Draft<'_>) -> bool {
    let Some((held, is_permitted)) = ruling(scene, edit) else { return true };
    if is_permitted {
        draft.plan.passing.push(held);
    } else {
        draft.hold_for_budgets(held, scene.node.node().is_some());
    }
    is_permitted
}

/// As [`proceed_or_ask_budgets`], for an edit that only the Node has a part in.
pub(super) fn proceed_on_node(scene: &Scene<'_>, edit: &Edit, draft: &mut Draft<'_>) -> bool {
    scene.context.brakes.is_none()
        || !disrupts_node(scene, edit)
        || proceed_or_ask_budgets(scene, edit, draft)
}

/// Takes what is held out of a ledger. `edit` makes the edit that gives a key a value, or removes it.
pub(super) fn extras<K: Ord, V>(
    ledger: &mut Ledger<'_, K, V>,
    edit: impl Fn(&K, Option<&V>) -> Edit,
    scene: &Scene<'_>,
    draft: &mut Draft<'_>,
) {
    if scene.context.brakes.is_none() {
        return;
    }
    ledger.wanted.retain(|(id, value, is_recorded)| {
        let edit = edit(id, Some(value));
        let goes = match scene.node.node() {
            Some(_) => proceed_on_node(scene, &edit, draft),
            None => *is_recorded || proceed_or_ask_budgets(scene, &edit, draft),
        };
        if !goes && !is_recorded {
            ledger.record.remove(id);
        }
        goes
    });
    ledger.unwanted.retain(|id| proceed_on_node(scene, &edit(id, None), draft));
}

/// The decisions to act on now. A held label stays as it is on the Machine too, or core would carry it.
pub(super) fn labels<'a>(
    scene: &Scene<'_>,
    decisions: &'a Decisions,
    draft: &mut Draft<'_>,
) -> Cow<'a, Decisions> {
    let mut for_now = Cow::Borrowed(decisions);
    if scene.context.brakes.is_none() {
        return for_now;
    }
    for (key, decision) in decisions.iter().filter(|(key, decision)| !decision.spares_node(scene, key)) {
        draft.plan.passing.extend(escaped(scene, key));
        let new = match &decision.fate {
            Fate::Give(value) | Fate::Follow(value) => Some(value),
            Fate::Remove | Fate::Unclaim | Fate::Withdraw => None,
            Fate::Leave | Fate::Disown => continue,
        };
        if may_disrupt(scene, (key, new), decision)
            && !proceed_or_ask_budgets(scene, &Edit::Label(key.clone(), new.cloned()), draft)
        {
            for_now.to_mut().insert(key.clone(), standstill(scene, key, decision));
        }
    }
    for_now
}

/// Whether core brings the Node in line with its Machine by itself. That can't be held.
fn core_settles(scene: &Scene<'_>, key: &LabelKey) -> bool {
    scene.node.node().is_some_and(|node| {
        core_copies(scene.machine, node, key)
            && (scene.on_machine(key).is_some() || node.core_list.contains(key))
    })
}

/// A change that we have made on the Machine, and that core is about to carry. It counts against the budgets
/// even if a restart has lost its permit.
fn escaped(scene: &Scene<'_>, key: &LabelKey) -> Option<Held> {
    let entry = scene.record.labels.get(key)?;
    let is_ours = entry.leaving || (entry.claimed && !scene.machine?.core_labels.contains(key));
    let edit = Edit::Label(key.clone(), scene.on_machine(key).cloned());
    if !is_ours || !core_settles(scene, key) || !disrupts_node(scene, &edit) {
        return None;
    }
    ruling(scene, &edit).map(|(held, _)| held)
}

/// Whether our next steps for a label could change what a Node has.
fn may_disrupt(scene: &Scene<'_>, (key, new): (&LabelKey, Option<&LabelValue>), decision: &Decision) -> bool {
    let on_machine = scene.on_machine(key);
    let is_ours = matches!(decision.fate, Fate::Give(_) | Fate::Remove | Fate::Unclaim);
    let writes_machine = scene.machine.is_some() && is_ours && on_machine != new;
    let Some(node) = scene.node.node() else {
        let enters_record =
            new.is_some() && decision.entry.is_some() && !scene.record.labels.contains_key(key);
        return writes_machine || enters_record;
    };
    if on_machine == new && core_settles(scene, key) {
        return false;
    }
    // A Node that lacks its Machine's value may be just about to get it.
    let may_get_old_value = writes_machine
        && on_machine.is_some()
        && !node.labels.contains_key(key)
        && (new.is_some() || core_settles(scene, key));
    may_get_old_value || disrupts_node(scene, &Edit::Label(key.clone(), new.cloned()))
}

/// The Node is still kept at the value that it last had from its Machine.
fn standstill(scene: &Scene<'_>, key: &LabelKey, decision: &Decision) -> Decision {
    let entry = scene.record.labels.get(key).cloned();
    let is_a_repair = |old: &&LabelValue| {
        let is_held = would_hold(scene, &Edit::Label(key.clone(), Some((*old).clone())));
        entry.as_ref().is_some_and(|entry| !entry.leaving) && (!is_held || core_settles(scene, key))
    };
    let fate = scene.on_machine(key).filter(is_a_repair).cloned().map_or(Fate::Leave, Fate::Follow);
    Decision { source: decision.source.clone(), fate, entry }.never_backwards(scene, key)
}
