//! When a member with no Node is more than just starting.

use super::draft::Draft;
use super::identity::Member;
use crate::head_start::after;
use crate::nodes::OVERDUE;
use crate::{Context, GroupPlan, Issue};

/// A tenant wrote the Node's.
const MAX_QUOTED_ID: usize = 512;

pub(super) fn plan(group: &GroupPlan, member: Member<'_>, context: &Context<'_>, draft: &mut Draft<'_>) {
    let Some(listed) = member.provider_id() else { return };
    if let Some(near) = context.near_miss {
        let on_node = near.as_str().chars().take(MAX_QUOTED_ID).collect();
        return draft.note(Issue::ProviderIdMismatch { listed: listed.clone(), on_node });
    }
    // The object's own word outlasts a restart.
    let by_object = match member {
        Member::Machine(machine) => machine.provided_since,
        Member::Instance(_) => group.group().and_then(|pool| pool.provided_since),
    };
    let provided = by_object.into_iter().chain(context.first_seen_provided).min();
    if context
        .node_last_seen
        .or(provided)
        .is_some_and(|since| draft.proceed_or_wake_at(after(since, OVERDUE)))
    {
        draft.note(Issue::NodeOverdue);
    }
}
