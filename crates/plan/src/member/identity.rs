//! What a member is, and whose.

use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{GroupId, ProviderId};

/// What a plan is made for. It has at most one Node.
#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    Machine(&'a Machine),
    /// An instance of a MachinePool that has no Machine.
    Instance(&'a ProviderId),
}

impl<'a> Member<'a> {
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    Group(GroupId),
    Ungrouped,
    /// It has an owner that is missing, unreadable or not seen yet. Nothing is written.
    Unknown,
}
