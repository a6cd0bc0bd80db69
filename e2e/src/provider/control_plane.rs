//! A stand-in control plane is ready at once, and keeps a Machine for each replica.

use anyhow::Result;
use serde_json::{Value, json};

use super::NodeOptions;
use super::task::{Task, owner_reference};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::objects::{name_of, unless_code};

const NAME_LABEL: &str = "cluster.x-k8s.io/control-plane-name";

pub(super) async fn reconcile(plane: &Task) -> Result<()> {
    let names = plane.replica_names();
    if !names.is_empty() || plane.object["status"]["replicas"].as_u64() > Some(0) {
        plane.ensure_not_paused().await?;
        keep_machines(plane, &names).await?;
    }
    let mut status = json!({
        "ready": true,
        "initialized": true,
        "initialization": {"controlPlaneInitialized": true},
        "version": plane.object["spec"]["version"],
        "unavailableReplicas": 0,
    });
    for count in ["replicas", "readyReplicas", "availableReplicas", "updatedReplicas", "upToDateReplicas"] {
        status[count] = names.len().into();
    }
    plane.report(status).await
}

async fn keep_machines(plane: &Task, names: &[String]) -> Result<()> {
    let spec = &plane.object["spec"];
    let core = plane.objects.core;
    let cluster = plane.cluster_name()?;
    let mut labels = if spec["withholdLabels"] == true {
        Value::Null
    } else {
        spec["machineTemplate"]["metadata"]["labels"].clone()
    };
    labels[CLUSTER_NAME] = cluster.into();
    labels["cluster.x-k8s.io/control-plane"] = "".into();
    labels[NAME_LABEL] = plane.handle.name().into();
    // As kubeadm does.
    let node = NodeOptions::from_spec(spec)?.label("node-role.kubernetes.io/control-plane", "");

    let machines = plane.objects.of(Kind::MACHINE);
    for (index, name) in names.iter().enumerate() {
        let infrastructure = json!({"metadata": {"labels": {CLUSTER_NAME: cluster}}, "spec": {"node": node}});
        unless_code(409, plane.objects.of(Kind::LAB_MACHINE).create(name, infrastructure).await)?;
        let mut machine = json!({
            "metadata": {"labels": labels, "ownerReferences": [owner_reference(&plane.object, true)]},
            "spec": {
                "clusterName": cluster,
                "version": spec["version"],
                "bootstrap": {"dataSecretName": "none"},
                "infrastructureRef": Kind::LAB_MACHINE.reference(core, name),
            },
        });
        if let Some(domain) = spec["failureDomains"].get(index) {
            machine["spec"]["failureDomain"] = domain.clone();
        }
        machines
            .named(name)
            .apply_as("lab-control-plane", &Kind::MACHINE.manifest(core, name, machine))
            .await?;
    }
    for machine in machines.list(&format!("{NAME_LABEL}={}", plane.handle.name())).await? {
        if names.iter().all(|name| name != name_of(&machine)) {
            machines.named(name_of(&machine)).delete().await?;
        }
    }
    Ok(())
}
