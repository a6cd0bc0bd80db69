//! Edits that do more than their files show, which must not pass for harmless.

use std::fs;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::{Value, json};

use super::cast::{CSI, SHAPE, TIER};
use super::trial::changes;
use crate::manifests::{file, with};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(resuming_a_cluster_is_previewed_with_the_edits_that_waited),
        scenario!(a_preview_doubts_input_that_is_not_what_gets_applied),
    ]
}

async fn resuming_a_cluster_is_previewed_with_the_edits_that_waited(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("east").topology_deployment("shaped", 1, &[(SHAPE, "a")]).ready().await?;
    let (shaped, plain) = tokio::try_join!(
        cluster.topology_deployment("shaped"),
        lab.deployment("plain").in_cluster(&cluster).template_label(TIER, "gold").ready(),
    )?;
    shaped.label("node.cluster.x-k8s.io/by-hand", "1").await?;
    shaped.nodes_eventually_have("node.cluster.x-k8s.io/by-hand", "1").await?;
    tokio::try_join!(shaped.nodes_eventually_have(SHAPE, "a"), plain.nodes_eventually_have(TIER, "gold"))?;
    cluster.set_paused(true).await?;
    tokio::try_join!(
        cluster.condition_eventually_is("Paused", "True"),
        plain.condition_eventually_is("Paused", "True")
    )?;
    cluster.set_topology_label("shaped", SHAPE, None).await?;
    plain.label_template(TIER, "tin").await?;

    let resumed =
        file(lab, "cluster.yaml", [&with(&cluster.get().await?, &[("/spec/paused", json!(false))])])?;
    let report = lab.cli(&["preview", &resumed, "-o", "json"]).await?.exits(1)?.json()?;
    let expected =
        [format!(r#"{} {SHAPE} "a" null 1"#, shaped.name()), format!(r#"plain {TIER} "gold" "tin" 1"#)];
    ensure!(changes(&report) == expected, "{report:#}");
    cluster.set_paused(false).await?;
    tokio::try_join!(shaped.nodes_eventually_lack(SHAPE), plain.nodes_eventually_have(TIER, "tin"))?;

    let other_class = with(&cluster.get().await?, &[("/spec/topology/classRef/name", json!("unseen"))]);
    let told = lab.cli(&["preview", &file(lab, "cluster.yaml", [&other_class])?]).await?;
    told.exits(2)?.says("the labels that it gives are left out").map(drop)
}

async fn a_preview_doubts_input_that_is_not_what_gets_applied(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    let policy =
        |labels: Value| Kind::POLICY.manifest(lab.version(), "storage", json!({"spec": {"labels": labels}}));
    let empty = file(lab, "policy.yaml", [&policy(json!({}))])?;
    let full = file(lab, "policy.yaml", [&policy(json!({CSI: "1"}))])?;
    let preview = |args: &[&str]| lab.cli(&[&["preview"], args].concat());

    // Helm takes over from kubectl, whose note never hears of the label.
    lab.kubectl(&["apply", "--validate=false", "-f", &empty]).succeeds().await?;
    let patch = json!({"spec": {"labels": {CSI: "1"}}}).to_string();
    lab.kubectl(&["patch", "nlp", "storage", "--type=merge", "--field-manager=helm", "-p", &patch])
        .succeeds()
        .await?;
    gpu.nodes_eventually_have(CSI, "1").await?;
    preview(&[&empty]).await?.exits(1)?.says(&format!("- {CSI}=1"))?;

    gpu.patch(json!({"metadata": {"managedFields": [{}]}})).await?;
    let unlabelled = Kind::MACHINE_DEPLOYMENT.manifest(lab.version(), "gpu", json!({}));
    preview(&[&file(lab, "gpu.yaml", [&unlabelled])?]).await?.exits(1)?.says(&format!("- {TIER}=gold"))?;

    let old = lab.directory("old")?;
    let new = lab.directory("new")?;
    fs::copy(&full, format!("{new}/policy.yaml"))?;
    preview(&[&old, &new]).await?.exits(2)?.says("--allow-empty")?;
    preview(&[&old, &new, "--allow-empty"]).await?.exits(0)?;
    fs::copy(&full, format!("{old}/policy.yaml"))?;
    for directory in [&old, &new] {
        fs::write(format!("{directory}/kustomization.yaml"), "resources: [policy.yaml]")?;
    }
    preview(&[&old, &new]).await?.exits(0)?.says("kustomize build")?.says("evicted or stranded.")?;
    fs::write(format!("{new}/kustomization.yaml"), "resources: []")?;
    preview(&[&old, &new]).await?.exits(2)?.says("kustomization.yaml is edited")?.says(
        ", as far as could be seen.\nPods: none deleted, evicted or stranded, as far as could be seen.",
    )?;

    let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "fleet"}});
    let with_release = file(lab, "release.yaml", [&policy(json!({CSI: "1"})), &release])?;
    preview(&[&full, &with_release]).await?.exits(2)?.says("what it deploys is not in the input")?;

    let cluster = Kind::CLUSTER.manifest(lab.version(), "prod", json!({"spec": {"paused": false}}));
    let cluster = file(lab, "cluster.yaml", [&cluster])?;
    let elsewhere = lab.kubeconfig().in_namespace("default");
    preview(&[&cluster]).kubeconfig(elsewhere).await?.exits(2)?.says("Give the namespace with -n")?;
    preview(&[&cluster, "-n", "default"]).await?.exits(0)?.says("no Node to change yet")?;
    preview(&[&cluster, &cluster, "-n", "default"])
        .await?
        .exits(2)?
        .says("OLD has it and the cluster doesn't")
        .map(drop)
}
