//! The edits of annotations, taints and restart taints. Ours go straight to the Node.

use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, LabelValue, TaintId};

use super::draft::Draft;
use super::extra::Extra;
use super::ledger::Book;
use super::scene::Scene;
use super::{hold, lead};
use crate::group::taint;
use crate::head_start::after;
use crate::leads::Clearance;
use crate::{Edit, Field, Issue, Kept};

pub(super) fn plan(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    annotations(scene, draft);
    taints(scene, draft);
    restart_taints(scene, draft);
    absent_taints(scene, draft);
}

/// Whether core has had its chance to remove a key that the Machine has lost. It would take our value with it.
fn proceed_or_await_core(id: &impl Extra, scene: &Scene<'_>, draft: &mut Draft<'_>) -> bool {
    let context = scene.context;
    let node = scene.node.node();
    let is_leaving =
        node.is_some_and(|node| id.is_listed(node)) && id.cores_value(scene.machine, node).is_none();
    let Some(changed) = context.core_extras_changed.filter(|_| is_leaving) else { return true };
    draft.proceed_or_wake_at(after(changed, context.head_start.or_default()))
}

fn set(id: &impl Extra, edit: Edit, scene: &Scene<'_>, draft: &mut Draft<'_>) {
    if lead::extra(scene, &edit, draft) != Clearance::Open {
        draft.defer_holding_gate(edit, Issue::Syncing);
    } else if proceed_or_await_core(id, scene, draft) {
        draft.write_or_hold_gate(edit);
    } else {
        draft.defer_holding_gate(edit, Issue::HeadStart);
    }
}

fn annotations(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let book = Book {
        offers: &scene.offers.annotations,
        stored: &scene.record.annotations,
        text_of: String::as_str,
        may_be_left: true,
        is_on: &|node, key: &LabelKey| key.on(node).is_some(),
    };
    let edit = |key: &LabelKey, value: Option<&String>| Edit::Annotation(key.clone(), value.cloned());
    let mut ledger = book.sort(scene, draft);
    hold::extras(&mut ledger, edit, scene, draft);
    draft.plan.record.annotations = ledger.record;
    let Some(node) = scene.node.node() else { return };
    for (key, value, _) in ledger.wanted {
        if key.on(node) != Some(value) {
            set(key, edit(key, Some(value)), scene, draft);
        }
    }
    for key in ledger.unwanted {
        draft.remove_or_hold_gate(edit(key, None));
    }
}

fn taints(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let book = Book {
        offers: &scene.offers.taints,
        stored: &scene.record.taints,
        text_of: LabelValue::as_str,
        may_be_left: true,
        is_on: &|node, id: &TaintId| id.on(node).is_some(),
    };
    let edit = |id: &TaintId, value: Option<&LabelValue>| match value {
        Some(value) => Edit::Taint(taint(id, value), None),
        None => Edit::Untaint(id.clone()),
    };
    let mut ledger = book.sort(scene, draft);
    hold::extras(&mut ledger, edit, scene, draft);
    draft.plan.record.taints = ledger.record;
    let Some(node) = scene.node.node() else { return };
    for (id, value, _) in ledger.wanted {
        if id.on(node) != Some(value.as_str()) {
            set(id, edit(id, Some(value)), scene, draft);
        }
    }
    for id in ledger.unwanted {
        draft.remove_or_hold_gate(edit(id, None));
    }
}

/// One that the record has is its ledger's to take back. A policy that can't be read may outrank any of them.
fn absent_taints(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let Some(node) = scene.node.node() else { return };
    for id in scene.offers.absent_taints.keys().filter(|id| node.taint(id).is_some()) {
        let edit = Edit::Untaint(id.clone());
        let is_recorded = scene.record.taints.contains_key(id) || draft.plan.goal.contains(&edit);
        if is_recorded || id.cores_value(scene.machine, None).is_some() {
            continue;
        }
        if !scene.group.inputs.unreadable.is_empty() {
            draft.note(Issue::Kept { field: Field::Taint, key: id.key.clone(), why: Kept::UnknownInput });
        } else if hold::proceed_on_node(scene, &edit, draft) {
            draft.remove_or_hold_gate(edit);
        }
    }
}

/// A restart taint carries `timeAdded`. That tells it from one that the kubelet registered with or an
/// administrator set, times the hold across our own restarts, and is out of a kubelet's reach.
fn restart_taints(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let offers = scene.offers;
    let is_on = |node: &Node, id: &TaintId| {
        node.taint(id).is_some_and(|taint| taint.time_added.is_some()) && !offers.taints.contains_key(id)
    };
    let book = Book {
        offers: &offers.restart_taints,
        stored: &scene.record.restart_taints,
        text_of: |restart| restart.value.as_str(),
        may_be_left: false,
        is_on: &is_on,
    };
    let mut ledger = book.sort(scene, draft);
    // Core would put back a taint that we lifted.
    ledger.wanted.retain(|(id, ..)| id.cores_value(scene.machine, None).is_none());
    draft.plan.record.restart_taints = ledger.record;
    let Some(node) = scene.node.node() else {
        draft.plan.reboot_pending = scene.context.rebooted.is_some() && !ledger.wanted.is_empty();
        return;
    };
    for (id, restart, is_recorded) in ledger.wanted {
        let hold = Duration::from_secs(restart.max_hold_seconds.into());
        let present = node.taint(id);
        // The API server keeps whole seconds. Rounding up never shortens the hold.
        let rebooted = scene.context.rebooted.filter(|at| after(*at, hold) > scene.context.now);
        let stamp = rebooted.and_then(|at| jiff::Timestamp::from_second(at.as_second() + 1).ok());
        if stamp.is_some()
            && !scene.context.given_for_reboot.contains(id)
            && present.is_none_or(|taint| taint.time_added.is_some_and(|added| Some(added) < stamp))
        {
            draft.plan.reboot_pending = true;
            if is_recorded {
                draft.write_sparing_gate(Edit::Taint(restart.taint(), stamp));
            }
        } else if is_recorded
            && let Some(added) = present.and_then(|taint| taint.time_added)
            && draft.proceed_or_wake_at(after(added, hold))
            && draft.write_sparing_gate(Edit::Untaint(id.clone()))
        {
            draft.plan.expired.push(id.clone());
        }
    }
    for id in ledger.unwanted {
        draft.remove_or_hold_gate(Edit::Untaint(id.clone()));
    }
}
