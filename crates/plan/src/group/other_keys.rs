//! The keys that a group's policies give once, keep off, or give a value for each Machine.

use capi_label_sync_api::report::{KeyUse, OtherKey};
use capi_label_sync_api::{LabelValue, TaintId};
use jiff::Timestamp;

use super::offers::Offers;
use crate::{NodeKey, Source};

impl Offers {
    /// Each with the value that it has for every Node, if there is one.
    pub(crate) fn other_keys(&self) -> impl Iterator<Item = (NodeKey, Option<&LabelValue>, &Source)> {
        let varying =
            self.from_failure_domain.iter().map(|(key, source)| (NodeKey::Label(key.clone()), None, source));
        let labels = self.initial_labels.iter().map(|(key, it)| (NodeKey::InitialLabel(key.clone()), it));
        let taints = self.initial_taints.iter().map(|(id, it)| (NodeKey::InitialTaint(id.clone()), it));
        let initial = labels.chain(taints).map(|(key, offer)| (key, Some(&offer.value), &offer.source));
        let absent =
            self.absent_taints.iter().map(|(id, source)| (NodeKey::AbsentTaint(id.clone()), None, source));
        varying.chain(initial).chain(absent)
    }

    /// As a report has them. `since` dates an initial taint.
    pub(crate) fn reported_other_keys(&self, since: impl Fn(&TaintId) -> Option<Timestamp>) -> Vec<OtherKey> {
        let reported = |(key, value, source): (NodeKey, Option<&LabelValue>, &Source)| {
            let (field, name, effect) = key.parts();
            OtherKey {
                key_use: key.key_use().unwrap_or(KeyUse::FromFailureDomain),
                field,
                key: name.clone(),
                value: value.cloned(),
                effect,
                policy: source.policy().map(ToString::to_string).unwrap_or_default(),
                since: if let NodeKey::InitialTaint(id) = &key { since(id) } else { None },
            }
        };
        self.other_keys().map(reported).collect()
    }
}
