//! The parts that run without core. Its CRDs are there but not its webhooks, and objects are made directly.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Resource;
use kube::api::{DynamicObject, PostParams};
use serde_json::{Value, json};

use super::journal::Journal;
use super::meter::{Meter, SHORT_QUIET, usage};
use super::parallel::for_each;
use super::results::{Clusters, Large, Usage};
use super::series::{Operation, Series};
use super::watch::NodeWatch;
use crate::kinds::CLUSTER_NAME;
use crate::management::Management;
use crate::objects::name_of;
use crate::provider::{owner_reference, provider_id};
use crate::servers::{ApiServer, Workload};
use crate::site::Site;
use crate::tools::KUBERNETES_VERSION;
use crate::{Controller, CoreVersion, Kind, Lab, NodeOptions, eventually};

const CORE: CoreVersion = CoreVersion::Current;
const NODES_OF_A_CLUSTER: u32 = 10;

struct Bare {
    lab: Lab,
    workload: Arc<Workload>,
    nodes: NodeWatch,
}

/// Starts the controller on a tenth of `size` and adds a policy label, and then does the same on all of it.
pub(super) async fn large(size: u32, journal: &mut Journal) -> Result<()> {
    journal.say("Starting servers for the large group");
    let bare = Bare::start().await?;
    let measure = async {
        let set = bare.cluster("large", size, json!({})).await?;
        let policy = bare.lab.policy("bench", json!({})).await?;
        journal.results.large.clear();
        for indices in [0..size / 10, size / 10..size] {
            let nodes = indices.end;
            journal.say(format!("Making {nodes} Machines and Nodes"));
            tokio::try_join!(bare.machines(&set, indices.clone()), bare.register(indices))?;
            let (controller, start_up) = bare.start_controller().await?;
            let meter = bare.meter(Some(&controller));
            let key = &Series::Policy.new_key();
            let sample = async |operation: Operation| {
                let edit = policy.patch(json!({"spec": {"labels": {key: operation.values().1}}}));
                meter.sample(&bare.nodes, (key, operation), SHORT_QUIET, edit).await
            };
            let add = sample(Operation::Add).await?;
            journal.say(format!("{nodes} Nodes without core: add {:.2} s", add.seconds));
            journal.record(|results| results.large.push(Large { nodes, start_up, add }))?;
            if nodes < size {
                sample(Operation::Remove).await?;
            }
        }
        Ok(())
    };
    bare.lab.with_logs(measure.await)
}

/// Starts the controller on one Cluster, and then on `count`.
///
/// They share an API server, so each sees all its Nodes. Each therefore has Machines for the same few Nodes,
/// and costs the controller what a Cluster of that size costs.
pub(super) async fn clusters(count: u32, journal: &mut Journal) -> Result<()> {
    journal.say(format!("Starting servers for {count} Clusters"));
    let bare = Bare::start().await?;
    let labels = json!({Series::Group.new_key(): "gold"});
    let usage_with = async |indices: Range<u32>| {
        for index in indices.clone() {
            let set = bare.cluster(&format!("cluster-{index}"), NODES_OF_A_CLUSTER, labels.clone()).await?;
            bare.machines(&set, 0..NODES_OF_A_CLUSTER).await?;
        }
        let (controller, _) = bare.start_controller().await?;
        eventually("every Cluster's report has its Nodes in sync", async || {
            let reports = bare.lab.list(Kind::REPORT).await?;
            let synced =
                reports.iter().filter(|it| it["status"]["nodes"]["inSync"] == NODES_OF_A_CLUSTER).count();
            ensure!(synced == indices.end as usize, "{synced} have");
            Ok(())
        })
        .await?;
        usage(controller.id())
    };
    let measure = async {
        bare.register(0..NODES_OF_A_CLUSTER).await?;
        let with_one = usage_with(0..1).await?;
        let with_all = usage_with(1..count).await?;
        let clusters = Clusters { count, nodes_each: NODES_OF_A_CLUSTER, with_one, with_all };
        journal.record(|results| results.clusters = Some(clusters))
    };
    bare.lab.with_logs(measure.await)
}

fn node_name(index: u32) -> String {
    format!("worker-{index:05}.bench")
}

/// The text of the answer, which few callers need decoded.
async fn create(server: &ApiServer, kind: Kind, namespace: Option<&str>, manifest: &Value) -> Result<String> {
    let url = kube::core::Request::new(DynamicObject::url_path(&kind.resource(CORE), namespace));
    let request = url.create(&PostParams::default(), serde_json::to_vec(manifest)?)?;
    let answer = server.client().request_text(request).await;
    answer.with_context(|| format!("creating {} {}", kind.name, name_of(manifest)))
}

impl Bare {
    async fn start() -> Result<Self> {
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

    fn meter(&self, controller: Option<&Controller>) -> Meter<'_> {
        let controller = controller.map(|controller| controller.id());
        Meter { servers: vec![self.lab.management(), &self.workload], core: None, controller }
    }

    /// Returns it with what it had used when it first went idle.
    async fn start_controller(&self) -> Result<(Controller, Usage)> {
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
    async fn cluster(&self, name: &str, replicas: u32, mut labels: Value) -> Result<Value> {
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
    async fn machines(&self, set: &Value, indices: Range<u32>) -> Result<()> {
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

    async fn register(&self, indices: Range<u32>) -> Result<()> {
        let options = NodeOptions::default().realistic_size();
        for_each(indices.clone(), async |index| {
            create(&self.workload, Kind::NODE, None, &options.manifest(&node_name(index))?).await.map(drop)
        })
        .await?;
        self.nodes.until_registered(indices.end).await
    }
}
