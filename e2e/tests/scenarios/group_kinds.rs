//! Every kind of group: pools with and without Machines, lone MachineSets, and control planes.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, eventually, scenario};
use serde_json::json;

use crate::keys::{RESTRICTED, TIER};

const BACKUP: &str = "example.com/backup";
const TEAM: &str = "example.com/team";
const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(pools_and_lone_machine_sets_get_and_lose_every_source).on_both_cores(),
        scenario!(a_pool_at_zero_forgets_what_it_no_longer_gives),
        scenario!(a_policy_reaches_a_control_plane_only_if_it_asks).on_both_cores(),
        scenario!(a_control_plane_kind_can_come_late_and_from_any_api_group).own_controller(),
    ]
}

async fn pools_and_lone_machine_sets_get_and_lose_every_source(lab: &Lab) -> Result<()> {
    let groups = [lab.pool("pool"), lab.pool_without_machines("spot"), lab.machine_set("set")];
    let groups = futures::future::try_join_all(groups.map(|it| it.label(TIER, "gold").ready())).await?;
    let taints = json!([{"key": TEAM, "effect": "NoSchedule"}]);
    let spec = json!({"labels": {TEAM: "a"}, "annotations": {TEAM: "a"}, "taints": taints});
    let policy = lab.policy("all", spec).await?;
    let (spot, set) = (&groups[1], &groups[2]);
    for group in [spot, set] {
        group.label_template(RESTRICTED, "a").await?;
    }
    // Later Nodes too.
    futures::future::try_join_all(groups.iter().map(|group| group.scale(2))).await?;
    for group in &groups {
        group
            .nodes_eventually("has what its group and the policy give", |node| {
                [node.label(TIER), node.label(TEAM), node.annotation(TEAM)]
                    == [Some("gold"), Some("a"), Some("a")]
                    && node.taint(TEAM).is_some()
            })
            .await?;
    }
    policy.verdict_eventually_is("Synced", json!({"groups": 3, "nodesInSync": 6})).await?;

    policy.patch(json!({"spec": {"groupKinds": ["MachineSet"]}})).await?;
    policy.verdict_eventually_is("Synced", json!({"groups": 1, "nodesInSync": 2})).await?;
    spot.nodes_eventually_lack(TEAM).await?;
    set.assert_history(TEAM, &[None, Some("a")]).await?;

    policy.delete().await?;
    for group in [spot, set] {
        group.nodes_eventually_have(RESTRICTED, "a").await?;
        group.unlabel_template(RESTRICTED).await?;
    }
    for group in &groups {
        group.unlabel(TIER).await?;
    }
    for group in &groups {
        group
            .nodes_eventually("is clean", |node| {
                [
                    node.label(TIER),
                    node.label(RESTRICTED),
                    node.label(TEAM),
                    node.annotation(TEAM),
                    node.taint(TEAM),
                ] == [None; 5]
            })
            .await?;
        group.assert_history(TIER, &[None, Some("gold"), None]).await?;
        group.assert_no_rollout().await?;
    }
    Ok(())
}

async fn a_pool_at_zero_forgets_what_it_no_longer_gives(lab: &Lab) -> Result<()> {
    let policy = lab.policy("team", json!({"labels": {"example.com/spot-team": "a"}})).await?;
    let spot = lab.pool_without_machines("spot").ready().await?;
    spot.nodes_eventually_have("example.com/spot-team", "a").await?;
    let is_recorded = async || {
        let report = lab.object(Kind::REPORT, "mp-spot").get().await?;
        anyhow::Ok(report["metadata"]["annotations"].to_string().contains("spot-team"))
    };
    spot.scale(0).await?;
    spot.until_synced().await?;
    ensure!(is_recorded().await?, "a wanted label left the record");
    policy.delete().await?;
    eventually("the record drops the label", async || {
        ensure!(!is_recorded().await?, "it is still there");
        Ok(())
    })
    .await
}

async fn a_policy_reaches_a_control_plane_only_if_it_asks(lab: &Lab) -> Result<()> {
    let cluster =
        lab.cluster("prod").control_plane_replicas(1).control_plane_withholds_labels().ready().await?;
    let (plane, web) =
        tokio::try_join!(cluster.control_plane(), lab.deployment("web").in_cluster(&cluster).ready())?;
    lab.policy("workers", json!({"labels": {TEAM: "a"}})).await?;
    let policy = lab.sample_policy("control-plane.yaml").await?;
    plane.label(TIER, "gold").await?;
    // This provider never passes it on.
    plane.label_template(RESTRICTED, "a").await?;
    for (key, value) in [(BACKUP, "etcd"), (TIER, "gold"), (RESTRICTED, "a")] {
        plane.nodes_eventually_have(key, value).await?;
    }
    web.nodes_eventually_have(TEAM, "a").await?;

    // Its role stays even when the source that gave it goes.
    plane.synced_after(policy.patch(json!({"spec": {"labels": {CONTROL_PLANE_ROLE: ""}}}))).await?;
    policy.delete().await?;
    plane.unlabel(TIER).await?;
    plane.unlabel_template(RESTRICTED).await?;
    for key in [BACKUP, TIER, RESTRICTED] {
        plane.nodes_eventually_lack(key).await?;
    }
    plane.assert_history(CONTROL_PLANE_ROLE, &[Some("")]).await?;
    plane.assert_history(TEAM, &[None]).await?;
    web.assert_history(BACKUP, &[None]).await?;
    plane.assert_no_rollout().await
}

async fn a_control_plane_kind_can_come_late_and_from_any_api_group(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    lab.sample_policy("control-plane.yaml").await?;
    let cluster = async |name, kind| {
        lab.install_control_plane_kind(kind).await?;
        let cluster = lab.cluster(name).control_plane_kind(kind).control_plane_replicas(1).ready().await?;
        cluster.control_plane().await
    };
    let (late, foreign) = tokio::try_join!(
        cluster("late", Kind::control_plane("LateControlPlane")),
        cluster("foreign", Kind::new("controlplane.example.com", "v1alpha1", "ExampleControlPlane")),
    )?;
    late.nodes_eventually_have(BACKUP, "etcd").await?;

    // A kind that it may not read holds back neither a start nor that Cluster's workers.
    controller.restart().await?;
    controller.log_eventually_has("ExampleControlPlane").await?;
    let web = lab.deployment("web").in_cluster(foreign.cluster()).label(TIER, "gold").ready().await?;
    web.nodes_eventually_have(TIER, "gold").await?;
    web.unlabel(TIER).await?;
    web.nodes_eventually_lack(TIER).await?;
    foreign.assert_history(BACKUP, &[None]).await?;

    lab.management().apply_sample("control-plane-rbac.yaml").await?;
    foreign.nodes_eventually_have(BACKUP, "etcd").await?;
    late.assert_history(BACKUP, &[None, Some("etcd")]).await?;
    tokio::try_join!(late.force_delete(), foreign.force_delete()).map(drop)
}
