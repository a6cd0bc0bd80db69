//! What a plan says: the next step, and how the member stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::{LabelKey, LabelValue, Name, TaintId};
use jiff::Timestamp;

use crate::budget::Held;
use crate::group::{HintKey, Offers};
use crate::{Class, Edit, GroupPlan, Issue, MachineChange, NodeChange, Source};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "independent requests to the caller")]
pub struct Plan {
    /// The next write to the Machine.
    pub machine: Option<MachineChange>,
    /// What that write changes.
    pub machine_edits: Vec<Edit>,
    /// The next write to the Node. It relies only on what is stored already.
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
    /// Something is to be removed, which needs [`Context::may_remove`](crate::Context::may_remove).
    pub removes: bool,
    /// The Node write could undo core's work if the Machine is out of date.
    pub overrides_core: bool,
    /// The Machine write only shortens the record, so others may go first.
    pub only_tidies: bool,
    /// The reboot still has taints to put on the Node.
    pub reboot_pending: bool,
    /// The restart taints that the Node write lifts because their hold ran out.
    pub expired: Vec<TaintId>,
    /// The part of the Node write that may go without a precondition: taking away a label, or its old
    /// value, on the authority of the record or of `prune`. A kubelet that never stops editing its Node
    /// can't put these off.
    pub unconditional: NodeChange,
    /// The labels whose claim the Machine write gives up, though they stay.
    #[doc(hidden)]
    pub disowned: Vec<LabelKey>,
    /// The edits that are still needed though they were denied.
    #[doc(hidden)]
    pub denied: Vec<Edit>,
    /// Why the member keeps keys of its own from a policy that is not here.
    #[doc(hidden)]
    pub awaited_policy: Option<Issue>,
    /// The edits that wait for a budget.
    #[doc(hidden)]
    pub held: Vec<Held>,
    /// The leads that the Node is to take, and those that it has taken and its Machine has yet to follow.
    #[doc(hidden)]
    pub leads: Vec<(Lead, Entry)>,
    /// Those of `leads` that have yet to be stored, or to be tried on a Machine.
    #[doc(hidden)]
    pub awaited_leads: Vec<Lead>,
    /// The stored record with the keys that the Node has ahead of its Machine, if there are any.
    pub(crate) whole_record: Option<Box<Record>>,
    /// Those that are past their budgets, and not on the Node yet.
    pub(crate) passing: Vec<Held>,
    /// A label that we look after is one thing on the Node and another on the Machine.
    pub(crate) sides_differ: bool,
    /// What the member was offered, unless that is what its group is.
    pub(crate) offers: Option<Arc<Offers>>,
}

impl Plan {
    pub(crate) fn offers<'a>(&'a self, group: &'a GroupPlan) -> &'a Offers {
        self.offers.as_deref().unwrap_or(&group.offers)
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

/// What a report needs to know of one member.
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
    /// The Node's name, if it has a stray.
    pub(crate) node_with_strays: Option<Name>,
    /// What the autoscaler's hints list that nothing here gives, and that the Node has from someone else.
    /// `None` when there is no Node to look at, or no such entry.
    pub(crate) hinted: Option<Vec<HintKey>>,
}

impl Outcome {
    pub fn obstacle(&self) -> Option<&Issue> {
        self.issues.iter().find(|issue| issue.class() == Class::Obstacle)
    }

    #[doc(hidden)]
    pub fn has_near_miss(&self) -> bool {
        self.issues.iter().any(|issue| matches!(issue, Issue::ProviderIdMismatch { .. }))
    }

    /// Adds what only the caller knows, such as a failed write.
    pub fn add(&mut self, issue: Issue) {
        if let Err(at) = self.issues.binary_search(&issue) {
            self.issues.insert(at, issue);
        }
    }
}
