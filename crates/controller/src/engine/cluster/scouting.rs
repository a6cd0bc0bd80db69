//! Which Machine of a group tries a lead first, and which members wait for that or for the report.

use std::collections::BTreeSet;

use capi_label_sync_access::Failure;
use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_plan::Plan;
use capi_label_sync_plan::leads::Vanguard;

use super::agenda::Agenda;
use crate::engine::ids::MemberId;

/// When a member's Machine is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Turn {
    #[default]
    Now,
    /// It would only take the servers' time from them.
    AfterNodes,
    /// Its Node is about to be able to go first.
    NotYet,
}

/// A member that has just been planned.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub id: &'a MemberId,
    pub plan: &'a Plan,
    pub machine: &'a Machine,
    /// Its Machine has a write to come, and no failure to wait out.
    pub writes_machine: bool,
    /// A write is under way, and so tries no lead that has come up since.
    pub is_writing_machine: bool,
    /// Its Node, if that has a write to come and the last didn't fail.
    pub node_to_write: Option<&'a Node>,
}

#[derive(Debug, Default)]
pub struct Scouting {
    /// With the leads that it tries.
    scout: Option<(MemberId, Vec<Lead>)>,
    waiting: BTreeSet<MemberId>,
}

impl Scouting {
    /// A lead that only the scout wants needs no storing: its own record will do.
    pub fn is_tried_by(&self, id: &MemberId, lead: &Lead) -> bool {
        self.scout.as_ref().is_some_and(|(scout, leads)| scout == id && leads.contains(lead))
    }

    pub fn observe(&mut self, member: Candidate<'_>, vanguard: &mut Vanguard, agenda: &mut Agenda) -> Turn {
        let Candidate { id, plan, .. } = member;
        let mut unfinished = Vec::new();
        let earlier = self.scout.take_if(|(scout, _)| scout == id).map(|(_, leads)| leads);
        for lead in earlier.iter().flatten() {
            vanguard.observe_trial(lead, member.machine, member.node_to_write);
            if member.node_to_write.is_some() && !plan.awaited_leads.contains(lead) {
                unfinished.push(lead.clone());
            }
        }
        if self.scout.is_none() {
            let can_try = |lead: &&Lead| {
                let is_under_way = earlier.as_ref().is_some_and(|leads| leads.contains(lead));
                member.writes_machine && (is_under_way || !member.is_writing_machine)
            };
            let new = plan.awaited_leads.iter().filter(can_try).cloned();
            let leads: Vec<_> = new.chain(unfinished).filter(|lead| vanguard.is_untried(lead)).collect();
            self.scout = (!leads.is_empty()).then(|| (id.clone(), leads));
        }
        self.waiting.remove(id);
        let now_tries = self.scout.as_ref().filter(|(scout, _)| scout == id).map(|(_, leads)| leads);
        let is_scout = now_tries.is_some();
        if earlier.is_some() && earlier.as_ref() != now_tries {
            self.wake(agenda);
        }
        if !plan.awaited_leads.is_empty() {
            self.waiting.insert(id.clone());
        }
        match (is_scout, plan.awaited_leads.is_empty()) {
            (false, false) => Turn::NotYet,
            (false, true) if !plan.leads.is_empty() => Turn::AfterNodes,
            _ => Turn::Now,
        }
    }

    /// After any other failure, another member takes over.
    pub fn machine_failed(
        &mut self,
        id: &MemberId,
        failure: Failure,
        vanguard: &mut Vanguard,
        agenda: &mut Agenda,
    ) {
        // That is what the API server answers when it can't call a webhook.
        let is_outage = matches!(failure, Failure::Server(_) | Failure::TimedOut);
        let settles = is_outage || failure.is_rejection();
        let Some((_, leads)) = self.scout.take_if(|(scout, _)| scout == id && settles) else { return };
        for lead in leads {
            if is_outage { vanguard.waive_trial(lead) } else { vanguard.refuse(lead) }
        }
        self.wake(agenda);
    }

    /// The member has left the group.
    pub fn forget(&mut self, id: &MemberId, agenda: &mut Agenda) {
        self.waiting.remove(id);
        if self.scout.take_if(|(scout, _)| scout == id).is_some() {
            self.wake(agenda);
        }
    }

    pub fn wake(&mut self, agenda: &mut Agenda) {
        agenda.mark_members(std::mem::take(&mut self.waiting));
    }
}
