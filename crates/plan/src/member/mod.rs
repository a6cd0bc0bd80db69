//! The plan for one member of a group: a Machine and its Node, or one Node of a pool without Machines.
//!
//! `decide` says what should become of each label. `machine` and `labels` turn that into the next write to
//! each side, and `extras` does the same for annotations and taints. Every Node edit passes through `Draft`,
//! which holds it back or lets it go.

mod context;
mod decide;
mod draft;
mod extras;
mod identity;
mod labels;
mod machine;
mod node_write;
mod room;
mod scene;
mod step;

use capi_label_sync_api::record::PolicyRef;

pub use self::context::Context;
use self::draft::Draft;
pub use self::identity::{Member, Membership};
pub use self::node_write::{NodeWrite, Setbacks};
use self::scene::Scene;
pub use self::step::{Outcome, Plan, Verdict};
use crate::{GroupPlan, Issue, NodeLookup, digest};

/// The next safe writes for one member, and why the rest waits.
pub fn plan(group: &GroupPlan, member: Member<'_>, node: NodeLookup<'_>, context: &Context<'_>) -> Plan {
    let machine = member.machine();
    let record = context.record_of(machine);
    let mut draft = Draft::new(context);
    if let Ok(record) = record {
        let scene = Scene { group, machine, node, record, context };
        let decisions = decide::labels(&scene, &mut draft);
        extras::plan(&scene, &mut draft);
        labels::plan(&scene, &decisions, &mut draft);
        machine::plan(&scene, &decisions, &mut draft);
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
        NodeLookup::Found(_) | NodeLookup::Absent => {}
    }
    if let Err(cause) = record {
        draft.out_of_sync_holding_gate(Issue::UnreadableRecord(cause));
    }
    let mut plan = draft.finish(node.node());
    let paused = group.paused_for(machine);
    if paused.is_some() || group.is_frozen() {
        let Plan { goal, labels, outcome, reboot_pending, sides_differ, .. } = plan;
        let record = record.cloned().unwrap_or_default();
        plan = Plan { goal, record, labels, outcome, reboot_pending, sides_differ, ..Plan::default() };
        plan.outcome.issues.retain(|issue| !matches!(issue, Issue::Syncing | Issue::HeadStart));
    }
    if let Some(paused) = paused {
        plan.outcome.add(Issue::Paused(paused));
    }
    plan.outcome.has_node = !matches!(node, NodeLookup::Absent);
    if let Some(machine) = machine {
        plan.outcome.outdated_fields = group.outdated_fields(machine).to_vec();
        plan.outcome.digest = digest::of_machine(machine);
    }
    plan
}

/// The dry-run policies that would change this Node if they were real.
pub fn would_change(
    group: &GroupPlan,
    member: Member<'_>,
    node: NodeLookup<'_>,
    context: &Context<'_>,
    real: &Plan,
) -> Vec<PolicyRef> {
    let differs =
        |trial| plan(trial, member, node, context).goal.iter().any(|edit| !real.goal.contains(edit));
    group.trials.iter().filter(|(_, trial)| differs(trial)).map(|(policy, _)| policy.clone()).collect()
}
