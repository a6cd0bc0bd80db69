//! A policy's status, from the counts of the groups that it concerns.

use capi_label_sync_api::names;
use capi_label_sync_api::policy::{Counts, InstallationStatus, PolicyStatus};
use capi_label_sync_api::report::Condition;
use capi_label_sync_api::view::Policy;
use capi_label_sync_plan::group_names;
use jiff::Timestamp;

pub const MAX_PROBLEMS: usize = 5;

pub fn add(sum: &mut Counts, part: &Counts) {
    if sum.groups == 0 {
        sum.unmatched_group_names.clone_from(&part.unmatched_group_names);
    } else if part.groups > 0 {
        sum.unmatched_group_names.retain(|name| part.unmatched_group_names.contains(name));
    }
    for (sum, part) in [
        (&mut sum.groups, part.groups),
        (&mut sum.groups_in_sync, part.groups_in_sync),
        (&mut sum.nodes, part.nodes),
        (&mut sum.nodes_in_sync, part.nodes_in_sync),
        (&mut sum.nodes_to_change, part.nodes_to_change),
        (&mut sum.nodes_to_gain, part.nodes_to_gain),
        (&mut sum.nodes_to_lose, part.nodes_to_lose),
        (&mut sum.nodes_to_overwrite, part.nodes_to_overwrite),
        (&mut sum.nodes_not_judged, part.nodes_not_judged),
        (&mut sum.nodes_leaving, part.nodes_leaving),
    ] {
        *sum = sum.saturating_add(part);
    }
    sum.problems.extend(part.problems.iter().take(MAX_PROBLEMS.saturating_sub(sum.problems.len())).cloned());
}

fn dry_run_message(counts: &Counts) -> String {
    let Counts { nodes, nodes_to_change, nodes_to_gain, nodes_to_lose, nodes_to_overwrite, .. } = counts;
    format!(
        "It would change {nodes_to_change} Nodes: {nodes_to_gain} would gain a key, {nodes_to_lose} lose one and \
         {nodes_to_overwrite} get another value. It selects {nodes}."
    )
}

/// Whether it is ready, the reason, and the message.
fn verdict(counts: &Counts, is_dry_run: bool) -> (bool, &'static str, String) {
    let Counts { groups, groups_in_sync, nodes_to_change, nodes_not_judged, nodes_leaving, problems, .. } =
        counts;
    match problems.first() {
        Some(problem) => (false, "Refused", problem.clone()),
        None if *nodes_not_judged > 0 => {
            let unjudged =
                format!("{nodes_not_judged} Nodes can't be judged, and their NodeLabelReports say why.");
            (false, "DryRunIncomplete", format!("{unjudged} {}", dry_run_message(counts)))
        }
        None if *nodes_leaving > 0 => (
            false,
            "Syncing",
            format!(
                "{nodes_leaving} Nodes that it no longer selects still have its keys. Their NodeLabelReports say why."
            ),
        ),
        None if *groups == 0 && *nodes_to_change == 0 => {
            (true, "NoGroups", "The policy selects no group.".to_owned())
        }
        None if is_dry_run => (true, "DryRun", dry_run_message(counts)),
        None if groups_in_sync < groups => (
            false,
            "Syncing",
            format!("{groups_in_sync} of {groups} groups are in sync. Their NodeLabelReports say why."),
        ),
        None => (true, "Synced", format!("{groups} of {groups} groups are in sync.")),
    }
}

fn advice_on_names(policy: &Policy, counts: &Counts) -> Option<String> {
    let key = &names::DEPLOYMENT_NAME;
    if counts.groups == 0 && policy.spec.group_selector.keys().any(|selected| selected == key) {
        return Some(format!(
            "Cluster API puts {key} on Machines, and groupSelector reads a group's own labels: use groupNames"
        ));
    }
    group_names::in_words(&counts.unmatched_group_names)
}

/// Installations that split a fleet each keep their own entry and compute the same sum, so they don't fight.
pub fn status(policy: &Policy, ours: InstallationStatus, now: Timestamp) -> PolicyStatus {
    let old = policy.status.clone().unwrap_or_default();
    let mut status = PolicyStatus::default();
    status.observed_generation = policy.meta.generation;
    if old.observed_generation == policy.meta.generation {
        status.installations.extend(old.installations.into_iter().filter(|other| other.name != ours.name));
    }
    if ours.counts != Counts::default() {
        status.installations.push(ours);
    }
    status.installations.sort_by(|a, b| a.name.cmp(&b.name));
    for installation in &status.installations {
        add(&mut status.counts, &installation.counts);
    }
    if status.counts.groups == 0 {
        status.counts.unmatched_group_names = policy.spec.group_names.iter().cloned().collect();
    }
    let (ready, reason, mut message) = verdict(&status.counts, policy.spec.dry_run);
    message.extend(advice_on_names(policy, &status.counts).map(|advice| format!(" {advice}.")));
    status.conditions =
        vec![Condition::new(Condition::READY, ready, (reason, message), &old.conditions, now)];
    status
}
