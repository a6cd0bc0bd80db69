//! Plans one member, tells its group and its budgets, and turns the plan into jobs and requests.

use capi_label_sync_plan::budget::Observation;
use capi_label_sync_plan::{Member, NodeLookup, Plan};

use super::Roster;
use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::env::Env;
use crate::engine::cluster::lane::Job;
use crate::engine::cluster::link::Link;
use crate::engine::cluster::turns::{Priority, Ticket};
use crate::engine::ids::MemberId;
use crate::engine::message::Request;

impl Roster {
    /// Plans one member, and returns the plan with what it was made for. `None` when it has no group.
    fn plan<'a, 'e: 'a>(
        &mut self,
        id: &'a MemberId,
        link: &'a Link,
        agenda: &mut Agenda,
        env: &mut Env<'e>,
    ) -> Option<(Plan, Member<'a>, NodeLookup<'a>)> {
        self.place(id, agenda, env);
        let inventory = env.inventory;
        let key = self.members.get(id)?.group()?.clone();
        self.recover_leads(&key, link, agenda, inventory);
        let state = self.members.get_mut(id)?;
        let group = self.groups.get_mut(&key)?;
        let member = match id {
            MemberId::Machine(name) => Member::Machine(inventory.machine(self.cluster.namespace(), name)?),
            MemberId::Instance(id) => Member::Instance(id),
        };
        let node = inventory.node_of(group.plan(), member, link.nodes());
        let near_miss = match (node, link.nodes()) {
            (NodeLookup::Absent, Ok(nodes)) => inventory.near_miss(group.plan(), member, nodes),
            _ => None,
        };
        let planned = state.plan((group.view(env), self.pacer.permits(id)), member, (node, near_miss), env);
        if !env.settings.dry_run {
            let was_following = state.witness().is_following();
            group.follow(state.witness(), (member, node), &planned.plan, agenda, env.now);
            // What it now knows of the Node's past may show that a held edit only repairs drift.
            if !was_following && state.witness().is_following() && !planned.plan.held.is_empty() {
                agenda.mark_member(id.clone());
            }
        } else if !link.is_connecting() {
            state.log_dry_run(&planned.plan, group.view(env).basis(member, node.node()), &self.cluster);
        }
        let seen = key.id().map(|group_id| Observation {
            group: group_id,
            budgets: group.cover().budgets(),
            member,
            node,
            plan: &planned.plan,
            has_lost_node: state.has_lost_node(),
            is_writing: state.is_writing(),
        });
        if seen.is_some_and(|seen| self.pacer.observe(id, &seen, env.now)) {
            env.outbox.note_pacing_change();
        }
        if let Some(machine) = member.machine() {
            let turn =
                group.turn_of(state.candidate(id, &planned.plan, (machine, node.node()), env.now), agenda);
            state.set_turn(turn);
        }
        if planned.awaits_confirmation {
            group.want_confirmation(agenda);
        }
        if planned.is_news {
            group.touch_report(agenda);
        }
        agenda.wake_member_at(id, planned.wake_at);
        self.note_awaiting(&key, id, planned.plan.awaited_policy.as_ref(), agenda);
        Some((planned.plan, member, node))
    }

    /// Plans one member, and returns the jobs to queue for it.
    pub fn replan(
        &mut self,
        id: &MemberId,
        link: &Link,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Vec<(Job, Ticket)> {
        let Some((plan, ..)) = self.plan(id, link, agenda, env) else { return Vec::new() };
        let Some(state) = self.members.get_mut(id).filter(|_| !env.settings.dry_run) else {
            return Vec::new();
        };
        let Some(group) = state.group().cloned() else { return Vec::new() };
        let priority = if plan.outcome.gated { Priority::Gated } else { Priority::Ordinary };
        let ticket = || Ticket { member: id.clone(), group: group.clone(), priority };
        state.queue_jobs(&plan, env.now).into_iter().map(|job| (job, ticket())).collect()
    }

    /// A job's turn has come. Plans its member afresh, and starts the request if it is still needed.
    pub fn start(
        &mut self,
        job: Job,
        id: &MemberId,
        link: &Link,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Request> {
        self.members.get_mut(id)?.leave_queue(job);
        let (plan, member, node) = self.plan(id, link, agenda, env)?;
        let state = self.members.get_mut(id)?;
        // It was queued before its Node could go first, so the Node may not be.
        if matches!(job, Job::Management(_)) && state.lets_node_go_first(&plan) {
            agenda.mark_member(id.clone());
        }
        let basis = self.groups.get(state.group()?)?.view(env).basis(member, node.node());
        state.start(job, id, plan, basis, env.now)
    }
}
