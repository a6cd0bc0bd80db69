//! What the controller says of a policy.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Object;

impl Object {
    /// Waits for a policy's status that is about its current spec, has this reason for `Ready`, and has every
    /// field of `fields`. Returns the status.
    pub async fn verdict_eventually_is(&self, reason: &str, fields: Value) -> Result<Value> {
        self.eventually(&format!("has the reason {reason} and {fields}"), |policy| {
            let status = &policy["status"];
            let is_current = status["observedGeneration"] == policy["metadata"]["generation"];
            let has_fields =
                fields.as_object().into_iter().flatten().all(|(key, value)| status[key] == *value);
            ensure!(
                is_current && has_fields && status["conditions"][0]["reason"] == reason,
                "its status is {status}"
            );
            Ok(status.clone())
        })
        .await
    }
}
