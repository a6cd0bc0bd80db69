//! What an entry of the record says of its policy, so that a policy that is gone can be told from one not here yet.

use std::borrow::Cow;

use capi_label_sync_api::record::{Entry, Era, PolicyRef, Record};
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::{LabelKey, Name, Namespace};
use jiff::Timestamp;

use super::{GroupPlan, Offers};
use crate::{Field, Issue, Source};

impl GroupPlan {
    /// `None` for objects that no API server made.
    fn era(&self) -> Option<Era> {
        self.cluster().meta.created.max(self.inputs.policy_crd.created).map(Era::at)
    }

    /// The entry for a key that `source` gives now, or that `scoped_by` brings in scope.
    pub(crate) fn entry(
        &self,
        offers: &Offers,
        (field, key): (Field, &LabelKey),
        source: &Source,
        scoped_by: Option<&PolicyRef>,
    ) -> Entry {
        let policy = source.policy().or(scoped_by);
        let mut entry = Entry::new(source.kind(), self.kind(), policy.cloned());
        let Some(policy) = policy else { return entry };
        entry.era = self.era();
        entry.keep_on_delete = self.policies().any(|(id, it)| id == policy && it.spec.keep_on_delete);
        entry.outranks = (source.policy().is_some() || field == Field::Annotation)
            && offers.issues.iter().any(|issue| {
                matches!(issue, Issue::Conflict { winner, .. } if winner == source)
                    && (issue.field(), issue.key()) == (field, Some(key.as_str()))
            });
        entry
    }

    /// The record with an era in each policy's entry. One that has none gets it from when the record was
    /// `written`, which our next write would change.
    #[doc(hidden)]
    pub fn dated<'a>(&self, record: &'a Record, written: Option<Timestamp>) -> Cow<'a, Record> {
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

    /// The absent policy without which a recorded key would not be wanted.
    pub(crate) fn absent_policy<'a>(
        &self,
        place: (Field, &LabelKey),
        entry: &'a Entry,
    ) -> Option<&'a PolicyRef> {
        if entry.leaving || entry.released || self.id().is_none() {
            return None;
        }
        self.policy_behind(place, entry)
            .filter(|policy| !self.has_policy(policy) && !self.is_from_elsewhere(policy))
    }

    /// The entries whose policy may yet come, and whose key nothing else gives. A group's report keeps them, so
    /// that it goes on waiting when the Machines that had them have been replaced.
    #[doc(hidden)]
    pub fn awaited_entries(&self, record: &Record, written: Option<Timestamp>) -> Record {
        let is_awaited = |field, key: &LabelKey, entry: &Entry| {
            self.absent_policy((field, key), entry).is_some() && self.may_yet_come(entry)
        };
        let offers = &self.offers;
        let mut record = self.dated(record, written).into_owned();
        record.labels.retain(|key, entry| {
            let is_given = offers.labels.contains_key(key)
                || offers.from_failure_domain.contains_key(key)
                || (self.template().contains_key(key) && self.carries(key));
            is_awaited(Field::Label, key, entry) && !is_given
        });
        record.annotations.retain(|key, entry| {
            is_awaited(Field::Annotation, key, entry) && !offers.annotations.contains_key(key)
        });
        record
            .taints
            .retain(|id, entry| is_awaited(Field::Taint, &id.key, entry) && !offers.taints.contains_key(id));
        record.restart_taints.retain(|id, entry| {
            is_awaited(Field::Taint, &id.key, entry) && !offers.restart_taints.contains_key(id)
        });
        record
    }

    #[doc(hidden)]
    pub fn policy_missing(&self, policy: &PolicyRef) -> Issue {
        Issue::PolicyMissing { policy: policy.clone(), crd: self.inputs.policy_crd.state }
    }

    /// For an entry whose policy is absent: whether that may be for another reason than its deletion.
    pub(crate) fn may_yet_come(&self, entry: &Entry) -> bool {
        self.inputs.policy_crd.state != CrdState::Installed || entry.era != self.era()
    }
}
