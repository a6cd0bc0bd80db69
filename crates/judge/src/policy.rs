//! The policies and budgets that changed. What they do to the groups at hand is in those groups' entries.

use std::collections::BTreeSet;

use capi_label_sync_api::{
    policy::PolicySpec,
    view::{Budget, Policy},
};
use capi_label_sync_plan::group_names;
use serde_json::{Value as Json, json};

use crate::{
    error::Result,
    fields, json,
    nodes::PolicyId,
    object::{Kind, Object},
    report::{Entry, Verdict, WarningCode},
    run::Run,
    sides::Sides,
};

pub fn judge_all(run: &mut Run<'_>) -> Result<()> {
    for id in run.unclaimed(|object| object.kind.is_ours()) {
        let objects = run.claim(id);
        if objects.is_untouched() {
            continue;
        }
        let mut entry = Entry { verdict: objects.presence(), ..Entry::new(id) };
        if let Some(objects) = objects.both() {
            entry.in_place_fields = fields::settings(objects.try_map(settings)?.as_ref());
        }
        entry.settle();
        if objects.latest().is_some_and(|object| object.kind == Kind::Budget) {
            if entry.verdict == Verdict::Removed {
                entry.warn(
                    WarningCode::Budget,
                    "any change that it holds, and no other budget does, goes at once",
                );
            }
        } else if entry.verdict != Verdict::Unchanged {
            judge_reach(run, &(id.namespace.as_str().into(), id.name.as_str().into()), &mut entry);
        }
        run.ledger.add_object(entry)?;
    }
    Ok(())
}

/// Its spec with the defaults filled in.
fn settings(object: &Object) -> Result<Json> {
    with_defaults(object.kind, &object.json()?).map_err(|cause| object.unreadable(cause))
}

/// As [`settings`].
pub fn with_defaults(kind: Kind, object: &Json) -> std::result::Result<Json, String> {
    let spec = match kind {
        Kind::Budget => json!(json::decode::<Budget>(object)?.spec),
        _ => json!(json::decode::<Policy>(object)?.spec),
    };
    Ok(json!({"spec": spec}))
}

fn judge_reach(run: &Run<'_>, id: &PolicyId, entry: &mut Entry) {
    if let Some(unmatched) = group_names::in_words(&run.planner.unmatched_names(id)) {
        entry.warn(
            WarningCode::UnmatchedGroupName,
            format!("among the groups that were compared, {unmatched}"),
        );
    }
    if !run.sees_everything() {
        judge_unseen(run, id, entry);
    }
}

/// For the groups that it may select and that are not at hand.
fn judge_unseen(run: &Run<'_>, id: &PolicyId, entry: &mut Entry) {
    let policies = run.planner.policies(id);
    let shifts = match policies {
        Sides { old: Some(old), new: Some(new) } => shifts_keys(&old.spec, &new.spec),
        Sides { old: Some(old), new: None } => !old.spec.include.is_empty() && !run.planner.leaves_keys(id),
        _ => false,
    };
    let reselects = policies.both().is_some_and(|both| selects_otherwise(&both.old.spec, &both.new.spec));
    // A new selection that changes nothing at hand is meant for groups that aren't.
    if run.planner.reaches_a_group(id) && (!reselects || run.planner.switches_a_group(id)) {
        let message = "any group that it selects outside the input is not looked at";
        return entry.warn(WarningCode::OutsideInput, message);
    }
    if policies.latest().is_none() {
        return;
    }
    run.planner.judge_alone(policies, entry);
    entry.assume(
        "the groups that this is meant for are not in the input, so it is judged by itself. Compare with \
         the cluster to see them",
    );
    if shifts {
        entry.disruptive = true;
        entry.assume("the change can move keys onto or off groups that are not in the input, so it counts as disruptive");
    }
}

fn selects_otherwise(old: &PolicySpec, new: &PolicySpec) -> bool {
    old.cluster_selector != new.cluster_selector
        || old.group_selector != new.group_selector
        || BTreeSet::from_iter(&old.group_names) != BTreeSet::from_iter(&new.group_names)
        || BTreeSet::from_iter(&old.group_kinds) != BTreeSet::from_iter(&new.group_kinds)
}

/// Whether Nodes can lose keys, or get an eviction, though what the policy gives stays the same.
fn shifts_keys(old: &PolicySpec, new: &PolicySpec) -> bool {
    selects_otherwise(old, new)
        || old.priority != new.priority
        || old.roles != new.roles
        || (old.allow_cloud_labels && !new.allow_cloud_labels)
        || old.include.iter().any(|pattern| !new.include.contains(pattern))
}
