//! The Node that a kubelet would register.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tools::KUBERNETES_VERSION;

const SCHEME: &str = "lab:///";

/// Unique on a server that several namespaces share, and never the Machine's own name.
pub(crate) fn node_name(namespace: &str, machine: &str) -> String {
    format!("{machine}.{namespace}")
}

pub(crate) fn provider_id(node: &str) -> String {
    format!("{SCHEME}{node}")
}

pub(crate) fn node_name_of(provider_id: &str) -> &str {
    provider_id.trim_start_matches(SCHEME)
}

/// How a group's Nodes register.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct NodeOptions {
    labels: BTreeMap<String, String>,
    taints: Vec<String>,
    two_internal_ips: bool,
    realistic_size: bool,
    not_ready: bool,
    pub(super) held: bool,
}

impl NodeOptions {
    /// As the kubelet's `--node-labels`.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// As the kubelet's `--register-with-taints`: `key=value:Effect` or `key:Effect`.
    pub fn taint(mut self, taint: &str) -> Self {
        self.taints.push(taint.into());
        self
    }

    pub fn two_internal_ips(self) -> Self {
        Self { two_internal_ips: true, ..self }
    }

    /// With the 50 images that a kubelet reports at most, which are most of a real Node's bytes.
    pub fn realistic_size(self) -> Self {
        Self { realistic_size: true, ..self }
    }

    pub fn not_ready(self) -> Self {
        Self { not_ready: true, ..self }
    }

    /// The Machines get no Node until [`crate::Group::release_machines`].
    pub fn held(self) -> Self {
        Self { held: true, ..self }
    }

    pub(super) fn from_spec(spec: &Value) -> Result<Self> {
        Ok(Option::deserialize(&spec["node"])?.unwrap_or_default())
    }

    /// The Node, for a scenario that registers one by itself.
    pub fn manifest(&self, name: &str) -> Result<Value> {
        let hostname = name.split('.').next().unwrap_or(name);
        let mut labels = self.labels.clone();
        for (key, value) in [("hostname", hostname), ("os", "linux"), ("arch", "amd64")] {
            labels.insert(format!("kubernetes.io/{key}"), value.into());
        }
        let internal_ip = |network: u8| json!({"type": "InternalIP", "address": format!("10.{network}.{}.{}", fastrand::u8(..), fastrand::u8(1..))});
        let mut addresses = vec![internal_ip(0), json!({"type": "Hostname", "address": hostname})];
        addresses.extend(self.two_internal_ips.then(|| internal_ip(1)));
        let resources = json!({"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"});
        let id = || format!("{:032x}", fastrand::u128(..));
        let image = |index: u32| {
            let repository = format!("registry.example.com/team/application-{index}");
            let names =
                [format!("{repository}@sha256:{}{}", id(), id()), format!("{repository}:v1.{index}.0")];
            json!({"names": names, "sizeBytes": 50_000_000 + index})
        };
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
            },
            "spec": {
                "providerID": provider_id(name),
                "taints": self.taints.iter().map(|taint| parse_taint(taint)).collect::<Result<Vec<_>>>()?,
            },
            "status": {
                "addresses": addresses,
                "capacity": resources,
                "allocatable": resources,
                "conditions": node_conditions(!self.not_ready),
                "images": (0..if self.realistic_size { 50 } else { 0 }).map(image).collect::<Vec<_>>(),
                "nodeInfo": {
                    "architecture": "amd64",
                    "bootID": id(),
                    "containerRuntimeVersion": "containerd://2.1.4",
                    "kernelVersion": "6.12.0",
                    "kubeletVersion": KUBERNETES_VERSION,
                    "machineID": id(),
                    "operatingSystem": "linux",
                    "osImage": "Lab Linux",
                    "systemUUID": id(),
                },
            },
        }))
    }
}

pub(crate) fn node_conditions(ready: bool) -> Value {
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let conditions =
        [("MemoryPressure", false), ("DiskPressure", false), ("PIDPressure", false), ("Ready", ready)];
    Value::from_iter(conditions.map(|(kind, holds)| {
        json!({
            "type": kind,
            "status": if holds { "True" } else { "False" },
            "reason": format!("Kubelet{kind}"),
            "message": "as the stand-in kubelet sees it",
            "lastHeartbeatTime": now,
            "lastTransitionTime": "2025-01-01T00:00:00Z",
        })
    }))
}

pub(crate) fn parse_taint(taint: &str) -> Result<Value> {
    let (pair, effect) =
        taint.rsplit_once(':').with_context(|| format!("the taint {taint:?} has no effect"))?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(json!({"key": key, "value": value, "effect": effect}))
}
