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

/// A build of the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Build {
    Ours,
    Baseline,
}

impl Build {
    pub fn title(self) -> &'static str {
        match self {
            Self::Ours => "capi-label-sync",
            Self::Baseline => "Baseline",
        }
    }
}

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
    /// The group label, by the build that --baseline names
    BaselineGroup,
    /// The policy label, by the build that --baseline names
    BaselinePolicy,
    /// A bare client that patches Nodes alone
    FloorNodes,
    /// A bare client that patches each Machine and then its Node
    Floor,
    /// The floor with server-side apply on the Machine, which is how the controller claims a key
    FloorApply,
}

impl Series {
    pub const USUAL: [Self; 7] = [
        Self::Core,
        Self::CoreRaised,
        Self::Group,
        Self::Policy,
        Self::Template,
        Self::FloorNodes,
        Self::Floor,
    ];
    /// The order within a round. Those of one build are together, so that it starts once.
    pub const TURNS: [Self; 9] = [
        Self::Core,
        Self::FloorNodes,
        Self::Floor,
        Self::FloorApply,
        Self::BaselinePolicy,
        Self::BaselineGroup,
        Self::Policy,
        Self::Group,
        Self::Template,
    ];
    pub const OURS: [Self; 3] = [Self::Group, Self::Template, Self::Policy];

    pub fn title(self) -> &'static str {
        match self {
            Self::Core => "Core, defaults: template label",
            Self::CoreRaised => "Core, limits raised: template label",
            Self::Group => "capi-label-sync: group label",
            Self::Policy => "capi-label-sync: policy label",
            Self::Template => "capi-label-sync: template label",
            Self::BaselineGroup => "Baseline: group label",
            Self::BaselinePolicy => "Baseline: policy label",
            Self::FloorNodes => "Floor: Nodes alone",
            Self::Floor => "Floor: Machines and Nodes",
            Self::FloorApply => "Floor, with server-side apply",
        }
    }

    /// Whether its key is in a default domain, so that core copies it to Nodes.
    pub fn involves_core(self) -> bool {
        matches!(self, Self::Core | Self::CoreRaised | Self::Group | Self::BaselineGroup | Self::Template)
    }

    /// The controller that runs meanwhile.
    pub fn build(self) -> Option<Build> {
        match self {
            Self::Group | Self::Policy | Self::Template => Some(Build::Ours),
            Self::BaselineGroup | Self::BaselinePolicy => Some(Build::Baseline),
            Self::Core | Self::CoreRaised | Self::FloorNodes | Self::Floor | Self::FloorApply => None,
        }
    }

    /// The same edits, followed by the baseline.
    pub fn baseline(self) -> Option<Self> {
        match self {
            Self::Group => Some(Self::BaselineGroup),
            Self::Policy => Some(Self::BaselinePolicy),
            _ => None,
        }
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
