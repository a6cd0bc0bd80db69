//! One Node: edit it as any object, and assert on what the lab's watch has seen of it.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Object;
use crate::history::{NodeHistory, NodeState};
use crate::kinds::Kind;
use crate::servers::Workload;
use crate::tools::CoreVersion;
use crate::wait::eventually;

#[derive(Clone)]
pub struct Node {
    object: Object,
    workload: Arc<Workload>,
}

impl Node {
    pub(crate) fn new(workload: Arc<Workload>, name: &str) -> Self {
        let object = Object::new(workload.client(), &Kind::NODE.resource(CoreVersion::Current), None, name);
        Self { object, workload }
    }

    pub fn history(&self) -> Result<NodeHistory> {
        self.workload.nodes.history(self.name()).with_context(|| format!("there is no Node {}", self.name()))
    }

    /// As last seen, which can be a moment before a write that has just returned.
    pub fn state(&self) -> Result<Arc<NodeState>> {
        self.history()?.states.pop().context("a Node with no state")
    }

    /// Waits until the history holds every write that has returned so far.
    pub async fn caught_up(&self) -> Result<NodeHistory> {
        eventually(&format!("the lab's watch of {} is current", self.object), async || {
            let live: k8s_openapi::api::core::v1::Node = serde_json::from_value(self.get().await?)?;
            let history = self.history()?;
            ensure!(history.has_reached(&live), "it lags");
            Ok(history)
        })
        .await
    }

    pub(crate) fn check(&self, check: impl Fn(&NodeState) -> bool) -> Result<()> {
        let state = self.state()?;
        let NodeState { labels, annotations, taints, .. } = &*state;
        let name = self.name();
        ensure!(
            check(&state),
            "{name} has labels {labels:?}, taints {taints:?} and annotations {annotations:?}"
        );
        Ok(())
    }

    /// `what` completes a sentence that starts with the Node's name.
    pub async fn eventually(&self, what: &str, check: impl Fn(&NodeState) -> bool) -> Result<()> {
        self.caught_up().await?;
        eventually(&format!("{} {what}", self.object), async || self.check(&check)).await
    }

    pub async fn eventually_has(&self, key: &str, value: &str) -> Result<()> {
        self.eventually(&format!("has {key}={value}"), |node| node.label(key) == Some(value)).await
    }

    pub async fn eventually_lacks(&self, key: &str) -> Result<()> {
        self.eventually(&format!("lacks {key}"), |node| node.label(key).is_none()).await
    }

    /// The label has had exactly these values, in this order, since the Node registered.
    pub async fn assert_history(&self, key: &str, expected: &[Option<&str>]) -> Result<()> {
        let history = self.caught_up().await?;
        let values = history.values(|node| node.label(key));
        ensure!(values == expected, "on {}, {key} went {values:?}, not {expected:?}", self.object);
        Ok(())
    }

    /// Adds a taint written as for kubectl, and keeps the others.
    pub async fn taint(&self, taint: &str) -> Result<()> {
        let taint = crate::provider::parse_taint(taint)?;
        self.edit_taints(|taints| taints.push(taint.clone())).await
    }

    pub async fn untaint(&self, key: &str) -> Result<()> {
        self.edit_taints(|taints| taints.retain(|taint| taint["key"] != key)).await
    }

    async fn edit_taints(&self, edit: impl Fn(&mut Vec<Value>)) -> Result<()> {
        self.edit(|node| {
            let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
            edit(&mut taints);
            Ok(json!({"spec": {"taints": taints}}))
        })
        .await
    }

    /// Reports a new boot ID.
    pub async fn reboot(&self) -> Result<()> {
        self.patch_status(json!({"nodeInfo": {"bootID": format!("{:032x}", fastrand::u128(..))}})).await
    }

    /// The status update that a kubelet sends every so often.
    pub async fn heartbeat(&self, ready: bool) -> Result<()> {
        self.patch_status(json!({"conditions": crate::provider::node_conditions(ready)})).await
    }

    /// Deletes it and registers it as it first was, which is what a kubelet does.
    pub async fn register_again(&self) -> Result<()> {
        let (first, live) = (self.history()?.states.remove(0), self.get().await?);
        self.delete().await?;
        let taints = first.taints.iter().map(|taint| crate::provider::parse_taint(taint));
        self.create(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name(), "labels": first.labels, "annotations": first.annotations},
            "spec": {"providerID": live["spec"]["providerID"], "taints": taints.collect::<Result<Vec<_>>>()?},
            "status": live["status"],
        }))
        .await?;
        self.caught_up().await.map(drop)
    }
}

impl Deref for Node {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}
