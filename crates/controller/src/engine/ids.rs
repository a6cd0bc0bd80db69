//! The names that the engine knows things by.

use std::fmt;

use capi_label_sync_api::{GroupId, GroupKind, Name, Namespace, ProviderId};
use capi_label_sync_plan::budget::ClusterId;
use capi_label_sync_plan::{GroupPlan, Membership};

use crate::settings::short_hash;

pub type ObjectKey = (Namespace, Name);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterKey {
    namespace: Namespace,
    name: Name,
}

impl ClusterKey {
    pub fn new(namespace: &Namespace, name: &Name) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }

    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    pub fn name(&self) -> &Name {
        &self.name
    }
}

impl From<&ClusterKey> for ClusterId {
    fn from(key: &ClusterKey) -> Self {
        Self::new(&key.namespace, &key.name)
    }
}

impl fmt::Display for ClusterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Names a [`Member`](capi_label_sync_plan::Member) within its Cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemberId {
    Machine(Name),
    Instance(ProviderId),
}

impl MemberId {
    pub fn name(&self) -> &str {
        match self {
            Self::Machine(name) => name.as_str(),
            Self::Instance(id) => id.as_str(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupKey {
    /// A Cluster's Machines that are in no group.
    Ungrouped,
    Group(GroupId),
}

impl GroupKey {
    pub fn of_plan(plan: &GroupPlan) -> Self {
        plan.id().cloned().map_or(Self::Ungrouped, Self::Group)
    }

    /// `None` for a member whose owner is unknown.
    pub fn of_membership(membership: &Membership) -> Option<Self> {
        match membership {
            Membership::Group(id) => Some(Self::Group(id.clone())),
            Membership::Ungrouped => Some(Self::Ungrouped),
            Membership::Unknown => None,
        }
    }

    pub fn id(&self) -> Option<&GroupId> {
        match self {
            Self::Group(id) => Some(id),
            Self::Ungrouped => None,
        }
    }
}

/// Tells a Cluster's state, or its link, from an earlier one of the same name whose results may still arrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(u64);

impl Epoch {
    /// Moves on, and returns an epoch that has not been given out before.
    pub fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// The name of a group's NodeLabelReport.
pub fn report_name(id: &GroupId) -> Name {
    let prefix = match id.kind {
        GroupKind::MachineDeployment => "md",
        GroupKind::MachinePool => "mp",
        GroupKind::MachineSet => "ms",
        GroupKind::ControlPlane => "cp",
    };
    let name = format!("{prefix}-{}", id.name);
    if name.len() > 253
        && let Some(start) = name.get(..240)
    {
        return format!("{start}{}", short_hash(&name)).as_str().into();
    }
    name.as_str().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_differ_only_at_the_end_get_reports_of_their_own() {
        let of = |name: &str| report_name(&GroupId::new(GroupKind::MachinePool, &name.into()));
        assert_eq!(of("gpu").as_str(), "mp-gpu");
        let [first, second] = ["a", "b"].map(|end| of(&("x".repeat(252) + end)));
        assert_ne!(first, second);
        assert_eq!(first.as_str().len(), 250);
    }
}
