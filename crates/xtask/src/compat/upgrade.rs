//! The released controller writes, and this checkout's takes over: it changes nothing, and can remove it all.

use std::path::Path;

use anyhow::{Result, ensure};
use capi_label_sync_api::names;
use capi_label_sync_e2e::tools::{self, Release};
use capi_label_sync_e2e::{Controller, Kind, Lab, NodeHistory, NodeState, eventually};

use super::fleet::Fleet;
use super::interface::{Interface, Manifests, cli};
use super::samples;

pub async fn check(lab: &Lab, release: &Release, save_samples: bool) -> Result<()> {
    let old_product = release.product();
    let old = install_and_run(lab, &old_product).await?;
    let fleet = Box::pin(Fleet::start(lab)).await?;
    settle(lab, &old_product).await?;
    let before = histories(&fleet).await?;
    println!("ok: {} gave {} Nodes their labels, annotations and taints", release.commit(), before.len());
    if save_samples {
        fleet.with_an_obstacle(samples::save(lab, release)).await?;
    }
    let files = Manifests::of(lab, &lab.object(Kind::MACHINE_DEPLOYMENT, "gpu").get().await?)?;
    let released = Interface::of(lab, &old_product, &old, &files).await?;
    old.terminate().await?;

    let mark = lab.mark();
    let new_product = tools::product()?;
    let new = install_and_run(lab, &new_product).await?;
    until_it_has_planned_every_node(&new).await?;
    settle(lab, &new_product).await?;
    let mut writes = lab.writes_since(&mark)?;
    writes.retain(|write| write.resource == "nodes");
    ensure!(writes.is_empty(), "the upgrade wrote Nodes: {writes:#?}");
    for (before, after) in before.iter().zip(histories(&fleet).await?) {
        ensure!(before.states.len() == after.states.len(), "the upgrade changed a Node: {after:#?}");
    }
    println!("ok: this checkout took over, and changed no Node");

    let compared = released.is_kept_by(&Interface::of(lab, &new_product, &new, &files).await?)?;
    println!("ok: it still has {compared}");

    fleet.withdraw_everything().await?;
    assert_nothing_is_left(lab, &fleet).await?;
    println!("ok: it removed all that {} wrote, and nothing else", release.commit());
    Ok(())
}

/// With that release's own CRDs and RBAC.
async fn install_and_run(lab: &Lab, product: &Path) -> Result<Controller> {
    lab.management().apply_manifests(&cli(lab, product, &["manifests"]).succeeds().await?).await?;
    let controller = lab.controller().program(product).kubeconfig(lab.controller_kubeconfig().await?);
    let global = format!("--global-policy-namespace={}", Lab::SYSTEM_NAMESPACE);
    controller.everywhere().flag("--leader-elect").flag(global).start().await
}

async fn settle(lab: &Lab, product: &Path) -> Result<()> {
    cli(lab, product, &["status", "--wait", "--timeout=90s"]).succeeds().await?;
    lab.until_quiet().await
}

/// The reports are the old controller's until the new one differs, so they can't show that it has looked.
async fn until_it_has_planned_every_node(controller: &Controller) -> Result<()> {
    eventually("the new controller has read the Nodes and found them in sync", async || {
        let metrics = controller.metrics().await?;
        for (name, value) in [("cluster_reachable", 1), ("nodes_out_of_sync", 0)] {
            let wanted = format!(r#"capi_label_sync_{name}{{namespace="prod",cluster="east"}} {value}"#);
            ensure!(metrics.lines().any(|line| line == wanted), "its metrics are:\n{metrics}");
        }
        Ok(())
    })
    .await
}

async fn histories(fleet: &Fleet) -> Result<Vec<NodeHistory>> {
    let mut histories = Vec::new();
    for node in fleet.nodes().await? {
        histories.push(node.caught_up().await?);
    }
    Ok(histories)
}

/// Apart from core's own annotations, and its taint on the Nodes of an older template.
fn is_as_registered(now: &NodeState, registered: &NodeState) -> bool {
    let annotations = now.annotations.iter().filter(|(key, _)| !key.starts_with("cluster.x-k8s.io/"));
    let taints =
        now.taints.iter().filter(|taint| !taint.starts_with("node.cluster.x-k8s.io/outdated-revision"));
    now.labels == registered.labels
        && annotations.eq(&registered.annotations)
        && taints.eq(&registered.taints)
}

async fn assert_nothing_is_left(lab: &Lab, fleet: &Fleet) -> Result<()> {
    for node in fleet.nodes().await? {
        let registered = node.history()?.states.remove(0);
        node.eventually("is as it registered", |now| is_as_registered(now, &registered)).await?;
    }
    eventually("no record is left", async || {
        for kind in [Kind::MACHINE, Kind::REPORT] {
            for object in lab.list(kind).await? {
                let metadata = &object["metadata"];
                let record = &metadata["annotations"][names::RECORD.as_str()];
                ensure!(record.is_null(), "{} {} has {record}", kind.name, metadata["name"]);
            }
        }
        Ok(())
    })
    .await?;
    for group in fleet.groups() {
        group.assert_no_rollout().await?;
    }
    Ok(())
}
