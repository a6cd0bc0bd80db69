//! Servers without core. Its CRDs are there but not its webhooks, and objects are made directly.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Resource;
use kube::api::{DynamicObject, PostParams};
use serde_json::{Value, json};

use super::meter::Meter;
use super::parallel::for_each;
use super::results::Usage;
use super::watch::NodeWatch;
use crate::kinds::CLUSTER_NAME;
use crate::management::Management;
use crate::objects::name_of;
use crate::provider::{owner_reference, provider_id};
use crate::servers::{ApiServer, Workload};
use crate::site::Site;
use crate::tools::KUBERNETES_VERSION;
use crate::{Controller, CoreVersion, Kind, Lab, NodeOptions};

const CORE: CoreVersion = CoreVersion::Current;

pub(super) struct Bare {
    pub lab: Lab,
    pub workload: Arc<Workload>,
    pub nodes: NodeWatch,
}

pub(super) fn node_name(index: u32) -> String {
    format!("worker-{index:05}.bench")
}

/// The text of the answer, which few callers need decoded.
pub(super) async fn create(
    server: &ApiServer,
    kind: Kind,
    namespace: Option<&str>,
    manifest: &Value,
) -> Result<String> {
    let url = kube::core::Request::new(DynamicObject::url_path(&kind.resource(CORE), namespace));
    let request = url.create(&PostParams::default(), serde_json::to_vec(manifest)?)?;
    let answer = server.client().request_text(request).await;
    answer.with_context(|| format!("creating {} {}", kind.name, name_of(manifest)))
}

impl Bare {
    pub(super) async fn start() -> Result<Self> {
        let site = Site::start().await?;
        let (management, workload) =
            tokio::try_join!(Management::start_at(site.clone(), None), site.new_workload())?;
        let mut crds = CORE.release()?.manifests()?.crds;
        for crd in &mut crds {
            crd["spec"]["conversion"] = json!({"strategy": "None"});
        }
        management.server.install_crds(crds).await?;
        management.install_manifests().await?;
        Ok(Self {
            lab: Lab::open(management, "bench", None).await?,
            nodes: NodeWatch::start(&workload),
            workload,
        })
    }

    pub(super) fn meter(&self, controller: Option<&Controller>) -> Meter<'_> {
        let controller = controller.map(|controller| controller.id());
        Meter { servers: vec![self.lab.management(), &self.workload], core: None, controller }
    }

    /// Returns it with what it had used when it first went idle.
    pub(super) async fn start_controller(&self) -> Result<(Controller, Usage)> {
        let mark = self.meter(None).mark();
        let controller = self.lab.controller().everywhere().start().await?;
        let meter = self.meter(Some(&controller));
        let start_up = meter.cost_of_start_up(&mark).await?.controller.context("the controller has gone")?;
        Ok((controller, start_up))
    }

    async fn create(&self, kind: Kind, name: &str, body: Value) -> Result<String> {
        create(self.lab.management(), kind, Some(self.lab.namespace()), &kind.manifest(CORE, name, body))
            .await
    }

    /// Makes a Cluster, its Secret, a MachineDeployment with these labels and a MachineSet. Returns the last.
    pub(super) async fn cluster(&self, name: &str, replicas: u32, mut labels: Value) -> Result<Value> {
        let kubeconfig = BASE64_STANDARD.encode(self.workload.administrator(name)?.to_string());
        let secret = json!({
            "metadata": {"labels": {CLUSTER_NAME: name}},
            "type": "cluster.x-k8s.io/secret",
            "data": {"value": kubeconfig},
        });
        self.create(Kind::SECRET, &format!("{name}-kubeconfig"), secret).await?;
        let cluster = json!({"spec": {"infrastructureRef": Kind::LAB_CLUSTER.reference(CORE, name)}});
        let cluster = serde_json::from_str(&self.create(Kind::CLUSTER, name, cluster).await?)?;

        let selector = json!({CLUSTER_NAME: name, "cluster.x-k8s.io/deployment-name": name});
        let machine = json!({
            "clusterName": name,
            "version": KUBERNETES_VERSION,
            "bootstrap": {"dataSecretName": "none"},
            "infrastructureRef": Kind::LAB_MACHINE_TEMPLATE.reference(CORE, name),
        });
        let spec = json!({
            "clusterName": name,
            "replicas": replicas,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector}, "spec": machine},
        });
        let owned = |labels: &Value, owner: Value| json!({"metadata": {"labels": labels, "ownerReferences": [owner]}, "spec": spec});
        labels[CLUSTER_NAME] = name.into();
        let deployment = owned(&labels, owner_reference(&cluster, false));
        let deployment =
            serde_json::from_str(&self.create(Kind::MACHINE_DEPLOYMENT, name, deployment).await?)?;
        let set = owned(&selector, owner_reference(&deployment, true));
        Ok(serde_json::from_str(&self.create(Kind::MACHINE_SET, name, set).await?)?)
    }

    /// They have no status, which would take a second write each.
    pub(super) async fn machines(&self, set: &Value, indices: Range<u32>) -> Result<()> {
        for_each(indices, async |index| {
            let name = format!("{}-{index:05}", name_of(set));
            let mut machine = set["spec"]["template"].clone();
            machine["metadata"]["labels"]["cluster.x-k8s.io/set-name"] = name_of(set).into();
            machine["metadata"]["ownerReferences"] = json!([owner_reference(set, true)]);
            machine["spec"]["infrastructureRef"] = Kind::LAB_MACHINE.reference(CORE, &name);
            machine["spec"]["providerID"] = provider_id(&node_name(index)).into();
            self.create(Kind::MACHINE, &name, machine).await.map(drop)
        })
        .await
    }

    pub(super) async fn register(&self, indices: Range<u32>) -> Result<()> {
        let options = NodeOptions::default().realistic_size();
        for_each(indices.clone(), async |index| {
            create(&self.workload, Kind::NODE, None, &options.manifest(&node_name(index))?).await.map(drop)
        })
        .await?;
        self.nodes.until_registered(indices.end).await
    }
}
