//! One object for the stand-in provider to bring up to date, and the steps that its kinds share.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use kube::api::DynamicObject;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use super::node::{NodeOptions, provider_id};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::objects::{Node, Object, Objects, unless_code};
use crate::servers::Workload;
use crate::site::Site;
use crate::tools::CoreVersion;

#[derive(Clone)]
pub(super) struct Environment {
    pub client: Client,
    pub site: Arc<Site>,
    pub core: CoreVersion,
}

/// "Done", in the words of both contracts.
pub(super) fn provisioned() -> Value {
    json!({"ready": true, "initialization": {"provisioned": true}})
}

pub(super) struct Task {
    site: Arc<Site>,
    pub objects: Objects,
    pub handle: Object,
    pub object: Value,
}

impl Task {
    pub(super) fn new(environment: &Environment, kind: Kind, object: &DynamicObject) -> Result<Self> {
        let namespace = object.namespace().unwrap_or_default();
        let objects = Objects::new(environment.client.clone(), kind, environment.core, &namespace);
        let handle = objects.named(&object.name_any());
        Ok(Self { site: environment.site.clone(), objects, handle, object: serde_json::to_value(object)? })
    }

    pub(super) fn is_deleted(&self) -> bool {
        !self.object["metadata"]["deletionTimestamp"].is_null()
    }

    pub(super) async fn report(&self, status: Value) -> Result<()> {
        if self.object["status"] == status {
            Ok(())
        } else {
            self.handle.patch(json!({"status": status})).await
        }
    }

    pub(super) fn cluster_name(&self) -> Result<&str> {
        self.object["metadata"]["labels"][CLUSTER_NAME].as_str().context("core hasn't labelled it yet")
    }

    pub(super) fn workload(&self) -> Result<Arc<Workload>> {
        self.site.workload_of(&self.objects.namespace, self.cluster_name()?).context("its Cluster is unknown")
    }

    /// `clusterctl move` pauses a Cluster while it carries the Machines over.
    pub(super) async fn ensure_not_paused(&self) -> Result<()> {
        let cluster = self.objects.of(Kind::CLUSTER).named(self.cluster_name()?).get().await?;
        ensure!(cluster["spec"]["paused"] != true, "its Cluster is paused");
        Ok(())
    }

    /// The names that its replicas have.
    pub(super) fn replica_names(&self) -> Vec<String> {
        let replicas = self.object["spec"]["replicas"].as_u64().unwrap_or(0);
        (0..replicas).map(|index| format!("{}-{index}", self.handle.name())).collect()
    }
}

pub(crate) fn owner_reference(owner: &Value, controller: bool) -> Value {
    let name = &owner["metadata"]["name"];
    let uid = &owner["metadata"]["uid"];
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": controller})
}

/// Returns the providerID.
pub(super) async fn register(node: &Node, options: &NodeOptions) -> Result<String> {
    unless_code(409, node.create(options.manifest(node.name())?).await)?;
    Ok(provider_id(node.name()))
}
