//! Sums the groups that each policy selects into its status.

use std::collections::HashMap;
use std::time::Duration;

use capi_label_sync_api::Name;
use capi_label_sync_api::policy::{Counts, InstallationStatus, PolicyStatus};
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::Condition;
use capi_label_sync_api::view::Policy;
use capi_label_sync_plan::{Inventory, Kind, after};
use jiff::Timestamp;

use super::ids::ObjectKey;
use super::message::Action;

/// From a change until the review. By then a small group is in sync, and costs one write instead of two.
const REVIEW_PERIOD: Duration = Duration::from_millis(250);
const WRITE_PERIOD: Duration = Duration::from_secs(1);
pub const MAX_PROBLEMS: usize = 5;
const SLOTS: usize = 8;

/// What one group adds to a policy that selects it. `None` until the group has been summed.
pub type PolicyShare<'a> = (&'a PolicyRef, Option<Counts>);

#[derive(Debug)]
pub struct PolicyStatuses {
    installation: Name,
    review: Review,
    /// The policies that were written lately.
    recent: HashMap<ObjectKey, Write>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Review {
    Done,
    /// Something changed. The next `publish` sets the time.
    Needed,
    At(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Write {
    InFlight,
    Resting { until: Timestamp },
}

fn add(sum: &mut Counts, part: &Counts) {
    sum.groups = sum.groups.saturating_add(part.groups);
    sum.groups_in_sync = sum.groups_in_sync.saturating_add(part.groups_in_sync);
    sum.nodes = sum.nodes.saturating_add(part.nodes);
    sum.nodes_in_sync = sum.nodes_in_sync.saturating_add(part.nodes_in_sync);
    sum.nodes_to_change = sum.nodes_to_change.saturating_add(part.nodes_to_change);
    sum.problems.extend(part.problems.iter().take(MAX_PROBLEMS.saturating_sub(sum.problems.len())).cloned());
}

/// This installation's share of each policy. `None` for one that selects a group that is not summed yet.
fn sums<'a>(shares: impl Iterator<Item = PolicyShare<'a>>) -> HashMap<ObjectKey, Option<Counts>> {
    let mut sums = HashMap::new();
    for (id, share) in shares {
        let key = (id.namespace.clone(), id.name.clone());
        match (sums.entry(key).or_insert_with(|| Some(Counts::default())), share) {
            (Some(sum), Some(share)) => add(sum, &share),
            (sum, _) => *sum = None,
        }
    }
    sums
}

/// Installations that split a fleet each keep their own entry and compute the same sum, so they don't fight.
fn status(policy: &Policy, ours: InstallationStatus, now: Timestamp) -> PolicyStatus {
    let old = policy.status.clone().unwrap_or_default();
    let mut status = PolicyStatus::default();
    status.observed_generation = policy.meta.generation;
    if old.observed_generation == policy.meta.generation {
        status.installations.extend(old.installations.into_iter().filter(|other| other.name != ours.name));
    }
    if ours.counts.groups > 0 {
        status.installations.push(ours);
    }
    status.installations.sort_by(|a, b| a.name.cmp(&b.name));
    for installation in &status.installations {
        add(&mut status.counts, &installation.counts);
    }
    let Counts { groups, groups_in_sync, nodes, nodes_to_change, problems, .. } = &status.counts;
    let (ready, reason, message) = match problems.first() {
        Some(problem) => (false, "Refused", problem.clone()),
        None if *groups == 0 => (true, "NoGroups", "The policy selects no group.".to_owned()),
        None if policy.spec.dry_run => {
            (true, "DryRun", format!("It would change {nodes_to_change} of {nodes} Nodes."))
        }
        None if groups_in_sync < groups => (
            false,
            "Syncing",
            format!("{groups_in_sync} of {groups} groups are in sync. Their NodeLabelReports say why."),
        ),
        None => (true, "Synced", format!("{groups} of {groups} groups are in sync.")),
    };
    status.conditions =
        vec![Condition::new(Condition::READY, ready, (reason, message), &old.conditions, now)];
    status
}

impl PolicyStatuses {
    pub fn new(installation: Name) -> Self {
        Self { installation, review: Review::Done, recent: HashMap::new() }
    }

    pub fn touch(&mut self) {
        if self.review == Review::Done {
            self.review = Review::Needed;
        }
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        match self.review {
            Review::Done => None,
            Review::Needed => Some(Timestamp::UNIX_EPOCH),
            Review::At(at) => Some(at),
        }
    }

    pub fn written(&mut self, key: ObjectKey, succeeded: bool, now: Timestamp) {
        let rest = if succeeded { WRITE_PERIOD } else { 2 * WRITE_PERIOD };
        self.recent.insert(key, Write::Resting { until: after(now, rest) });
        self.touch();
    }

    /// The status writes that are due. `shares` is read only when a review is.
    pub fn publish<'a>(
        &mut self,
        shares: impl Iterator<Item = PolicyShare<'a>>,
        inventory: &Inventory,
        now: Timestamp,
    ) -> Vec<Action> {
        if self.review == Review::Needed {
            self.review = Review::At(after(now, REVIEW_PERIOD));
        }
        if !matches!(self.review, Review::At(at) if at <= now) {
            return Vec::new();
        }
        self.review = Review::Done;
        self.recent.retain(|_, write| !matches!(write, Write::Resting { until } if *until <= now));

        let mut sums = sums(shares);
        let mut actions = Vec::new();
        for key in inventory.names(&Kind::NodeLabelPolicy) {
            let Some(policy) = inventory.policy(&key.0, &key.1) else { continue };
            let Some(counts) = sums.remove(&key).unwrap_or_else(|| Some(Counts::default())) else { continue };
            let status =
                status(policy, InstallationStatus { name: self.installation.to_string(), counts }, now);
            if policy.status.as_ref() == Some(&status) {
                continue;
            }
            if self.may_write(&key) {
                self.recent.insert(key, Write::InFlight);
                actions.push(Action::WritePolicyStatus(policy.meta.clone(), status));
            } else {
                self.touch();
            }
        }
        actions
    }

    fn may_write(&self, key: &ObjectKey) -> bool {
        let in_flight = self.recent.values().filter(|write| **write == Write::InFlight).count();
        !self.recent.contains_key(key) && in_flight < SLOTS
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{at, inventory, policy};

    /// Each group has three Nodes, or with `None` has not been summed.
    fn published(
        statuses: &mut PolicyStatuses,
        groups_in_sync: &[Option<u32>],
        ms: i64,
    ) -> Vec<(u32, String)> {
        let id = PolicyRef { namespace: "prod".into(), name: "p".into(), global: None };
        let share = |in_sync| {
            let mut counts = Counts::default();
            counts.groups = 1;
            counts.groups_in_sync = in_sync;
            counts.nodes = 3;
            counts
        };
        let shares = groups_in_sync.iter().map(|in_sync| (&id, in_sync.map(share)));
        let actions = statuses.publish(shares, &inventory([policy("p", &json!({}))]), at(ms));
        let said = actions.into_iter().map(|action| match action {
            Action::WritePolicyStatus(_, status) => {
                (status.counts.nodes, status.conditions[0].reason.clone())
            }
            other => panic!("{other:?}"),
        });
        said.collect()
    }

    fn touched() -> PolicyStatuses {
        let mut statuses = PolicyStatuses::new("ours".into());
        statuses.touch();
        assert_eq!(published(&mut statuses, &[], 0), []);
        assert_eq!(statuses.wake_at(), Some(at(250)));
        statuses
    }

    #[test]
    fn a_status_sums_its_groups_and_waits_for_one_that_is_not_summed() {
        assert_eq!(published(&mut touched(), &[Some(1), Some(1)], 250), [(6, "Synced".into())]);
        assert_eq!(published(&mut touched(), &[Some(1), Some(0)], 250), [(6, "Syncing".into())]);
        assert_eq!(published(&mut touched(), &[Some(1), None, Some(1)], 250), []);
    }

    #[test]
    fn a_policy_is_written_once_a_second_at_most() {
        let mut statuses = touched();
        assert_eq!(published(&mut statuses, &[Some(0)], 250).len(), 1);
        statuses.written(("prod".into(), "p".into()), true, at(300));
        let next = (300..2000).find(|ms| !published(&mut statuses, &[Some(1)], *ms).is_empty());
        assert!(next.is_some_and(|ms| (1300..=1550).contains(&ms)), "{next:?}");
    }
}
