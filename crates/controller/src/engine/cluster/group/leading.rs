//! A group's leads: what its members ask of them, and what becomes of the report that stores them.

use capi_label_sync_access::Failure;
use capi_label_sync_api::leads::Leads;
use capi_label_sync_plan::Inventory;
use capi_label_sync_plan::leads::LeadNeeds;

use super::{GroupState, stored_report};
use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::env::Env;
use crate::engine::cluster::link::Link;
use crate::engine::cluster::member::MemberState;
use crate::engine::cluster::scouting::{Candidate, Turn};
use crate::engine::ids::MemberId;

impl GroupState {
    /// Comes before any member's plan. Says whether those that were planned already must be again.
    pub fn recover_leads(&mut self, link: &Link, inventory: &Inventory) -> bool {
        self.vanguard.recover(inventory, &self.plan, link.nodes())
    }

    /// The report has changed or gone. Says whether all members must be planned again.
    pub fn take_leads(&mut self, agenda: &mut Agenda, env: &Env<'_>) -> bool {
        self.scouting.wake(agenda);
        self.vanguard.take_report(stored_report(&self.plan, env))
    }

    pub fn turn_of(&mut self, member: Candidate<'_>, agenda: &mut Agenda) -> Turn {
        self.scouting.observe(member, &mut self.vanguard, agenda)
    }

    pub fn machine_failed(&mut self, id: &MemberId, failure: Failure, agenda: &mut Agenda) {
        self.scouting.machine_failed(id, failure, &mut self.vanguard, agenda);
        self.touch_report(agenda);
    }

    pub fn has_leads(&self) -> bool {
        !self.vanguard.kept().entries.is_empty()
    }

    pub fn member_left(&mut self, id: &MemberId, agenda: &mut Agenda) {
        self.scouting.forget(id, agenda);
    }

    pub(super) fn next_leads(
        &mut self,
        members: &[(&MemberId, &MemberState)],
        has_ownerless: bool,
        agenda: &mut Agenda,
    ) -> Leads {
        let is_planning = agenda.has_marked_members();
        let is_writing = members.iter().any(|(_, it)| it.is_writing_node());
        let mut needs =
            LeadNeeds { is_partial: is_planning || is_writing || has_ownerless, ..LeadNeeds::default() };
        for (id, member) in members {
            for (lead, entry) in member.leads().iter().filter(|(it, _)| !self.scouting.is_tried_by(id, it)) {
                needs.leads.entry(lead).or_insert(entry);
            }
        }
        let next = self.vanguard.next(&needs);
        // No member need have news when the last of them is done.
        if is_planning && next.entries.len() > needs.leads.len() {
            self.touch_report(agenda);
        }
        next
    }

    /// The Machines go first then.
    pub(super) fn do_without_report(&mut self, agenda: &mut Agenda) {
        self.vanguard.do_without_report();
        self.scouting.wake(agenda);
    }
}
