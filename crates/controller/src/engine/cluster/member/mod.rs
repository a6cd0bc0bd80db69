//! What is remembered of one member between plans.

mod boot;
mod doubt;
mod log;
mod presence;
mod removal;
mod side;
mod standing;
mod writes;

use capi_label_sync_access::Failure;
use capi_label_sync_api::ProviderId;
use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::record::{Entry, Record, RecordError};
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_plan::budget::{Brakes, Budget, Held};
use capi_label_sync_plan::leads::Vanguard;
use capi_label_sync_plan::trail::{GroupMemory, Witness};
use capi_label_sync_plan::{
    Contests, Context, Edit, GroupPlan, Issue, LabelClock, Listings, Member, NodeLookup, NodeWrite, Outcome,
    Plan, PoolShare, Trial, plan, trials,
};
use jiff::Timestamp;

use self::boot::Boot;
use self::log::{Basis, DryRunLog};
use self::presence::Presence;
use self::removal::Removal;
use self::standing::Standing;
pub use self::writes::Finished;
use self::writes::Writes;
use super::confirm::Confirmation;
use super::env::Env;
use super::lane::{Job, MachineJob};
use super::scouting::{Candidate, Turn};
use crate::engine::ids::{ClusterKey, GroupKey, MemberId};
use crate::engine::message::{Action, Reply, Request};

/// What a member's plan needs of its group.
#[derive(Clone, Copy)]
pub struct GroupView<'a> {
    pub plan: &'a GroupPlan,
    pub template_clock: &'a LabelClock,
    pub listings: &'a Listings,
    pub pool_record: Result<&'a Record, RecordError>,
    pub pool_record_written: Option<Timestamp>,
    pub vanguard: &'a Vanguard,
    pub confirmation: &'a Confirmation,
    /// Why some member keeps the keys of a policy that is not here.
    pub awaits: Option<&'a Issue>,
    pub budgets: &'a [Budget],
    pub memory: &'a GroupMemory,
}

/// A Machine's own record, or else its pool's. `None` when it can't be read.
pub fn stored_record<'a>(member: Member<'a>, pools: Result<&'a Record, RecordError>) -> Option<&'a Record> {
    member.machine().map_or(pools.ok(), |machine| machine.record.as_ref().ok())
}

impl<'a> GroupView<'a> {
    pub fn basis(self, member: Member<'a>, node: Option<&'a Node>) -> Basis<'a> {
        Basis { group: self.plan, member, node, record: stored_record(member, self.pool_record) }
    }
}

pub struct Planned {
    pub plan: Plan,
    /// The group's report would say something else now.
    pub is_news: bool,
    /// It has something to remove, and no live read of the group covers that yet.
    pub awaits_confirmation: bool,
    /// When to plan it again even if nothing changes.
    pub wake_at: Option<Timestamp>,
}

pub struct MemberState {
    /// `None` while its owner is unknown. It isn't planned then.
    group: Option<GroupKey>,
    writes: Writes,
    standing: Standing,
    contests: Contests,
    machine_clock: LabelClock,
    core_extras_changed: Timestamp,
    boot: Boot,
    presence: Presence,
    removal: Removal,
    dry_run_log: DryRunLog,
    witness: Witness,
    /// The writes under way, in words. Once one is answered, the old values are gone.
    machine_write_in_words: String,
    node_write_in_words: String,
}

impl MemberState {
    pub fn new(now: Timestamp) -> Self {
        Self {
            group: None,
            writes: Writes::default(),
            standing: Standing::default(),
            contests: Contests::new(),
            machine_clock: LabelClock::new(now),
            core_extras_changed: now,
            boot: Boot::default(),
            presence: Presence::default(),
            removal: Removal::default(),
            dry_run_log: DryRunLog::default(),
            witness: Witness::default(),
            machine_write_in_words: String::new(),
            node_write_in_words: String::new(),
        }
    }

    pub fn group(&self) -> Option<&GroupKey> {
        self.group.as_ref()
    }

    /// A live read of the group that it left allows no removal in this one.
    pub fn join(&mut self, group: Option<GroupKey>) {
        if self.group != group {
            self.group = group;
            self.removal = Removal::default();
        }
    }

    pub fn outcome(&self) -> &Outcome {
        self.standing.outcome()
    }

    /// What the dry-run policies would do to the Node.
    pub fn trials(&self) -> &[Trial] {
        self.standing.trials()
    }

    pub fn pool_share(&self) -> PoolShare<'_> {
        PoolShare { record: self.standing.record(), node_write_under_way: self.writes.is_writing_node() }
    }

    /// It was planned with a providerID, and no Node had that.
    pub fn is_without_node(&self) -> bool {
        self.presence.first_seen_provided().is_some() && !self.outcome().has_node
    }

    pub fn has_lost_node(&self) -> bool {
        self.presence.lost_node().is_some()
    }

    pub fn is_writing(&self) -> bool {
        self.writes.is_writing()
    }

    pub fn is_writing_node(&self) -> bool {
        self.writes.is_writing_node()
    }

    pub fn leads(&self) -> &[(Lead, Entry)] {
        self.standing.leads()
    }

    pub fn candidate<'a>(
        &self,
        id: &'a MemberId,
        plan: &'a Plan,
        (machine, node): (&'a Machine, Option<&'a Node>),
        now: Timestamp,
    ) -> Candidate<'a> {
        let writes_machine = self.writes.will_write_machine(plan, now);
        Candidate {
            id,
            plan,
            machine,
            writes_machine,
            is_writing_machine: self.writes.is_writing_machine(),
            node_to_write: node.filter(|_| self.writes.will_write_node(plan)),
        }
    }

    pub fn set_turn(&mut self, turn: Turn) {
        self.writes.set_turn(turn);
    }

    pub fn lets_node_go_first(&self, plan: &Plan) -> bool {
        self.writes.lets_node_go_first(plan)
    }

    pub fn is_removing(&self) -> bool {
        self.removal.since().is_some()
    }

    pub fn machine_changed(&mut self, old: &Machine, new: &Machine, env: &Env<'_>) {
        if old.meta.uid == new.meta.uid {
            self.machine_clock.observe(&old.meta.labels, &new.meta.labels, env.now, env.settings.head_start);
            self.contests.machine_relabelled(&old.meta.labels, &new.meta.labels);
        } else {
            self.machine_clock = LabelClock::new(env.now);
            self.contests = Contests::new();
            self.presence = Presence::default();
        }
        if old.core_extras != new.core_extras {
            self.core_extras_changed = env.now;
        }
        self.writes.machine_changed();
    }

    pub fn node_changed(&mut self, relabelled: bool) {
        self.writes.node_changed(relabelled);
    }

    pub fn reconnected(&mut self) {
        self.writes.reconnected();
    }

    pub fn plan(
        &mut self,
        (group, permits): (GroupView<'_>, &[Held]),
        member: Member<'_>,
        (node, near_miss): (NodeLookup<'_>, Option<&ProviderId>),
        env: &mut Env<'_>,
    ) -> Planned {
        if let Some(node) = node.node() {
            if !self.boot.is_of(node) {
                self.contests = Contests::new();
            }
            self.boot.observe(node, env.now);
        }
        self.presence.observe(member, node, env.now);
        if !permits.is_empty() {
            self.removal.let_go(env.now);
        }
        let mut plan = loop {
            let brakes = self.brakes(group, permits);
            let plan = plan(group.plan, member, node, &self.context(group, brakes.as_ref(), near_miss, env));
            if !self.writes.skip_idle_steps(&plan) {
                break plan;
            }
        };
        let trials = trials(group.plan, member, node, &self.context(group, None, near_miss, env), &plan);

        self.removal.planned(plan.removes, !plan.held.is_empty(), env.now);
        if !plan.reboot_pending {
            self.boot.dealt_with();
        }
        self.writes.planned(&plan, node.node().is_some());
        for issue in self.writes.issues() {
            plan.outcome.add(issue);
        }
        let awaits_confirmation = plan.removes && !self.may_remove(group, env);
        if awaits_confirmation && let Some(failure) = group.confirmation.failure() {
            plan.outcome.add(Issue::ReadFailed { detail: failure.to_string().into() });
        }

        if let Some(took) = self.standing.time_to_sync(&plan.outcome, node.node().is_some(), env.now) {
            env.outbox.push(Action::Synced(took));
        }
        let record = member.machine().is_none().then(|| plan.record.clone());
        let is_news = self.standing.replace(plan.outcome.clone(), trials, record)
            | self.standing.set_leads(&plan.leads);
        let wake_at = self.writes.retry_at(env.now).into_iter().chain(plan.wake_at).min();
        Planned { plan, is_news, awaits_confirmation, wake_at }
    }

    fn context<'a>(
        &'a self,
        group: GroupView<'a>,
        brakes: Option<&'a Brakes<'a>>,
        near_miss: Option<&'a ProviderId>,
        env: &Env<'a>,
    ) -> Context<'a> {
        let mut context = Context::at(env.now);
        context.head_start = env.settings.head_start;
        context.machine_clock = Some(&self.machine_clock);
        context.template_clock = Some(group.template_clock);
        context.contests = &self.contests;
        context.may_remove = self.may_remove(group, env);
        context.rebooted = self.boot.rebooted();
        context.pool_record = group.pool_record;
        context.pool_record_written = group.pool_record_written;
        context.deletions = Some(env.deletions);
        context.group_awaits = group.awaits;
        (context.machine_denials, context.node_denials) = self.writes.denials();
        context.node_in_doubt = self.writes.is_node_in_doubt();
        context.core_extras_changed = Some(self.core_extras_changed);
        context.given_for_reboot = self.boot.given();
        context.near_miss = near_miss;
        context.node_last_seen = self.presence.lost_node();
        context.first_seen_provided = self.presence.first_seen_provided();
        context.node_first_seen = self.boot.first_seen();
        context.listings = Some(group.listings);
        context.brakes = brakes;
        context.leads = group.vanguard.kept();
        context.vanguard = Some(group.vanguard).filter(|_| !env.settings.dry_run);
        context
    }

    fn brakes<'a>(&'a self, group: GroupView<'a>, permits: &'a [Held]) -> Option<Brakes<'a>> {
        let past = Some(self.witness.past(group.memory));
        (!group.budgets.is_empty()).then_some(Brakes { budgets: group.budgets, permits, past })
    }

    /// A dry run removes nothing, and so needs no live read to say what it would.
    fn may_remove(&self, group: GroupView<'_>, env: &Env<'_>) -> bool {
        env.settings.dry_run || self.removal.since().is_some_and(|since| group.confirmation.covers(since))
    }

    pub fn log_dry_run(&mut self, plan: &Plan, basis: Basis<'_>, cluster: &ClusterKey) {
        self.dry_run_log.log(plan, basis, cluster);
    }

    pub fn witness(&mut self) -> &mut Witness {
        &mut self.witness
    }

    /// The jobs that the plan needs and that aren't queued yet. They count as queued from now on.
    pub fn queue_jobs(&mut self, plan: &Plan, now: Timestamp) -> Vec<Job> {
        self.writes.queue_jobs(plan, now)
    }

    pub fn leave_queue(&mut self, job: Job) {
        self.writes.leave_queue(job);
    }

    /// The job's request, if this fresh plan still needs it and nothing else is in its way.
    pub fn start(
        &mut self,
        job: Job,
        id: &MemberId,
        plan: Plan,
        basis: Basis<'_>,
        now: Timestamp,
    ) -> Option<Request> {
        let member = id.clone();
        let machine = basis.member.machine();
        match job {
            Job::WriteNode => {
                let node = basis.node?;
                let NodeWrite { change, precondition, .. } = self.writes.start_node_write(&plan, now)?;
                self.node_write_in_words = basis.describe(&change.edits, &plan);
                // An earlier write may have left a taint, and this answer is what shows it.
                let is_brief = change.edits_only_metadata() && !self.writes.is_node_in_doubt();
                let reply = if is_brief { Reply::Metadata } else { Reply::Whole };
                Some(Request::WriteNode { member, node: node.clone(), change, precondition, reply })
            }
            Job::Management(MachineJob::Read) => {
                let name = machine?.meta.name.clone();
                self.writes.start_read(&plan, now).then_some(Request::ReadMachine { member, name })
            }
            Job::Management(MachineJob::Write | MachineJob::Follow | MachineJob::Tidy) => {
                let machine = machine?;
                let in_words = basis.describe(&plan.machine_edits, &plan);
                let (change, manner) = self.writes.start_machine_write(plan, now)?;
                self.machine_write_in_words = in_words;
                Some(Request::WriteMachine { member, machine: Box::new(machine.clone()), change, manner })
            }
        }
    }

    /// Also returns the write in words.
    pub fn machine_written(
        &mut self,
        failure: Option<Failure>,
        now: Timestamp,
    ) -> (Finished<Vec<Edit>>, String) {
        let finished = self.writes.finish_machine_write(failure, now);
        if let Finished::Written(edits) = &finished {
            self.contests.wrote(edits, now);
        }
        (finished, std::mem::take(&mut self.machine_write_in_words))
    }

    pub fn machine_read(&mut self, failure: Option<Failure>, now: Timestamp) {
        self.writes.finish_read(failure, now);
    }

    /// Also returns the write in words.
    pub fn node_written(
        &mut self,
        failure: Option<Failure>,
        now: Timestamp,
    ) -> (Finished<NodeWrite>, String) {
        let finished = self.writes.finish_node_write(failure, now);
        if let Finished::Written(write) = &finished {
            self.contests.wrote(&write.change.edits, now);
            for edit in &write.change.edits {
                if let Edit::Taint(taint, Some(_)) = edit {
                    self.boot.gave(taint.id());
                }
            }
        }
        (finished, std::mem::take(&mut self.node_write_in_words))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::cluster::bench::Bench;
    use crate::engine::fixtures::{at, node, pool_plan};

    /// An instance whose Node has a label that only the pool's record still knows.
    fn plan_removal(state: &mut MemberState, confirmation: &Confirmation, ms: i64) -> Planned {
        let record = r#"{"version":1,"labels":{"example.com/old":{"from":"Group"}}}"#;
        let record = Record::parse(Some(record)).unwrap();
        let mut node = node("i", 1);
        node.labels.insert("example.com/old".parse().unwrap(), "x".parse().unwrap());
        let plan = pool_plan(&json!({}), []);
        let template_clock = LabelClock::new(at(0));
        let group = GroupView {
            plan: &plan,
            template_clock: &template_clock,
            listings: &Listings::default(),
            pool_record: Ok(&record),
            pool_record_written: None,
            vanguard: &Vanguard::new(None),
            confirmation,
            awaits: None,
            budgets: &[],
            memory: &GroupMemory::default(),
        };
        state.plan(
            (group, &[]),
            Member::Instance(&"i".into()),
            (NodeLookup::Found(&node), None),
            &mut Bench::new([]).at(ms),
        )
    }

    fn read_at(ms: i64, result: Result<bool, Failure>) -> Confirmation {
        let mut confirmation = Confirmation::default();
        confirmation.start(at(ms));
        confirmation.finish(result, at(ms));
        confirmation
    }

    #[test]
    fn a_removal_waits_for_a_read_that_began_after_it_was_first_planned_in_this_group() {
        let mut state = MemberState::new(at(0));
        let early = plan_removal(&mut state, &read_at(9, Ok(true)), 10);
        assert!(early.awaits_confirmation && early.plan.node.is_none());
        let confirmed = plan_removal(&mut state, &read_at(10, Ok(true)), 20);
        assert!(!confirmed.awaits_confirmation && confirmed.plan.node.is_some());

        state.join(Some(GroupKey::Ungrouped));
        assert!(plan_removal(&mut state, &read_at(10, Ok(true)), 30).plan.node.is_none());
    }

    #[test]
    fn a_failed_read_is_the_obstacle_and_is_news_once() {
        let mut state = MemberState::new(at(0));
        let failed = read_at(0, Err(Failure::Forbidden));
        assert!(plan_removal(&mut state, &failed, 10).is_news);
        assert!(matches!(state.outcome().obstacle(), Some(Issue::ReadFailed { .. })));
        assert!(!plan_removal(&mut state, &failed, 20).is_news);
    }
}
