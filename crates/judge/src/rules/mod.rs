//! For each sort of group, which of its changes replace Machines and which go in place.

pub mod control_plane;
pub mod deployment;
pub mod provider;
mod replicas;
mod schedule;

pub use self::schedule::History;
use crate::{
    group::{Group, Sort},
    report::Entry,
    sides::Sides,
};

/// Lists the changes of the group's own fields.
pub fn judge(groups: Sides<&Group>, history: &History, entry: &mut Entry) {
    match groups.new.sort {
        Sort::Deployment | Sort::Set => deployment::judge(groups, history, entry),
        Sort::Kubeadm => control_plane::judge(groups, history, entry),
        Sort::Pool | Sort::OtherControlPlane => provider::judge(groups, entry),
    }
}
