//! Making a Cluster in a lab.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, topology};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::lab::Lab;
use crate::provider::NodeOptions;
use crate::servers::Relay;
use crate::tools::KUBERNETES_VERSION;

#[must_use]
pub struct ClusterBuilder<'a> {
    lab: &'a Lab,
    name: String,
    body: Value,
    own_server: bool,
    core_behind_relay: bool,
    control_plane_kind: Kind,
    control_plane: Value,
    topology: Option<Vec<Value>>,
}

impl Lab {
    pub fn cluster(&self, name: &str) -> ClusterBuilder<'_> {
        ClusterBuilder::new(self, name)
    }

    /// The Cluster `prod`, made on first use. Groups go there unless they are given another.
    pub async fn default_cluster(&self) -> Result<&Cluster> {
        self.default_cluster.get_or_try_init(|| self.cluster("prod").ready()).await
    }
}

impl Cluster {
    /// A handle on the Cluster of this name on another management cluster, after a move.
    #[must_use]
    pub fn moved_to(&self, lab: &Lab) -> Self {
        let objects = lab.objects(Kind::CLUSTER);
        Self { object: objects.named(self.name()), objects, ..self.clone() }
    }
}

impl<'a> ClusterBuilder<'a> {
    fn new(lab: &'a Lab, name: &str) -> Self {
        let builder = Self {
            lab,
            name: name.into(),
            body: json!({}),
            own_server: false,
            core_behind_relay: false,
            control_plane_kind: Kind::LAB_CONTROL_PLANE,
            control_plane: json!({"version": KUBERNETES_VERSION, "replicas": 0}),
            topology: None,
        };
        match lab.shared_controller {
            Some(_) => builder.label("cluster.x-k8s.io/watch-filter", Lab::SHARED_FILTER),
            None => builder,
        }
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.body["metadata"]["labels"][key] = value.into();
        self
    }

    /// On a workload API server that no other Cluster uses: to stop it, or to schedule pods on it.
    pub fn own_server(self) -> Self {
        Self { own_server: true, ..self }
    }

    /// Core reaches it through [`Cluster::core_relay`], and the controller directly. Cutting that shows
    /// what the controller does to Nodes with no help from core.
    pub fn core_behind_relay(self) -> Self {
        Self { core_behind_relay: true, ..self }
    }

    /// The control plane has no Machines unless this is called.
    pub fn control_plane_replicas(mut self, replicas: u32) -> Self {
        self.control_plane["replicas"] = replicas.into();
        self
    }

    /// One Machine in each of these failure domains.
    pub fn control_plane_across(mut self, failure_domains: &[&str]) -> Self {
        self.control_plane["replicas"] = failure_domains.len().into();
        self.control_plane["failureDomains"] = failure_domains.into();
        self
    }

    pub fn control_plane_nodes(mut self, nodes: &NodeOptions) -> Self {
        self.control_plane["node"] = json!(nodes);
        self
    }

    /// Like the providers that never pass their template's labels on to Machines.
    pub fn control_plane_withholds_labels(mut self) -> Self {
        self.control_plane["withholdLabels"] = true.into();
        self
    }

    /// A kind from [`Lab::install_control_plane_kind`].
    pub fn control_plane_kind(self, kind: Kind) -> Self {
        Self { control_plane_kind: kind, ..self }
    }

    /// Makes the Cluster from a real ClusterClass, with this MachineDeployment in its topology.
    pub fn topology_deployment(mut self, name: &str, replicas: u32, labels: &[(&str, &str)]) -> Self {
        self.topology.get_or_insert_default().push(topology::deployment(name, replicas, labels));
        self
    }

    /// Creates it. Core has a moment's work left, which its groups wait for.
    pub async fn ready(mut self) -> Result<Cluster> {
        let lab = self.lab;
        let name = self.name.as_str();
        let site = &self.lab.management.site;
        let workload = match site.workload_of(lab.namespace(), name) {
            Some(of_a_namesake) => of_a_namesake,
            None if self.own_server => site.new_workload().await?,
            None => site.shared_workload(site.workloads_of(lab.namespace()).len()).await?,
        };
        site.place(lab.namespace(), name, workload.clone());
        let objects = lab.objects(Kind::CLUSTER);
        let core_relay =
            if self.core_behind_relay { Some(Arc::new(Relay::to(&workload).await?)) } else { None };
        let object = objects.named(name);
        let control_plane_kind = self.control_plane_kind;
        let cluster = Cluster { object, workload, control_plane_kind, core_relay, objects };
        // First, or core waits 30 s before it tries to connect again.
        let mut kubeconfig = cluster.kubeconfig()?;
        if let Some(relay) = &cluster.core_relay {
            cluster.set_label_sync_kubeconfig(&kubeconfig).await?;
            kubeconfig = kubeconfig.at_port(relay.port());
        }
        cluster.set_kubeconfig(kubeconfig).await?;

        self.body["spec"] = if let Some(deployments) = self.topology {
            topology::cluster_spec(lab, name, &self.control_plane, &deployments).await?
        } else {
            let mut spec = json!({});
            for (field, kind, part) in [
                ("infrastructureRef", Kind::LAB_CLUSTER, json!({})),
                ("controlPlaneRef", self.control_plane_kind, self.control_plane),
            ] {
                let body = json!({"metadata": {"labels": {CLUSTER_NAME: name}}, "spec": part});
                lab.object(kind, name).apply_as("lab", &kind.manifest(lab.version(), name, body)).await?;
                spec[field] = kind.reference(lab.version(), name);
            }
            spec
        };
        lab.create(Kind::CLUSTER, name, self.body).await?;
        Ok(cluster)
    }
}
