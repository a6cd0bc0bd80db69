//! One Cluster's part in each round of `release --policy`.

use std::collections::{BTreeSet, HashSet};

use capi_label_sync_access::tested::Disown;
use capi_label_sync_access::{Error, Management, Workload};
use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::view::{Machine, Node, Report};
use capi_label_sync_api::{GroupKind, Name, Namespace, Uid};
use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::{
    Context, GroupPlan, HeadStart, Issue, LinkFault, MachineChange, Member, NodeChange, NodeLookup, Nodes,
    Precondition, mark_released, release_obstacle, take_back,
};
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::holdings;
use crate::fleet::Fleet;
use crate::release::cluster::WRITES_AT_ONCE;
use crate::release::observer::Observer;
use crate::release::outcome::{ClusterOutcome, Note, name_of};

pub(super) struct PolicyRelease {
    policy: PolicyRef,
    namespace: Namespace,
    name: Name,
    head_start: HeadStart,
    observer: Observer,
    machines_written: HashSet<Uid>,
    nodes_written: HashSet<Uid>,
    /// As of the last round.
    undone: BTreeSet<Note>,
    kept: BTreeSet<Note>,
}

enum Step<'a> {
    Machine(&'a Machine, MachineChange),
    Node(&'a Node, NodeChange),
    PoolRecord(&'a Report, Record),
    Wait(Timestamp),
    Stuck(Note),
}

impl Step<'_> {
    async fn write(&self, management: &Management, workload: Option<&Workload>) -> Result<(), Error> {
        match (self, workload) {
            (Self::Machine(machine, change), _) => {
                management.write_machine_checked(machine, change, Disown::Labels(&[])).await?;
            }
            (Self::Node(node, change), Some(workload)) => {
                workload.write_node_tested(node, change, &Precondition::default()).await?;
            }
            (Self::PoolRecord(report, record), _) => {
                management.write_pool_record(&report.meta, record).await?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl PolicyRelease {
    pub(super) fn new(policy: &PolicyRef, namespace: &Namespace, name: &Name, head_start: HeadStart) -> Self {
        Self {
            policy: policy.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
            head_start,
            observer: Observer::default(),
            machines_written: HashSet::new(),
            nodes_written: HashSet::new(),
            undone: BTreeSet::new(),
            kept: BTreeSet::new(),
        }
    }

    /// Takes one step for each Machine and pool, and says when there is another to take.
    pub(super) async fn advance(
        &mut self,
        management: &Management,
        (fleet, catalog): (&Fleet, &Catalog),
        is_last: bool,
    ) -> Option<Timestamp> {
        let inventory = &fleet.inventory;
        self.undone = holdings::lost(fleet, &self.namespace, &self.name, &self.policy);
        self.kept.clear();
        for machine in inventory.machines(&self.namespace, &self.name).filter(|it| !it.meta.deleting) {
            self.observer.observe(machine, self.head_start);
        }
        let nodes = self.observer.list_nodes(management, &self.namespace, &self.name).await;

        let mut again = None;
        for &(ref group, report) in &holdings::groups(fleet, &self.namespace, &self.name) {
            let paced = holdings::paced(fleet, (group, report), &self.policy, catalog);
            let steps = self.steps(fleet, (group, report), nodes.as_ref(), paced.is_some());
            if let Some(note) = paced {
                self.kept.insert(note);
            } else if steps.is_empty() {
                self.note_what_stays(fleet, group, report);
            }
            let writes = stream::iter(&steps).map(|step| step.write(management, self.observer.workload()));
            let results: Vec<_> = writes.buffered(WRITES_AT_ONCE).collect().await;
            let due =
                steps.into_iter().zip(results).filter_map(|(step, result)| self.account(group, step, result));
            match due.max() {
                Some(_) if is_last => self.undone.extend([Note::unsettled(name_of(group))]),
                due => again = again.max(due),
            }
        }
        again
    }

    fn note_what_stays(&mut self, fleet: &Fleet, group: &GroupPlan, report: Option<&Report>) {
        let machines = fleet.inventory.members(group).into_iter().filter_map(Member::machine);
        for record in machines.map(|machine| machine.record.clone()).chain(report.map(Report::record)) {
            self.kept.extend(holdings::left_in(record.unwrap_or_default(), group, &self.policy));
        }
    }

    /// Under a budget they only mark the keys.
    fn steps<'a>(
        &self,
        fleet: &'a Fleet,
        (group, report): (&'a GroupPlan, Option<&'a Report>),
        nodes: Result<&'a Nodes, &'a LinkFault>,
        is_paced: bool,
    ) -> Vec<Step<'a>> {
        let pool = report.and_then(|it| Some((it, holdings::pool_record(group, it, &self.policy)?)));
        let leads = fleet.inventory.leads(group, report, nodes);
        let mut steps = Vec::new();
        let mut pool_steps = Vec::new();
        let mut pool_needs = Record::default();
        for member in fleet.inventory.members(group) {
            let node = fleet.inventory.node_of(group, member, nodes);
            match (member, &pool) {
                (Member::Machine(machine), _) => {
                    let record = holdings::machine_record(group, (machine, node), &leads, &self.policy);
                    steps.extend(record.and_then(|it| self.step(group, (member, node), &it, is_paced).err()));
                }
                (Member::Instance(_), Some((_, record))) => {
                    match self.step(group, (member, node), record, is_paced) {
                        Ok(needed) => pool_needs.extend(needed),
                        Err(step) => pool_steps.push(step),
                    }
                }
                (Member::Instance(_), None) => {}
            }
        }
        if let Some((report, record)) = pool {
            if group.kind() == Some(GroupKind::MachinePool) {
                // With no instances listed, Nodes that nobody has may still have the keys.
                pool_needs.extend(fleet.inventory.pool_record(group, &record, &[], nodes.ok()));
            }
            if let Some(paused) = group.paused() {
                pool_steps = vec![Step::Stuck(Note::of_issue(name_of(group), &Issue::Paused(paused)))];
            } else if let Some(marked) = mark_released(&record, &self.policy) {
                pool_steps = vec![Step::PoolRecord(report, marked)];
            } else if pool_steps.is_empty() && !is_paced {
                let mut left = record.clone();
                left.retain(|entry| !entry.is_from(&self.policy));
                pool_needs.retain(|entry| entry.is_from(&self.policy));
                left.extend(pool_needs);
                pool_steps.extend((left != record).then_some(Step::PoolRecord(report, left)));
            }
        }
        steps.extend(pool_steps);
        steps
    }

    /// A member's next step, or else what it still needs of its record.
    #[expect(clippy::result_large_err, reason = "a step is the usual outcome")]
    fn step<'a>(
        &self,
        group: &GroupPlan,
        (member, node): (Member<'a>, NodeLookup<'a>),
        record: &Record,
        is_paced: bool,
    ) -> Result<Record, Step<'a>> {
        let machine = member.machine();
        if let Some(issue) = release_obstacle(group, machine, node) {
            return Err(Step::Stuck(Note::of_issue(name_of(group), &issue)));
        }
        if let Some((machine, record)) = machine.zip(mark_released(record, &self.policy)) {
            return Err(Step::Machine(machine, MachineChange::Patch { remove: Vec::new(), record }));
        }
        if is_paced {
            return Ok(record.clone());
        }
        let mut context = Context::at(Timestamp::now());
        context.head_start = self.head_start;
        context.machine_clock = machine.and_then(|machine| self.observer.clock(machine));
        let plan = take_back(group, member, node, record, &context);
        let on_machine = machine.zip(plan.machine).map(|(machine, change)| Step::Machine(machine, change));
        let on_node = node.node().zip(plan.node).map(|(node, change)| Step::Node(node, change));
        let wait = if plan.goal.is_empty() { None } else { plan.wake_at.map(Step::Wait) };
        on_machine.or(on_node).or(wait).map_or(Ok(plan.record), Err)
    }

    /// Returns when to go on.
    fn account(&mut self, group: &GroupPlan, step: Step<'_>, result: Result<(), Error>) -> Option<Timestamp> {
        match (step, result) {
            (_, Err(error)) if error.failure.is_race() => {}
            (step, Err(error)) => {
                let kind = match step {
                    Step::Node(..) => "Node",
                    Step::PoolRecord(..) => "NodeLabelReport",
                    _ => "Machine",
                };
                self.undone.insert(Note::write_failed(name_of(group), kind, &error));
                return None;
            }
            (Step::Stuck(note), Ok(())) => {
                self.undone.insert(note);
                return None;
            }
            (Step::Wait(until), Ok(())) => return Some(until),
            (Step::Machine(machine, _), Ok(())) => self.machines_written.extend([machine.meta.uid.clone()]),
            (Step::Node(node, _), Ok(())) => self.nodes_written.extend([node.uid.clone()]),
            (Step::PoolRecord(..), Ok(())) => {}
        }
        Some(Timestamp::now())
    }

    pub(super) fn finish(self) -> ClusterOutcome {
        ClusterOutcome {
            hints: BTreeSet::new(),
            namespace: self.namespace,
            name: self.name,
            machines: self.machines_written.len(),
            nodes: self.nodes_written.len(),
            kept: self.kept,
            undone: self.undone,
            keys: None,
        }
    }
}
