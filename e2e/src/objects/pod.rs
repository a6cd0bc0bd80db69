//! Pods for the real scheduler to place. None ever runs.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Object;
use crate::servers::ApiServer;

pub struct Pod(Object);

impl ApiServer {
    /// Creates a pod in `default`. `spec` is all but its containers.
    pub async fn pod(&self, name: &str, mut spec: Value) -> Result<Pod> {
        spec["containers"] = json!([{"name": "app", "image": "registry.invalid/app"}]);
        let metadata = json!({"name": name, "namespace": "default"});
        let manifest = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        Ok(Pod(self.apply(manifest).await?))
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
