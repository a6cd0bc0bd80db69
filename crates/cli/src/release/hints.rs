//! Our entries in a group's autoscaler hints. New Nodes no longer get their keys, so they go in either mode.

use capi_label_sync_access::Management;
use capi_label_sync_api::hint_entries::HintEntries;
use capi_label_sync_api::view::Group;
use capi_label_sync_plan::{GroupPlan, HintGoal, HintReverts, HintWrite, Issue};

use super::outcome::{Note, name_of};

pub(super) fn has_ours(group: &Group) -> bool {
    HintEntries::of(&group.meta) != Ok(HintEntries::default())
}

/// The write that takes them back, if there are any.
pub(super) fn plan(group: &GroupPlan) -> Result<Option<HintWrite>, Note> {
    let Some(object) = group.group().filter(|object| has_ours(object)) else { return Ok(None) };
    let hints = group.plan_hints(object, HintGoal::TakeBack, &HintReverts::default());
    let unreadable = hints.issues.into_iter().find(|issue| matches!(issue, Issue::HintNotWritten(_)));
    match group.paused().map(Issue::Paused).or(unreadable) {
        Some(issue) => Err(Note::of_issue(name_of(group), &issue)),
        None => Ok(hints.write),
    }
}

/// Says whether the group must be looked at again.
pub(super) async fn take_back(management: &Management, group: &GroupPlan) -> Result<bool, Note> {
    let (Some(write), Some(kind), Some(object)) = (plan(group)?, group.object_kind(), group.group()) else {
        return Ok(false);
    };
    match management.write_hints(&kind, &object.meta, &write).await {
        Err(error) if !error.failure.is_race() => {
            Err(Note::write_failed(name_of(group), &object.kind, &error))
        }
        _ => Ok(true),
    }
}
