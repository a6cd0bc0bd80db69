//! Edits that go to the Nodes before their Machines, and crashes between the two.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{
    Controller, Fault, Group, Kind, Lab, NodeState, Object, Proxy, Scenario, scenario,
};
use serde_json::{Value, json};

use crate::keys::TIER;
use crate::recovery::{OURS, proxied_controller, workload_proxy};

const LEADS: &str = "label-sync.addons.cluster.x-k8s.io/leads";
const NOTE: &str = "example.com/note";
const TAINT: &str = "example.com/busy";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_crash_at_any_point_of_an_addition_strands_nothing_even_with_the_report_deleted)
            .own_controller(),
        scenario!(after_a_crash_a_node_is_not_taken_back_to_its_machines_value).own_controller(),
        scenario!(the_commands_know_of_keys_that_only_nodes_have).own_controller(),
        scenario!(each_edit_is_one_write_to_each_machine_and_groups_share_the_read_before_a_removal)
            .own_controller(),
    ]
}

/// A key of every kind with this value, or none.
fn spec(value: Option<&str>) -> Value {
    let taints = Vec::from_iter(value.map(|it| json!({"key": TAINT, "value": it, "effect": "NoSchedule"})));
    json!({"spec": {"labels": {OURS: value, TIER: value}, "annotations": {NOTE: value}, "taints": taints}})
}

fn has(node: &NodeState, value: Option<&str>) -> bool {
    [node.label(OURS), node.label(TIER), node.annotation(NOTE)] == [value; 3]
        && node.taint(TAINT).is_some() == value.is_some()
}

struct Fleet {
    controller: Controller,
    management: Proxy,
    gpu: Group,
    policy: Object,
}

impl Fleet {
    async fn start(lab: &Lab) -> Result<Self> {
        let (started, gpu) =
            tokio::try_join!(proxied_controller(lab), lab.deployment("gpu").replicas(3).ready())?;
        let (controller, management) = started;
        let policy = gpu.synced_after(lab.policy("p", json!({"labels": {"base": "yes"}}))).await?;
        Ok(Self { controller, management, gpu, policy })
    }

    /// Kills the controller when every Node has `value`, and only one Machine does.
    async fn crash_before_the_machines(
        &self,
        edit: Value,
        is_done: impl Fn(&NodeState) -> bool,
    ) -> Result<()> {
        self.management.set(Fault::HangAfterPatches(1));
        self.policy.patch(edit).await?;
        self.gpu.nodes_eventually("is ahead of its Machine", is_done).await?;
        self.management.until_hit(2).await?;
        let report = self.gpu.report().await?.get().await?;
        ensure!(report["status"]["conditions"][0]["status"] == "False", "Synced didn't wait: {report}");
        self.controller.kill()?;
        self.management.mend();
        Ok(())
    }
}

async fn a_crash_at_any_point_of_an_addition_strands_nothing_even_with_the_report_deleted(
    lab: &Lab,
) -> Result<()> {
    let fleet = Fleet::start(lab).await?;
    let Fleet { controller, gpu, policy, .. } = &fleet;
    let workload = workload_proxy(gpu).await?;
    // How many Node writes pass: none, some, and all.
    let points = [Some(0), Some(2), None].into_iter().flat_map(|point| [(point, false), (point, true)]);
    for (round, (node_writes, deletes_report)) in points.enumerate() {
        let value = format!("v{round}");
        if let Some(count) = node_writes {
            workload.set(Fault::HangAfterPatches(count));
            policy.patch(spec(Some(&value))).await?;
            workload.until_hit(1).await?;
            let has_leads =
                |it: &Value| it["metadata"]["annotations"].get(LEADS).map(drop).context("it has none");
            gpu.report().await?.eventually("has the leads", has_leads).await?;
            controller.kill()?;
            workload.mend();
        } else {
            fleet.crash_before_the_machines(spec(Some(&value)), |node| has(node, Some(&value))).await?;
        }
        if deletes_report {
            gpu.report().await?.delete().await?;
        }
        policy.patch(spec(None)).await?;
        controller.restart().await?;
        lab.cli(&["status", "gpu", "--wait"]).succeeds().await?;
        for node in gpu.nodes().await? {
            let states = node.caught_up().await?.states;
            ensure!(states.last().is_some_and(|it| has(it, None)), "round {round} left {:?}", states.last());
        }
    }
    for machine in lab.list(Kind::MACHINE).await? {
        let (labels, annotations) = (&machine["metadata"]["labels"], &machine["metadata"]["annotations"]);
        ensure!(!format!("{labels}{annotations}").contains("example.com/"), "still ours: {machine:#}");
    }
    for node in gpu.nodes().await? {
        let states = node.caught_up().await?.states;
        for key in [OURS, TIER] {
            let mut values: Vec<_> = states.iter().map(|it| it.label(key)).collect();
            values.dedup();
            ensure!(values.iter().flatten().is_sorted_by(|a, b| a < b), "{key} flapped: {values:?}");
        }
    }
    gpu.assert_no_rollout().await
}

/// While a policy is a dry run its keys stay as they are, which is otherwise as the Machines have them.
async fn after_a_crash_a_node_is_not_taken_back_to_its_machines_value(lab: &Lab) -> Result<()> {
    let fleet = Fleet::start(lab).await?;
    let Fleet { controller, gpu, policy, .. } = &fleet;
    let label = |value: Option<&str>| json!({"spec": {"labels": {OURS: value}}});
    gpu.synced_after(policy.patch(label(Some("silver")))).await?;
    for (value, deletes_report) in [(Some("gold"), false), (Some("tin"), true), (None, false)] {
        fleet.crash_before_the_machines(label(value), |node| node.label(OURS) == value).await?;
        if deletes_report {
            gpu.report().await?.delete().await?;
        }
        policy.patch(json!({"spec": {"dryRun": true}})).await?;
        controller.restart().await?;
        gpu.until_report_mentions("dry run").await?;
        gpu.synced_after(policy.patch(json!({"spec": {"dryRun": false}}))).await?;
    }
    gpu.machines_eventually_lack(OURS).await?;
    gpu.assert_history(OURS, &[None, Some("silver"), Some("gold"), Some("tin"), None]).await
}

async fn the_commands_know_of_keys_that_only_nodes_have(lab: &Lab) -> Result<()> {
    let fleet = Fleet::start(lab).await?;
    let Fleet { controller, gpu, policy, .. } = &fleet;
    let released = format!("{}/p", lab.namespace());
    fleet.crash_before_the_machines(spec(Some("gold")), |node| has(node, Some("gold"))).await?;
    policy.patch(spec(None)).await?;
    let preview = lab.cli(&["preview", "-o", "json"]).await?.exits(1)?.json()?;
    let losses = preview["changes"].as_array().into_iter().flatten().filter(|it| it["new"].is_null());
    let losses: Vec<_> = losses.map(|it| json!([it["nodes"], it["source"]])).collect();
    ensure!(losses == vec![json!([3, format!("policy {released}")]); 4], "{preview:#}");
    policy.delete().await?;
    lab.cli(&["release", "--policy", &released]).succeeds().await?;
    gpu.nodes_eventually("has lost the policy's keys", |node| has(node, None)).await?;

    controller.restart().await?;
    gpu.synced_after(lab.policy("p", json!({}))).await?;
    fleet.crash_before_the_machines(spec(Some("tin")), |node| has(node, Some("tin"))).await?;
    lab.cli(&["release"]).succeeds().await?;
    gpu.nodes_eventually("has lost every key", |node| has(node, None)).await
}

async fn each_edit_is_one_write_to_each_machine_and_groups_share_the_read_before_a_removal(
    lab: &Lab,
) -> Result<()> {
    let (_controller, cluster) = tokio::try_join!(lab.controller().start(), lab.cluster("prod").ready())?;
    let groups =
        ["a", "b", "c", "d"].map(|name| lab.deployment(name).in_cluster(&cluster).replicas(2).ready());
    futures::future::try_join_all(groups).await?;
    let policy = lab.policy("p", json!({})).await?;
    for (value, lists) in [(Some("silver"), 0), (Some("gold"), 0), (None, 1)] {
        lab.until_quiet().await?;
        let mark = lab.mark();
        policy.patch(json!({"spec": {"labels": {OURS: value}}})).await?;
        lab.cli(&["status", "--wait"]).succeeds().await?;
        lab.until_quiet().await?;
        let writes = lab.writes_since(&mark)?;
        let count = |resource| writes.iter().filter(|it| it.resource == resource && it.code == 200).count();
        ensure!([count("machines"), count("nodes")] == [8, 8], "for {value:?}: {writes:#?}");
        let mut reads = lab.requests_since(&mark)?;
        reads.retain(|it| {
            it.verb == "list" && it.resource == "nodelabelpolicies" && it.user == writes[0].user
        });
        ensure!(reads.len() == lists, "for {value:?}: {reads:#?}");
    }
    Ok(())
}
