//! Budgets, and what the controller says of them.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Object;
use crate::kinds::Kind;
use crate::lab::Lab;
use crate::wait::eventually;

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

impl Lab {
    /// Creates a budget, and waits until it covers a group.
    pub async fn budget(&self, name: &str, spec: Value) -> Result<Object> {
        let budget = self.create(Kind::BUDGET, name, json!({"spec": spec})).await?;
        budget.condition_eventually_is("Ready", "True").await?;
        Ok(budget)
    }
}

impl Object {
    /// Waits for a budget's status that is about its current spec, has this reason for `Holding`, and has every
    /// field of `fields`. Returns the status.
    pub async fn holding_eventually_is(&self, reason: &str, fields: Value) -> Result<Value> {
        eventually(&format!("{self} has the reason {reason} and {fields}"), async || {
            let mut budget = self.get().await?;
            let status = budget["status"].take();
            let is_current = status["observedGeneration"] == budget["metadata"]["generation"];
            let has_fields =
                fields.as_object().into_iter().flatten().all(|(key, value)| status[key] == *value);
            ensure!(
                is_current && has_fields && condition(&status, "Holding")["reason"] == reason,
                "its status is {status}"
            );
            Ok(status)
        })
        .await
    }

    /// Waits until a budget holds nothing, and has nothing under way.
    pub async fn until_idle(&self) -> Result<()> {
        let cleared = json!({"nodesHeld": 0, "nodesChanging": 0, "clustersUnderWay": 0, "underWay": []});
        self.holding_eventually_is("Idle", cleared).await.map(drop)
    }

    /// A merge patch of `spec`.
    pub async fn set_spec(&self, spec: Value) -> Result<()> {
        self.patch(json!({"spec": spec})).await
    }
}
