//! Pods and DaemonSets for the real scheduler and controllers to act on. No pod ever runs.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Object;
use crate::servers::ApiServer;

pub struct Pod(Object);

/// With no kubelet to end it, a pod that had a grace period would never go.
fn completed(mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "app", "image": "registry.invalid/app"}]);
    spec["terminationGracePeriodSeconds"] = 0.into();
    spec
}

impl ApiServer {
    /// Creates a pod in `default`. `spec` is all but its containers.
    pub async fn pod(&self, name: &str, spec: Value) -> Result<Pod> {
        self.pod_with(json!({"name": name}), spec).await
    }

    /// As [`Self::pod`], with more metadata than a name.
    pub async fn pod_with(&self, mut metadata: Value, spec: Value) -> Result<Pod> {
        metadata["namespace"] = "default".into();
        let manifest =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": completed(spec)});
        Ok(Pod(self.apply(manifest).await?))
    }

    /// Creates a DaemonSet in `default`. `spec` is its pods', all but their containers.
    pub async fn daemon_set(&self, name: &str, spec: Value) -> Result<Object> {
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": completed(spec)});
        self.apply(json!({
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }))
        .await
    }
}

impl Deref for Pod {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl Pod {
    /// Waits until it is bound, and returns its Node's name.
    pub async fn until_scheduled(&self) -> Result<String> {
        let node = |pod: &Value| {
            let name = pod["spec"]["nodeName"].as_str();
            Ok(name.with_context(|| format!("its status is {}", pod["status"]))?.to_owned())
        };
        self.0.eventually("is scheduled", node).await
    }

    /// Waits until the scheduler has turned it down with these words.
    pub async fn until_unschedulable(&self, why: &str) -> Result<()> {
        self.0
            .eventually(&format!("is unschedulable for {why:?}"), |pod| {
                ensure!(pod["spec"]["nodeName"].is_null(), "it is on {}", pod["spec"]["nodeName"]);
                let conditions = pod["status"]["conditions"].to_string();
                ensure!(conditions.contains(why), "its conditions are {conditions}");
                Ok(())
            })
            .await
    }
}
