//! The order of a Cluster's requests. Every [`Request`] is admitted here, and nowhere else.
//!
//! Each server has a lane, because either may be down. A member's job is queued by name alone: the member is
//! planned afresh when its turn comes, and may by then have nothing to send.

use std::collections::{BTreeSet, VecDeque};

use capi_label_sync_access::Failure;
use jiff::Timestamp;

use super::slots::{SLOTS, Slots};
use crate::engine::ids::MemberId;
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
    /// A write that only shortens the record.
    Tidy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Pods are waiting for a Node at the gate.
    Gated,
    Ordinary,
}

fn push(queue: &mut VecDeque<MemberId>, id: MemberId, priority: Priority) {
    match priority {
        Priority::Gated => queue.push_front(id),
        Priority::Ordinary => queue.push_back(id),
    }
}

/// Writes to the workload cluster.
#[derive(Debug, Default)]
pub struct WorkloadLane {
    writes: VecDeque<MemberId>,
    slots: Slots,
}

impl WorkloadLane {
    pub fn queue(&mut self, id: MemberId, priority: Priority) {
        push(&mut self.writes, id, priority);
    }

    /// The next request, if there is room. `start` plans a member whose turn has come.
    pub fn admit(
        &mut self,
        now: Timestamp,
        start: impl FnMut(&MemberId) -> Option<Request>,
    ) -> Option<Request> {
        self.slots.fill_from(&mut self.writes, now, start)
    }

    /// Returns until when the lane now rests.
    pub fn write_ended(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.slots.release(failure, now)
    }

    pub fn reconnected(&mut self) {
        self.slots.forget_failures();
    }

    /// Whether labels are on their way to Nodes, and getting there.
    fn is_delivering(&self) -> bool {
        let has_work = !self.writes.is_empty() || self.slots.in_use() > 0;
        has_work && !self.slots.is_failing()
    }
}

/// Requests to the management cluster: those for whole groups, then Machine reads, writes and tidying.
#[derive(Debug, Default)]
pub struct ManagementLane {
    for_groups: VecDeque<Request>,
    for_groups_in_flight: usize,
    reads: VecDeque<MemberId>,
    read_slots: Slots,
    writes: VecDeque<MemberId>,
    tidying: VecDeque<MemberId>,
    /// Who is in `tidying`. Such a member doesn't count as queued, so that a real write can overtake it.
    awaits_tidying: BTreeSet<MemberId>,
    /// For writes and tidying together.
    write_slots: Slots,
    last_write_tidied: bool,
}

impl ManagementLane {
    pub fn queue(&mut self, job: MachineJob, id: MemberId, priority: Priority) {
        match job {
            MachineJob::Read => push(&mut self.reads, id, priority),
            MachineJob::Write => push(&mut self.writes, id, priority),
            MachineJob::Tidy => {
                if self.awaits_tidying.insert(id.clone()) {
                    push(&mut self.tidying, id, priority);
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
        let Self { for_groups, reads, writes, tidying, .. } = self;
        !(for_groups.is_empty() && reads.is_empty() && writes.is_empty() && tidying.is_empty())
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
        let read = self.read_slots.fill_from(&mut self.reads, now, |id| start(MachineJob::Read, id));
        if read.is_some() {
            return read;
        }
        let write = self.write_slots.fill_from(&mut self.writes, now, |id| start(MachineJob::Write, id));
        if write.is_some() {
            self.last_write_tidied = false;
            return write;
        }
        if self.is_delivering() || workload.is_delivering() {
            return None;
        }
        let tidy = self.write_slots.fill_from(&mut self.tidying, now, |id| {
            self.awaits_tidying.remove(id);
            start(MachineJob::Tidy, id)
        })?;
        self.last_write_tidied = true;
        Some(tidy)
    }

    /// Whether a label is waiting on this lane. Tidying costs the server as much as moving one, so it waits.
    fn is_delivering(&self) -> bool {
        let is_writing =
            !self.writes.is_empty() || (self.write_slots.in_use() > 0 && !self.last_write_tidied);
        let is_reading = !self.reads.is_empty() || self.read_slots.in_use() > 0;
        is_writing || (is_reading && !self.read_slots.is_failing())
    }

    pub fn group_request_ended(&mut self) {
        self.for_groups_in_flight = self.for_groups_in_flight.saturating_sub(1);
    }

    /// Returns until when reads now rest.
    pub fn read_ended(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.read_slots.release(failure, now)
    }

    /// Returns until when writes now rest.
    pub fn write_ended(&mut self, failure: Option<Failure>, now: Timestamp) -> Option<Timestamp> {
        self.write_slots.release(failure, now)
    }
}

#[cfg(test)]
mod tests {
    use super::MachineJob::{Read, Tidy, Write};
    use super::Priority::{Gated, Ordinary};
    use super::*;
    use crate::engine::fixtures::{at, member};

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
            lane.queue(job, member(name), priority);
        }
        let idle = WorkloadLane::default();
        assert_eq!(admit_all(&mut lane, &idle), ["Read d", "Write c", "Write b"]);
        assert_eq!(lane.load(), 3);
        lane.write_ended(None, at(0));
        lane.write_ended(None, at(0));
        assert_eq!(admit_all(&mut lane, &idle), [""; 0]);
        lane.read_ended(None, at(0));
        assert_eq!(admit_all(&mut lane, &idle), ["Tidy a"]);
    }

    #[test]
    fn tidying_is_queued_once_and_waits_for_node_writes_unless_they_fail() {
        let mut lane = ManagementLane::default();
        let mut workload = WorkloadLane::default();
        for name in ["a", "b", "a"] {
            lane.queue(Tidy, member(name), Ordinary);
            workload.queue(member(name), Ordinary);
        }
        assert!(workload.admit(at(0), |id| Some(request(id))).is_some());
        assert_eq!(admit_all(&mut lane, &workload), [""; 0]);
        workload.write_ended(Some(Failure::Unreachable), at(0));
        assert_eq!(admit_all(&mut lane, &workload), ["Tidy a", "Tidy b"]);
    }
}
