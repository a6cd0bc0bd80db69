//! The names of budgets, and of the Clusters that take turns under them.

use std::fmt;

use capi_label_sync_api::budget::ClusterUnderWay;
use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::{Name, Namespace};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BudgetId {
    pub namespace: Namespace,
    pub name: Name,
}

impl BudgetId {
    pub fn new(namespace: &Namespace, name: &Name) -> Self {
        Self { namespace: namespace.clone(), name: name.clone() }
    }

    /// Stands for the budgets that can't be listed. No object has this name.
    pub(super) fn unlisted() -> Self {
        Self { namespace: "*".into(), name: "*".into() }
    }

    pub fn in_words(&self) -> String {
        if *self == Self::unlisted() {
            "any budget there may be".to_owned()
        } else {
            format!("budget {self}")
        }
    }
}

impl From<&ReportedBudget> for BudgetId {
    fn from(reported: &ReportedBudget) -> Self {
        Self::new(&reported.namespace, &reported.name)
    }
}

impl fmt::Display for BudgetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Sorts in the order in which Clusters take their turns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterId {
    pub name: Name,
    pub namespace: Namespace,
}

impl ClusterId {
    pub fn new(namespace: &Namespace, name: &Name) -> Self {
        Self { name: name.clone(), namespace: namespace.clone() }
    }
}

impl From<&ClusterUnderWay> for ClusterId {
    fn from(listed: &ClusterUnderWay) -> Self {
        Self::new(&listed.namespace, &listed.name)
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
