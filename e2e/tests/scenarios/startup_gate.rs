//! A new Node takes no pod until it has its labels.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Lab, NodeOptions, Scenario, sample, scenario, tools};
use serde_json::{Value, json};

use crate::keys::{GATE, TIER};

const GPU: &str = "example.com/gpu";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_pod_that_avoids_a_label_never_lands_on_a_gated_node).own_controller(),
        scenario!(pause_holds_the_gate_and_refusals_and_conflicts_do_not),
    ]
}

/// Nodes as kubeadm would register them from the sample.
pub fn gated() -> Result<NodeOptions> {
    let template = sample("startup-gate.yaml")?;
    let taint = &template["spec"]["template"]["spec"]["joinConfiguration"]["nodeRegistration"]["taints"][0];
    let (key, effect) =
        taint["key"].as_str().zip(taint["effect"].as_str()).context("the sample has no taint")?;
    Ok(NodeOptions::default().taint(&format!("{key}:{effect}")))
}

fn affinity(operator: &str) -> Value {
    let terms = json!([{"matchExpressions": [{"key": TIER, "operator": operator, "values": ["gold"]}]}]);
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    json!({"affinity": {"nodeAffinity": required}, "tolerations": [{"key": GPU, "operator": "Exists"}]})
}

/// Each Node registered gated, and has had all that its group and `taints.yaml` give whenever it wasn't.
async fn opens_only_when_complete(group: &Group) -> Result<()> {
    group.nodes_eventually("has lost the gate", |node| node.taint(GATE).is_none()).await?;
    for node in group.nodes().await? {
        let history = node.caught_up().await?;
        let gate = history.values(|node| node.taint(GATE).is_some());
        ensure!(gate == [true, false], "on {}, the gate went {gate:?}", node.name());
        for open in history.states.iter().filter(|state| state.taint(GATE).is_none()) {
            let given =
                [open.label(TIER), open.label(GPU), open.annotation("example.com/contact"), open.taint(GPU)];
            ensure!(given.iter().all(Option::is_some), "{} was open too soon: {open:?}", node.name());
        }
    }
    Ok(())
}

async fn a_pod_that_avoids_a_label_never_lands_on_a_gated_node(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").own_server().ready().await?;
    let workload = cluster.workload();
    let _scheduler = workload.start_scheduler()?;
    // Any server can check the sample against kubeadm's own schema.
    workload.install_crds([tools::kubeadm_template_crd()?]).await?;
    workload.apply_sample("startup-gate.yaml").await?;
    lab.install_manifests().await?;
    lab.sample_policy("taints.yaml").await?;
    let group =
        |name| lab.deployment(name).in_cluster(&cluster).label(TIER, "gold").label("accelerator", "gpu");

    // With no controller yet, the moment between a Node and its labels lasts as long as we like.
    let avoider = workload.pod("avoider", affinity("NotIn")).await?;
    let gold = group("gold").nodes(gated()?).ready().await?;
    avoider.until_unschedulable("untolerated taint").await?;
    let controller = lab.controller().start().await?;
    opens_only_when_complete(&gold).await?;
    workload.pod("seeker", affinity("In")).await?.until_scheduled().await?;

    gold.scale(4).await?;
    opens_only_when_complete(&gold).await?;
    gold.first_node().await?.register_again().await?;
    opens_only_when_complete(&gold).await?;
    let later = workload.pod("later", affinity("NotIn")).await?;
    later.until_unschedulable("4 node(s) didn't match Pod's node affinity").await?;
    avoider.until_unschedulable("nodes are available").await?;

    // Without the gate, the same moment lets the pod on.
    controller.kill()?;
    let ungated = group("ungated").ready().await?.first_node().await?;
    let landed = avoider.until_scheduled().await?;
    ensure!(landed == ungated.name(), "it landed on {landed}");
    controller.restart().await?;
    ungated.eventually_has(TIER, "gold").await?;
    ensure!(ungated.history()?.values(|node| node.taint(GATE)) == [None], "the controller added the gate");
    Ok(())
}

async fn pause_holds_the_gate_and_refusals_and_conflicts_do_not(lab: &Lab) -> Result<()> {
    lab.sample_policy("taints.yaml").await?;
    lab.policy("at-odds", json!({"labels": {TIER: "silver", "kubernetes.io/os": "plan9"}})).await?;
    let bare = lab.deployment("bare").nodes(gated()?).ready();
    let pool =
        lab.pool_without_machines("spot").label(TIER, "gold").label("accelerator", "gpu").nodes(gated()?);
    let web = lab.deployment("web").template_label(TIER, "gold").label("accelerator", "gpu").nodes(gated()?);
    let (bare, pool, web) = tokio::try_join!(bare, pool.ready(), web.ready())?;
    opens_only_when_complete(&pool).await?;
    opens_only_when_complete(&web).await?;

    web.pause().await?;
    web.until_report_mentions("Paused").await?;
    let node = web.first_node().await?;
    node.register_again().await?;
    web.report().await?.field_eventually_is("/status/nodes/gated", 1).await?;
    // By the time that a later Node is through, this one would have been.
    bare.first_node().await?.register_again().await?;
    bare.nodes_eventually("has lost the gate", |node| node.taint(GATE).is_none()).await?;
    ensure!(
        node.caught_up().await?.values(|node| node.taint(GATE).is_some()) == [true],
        "it opened in a pause"
    );
    web.unpause().await?;
    opens_only_when_complete(&web).await
}
