//! The DaemonSets and pods that edits are tried on.

use anyhow::Result;
use capi_label_sync_e2e::ApiServer;
use serde_json::{Value, json};

pub const CSI: &str = "example.com/csi";
pub const STORAGE: &str = "example.com/storage";
pub const LEGACY: &str = "example.com/legacy";
pub const MEMORY: &str = "example.com/memory";
pub const RACK: &str = "example.com/rack";
pub const DEDICATED: &str = "example.com/dedicated";
pub const TIER: &str = "node.cluster.x-k8s.io/tier";
pub const SHAPE: &str = "node.cluster.x-k8s.io/shape";
pub const ROLE: &str = "node-role.kubernetes.io/gpu";

/// The Deployment whose pods select [`CSI`].
pub const DATABASE: &str = "Deployment/database";

fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

/// Any one of `terms` will do, and each needs all its requirements.
fn affinity(terms: &[&[Value]]) -> Value {
    let terms: Vec<_> = terms.iter().map(|all| json!({"matchExpressions": all})).collect();
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    json!({"affinity": {"nodeAffinity": required}})
}

pub async fn create_daemon_sets(server: &ApiServer) -> Result<()> {
    let exists = |key| requirement(key, "Exists", &[]);
    let specs = [
        ("csi", json!({"nodeSelector": {CSI: "1"}})),
        ("storage", json!({"nodeSelector": {STORAGE: "1"}})),
        ("driver", json!({"nodeSelector": {ROLE: ""}})),
        ("shaped", json!({"nodeSelector": {SHAPE: "a"}})),
        ("rack", json!({"nodeSelector": {RACK: "r1"}})),
        ("either", affinity(&[&[exists(MEMORY)], &[exists(ROLE)]])),
        ("both", affinity(&[&[exists(CSI), requirement(TIER, "In", &["gold", "silver"])]])),
        ("not-bronze", affinity(&[&[requirement(TIER, "NotIn", &["bronze"])]])),
        ("modern", affinity(&[&[requirement(LEGACY, "DoesNotExist", &[])]])),
        ("large", affinity(&[&[requirement(MEMORY, "Gt", &["16"])]])),
        ("small", affinity(&[&[requirement(MEMORY, "Lt", &["16"])]])),
        ("for-ml", json!({"tolerations": [{"key": DEDICATED, "value": "ml"}]})),
        ("for-all", json!({"tolerations": [{"operator": "Exists"}]})),
    ];
    for (name, spec) in specs {
        server.daemon_set(name, spec).await?;
    }
    Ok(())
}

pub fn database() -> Value {
    json!({"nodeSelector": {CSI: "1"}})
}

/// The pods that a Node should have besides its DaemonSets', by name.
pub fn pods_for(node: &Value) -> Vec<(String, Value)> {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    // They would be evicted for no edit's sake.
    if taints.clone().any(|taint| taint["effect"] == "NoExecute") {
        return Vec::new();
    }
    let for_ever = json!({"key": DEDICATED, "operator": "Exists"});
    let briefly =
        json!({"key": DEDICATED, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 2});
    let mut specs = vec![
        ("plain", json!({})),
        ("finished", json!({"restartPolicy": "Never"})),
        ("ml", json!({"tolerations": [{"key": DEDICATED, "value": "ml", "effect": "NoExecute"}]})),
        (
            "no-schedule",
            json!({"tolerations": [{"key": DEDICATED, "operator": "Exists", "effect": "NoSchedule"}]}),
        ),
        ("briefly-first", json!({"tolerations": [briefly, for_ever]})),
        ("for-ever-first", json!({"tolerations": [for_ever, briefly]})),
    ];
    if node["metadata"]["labels"][CSI] == "1" {
        specs.push(("database", database()));
    }
    let host = node["metadata"]["labels"]["kubernetes.io/hostname"].as_str().unwrap_or_default();
    let bound = specs.into_iter().map(|(name, mut spec)| {
        spec["nodeName"] = node["metadata"]["name"].clone();
        (format!("{name}-{host}"), spec)
    });
    bound.collect()
}

pub async fn create_pod(server: &ApiServer, name: &str, spec: Value) -> Result<()> {
    let mut metadata = json!({"name": name});
    if name.starts_with("database-") {
        metadata["labels"] = json!({"pod-template-hash": "5d7f"});
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "database-5d7f", "uid": "1", "controller": true});
        metadata["ownerReferences"] = json!([owner]);
    }
    let pod = server.pod_with(metadata, spec).await?;
    if name.starts_with("finished-") {
        pod.patch_status(json!({"phase": "Succeeded"})).await?;
    }
    Ok(())
}
