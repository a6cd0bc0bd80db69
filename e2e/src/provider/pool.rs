//! A MachinePool gets bare Nodes, or LabMachines from which core makes Machines.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::node::provider_id;
use super::task::{Task, owner_reference, provisioned, register};
use super::{NodeOptions, node_name, node_name_of};
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::objects::{Node, name_of, unless_code};

pub(super) async fn reconcile(pool: &Task) -> Result<()> {
    let name = pool.object["spec"]["template"]["spec"]["infrastructureRef"]["name"].as_str();
    let handle = pool.objects.of(Kind::LAB_MACHINE_POOL).named(name.context("no infrastructureRef")?);
    let infrastructure = handle.get().await?;
    let spec = &infrastructure["spec"];
    let names = pool.replica_names();
    let node_of = |name: &str| node_name(&pool.objects.namespace, name);
    let wanted: Vec<Value> = names.iter().map(|name| provider_id(&node_of(name)).into()).collect();
    let had = spec["providerIDList"].as_array().cloned().unwrap_or_default();
    if had == wanted && infrastructure["status"]["ready"] == true {
        return Ok(());
    }
    pool.ensure_not_paused().await?;

    let added = names.iter().skip(had.len());
    let mut status = provisioned();
    status["replicas"] = names.len().into();
    if spec["withoutMachines"] == true {
        for name in added {
            register(&Node::new(pool.workload()?, &node_of(name)), &NodeOptions::from_spec(spec)?).await?;
        }
        for id in had.iter().skip(names.len()).filter_map(Value::as_str) {
            Node::new(pool.workload()?, node_name_of(id)).delete().await?;
        }
    } else {
        status["infrastructureMachineKind"] = Kind::LAB_MACHINE.name.into();
        let machines = pool.objects.of(Kind::LAB_MACHINE);
        let labels =
            json!({CLUSTER_NAME: pool.cluster_name()?, "cluster.x-k8s.io/pool-name": pool.handle.name()});
        let metadata =
            json!({"labels": labels, "ownerReferences": [owner_reference(&infrastructure, false)]});
        for name in added {
            unless_code(
                409,
                machines.create(name, json!({"metadata": metadata, "spec": {"node": spec["node"]}})).await,
            )?;
        }
        for machine in machines.list(&format!("cluster.x-k8s.io/pool-name={}", pool.handle.name())).await? {
            if names.iter().all(|name| name != name_of(&machine)) {
                machines.named(name_of(&machine)).delete().await?;
                pool.objects.of(Kind::MACHINE).named(name_of(&machine)).delete().await?;
            }
        }
    }
    handle.patch(json!({"spec": {"providerIDList": wanted}, "status": status})).await
}
