//! The order of a Cluster's requests. Every [`Request`] is admitted here, and nowhere else.
//!
//! Each server has a lane, because either may be down. A member's job is queued by name alone: the member is
//! planned afresh when its turn comes, and may by then have nothing to send.

use std::collections::{BTreeSet, VecDeque};

use capi_label_sync_access::Failure;
use jiff::Timestamp;

use super::slots::{SLOTS, Slots};
use super::turns::{Ticket, Turns};
use crate::engine::ids::{GroupKey, MemberId};
use crate::engine::message::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    WriteNode,
    Management(MachineJob),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineJob {
    /// A live read, which a Node write is waiting for.
    Read,
    Write,
    /// A write that catches up with the Node. It becomes a `Write` once no Node is being written.
    Follow,
    /// A write that only shortens the record.
    Tidy,
}

/// How a member's request ended, as far as its lane cares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub failure: Option<Failure>,
    /// `None` for a step in the search for a denied key, which is progress though it was rejected.
    pub counts_for: Option<GroupKey>,
}

/// Returns until when the slots, or the group, now rest.
fn end(slots: &mut Slots, queue: &mut Turns, ending: &Ending, now: Timestamp) -> Option<Timestamp> {
    let rest = slots.release(ending.failure, now);
    match (&ending.counts_for, ending.failure) {
        (Some(group), Some(failure)) if failure.is_rejection() => return queue.rejected(group, now),
        (Some(group), None) => queue.accepted(group),
        _ => {}
    }
    rest
}

/// Writes to the workload cluster.
#[derive(Debug, Default)]
pub struct WorkloadLane {
    writes: Turns,
    slots: Slots,
}

impl WorkloadLane {
    pub fn queue(&mut self, ticket: Ticket) {
        self.writes.push(ticket);
    }

    /// The next request, if there is room. `start` plans a member whose turn has come.
    pub fn admit(
        &mut self,
        now: Timestamp,
        start: impl FnMut(&MemberId) -> Option<Request>,
    ) -> Option<Request> {
        self.slots.fill_from(|| self.writes.pop(now), now, start)
    }

    /// Returns until when the lane now rests.
    pub fn write_ended(&mut self, ending: &Ending, now: Timestamp) -> Option<Timestamp> {
        end(&mut self.slots, &mut self.writes, ending, now)
    }

    pub fn reconnected(&mut self) {
        self.slots.forget_failures();
    }

    /// Whether labels are on their way to Nodes, and getting there.
    fn is_delivering(&self) -> bool {
        let has_work = self.writes.has_prospects() || self.slots.in_use() > 0;
        has_work && !self.slots.is_failing()
    }
}

/// Requests to the management cluster: those for whole groups, then Machine reads, writes and tidying.
#[derive(Debug, Default)]
pub struct ManagementLane {
    for_groups: VecDeque<Request>,
    for_groups_in_flight: usize,
    reads: Turns,
    read_slots: Slots,
    writes: Turns,
    following: Vec<Ticket>,
    tidying: Turns,
    /// Who is in `tidying`. Such a member doesn't count as queued, so that a real write can overtake it.
    awaits_tidying: BTreeSet<MemberId>,
    /// For writes and tidying together.
    write_slots: Slots,
    last_write_tidied: bool,
}

impl ManagementLane {
    pub fn queue(&mut self, job: MachineJob, ticket: Ticket) {
        match job {
            MachineJob::Read => self.reads.push(ticket),
            MachineJob::Write => self.writes.push(ticket),
            MachineJob::Follow => self.following.push(ticket),
            MachineJob::Tidy => {
                if self.awaits_tidying.insert(ticket.member.clone()) {
                    self.tidying.push(ticket);
                }
            }
        }
    }

    /// Removals wait for a group's live read, so that goes ahead of reports.
    pub fn queue_for_group(&mut self, request: Request) {
        if matches!(request, Request::Confirm { .. }) {
            self.for_groups.push_front(request);
        } else {
            self.for_groups.push_back(request);
        }
    }

    pub fn load(&self) -> usize {
        self.for_groups_in_flight + self.read_slots.in_use() + self.write_slots.in_use()
    }

    pub fn has_work(&self) -> bool {
        let Self { for_groups, reads, writes, following, tidying, .. } = self;
        !(for_groups.is_empty()
            && reads.is_empty()
            && writes.is_empty()
            && following.is_empty()
            && tidying.is_empty())
    }

    /// The next request, if there is room. `start` plans a member whose turn has come.
    pub fn admit(
        &mut self,
        now: Timestamp,
        workload: &WorkloadLane,
        mut start: impl FnMut(MachineJob, &MemberId) -> Option<Request>,
    ) -> Option<Request> {
        if self.for_groups_in_flight < SLOTS
            && let Some(request) = self.for_groups.pop_front()
        {
            self.for_groups_in_flight += 1;
            return Some(request);
        }
        let read = self.read_slots.fill_from(|| self.reads.pop(now), now, |id| start(MachineJob::Read, id));
        if read.is_some() {
            return read;
        }
        if !workload.is_delivering() {
            for ticket in std::mem::take(&mut self.following) {
                self.writes.push(ticket);
            }
        }
        let write =
            self.write_slots.fill_from(|| self.writes.pop(now), now, |id| start(MachineJob::Write, id));
        if write.is_some() {
            self.last_write_tidied = false;
            return write;
        }
        if self.is_delivering() || workload.is_delivering() {
            return None;
        }
        let tidy = self.write_slots.fill_from(
            || self.tidying.pop(now),
            now,
            |id| {
                self.awaits_tidying.remove(id);
                start(MachineJob::Tidy, id)
            },
        )?;
        self.last_write_tidied = true;
        Some(tidy)
    }

    /// Whether a label is waiting on this lane. Tidying costs the server as much as moving one, so it waits.
    fn is_delivering(&self) -> bool {
        let is_writing =
            self.writes.has_prospects() || (self.write_slots.in_use() > 0 && !self.last_write_tidied);
        let is_reading = self.reads.has_prospects() || self.read_slots.in_use() > 0;
        is_writing || (is_reading && !self.read_slots.is_failing())
    }

    pub fn group_request_ended(&mut self) {
        self.for_groups_in_flight = self.for_groups_in_flight.saturating_sub(1);
    }

    /// Returns until when reads now rest.
    pub fn read_ended(&mut self, ending: &Ending, now: Timestamp) -> Option<Timestamp> {
        end(&mut self.read_slots, &mut self.reads, ending, now)
    }

    /// Returns until when writes now rest.
    pub fn write_ended(&mut self, ending: &Ending, now: Timestamp) -> Option<Timestamp> {
        let queue = if self.last_write_tidied { &mut self.tidying } else { &mut self.writes };
        end(&mut self.write_slots, queue, ending, now)
    }
}

#[cfg(test)]
mod tests {
    use super::MachineJob::{Read, Tidy, Write};
    use super::*;
    use crate::engine::cluster::turns::Priority::{self, Gated, Ordinary};
    use crate::engine::fixtures::{at, member};

    fn ticket(name: &str, priority: Priority) -> Ticket {
        Ticket { member: member(name), group: GroupKey::Ungrouped, priority }
    }

    fn ending(failure: Option<Failure>) -> Ending {
        Ending { failure, counts_for: Some(GroupKey::Ungrouped) }
    }

    /// A lane doesn't look inside a member's request.
    fn request(id: &MemberId) -> Request {
        Request::ReadMachine { member: id.clone(), name: id.name().into() }
    }

    fn admit_all(lane: &mut ManagementLane, workload: &WorkloadLane) -> Vec<String> {
        let mut order = Vec::new();
        let mut start = |job, id: &MemberId| {
            order.push(format!("{job:?} {}", id.name()));
            Some(request(id))
        };
        while lane.admit(at(0), workload, &mut start).is_some() {}
        order
    }

    #[test]
    fn reads_go_first_then_a_gated_members_write_and_tidying_only_after_all_have_ended() {
        let mut lane = ManagementLane::default();
        for (job, name, priority) in
            [(Tidy, "a", Ordinary), (Write, "b", Ordinary), (Write, "c", Gated), (Read, "d", Ordinary)]
        {
            lane.queue(job, ticket(name, priority));
        }
        let idle = WorkloadLane::default();
        assert_eq!(admit_all(&mut lane, &idle), ["Read d", "Write c", "Write b"]);
        assert_eq!(lane.load(), 3);
        lane.write_ended(&ending(None), at(0));
        lane.write_ended(&ending(None), at(0));
        assert_eq!(admit_all(&mut lane, &idle), [""; 0]);
        lane.read_ended(&ending(None), at(0));
        assert_eq!(admit_all(&mut lane, &idle), ["Tidy a"]);
    }

    #[test]
    fn tidying_is_queued_once_and_waits_for_node_writes_unless_they_fail() {
        let mut lane = ManagementLane::default();
        let mut workload = WorkloadLane::default();
        for name in ["a", "b", "a"] {
            lane.queue(Tidy, ticket(name, Ordinary));
            workload.queue(ticket(name, Ordinary));
        }
        assert!(workload.admit(at(0), |id| Some(request(id))).is_some());
        assert_eq!(admit_all(&mut lane, &workload), [""; 0]);
        workload.write_ended(&ending(Some(Failure::Unreachable)), at(0));
        assert_eq!(admit_all(&mut lane, &workload), ["Tidy a", "Tidy b"]);
    }
}
