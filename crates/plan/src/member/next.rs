//! The steps of one plan, in their order.

use std::borrow::Cow;

use capi_label_sync_api::record::Record;

use super::context::Context;
use super::draft::Draft;
use super::identity::Member;
use super::scene::Props;
use super::step::Plan;
use super::{decide, extras, hold, initial, labels, lead, machine, no_node, receipt, together};
use crate::leads::with_leads;
use crate::{GroupPlan, Issue, NodeLookup};

/// The next safe writes for one member, and why the rest waits.
pub fn plan(group: &GroupPlan, member: Member<'_>, node: NodeLookup<'_>, context: &Context<'_>) -> Plan {
    let machine = member.machine();
    let dated = context.record_of(machine).map(|record| group.dated(record, context.record_written(machine)));
    let record = dated.as_deref().map_err(|cause| *cause);
    let whole =
        record.ok().zip(machine).map(|(own, machine)| with_leads(own, machine, node.node(), context.leads));
    let mut draft = Draft::new(context);
    let props = Props::new(group, machine, node);
    for issue in props.offers.iter().flat_map(|offers| &offers.issues) {
        if !group.offers.issues.contains(issue) {
            draft.note(issue.clone());
        }
    }
    if machine.is_none_or(|machine| machine.failure_domain.is_none()) {
        let offers = props.offers(group);
        for (key, source) in
            offers.from_failure_domain.iter().filter(|(key, _)| !offers.labels.contains_key(*key))
        {
            draft.note(Issue::NoFailureDomain { key: key.clone(), source: source.clone() });
        }
    }
    if let Ok(record) = record {
        let scene =
            props.scene(group, (machine, node), [record, whole.as_deref().unwrap_or(record)], context);
        let decisions = decide::labels(&scene, &mut draft);
        extras::plan(&scene, &mut draft);
        let for_now = hold::labels(&scene, &decisions, &mut draft);
        labels::plan(&scene, &for_now, &mut draft);
        labels::strays(&scene, &for_now, &mut draft);
        together::plan(&scene, &decisions, &mut draft);
        if let Some(settled) = initial::plan(&scene, &decisions, &mut draft) {
            receipt::plan(&scene, settled, &mut draft);
        }
        machine::plan(&scene, &for_now, &mut draft);
        if scene.is_stranded() {
            draft.note(Issue::Stranded);
        }
        draft.plan.labels = decisions.into_iter().map(|(key, decision)| (key, decision.verdict())).collect();
    }
    for (kind, namespace, name) in group.inputs.unreadable.iter().cloned() {
        draft.hold_gate(Issue::UnreadableInput { kind, namespace, name });
    }
    match node {
        NodeLookup::Unknown(fault) => draft.out_of_sync_holding_gate(Issue::Unreachable(fault.clone())),
        NodeLookup::Ambiguous => draft.out_of_sync_holding_gate(Issue::AmbiguousProviderId),
        NodeLookup::Absent => no_node::plan(group, member, context, &mut draft),
        NodeLookup::Found(_) => {}
    }
    if let Err(cause) = record {
        draft.out_of_sync_holding_gate(Issue::UnreadableRecord(cause));
    }
    let mut plan = draft.finish(node.node());
    let paused = group.paused_for(machine);
    if paused.is_some() || group.is_frozen() {
        plan = without_writes(plan, whole.as_deref().or(record.ok()).cloned().unwrap_or_default());
    }
    if let Some(paused) = paused {
        plan.outcome.add(Issue::Paused(paused));
    }
    plan.outcome.has_node = !matches!(node, NodeLookup::Absent);
    plan.outcome.hinted = node.node().and_then(|node| group.hinted_by_others(node, &plan.record));
    if let Some(machine) = machine {
        plan.outcome.outdated_fields = group.outdated_fields(machine).to_vec();
        plan.outcome.digest = group.digest_of(machine);
        plan.leads.extend(lead::relied_on(context, (machine, node), &plan.record));
    }
    if let Some(Cow::Owned(whole)) = whole {
        plan.whole_record = Some(Box::new(whole));
    }
    plan.offers = props.offers;
    plan
}

fn without_writes(plan: Plan, record: Record) -> Plan {
    let Plan {
        goal,
        labels,
        outcome,
        reboot_pending,
        sides_differ,
        denied,
        awaited_policy,
        held,
        passing,
        ..
    } = plan;
    let mut plan = Plan {
        goal,
        record,
        labels,
        outcome,
        reboot_pending,
        denied,
        awaited_policy,
        held,
        passing,
        sides_differ,
        ..Plan::default()
    };
    plan.outcome.issues.retain(|issue| !matches!(issue, Issue::Syncing | Issue::HeadStart));
    plan
}
