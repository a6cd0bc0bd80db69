//! `NodeLabelBudget`. The doc comments here are what `kubectl explain` prints.

mod max_nodes;
mod status;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::max_nodes::MaxNodes;
pub use self::status::{BudgetCounts, BudgetShare, BudgetStatus, ClusterUnderWay};
use crate::{GroupKind, KeyPattern, Name, Selector};

/// Which disruptive changes the budget holds, and how fast it lets them go. Every field is optional.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "addons.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "NodeLabelBudget",
    root = "NodeLabelBudget",
    doc = "NodeLabelBudget lets disruptive changes of labels, annotations and taints reach a few Nodes at a time, and stops one that breaks them.",
    namespaced,
    shortname = "nlb",
    category = "cluster-api",
    status = "BudgetStatus",
    label("clusterctl.cluster.x-k8s.io/move", ""),
    printcolumn = r#"{"name":"Paused","type":"boolean","jsonPath":".spec.paused"}"#,
    printcolumn = r#"{"name":"Max nodes","type":"string","jsonPath":".spec.maxNodes"}"#,
    printcolumn = r#"{"name":"Nodes","type":"integer","jsonPath":".status.nodes"}"#,
    printcolumn = r#"{"name":"Held","type":"integer","jsonPath":".status.nodesHeld"}"#,
    printcolumn = r#"{"name":"Changing","type":"integer","jsonPath":".status.nodesChanging"}"#,
    printcolumn = r#"{"name":"Unhealthy","type":"integer","jsonPath":".status.nodesUnhealthy"}"#,
    printcolumn = r#"{"name":"Under way","type":"integer","jsonPath":".status.clustersUnderWay"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Holding\")].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Holding\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BudgetSpec {
    /// Selects Clusters by their labels. Empty selects all in the budget's namespace, or in every namespace if
    /// the budget is in the controller's global policy namespace.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub cluster_selector: Selector,
    /// Selects groups by their own labels, not their template's. Empty selects all.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub group_selector: Selector,
    /// Selects groups by their object's name or their nodegroup name. Empty selects all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(min = 1, max = 253)))]
    pub group_names: Vec<Name>,
    /// The kinds of group to select. MachineSet means one with no MachineDeployment.
    #[serde(default = "all_kinds")]
    #[schemars(length(min = 1, max = 4), extend("x-kubernetes-list-type" = "set"))]
    pub group_kinds: Vec<GroupKind>,
    /// The keys of the labels, annotations and taints to hold. Each is an exact key, domain/* or *.domain/*
    /// (subdomains only). Empty holds all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub keys: Vec<KeyPattern>,
    /// How long a disruptive change waits before its first Node. One that is undone meanwhile touches none.
    #[serde(default)]
    #[schemars(range(min = 0, max = 604_800))]
    pub delay_seconds: u32,
    /// How many Nodes of one Cluster may change in an interval, less those that are unhealthy: a number, or a
    /// share of the selected Nodes such as "10%", rounded up.
    #[serde(default)]
    pub max_nodes: MaxNodes,
    /// How long a changed Node counts against maxNodes. Make it longer than a broken Node takes to show it.
    #[serde(default = "default_interval")]
    #[schemars(range(min = 1, max = 604_800))]
    pub interval_seconds: u32,
    /// How many Clusters may have a change under way. They go in the order of their names. Unset is no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i32::MAX))]
    pub max_clusters: Option<u32>,
    /// The labels that a Node must have, besides being Ready, to count as healthy.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub healthy: Selector,
    /// Holds every disruptive change: a change freeze, or the emergency stop.
    #[serde(default)]
    pub paused: bool,
}

fn all_kinds() -> Vec<GroupKind> {
    vec![GroupKind::MachineDeployment, GroupKind::MachinePool, GroupKind::MachineSet, GroupKind::ControlPlane]
}

fn default_interval() -> u32 {
    30
}

impl Default for BudgetSpec {
    fn default() -> Self {
        Self {
            cluster_selector: Selector::default(),
            group_selector: Selector::default(),
            group_names: Vec::new(),
            group_kinds: all_kinds(),
            keys: Vec::new(),
            delay_seconds: 0,
            max_nodes: MaxNodes::default(),
            interval_seconds: default_interval(),
            max_clusters: None,
            healthy: Selector::default(),
            paused: false,
        }
    }
}
