//! What `preview` says before anything is installed, and of what it can't see.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Client, Kind, Lab, Relay, Scenario, scenario};
use serde_json::{Value, json};

use super::cast::{CSI, DEDICATED, TIER};
use super::trial::{changes, items};
use crate::manifests::{file, with};

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_preview_needs_no_crd_and_tells_what_starting_the_controller_does).alone(),
        scenario!(a_preview_never_counts_what_it_could_not_read),
        scenario!(a_preview_explains_an_edit_that_changes_less_than_it_seems_to),
        scenario!(a_preview_follows_whoever_applies_a_group).on_both_cores(),
    ]
}

fn policy(lab: &Lab, name: &str, spec: &Value) -> Result<String> {
    file(lab, "policy.yaml", [&Kind::POLICY.manifest(lab.version(), name, json!({"spec": spec}))])
}

async fn a_preview_needs_no_crd_and_tells_what_starting_the_controller_does(lab: &Lab) -> Result<()> {
    let other = lab.another_namespace().await?;
    let (gpu, web) = tokio::try_join!(
        lab.deployment("gpu").replicas(2).label(TIER, "gold").ready(),
        other.deployment("web").ready(),
    )?;
    let node = gpu.first_node().await?;
    node.label(TIER, "silver").await?;
    let server = gpu.cluster().workload();
    server.pod("legacy", json!({"nodeName": node.name(), "nodeSelector": {TIER: "silver"}})).await?;

    let operator = lab.management().administrator("operator")?.in_namespace(lab.namespace());
    let mark = lab.mark();
    let told = lab.cli(&["preview"]).kubeconfig(operator.clone()).await?.exits(1)?;
    let told =
        told.says(&format!("~ {TIER}: silver -> gold  label from group, on 1 Node"))?.says(node.name())?;
    told.says("Pods: 1 stranded.")?.says("Pod/legacy -n default")?.says("a CNI's own")?;
    let report = lab.cli(&["preview", "-A", "-o", "json"]).await?.exits(1)?.json()?;
    let expected = [format!(r#"gpu {TIER} "silver" "gold" 1"#), format!(r#"gpu {TIER} null "gold" 1"#)];
    ensure!(changes(&report) == expected && items(&report["clusters"]).len() == 2, "{report:#}");
    lab.cli(&["preview", "-n", "default"]).await?.exits(2)?.says("no Cluster in namespace default")?;

    let global = policy(lab, "fleet", &json!({"labels": {CSI: "1"}}))?;
    let preview = ["preview", &global, "-n", Lab::SYSTEM_NAMESPACE, "-o", "json"];
    let report = lab.cli(&preview).kubeconfig(operator).await?.exits(1)?.json()?;
    ensure!(changes(&report).contains(&format!(r#"web {CSI} null "1" 1"#)), "{report:#}");
    ensure!(items(&report["changes"]).iter().all(|it| it["pending"] == (it["key"] == TIER)), "{report:#}");
    let requests = lab.requests_since(&mark)?;
    let ours: Vec<_> = requests.iter().filter(|it| it.client == Client::Controller).collect();
    ensure!(ours.iter().any(|it| it.resource == "pods") && ours.iter().all(|it| !it.is_write()), "{ours:#?}");

    let global_flag = format!("--global-policy-namespace={}", Lab::SYSTEM_NAMESPACE);
    let _controller = lab.controller().everywhere().flag(global_flag).start().await?;
    lab.kubectl(&["apply", "--validate=false", "-f", &global, "-n", Lab::SYSTEM_NAMESPACE])
        .succeeds()
        .await?;
    lab.cli(&["status", "-A", "--wait"]).succeeds().await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    web.nodes_eventually_have(CSI, "1").await?;
    lab.cli(&["preview", "-A"]).await?.exits(0)?.says("No Node changes.")?;
    let delete = ["preview", "--delete", &global, "-n", Lab::SYSTEM_NAMESPACE, "-o", "json"];
    let report = lab.cli(&delete).await?.exits(1)?.json()?;
    ensure!(
        changes(&report) == [format!(r#"gpu {CSI} "1" null 2"#), format!(r#"web {CSI} "1" null 1"#)],
        "{report:#}"
    );

    // What a tenant can't see is not taken for deleted, nor for nothing.
    let tenant = lab.tenant("tenant", &["get", "list"]).await?;
    let own = policy(lab, "own", &json!({"labels": {"example.com/own": "1"}}))?;
    let report = lab.cli(&["preview", &own, "-o", "json"]).kubeconfig(tenant).await?;
    let report = report.exits(2)?.says("may not list NodeLabelPolicies")?.json()?;
    ensure!(changes(&report) == [r#"gpu example.com/own null "1" 2"#], "{report:#}");

    let can_i =
        lab.kubectl(&["auth", "can-i", "list", "pods", "-A"]).kubeconfig(lab.controller_kubeconfig().await?);
    can_i.await?.exits(1)?.says("no").map(drop)
}

async fn a_preview_never_counts_what_it_could_not_read(lab: &Lab) -> Result<()> {
    let (east, west) =
        tokio::try_join!(lab.cluster("east").label("site", "east").ready(), lab.cluster("west").ready())?;
    let (near, far) = tokio::try_join!(
        lab.deployment("near").in_cluster(&east).ready(),
        lab.deployment("far").in_cluster(&west).ready(),
    )?;
    let stored = policy(lab, "storage", &json!({"labels": {CSI: "1"}}))?;
    lab.kubectl(&["apply", "--validate=false", "-f", &stored]).succeeds().await?;
    tokio::try_join!(near.nodes_eventually_have(CSI, "1"), far.nodes_eventually_have(CSI, "1"))?;
    let spec = json!({"nodeName": near.first_node().await?.name(), "nodeSelector": {CSI: "1"}});
    let pod = east.workload().pod(lab.namespace(), spec).await?;

    east.workload().apply_sample("../workload/nodes-only.yaml").await?;
    let (_, nodes_only) = east.workload().service_account(lab.namespace(), "capi-label-sync-nodes").await?;
    east.set_label_sync_kubeconfig(nodes_only).await?;
    let relay = Relay::to(west.workload()).await?;
    relay.cut();
    west.set_label_sync_kubeconfig(west.kubeconfig()?.at_port(relay.port())).await?;

    let delete = |more: &[&str]| lab.cli(&[&["preview", "--delete", &stored], more].concat());
    let told = delete(&[]).await?.exits(1)?.says("1 disruptively; unknown in 1 Cluster.")?;
    told.says("Pods: unknown in 2 Clusters.")?
        .says("--pods-as-admin")?
        .says("west: the Nodes can't be read")?;
    let report = delete(&["--fail-on", "pods", "-o", "json"]).await?.exits(2)?.json()?;
    let counts: Vec<_> =
        items(&report["clusters"]).iter().map(|it| json!([it["nodesChanged"], it["podsHit"]])).collect();
    ensure!(counts == [json!([1, null]), json!([null, null])] && report["complete"] == false, "{report:#}");
    let told = delete(&["--fail-on", "pods", "--pods-as-admin", "-o", "markdown"]).await?.exits(1)?;
    told.says("- Pods: 1 stranded; unknown in 1 Cluster.")?
        .says(&format!("- `- {CSI}=1` label from policy"))?;
    delete(&["--cluster", "west"])
        .await?
        .exits(2)?
        .says("Nodes: unknown in 1 Cluster.")?
        .says("Incomplete")?;
    delete(&[]).on_a_terminal().await?.exits(1)?.says("of 2 Clusters")?;

    // An annotation needs no pods, and this edit doesn't reach the Cluster that is down.
    let annotations = json!({"example.com/owner": "ml", "example.com/token": "hunter2"});
    let in_east = json!({"clusterSelector": {"matchLabels": {"site": "east"}}, "annotations": annotations});
    let told = lab.cli(&["preview", &policy(lab, "notes", &in_east)?]).await?.exits(0)?;
    let told = told.says("Not disruptive.")?.says("+ example.com/owner=ml")?.says("example.com/token")?;
    ensure!(!told.stdout.contains("hunter2"), "{told}");
    pod.delete().await
}

async fn a_preview_explains_an_edit_that_changes_less_than_it_seems_to(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").replicas(2).label("pool", "gpu").ready().await?;
    let preview = async |spec: Value| lab.cli(&["preview", &policy(lab, "new", &spec)?]).await;
    let selector = |pool| json!({"matchLabels": {"pool": pool}});
    let labels = json!({CSI: "1"});
    let told = preview(json!({"groupSelector": selector("gpus"), "labels": labels})).await?;
    told.exits(0)?.says("No Node changes.")?.says("no group is selected")?;
    preview(json!({"dryRun": true, "labels": labels})).await?.exits(0)?.says("without dryRun")?;
    preview(json!({"labels": {"kubernetes.io/os": "plan9"}})).await?.exits(0)?.says("is refused")?;
    preview(json!({"lables": labels})).await?.exits(2)?.says("labels")?;
    let misplaced = policy(lab, "new", &json!({"labels": labels}))?;
    lab.cli(&["preview", &misplaced, "-n", "default"])
        .await?
        .exits(2)?
        .says("no Cluster in the namespace")?;
    lab.cli(&["preview", "--delete", &misplaced]).await?.exits(2)?.says("nothing to delete")?;
    let only_kind = |kind: &str| {
        let manifest = json!({"apiVersion": "addons.cluster.x-k8s.io/v1alpha1", "kind": kind, "metadata": {"name": "a"}});
        lab.cli(&["preview", "-"]).stdin(manifest.to_string())
    };
    only_kind("ＮｏｄｅＬａｂｅｌＰｏｌｉｃｙ").await?.exits(2)?.says("ASCII")?;
    only_kind("HelmChartProxy").await?.exits(0)?.says("no policy, group")?;
    lab.cli(&["preview", "-"]).stdin("").await?.exits(2)?.says("no Cluster API object")?;

    let live = gpu.get().await?;
    let edited = |pointer, value| file(lab, "gpu.yaml", [&with(&live, &[(pointer, value)])]);
    let unscoped = edited("/metadata/labels/example.com~1team", json!("ml"))?;
    lab.cli(&["preview", &unscoped]).await?.exits(0)?.says("won't reach Nodes")?;
    let upgraded = edited("/spec/template/spec/version", json!("v1.35.0"))?;
    lab.cli(&["preview", &upgraded]).await?.exits(0)?.says("but Machines go")?.says("replaces Machines")?;
    let shrunk = edited("/spec/replicas", json!(0))?;
    lab.cli(&["preview", &shrunk])
        .await?
        .exits(0)?
        .says("unknown on the Machines that go")?
        .says("from 2 to 0")?;
    let set =
        file(lab, "set.yaml", [&gpu.machine_sets().await?.first().context("there is no set")?.get().await?])?;
    lab.cli(&["preview", "--delete", &set]).await?.exits(1)?.says("MachineDeployment/gpu  2 Nodes")?;
    let pod = gpu
        .cluster()
        .workload()
        .pod(lab.namespace(), json!({"nodeName": gpu.first_node().await?.name()}))
        .await?;
    let told = lab.cli(&["preview", "--delete", &upgraded]).await?.exits(1)?;
    told.says("MachineDeployment/gpu  2 Nodes")?.says("Pods: 1 drained")?;

    let kept = policy(lab, "kept", &json!({"keepOnDelete": true, "labels": labels}))?;
    lab.kubectl(&["apply", "--validate=false", "-f", &kept]).succeeds().await?;
    gpu.nodes_eventually_have(CSI, "1").await?;
    lab.cli(&["preview", "--delete", &kept]).await?.exits(0)?.says("No Node changes.")?;

    // A pause only puts the harm off.
    gpu.cluster().set_paused(true).await?;
    let taints = json!([{"key": DEDICATED, "effect": "NoExecute"}]);
    let told = preview(json!({"groupSelector": selector("gpu"), "taints": taints})).await?.exits(1)?;
    told.says("Pods: 1 evicted")?.says("paused. The changes are shown")?;
    pod.delete().await
}

async fn a_preview_follows_whoever_applies_a_group(lab: &Lab) -> Result<()> {
    const BY_HAND: &str = "node.cluster.x-k8s.io/by-hand";
    let gpu = lab.deployment("gpu").ready().await?;
    let spec = gpu.get().await?["spec"].take();
    let manifest = |labels: Value| {
        Kind::MACHINE_DEPLOYMENT.manifest(
            lab.version(),
            "gpu",
            json!({"metadata": {"labels": labels}, "spec": spec}),
        )
    };
    let old = file(lab, "old.yaml", [&manifest(json!({TIER: "gold"}))])?;
    let new = file(lab, "new.yaml", [&manifest(json!({}))])?;
    let apply = async |path: &str| {
        lab.kubectl(&["apply", "--validate=false", "--server-side", "-f", path]).succeeds().await
    };
    apply(&old).await?;
    lab.kubectl(&["label", "machinedeployment", "gpu", &format!("{BY_HAND}=1")]).succeeds().await?;
    gpu.nodes_eventually_have(BY_HAND, "1").await?;
    gpu.nodes_eventually_have(TIER, "gold").await?;

    for inputs in [&[new.as_str()][..], &[&old, &new]] {
        let report = lab.cli(&[&["preview", "-o", "json"], inputs].concat()).await?.exits(1)?.json()?;
        ensure!(changes(&report) == [format!(r#"gpu {TIER} "gold" null 1"#)], "{report:#}");
        let is_a_guess = report["notes"].to_string().contains("A plain kubectl apply would keep it");
        ensure!(is_a_guess == (inputs.len() == 1), "{report:#}");
    }
    apply(&new).await?;
    gpu.nodes_eventually_lack(TIER).await?;
    gpu.assert_history(BY_HAND, &[None, Some("1")]).await
}
