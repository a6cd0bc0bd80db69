//! Clusters that a real ClusterClass shapes, out of the stand-in provider's templates.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Cluster, Group, name_of};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::lab::Lab;
use crate::tools::CoreVersion;
use crate::wait::eventually;

const WORKER_CLASS: &str = "worker";

pub(super) fn deployment(name: &str, replicas: u32, labels: &[(&str, &str)]) -> Value {
    let mut deployment = json!({"class": WORKER_CLASS, "name": name, "replicas": replicas});
    if !labels.is_empty() {
        deployment["metadata"] = json!({"labels": labels.iter().copied().collect::<BTreeMap<_, _>>()});
    }
    deployment
}

/// Creates a ClusterClass called `name`, and returns the spec of a Cluster of that class.
pub(super) async fn cluster_spec(
    lab: &Lab,
    name: &str,
    control_plane: &Value,
    deployments: &[Value],
) -> Result<Value> {
    let core = lab.version();
    let template = async |kind: Kind, spec: Value| {
        lab.create(kind, name, json!({"spec": {"template": {"spec": spec}}})).await?;
        let field = if core == CoreVersion::Older { "ref" } else { "templateRef" };
        anyhow::Ok(json!({field: kind.versioned_reference(core, name)}))
    };
    let filler = || json!({"standIn": true});
    let machine = template(Kind::LAB_MACHINE_TEMPLATE, filler()).await?;
    let withhold = json!({"withholdLabels": control_plane["withholdLabels"] == true});
    let mut control_plane_class = template(Kind::LAB_CONTROL_PLANE_TEMPLATE, withhold).await?;
    control_plane_class["machineInfrastructure"] = machine.clone();
    let worker =
        json!({"bootstrap": template(Kind::LAB_CONFIG_TEMPLATE, filler()).await?, "infrastructure": machine});
    let (mut worker, mut topology) = match core {
        CoreVersion::Current => (worker, json!({"classRef": {"name": name}})),
        CoreVersion::Older => (json!({"template": worker}), json!({"class": name})),
    };
    worker["class"] = WORKER_CLASS.into();
    let spec = json!({
        "infrastructure": template(Kind::LAB_CLUSTER_TEMPLATE, filler()).await?,
        "controlPlane": control_plane_class,
        "workers": {"machineDeployments": [worker]},
    });
    let class = lab.create(Kind::CLUSTER_CLASS, name, json!({"spec": spec})).await?;
    class.field_eventually_is("/status/observedGeneration", 1).await?;

    topology["version"] = control_plane["version"].clone();
    topology["controlPlane"] = json!({"replicas": control_plane["replicas"]});
    topology["workers"] = json!({"machineDeployments": deployments});
    Ok(json!({"topology": topology}))
}

impl Cluster {
    /// The MachineDeployment that core made for this entry of the topology, once it is ready.
    pub async fn topology_deployment(&self, name: &str) -> Result<Group> {
        let selector =
            format!("{CLUSTER_NAME}={},topology.cluster.x-k8s.io/deployment-name={name}", self.name());
        let deployments = self.objects.of(Kind::MACHINE_DEPLOYMENT);
        let find = async || deployments.list(&selector).await?.pop().context("there is none");
        let found = eventually(&format!("core makes a MachineDeployment for {name}"), find).await?;
        self.group(Kind::MACHINE_DEPLOYMENT, name_of(&found)).await
    }

    /// Changes one MachineDeployment's entry in the topology.
    pub async fn edit_topology_deployment(&self, name: &str, edit: impl Fn(&mut Value)) -> Result<()> {
        self.edit(|cluster| {
            let mut deployments = cluster["spec"]["topology"]["workers"]["machineDeployments"].clone();
            let entry = deployments.as_array_mut().into_iter().flatten().find(|entry| entry["name"] == name);
            edit(entry.with_context(|| format!("the topology has no {name}"))?);
            Ok(json!({"spec": {"topology": {"workers": {"machineDeployments": deployments}}}}))
        })
        .await
    }

    /// Sets or removes a label of a MachineDeployment in the topology.
    pub async fn set_topology_label(&self, deployment: &str, key: &str, value: Option<&str>) -> Result<()> {
        self.edit_topology_deployment(deployment, |entry| {
            let mut labels = entry["metadata"]["labels"].as_object().cloned().unwrap_or_default();
            match value {
                Some(value) => labels.insert(key.into(), value.into()),
                None => labels.remove(key),
            };
            entry["metadata"]["labels"] = labels.into();
        })
        .await
    }
}
