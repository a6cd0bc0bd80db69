//! A group's leads as a controller knows them: which are stored, and which have been tried on a Machine.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::leads::{Lead, Leads};
use capi_label_sync_api::record::Entry;
use capi_label_sync_api::view::{Machine, Node, Report};

use super::evidence::{is_on_machine, is_on_node};
use super::recovery;
use crate::{GroupPlan, Inventory, LinkFault, Nodes};

/// They share a report's 256 KiB of annotations with its record. Further edits go to the Machines first.
const MAX_LEADS: usize = 100;

/// Whether Nodes may take a lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clearance {
    Open,
    /// In a moment, so the Machine waits too.
    Awaited,
    /// The Machine goes first.
    Shut,
}

/// What a group's members ask of its leads.
#[derive(Debug, Default)]
pub struct LeadNeeds<'a> {
    pub leads: BTreeMap<&'a Lead, &'a Entry>,
    /// A Node is being written, or a Machine has yet to be planned, so `leads` may lack some.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub struct Vanguard {
    /// All that a Node may have taken. It outlives a deleted report, and goes into the next.
    kept: Leads,
    /// Those that the report is known to have.
    stored: BTreeSet<Lead>,
    /// Those of a write that is under way.
    sent: Option<BTreeSet<Lead>>,
    tried: BTreeSet<Lead>,
    refused: BTreeSet<Lead>,
    /// The last write of the report failed, or there can be no report.
    is_stuck: bool,
    has_searched_machines: bool,
}

impl Vanguard {
    pub fn new(report: Option<&Report>) -> Self {
        let kept = recovery::stored(report);
        Self {
            stored: kept.entries.keys().cloned().collect(),
            kept,
            sent: None,
            tried: BTreeSet::new(),
            refused: BTreeSet::new(),
            is_stuck: false,
            has_searched_machines: false,
        }
    }

    pub fn kept(&self) -> &Leads {
        &self.kept
    }

    pub(crate) fn clearance(&self, lead: &Lead) -> Clearance {
        let is_stored = self.stored.contains(lead) && self.sent.as_ref().is_none_or(|it| it.contains(lead));
        let has_room = self.kept.entries.len() < MAX_LEADS || self.kept.entries.contains_key(lead);
        if self.refused.contains(lead) || (!is_stored && (self.is_stuck || !has_room)) {
            Clearance::Shut
        } else if is_stored && !self.is_untried(lead) {
            Clearance::Open
        } else {
            Clearance::Awaited
        }
    }

    /// A removal needs no trial, and no second copy: the Machines' records have the key.
    pub fn is_untried(&self, lead: &Lead) -> bool {
        !matches!(lead, Lead::NoLabel { .. }) && !self.tried.contains(lead) && !self.refused.contains(lead)
    }

    /// Takes in the member that tries a lead. A record has no values, so for any key but a label the second copy
    /// needs its Node too. That is `None` when it can't be waited for.
    pub fn observe_trial(&mut self, lead: &Lead, machine: &Machine, node: Option<&Node>) {
        let has_value = matches!(lead, Lead::Label { .. }) || node.is_none_or(|node| is_on_node(lead, node));
        if is_on_machine(lead, machine) && has_value {
            self.tried.insert(lead.clone());
        }
    }

    /// No Machine can be written, and the Nodes don't wait for that.
    pub fn waive_trial(&mut self, lead: Lead) {
        self.tried.insert(lead);
    }

    /// Until the group or a policy changes, each Machine is asked for itself.
    pub fn refuse(&mut self, lead: Lead) {
        self.refused.insert(lead);
    }

    pub fn plan_changed(&mut self) {
        self.refused.clear();
    }

    /// Looks for a lost report's leads: once before any Machine is written, and again when the Nodes are known.
    /// Says whether it found any.
    pub fn recover(
        &mut self,
        inventory: &Inventory,
        group: &GroupPlan,
        nodes: Result<&Nodes, &LinkFault>,
    ) -> bool {
        if !self.kept.incomplete || (self.has_searched_machines && nodes.is_err()) {
            return false;
        }
        self.has_searched_machines = true;
        let known = self.kept.entries.len();
        inventory.recover_leads(group, &mut self.kept, nodes);
        self.kept.entries.len() > known
    }

    /// `report` is `None` when it was deleted. Says whether it has leads that were not known.
    pub fn take_report(&mut self, report: Option<&Report>) -> bool {
        let entries = recovery::stored(report).entries;
        self.stored = entries.keys().cloned().collect();
        let known = self.kept.entries.len();
        for (lead, entry) in entries {
            self.kept.entries.entry(lead).or_insert(entry);
        }
        self.kept.entries.len() > known
    }

    /// What the report should have now.
    pub fn next(&self, needs: &LeadNeeds<'_>) -> Leads {
        let mut next = self.kept.clone();
        next.entries.retain(|lead, _| needs.is_partial || needs.leads.contains_key(lead));
        for (lead, entry) in &needs.leads {
            if next.entries.len() < MAX_LEADS || next.entries.contains_key(lead) {
                next.entries.insert((*lead).clone(), (*entry).clone());
            }
        }
        next
    }

    /// Whether Nodes wait for `next` to be stored.
    pub fn is_awaited(&self, next: &Leads) -> bool {
        next.entries.keys().any(|lead| !self.stored.contains(lead))
    }

    /// The report has `next`, or is about to be sent it.
    pub fn settle_on(&mut self, next: Leads) {
        self.tried.retain(|lead| next.entries.contains_key(lead));
        self.kept = next;
    }

    pub fn start_write(&mut self) {
        self.sent = Some(self.kept.entries.keys().cloned().collect());
    }

    /// A write that failed may have been carried out all the same.
    pub fn end_write(&mut self, has_failed: bool) {
        if let Some(sent) = self.sent.take().filter(|_| has_failed) {
            self.stored.retain(|lead| sent.contains(lead));
        }
        self.is_stuck = has_failed;
    }

    /// Holds until a report has been written.
    pub fn do_without_report(&mut self) {
        self.is_stuck = true;
    }
}
