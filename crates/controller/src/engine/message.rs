//! What goes into the engine, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_access::{Failure, NodeEvent, Watched};
use capi_label_sync_api::policy::PolicyStatus;
use capi_label_sync_api::report::NodeLabelReport;
use capi_label_sync_api::view::{Machine, Meta, Node, Policy, Report};
use capi_label_sync_api::{GroupId, Name, Namespace, ProviderId, TaintId};
use capi_label_sync_plan::{GroupPlan, Kind, MachineChange, NodeChange, Object};
use k8s_openapi::api::core::v1::Event;

use crate::metrics::ClusterGauges;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClusterKey {
    pub namespace: Namespace,
    pub name: Name,
}

impl ClusterKey {
    pub(crate) fn new(namespace: &Namespace, name: &Name) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }
}

impl std::fmt::Display for ClusterKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A Machine, or an instance of a pool that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Member {
    Machine(Name),
    Instance(ProviderId),
}

impl Member {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Machine(name) => name.as_str(),
            Self::Instance(id) => id.as_str(),
        }
    }
}

/// A group, or with `None` a Cluster's Machines that are in no group.
pub(crate) type GroupKey = Option<GroupId>;

/// Tells a Cluster's state, or its link, from an earlier one of the same name whose results may still arrive.
pub(crate) type Epoch = u64;

/// One watch of the management cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feed {
    /// A kind, in one namespace or in all.
    Objects(Kind, Option<Namespace>),
    Reports,
    Secrets,
}

#[derive(Debug)]
pub(crate) enum Input {
    Object(Kind, Option<Namespace>, Watched<Object>),
    Report(Watched<Report>),
    Secret(Watched<()>),
    Node(ClusterKey, Epoch, NodeEvent),
    Done(ClusterKey, Epoch, Done),
    PolicyStatusWritten(Namespace, Name, Result<Policy, Failure>),
}

/// A request for one Cluster. Each is answered by the `Done` of the same name.
#[derive(Debug)]
pub(crate) enum Request {
    WriteMachine { member: Member, machine: Meta, change: MachineChange },
    WriteNode { member: Member, node: Node, change: NodeChange, conditional: bool },
    ReadMachine { member: Member, name: Name },
    Confirm { group: GroupKey, plan: Arc<GroupPlan> },
    WriteReport { group: GroupId, report: Box<NodeLabelReport> },
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "an input is larger still")]
pub(crate) enum Done {
    WriteMachine(Member, Result<Machine, Failure>),
    WriteNode(Member, Result<Node, Failure>),
    ReadMachine(Member, Result<Machine, Failure>),
    /// Whether the live objects were the ones planned from.
    Confirm(GroupKey, Result<bool, Failure>),
    WriteReport(GroupId, Result<Report, Failure>),
}

#[derive(Debug)]
pub(crate) enum Action {
    Request(ClusterKey, Epoch, Request),
    /// Starts a Cluster's link, in place of any that it has.
    Connect(ClusterKey, Epoch),
    Disconnect(ClusterKey),
    /// Starts watching a kind of control plane.
    Watch(Kind),
    Unwatch(Kind),
    DeleteReport(Meta),
    WritePolicyStatus(Meta, PolicyStatus),
    Event(Box<Event>),
    Gauges(ClusterKey, ClusterGauges),
    /// One Node got an edit after this long.
    Synced(Duration),
}

/// The restart taints lifted since the last Event, and from how many Nodes.
pub(crate) type Expired = std::collections::BTreeMap<TaintId, u32>;
