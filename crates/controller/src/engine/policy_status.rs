//! Sums the groups that each policy selects into its status.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use capi_label_sync_api::policy::{Counts, InstallationStatus, PolicyStatus};
use capi_label_sync_api::report::Condition;
use capi_label_sync_api::view::Policy;
use capi_label_sync_plan::{Inventory, Issue, Kind};
use jiff::Timestamp;

use super::cluster::ClusterState;
use super::{Action, ClusterKey, ObjectKey, later};
use crate::Settings;

/// From a change until the review. By then a small group is in sync, and costs one write instead of two.
const REVIEW_PERIOD: Duration = Duration::from_millis(250);
const WRITE_PERIOD: Duration = Duration::from_secs(1);
const MAX_PROBLEMS: usize = 5;
const SLOTS: usize = 8;

#[derive(Debug, Default)]
pub(super) struct PolicyStatuses {
    is_stale: bool,
    next_review: Option<Timestamp>,
    /// When each policy that was written lately may be written again. `None` while a write is under way.
    recent: HashMap<ObjectKey, Option<Timestamp>>,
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
fn shares(clusters: &BTreeMap<ClusterKey, ClusterState>) -> HashMap<ObjectKey, Option<Counts>> {
    let mut shares = HashMap::new();
    for group in clusters.values().flat_map(|cluster| cluster.groups.values()) {
        for (id, _) in group.plan.policies() {
            let share = shares
                .entry((id.namespace.clone(), id.name.clone()))
                .or_insert_with(|| Some(Counts::default()));
            let (Some(sum), Some(tally), Some(object)) = (share.as_mut(), &group.tally, group.plan.group())
            else {
                *share = None;
                continue;
            };
            let mut part = Counts::default();
            (part.groups, part.groups_in_sync) = (1, tally.synced.into());
            (part.nodes, part.nodes_in_sync) = (tally.nodes.wanted, tally.nodes.in_sync);
            part.nodes_to_change = tally.to_change.get(id).copied().unwrap_or(0);
            let foreseen = group.problems.iter().filter(|(policy, _)| policy == id).map(|(_, issue)| issue);
            let is_new =
                |issue: &&Issue| issue.blames() == Some(id) && foreseen.clone().all(|it| it != *issue);
            let problems = foreseen.clone().chain(tally.refused.iter().filter(is_new)).take(MAX_PROBLEMS);
            let meta = &object.meta;
            part.problems = problems
                .map(|issue| format!("{} {}/{}: {issue}", object.kind, meta.namespace, meta.name))
                .collect();
            add(sum, &part);
        }
    }
    shares
}

/// Installations that split a fleet each keep their own entry and compute the same sum, so they don't fight.
fn status(policy: &Policy, ours: InstallationStatus, now: Timestamp) -> PolicyStatus {
    let old = policy.status.clone().unwrap_or_default();
    let mut status = PolicyStatus::default();
    status.observed_generation = policy.meta.generation;
    let others = old.installations.into_iter().filter(|other| other.name != ours.name);
    status.installations = others.filter(|_| old.observed_generation == policy.meta.generation).collect();
    status.installations.extend(Some(ours).filter(|ours| ours.counts.groups > 0));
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
    pub(super) fn touch(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        self.is_stale.then(|| self.next_review.unwrap_or_default())
    }

    pub(super) fn written(&mut self, key: &ObjectKey, succeeded: bool, now: Timestamp) {
        self.recent
            .insert(key.clone(), Some(later(now, if succeeded { WRITE_PERIOD } else { 2 * WRITE_PERIOD })));
        self.touch();
    }

    pub(super) fn publish(
        &mut self,
        clusters: &BTreeMap<ClusterKey, ClusterState>,
        inventory: &Inventory,
        settings: &Settings,
        now: Timestamp,
        actions: &mut Vec<Action>,
    ) {
        self.is_stale &= !settings.dry_run;
        if !self.is_stale || now < *self.next_review.get_or_insert(later(now, REVIEW_PERIOD)) {
            return;
        }
        (self.is_stale, self.next_review) = (false, None);
        self.recent.retain(|_, free| free.is_none_or(|at| at > now));
        let mut shares = shares(clusters);
        for key in inventory.names(&Kind::NodeLabelPolicy) {
            let share = shares.remove(&key).unwrap_or_else(|| Some(Counts::default()));
            let Some((policy, counts)) = inventory.policy(&key.0, &key.1).zip(share) else { continue };
            let status = status(
                policy,
                InstallationStatus { name: settings.installation_name().to_string(), counts },
                now,
            );
            if policy.status.as_ref() == Some(&status) {
                continue;
            }
            if self.recent.contains_key(&key)
                || self.recent.values().filter(|free| free.is_none()).count() >= SLOTS
            {
                self.touch();
            } else {
                self.recent.insert(key, None);
                actions.push(Action::WritePolicyStatus(policy.meta.clone(), status));
            }
        }
    }
}
