//! Compares reports with the objects that have been read since the command began.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use capi_label_sync_api::report::Digests;
use capi_label_sync_api::{GroupId, LabelKey, Namespace};
use capi_label_sync_plan::{Kind, group_names};

use super::key::GroupKey;
use super::summary::{GroupSummary, Summary};
use crate::fleet::{Fleet, FleetGroup, Query, Scope};

pub struct Judge<'a> {
    scope: &'a Scope,
    query: Option<&'a Query>,
    key: Option<&'a LabelKey>,
    seen: BTreeMap<(Namespace, GroupId), Seen>,
}

#[derive(Default)]
struct Seen {
    latest: Digests,
    /// Every state that the group's Machines have been read in.
    machines: BTreeSet<String>,
    /// A report has had one of those states. The controller never goes back, so Machines that come and go
    /// afterwards can't keep us waiting.
    knows_machines: bool,
}

/// A group that a policy misses for a misspelt name is in sync, and so shows nothing of it.
fn unmatched_names(fleet: &Fleet) -> impl Iterator<Item = String> {
    fleet.inventory.names(&Kind::NodeLabelPolicy).into_iter().filter_map(|(namespace, name)| {
        let policy = fleet.inventory.policy(&namespace, &name)?;
        let status = policy.status.as_ref().filter(|it| it.observed_generation == policy.meta.generation)?;
        let unmatched = group_names::in_words(&status.counts.unmatched_group_names)?;
        Some(format!("Policy {namespace}/{name}: {unmatched}."))
    })
}

impl<'a> Judge<'a> {
    pub fn new(scope: &'a Scope, query: Option<&'a Query>, key: Option<&'a LabelKey>) -> Self {
        Self { scope, query, key, seen: BTreeMap::new() }
    }

    fn seen(&mut self, group: &FleetGroup) -> &mut Seen {
        self.seen.entry((group.plan.namespace().clone(), group.id.clone())).or_default()
    }

    /// After everything was read.
    pub fn objects(&mut self, fleet: &Fleet) -> Result<Summary> {
        for group in fleet.chosen(self.query, self.scope)? {
            let seen = self.seen(group);
            seen.latest = fleet.inventory.digests(&group.plan);
            seen.machines.insert(seen.latest.machines.clone());
        }
        self.reports(fleet)
    }

    /// After only the reports were read again.
    pub fn reports(&mut self, fleet: &Fleet) -> Result<Summary> {
        let mut groups = Vec::new();
        let mut notes: BTreeSet<_> = fleet.notes.iter().cloned().collect();
        let chosen = fleet.chosen(self.query, self.scope)?;
        for group in &chosen {
            let seen = self.seen(group);
            seen.knows_machines |=
                group.status().is_some_and(|it| seen.machines.contains(&it.inputs.machines));
            groups.push(GroupSummary::new(group, group.believable(&seen.latest, seen.knows_machines)));
            notes.extend(group.notes());
        }
        if groups.is_empty() {
            notes.insert(format!("There are no groups in {}.", self.scope));
        }
        if self.query.is_none() && self.key.is_none() {
            notes.extend(unmatched_names(fleet));
        }
        let all_namespaces = self.scope.namespace.is_none();
        let Some(key) = self.key else { return Ok(Summary::new(groups, notes, all_namespaces)) };

        let mut concerned = Vec::new();
        let mut others_behind = 0;
        for (group, summary) in chosen.iter().zip(groups) {
            match GroupKey::of(group, &fleet.inventory, key) {
                Some(found) => concerned.push(summary.about(key, found)),
                None => others_behind += u32::from(!summary.synced),
            }
        }
        if others_behind > 0 {
            notes.insert(format!(
                "Not shown: {others_behind} group(s) that are out of sync, and not known to have the key. See status \
                 --problems."
            ));
        }
        let mut summary = Summary::new(concerned, notes, all_namespaces);
        summary.require_key(|| self.no_giver(key, &chosen));
        Ok(summary)
    }

    fn no_giver(&self, key: &LabelKey, chosen: &[&FleetGroup]) -> String {
        let given = chosen.iter().flat_map(|group| group.plan.changes_from(None, |_| false));
        let known: BTreeSet<_> = given.map(|change| change.key.parts().1.to_string()).collect();
        let nearest =
            Query::nearest(key.as_str(), known.into_iter().filter(|it| it != key.as_str()), String::as_str);
        let nearest = if nearest.is_empty() {
            String::new()
        } else {
            format!(" The nearest keys: {}.", nearest.join(", "))
        };
        let place = self
            .query
            .map_or_else(|| format!("any group in {}", self.scope), |it| format!("group {}", it.name));
        format!(
            "Nothing gives \"{key}\" to the Nodes of {place}. For the cause, see explain GROUP {key}.{nearest}"
        )
    }
}
