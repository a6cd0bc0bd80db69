//! The management cluster's objects that the rules read, and their kinds.

use std::fmt;

use capi_label_sync_api::Name;
use capi_label_sync_api::view::{Cluster, Group, HealthCheck, Machine, Meta, Policy};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Cluster,
    MachineDeployment,
    MachineSet,
    MachinePool,
    ControlPlane { api_group: Name, kind: Name },
    MachineHealthCheck,
    NodeLabelPolicy,
    Machine,
}

impl Kind {
    /// Every kind that a plan reads but the control planes, which
    /// [`Inventory::control_plane_kinds`](crate::Inventory::control_plane_kinds) names.
    pub const FIXED: &[Self] = &[
        Self::Cluster,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::MachinePool,
        Self::MachineHealthCheck,
        Self::NodeLabelPolicy,
        Self::Machine,
    ];

    pub fn control_plane(api_group: &str, kind: &str) -> Self {
        Self::ControlPlane { api_group: api_group.into(), kind: kind.into() }
    }

    pub(crate) fn of_control_plane(object: &Group) -> Self {
        Self::control_plane(object.api_version.split('/').next().unwrap_or_default(), &object.kind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ControlPlane { kind, .. } => kind.fmt(f),
            other => write!(f, "{other:?}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Cluster(Cluster),
    MachineDeployment(Group),
    MachineSet(Group),
    MachinePool(Group),
    ControlPlane(Group),
    MachineHealthCheck(HealthCheck),
    NodeLabelPolicy(Policy),
    Machine(Machine),
}

impl Object {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Cluster(_) => Kind::Cluster,
            Self::MachineDeployment(_) => Kind::MachineDeployment,
            Self::MachineSet(_) => Kind::MachineSet,
            Self::MachinePool(_) => Kind::MachinePool,
            Self::ControlPlane(group) => Kind::of_control_plane(group),
            Self::MachineHealthCheck(_) => Kind::MachineHealthCheck,
            Self::NodeLabelPolicy(_) => Kind::NodeLabelPolicy,
            Self::Machine(_) => Kind::Machine,
        }
    }

    pub fn meta(&self) -> &Meta {
        match self {
            Self::Cluster(Cluster { meta, .. })
            | Self::MachineDeployment(Group { meta, .. })
            | Self::MachineSet(Group { meta, .. })
            | Self::MachinePool(Group { meta, .. })
            | Self::ControlPlane(Group { meta, .. })
            | Self::MachineHealthCheck(HealthCheck { meta, .. })
            | Self::NodeLabelPolicy(Policy { meta, .. })
            | Self::Machine(Machine { meta, .. }) => meta,
        }
    }
}
