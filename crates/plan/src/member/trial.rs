//! What the dry-run policies would do to one Node if they were real, and which live ones have yet to leave it.

use std::collections::BTreeSet;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::Node;

use super::context::Context;
use super::extra::Extra;
use super::identity::Member;
use super::next::plan;
use super::step::Plan;
use crate::{Edit, GroupPlan, Issue, Kept, NodeLookup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Gain,
    Loss,
    Overwrite,
    /// The Node, its record or a policy can't be read.
    NotJudged,
    /// The policy is live and no longer selects the group, and its keys are not off the Node yet.
    Leaving,
}

/// What one dry run would do to a Node. It has each impact once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    pub policy: PolicyRef,
    pub impacts: Vec<Impact>,
}

fn impact(edit: &Edit, node: &Node) -> Impact {
    let has_key = match edit {
        Edit::Label(key, Some(_)) => node.labels.contains_key(key),
        Edit::Annotation(key, Some(_)) => key.on(node).is_some(),
        Edit::Taint(taint, _) => taint.id().on(node).is_some(),
        _ => return Impact::Loss,
    };
    if has_key { Impact::Overwrite } else { Impact::Gain }
}

/// Whether the real plan keeps this edit's key only because `policy` is a dry run.
fn is_kept_for(policy: &PolicyRef, edit: &Edit, real: &Plan) -> bool {
    let (field, key) = edit.field_and_key();
    real.outcome.issues.contains(&Issue::Kept { field, key: key.clone(), why: Kept::DryRun(policy.clone()) })
}

fn holds_keys(policy: &PolicyRef, real: &Plan) -> bool {
    real.record.entries().any(|entry| entry.policy.as_ref() == Some(policy))
}

fn leaving<'a>(group: &GroupPlan, real: &'a Plan) -> BTreeSet<&'a PolicyRef> {
    if real.outcome.in_sync {
        return BTreeSet::new();
    }
    let has_let_go = |policy: &&PolicyRef| {
        group.policies().all(|(id, _)| id != *policy)
            && group.has_policy(policy)
            && !group.dry_runs_elsewhere().contains(policy)
    };
    real.record.entries().filter_map(|entry| entry.policy.as_ref()).filter(has_let_go).collect()
}

/// Leaves out the dry runs that would do nothing here.
pub fn trials(
    group: &GroupPlan,
    member: Member<'_>,
    node: NodeLookup<'_>,
    context: &Context<'_>,
    real: &Plan,
) -> Vec<Trial> {
    if matches!(node, NodeLookup::Absent) {
        return Vec::new();
    }
    let is_readable = group.inputs.unreadable.is_empty() && context.record_of(member.machine()).is_ok();
    let judge = |policy: &PolicyRef, as_real: &GroupPlan, counts: &dyn Fn(&Edit) -> bool| {
        let mut impacts = Vec::new();
        if let Some(found) = node.node() {
            let goal = plan(as_real, member, node, context).goal;
            let own = goal.iter().filter(|edit| !real.goal.contains(edit) && counts(edit));
            impacts.extend(own.map(|edit| impact(edit, found)));
        }
        if node.node().is_none() || !is_readable {
            impacts.push(Impact::NotJudged);
        }
        impacts.sort_unstable();
        impacts.dedup();
        Trial { policy: policy.clone(), impacts }
    };
    let mut all: Vec<_> =
        group.trials.iter().map(|(policy, as_real)| judge(policy, as_real, &|_| true)).collect();
    if let Some((policies, as_real)) = &group.passed_by {
        let narrowed = policies.iter().filter(|policy| holds_keys(policy, real));
        all.extend(narrowed.map(|policy| judge(policy, as_real, &|edit| is_kept_for(policy, edit, real))));
    }
    all.extend(
        leaving(group, real)
            .into_iter()
            .map(|policy| Trial { policy: policy.clone(), impacts: vec![Impact::Leaving] }),
    );
    all.retain(|trial| !trial.impacts.is_empty());
    all
}

/// The dry-run policies that would change this Node if they were real.
pub fn would_change(
    group: &GroupPlan,
    member: Member<'_>,
    node: NodeLookup<'_>,
    context: &Context<'_>,
    real: &Plan,
) -> Vec<PolicyRef> {
    let changing = trials(group, member, node, context, real).into_iter().filter(Trial::is_a_change);
    changing.map(|trial| trial.policy).collect()
}

impl Trial {
    pub fn is_a_change(&self) -> bool {
        self.impacts.iter().any(|impact| !matches!(impact, Impact::NotJudged | Impact::Leaving))
    }
}
