//! The labels of a group as a whole, with no Machine or Node at hand.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::{GroupKind, LabelKey, LabelValue};

use super::GroupPlan;
use super::autoscaler::HintEvidence;
use crate::{Field, Issue, Refusal, Source, Wanted, precedence};

/// Charts and core put these on everything, and nobody expects them on Nodes.
const BOOKKEEPING: [&str; 3] = ["helm.sh", "app.kubernetes.io", "cluster.x-k8s.io"];

/// What a new Machine of the group would end up with on its Node, apart from what its failure domain decides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeLabels {
    pub wanted: BTreeMap<LabelKey, Wanted>,
    /// Labels of the template or the group that stop short of the Nodes, because nothing brings them in scope.
    pub out_of_scope: BTreeMap<LabelKey, Wanted>,
    /// Refusals, conflicts and warnings.
    pub issues: Vec<Issue>,
}

impl GroupPlan {
    /// The source that wins a key, in scope or not. `on_machine` is a Machine's own value.
    #[doc(hidden)]
    pub fn strongest_source(&self, key: &LabelKey, on_machine: Option<&LabelValue>) -> Option<Wanted> {
        let from = |source, value: &LabelValue| Wanted { value: value.clone(), source };
        let on_group = self.group().and_then(|group| group.meta.labels.get(key));
        let sources = [
            self.template().get(key).map(|value| from(Source::Template, value)),
            on_group.map(|value| from(Source::Group, value)),
            self.offers.labels.get(key).map(|offer| from(offer.source.clone(), &offer.value)),
            on_machine.map(|value| from(Source::Machine, value)),
        ];
        precedence::strongest(sources.into_iter().flatten(), |wanted| wanted.source.kind())
    }

    pub fn node_labels(&self) -> NodeLabels {
        let mut keys: BTreeSet<_> = self.offers.labels.keys().chain(self.template().keys()).collect();
        keys.extend(self.group().into_iter().flat_map(|group| group.meta.labels.keys()));
        keys.retain(|key| {
            self.forbids_label(key).is_none() && !self.offers.from_failure_domain.contains_key(*key)
        });

        let mut labels = NodeLabels { issues: self.offers.issues.clone(), ..NodeLabels::default() };
        for key in keys {
            let Some(wanted) = self.strongest_source(key, None) else { continue };
            // A Machine has what its template gives.
            let changes_a_machine = wanted.source != Source::Template;
            if !self.in_scope(key) {
                labels.out_of_scope.insert(key.clone(), wanted);
            } else if changes_a_machine && let Some(cause) = self.selecting(key) {
                labels.issues.push(Issue::refused(Field::Label, key.as_str(), wanted.source, cause.clone()));
            } else {
                labels.wanted.insert(key.clone(), wanted);
            }
        }
        let spread_anyway = self.current_only.iter().filter(|key| self.template().contains_key(*key));
        labels.issues.extend(spread_anyway.cloned().map(Issue::CurrentOnlyInTemplate));
        let hints = self.wrong_hints(&labels.wanted, &HintEvidence::default());
        labels.issues.extend(hints.into_iter().map(|(_, issue)| issue));
        labels
    }

    /// The selector that uses a key. A pool's instance may have no Machine to select.
    pub(super) fn selecting(&self, key: &LabelKey) -> Option<&Refusal> {
        if self.kind() == Some(GroupKind::MachinePool) { None } else { self.selector_keys.get(key) }
    }

    /// Whether a label of the group or its template stays off the Nodes, though it may have been meant for them.
    #[doc(hidden)]
    pub fn stops_short(&self, key: &LabelKey) -> bool {
        let is_selected = self.group().is_some_and(|group| group.selector.keys().any(|it| it == key));
        !self.in_scope(key) && !is_selected && !BOOKKEEPING.iter().any(|domain| key.is_under(domain))
    }

    /// What a policy's author has to correct for this group. For a dry run, what they would have to.
    pub fn problems_of(&self, policy: &PolicyRef) -> Vec<Issue> {
        let trial = self.trials.iter().find(|(id, _)| id == policy).map(|(_, trial)| trial);
        if trial.is_none() && self.selected.iter().any(|selected| !selected.live && selected.id == *policy) {
            return vec![Issue::TooManyDryRuns];
        }
        trial
            .unwrap_or(self)
            .node_labels()
            .issues
            .into_iter()
            .filter(|issue| issue.blames() == Some(policy))
            .collect()
    }
}
