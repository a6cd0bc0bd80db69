//! The order of one member's requests: which of them may be under way together.

use capi_label_sync_access::Failure;
use capi_label_sync_plan::{Denials, Edit, Issue, MachineChange, NodeWrite, Plan, Resource, Setbacks};
use jiff::Timestamp;

use super::doubt::Doubt;
use super::side::Side;
use crate::engine::cluster::lane::{Job, MachineJob};
use crate::engine::cluster::scouting::Turn;
use crate::engine::message::Manner;

/// One lost race is chance. After this many, the Machine's status may be changing faster than we can write.
const CONFLICTS_TO_CHECK: u32 = 2;

#[derive(Debug, Default)]
pub struct Writes {
    machine: Side<Vec<Edit>>,
    /// The live read of the Machine that a Node write may have to wait for.
    read: Side<()>,
    node: Side<NodeWrite>,
    doubt: Doubt,
    machine_denials: Denials,
    node_denials: Denials,
    /// A write may have reached the Node, and no later answer or list has shown it.
    is_node_in_doubt: bool,
    /// The edits of writes that may have reached the Machine, until it has been seen again.
    unanswered: Vec<Edit>,
    turn: Turn,
}

/// How a write ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Finished<T> {
    Written(T),
    Failed,
    /// It was rejected, and that narrows down which key is denied.
    Searching,
}

fn finish<T>(
    (side, denials): (&mut Side<T>, &mut Denials),
    edits_of: fn(&T) -> &[Edit],
    failure: Option<Failure>,
    now: Timestamp,
) -> Finished<T> {
    if let Some(rejection) = failure.filter(|failure| failure.is_rejection())
        && side.in_flight().is_some_and(|sent| denials.rejected(edits_of(sent), &rejection.to_string(), now))
    {
        side.start_over();
        return Finished::Searching;
    }
    let Some(written) = side.finish(failure, now) else { return Finished::Failed };
    denials.accepted(edits_of(&written));
    Finished::Written(written)
}

/// Whether the server may have carried out a request that failed so.
fn may_have_landed(failure: Failure) -> bool {
    let was_turned_down = matches!(failure, Failure::Throttled | Failure::Unauthorized);
    !(was_turned_down || failure.is_race() || failure.is_rejection())
}

impl Writes {
    /// The Machine's, then the Node's.
    pub fn denials(&self) -> (&Denials, &Denials) {
        (&self.machine_denials, &self.node_denials)
    }

    pub fn is_node_in_doubt(&self) -> bool {
        self.is_node_in_doubt
    }

    /// Moves each search past a step that this plan has no use for. Says whether to plan again.
    pub fn skip_idle_steps(&mut self, plan: &Plan) -> bool {
        let on_machine = plan.machine.is_none() && !self.machine.is_in_flight();
        let on_node = plan.node.is_none() && !self.node.is_in_flight();
        let machine_moved = on_machine && self.machine_denials.nothing_to_write(&plan.denied);
        let node_moved = on_node && self.node_denials.nothing_to_write(&plan.denied);
        machine_moved || node_moved
    }

    pub fn set_turn(&mut self, turn: Turn) {
        self.turn = turn;
    }

    pub fn will_write_machine(&self, plan: &Plan, now: Timestamp) -> bool {
        plan.machine.is_some() && self.machine.retry_at(now).is_none()
    }

    pub fn will_write_node(&self, plan: &Plan) -> bool {
        plan.node.is_some() && self.node.failures().count() == 0 && self.read.failures().count() == 0
    }

    pub fn lets_node_go_first(&self, plan: &Plan) -> bool {
        self.turn == Turn::AfterNodes && self.will_write_node(plan)
    }

    fn may_write_machine(&self, plan: &Plan, now: Timestamp) -> bool {
        if self.turn == Turn::NotYet || self.lets_node_go_first(plan) {
            return false;
        }
        // A record must not lose a key while a write that adds it to the Node is under way.
        self.machine.may_start(now) && !self.node.is_in_flight() && !self.read.is_in_flight()
    }

    /// For the Node's write, and for the read before it.
    fn may_turn_to_node(&self, plan: &Plan, now: Timestamp) -> bool {
        // A Machine write that keeps failing must not keep the Node from being mended.
        let is_first_try = self.machine.failures().count() == 0;
        let awaits_machine =
            self.machine.in_flight().is_some_and(|sent| is_first_try || plan.goes_against(sent));
        self.node.may_start(now) && !awaits_machine && !self.read.is_in_flight()
    }

    fn setbacks(&self) -> Setbacks {
        Setbacks {
            refusals: self.node.failures().conflicts(),
            machine_in_doubt: self.doubt.remains(),
            overtaken_reads: self.doubt.overtaken_reads(),
        }
    }

    fn needs_read(&self, plan: &Plan) -> bool {
        plan.node.is_some()
            && (plan.needs_machine_read(self.setbacks()) || plan.goes_against(&self.unanswered))
    }

    /// Whether the Node may have, or be about to get, a key that our copy lacks.
    pub fn is_writing_node(&self) -> bool {
        self.node.is_in_flight() || self.is_node_in_doubt
    }

    pub fn is_writing(&self) -> bool {
        self.is_writing_node() || self.is_writing_machine()
    }

    pub fn is_writing_machine(&self) -> bool {
        self.machine.is_in_flight()
    }

    /// When the first backoff ends.
    pub fn retry_at(&self, now: Timestamp) -> Option<Timestamp> {
        [self.machine.retry_at(now), self.read.retry_at(now), self.node.retry_at(now)]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn machine_changed(&mut self) {
        self.unanswered = Vec::new();
        self.machine.object_changed();
        self.read.object_changed();
    }

    pub fn node_changed(&mut self, relabelled: bool) {
        if relabelled {
            self.doubt.node_moved();
        }
        self.node.object_changed();
    }

    pub fn reconnected(&mut self) {
        self.doubt.node_moved();
        self.is_node_in_doubt = false;
        self.node.forget_failures();
    }

    /// Forgets what stood in the way of requests that this plan no longer needs.
    pub fn planned(&mut self, plan: &Plan, node_is_known: bool) {
        if node_is_known && plan.node_bears_out_machine() {
            self.doubt.node_agrees();
        }
        if !plan.outcome.has_node {
            self.is_node_in_doubt = false;
        }
        if plan.node.is_none() {
            self.doubt.forget_overtaken_reads();
            self.node.forget_failures();
        }
        if plan.machine.is_none() {
            self.machine.forget_failures();
        }
        if !self.needs_read(plan) {
            self.read.forget_failures();
        }
    }

    /// The failures that an operator should hear of, each under the name of the request that failed.
    pub fn issues(&self) -> impl Iterator<Item = Issue> + use<> {
        let write_failed =
            |resource, failure: Failure| Issue::WriteFailed { resource, detail: failure.to_string().into() };
        let machine = self.machine.failures().worth_telling();
        let node = self.node.failures().worth_telling();
        let read = self.read.failures().worth_telling();
        let issues = [
            machine.map(|failure| write_failed(Resource::Machine, failure)),
            node.map(|failure| write_failed(Resource::Node, failure)),
            read.map(|failure| Issue::ReadFailed { detail: failure.to_string().into() }),
        ];
        issues.into_iter().flatten()
    }

    pub fn queue_jobs(&mut self, plan: &Plan, now: Timestamp) -> Vec<Job> {
        let mut jobs = Vec::new();
        if plan.machine.is_some() && self.may_write_machine(plan, now) {
            if plan.only_tidies {
                jobs.push(Job::Management(MachineJob::Tidy));
            } else if self.machine.join_queue(now) {
                let follows = self.turn == Turn::AfterNodes && !plan.outcome.gated;
                jobs.push(Job::Management(if follows { MachineJob::Follow } else { MachineJob::Write }));
            }
        }
        if plan.node.is_some() && self.may_turn_to_node(plan, now) {
            if self.needs_read(plan) {
                jobs.extend(self.read.join_queue(now).then_some(Job::Management(MachineJob::Read)));
            } else {
                jobs.extend(self.node.join_queue(now).then_some(Job::WriteNode));
            }
        }
        jobs
    }

    pub fn leave_queue(&mut self, job: Job) {
        match job {
            Job::WriteNode => self.node.leave_queue(),
            Job::Management(MachineJob::Read) => self.read.leave_queue(),
            Job::Management(MachineJob::Write | MachineJob::Follow) => self.machine.leave_queue(),
            Job::Management(MachineJob::Tidy) => {}
        }
    }

    pub fn start_machine_write(&mut self, plan: Plan, now: Timestamp) -> Option<(MachineChange, Manner)> {
        if !self.may_write_machine(&plan, now) {
            return None;
        }
        let change = plan.machine?;
        let is_checked =
            !plan.disowned.is_empty() || self.machine.failures().conflicts() >= CONFLICTS_TO_CHECK;
        self.machine.start(plan.machine_edits);
        Some((change, if is_checked { Manner::Checked { disown: plan.disowned } } else { Manner::Versioned }))
    }

    /// Says whether it started.
    pub fn start_read(&mut self, plan: &Plan, now: Timestamp) -> bool {
        if !self.needs_read(plan) || !self.may_turn_to_node(plan, now) || !self.read.may_start(now) {
            return false;
        }
        self.read.start(());
        self.doubt.read_began();
        true
    }

    pub fn start_node_write(&mut self, plan: &Plan, now: Timestamp) -> Option<NodeWrite> {
        if !self.may_turn_to_node(plan, now) || plan.goes_against(&self.unanswered) {
            return None;
        }
        let write = plan.node_write(self.setbacks())?;
        self.node.start(write.clone());
        self.doubt.forget_overtaken_reads();
        Some(write)
    }

    pub fn finish_machine_write(&mut self, failure: Option<Failure>, now: Timestamp) -> Finished<Vec<Edit>> {
        if failure.is_some_and(may_have_landed) {
            for edit in self.machine.in_flight().into_iter().flatten() {
                if matches!(edit, Edit::MachineLabel(..)) && !self.unanswered.contains(edit) {
                    self.unanswered.push(edit.clone());
                }
            }
        }
        finish((&mut self.machine, &mut self.machine_denials), Vec::as_slice, failure, now)
    }

    pub fn finish_read(&mut self, failure: Option<Failure>, now: Timestamp) {
        if self.read.finish(failure, now).is_some() {
            self.doubt.read_succeeded();
            self.unanswered = Vec::new();
        }
    }

    pub fn finish_node_write(&mut self, failure: Option<Failure>, now: Timestamp) -> Finished<NodeWrite> {
        self.is_node_in_doubt =
            failure.is_some_and(|failure| self.is_node_in_doubt || may_have_landed(failure));
        finish((&mut self.node, &mut self.node_denials), |write| &write.change.edits, failure, now)
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_api::record::Record;
    use capi_label_sync_plan::NodeChange;

    use super::*;
    use crate::engine::fixtures::at;

    const READ: Job = Job::Management(MachineJob::Read);
    const WRITE_MACHINE: Job = Job::Management(MachineJob::Write);

    fn node_only() -> Plan {
        let mut plan = Plan::default();
        plan.node = Some(NodeChange { edits: vec![Edit::Label("a".parse().unwrap(), None)] });
        plan
    }

    fn both() -> Plan {
        let mut plan = node_only();
        plan.machine = Some(MachineChange::Patch { remove: Vec::new(), record: Record::default() });
        plan
    }

    fn overruling() -> Plan {
        let mut plan = node_only();
        plan.overrides_core = true;
        plan
    }

    #[test]
    fn the_machine_is_never_written_while_its_node_is() {
        let mut writes = Writes::default();
        assert_eq!(writes.queue_jobs(&both(), at(0)), [WRITE_MACHINE, Job::WriteNode]);
        assert!(writes.start_node_write(&both(), at(0)).is_some());
        writes.leave_queue(WRITE_MACHINE);
        assert!(writes.start_machine_write(both(), at(0)).is_none());
        assert_eq!(writes.queue_jobs(&both(), at(0)), []);
        writes.finish_node_write(None, at(0));
        assert!(writes.start_machine_write(both(), at(0)).is_some());
    }

    #[test]
    fn the_node_waits_for_a_machine_write_but_not_for_its_retry() {
        let mut writes = Writes::default();
        writes.start_machine_write(both(), at(0));
        assert!(writes.start_node_write(&both(), at(0)).is_none());
        writes.finish_machine_write(Some(Failure::TimedOut), at(0));
        assert!(writes.start_machine_write(both(), at(100)).is_some());
        assert!(writes.start_node_write(&both(), at(100)).is_some());
    }

    #[test]
    fn a_node_write_that_goes_against_an_unanswered_machine_write_waits_for_a_read() {
        let mut claim = both();
        claim.machine_edits = vec![Edit::MachineLabel("a".parse().unwrap(), Some("x".parse().unwrap()))];
        let mut undo = node_only();
        undo.goal.clone_from(&undo.node.as_ref().unwrap().edits);

        let mut writes = Writes::default();
        writes.start_machine_write(claim.clone(), at(0));
        writes.finish_machine_write(Some(Failure::TimedOut), at(0));
        writes.start_machine_write(claim, at(100));
        assert_eq!(writes.queue_jobs(&undo, at(100)), []);
        writes.finish_machine_write(Some(Failure::Server(500)), at(100));
        assert!(writes.start_node_write(&undo, at(100)).is_none() && writes.start_read(&undo, at(100)));
        writes.finish_read(None, at(100));
        assert!(writes.start_node_write(&undo, at(100)).is_some());
    }

    #[test]
    fn a_machine_follows_its_node_unless_that_cannot_be_written() {
        let mut writes = Writes::default();
        writes.set_turn(Turn::AfterNodes);
        assert_eq!(writes.queue_jobs(&both(), at(0)), [Job::WriteNode]);
        writes.start_node_write(&both(), at(0));
        writes.finish_node_write(Some(Failure::Unreachable), at(0));
        assert_eq!(writes.queue_jobs(&both(), at(0)), [Job::Management(MachineJob::Follow)]);
    }

    #[test]
    fn a_node_that_moved_is_overruled_only_after_a_read_of_its_machine() {
        let mut writes = Writes::default();
        assert_eq!(writes.queue_jobs(&overruling(), at(0)), [READ]);
        assert!(writes.start_node_write(&overruling(), at(0)).is_none());
        assert!(writes.start_read(&overruling(), at(0)));
        writes.finish_read(None, at(0));
        assert_eq!(writes.queue_jobs(&overruling(), at(0)), [Job::WriteNode]);
        writes.node_changed(true);
        assert!(writes.start_node_write(&overruling(), at(0)).is_none());
    }

    #[test]
    fn a_refused_read_is_no_refusal_of_the_node_and_is_forgotten_once_it_is_not_needed() {
        let mut writes = Writes::default();
        writes.start_read(&overruling(), at(0));
        writes.finish_read(Some(Failure::Rejected(400)), at(0));
        writes.planned(&overruling(), true);
        assert!(matches!(writes.issues().collect::<Vec<_>>()[..], [Issue::ReadFailed { .. }]));
        assert_eq!(writes.setbacks(), Setbacks { machine_in_doubt: true, ..Setbacks::default() });
        assert_eq!(writes.retry_at(at(0)), Some(at(100)));

        writes.planned(&node_only(), true);
        assert_eq!(writes.issues().count(), 0);
        assert_eq!(writes.queue_jobs(&node_only(), at(0)), [Job::WriteNode]);
    }
}
