//! One Cluster's part in each round.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use capi_label_sync_access::tested::Disown;
use capi_label_sync_access::{Error, Failure, Management};
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node, Report};
use capi_label_sync_api::{Name, Namespace, Uid};
use capi_label_sync_plan::{
    Context, GroupPlan, LinkFault, MachineChange, Member, Nodes, Precondition, ReleaseStep, is_ours, release,
};
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::hints;
use super::observer::Observer;
use super::outcome::{ClusterOutcome, Note, name_of};
use super::round::Round;

pub(super) const WRITES_AT_ONCE: usize = 8;

#[derive(Default)]
pub(super) struct ClusterRelease {
    namespace: Namespace,
    name: Name,
    observer: Observer,
    machines_written: HashSet<Uid>,
    nodes_written: HashSet<Uid>,
    disowned: HashSet<Uid>,
    /// The groups whose autoscaler hints had entries of ours.
    hinted: BTreeSet<String>,
    kept: BTreeSet<Note>,
    /// As of the last round.
    undone: BTreeSet<Note>,
}

struct Task<'a> {
    machine: Option<&'a Machine>,
    node: Option<&'a Node>,
    step: ReleaseStep,
}

/// How a task went.
enum Progress {
    Done,
    Again(Timestamp),
    Stuck(Note),
}

impl ClusterRelease {
    pub(super) fn new(namespace: Namespace, name: Name) -> Self {
        Self { namespace, name, ..Self::default() }
    }

    /// Takes one step for each Machine and pool instance, and says when there is another to take.
    pub(super) async fn advance(&mut self, round: &Round<'_>, is_last: bool) -> Result<Option<Timestamp>> {
        let inventory = &round.inventory;
        let namespace = self.namespace.clone();
        let name = self.name.clone();
        for machine in inventory.machines(&namespace, &name).filter(|machine| !machine.meta.deleting) {
            self.observer.observe(machine, round.head_start);
        }
        let nodes = self.observer.list_nodes(round.management, &namespace, &name).await;
        let holdings = round.holdings(&namespace, &name);
        self.undone = holdings.lost;

        let mut again = Vec::new();
        for (group, report) in holdings.groups {
            let label = name_of(&group);
            let mut is_done = true;
            let members = self.advance_group(round, &group, report, nodes.as_ref()).await?;
            for progress in members.into_iter().chain([self.advance_hints(round, &group).await]) {
                match progress {
                    Progress::Done => continue,
                    Progress::Again(_) if is_last => self.undone.extend([Note::unsettled(label.clone())]),
                    Progress::Again(at) => again.push(at),
                    Progress::Stuck(note) => self.undone.extend([note]),
                }
                is_done = false;
            }
            if is_done && let Some(report) = report {
                self.delete(round, report, label).await;
            }
        }
        for report in holdings.spare_reports {
            self.delete(round, report, None).await;
        }
        // Going by the latest saves a round for each Machine's own head start.
        Ok(again.into_iter().max())
    }

    async fn advance_group(
        &mut self,
        round: &Round<'_>,
        group: &GroupPlan,
        report: Option<&Report>,
        nodes: Result<&Nodes, &LinkFault>,
    ) -> Result<Vec<Progress>> {
        let pool_record = report.map_or_else(|| Ok(Record::default()), Report::record);
        let leads = round.inventory.leads(group, report, nodes);
        let mut tasks = Vec::new();
        for member in round.inventory.members(group) {
            let machine = member.machine();
            let node = round.inventory.node_of(group, member, nodes);
            let mut context = Context::at(Timestamp::now());
            context.head_start = round.head_start;
            context.machine_clock = machine.and_then(|machine| self.observer.clock(machine));
            context.pool_record = pool_record.as_ref().map_err(|cause| *cause);
            context.leads = &leads;
            let step = release(group, member, node, &context, round.mode);
            self.ensure_not_undone(member, &step)?;
            tasks.push(Task { machine, node: node.node(), step });
        }
        let writes = stream::iter(&tasks).map(|task| self.write(round, task));
        let results: Vec<_> = writes.buffered(WRITES_AT_ONCE).collect().await;
        Ok(tasks.into_iter().zip(results).map(|(task, result)| self.account(group, task, result)).collect())
    }

    async fn advance_hints(&mut self, round: &Round<'_>, group: &GroupPlan) -> Progress {
        match hints::take_back(round.management, group).await {
            Ok(false) => Progress::Done,
            Ok(true) => {
                self.hinted.extend(name_of(group));
                Progress::Again(Timestamp::now())
            }
            Err(note) => Progress::Stuck(note),
        }
    }

    /// A controller without leader election has no Lease to give it away.
    fn ensure_not_undone(&self, member: Member<'_>, step: &ReleaseStep) -> Result<()> {
        let Some(machine) = member.machine() else { return Ok(()) };
        let is_back = (is_ours(machine) && self.disowned.contains(&machine.meta.uid))
            || (matches!(step, ReleaseStep::Machine(_)) && self.machines_written.contains(&machine.meta.uid));
        ensure!(
            !is_back,
            "Machine {}/{} has our claims again, so a controller is still running. Stop it and run release again",
            machine.meta.namespace,
            machine.meta.name
        );
        Ok(())
    }

    /// Says whether it wrote.
    async fn write(&self, round: &Round<'_>, task: &Task<'_>) -> Result<bool, Error> {
        match (&task.step, task.machine, task.node, self.observer.workload()) {
            (ReleaseStep::Machine(change), Some(machine), ..) => {
                round.management.write_machine_checked(machine, change, Disown::Labels(&[])).await?;
            }
            (ReleaseStep::Forget(_), Some(machine), ..) if is_ours(machine) => {
                disown(round.management, machine).await?;
            }
            (ReleaseStep::Node(change), _, Some(node), Some(workload)) => {
                workload.write_node_tested(node, change, &Precondition::default()).await?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn account(&mut self, group: &GroupPlan, task: Task<'_>, written: Result<bool, Error>) -> Progress {
        let kind = if matches!(task.step, ReleaseStep::Node(_)) { "Node" } else { "Machine" };
        let wrote = match written {
            Ok(wrote) => wrote,
            Err(error) if error.failure.is_race() => return Progress::Again(Timestamp::now()),
            Err(error) => return Progress::Stuck(Note::write_failed(name_of(group), kind, &error)),
        };
        let machine = if wrote { task.machine.map(|machine| machine.meta.uid.clone()) } else { None };
        match task.step {
            ReleaseStep::Blocked(issue) => return Progress::Stuck(Note::of_issue(name_of(group), &issue)),
            ReleaseStep::Wait(until) => return Progress::Again(until),
            ReleaseStep::Machine(_) => self.machines_written.extend(machine),
            ReleaseStep::Node(_) => self.nodes_written.extend(task.node.map(|node| node.uid.clone())),
            ReleaseStep::Forget(leftovers) => {
                self.kept
                    .extend(leftovers.iter().map(|leftover| Note::of_leftover(name_of(group), leftover)));
                self.disowned.extend(machine);
            }
        }
        if wrote { Progress::Again(Timestamp::now()) } else { Progress::Done }
    }

    async fn delete(&mut self, round: &Round<'_>, report: &Report, group: Option<String>) {
        if let Err(error) = round.management.delete_report(&report.meta).await {
            self.undone.insert(Note::write_failed(group, "NodeLabelReport", &error));
        }
    }

    pub(super) fn finish(self) -> ClusterOutcome {
        ClusterOutcome {
            namespace: self.namespace,
            name: self.name,
            machines: self.machines_written.union(&self.disowned).count(),
            nodes: self.nodes_written.len(),
            hints: self.hinted,
            kept: self.kept,
            undone: self.undone,
            keys: None,
        }
    }
}

/// The first form is the cheaper, and the second gets past a busy status.
async fn disown(management: &Management, machine: &Machine) -> Result<(), Error> {
    match management.disown_machine(&machine.meta).await {
        Err(error) if error.failure == Failure::Conflict => {
            let change = MachineChange::Patch { remove: Vec::new(), record: Record::default() };
            management.write_machine_checked(machine, &change, Disown::Everything).await.map(drop)
        }
        other => other,
    }
}
