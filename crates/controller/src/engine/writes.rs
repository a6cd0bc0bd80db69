//! The queues of one Cluster's writes, and what follows from their results.
//!
//! Machines and Nodes have a lane each, because they are on different servers and either may be down. A queue
//! holds only names: a member is planned afresh when its turn comes.

use std::collections::VecDeque;
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_plan::{Edit, Plan};
use jiff::Timestamp;

use super::cluster::{ClusterState, Timer};
use super::target::{Doubt, Flight, Side, Target, describe};
use super::{Action, Env, Member, Request, later};

/// Writes under way at once in each lane of a Cluster.
const SLOTS: usize = 16;
/// A lane rests for this long whenever a whole lane's worth of writes has failed in a row.
const REST: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct Lane {
    queue: VecDeque<Member>,
    in_flight: usize,
    failures: usize,
    rests_until: Option<Timestamp>,
}

impl Lane {
    fn has_room(&self, now: Timestamp) -> bool {
        self.in_flight < SLOTS && self.rests_until.is_none_or(|until| until <= now)
    }

    /// Returns until when the lane now rests.
    fn finished(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.in_flight = self.in_flight.saturating_sub(1);
        self.failures = if failure.is_some_and(|failure| !failure.is_race()) { self.failures + 1 } else { 0 };
        if self.failures >= SLOTS {
            (self.failures, self.rests_until) = (0, Some(later(now, REST)));
            return self.rests_until;
        }
        None
    }
}

#[derive(Debug, Default)]
pub(super) struct Lanes {
    machines: Lane,
    nodes: Lane,
    /// Writes that only shorten a record. They wait until no label is waiting.
    tidying: VecDeque<Member>,
    /// The last Machine write to start was one of those.
    is_tidying: bool,
    /// Live reads and report writes, which go ahead of Machine writes.
    pub urgent: VecDeque<Request>,
    pub urgent_in_flight: usize,
}

impl Target {
    fn may_write_machine(&self, now: Timestamp) -> bool {
        // A record must not lose a key while a write that adds it to the Node is under way.
        self.machine.flight.is_none()
            && self.node.flight.is_none()
            && self.machine.retry.waits_until(now).is_none()
    }

    fn may_write_node(&self, now: Timestamp) -> bool {
        // A Machine write that keeps failing must not keep the Node from being mended.
        (self.machine.flight.is_none() || self.machine.retry.failures > 0)
            && self.node.flight.is_none()
            && self.node.retry.waits_until(now).is_none()
    }
}

impl Lanes {
    pub(super) fn offer(&mut self, member: &Member, target: &mut Target, plan: &Plan, now: Timestamp) {
        // Pods are waiting for a Node at the gate.
        let push = |queue: &mut VecDeque<Member>| {
            if plan.outcome.gated {
                queue.push_front(member.clone());
            } else {
                queue.push_back(member.clone());
            }
        };
        if plan.machine.is_some() && target.may_write_machine(now) {
            if plan.only_tidies && !std::mem::replace(&mut target.awaits_tidying, true) {
                push(&mut self.tidying);
            } else if !plan.only_tidies && !std::mem::replace(&mut target.machine.queued, true) {
                push(&mut self.machines.queue);
            }
        }
        if plan.node.is_some()
            && target.may_write_node(now)
            && !std::mem::replace(&mut target.node.queued, true)
        {
            push(&mut self.nodes.queue);
        }
    }

    /// A Machine write costs the management cluster as much whether it moves a label or not.
    fn may_tidy(&self) -> bool {
        let Self { machines, nodes, .. } = self;
        machines.queue.is_empty()
            && (machines.in_flight == 0 || self.is_tidying)
            && ((nodes.queue.is_empty() && nodes.in_flight == 0) || nodes.failures > 0)
    }

    pub(super) fn reconnected(&mut self) {
        (self.nodes.failures, self.nodes.rests_until) = (0, None);
    }
}

impl ClusterState {
    pub(super) fn management_load(&self) -> usize {
        self.lanes.machines.in_flight + self.lanes.urgent_in_flight
    }

    pub(super) fn has_management_work(&self) -> bool {
        !(self.lanes.urgent.is_empty()
            && self.lanes.machines.queue.is_empty()
            && self.lanes.tidying.is_empty())
    }

    fn send(&self, request: Request, env: &mut Env<'_>) {
        env.actions.push(Action::Request(self.key.clone(), self.epoch, request));
    }

    /// Starts one request to the management cluster. False when none can start.
    pub(super) fn start_management_request(&mut self, env: &mut Env<'_>) -> bool {
        if self.lanes.urgent_in_flight < SLOTS
            && let Some(request) = self.lanes.urgent.pop_front()
        {
            self.lanes.urgent_in_flight += 1;
            self.send(request, env);
            return true;
        }
        while self.lanes.machines.has_room(env.now) {
            let lanes = &mut self.lanes;
            let may_tidy = lanes.may_tidy();
            let Some(member) =
                (if may_tidy { &mut lanes.tidying } else { &mut lanes.machines.queue }).pop_front()
            else {
                break;
            };
            if let Some(request) = self.machine_request(&member, may_tidy, env) {
                self.lanes.machines.in_flight += 1;
                self.lanes.is_tidying = may_tidy;
                self.send(request, env);
                return true;
            }
        }
        false
    }

    fn machine_request(&mut self, member: &Member, was_tidying: bool, env: &mut Env<'_>) -> Option<Request> {
        // It still counts as queued while it is planned, so that the plan doesn't queue it again.
        let plan = self.plan_member(member, env);
        let machine = self.subject(member, env).and_then(capi_label_sync_plan::Subject::machine);
        let target = self.targets.get_mut(member)?;
        *(if was_tidying { &mut target.awaits_tidying } else { &mut target.machine.queued }) = false;
        let plan = plan.filter(|_| target.may_write_machine(env.now))?;
        let request = Request::WriteMachine {
            member: member.clone(),
            machine: machine?.meta.clone(),
            change: plan.machine?,
        };
        target.machine.flight = Some(Flight { edits: plan.machine_edits, expired: Vec::new() });
        Some(request)
    }

    pub(super) fn write_nodes(&mut self, env: &mut Env<'_>) {
        while self.lanes.nodes.has_room(env.now)
            && let Some(member) = self.lanes.nodes.queue.pop_front()
        {
            if let Some(request) = self.node_request(&member, env) {
                self.lanes.nodes.in_flight += 1;
                self.send(request, env);
            }
        }
    }

    fn node_request(&mut self, member: &Member, env: &mut Env<'_>) -> Option<Request> {
        let plan = self.plan_member(member, env);
        let subject = self.subject(member, env);
        let target = self.targets.get_mut(member)?;
        target.node.queued = false;
        let plan = plan.filter(|_| target.may_write_node(env.now))?;
        let refusal = target.node.retry.refusal();
        let lean = matches!(refusal, Some(Failure::Rejected(_))).then(|| plan.needing_no_room());
        let whole = plan.node?;
        let change = lean.filter(|lean| !lean.edits.is_empty()).unwrap_or(whole);
        // A kubelet can keep its Node moving for ever, and must not keep a label that way. A server that
        // doesn't answer is another matter: it might carry out a write long after we gave up on it.
        let refusals = refusal.map_or(0, |_| target.node.retry.failures);
        let insist =
            refusals.saturating_add(target.overtaken_reads) >= 2 && !plan.unconditional.edits.is_empty();
        let is_sure = target.doubt == Doubt::None || (insist && target.overtaken_reads > 0);
        if let Some(machine) = subject?.machine().filter(|_| plan.overrides_core && !is_sure) {
            (target.doubt, target.node.flight) = (Doubt::Reading, Some(Flight::default()));
            return Some(Request::ReadMachine { member: member.clone(), name: machine.meta.name.clone() });
        }
        let group = self.groups.get(&target.group()?)?;
        let node = env.inventory.node_of(&group.plan, subject?, self.nodes.as_ref()).node()?.clone();
        target.overtaken_reads = 0;
        let (change, expired) =
            if insist { (plan.unconditional, Vec::new()) } else { (change, plan.expired) };
        target.node.flight = Some(Flight { edits: change.edits.clone(), expired });
        Some(Request::WriteNode { member: member.clone(), node, change, conditional: !insist })
    }

    /// Ends a flight. Returns it, with its target, if it succeeded.
    fn land(
        &mut self,
        member: &Member,
        to_node: bool,
        failure: Option<Failure>,
        now: Timestamp,
    ) -> Option<(&mut Target, Flight)> {
        let lane = if to_node { &mut self.lanes.nodes } else { &mut self.lanes.machines };
        if let Some(until) = lane.finished(failure, now) {
            self.timers.set(until, Timer::Lanes);
        }
        self.dirty.insert(member.clone());
        // A pool's record doesn't shrink while a write is under way.
        if let Some(pool) = self
            .targets
            .get(member)
            .filter(|target| target.record.is_some())
            .and_then(|target| target.group())
        {
            self.touch_report(pool);
        }
        let target = self.targets.get_mut(member)?;
        let side: &mut Side = if to_node { &mut target.node } else { &mut target.machine };
        let flight = side.flight.take()?;
        match failure {
            Some(failure) => side.retry.failed(failure, now),
            None if flight.edits.is_empty() => return Some((target, flight)),
            None => {
                side.retry = super::pace::Retry::default();
                target.contests.wrote(&flight.edits, now);
                return Some((target, flight));
            }
        }
        None
    }

    pub(super) fn machine_written(
        &mut self,
        member: &Member,
        result: Result<Machine, Failure>,
        env: &Env<'_>,
    ) -> Option<Machine> {
        if let Some((_, flight)) = self.land(member, false, result.as_ref().err().copied(), env.now) {
            tracing::debug!(cluster = %self.key, machine = member.name(), changes = describe(&flight.edits), "wrote Machine");
        }
        result.ok()
    }

    pub(super) fn machine_read(
        &mut self,
        member: &Member,
        result: Result<Machine, Failure>,
        env: &Env<'_>,
    ) -> Option<Machine> {
        if let Some((target, _)) = self.land(member, true, result.as_ref().err().copied(), env.now) {
            match target.doubt {
                Doubt::Reading => target.doubt = Doubt::None,
                Doubt::Unread => target.overtaken_reads = target.overtaken_reads.saturating_add(1),
                Doubt::None => {}
            }
        }
        result.ok()
    }

    pub(super) fn node_written(&mut self, member: &Member, result: Result<Node, Failure>, env: &Env<'_>) {
        let landed =
            self.land(member, true, result.as_ref().err().copied(), env.now).map(|(target, flight)| {
                if flight.edits.iter().any(|edit| matches!(edit, Edit::Taint(_, Some(_)))) {
                    target.rebooted = None;
                }
                (target.group(), flight)
            });
        let Ok(node) = result else { return };
        if let Some((group, Flight { edits, expired })) = landed {
            tracing::info!(cluster = %self.key, node = %node.name, changes = describe(&edits), "wrote Node");
            for taint in expired {
                tracing::warn!(cluster = %self.key, node = %node.name, %taint, "lifted a restart taint whose hold ran out");
                if let Some((key, state)) =
                    group.as_ref().and_then(|key| Some((key, self.groups.get_mut(key)?)))
                {
                    *state.expired.entry(taint).or_default() += 1;
                    self.attention.insert(key.clone());
                }
            }
        }
        let known = self.nodes.as_ref().ok().and_then(|nodes| nodes.get(&node.name));
        if known.is_some_and(|known| {
            known.uid == node.uid && known.resource_version.precedes(&node.resource_version)
        }) {
            self.floors.raise(&node.uid, &node.resource_version);
            self.put_node(node, env.inventory);
        }
    }
}
