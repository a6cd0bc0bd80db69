//! A Cluster, with its kubeconfig Secret and a stand-in control plane.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{Node, Object, Objects};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::servers::{Kubeconfig, Relay, Workload};

#[derive(Clone)]
pub struct Cluster {
    pub(super) object: Object,
    pub(super) workload: Arc<Workload>,
    pub(super) control_plane_kind: Kind,
    pub(super) core_relay: Option<Arc<Relay>>,
    pub(super) objects: Objects,
}

impl Cluster {
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    pub fn core_relay(&self) -> Result<&Relay> {
        self.core_relay.as_deref().context("the Cluster wasn't made with core_behind_relay")
    }

    pub fn node(&self, name: &str) -> Node {
        Node::new(self.workload.clone(), name)
    }

    /// An administrator of the workload cluster, known in its audit log as this Cluster's.
    pub fn kubeconfig(&self) -> Result<Kubeconfig> {
        self.workload.administrator(&format!("{}/{}", self.objects.namespace, self.name()))
    }

    /// The Secret `<cluster>-<purpose>`, such as `kubeconfig` or `label-sync-kubeconfig`.
    pub fn secret(&self, purpose: &str) -> Object {
        self.objects.of(Kind::SECRET).named(&format!("{}-{purpose}", self.name()))
    }

    /// Writes the Secret that core uses too. Any text will do.
    pub async fn set_kubeconfig(&self, kubeconfig: impl Display) -> Result<()> {
        self.set_secret("kubeconfig", kubeconfig.to_string()).await
    }

    /// Writes the Secret that the controller prefers and core ignores.
    pub async fn set_label_sync_kubeconfig(&self, kubeconfig: impl Display) -> Result<()> {
        self.set_secret("label-sync-kubeconfig", kubeconfig.to_string()).await
    }

    async fn set_secret(&self, purpose: &str, value: String) -> Result<()> {
        let secret = self.secret(purpose);
        let body = json!({
            "metadata": {"labels": {CLUSTER_NAME: self.name()}},
            "type": "cluster.x-k8s.io/secret",
            "data": {"value": BASE64_STANDARD.encode(value)},
        });
        secret.apply_as("lab", &Kind::SECRET.manifest(self.objects.core, secret.name(), body)).await
    }

    /// By `spec.paused`.
    pub async fn set_paused(&self, paused: bool) -> Result<()> {
        self.patch(json!({"spec": {"paused": paused}})).await
    }
}

impl Deref for Cluster {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}
