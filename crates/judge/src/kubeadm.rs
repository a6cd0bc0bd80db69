//! A `kubeadmConfigSpec` as the kubeadm providers compare it: converted to `v1beta2`, and without what is at its
//! default or empty.

use serde_json::{Value as Json, json};

use crate::{json, sides::Sides};

pub const INIT: &str = "initConfiguration";
pub const JOIN: &str = "joinConfiguration";

/// A map in `v1beta1`, and a list of names and values in `v1beta2`.
const ARGUMENTS: [&str; 6] = [
    "clusterConfiguration.apiServer.extraArgs",
    "clusterConfiguration.controllerManager.extraArgs",
    "clusterConfiguration.scheduler.extraArgs",
    "clusterConfiguration.etcd.local.extraArgs",
    "initConfiguration.nodeRegistration.kubeletExtraArgs",
    "joinConfiguration.nodeRegistration.kubeletExtraArgs",
];

/// `v1beta2` has no place for these, so they count only for a Cluster API that doesn't serve it.
pub const RETIRED: [&str; 4] = [
    "clusterConfiguration.clusterName",
    "clusterConfiguration.kubernetesVersion",
    "clusterConfiguration.networking",
    "useExperimentalRetryJoin",
];

const MOVES: [(&str, &str); 2] = [
    (
        "clusterConfiguration.apiServer.timeoutForControlPlane",
        "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    ),
    ("joinConfiguration.discovery.timeout", "joinConfiguration.timeouts.tlsBootstrapSeconds"),
];

const DEFAULTS: [(&str, &str); 7] = [
    ("format", "cloud-config"),
    ("initConfiguration.nodeRegistration.imagePullPolicy", "IfNotPresent"),
    ("joinConfiguration.nodeRegistration.imagePullPolicy", "IfNotPresent"),
    ("initConfiguration.localAPIEndpoint.bindPort", "0"),
    ("joinConfiguration.controlPlane.localAPIEndpoint.bindPort", "0"),
    ("clusterConfiguration.certificateValidityPeriodDays", "0"),
    ("clusterConfiguration.caCertificateValidityPeriodDays", "0"),
];

/// In `v1beta1` these can't tell `false` from unset. In `v1beta2` the two differ.
const PLAIN_BOOLEANS: [&str; 4] = ["append", "readOnly", "strict", "unsafeSkipCAVerification"];

pub struct Config {
    pub json: Json,
    is_v1beta1: bool,
}

impl Config {
    pub fn new(mut json: Json, api_version: &str) -> Self {
        for path in ARGUMENTS {
            if let Json::Object(map) = json::at(&json, path) {
                let list: Json =
                    map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
                json::put(&mut json, path, list);
            }
        }
        for part in ["clusterConfiguration", INIT, JOIN] {
            json::take(&mut json, &format!("{part}.apiVersion"));
            json::take(&mut json, &format!("{part}.kind"));
        }
        json::respell(&mut json, &MOVES);
        for token in json::items_mut(&mut json, "initConfiguration.bootstrapTokens") {
            json::respell(token, &[("ttl", "ttlSeconds")]);
        }
        for (path, default) in DEFAULTS {
            json::drop_default(&mut json, path, default);
        }
        // No taints at all is not the same as kubeadm's own.
        json::drop_fields(&mut json, &|key, value| key != "taints" && (json::is_empty(value) || value == ""));
        let mut config = Self { json, is_v1beta1: api_version.ends_with("/v1beta1") };
        if config.is_v1beta1 {
            config.drop_plain_booleans();
        }
        config
    }

    fn drop_plain_booleans(&mut self) {
        json::drop_fields(&mut self.json, &|key, value| {
            (PLAIN_BOOLEANS.contains(&key) && value == false) || (value.is_object() && json::is_empty(value))
        });
    }
}

impl Sides<Config> {
    /// Whether a Cluster API from before `v1beta2` could be the one that judges.
    pub fn are_v1beta1(&self) -> bool {
        self.old.is_v1beta1 && self.new.is_v1beta1
    }

    /// What only `v1beta2` can say survives a write in `v1beta1`, through an annotation that the API server adds.
    pub fn converted(mut self) -> Sides<Json> {
        if self.new.is_v1beta1 && !self.old.is_v1beta1 {
            self.old.drop_plain_booleans();
            for part in [INIT, JOIN] {
                for (name, value) in self.old.json[part]["timeouts"].as_object().into_iter().flatten() {
                    json::put_default(&mut self.new.json, &format!("{part}.timeouts.{name}"), value.clone());
                }
            }
        }
        self.map(|config| config.json)
    }
}
