//! What goes into the engine, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_access::{Failure, NodeEvent, Watched};
use capi_label_sync_api::budget::{BudgetCounts, BudgetStatus};
use capi_label_sync_api::policy::PolicyStatus;
use capi_label_sync_api::report::{NodeLabelReport, PolicyCrd};
use capi_label_sync_api::view::{Budget, Machine, Meta, Node, Policy, Report};
use capi_label_sync_api::{GroupId, LabelKey, Name, Namespace, ResourceVersion};
use capi_label_sync_plan::budget::BudgetId;
use capi_label_sync_plan::{GroupPlan, HintWrite, Kind, MachineChange, NodeChange, Object, Precondition};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use super::ids::{ClusterKey, Epoch, GroupKey, MemberId};

/// One watch of the management cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    /// A kind, in one namespace or in all.
    Objects(Kind, Option<Namespace>),
    /// In one namespace or in all.
    Budgets(Option<Namespace>),
    Reports,
    Secrets,
    PolicyCrd,
}

#[derive(Debug)]
pub enum Input {
    Object(Kind, Option<Namespace>, Watched<Object>),
    Budget(Option<Namespace>, Watched<Budget>),
    /// Their CRD is installed, and they may not be listed.
    BudgetsForbidden(Option<Namespace>),
    Report(Watched<Report>),
    Secret(Watched<()>),
    PolicyCrd(PolicyCrd),
    /// Whether the CRD of reports is installed. It is taken to be until this says otherwise.
    ReportsServed(bool),
    Node(ClusterKey, Epoch, NodeEvent),
    /// The watch that was down has caught up, with no list.
    NodesResumed(ClusterKey, Epoch),
    Done(ClusterKey, Epoch, Done),
    PolicyStatusWritten(Namespace, Name, Result<Policy, Failure>),
    BudgetStatusWritten(Meta, Result<Budget, Failure>),
}

impl Input {
    /// The watch of the management cluster whose list this completes.
    pub fn ends_list(&self) -> Option<Feed> {
        match self {
            Self::Object(kind, namespace, Watched::Listed) => {
                Some(Feed::Objects(kind.clone(), namespace.clone()))
            }
            Self::Budget(namespace, Watched::Listed) | Self::BudgetsForbidden(namespace) => {
                Some(Feed::Budgets(namespace.clone()))
            }
            Self::Report(Watched::Listed) => Some(Feed::Reports),
            Self::Secret(Watched::Listed) => Some(Feed::Secrets),
            Self::PolicyCrd(_) => Some(Feed::PolicyCrd),
            _ => None,
        }
    }
}

/// How a write to a Machine makes sure that the Machine is as it was planned from.
#[derive(Debug, PartialEq, Eq)]
pub enum Manner {
    /// By its resourceVersion, in one request.
    Versioned,
    /// By a live read and tests of its metadata. Only this can give up the claim to labels that stay.
    Checked { disown: Vec<LabelKey> },
}

/// How much of a Node the answer to its write has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Whole,
    /// Its watch is about to bring the rest.
    Metadata,
}

/// A request for one Cluster. Each is answered by the `Done` of the same name.
#[derive(Debug)]
pub enum Request {
    WriteMachine {
        member: MemberId,
        machine: Box<Machine>,
        change: MachineChange,
        manner: Manner,
    },
    WriteNode {
        member: MemberId,
        node: Node,
        change: NodeChange,
        precondition: Option<Precondition>,
        reply: Reply,
    },
    ReadMachine {
        member: MemberId,
        name: Name,
    },
    Confirm {
        group: GroupKey,
        plan: Arc<GroupPlan>,
        asked: Timestamp,
    },
    WriteReport {
        group: GroupId,
        report: Box<NodeLabelReport>,
    },
    WriteHints {
        group: GroupKey,
        kind: Kind,
        object: Box<Meta>,
        write: HintWrite,
    },
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "an input is larger still")]
pub enum Done {
    WriteMachine(MemberId, Result<Machine, Failure>),
    WriteNode(MemberId, Reply, Result<Node, Failure>),
    ReadMachine(MemberId, Result<Machine, Failure>),
    /// Whether the live objects were the ones planned from.
    Confirm(GroupKey, Result<bool, Failure>),
    WriteReport(GroupId, Result<Report, Failure>),
    WriteHints(GroupKey, Result<ResourceVersion, Failure>),
}

#[derive(Debug)]
pub enum Action {
    Request(ClusterKey, Epoch, Request),
    /// Starts a Cluster's link, in place of any that it has.
    Connect(ClusterKey, Epoch),
    Disconnect(ClusterKey),
    /// Starts watching a kind of control plane.
    Watch(Kind),
    Unwatch(Kind),
    DeleteReport(Meta),
    WritePolicyStatus(Meta, PolicyStatus),
    WriteBudgetStatus(Meta, BudgetStatus),
    Event(Box<Event>),
    Gauges(ClusterKey, ClusterGauges),
    /// `None` forgets the budget.
    BudgetGauges(BudgetId, Option<BudgetGauges>),
    /// The budget let this many Nodes go.
    Admitted(BudgetId, usize),
    /// One Node got an edit after this long.
    Synced(Duration),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterGauges {
    pub out_of_sync: u32,
    pub gated: u32,
    pub reachable: bool,
    /// By any budget.
    pub held: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetGauges {
    pub counts: BudgetCounts,
    pub under_way: usize,
    pub halted: bool,
}
