//! Making MachineDeployments, MachineSets and MachinePools in either API version.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Cluster, Group};
use crate::kinds::Kind;
use crate::lab::Lab;
use crate::provider::NodeOptions;
use crate::tools::KUBERNETES_VERSION;

#[must_use]
pub struct GroupBuilder<'a> {
    lab: &'a Lab,
    kind: Kind,
    name: String,
    cluster: Option<Cluster>,
    body: Value,
    nodes: NodeOptions,
    without_machines: bool,
}

impl Lab {
    pub fn deployment(&self, name: &str) -> GroupBuilder<'_> {
        GroupBuilder::new(self, Kind::MACHINE_DEPLOYMENT, name)
    }

    /// A MachineSet with no MachineDeployment.
    pub fn machine_set(&self, name: &str) -> GroupBuilder<'_> {
        GroupBuilder::new(self, Kind::MACHINE_SET, name)
    }

    pub fn pool(&self, name: &str) -> GroupBuilder<'_> {
        GroupBuilder::new(self, Kind::MACHINE_POOL, name)
    }

    pub fn pool_without_machines(&self, name: &str) -> GroupBuilder<'_> {
        GroupBuilder { without_machines: true, ..self.pool(name) }
    }
}

impl<'a> GroupBuilder<'a> {
    fn new(lab: &'a Lab, kind: Kind, name: &str) -> Self {
        let machine = json!({"version": KUBERNETES_VERSION, "bootstrap": {"dataSecretName": "none"}});
        let mut body = json!({"spec": {"replicas": 1, "template": {"spec": machine}}});
        if kind != Kind::MACHINE_POOL {
            // Core's webhook fills it in.
            body["spec"]["selector"] = json!({"matchLabels": {}});
        }
        Self {
            lab,
            kind,
            name: name.into(),
            cluster: None,
            body,
            nodes: NodeOptions::default(),
            without_machines: false,
        }
    }

    pub fn in_cluster(self, cluster: &Cluster) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    /// One, unless this is called.
    pub fn replicas(self, replicas: u32) -> Self {
        self.with(|group| group["spec"]["replicas"] = replicas.into())
    }

    /// A label on the group itself.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(|group| group["metadata"]["labels"][key] = value.into())
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(|group| group["metadata"]["annotations"][key] = value.into())
    }

    pub fn template_label(self, key: &str, value: &str) -> Self {
        self.with(|group| group["spec"]["template"]["metadata"]["labels"][key] = value.into())
    }

    /// A label in both the selector and the template.
    pub fn selector_label(self, key: &str, value: &str) -> Self {
        self.template_label(key, value)
            .with(|group| group["spec"]["selector"]["matchLabels"][key] = value.into())
    }

    pub fn nodes(self, nodes: NodeOptions) -> Self {
        Self { nodes, ..self }
    }

    /// Any other change to the manifest.
    pub fn with(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self.body);
        self
    }

    /// Creates it, and waits until every Machine has a Node. That is what "no rollout" is judged from.
    pub async fn ready(self) -> Result<Group> {
        // Boxed, so that a scenario which joins several of these is still a small future.
        let group = Box::pin(self.create()).await?;
        Box::pin(group.settle()).await?;
        Ok(group)
    }

    /// Creates it and doesn't wait.
    pub async fn create(mut self) -> Result<Group> {
        let (lab, name) = (self.lab, self.name.as_str());
        let cluster = match self.cluster {
            Some(cluster) => cluster,
            None => lab.default_cluster().await?.clone(),
        };
        let (infrastructure, spec) = if self.kind == Kind::MACHINE_POOL {
            (Kind::LAB_MACHINE_POOL, json!({"node": self.nodes, "withoutMachines": self.without_machines}))
        } else {
            (Kind::LAB_MACHINE_TEMPLATE, json!({"template": {"spec": {"node": self.nodes}}}))
        };
        let template = format!("{}-{name}", cluster.name());
        let manifest = infrastructure.manifest(lab.version(), &template, json!({"spec": spec}));
        lab.object(infrastructure, &template).apply_as("lab", &manifest).await?;

        self.body["spec"]["clusterName"] = cluster.name().into();
        let machine = &mut self.body["spec"]["template"]["spec"];
        machine["clusterName"] = cluster.name().into();
        machine["infrastructureRef"] = infrastructure.reference(lab.version(), &template);
        lab.create(self.kind, name, self.body).await?;
        Ok(Group::new(cluster, self.kind, name))
    }
}
