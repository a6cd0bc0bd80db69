//! Hands the answer to a member's request to that member and its group.

use capi_label_sync_access::Failure;
use capi_label_sync_api::view::Node;
use jiff::Timestamp;

use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::group::GroupState;
use crate::engine::cluster::member::{Finished, MemberState};
use crate::engine::ids::{ClusterKey, GroupKey, MemberId};

/// Each method returns the group whose lane the answer counts for.
pub struct Addressee<'a> {
    pub(super) cluster: &'a ClusterKey,
    pub(super) state: &'a mut MemberState,
    pub(super) group: Option<&'a mut GroupState>,
}

impl Addressee<'_> {
    fn counts_for<T>(&self, finished: &Finished<T>) -> Option<GroupKey> {
        if matches!(finished, Finished::Searching) { None } else { self.state.group().cloned() }
    }

    pub fn machine_written(
        mut self,
        id: &MemberId,
        failure: Option<Failure>,
        agenda: &mut Agenda,
        now: Timestamp,
    ) -> Option<GroupKey> {
        let (finished, changes) = self.state.machine_written(failure, now);
        if let Some((group, failure)) = self.group.as_mut().zip(failure) {
            group.machine_failed(id, failure, agenda);
        }
        if matches!(finished, Finished::Written(_)) {
            tracing::debug!(cluster = %self.cluster, machine = id.name(), changes, "wrote Machine");
        }
        self.counts_for(&finished)
    }

    pub fn machine_read(self, failure: Option<Failure>, now: Timestamp) -> Option<GroupKey> {
        self.state.machine_read(failure, now);
        self.state.group().cloned()
    }

    pub fn node_written(
        mut self,
        id: &MemberId,
        result: Result<&Node, Failure>,
        agenda: &mut Agenda,
        now: Timestamp,
    ) -> Option<GroupKey> {
        let (finished, changes) = self.state.node_written(result.err(), now);
        let counts_for = self.counts_for(&finished);
        // Neither a pool's record nor the leads shrink while a write is under way, and now they may.
        if let Some(group) = &mut self.group
            && (matches!(id, MemberId::Instance(_)) || group.has_leads())
        {
            group.touch_report(agenda);
        }
        let (Finished::Written(write), Ok(node)) = (finished, result) else { return counts_for };
        if !write.change.edits.is_empty() {
            tracing::info!(cluster = %self.cluster, node = %node.name, changes, "wrote Node");
        }
        for taint in write.expired {
            tracing::warn!(cluster = %self.cluster, node = %node.name, %taint, "lifted a restart taint whose hold ran out");
            if let Some(group) = &mut self.group {
                group.hold_expired(taint, agenda, now);
            }
        }
        counts_for
    }
}
