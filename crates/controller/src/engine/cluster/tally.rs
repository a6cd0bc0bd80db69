//! A group's members in sum, as policies' statuses and the gauges need them.

use std::collections::BTreeMap;

use capi_label_sync_api::policy::Counts;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::NodeCounts;
use capi_label_sync_api::view::Group;
use capi_label_sync_plan::{Issue, Summary};

use crate::engine::policy_status::MAX_PROBLEMS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    nodes: NodeCounts,
    is_synced: bool,
    /// How many Nodes each dry run would change.
    to_change: BTreeMap<PolicyRef, u32>,
    /// The policies' keys that the members were refused.
    refused: Vec<Issue>,
}

impl Tally {
    /// `would_change` has a dry-run policy once for each Node that it would change.
    pub fn new<'a>(summary: &Summary<'_>, would_change: impl Iterator<Item = &'a PolicyRef>) -> Self {
        let mut to_change = BTreeMap::new();
        for policy in would_change {
            *to_change.entry(policy.clone()).or_default() += 1;
        }
        Self {
            nodes: summary.counts().clone(),
            is_synced: summary.is_synced(),
            to_change,
            refused: summary.refused_to_policies().cloned().collect(),
        }
    }

    pub fn nodes(&self) -> &NodeCounts {
        &self.nodes
    }

    /// What the group adds to a policy's status. `foreseen` are the problems that show without a member.
    pub fn share_of(&self, policy: &PolicyRef, group: &Group, foreseen: &[Issue]) -> Counts {
        let met =
            self.refused.iter().filter(|issue| issue.blames() == Some(policy) && !foreseen.contains(issue));
        let problems = foreseen.iter().chain(met).take(MAX_PROBLEMS);
        let mut share = Counts::default();
        share.groups = 1;
        share.groups_in_sync = self.is_synced.into();
        share.nodes = self.nodes.wanted;
        share.nodes_in_sync = self.nodes.in_sync;
        share.nodes_to_change = self.to_change.get(policy).copied().unwrap_or(0);
        share.problems = problems
            .map(|issue| format!("{} {}/{}: {issue}", group.kind, group.meta.namespace, group.meta.name))
            .collect();
        share
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_plan::Outcome;
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{policy, pool_plan};

    #[test]
    fn a_policy_is_told_its_own_problem_once_and_its_own_count() {
        let refused = json!({"labels": {"kubernetes.io/hostname": "x"}});
        let plan = pool_plan(&json!({}), [policy("a", &refused), policy("b", &json!({}))]);
        let ids: Vec<_> = plan.policies().map(|(id, _)| id).collect();
        let foreseen = plan.problems_of(ids[0]);
        let mut outcome = Outcome::default();
        outcome.add(foreseen[0].clone());
        let mut summary = Summary::new(&plan);
        summary.add("i", &outcome);

        let tally = Tally::new(&summary, [ids[1], ids[1]].into_iter());
        let share = |id, foreseen| {
            let share = tally.share_of(id, plan.group().unwrap(), foreseen);
            (share.problems.len(), share.nodes_to_change)
        };
        assert_eq!(share(ids[0], &foreseen), (1, 0));
        assert_eq!(share(ids[0], &[]), (1, 0));
        assert_eq!(share(ids[1], &[]), (0, 2));
    }
}
