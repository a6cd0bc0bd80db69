//! What a report says of the budgets over its group.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{KeyPattern, Name, Namespace};

/// How many budgets a report names.
pub const MAX_REPORTED_BUDGETS: usize = 64;

/// A budget that covers the group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportedBudget {
    /// The budget's namespace.
    pub namespace: Namespace,
    /// The budget's name.
    pub name: Name,
    /// What it does to a disruptive change, for readers who may not read it.
    pub terms: String,
    /// The keys that it holds. Empty holds all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub keys: Vec<KeyPattern>,
    /// It lets no disruptive change go.
    pub stopped: bool,
    /// The Cluster has a change under way. A move drops the budget's own status, and keeps this.
    pub under_way: bool,
    /// A digest of its selectors. While they stay the same, relabelling doesn't take a change out of its hold.
    pub selection: String,
}
