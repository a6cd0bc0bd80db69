//! For each key, the strongest of what the group's own labels and its policies would give.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::policy::RestartTaint;
use capi_label_sync_api::{LabelKey, LabelValue, Taint, TaintId};

use crate::{Field, Issue, Refusal, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Offer<V> {
    pub value: V,
    pub source: Source,
}

/// Those of a whole group are also those of a pool's instance, which has no Machine to differ by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offers {
    /// The strongest of the group's and the policies'. It is here even when the template outranks it: that is
    /// what gets a key claimed, so that it can move between sources.
    pub labels: BTreeMap<LabelKey, Offer<LabelValue>>,
    /// The labels in which a Machine's failure domain, if it has one, is the strongest.
    pub from_failure_domain: BTreeMap<LabelKey, Source>,
    pub initial_labels: BTreeMap<LabelKey, Offer<LabelValue>>,
    pub annotations: BTreeMap<LabelKey, Offer<String>>,
    /// The annotations that `includeAnnotations` asks for, the refused ones too.
    pub included_annotations: Vec<LabelKey>,
    pub taints: BTreeMap<TaintId, Offer<LabelValue>>,
    pub restart_taints: BTreeMap<TaintId, Offer<RestartTaint>>,
    pub initial_taints: BTreeMap<TaintId, Offer<LabelValue>>,
    pub absent_taints: BTreeMap<TaintId, Source>,
    /// The keys in a Machine's `ignore` annotation.
    pub ignored: BTreeSet<LabelKey>,
    /// The role is ambiguous or refused, so Nodes keep the one they have.
    pub role_unsettled: bool,
    /// The role label that `roles` gives.
    pub(super) role: Option<LabelKey>,
    pub issues: Vec<Issue>,
}

impl Offers {
    pub(crate) fn is_assigned_role(&self, key: &LabelKey) -> bool {
        self.role.as_ref() == Some(key)
    }

    /// Each taint as kubectl writes it.
    pub(crate) fn written_taints(&self) -> Vec<String> {
        self.taints.iter().map(|(id, offer)| taint(id, &offer.value).to_string()).collect()
    }

    pub(super) fn refuse(&mut self, field: Field, key: &str, source: Source, cause: Refusal) {
        self.issues.push(Issue::refused(field, key, source, cause));
    }

    /// The policy that has the Node get this taint, for good or for a while.
    pub(super) fn taint_giver(&self, id: &TaintId) -> Option<&Source> {
        let valued = self.taints.get(id).or(self.initial_taints.get(id)).map(|offer| &offer.source);
        valued.or(self.restart_taints.get(id).map(|offer| &offer.source))
    }

    /// Drops all that the group and its policies have for a key. Returns one of the sources that had any.
    pub(super) fn let_go(&mut self, key: &LabelKey) -> Option<Source> {
        let is_own = self.annotations.get(key).is_some_and(|offer| offer.source == Source::Machine);
        let annotation = if is_own { None } else { self.annotations.remove(key) };
        let is_it = |id: &TaintId| id.key == *key;
        let mut sources = Vec::new();
        sources.extend(self.labels.remove(key).map(|offer| offer.source));
        sources.extend(self.from_failure_domain.remove(key));
        sources.extend(self.initial_labels.remove(key).map(|offer| offer.source));
        sources.extend(annotation.map(|offer| offer.source));
        sources.extend(self.taints.extract_if(.., |id, _| is_it(id)).map(|(_, offer)| offer.source));
        sources.extend(self.restart_taints.extract_if(.., |id, _| is_it(id)).map(|(_, offer)| offer.source));
        sources.extend(self.initial_taints.extract_if(.., |id, _| is_it(id)).map(|(_, offer)| offer.source));
        sources.extend(self.absent_taints.extract_if(.., |id, _| is_it(id)).map(|(_, source)| source));
        for issue in self.issues.extract_if(.., |issue| issue.key() == Some(key.as_str())) {
            if let Issue::Conflict { loser, .. } = issue {
                sources.push(loser);
            }
        }
        self.ignored.insert(key.clone());
        sources.into_iter().next()
    }
}

pub(crate) fn taint(id: &TaintId, value: &LabelValue) -> Taint {
    Taint { key: id.key.clone(), value: value.clone(), effect: id.effect }
}
