//! When policies were seen to go, so that one that comes straight back costs no Node its keys.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::Policy;
use capi_label_sync_api::{Name, Namespace};
use jiff::Timestamp;

use crate::GroupPlan;
use crate::head_start::after;

/// Past its grace, a deletion is remembered for the Machines whose records haven't heard its last word yet.
const REMEMBERED: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Deletion {
    at: Timestamp,
    keep_on_delete: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deletions {
    grace: Duration,
    /// Any policy may have been deleted just before we began to look.
    watched_since: Timestamp,
    recent: BTreeMap<(Namespace, Name), Deletion>,
}

impl Deletions {
    pub const DEFAULT_GRACE: Duration = Duration::from_secs(5);

    pub fn new(grace: Duration) -> Self {
        Self { grace, watched_since: Timestamp::UNIX_EPOCH, recent: BTreeMap::new() }
    }

    pub fn watched_from(&mut self, start: Timestamp) {
        self.watched_since = start;
    }

    pub fn observe(&mut self, deleted: &Policy, now: Timestamp) {
        self.recent.retain(|_, deletion| after(after(deletion.at, self.grace), REMEMBERED) > now);
        let key = (deleted.meta.namespace.clone(), deleted.meta.name.clone());
        self.recent.insert(key, Deletion { at: now, keep_on_delete: deleted.spec.keep_on_delete });
    }

    fn of(&self, policy: &PolicyRef) -> Option<&Deletion> {
        self.recent.get(&(policy.namespace.clone(), policy.name.clone()))
    }

    pub(crate) fn grace_ends(&self, policy: &PolicyRef) -> Timestamp {
        after(self.of(policy).map_or(self.watched_since, |deletion| deletion.at), self.grace)
    }

    /// When the last grace ends of any policy that could have selected the group.
    pub fn graces_end(&self, group: &GroupPlan) -> Timestamp {
        let global = group.installation().global_policy_namespace.as_ref();
        let reaches = |namespace: &Namespace| namespace == group.namespace() || Some(namespace) == global;
        let within_reach = self.recent.iter().filter(|((namespace, _), _)| reaches(namespace));
        let last = within_reach.map(|(_, deletion)| deletion.at).fold(self.watched_since, Timestamp::max);
        after(last, self.grace)
    }

    /// Its `keepOnDelete` as it went, which a record may not have caught up with.
    pub(crate) fn kept_on_delete(&self, policy: &PolicyRef) -> Option<bool> {
        self.of(policy).map(|deletion| deletion.keep_on_delete)
    }
}
