//! Annotations, taints and restart taints. They come only from policies, and go straight to the Node.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use capi_label_sync_api::record::Entry;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, Taint, TaintId};

use super::draft::Draft;
use super::scene::Scene;
use crate::group::Offer;
use crate::head_start::after;
use crate::refusal::forbidden;
use crate::{Edit, Field, Issue, Refusal};

pub(super) fn plan(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    annotations(scene, draft);
    taints(scene, draft);
    restart_taints(scene, draft);
}

/// One kind of thing on a Node, sorted into what is wanted and what is to be taken back.
struct Ledger<'a, K, V> {
    /// Each with whether the record has it yet. Until it does, it stays off the Node.
    wanted: Vec<(&'a K, &'a V, bool)>,
    unwanted: Vec<&'a K>,
    record: BTreeMap<K, Entry>,
}

trait Keyed: Ord + Clone + Display {
    const FIELD: Field;
    fn key(&self) -> &LabelKey;
}

impl Keyed for LabelKey {
    const FIELD: Field = Field::Annotation;
    fn key(&self) -> &LabelKey {
        self
    }
}

impl Keyed for TaintId {
    const FIELD: Field = Field::Taint;
    fn key(&self) -> &LabelKey {
        &self.key
    }
}

fn ledger<'a, K: Keyed, V>(
    scene: &Scene<'_>,
    offers: &'a BTreeMap<K, Offer<V>>,
    stored: &'a BTreeMap<K, Entry>,
    is_on: impl Fn(&Node, &K) -> bool,
    draft: &mut Draft<'_>,
) -> Ledger<'a, K, V> {
    let group = scene.group;
    let mut ledger = Ledger { wanted: Vec::new(), unwanted: Vec::new(), record: BTreeMap::new() };
    let allowed = |id: &K| forbidden(K::FIELD, id.key(), scene.is_control_plane()).is_none();
    for (id, entry) in stored.iter().filter(|(id, _)| allowed(id)) {
        let kept = match offers.get(id) {
            Some(offer) => group.keeps_from(entry, &offer.source),
            None => group.keeps(K::FIELD, id.key(), entry),
        };
        if let Some(why) = kept {
            draft.note(Issue::Kept { field: K::FIELD, key: id.key().clone(), why });
        } else if offers.contains_key(id) || scene.node.is_clean(|node| is_on(node, id)) {
            continue;
        } else if scene.node.node().is_some() {
            ledger.unwanted.push(id);
        }
        ledger.record.insert(id.clone(), entry.clone());
    }
    for (id, Offer { value, source }) in offers {
        if ledger.record.contains_key(id) {
            continue;
        }
        let entry = Entry::new(source.kind(), group.kind(), source.policy().cloned());
        let is_recorded = stored.contains_key(id);
        if is_recorded || draft.room.take(scene.record, id, &entry) {
            ledger.wanted.push((id, value, is_recorded));
            ledger.record.insert(id.clone(), entry);
        } else {
            draft.note(Issue::refused(K::FIELD, id.key().as_str(), source.clone(), Refusal::RecordFull));
        }
    }
    ledger
}

fn set(edit: Edit, is_recorded: bool, draft: &mut Draft<'_>) {
    if is_recorded {
        draft.write_or_hold_gate(edit);
    } else {
        draft.defer_holding_gate(edit, Issue::Syncing);
    }
}

fn annotations(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let is_on = |node: &Node, key: &LabelKey| node.annotations.contains_key(key.as_str());
    let ledger = ledger(scene, &scene.group.offers.annotations, &scene.record.annotations, is_on, draft);
    draft.plan.record.annotations = ledger.record;
    let Some(node) = scene.node.node() else { return };
    for (key, value, is_recorded) in ledger.wanted {
        if node.annotations.get(key.as_str()).is_none_or(|old| old != value) {
            set(Edit::Annotation(key.clone(), Some(value.clone())), is_recorded, draft);
        }
    }
    for key in ledger.unwanted {
        draft.remove_or_hold_gate(Edit::Annotation(key.clone(), None));
    }
}

fn taints(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let is_on = |node: &Node, id: &TaintId| node.taint(id).is_some();
    let ledger = ledger(scene, &scene.group.offers.taints, &scene.record.taints, is_on, draft);
    draft.plan.record.taints = ledger.record;
    let Some(node) = scene.node.node() else { return };
    for (id, value, is_recorded) in ledger.wanted {
        if node.taint(id).is_none_or(|old| old.value != *value) {
            let taint = Taint { key: id.key.clone(), value: value.clone(), effect: id.effect };
            set(Edit::Taint(taint, None), is_recorded, draft);
        }
    }
    for id in ledger.unwanted {
        draft.remove_or_hold_gate(Edit::Untaint(id.clone()));
    }
}

/// A restart taint carries `timeAdded`. That tells it from one that the kubelet registered with or an
/// administrator set, times the hold across our own restarts, and is out of a kubelet's reach.
fn restart_taints(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let offers = &scene.group.offers;
    let is_on = |node: &Node, id: &TaintId| {
        node.taint(id).is_some_and(|taint| taint.time_added.is_some()) && !offers.taints.contains_key(id)
    };
    let ledger = ledger(scene, &offers.restart_taints, &scene.record.restart_taints, is_on, draft);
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
