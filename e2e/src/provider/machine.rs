//! A LabMachine has a Node for as long as it exists.

use anyhow::Result;
use serde_json::json;

use super::task::{Task, provisioned, register};
use super::{NodeOptions, node_name};
use crate::objects::{Node, unless_code};

const FINALIZER: &str = "infrastructure.cluster.x-k8s.io/lab-machine";
/// `clusterctl move` sets this before it deletes an object that lives on elsewhere.
const MOVED: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub(super) async fn reconcile(task: &Task) -> Result<()> {
    let node =
        || anyhow::Ok(Node::new(task.workload()?, &node_name(&task.objects.namespace, task.handle.name())));
    if task.is_deleted() {
        if task.object["metadata"]["annotations"][MOVED].is_null() {
            node()?.delete().await?;
        }
        return task.handle.patch(json!({"metadata": {"finalizers": null}})).await;
    }
    // It has its Node, perhaps from before a move.
    if !task.object["spec"]["providerID"].is_null() {
        return task.report(provisioned()).await;
    }
    let options = NodeOptions::from_spec(&task.object["spec"])?;
    if options.held {
        return Ok(());
    }
    let node = node()?;
    let provider_id = register(&node, &options).await?;
    let patch = json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"providerID": provider_id}, "status": provisioned()});
    if unless_code(404, task.handle.patch(patch).await)?.is_none() {
        node.delete().await?;
    }
    Ok(())
}
