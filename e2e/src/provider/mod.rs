//! A stand-in for the infrastructure, bootstrap and control plane providers. It makes no machines:
//! it tells core that they exist, and registers their Nodes.

mod control_plane;
mod machine;
mod node;
mod pool;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
pub use node::NodeOptions;
pub(crate) use node::{node_conditions, node_name, node_name_of, parse_taint, provider_id};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::kinds::{CLUSTER_NAME, Kind};
use crate::objects::{Object, Objects};
use crate::process::lock;
use crate::servers::{ApiServer, Workload};
use crate::site::Site;
use crate::tools::CoreVersion;

const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Provider {
    environment: Environment,
    tasks: Mutex<JoinSet<()>>,
}

#[derive(Clone)]
struct Environment {
    client: Client,
    site: Arc<Site>,
    core: CoreVersion,
}

impl Provider {
    pub async fn install(server: &ApiServer, site: Arc<Site>, core: CoreVersion) -> Result<Self> {
        let kinds = [
            Kind::LAB_CLUSTER,
            Kind::LAB_CLUSTER_TEMPLATE,
            Kind::LAB_MACHINE,
            Kind::LAB_MACHINE_TEMPLATE,
            Kind::LAB_MACHINE_POOL,
            Kind::LAB_CONFIG,
            Kind::LAB_CONFIG_TEMPLATE,
            Kind::LAB_CONTROL_PLANE,
            Kind::LAB_CONTROL_PLANE_TEMPLATE,
        ];
        server.install_crds(kinds.map(|kind| crd(kind, core))).await?;
        let provider = Self {
            environment: Environment { client: server.client(), site, core },
            tasks: Mutex::default(),
        };
        provider.serve_afresh();
        Ok(provider)
    }

    /// Until [`Self::serve_afresh`], it costs nothing and no Machine gets a Node.
    pub fn stop(&self) {
        lock(&self.tasks).abort_all();
    }

    pub fn serve_afresh(&self) {
        self.stop();
        for kind in [
            Kind::LAB_CLUSTER,
            Kind::LAB_CONFIG,
            Kind::LAB_MACHINE,
            Kind::MACHINE_POOL,
            Kind::LAB_CONTROL_PLANE,
        ] {
            self.serve(kind);
        }
    }

    pub async fn install_control_plane_kind(&self, server: &ApiServer, kind: Kind) -> Result<()> {
        server.install_crds([crd(kind, self.environment.core)]).await?;
        self.serve(kind);
        Ok(())
    }

    fn serve(&self, kind: Kind) {
        let environment = self.environment.clone();
        let resource = kind.resource(environment.core);
        let api = Api::<DynamicObject>::all_with(environment.client.clone(), &resource);
        let controller = Controller::new_with(api, watcher::Config::default(), resource)
            .with_config(controller::Config::default().concurrency(16));
        let reconcile = move |object: Arc<DynamicObject>, environment: Arc<Environment>| async move {
            let outcome = async { Task::new(&environment, kind, &object)?.run().await }.await;
            // Failures are routine here: a paused Cluster, a stopped server, a scenario being cleared.
            Ok::<_, std::convert::Infallible>(
                outcome.map_or(Action::requeue(RETRY), |()| Action::await_change()),
            )
        };
        let results = controller.run(reconcile, |_, _, _| Action::await_change(), Arc::new(environment));
        lock(&self.tasks).spawn(results.for_each(|_| async {}));
    }
}

/// Schemaless, and under the one contract that this core speaks.
fn crd(kind: Kind, core: CoreVersion) -> Value {
    let resource = kind.resource(core);
    let contract = format!("cluster.x-k8s.io/{}", core.api_version());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", resource.plural, resource.group),
            "labels": {contract: resource.version, "clusterctl.cluster.x-k8s.io": ""},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

/// "Done", in the words of both contracts.
fn provisioned() -> Value {
    json!({"ready": true, "initialization": {"provisioned": true}})
}

/// One object to bring up to date.
struct Task {
    site: Arc<Site>,
    objects: Objects,
    handle: Object,
    object: Value,
}

impl Task {
    fn new(environment: &Environment, kind: Kind, object: &DynamicObject) -> Result<Self> {
        let namespace = object.namespace().unwrap_or_default();
        let objects = Objects::new(environment.client.clone(), kind, environment.core, &namespace);
        let handle = objects.named(&object.name_any());
        Ok(Self { site: environment.site.clone(), objects, handle, object: serde_json::to_value(object)? })
    }

    async fn run(&self) -> Result<()> {
        match self.objects.kind {
            Kind::LAB_MACHINE => machine::reconcile(self).await,
            _ if self.is_deleted() => Ok(()),
            Kind::LAB_CLUSTER => self.report(provisioned()).await,
            Kind::LAB_CONFIG => {
                let initialization = json!({"dataSecretCreated": true});
                self.report(
                    json!({"ready": true, "initialization": initialization, "dataSecretName": "none"}),
                )
                .await
            }
            Kind::MACHINE_POOL => pool::reconcile(self).await,
            _ => control_plane::reconcile(self).await,
        }
    }

    fn is_deleted(&self) -> bool {
        !self.object["metadata"]["deletionTimestamp"].is_null()
    }

    async fn report(&self, status: Value) -> Result<()> {
        if self.object["status"] == status {
            Ok(())
        } else {
            self.handle.patch(json!({"status": status})).await
        }
    }

    fn cluster_name(&self) -> Result<&str> {
        self.object["metadata"]["labels"][CLUSTER_NAME].as_str().context("core hasn't labelled it yet")
    }

    fn workload(&self) -> Result<Arc<Workload>> {
        self.site.workload_of(&self.objects.namespace, self.cluster_name()?).context("its Cluster is unknown")
    }

    /// `clusterctl move` pauses a Cluster while it carries the Machines over.
    async fn ensure_not_paused(&self) -> Result<()> {
        let cluster = self.objects.of(Kind::CLUSTER).named(self.cluster_name()?).get().await?;
        ensure!(cluster["spec"]["paused"] != true, "its Cluster is paused");
        Ok(())
    }

    /// The names that its replicas have.
    fn replica_names(&self) -> Vec<String> {
        let replicas = self.object["spec"]["replicas"].as_u64().unwrap_or(0);
        (0..replicas).map(|index| format!("{}-{index}", self.handle.name())).collect()
    }
}

pub(crate) fn owner_reference(owner: &Value, controller: bool) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": controller})
}
