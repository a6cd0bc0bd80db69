//! `release --policy`: the part of a plan that takes back a missing policy's keys.
//!
//! The entries are marked first. From then on a controller plans the very same removals, so the two can't fight.

use capi_label_sync_api::record::{Entry, PolicyRef, Record};

use super::context::Context;
use super::draft::Draft;
use super::identity::Member;
use super::scene::Props;
use super::step::Plan;
use super::{decide, extras, labels, machine, receipt};
use crate::{Edit, GroupPlan, NodeLookup};

/// The record with the policy's entries marked, or `None` if they all are.
pub fn mark_released(record: &Record, policy: &PolicyRef) -> Option<Record> {
    let mut marked = record.clone();
    for entry in marked.entries_mut().filter(|entry| entry.is_from(policy)) {
        entry.released = true;
    }
    (marked != *record).then_some(marked)
}

/// The next writes that remove marked keys, and no others. A key that another source has now is left to the
/// controller. `record` is the member's, as it is stored.
pub fn take_back(
    group: &GroupPlan,
    member: Member<'_>,
    node: NodeLookup<'_>,
    record: &Record,
    context: &Context<'_>,
) -> Plan {
    let props = Props::new(group, member.machine(), node);
    let scene = props.scene(group, (member.machine(), node), [record; 2], context);
    let mut ordinary = Draft::new(context);
    let mut decisions = decide::labels(&scene, &mut ordinary);
    extras::plan(&scene, &mut ordinary);

    let is_released = |entry: Option<&Entry>| entry.is_some_and(|entry| entry.released);
    let needed = &ordinary.plan.record;
    let mut draft = Draft::new(context);
    let left = &mut draft.plan.record;
    left.clone_from(record);
    left.labels
        .retain(|key, entry| !entry.released || decisions.get(key).is_some_and(|it| it.entry.is_some()));
    left.annotations.retain(|key, entry| !entry.released || needed.annotations.contains_key(key));
    left.taints.retain(|id, entry| !entry.released || needed.taints.contains_key(id));
    left.restart_taints.retain(|id, entry| !entry.released || needed.restart_taints.contains_key(id));

    for edit in &ordinary.plan.goal {
        let is_marked = match edit {
            Edit::Annotation(key, None) => is_released(record.annotations.get(key)),
            Edit::Untaint(id) => {
                is_released(record.taints.get(id)) || is_released(record.restart_taints.get(id))
            }
            _ => false,
        };
        if is_marked {
            draft.write_or_hold_gate(edit.clone());
        }
    }
    decisions.retain(|key, decision| is_released(record.labels.get(key)) && decision.source.is_none());
    labels::plan(&scene, &decisions, &mut draft);
    if let Ok(stored) = scene.receipt {
        receipt::plan(&scene, stored.clone(), &mut draft);
    }
    machine::plan(&scene, &decisions, &mut draft);
    draft.finish_sparing_gate()
}
