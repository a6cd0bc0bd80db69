//! What both a class and a topology can say of a group, in either API version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::json;

const MOVES: [(&str, &str); 15] = [
    ("nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds"),
    ("nodeDeletionTimeout", "deletion.nodeDeletionTimeoutSeconds"),
    ("nodeVolumeDetachTimeout", "deletion.nodeVolumeDetachTimeoutSeconds"),
    ("machineHealthCheck", "healthCheck"),
    ("healthCheck.enable", "healthCheck.enabled"),
    ("healthCheck.nodeStartupTimeout", "healthCheck.checks.nodeStartupTimeoutSeconds"),
    ("healthCheck.unhealthyConditions", "healthCheck.checks.unhealthyNodeConditions"),
    ("healthCheck.unhealthyMachineConditions", "healthCheck.checks.unhealthyMachineConditions"),
    ("healthCheck.maxUnhealthy", "healthCheck.remediation.triggerIf.unhealthyLessThanOrEqualTo"),
    ("healthCheck.unhealthyRange", "healthCheck.remediation.triggerIf.unhealthyInRange"),
    ("healthCheck.remediationTemplate", "healthCheck.remediation.templateRef"),
    ("strategy.remediation.maxInFlight", "healthCheck.remediation.maxInFlight"),
    ("strategy.rollingUpdate.deletePolicy", "deletion.order"),
    ("strategy", "rollout.strategy"),
    ("namingStrategy", "naming"),
];

/// The place in a topology, and so the object, that templates are rendered for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// The Cluster's own, which is no group.
    Infrastructure,
    ControlPlane,
    /// By name in a topology, and by class in a ClusterClass.
    Deployment(String),
    Pool(String),
}

impl Slot {
    pub fn named(&self, name: &str) -> Self {
        match self {
            Self::Deployment(_) => Self::Deployment(name.to_owned()),
            Self::Pool(_) => Self::Pool(name.to_owned()),
            other => other.clone(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Metadata {
    /// Of an object or a template. One that can't be read is none: the API server has the last word on it.
    pub fn of(parent: &Json) -> Self {
        json::decode(&parent["metadata"]).unwrap_or_default()
    }

    /// `stronger` wins.
    pub fn overlay(&mut self, stronger: &Self) {
        self.labels.extend(stronger.labels.clone());
        self.annotations.extend(stronger.annotations.clone());
    }
}

/// Timeouts, taints, the failure domain and so on, spelt as `v1beta2`. They are only ever copied and compared.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Json")]
pub struct Settings(pub Json);

impl From<Json> for Settings {
    fn from(mut written: Json) -> Self {
        json::respell(&mut written, &MOVES);
        for condition in json::items_mut(&mut written, "healthCheck.checks.unhealthyNodeConditions") {
            json::respell(condition, &[("timeout", "timeoutSeconds")]);
        }
        json::drop_default(&mut written, "failureDomain", "");
        json::drop_default(&mut written, "rollout", "{}");
        Self(written)
    }
}
