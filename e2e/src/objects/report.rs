//! What the controller says of a group.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Group, Object, name_of};
use crate::kinds::Kind;
use crate::wait::eventually;

impl Group {
    /// Its NodeLabelReport, once there is one.
    pub async fn report(&self) -> Result<Object> {
        let (reports, uid) = (self.objects(Kind::REPORT), self.get().await?["metadata"]["uid"].clone());
        eventually(&format!("{} has a report", **self), async || {
            let all = reports.list("").await?;
            let ours = all.iter().find(|report| report["metadata"]["ownerReferences"][0]["uid"] == uid);
            Ok(reports.named(name_of(ours.context("there is none")?)))
        })
        .await
    }

    /// Waits for a report that has every Node in sync. It may be from before an edit that was just
    /// made: [`Self::synced_after`] is for that.
    pub async fn until_synced(&self) -> Result<()> {
        self.synced_unlike(&Value::Null).await
    }

    /// Makes an edit to the group or its policies, and waits for a report that has judged it and is in sync.
    pub async fn synced_after<T>(&self, edit: impl Future<Output = Result<T>>) -> Result<T> {
        let judged = |report: &Value| report.pointer("/status/inputs").cloned().context("it has no status");
        let before = self.report().await?.eventually("has judged the group", judged).await?;
        let edited = edit.await?;
        self.synced_unlike(&before).await?;
        Ok(edited)
    }

    async fn synced_unlike(&self, stale: &Value) -> Result<()> {
        let nodes = self.nodes().await?.len();
        let synced = |report: &Value| {
            let status = &report["status"];
            let fresh =
                ["group", "globalPolicies"].iter().any(|input| status["inputs"][input] != stale[input]);
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let synced = conditions.any(|it| it["type"] == "Synced" && it["status"] == "True");
            ensure!(fresh && synced && status["nodes"]["inSync"] == nodes, "its status is {status}");
            Ok(())
        };
        self.report().await?.eventually(&format!("is new and has {nodes} Nodes in sync"), synced).await
    }

    /// Waits until the report gives this reason for `Synced`, and returns its status.
    pub async fn reason_eventually_is(&self, reason: &str) -> Result<Value> {
        let gives = |report: &Value| {
            let status = &report["status"];
            ensure!(status["conditions"][0]["reason"] == reason, "its status is {status}");
            Ok(status.clone())
        };
        self.report().await?.eventually(&format!("gives the reason {reason}"), gives).await
    }

    /// Waits until the report's status holds this text anywhere, in any case.
    pub async fn until_report_mentions(&self, text: &str) -> Result<()> {
        let mentions = |report: &Value| {
            let status = report["status"].to_string();
            ensure!(status.to_lowercase().contains(&text.to_lowercase()), "its status is {status}");
            Ok(())
        };
        self.report().await?.eventually(&format!("mentions {text:?}"), mentions).await
    }
}
