//! The leads of a report that was lost. One Machine had each before any Node did, so its record is a second copy.

use std::collections::BTreeMap;

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::leads::{Lead, Leads};
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::{Machine, Node, Report};

use super::evidence::{annotation, may_be_ahead};
use crate::{GroupPlan, Inventory, LinkFault, Nodes};

/// As a report has them. They are incomplete if it is missing, or they can't be read.
pub(super) fn stored(report: Option<&Report>) -> Leads {
    report.and_then(|report| report.leads().ok()).unwrap_or(Leads { incomplete: true, ..Leads::new() })
}

/// What the group's other Nodes may have been given, going by one Machine's record.
fn candidates<'a>(group: &GroupPlan, machine: &'a Machine, node: Option<&Node>) -> Vec<(Lead, &'a Entry)> {
    let Ok(record) = &machine.record else { return Vec::new() };
    let mut found = Vec::new();
    let label = |key: &LabelKey, value: Option<_>| match value {
        Some(value) => Lead::Label { key: key.clone(), value },
        None => Lead::NoLabel { key: key.clone() },
    };
    for (key, entry) in record.labels.iter().filter(|(key, _)| group.is_alike_on_all_nodes(key)) {
        found.extend(machine.meta.labels.get(key).map(|value| (label(key, Some(value.clone())), entry)));
        found.extend(node.map(|node| (label(key, node.labels.get(key).cloned()), entry)));
    }
    for (key, entry) in &record.annotations {
        found.extend(node.and_then(|node| node.annotation(key)).map(|value| (annotation(key, value), entry)));
    }
    for (id, entry) in &record.taints {
        let value = node.and_then(|node| node.taint(id)).map(|taint| taint.value.clone());
        found.extend(value.map(|value| (Lead::Taint { id: id.clone(), value }, entry)));
    }
    found.retain(|(_, entry)| entry.from != SourceKind::Machine);
    found
}

impl Inventory {
    /// What a group's Nodes may have ahead of their Machines.
    #[doc(hidden)]
    pub fn leads(
        &self,
        group: &GroupPlan,
        report: Option<&Report>,
        nodes: Result<&Nodes, &LinkFault>,
    ) -> Leads {
        let mut leads = stored(report);
        self.recover_leads(group, &mut leads, nodes);
        leads
    }

    /// Adds to incomplete leads what the members show. Without the Nodes they stay incomplete.
    pub(super) fn recover_leads(
        &self,
        group: &GroupPlan,
        leads: &mut Leads,
        nodes: Result<&Nodes, &LinkFault>,
    ) {
        if !leads.incomplete {
            return;
        }
        // Machines that are in no group have never led.
        let members = if group.id().is_some() { self.members(group) } else { Vec::new() };
        let members = members.into_iter();
        let members: Vec<_> = members
            .filter_map(|member| Some((member.machine()?, self.node_of(group, member, nodes))))
            .collect();
        let all = members.iter().flat_map(|(machine, node)| candidates(group, machine, node.node()));
        for (lead, entry) in all.collect::<BTreeMap<_, _>>() {
            if members.iter().any(|(machine, node)| may_be_ahead(&lead, machine, *node)) {
                leads.entries.entry(lead).or_insert_with(|| entry.clone());
            }
        }
        let has_record = |machine: &Machine| !machine.record.as_ref().is_ok_and(Record::is_empty);
        leads.incomplete = nodes.is_err() && members.iter().any(|(machine, _)| has_record(machine));
    }
}
