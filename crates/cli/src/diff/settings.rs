//! The fields of a MachineDeployment that change in place, in one spelling and without their defaults.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{
    apply::LAST_APPLIED,
    report::{FieldChange, changes},
};
use crate::input::Deployment;

/// Where `v1beta2` has a field of `v1beta1`. The first that matches counts.
const MOVED: [(&str, &str); 8] = [
    ("spec.strategy.rollingUpdate.deletePolicy", "spec.deletion.order"),
    ("spec.strategy.remediation", "spec.remediation"),
    ("spec.strategy", "spec.rollout.strategy"),
    ("spec.minReadySeconds", "spec.template.spec.minReadySeconds"),
    ("spec.machineNamingStrategy", "spec.machineNaming"),
    ("spec.template.spec.nodeDrainTimeout", "spec.template.spec.deletion.nodeDrainTimeoutSeconds"),
    ("spec.template.spec.nodeDeletionTimeout", "spec.template.spec.deletion.nodeDeletionTimeoutSeconds"),
    (
        "spec.template.spec.nodeVolumeDetachTimeout",
        "spec.template.spec.deletion.nodeVolumeDetachTimeoutSeconds",
    ),
];

/// Judged elsewhere, or gone from `v1beta2`.
const SKIPPED: [&str; 12] = [
    "spec.clusterName",
    "spec.rollout.after",
    "spec.rolloutAfter",
    "spec.selector",
    "spec.template.metadata.labels",
    "spec.template.spec.clusterName",
    "spec.template.spec.version",
    "spec.template.spec.failureDomain",
    "spec.template.spec.bootstrap",
    "spec.template.spec.infrastructureRef",
    "spec.progressDeadlineSeconds",
    "spec.revisionHistoryLimit",
];

/// Annotations that core and the tools that apply manifests keep for themselves.
const BOOKKEEPING: [&str; 4] = [
    LAST_APPLIED,
    "machinedeployment.clusters.x-k8s.io/",
    "cluster.x-k8s.io/conversion-data",
    "meta.helm.sh/",
];

pub const REPLICAS: &str = "spec.replicas";
pub const PAUSED: &str = "spec.paused";
pub const STRATEGY: &str = "spec.rollout.strategy.type";

/// Values by their `v1beta2` path.
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn of(deployment: &Deployment) -> Self {
        let json = &deployment.object.json;
        let mut annotations = json["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)));
        let mut settings = Self(BTreeMap::new());
        settings.add("spec", &json["spec"]);
        settings.add_map("metadata.annotations", &annotations.into());
        settings.add_map("metadata.labels", &json!(deployment.group.meta.labels));
        settings.add_map("spec.template.metadata.labels", &json!(deployment.group.template_labels.valid));
        settings
    }

    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }

    pub fn changes_to(&self, new: &Self) -> Vec<FieldChange> {
        changes(&self.0, &new.0)
            // Core keeps the count when a manifest has none.
            .filter(|(path, old, new)| *path != REPLICAS || (old.is_some() && new.is_some()))
            .map(|(path, old, new)| FieldChange::new(path, old, new))
            .collect()
    }

    fn add(&mut self, path: &str, value: &Json) {
        match value {
            _ if SKIPPED.contains(&path) => {}
            Json::Null => {}
            Json::Array(items) if items.is_empty() => {}
            Json::Object(_) if path.ends_with(".annotations") => self.add_map(path, value),
            Json::Object(fields) => {
                for (key, value) in fields {
                    self.add(&format!("{path}.{key}"), value);
                }
            }
            _ => {
                let moved =
                    MOVED.iter().find_map(|(old, new)| Some(format!("{new}{}", path.strip_prefix(old)?)));
                let path = moved.unwrap_or_else(|| path.to_owned());
                let mut value = shown(value);
                if path.ends_with("TimeoutSeconds")
                    && let Ok(duration) = value.parse::<jiff::SignedDuration>()
                {
                    value = duration.as_secs().to_string();
                }
                if default_of(&path) != Some(&value) {
                    self.0.insert(path, value);
                }
            }
        }
    }

    fn add_map(&mut self, path: &str, map: &Json) {
        let entries = map.as_object().into_iter().flatten();
        self.0.extend(entries.map(|(key, value)| (format!("{path}[{key}]"), shown(value))));
    }
}

pub fn shown(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn default_of(path: &str) -> Option<&'static str> {
    match path {
        PAUSED => Some("false"),
        STRATEGY => Some("RollingUpdate"),
        "spec.rollout.strategy.rollingUpdate.maxSurge" => Some("1"),
        "spec.rollout.strategy.rollingUpdate.maxUnavailable" | "spec.template.spec.minReadySeconds" => {
            Some("0")
        }
        _ => None,
    }
}
