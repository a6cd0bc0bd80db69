//! A stand-in for the infrastructure, bootstrap and control plane providers. It makes no machines:
//! it tells core that they exist, and registers their Nodes.

mod control_plane;
mod machine;
mod node;
mod pool;
mod task;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
pub use node::NodeOptions;
pub(crate) use node::{node_conditions, node_name, node_name_of, parse_taint, provider_id};
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub(crate) use self::task::owner_reference;
use self::task::{Environment, Task, provisioned};
use crate::kinds::Kind;
use crate::process::lock;
use crate::servers::ApiServer;
use crate::site::Site;
use crate::tools::CoreVersion;

const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Provider {
    environment: Environment,
    tasks: Mutex<JoinSet<()>>,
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
        let run = move |object: Arc<DynamicObject>, environment: Arc<Environment>| async move {
            let outcome = async { reconcile(&Task::new(&environment, kind, &object)?).await }.await;
            // Failures are routine here: a paused Cluster, a stopped server, a scenario being cleared.
            Ok::<_, std::convert::Infallible>(
                outcome.map_or(Action::requeue(RETRY), |()| Action::await_change()),
            )
        };
        let results = controller.run(run, |_, _, _| Action::await_change(), Arc::new(environment));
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

async fn reconcile(task: &Task) -> Result<()> {
    match task.objects.kind {
        Kind::LAB_MACHINE => machine::reconcile(task).await,
        _ if task.is_deleted() => Ok(()),
        Kind::LAB_CLUSTER => task.report(provisioned()).await,
        Kind::LAB_CONFIG => {
            let initialization = json!({"dataSecretCreated": true});
            task.report(json!({"ready": true, "initialization": initialization, "dataSecretName": "none"}))
                .await
        }
        Kind::MACHINE_POOL => pool::reconcile(task).await,
        _ => control_plane::reconcile(task).await,
    }
}
