//! Sums a group's outcomes into a report whose size doesn't grow with the number of Nodes.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::GroupKind;
use capi_label_sync_api::report::{Condition, Digests, Finding, NodeCounts, ReportStatus, WantedLabel};
use jiff::Timestamp;

use crate::digest::{self, hex};
use crate::{Class, GroupPlan, Inventory, Issue, Member, NodeLabels, Outcome, Reason};

/// How many findings each list of a report holds.
const MAX_FINDINGS: usize = 20;

#[derive(Debug)]
pub struct Summary<'a> {
    group: &'a GroupPlan,
    labels: NodeLabels,
    counts: NodeCounts,
    /// How many members have each issue, and the first of them.
    issues: BTreeMap<Issue, (u32, Option<&'a str>)>,
    outdated_machines: u32,
    outdated_fields: BTreeSet<capi_label_sync_template::Field>,
    machines: u64,
}

impl<'a> Summary<'a> {
    pub fn new(group: &'a GroupPlan) -> Self {
        let mut labels = group.node_labels();
        let unreadable = group.inputs.unreadable.iter().cloned();
        let issues =
            (std::mem::take(&mut labels.issues).into_iter()).chain(group.paused().map(Issue::Paused)).chain(
                unreadable.map(|(kind, namespace, name)| Issue::UnreadableInput { kind, namespace, name }),
            );
        Self {
            group,
            issues: issues.map(|issue| (issue, (0, None))).collect(),
            labels,
            counts: NodeCounts::default(),
            outdated_machines: 0,
            outdated_fields: BTreeSet::new(),
            machines: 0,
        }
    }

    /// Adds one member, by [`Member::name`].
    pub fn add(&mut self, name: &'a str, outcome: &Outcome) {
        self.counts.wanted += u32::from(outcome.has_node);
        self.counts.awaited += u32::from(!outcome.has_node);
        self.counts.in_sync += u32::from(outcome.in_sync);
        self.counts.gated += u32::from(outcome.gated);
        self.outdated_machines += u32::from(!outcome.outdated_fields.is_empty());
        self.outdated_fields.extend(&outcome.outdated_fields);
        self.machines = self.machines.wrapping_add(outcome.digest);
        for issue in &outcome.issues {
            if let Some((count, example)) = self.issues.get_mut(issue) {
                *count += 1;
                *example = Some(example.map_or(name, |first| first.min(name)));
            } else {
                self.issues.insert(issue.clone(), (1, Some(name)));
            }
        }
    }

    pub fn counts(&self) -> &NodeCounts {
        &self.counts
    }

    pub fn is_synced(&self) -> bool {
        self.first(Class::Obstacle).is_none()
    }

    /// What the members were refused that a policy asked for. Some of it shows only on a Machine.
    pub fn refused_to_policies(&self) -> impl Iterator<Item = &Issue> {
        let met = self.issues.iter().filter(|(_, (count, _))| *count > 0).map(|(issue, _)| issue);
        met.filter(|issue| issue.blames().is_some())
    }

    fn first(&self, class: Class) -> Option<&Issue> {
        self.issues.keys().find(|issue| issue.class() == class)
    }

    fn findings(&self, class: Class) -> Vec<Finding> {
        let of_class = self.issues.iter().filter(|(issue, _)| issue.class() == class);
        let findings = of_class.take(MAX_FINDINGS).map(|(issue, (count, example))| Finding {
            reason: issue.reason().to_owned(),
            key: issue.key().map(str::to_owned),
            message: issue.to_string(),
            count: *count,
            example: example.map(str::to_owned),
        });
        findings.collect()
    }

    fn verdict(&self) -> (Reason, String) {
        let NodeCounts { wanted, in_sync, .. } = self.counts;
        let progress = format!("{in_sync} of {wanted} Nodes in sync");
        match (self.first(Class::Obstacle), self.first(Class::Refusal)) {
            (Some(obstacle), _) => (obstacle.reason_code(), format!("{progress}: {obstacle}")),
            (None, Some(refusal)) => (Reason::SyncedWithRefusals, format!("{progress}, but {refusal}")),
            (None, None) => (Reason::Synced, format!("{progress}.")),
        }
    }

    /// The report's status. `before` is the one that it replaces.
    pub fn status(&self, before: Option<&ReportStatus>, now: Timestamp) -> ReportStatus {
        let group = self.group;
        let (reason, message) = self.verdict();
        let old_conditions = before.map_or(&[][..], |status| &status.conditions);

        let mut status = ReportStatus::default();
        status.conditions = vec![Condition::new(
            Condition::SYNCED,
            self.is_synced(),
            (reason.as_str(), message),
            old_conditions,
            now,
        )];
        status.inputs = digests(group, self.machines);
        group.node_group().clone_into(&mut status.node_group);
        status.nodes = self.counts.clone();
        status.nodes.summary = format!("{}/{}", self.counts.in_sync, self.counts.wanted);
        status.labels = (self.labels.wanted.iter())
            .map(|(key, wanted)| WantedLabel {
                key: key.clone(),
                value: wanted.value.clone(),
                source: wanted.source.kind(),
                policy: wanted.source.policy().map(ToString::to_string),
            })
            .collect();
        status.annotations = group.offers.annotations.keys().cloned().collect();
        status.taints = group.offers.written_taints();
        status.obstacles = self.findings(Class::Obstacle);
        status.conflicts = self.findings(Class::Conflict);
        status.refusals = self.findings(Class::Refusal);
        status.strays = self.findings(Class::Stray);
        status.warnings = self.findings(Class::Warning);
        let deployment = group.group_of_kind(GroupKind::MachineDeployment);
        status.template_hash = deployment.map(|deployment| deployment.template.hash().to_string());
        status.outdated_machines = self.outdated_machines;
        status.outdated_fields = self.outdated_fields.iter().map(ToString::to_string).collect();
        status
    }
}

fn digests(group: &GroupPlan, machines: u64) -> Digests {
    let (own, global) = group.report_digests();
    Digests { group: hex(own), global_policies: hex(global), machines: hex(machines) }
}

impl Inventory {
    /// The digests that a report made from these very objects would have.
    pub fn digests(&self, group: &GroupPlan) -> Digests {
        let machines = self.members(group).into_iter().filter_map(Member::machine);
        digests(group, machines.map(digest::of_machine).fold(0, u64::wrapping_add))
    }
}
