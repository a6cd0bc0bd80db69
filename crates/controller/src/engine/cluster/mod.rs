//! One Cluster. This file only routes:
//!
//! ```text
//! Node events ──► link ──┐                 ┌──► agenda: what to plan again, and when
//!                        ├──► roster ──────┤
//! objects, answers ──────┘    (members,    └──► jobs ──► lanes ──► requests
//!                              groups)
//! ```

mod agenda;
mod awaited;
#[cfg(test)]
mod bench;
mod confirm;
mod env;
mod expiries;
mod group;
mod hints;
mod lane;
mod link;
mod member;
mod notice;
mod pool_record;
mod report;
mod reporter;
mod roster;
mod scouting;
mod slots;
mod tally;
mod trail;
mod turns;

use capi_label_sync_access::{Failure, NodeEvent};
use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_api::view::{Machine, Node, Report};
use capi_label_sync_api::{GroupId, Name, ResourceVersion, Uid};
use capi_label_sync_plan::budget::{BudgetId, Lobby, Pacer, Sight};
use capi_label_sync_plan::{Gates, Inventory};
use jiff::Timestamp;

use self::agenda::Agenda;
pub use self::env::Env;
use self::lane::{Ending, Job, ManagementLane, WorkloadLane};
use self::link::{Link, NodeNews};
use self::roster::Roster;
use crate::engine::ids::{ClusterKey, Epoch, GroupKey, MemberId};
use crate::engine::message::{Action, ClusterGauges, Reply, Request};
use crate::engine::policy_status::PolicyShare;

/// How much a Cluster may plan, in keys, before the other Clusters and the Lease get their turn.
const EFFORT_A_TURN: usize = 20_000;

pub struct ClusterState {
    key: ClusterKey,
    uid: Uid,
    epoch: Epoch,
    link: Link,
    roster: Roster,
    agenda: Agenda,
    management: ManagementLane,
    workload: WorkloadLane,
    /// As last sent.
    gauges: Option<ClusterGauges>,
    /// As last told to the reports.
    gates: Gates,
    /// A Node or a Machine has changed since the gates were counted.
    are_gates_stale: bool,
    /// As last told to the budgets.
    sight: Sight,
}

impl ClusterState {
    pub fn new(key: ClusterKey, uid: Uid, epoch: Epoch) -> Self {
        Self {
            link: Link::new(key.clone(), epoch),
            roster: Roster::new(key.clone()),
            agenda: Agenda::default(),
            management: ManagementLane::default(),
            workload: WorkloadLane::default(),
            gauges: None,
            gates: Gates::default(),
            are_gates_stale: false,
            sight: Sight::Connecting,
            key,
            uid,
            epoch,
        }
    }

    pub fn uid(&self) -> &Uid {
        &self.uid
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        self.agenda.wake_at()
    }

    pub fn policy_shares(&self) -> impl Iterator<Item = PolicyShare<'_>> {
        self.roster.policy_shares()
    }

    /// The Cluster, one of its groups or a policy has changed.
    pub fn refresh(&mut self, env: &mut Env<'_>) {
        self.are_gates_stale = true;
        self.roster.refresh(&mut self.agenda, env);
    }

    pub fn touch_reports(&mut self) {
        self.roster.touch_reports(&mut self.agenda);
    }

    pub fn on_machine(&mut self, name: &Name, old: Option<&Machine>, new: Option<&Machine>, env: &Env<'_>) {
        self.are_gates_stale |= old.map(|it| &it.provider_id) != new.map(|it| &it.provider_id);
        self.roster.machine_changed(name, old, new, &mut self.agenda, env);
    }

    /// `record` is `None` when the report was deleted.
    pub fn on_report(
        &mut self,
        group: GroupId,
        record: Option<Result<Record, RecordError>>,
        env: &mut Env<'_>,
    ) {
        self.roster.report_changed(&GroupKey::Group(group), record, &mut self.agenda, env);
    }

    /// From now on only this link's events count.
    pub fn relink(&mut self, epoch: Epoch) {
        self.link.replace(epoch);
    }

    pub fn on_node(&mut self, epoch: Epoch, event: NodeEvent, inventory: &Inventory) {
        if let Some(news) = self.link.take_event(epoch, event) {
            self.on_node_news(news, inventory);
        }
    }

    pub fn on_nodes_resumed(&mut self, epoch: Epoch, inventory: &Inventory) {
        if let Some(news) = self.link.resume(epoch) {
            self.on_node_news(news, inventory);
        }
    }

    fn on_node_news(&mut self, news: NodeNews, inventory: &Inventory) {
        self.are_gates_stale = true;
        match news {
            NodeNews::Changed { ids, relabelled } => {
                for id in &ids {
                    self.roster.node_changed(id, relabelled, &mut self.agenda, inventory);
                }
            }
            NodeNews::Deleted(id) => self.roster.node_deleted(id.as_ref(), &mut self.agenda, inventory),
            NodeNews::Reconnected => {
                self.workload.reconnected();
                self.roster.reconnected(&mut self.agenda);
            }
        }
    }

    /// Plans the members that are marked or due, as far as one turn goes, then sees to the groups.
    pub fn replan(&mut self, env: &mut Env<'_>) {
        self.agenda.mark_what_is_due(env.now);
        let mut effort = 0;
        while effort < EFFORT_A_TURN
            && let Some(id) = self.agenda.take_member()
        {
            for (job, ticket) in self.roster.replan(&id, &self.link, &mut self.agenda, env) {
                match job {
                    Job::WriteNode => self.workload.queue(ticket),
                    Job::Management(job) => self.management.queue(job, ticket),
                }
            }
            effort += self.roster.effort(&id);
        }
        if std::mem::replace(&mut self.sight, self.link.sight()) != self.sight
            && !self.pacer().progress().is_empty()
        {
            env.outbox.note_pacing_change();
        }
        let are_gates_stale = std::mem::take(&mut self.are_gates_stale);
        if are_gates_stale {
            self.count_gates(env.inventory);
        }
        let groups = self.agenda.take_groups();
        for key in &groups {
            for request in self.roster.attend(key, &self.link, &mut self.agenda, env) {
                self.management.queue_for_group(request);
            }
        }
        if (are_gates_stale || effort > 0 || !groups.is_empty()) && !self.link.is_connecting() {
            self.send_gauges(env);
        }
    }

    pub fn is_being_planned(&self) -> bool {
        self.agenda.has_marked_members()
    }

    pub fn is_connecting(&self) -> bool {
        self.link.is_connecting()
    }

    pub fn pacer(&self) -> &Pacer<MemberId> {
        self.roster.pacer()
    }

    /// Another process has begun a change here under this budget.
    pub fn resume(&mut self, budget: &BudgetId) {
        self.roster.resume(budget);
    }

    /// Lets Nodes go as far as their budgets have room, and returns when to look again.
    pub fn pace(&mut self, lobby: &mut Lobby, env: &mut Env<'_>) -> Option<Timestamp> {
        // A Node that has just broken may not have been counted yet.
        if self.is_being_planned() {
            return Some(env.now);
        }
        let again = self.roster.pace(self.link.sight(), lobby, &mut self.agenda, env);
        if !self.link.is_connecting() {
            self.send_gauges(env);
        }
        again
    }

    fn count_gates(&mut self, inventory: &Inventory) {
        let gates = self.link.gates(inventory);
        if gates.unclaimed != self.gates.unclaimed {
            self.roster.touch_reports_awaiting_nodes(&mut self.agenda);
        }
        self.gates = gates;
    }

    fn send_gauges(&mut self, env: &mut Env<'_>) {
        let gauges = ClusterGauges {
            out_of_sync: self.roster.out_of_sync(),
            gated: self.gates.held,
            reachable: self.link.nodes().is_ok(),
            held: self.pacer().held().try_into().unwrap_or(u32::MAX),
        };
        if self.gauges != Some(gauges) {
            self.gauges = Some(gauges);
            env.outbox.push(Action::Gauges(self.key.clone(), gauges));
        }
    }

    pub fn start_node_writes(&mut self, env: &mut Env<'_>) {
        while let Some(request) = self
            .workload
            .admit(env.now, |id| self.roster.start(Job::WriteNode, id, &self.link, &mut self.agenda, env))
        {
            self.send(request, env);
        }
    }

    pub fn management_load(&self) -> usize {
        self.management.load()
    }

    pub fn has_management_work(&self) -> bool {
        self.management.has_work()
    }

    /// Starts one request to the management cluster. False when none can start.
    pub fn start_management_request(&mut self, env: &mut Env<'_>) -> bool {
        let admitted = self.management.admit(env.now, &self.workload, |job, id| {
            self.roster.start(Job::Management(job), id, &self.link, &mut self.agenda, env)
        });
        let Some(request) = admitted else { return false };
        self.send(request, env);
        true
    }

    fn send(&self, request: Request, env: &mut Env<'_>) {
        env.outbox.push(Action::Request(self.key.clone(), self.epoch, request));
    }

    pub fn machine_written(&mut self, id: &MemberId, failure: Option<Failure>, now: Timestamp) {
        self.agenda.mark_member(id.clone());
        let counts_for =
            self.roster.addressee(id).and_then(|it| it.machine_written(id, failure, &mut self.agenda, now));
        self.agenda.wake_lanes_at(self.management.write_ended(&Ending { failure, counts_for }, now));
    }

    pub fn machine_read(&mut self, id: &MemberId, failure: Option<Failure>, now: Timestamp) {
        self.agenda.mark_member(id.clone());
        let counts_for = self.roster.addressee(id).and_then(|it| it.machine_read(failure, now));
        self.agenda.wake_lanes_at(self.management.read_ended(&Ending { failure, counts_for }, now));
    }

    pub fn node_written(
        &mut self,
        id: &MemberId,
        (reply, result): (Reply, Result<Node, Failure>),
        env: &Env<'_>,
    ) {
        let answer = result.as_ref().map_err(|failure| *failure);
        self.agenda.mark_member(id.clone());
        let addressee = self.roster.addressee(id);
        let counts_for = addressee.and_then(|it| it.node_written(id, answer, &mut self.agenda, env.now));
        self.agenda
            .wake_lanes_at(self.workload.write_ended(&Ending { failure: answer.err(), counts_for }, env.now));
        if let Some(news) = result.ok().and_then(|node| self.link.take_answer(node, reply)) {
            self.on_node_news(news, env.inventory);
        }
    }

    pub fn confirmed(&mut self, key: &GroupKey, result: Result<bool, Failure>, now: Timestamp) {
        self.management.group_request_ended();
        self.roster.confirmed(key, result, &mut self.agenda, now);
    }

    pub fn hints_written(
        &mut self,
        key: &GroupKey,
        result: Result<ResourceVersion, Failure>,
        now: Timestamp,
    ) {
        self.management.group_request_ended();
        if let Some(group) = self.roster.group_mut(key) {
            group.hints_written(result, &mut self.agenda, now);
        }
    }

    pub fn report_written(&mut self, group: &GroupId, result: Result<&Report, Failure>, env: &mut Env<'_>) {
        self.management.group_request_ended();
        self.roster.report_written(&GroupKey::Group(group.clone()), result, &mut self.agenda, env);
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_plan::{LinkFault, LinkFaultKind, Nodes, Object};

    use super::bench::Bench;
    use super::*;
    use crate::engine::fixtures::{cluster, cluster_key, group, meta};

    #[test]
    fn gauges_wait_for_the_link_and_are_sent_only_when_they_change() {
        let set = Object::MachineSet(group("MachineSet", "c", &meta("c-ms", None)));
        let mut bench = Bench::new([cluster("c"), set]);
        let mut state = ClusterState::new(cluster_key("c"), "c".into(), Epoch::default());
        state.refresh(&mut bench.at(0));
        let mut reachable_after = |event: NodeEvent| {
            state.on_node(Epoch::default(), event, &bench.inventory);
            let mut env = bench.at(0);
            state.replan(&mut env);
            env.outbox.take_actions().into_iter().find_map(|action| match action {
                Action::Gauges(_, gauges) => Some(gauges.reachable),
                _ => None,
            })
        };
        assert_eq!(reachable_after(NodeEvent::Listing), None);
        assert_eq!(reachable_after(NodeEvent::Listed(Nodes::default())), Some(true));
        assert_eq!(reachable_after(NodeEvent::Listed(Nodes::default())), None);
        let fault = LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() };
        assert_eq!(reachable_after(NodeEvent::Down(fault, None)), Some(false));
    }
}
