//! One group by its name, and one host that differs from its group.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Lab, Scenario, sample, scenario};
use serde_json::json;

use super::keys::{CREATE_DISK, DISKS, GPU};
use crate::keys::TIER;
use crate::restart_taints::until_a_later_edit_lands;

const IGNORE: &str = "label-sync.addons.cluster.x-k8s.io/ignore";
const TEAM: &str = "example.com/team";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(a_group_is_selected_by_name_and_a_name_that_matches_none_is_shown),
        scenario!(a_hosts_label_never_reaches_its_node_without_its_annotation),
        scenario!(one_machine_ignores_keys_and_nothing_is_removed),
    ]
}

async fn a_group_is_selected_by_name_and_a_name_that_matches_none_is_shown(lab: &Lab) -> Result<()> {
    let shaped = async {
        lab.cluster("shaped")
            .topology_deployment("gpu", 1, &[])
            .ready()
            .await?
            .topology_deployment("gpu")
            .await
    };
    let (gpu, cpu, spot, shaped) = tokio::try_join!(
        lab.deployment("gpu").ready(),
        lab.deployment("cpu").ready(),
        lab.pool_without_machines("spot").ready(),
        shaped,
    )?;
    let by_label = json!({"groupSelector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "cpu"}}});
    let status = lab.policy("obvious", by_label).await?.verdict_eventually_is("NoGroups", json!({})).await?;
    ensure!(status["conditions"][0]["message"].to_string().contains("groupNames"), "{status}");

    let policy = lab.sample_policy("group-names.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"groups": 2, "unmatchedGroupNames": []})).await?;
    policy.patch(json!({"spec": {"groupNames": ["gpu", "spot", "gpo"]}})).await?;
    let fields = json!({"groups": 3, "unmatchedGroupNames": ["gpo"]});
    let status = policy.verdict_eventually_is("Synced", fields).await?;
    ensure!(status["conditions"][0]["message"].to_string().contains("gpo"), "{status}");
    lab.cli(&["status"]).await?.says("gpo")?;
    policy.patch(json!({"spec": {"groupNames": ["gpu", "spot"]}})).await?;
    policy.verdict_eventually_is("Synced", json!({"unmatchedGroupNames": []})).await?;
    for group in [&gpu, &spot, &shaped] {
        group.assert_taint_history(GPU, &[None, Some("nvidia.com/gpu=present:NoSchedule")]).await?;
    }
    cpu.assert_taint_history(GPU, &[None]).await?;
    lab.cli(&["explain", "nlp/gpu-only"]).await?.says("groupNames rules out 1")?;
    lab.cli(&["explain", "cpu", GPU]).await?.says("groupNames").map(drop)
}

async fn a_hosts_label_never_reaches_its_node_without_its_annotation(lab: &Lab) -> Result<()> {
    let disks = |path: &str| json!([{"path": path, "allowScheduling": true}]).to_string();
    let storage = lab.deployment("storage").replicas(3).ready().await?;
    let (machines, nodes) = (storage.machines().await?, storage.nodes().await?);
    let describe =
        |path| json!({"metadata": {"labels": {CREATE_DISK: "config"}, "annotations": {DISKS: disks(path)}}});
    // One host is described before the policy, and one after it.
    machines[0].patch(describe("/mnt/a")).await?;
    lab.sample_policy("longhorn.yaml").await?.verdict_eventually_is("Synced", json!({})).await?;
    machines[1].patch(describe("/mnt/b")).await?;
    nodes[1].eventually_has(CREATE_DISK, "config").await?;

    lab.policy("fallback", json!({"annotations": {DISKS: disks("/mnt/all")}})).await?;
    nodes[2].eventually("has the policy's", |node| node.annotation(DISKS).is_some()).await?;
    nodes[0].register_again().await?;
    nodes[0].eventually_has(CREATE_DISK, "config").await?;
    for (node, path) in nodes.iter().zip(["/mnt/a", "/mnt/b"]) {
        let history = node.caught_up().await?;
        let went = history.values(|node| (node.label(CREATE_DISK), node.annotation(DISKS)));
        ensure!(went == [(None, None), (Some("config"), Some(disks(path).as_str()))], "{went:?}");
    }
    nodes[2].assert_history(CREATE_DISK, &[None]).await?;

    machines[1]
        .patch(json!({"metadata": {"labels": {CREATE_DISK: null}, "annotations": {DISKS: null}}}))
        .await?;
    nodes[1]
        .eventually("has the policy's", |node| node.annotation(DISKS) == Some(&disks("/mnt/all")))
        .await?;
    nodes[1].eventually_lacks(CREATE_DISK).await?;
    storage.assert_no_rollout().await
}

async fn one_machine_ignores_keys_and_nothing_is_removed(lab: &Lab) -> Result<()> {
    let web = lab.deployment("web").replicas(2).label(TIER, "gold").ready().await?;
    let spec = json!({
        "include": [TEAM],
        "labels": {TEAM: "web"},
        "taints": [{"key": GPU, "effect": "NoSchedule"}],
    });
    let policy = lab.policy("team", spec).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;
    let (machine, nodes) = (web.first_machine().await?, web.nodes().await?);
    let (odd, plain) = (&nodes[0], &nodes[1]);

    machine.patch(sample("ignore.yaml")?).await?;
    until_a_later_edit_lands(&web, "1").await?;
    odd.assert_history(TEAM, &[None, Some("web")]).await?;
    machine.patch(json!({"metadata": {"labels": {TIER: "bronze", TEAM: "debug"}}})).await?;
    odd.untaint(GPU).await?;
    odd.eventually_has(TIER, "bronze").await?;
    odd.eventually_has(TEAM, "debug").await?;
    policy.patch(json!({"spec": {"labels": {TEAM: "shop"}}})).await?;
    plain.eventually_has(TEAM, "shop").await?;
    lab.cli(&["status", "--wait"])
        .await?
        .exits(0)?
        .says(&format!("{}: \"{TEAM}\" is in the Machine's annotation", machine.name()))?;
    lab.cli(&["explain", odd.name()]).await?.says("this Machine is an exception to")?;
    ensure!(odd.state()?.taint(GPU).is_none(), "the taint is back");

    machine.unannotate(IGNORE).await?;
    odd.eventually("is as its group", |node| node.taint(GPU).is_some() && node.label(TIER) == Some("gold"))
        .await?;
    odd.eventually_has(TEAM, "shop").await?;
    odd.assert_history(TEAM, &[None, Some("web"), Some("debug"), Some("shop")]).await?;
    odd.assert_history(TIER, &[None, Some("gold"), Some("bronze"), Some("gold")]).await?;
    web.assert_no_rollout().await
}
