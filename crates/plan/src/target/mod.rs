//! The plan for one Machine and its Node, or for one Node of a pool without Machines.
//!
//! `decide` says what should become of each label. `machine` and `labels` turn that into the next write to
//! each side, and `extras` does the same for annotations and taints. Every Node edit passes through `Draft`,
//! which holds it back or lets it go.

mod decide;
mod draft;
mod extras;
mod labels;
mod machine;
mod room;

use std::collections::BTreeMap;

use capi_label_sync_api::record::{PolicyRef, Record, RecordError};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{LabelKey, LabelValue, ProviderId, TaintId};
use draft::Draft;
use jiff::Timestamp;

use crate::{
    Class, Contests, Edit, GroupPlan, HeadStart, Issue, LabelClock, MachineChange, NodeChange, NodeLookup,
    Source, digest,
};

/// How many keys that only the Node names, in its labels or in core's list, one plan takes on. A kubelet
/// chooses how many there are.
const MAX_KEYS_FROM_NODE: usize = 100;

#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Machine(&'a Machine),
    /// An instance of a MachinePool that has no Machine.
    Instance(&'a ProviderId),
}

impl<'a> Subject<'a> {
    pub fn machine(self) -> Option<&'a Machine> {
        match self {
            Self::Machine(machine) => Some(machine),
            Self::Instance(_) => None,
        }
    }

    pub fn provider_id(self) -> Option<&'a ProviderId> {
        match self {
            Self::Machine(machine) => machine.provider_id.as_ref(),
            Self::Instance(id) => Some(id),
        }
    }

    /// The Machine's name or the instance's providerID. Neither comes from the workload cluster.
    pub fn name(self) -> &'a str {
        match self {
            Self::Machine(machine) => machine.meta.name.as_str(),
            Self::Instance(id) => id.as_str(),
        }
    }
}

/// The time, and what the caller remembers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    pub now: Timestamp,
    pub head_start: HeadStart,
    /// When the Machine's labels last changed. `None` is long ago.
    pub machine_clock: Option<&'a LabelClock>,
    /// When the group's template labels last changed. `None` is long ago.
    pub template_clock: Option<&'a LabelClock>,
    pub contests: &'a Contests,
    /// The group and its policies were read live after a removal was first planned.
    pub may_remove: bool,
    /// When the Node's boot ID was seen to change, until that reboot has been dealt with.
    pub rebooted: Option<Timestamp>,
    /// The record on the report, for an instance.
    pub pool_record: Result<&'a Record, RecordError>,
}

static NO_CONTESTS: Contests = Contests::new();
static NO_RECORD: std::sync::LazyLock<Record> = std::sync::LazyLock::new(Record::default);

impl<'a> Context<'a> {
    /// For a caller that has just read everything live and remembers nothing.
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            head_start: HeadStart::default(),
            machine_clock: None,
            template_clock: None,
            contests: &NO_CONTESTS,
            may_remove: true,
            rebooted: None,
            pool_record: Ok(&NO_RECORD),
        }
    }

    /// A Machine's own record, or with `None` the pool's.
    pub(crate) fn record_of(&self, machine: Option<&'a Machine>) -> Result<&'a Record, RecordError> {
        machine.map_or(self.pool_record, |machine| machine.record.as_ref().map_err(|cause| *cause))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "independent requests to the caller")]
pub struct Plan {
    /// The next write to the Machine.
    pub machine: Option<MachineChange>,
    /// What that write changes.
    pub machine_edits: Vec<Edit>,
    /// The next write to the Node. It relies only on what the Machine has already.
    pub node: Option<NodeChange>,
    /// All that the Node is still to get or lose, including what has to wait.
    pub goal: Vec<Edit>,
    /// What the record should be. A pool's is the union of its instances'.
    pub record: Record,
    /// Each label that a source wants, or that is on its way out.
    pub labels: BTreeMap<LabelKey, Verdict>,
    pub outcome: Outcome,
    /// When to plan again even if nothing changes.
    pub wake_at: Option<Timestamp>,
    /// Something is to be removed, which needs [`Context::may_remove`].
    pub removes: bool,
    /// The Node write could undo core's work if the Machine is out of date.
    pub overrides_core: bool,
    /// The Machine write only shortens the record, so others may go first.
    pub only_tidies: bool,
    /// The reboot still has taints to put on the Node.
    pub reboot_pending: bool,
    /// The restart taints that the Node write lifts because their hold ran out.
    pub expired: Vec<TaintId>,
    /// The part of the Node write that may go without a resourceVersion: taking away a label, or its old
    /// value, on the authority of the record or of `prune`. A kubelet that never stops editing its Node
    /// can't put these off.
    pub unconditional: NodeChange,
}

impl Plan {
    /// The part of the Node write that fits even when a kubelet has filled its Node's annotations.
    pub fn needing_no_room(&self) -> NodeChange {
        let fits = |edit: &&Edit| match edit {
            Edit::Annotation(_, Some(_)) | Edit::Listed(_, true) => false,
            // With neither the record nor core's list, nothing would ever remove it.
            Edit::Label(key, Some(_)) => self.record.labels.contains_key(key),
            Edit::Untaint(id) => *id != TaintId::gate(),
            _ => true,
        };
        NodeChange {
            edits: self.node.iter().flat_map(|change| &change.edits).filter(fits).cloned().collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// `None` when no source has it any more.
    pub source: Option<Source>,
    /// What the Node should end up with. `None` when it is leaving, refused or held back.
    pub value: Option<LabelValue>,
}

/// What a report needs to know of one subject.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// False when there is known to be no Node.
    pub has_node: bool,
    /// The Node has its labels, annotations and taints.
    pub in_sync: bool,
    pub gated: bool,
    /// Sorted, so the first obstacle is the one to tell.
    pub issues: Vec<Issue>,
    pub outdated_fields: Vec<capi_label_sync_template::Field>,
    pub(crate) digest: u64,
}

impl Outcome {
    pub fn obstacle(&self) -> Option<&Issue> {
        self.issues.iter().find(|issue| issue.class() == Class::Obstacle)
    }

    /// Adds what only the caller knows, such as a failed write.
    pub fn add(&mut self, issue: Issue) {
        if let Err(at) = self.issues.binary_search(&issue) {
            self.issues.insert(at, issue);
        }
    }
}

/// What the steps share.
#[derive(Clone, Copy)]
struct Scene<'a> {
    group: &'a GroupPlan,
    machine: Option<&'a Machine>,
    node: NodeLookup<'a>,
    /// The record as it is stored.
    record: &'a Record,
    context: &'a Context<'a>,
}

impl Scene<'_> {
    fn on_machine(&self, key: &LabelKey) -> Option<&LabelValue> {
        self.machine?.meta.labels.get(key)
    }

    fn is_control_plane(&self) -> bool {
        let is_labelled = self.on_machine(&capi_label_sync_api::names::CONTROL_PLANE).is_some();
        self.group.is_control_plane() || (self.group.id().is_none() && is_labelled)
    }

    fn is_stranded(&self) -> bool {
        self.machine
            .is_some_and(|m| self.group.set_of(m).is_some_and(|set| !set.selector.matches(&m.meta.labels)))
    }
}

/// The next safe writes for one subject, and why the rest waits.
pub fn plan(group: &GroupPlan, subject: Subject<'_>, node: NodeLookup<'_>, context: &Context<'_>) -> Plan {
    let machine = subject.machine();
    let record = context.record_of(machine);
    let mut draft = Draft::new(context);
    if let Ok(record) = record {
        let scene = Scene { group, machine, node, record, context };
        let decisions = decide::labels(&scene, &mut draft);
        extras::plan(&scene, &mut draft);
        labels::plan(&scene, &decisions, &mut draft);
        machine::plan(&scene, &decisions, &mut draft);
        if scene.is_stranded() {
            draft.note(Issue::Stranded);
        }
        draft.plan.labels = decisions.into_iter().map(|(key, decision)| (key, decision.verdict())).collect();
    }
    for (kind, namespace, name) in group.inputs.unreadable.iter().cloned() {
        draft.hold_gate(Issue::UnreadableInput { kind, namespace, name });
    }
    match node {
        NodeLookup::Unknown(fault) => draft.incomplete(Issue::Unreachable(fault.clone())),
        NodeLookup::Ambiguous => draft.incomplete(Issue::AmbiguousProviderId),
        NodeLookup::Found(_) | NodeLookup::Absent => {}
    }
    if let Err(cause) = record {
        draft.incomplete(Issue::UnreadableRecord(cause));
    }
    let mut plan = draft.finish(node.node());
    let paused = group.paused_for(machine);
    if paused.is_some() || group.is_frozen() {
        let Plan { goal, labels, outcome, reboot_pending, .. } = plan;
        let record = record.cloned().unwrap_or_default();
        plan = Plan { goal, record, labels, outcome, reboot_pending, ..Plan::default() };
        plan.outcome.issues.retain(|issue| !matches!(issue, Issue::Syncing | Issue::HeadStart));
    }
    if let Some(paused) = paused {
        plan.outcome.add(Issue::Paused(paused));
    }
    plan.outcome.has_node = !matches!(node, NodeLookup::Absent);
    if let Some(machine) = machine {
        plan.outcome.outdated_fields = group.outdated_fields(machine).to_vec();
        plan.outcome.digest = digest::of_machine(machine);
    }
    plan
}

/// The dry-run policies that would change this Node if they were real.
pub fn would_change(
    group: &GroupPlan,
    subject: Subject<'_>,
    node: NodeLookup<'_>,
    context: &Context<'_>,
    real: &Plan,
) -> Vec<PolicyRef> {
    let differs =
        |trial| plan(trial, subject, node, context).goal.iter().any(|edit| !real.goal.contains(edit));
    group.trials.iter().filter(|(_, trial)| differs(trial)).map(|(policy, _)| policy.clone()).collect()
}
