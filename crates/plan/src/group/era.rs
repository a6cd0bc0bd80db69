//! What an entry of the record says of its policy, so that a policy that is gone can be told from one not here yet.

use std::borrow::Cow;

use capi_label_sync_api::record::{Entry, Era, PolicyRef, Record};
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::{LabelKey, Name, Namespace};
use jiff::Timestamp;

use super::GroupPlan;
use crate::{Field, Issue, Source};

impl GroupPlan {
    /// `None` for objects that no API server made.
    fn era(&self) -> Option<Era> {
        self.cluster().meta.created.max(self.inputs.policy_crd.created).map(Era::at)
    }

    /// The entry for a key that `source` gives now, or that `scoped_by` brings in scope.
    pub(crate) fn entry(
        &self,
        (field, key): (Field, &LabelKey),
        source: &Source,
        scoped_by: Option<&PolicyRef>,
    ) -> Entry {
        let policy = source.policy().or(scoped_by);
        let mut entry = Entry::new(source.kind(), self.kind(), policy.cloned());
        let Some(policy) = policy else { return entry };
        entry.era = self.era();
        entry.keep_on_delete = self.policies().any(|(id, it)| id == policy && it.spec.keep_on_delete);
        entry.outranks = source.policy().is_some()
            && self.offers.issues.iter().any(|issue| {
                matches!(issue, Issue::Conflict { winner, .. } if winner == source)
                    && (issue.field(), issue.key()) == (field, Some(key.as_str()))
            });
        entry
    }

    /// The record with an era in each policy's entry. One that has none gets it from when the record was
    /// `written`, which our next write would change.
    pub(crate) fn dated<'a>(&self, record: &'a Record, written: Option<Timestamp>) -> Cow<'a, Record> {
        let is_undated = |entry: &Entry| entry.policy.is_some() && entry.era.is_none();
        let Some(era) = self.era() else { return Cow::Borrowed(record) };
        if !record.entries().any(is_undated) {
            return Cow::Borrowed(record);
        }
        let is_of_this_era = written.map(Era::at) >= Some(era);
        let mut record = record.clone();
        for entry in record.entries_mut().filter(|entry| is_undated(entry)) {
            entry.era = Some(if is_of_this_era { era } else { Era::EARLIER });
        }
        Cow::Owned(record)
    }

    /// Whether a policy within reach has this name, readable or not.
    pub(crate) fn has_policy(&self, policy: &PolicyRef) -> bool {
        let is_it =
            |(namespace, name): &(Namespace, Name)| (namespace, name) == (&policy.namespace, &policy.name);
        self.inputs.policy_names.iter().any(is_it)
    }

    /// For an entry whose policy is absent: whether that may be for another reason than its deletion.
    pub(crate) fn may_yet_come(&self, entry: &Entry) -> bool {
        self.inputs.policy_crd.state != CrdState::Installed || entry.era != self.era()
    }
}
