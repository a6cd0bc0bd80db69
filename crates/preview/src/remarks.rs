//! What there is to say before any Node is looked at.

use std::collections::BTreeSet;

use capi_label_sync_api::Name;
use capi_label_sync_api::report::Condition;
use capi_label_sync_plan::Kind;
use capi_label_sync_plan::budget::{Budget, Cover};
use capi_label_sync_plan::group_names::{self, UnmatchedNames};

use crate::case::{ClusterCase, Fleets};
use crate::report::Report;

impl Fleets {
    /// `only` is the one Cluster that was asked about.
    pub fn remark(&self, cases: &[ClusterCase], only: Option<&Name>, report: &mut Report) {
        if let Some(only) = only {
            report.add_note(format!("Only Cluster {only} was looked at, because of --cluster."));
        }
        self.name_unreadable(report);
        self.name_budgets(cases, report);
        if self.reach.is_some() {
            self.name_idle_policies(cases, only, report);
            self.name_unserved(cases, report);
        }
    }

    /// Which Cluster such an object belongs to can't be told.
    fn name_unreadable(&self, report: &mut Report) {
        let kinds = Kind::FIXED.iter().cloned().chain(self.live.control_plane_kinds());
        for kind in kinds {
            for (namespace, name) in self.edited.names(&kind) {
                if self.edited.is_unreadable(&kind, &namespace, &name) {
                    report.add_gap(format!(
                        "{kind} {namespace}/{name}: it can't be decoded. Correct or delete it."
                    ));
                }
            }
        }
    }

    /// Those that the edit names and that cover nothing, and those that have halted an earlier change.
    fn name_budgets(&self, cases: &[ClusterCase], report: &mut Report) {
        let covers = cases.iter().flat_map(|case| &case.groups).map(|group| &group.cover.new);
        let covering: BTreeSet<_> = covers.flat_map(Cover::budgets).map(Budget::id).collect();
        let named = self.reach.iter().flat_map(|reach| &reach.budgets);
        for id in named.filter(|id| self.budgets.new.object(id).is_some() && !covering.contains(id)) {
            let message = "no group that was looked at is selected. Check the namespace, selectors, groupNames and groupKinds.";
            report.add_remark(format!("NodeLabelBudget {id}"), message.to_owned());
        }
        for id in covering {
            let status = self.budgets.old.object(id).and_then(|budget| budget.status.as_ref());
            let mut conditions = status.into_iter().flat_map(|status| &status.conditions);
            if let Some(halt) = conditions.find(|it| it.kind == Condition::HALTED && it.is_true()) {
                report.add_remark(
                    format!("NodeLabelBudget {id}"),
                    format!("a change is halted. {}", halt.message),
                );
            }
        }
    }

    fn name_idle_policies(&self, cases: &[ClusterCase], only: Option<&Name>, report: &mut Report) {
        let selecting = cases.iter().flat_map(ClusterCase::policies_after);
        let selecting: BTreeSet<_> = selecting.map(|policy| (&policy.namespace, &policy.name)).collect();
        let mut names = UnmatchedNames::default();
        let groups = cases.iter().flat_map(|case| &case.groups);
        groups.filter_map(|group| group.edited.as_ref()).for_each(|group| names.add(group));
        for (namespace, name) in self.reach.iter().flat_map(|reach| &reach.policies) {
            let policy = self.edited.policy(namespace, name);
            let unmatched =
                policy.filter(|_| only.is_none()).and_then(|it| group_names::in_words(&names.of(it)));
            if let Some(unmatched) = unmatched {
                report.add_remark(format!("NodeLabelPolicy {namespace}/{name}"), format!("{unmatched}."));
            }
            if policy.is_some_and(|policy| !policy.spec.initial_taints.is_empty()) {
                let message = "its initialTaints go only on Nodes that register after they are listed, which can't be previewed.";
                report.add_remark(format!("NodeLabelPolicy {namespace}/{name}"), message.to_owned());
            }
            let message = match policy {
                Some(policy) if policy.spec.dry_run => {
                    "a dry run, which changes no Node. Preview it without dryRun to see what it would do."
                }
                Some(_) if !selecting.contains(&(namespace, name)) && only.is_some() => {
                    "no group of that Cluster is selected."
                }
                Some(_) if !selecting.contains(&(namespace, name)) => {
                    "no group is selected. Check the namespace, selectors, groupNames and groupKinds."
                }
                _ => continue,
            };
            report.add_remark(format!("NodeLabelPolicy {namespace}/{name}"), message.to_owned());
        }
    }

    fn name_unserved(&self, cases: &[ClusterCase], report: &mut Report) {
        for case in
            cases.iter().filter(|case| case.groups.iter().all(|it| self.report_of(&it.live).is_none()))
        {
            let message = "no controller has reported on it. This is what happens once one serves it.";
            report.add_remark(format!("Cluster {}/{}", case.namespace, case.name), message.to_owned());
        }
    }
}
