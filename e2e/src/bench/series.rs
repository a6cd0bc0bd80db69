//! The ways of labelling a group's Nodes that are compared.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// For the series `core-raised`, and to make the fleet quickly.
pub(super) const RAISED: [&str; 4] = [
    "--kube-api-qps=2000",
    "--kube-api-burst=4000",
    "--clustercache-client-qps=2000",
    "--clustercache-client-burst=4000",
];

/// In the order of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Series {
    /// Core alone at its defaults, with a template label
    Core,
    /// The same with its rate limits raised
    CoreRaised,
    /// A group label in a default domain
    Group,
    /// A policy label in another domain
    Policy,
    /// A template label, with the controller beside core
    Template,
    /// A bare client that sends merge patches
    Floor,
    /// The floor with server-side apply on the Machine, which is how the controller claims a key
    FloorApply,
}

impl Series {
    pub const USUAL: [Self; 6] =
        [Self::Core, Self::CoreRaised, Self::Group, Self::Policy, Self::Template, Self::Floor];
    pub const OURS: [Self; 3] = [Self::Group, Self::Template, Self::Policy];

    pub fn title(self) -> &'static str {
        match self {
            Self::Core => "Core, defaults: template label",
            Self::CoreRaised => "Core, limits raised: template label",
            Self::Group => "capi-label-sync: group label",
            Self::Policy => "capi-label-sync: policy label",
            Self::Template => "capi-label-sync: template label",
            Self::Floor => "Floor: bare client",
            Self::FloorApply => "Floor, with server-side apply",
        }
    }

    /// Whether its key is in a default domain, so that core copies it to Nodes.
    pub fn involves_core(self) -> bool {
        !matches!(self, Self::Policy | Self::Floor | Self::FloorApply)
    }

    /// A key that no Node has had, and so one that is not in core's list.
    pub fn new_key(self) -> String {
        let domain = if self.involves_core() { "node.cluster.x-k8s.io" } else { "example.com" };
        format!("{domain}/{self}-{:08x}", fastrand::u32(..))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Operation {
    Add,
    Change,
    Remove,
}

impl Operation {
    pub const ALL: [Self; 3] = [Self::Add, Self::Change, Self::Remove];

    /// The label's value before and after.
    pub fn values(self) -> (Option<&'static str>, Option<&'static str>) {
        match self {
            Self::Add => (None, Some("silver")),
            Self::Change => (Some("silver"), Some("gold")),
            Self::Remove => (Some("gold"), None),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "add",
            Self::Change => "change",
            Self::Remove => "remove",
        })
    }
}
