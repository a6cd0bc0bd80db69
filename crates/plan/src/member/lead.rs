//! Which of a member's edits may go to its Node before its Machine, and which leads the member relies on.

use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, LabelValue};

use super::context::Context;
use super::decide::{Decision, Fate};
use super::draft::Draft;
use super::scene::Scene;
use crate::head_start::core_copies;
use crate::leads::{self, Clearance, entry_for, may_be_ahead};
use crate::{Edit, NodeLookup, Source};

/// Unless it is shut, the plan asks for the lead to be stored.
fn ask(scene: &Scene<'_>, lead: Lead, entry: &Entry, draft: &mut Draft<'_>) -> Clearance {
    let clearance = scene.context.vanguard.map_or(Clearance::Shut, |vanguard| vanguard.clearance(&lead));
    if clearance == Clearance::Awaited {
        draft.plan.awaited_leads.push(lead.clone());
    }
    if clearance != Clearance::Shut {
        draft.plan.leads.push((lead, entry.clone()));
    }
    clearance
}

/// For a label that the Node lacks, or has another value of.
pub(super) fn label(
    scene: &Scene<'_>,
    (key, wanted): (&LabelKey, &LabelValue),
    decision: &Decision,
    draft: &mut Draft<'_>,
) -> Clearance {
    match (scene.machine, scene.node.node(), &decision.entry) {
        (Some(machine), Some(node), Some(entry))
            if may_lead(scene, (machine, node), (key, wanted), decision) =>
        {
            ask(scene, Lead::Label { key: key.clone(), value: wanted.clone() }, entry, draft)
        }
        _ => Clearance::Shut,
    }
}

fn may_lead(
    scene: &Scene<'_>,
    (machine, node): (&Machine, &Node),
    (key, wanted): (&LabelKey, &LabelValue),
    decision: &Decision,
) -> bool {
    let own = scene.own_record.labels.get(key);
    let on_machine = scene.on_machine(key);
    let denials = scene.context.machine_denials;
    let may_be_denied =
        denials.is_searching() || denials.denies(&Edit::MachineLabel(key.clone(), Some(wanted.clone())));
    if may_be_denied || own.is_some_and(|entry| entry.leaving) || !scene.group.is_alike_on_all_nodes(key) {
        return false;
    }
    let core_copies = core_copies(Some(machine), node, key);
    match (&decision.fate, &decision.source) {
        // The Machine has the label, and lacks only the entry.
        (Fate::Follow(_), Some(Source::Template)) => {
            own.is_none() && !core_copies && scene.group.template().get(key) == Some(wanted)
        }
        // Core can't undo it while neither its list nor its cache has the key.
        (Fate::Give(_), Some(Source::Group | Source::Policy(_))) if core_copies => {
            let Context { machine_clock, head_start, now, .. } = *scene.context;
            on_machine.is_none()
                && !node.core_list.contains(key)
                && !machine_clock.is_some_and(|clock| clock.has_just_changed(key, head_start, now))
        }
        (Fate::Give(_), Some(Source::Group | Source::Policy(_))) => {
            on_machine.is_none_or(|old| old != wanted && own.is_some_and(|entry| entry.claimed))
        }
        _ => false,
    }
}

/// For a label that is to go from a Machine, and that its Node still has.
pub(super) fn removal(
    scene: &Scene<'_>,
    key: &LabelKey,
    decision: &Decision,
    draft: &mut Draft<'_>,
) -> Clearance {
    let is_denied = scene.context.machine_denials.denies(&Edit::MachineLabel(key.clone(), None));
    let is_cores = scene.node.node().is_none_or(|node| core_copies(scene.machine, node, key));
    let may_lead = !is_denied && !is_cores && scene.own_record.labels.contains_key(key);
    match &decision.entry {
        Some(entry) if may_lead => ask(scene, Lead::NoLabel { key: key.clone() }, entry, draft),
        _ => Clearance::Shut,
    }
}

/// For an annotation or a taint that the Node is to get. One that the member's own record has needs no lead.
pub(super) fn extra(scene: &Scene<'_>, edit: &Edit, draft: &mut Draft<'_>) -> Clearance {
    let offers = &scene.group.offers;
    let (lead, is_the_groups) = match edit {
        Edit::Annotation(key, Some(value)) => {
            (leads::annotation(key, value), offers.annotations.get(key) == scene.offers.annotations.get(key))
        }
        Edit::Taint(taint, None) => (Lead::Taint { id: taint.id(), value: taint.value.clone() }, true),
        _ => return Clearance::Shut,
    };
    if entry_for(&lead, scene.own_record).is_some() {
        return Clearance::Open;
    }
    match entry_for(&lead, &draft.plan.record).cloned() {
        Some(entry) if is_the_groups && scene.machine.is_some() => ask(scene, lead, &entry, draft),
        _ => Clearance::Shut,
    }
}

/// The leads that the Node has taken, or may have, and that its Machine has yet to follow. `needed` is what its
/// record should be.
pub(super) fn relied_on(
    context: &Context<'_>,
    (machine, node): (&Machine, NodeLookup<'_>),
    needed: &Record,
) -> Vec<(Lead, Entry)> {
    let is_judged = node.node().is_some() && machine.record.is_ok();
    let relied_on = context.leads.entries.iter().filter_map(|(lead, stored)| {
        if !may_be_ahead(lead, machine, node) {
            return None;
        }
        let entry = if is_judged { entry_for(lead, needed)? } else { stored };
        // The group's other Nodes go by this entry too.
        Some((lead.clone(), if entry.from == SourceKind::Machine { stored } else { entry }.clone()))
    });
    relied_on.collect()
}
