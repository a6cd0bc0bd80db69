//! Compares reports with the objects that have been read since the command began.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use capi_label_sync_api::report::Digests;
use capi_label_sync_api::{GroupId, Namespace};

use super::summary::{GroupSummary, Summary};
use crate::fleet::{Fleet, FleetGroup, Query, Scope};

pub struct Judge<'a> {
    scope: &'a Scope,
    query: Option<&'a Query>,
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

impl<'a> Judge<'a> {
    pub fn new(scope: &'a Scope, query: Option<&'a Query>) -> Self {
        Self { scope, query, seen: BTreeMap::new() }
    }

    fn chosen<'f>(&self, fleet: &'f Fleet) -> Result<Vec<&'f FleetGroup>> {
        let Some(query) = self.query else {
            // One that is on its way out gets no new report.
            let is_going = |group: &FleetGroup| {
                group.plan.cluster().meta.deleting || group.plan.group().is_some_and(|it| it.meta.deleting)
            };
            return Ok(fleet.groups.iter().filter(|group| !is_going(group)).collect());
        };
        match &query.groups(fleet)[..] {
            [] => {
                let known = fleet.groups.iter().map(FleetGroup::candidate).collect();
                Err(query.unknown("group", self.scope, known, &fleet.notes))
            }
            [one] => Ok(vec![one]),
            several => {
                Err(query.ambiguous(&several.iter().map(|group| group.candidate()).collect::<Vec<_>>()))
            }
        }
    }

    fn seen(&mut self, group: &FleetGroup) -> &mut Seen {
        self.seen.entry((group.plan.namespace().clone(), group.id.clone())).or_default()
    }

    /// After everything was read.
    pub fn objects(&mut self, fleet: &Fleet) -> Result<Summary> {
        for group in self.chosen(fleet)? {
            let seen = self.seen(group);
            seen.latest = fleet.inventory.digests(&group.plan);
            seen.machines.insert(seen.latest.machines.clone());
        }
        self.reports(fleet)
    }

    /// After only the reports were read again.
    pub fn reports(&mut self, fleet: &Fleet) -> Result<Summary> {
        let (mut groups, mut notes) = (Vec::new(), BTreeSet::new());
        for group in self.chosen(fleet)? {
            let seen = self.seen(group);
            seen.knows_machines |=
                group.status().is_some_and(|it| seen.machines.contains(&it.inputs.machines));
            groups.push(GroupSummary::new(group, group.believable(&seen.latest, seen.knows_machines)));
            notes.extend(group.notes());
        }
        notes.extend(fleet.notes.iter().cloned());
        if groups.is_empty() {
            notes.insert(format!("There are no groups in {}.", self.scope));
        }
        Ok(Summary {
            synced: groups.iter().all(|group| group.synced),
            groups,
            notes: notes.into_iter().collect(),
            all_namespaces: self.scope.namespace.is_none(),
        })
    }
}
