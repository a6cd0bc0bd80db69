//! The next write to a Machine.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, Labels};

use super::decide::{Decisions, Fate};
use super::draft::Draft;
use super::scene::Scene;
use crate::{Edit, Issue, MachineChange};

pub(super) fn plan(scene: &Scene<'_>, decisions: &Decisions, draft: &mut Draft<'_>) {
    let entries = decisions.iter().filter_map(|(key, decision)| Some((key.clone(), decision.entry.clone()?)));
    draft.plan.record.labels.extend(entries);
    if scene.context.node_in_doubt {
        let needed = std::mem::replace(&mut draft.plan.record, scene.record.clone());
        draft.plan.record.extend(needed);
    }
    let Some(machine) = scene.machine else { return };
    let disowned =
        decisions.iter().filter(|(key, it)| it.fate == Fate::Disown && machine.claimed_labels.contains(*key));
    let disowned: Vec<_> = disowned.map(|(key, _)| key.clone()).collect();
    let labels = if disowned.is_empty() {
        removal(scene, decisions, draft).or_else(|| claim(scene, machine, decisions, draft))
    } else {
        None
    };
    let is_probing = scene.context.machine_denials.is_probing();
    let must_write = is_probing || !disowned.is_empty();
    let record = draft.plan.record.clone();
    let (change, mut edits) = match labels {
        Some(write) => write,
        None if must_write || record != *scene.own_record => {
            (MachineChange::Patch { remove: Vec::new(), record }, Vec::new())
        }
        None => return,
    };
    draft.note(Issue::Syncing);
    let (MachineChange::Apply { record, .. } | MachineChange::Patch { record, .. }) = &change;
    if record != scene.own_record {
        draft.plan.only_tidies = !must_write && edits.is_empty() && is_within(record, scene.own_record);
        let edit = Edit::Record(record.to_annotation());
        if !draft.proceed_unless_contested(&edit) {
            return;
        }
        edits.push(edit);
    }
    draft.plan.machine = Some(change);
    draft.plan.machine_edits = edits;
    draft.plan.disowned.extend(disowned);
}

fn is_within(record: &Record, stored: &Record) -> bool {
    record.labels.keys().all(|key| stored.labels.contains_key(key))
        && record.annotations.keys().all(|key| stored.annotations.contains_key(key))
        && record.taints.keys().all(|id| stored.taints.contains_key(id))
        && record.restart_taints.keys().all(|id| stored.restart_taints.contains_key(id))
}

/// Asks to take the keys with this fate off the Machine, and returns those that may go now.
fn ask_to_remove(decisions: &Decisions, fate: &Fate, draft: &mut Draft<'_>) -> Vec<LabelKey> {
    let keys = decisions.iter().filter(|(_, decision)| decision.fate == *fate).map(|(key, _)| key);
    keys.filter(|key| {
        !draft.leaves_node_first.contains(key)
            && draft.proceed_or_ask_to_confirm()
            && draft.proceed_or_back_off(&Edit::MachineLabel((*key).clone(), None))
    })
    .cloned()
    .collect()
}

/// Marks keys as leaving, in the very write that takes them off the Machine: a crash can't lose track of them.
fn leaving(mut record: Record, decisions: &Decisions, keys: &[LabelKey]) -> (Record, Vec<Edit>) {
    for key in keys {
        if let Some(mut entry) = decisions.get(key).and_then(|decision| decision.entry.clone()) {
            entry.claimed = false;
            entry.leaving = true;
            record.labels.insert(key.clone(), entry);
        }
    }
    (record, keys.iter().map(|key| Edit::MachineLabel(key.clone(), None)).collect())
}

/// A value that we never managed to replace must not become ours to remove.
fn is_anothers(scene: &Scene<'_>, key: &LabelKey) -> bool {
    scene.on_machine(key).is_some() && !scene.record.labels.get(key).is_some_and(|entry| entry.claimed)
}

fn removal(
    scene: &Scene<'_>,
    decisions: &Decisions,
    draft: &mut Draft<'_>,
) -> Option<(MachineChange, Vec<Edit>)> {
    let remove = ask_to_remove(decisions, &Fate::Remove, draft);
    if remove.is_empty() {
        return None;
    }
    let (mut record, edits) = leaving(scene.record.clone(), decisions, &remove);
    record.labels.retain(|key, _| !(remove.contains(key) && has_left_node(scene, key)));
    Some((MachineChange::Patch { remove, record }, edits))
}

/// For good: neither core nor a write of ours can bring it back.
fn has_left_node(scene: &Scene<'_>, key: &LabelKey) -> bool {
    let may_have_it = |node: &Node| node.labels.contains_key(key) || node.core_list.contains(key);
    !key.in_default_domain() && !scene.context.node_in_doubt && scene.node.is_clean(may_have_it)
}

fn claim(
    scene: &Scene<'_>,
    machine: &Machine,
    decisions: &Decisions,
    draft: &mut Draft<'_>,
) -> Option<(MachineChange, Vec<Edit>)> {
    let given_up = ask_to_remove(decisions, &Fate::Unclaim, draft);
    let mut edits = Vec::new();
    // An apply deletes what it leaves out, so it repeats every claim that isn't being given up.
    let held = machine
        .meta
        .labels
        .iter()
        .filter(|(key, _)| machine.claimed_labels.contains(*key) && !given_up.contains(key));
    let mut claims: Labels = held.map(|(key, value)| (key.clone(), value.clone())).collect();
    for (key, decision) in
        decisions.iter().filter(|(_, d)| d.entry.as_ref().is_some_and(|entry| entry.claimed))
    {
        let (Fate::Give(value) | Fate::Follow(value)) = &decision.fate else { continue };
        let edit = Edit::MachineLabel(key.clone(), Some(value.clone()));
        if claims.get(key) == Some(value) {
            continue;
        }
        if draft.proceed_or_back_off(&edit) {
            claims.insert(key.clone(), value.clone());
            edits.push(edit);
        } else if is_anothers(scene, key)
            && let Some(entry) = draft.plan.record.labels.get_mut(key)
        {
            entry.claimed = false;
        }
    }
    let (record, removals) = leaving(draft.plan.record.clone(), decisions, &given_up);
    edits.splice(..0, removals);
    // An apply gives up only what an apply claimed, and a checked write may have set the label too.
    draft.plan.disowned.extend(given_up.into_iter().filter(|key| machine.core_labels.contains(key)));
    (!edits.is_empty()).then_some((MachineChange::Apply { claims, record }, edits))
}
