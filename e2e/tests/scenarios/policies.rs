//! What a NodeLabelPolicy gives, to whom, and what it takes back.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Mark, NodeOptions, Relay, Scenario, scenario};
use serde_json::json;

use crate::keys::TIER;

const COST: &str = "example.com/cost-centre";
const GPU: &str = "example.com/gpu";
const CONTACT: &str = "example.com/contact";
const RACK: &str = "example.com/rack";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(include_carries_any_domain_for_the_selected_clusters_only).on_both_cores(),
        scenario!(editing_narrowing_and_deleting_take_back_exactly_what_was_written),
        scenario!(priority_then_name_decides_and_the_group_outranks_both),
        scenario!(a_dry_run_counts_and_changes_nothing),
        scenario!(taints_that_others_write_at_the_same_moment_are_never_lost),
        scenario!(a_stray_stays_until_a_policy_prunes_it),
        scenario!(a_refused_key_shows_in_the_status_while_the_rest_lands),
        scenario!(a_global_policy_is_a_default_that_a_tenant_can_outrank).own_controller(),
        scenario!(what_a_policy_lost_while_the_controller_was_down_is_taken_back).own_controller(),
        scenario!(a_policy_deleted_while_the_cluster_was_down_is_taken_back),
        scenario!(each_installation_keeps_its_own_share_of_the_status).own_controller(),
    ]
}

async fn include_carries_any_domain_for_the_selected_clusters_only(lab: &Lab) -> Result<()> {
    let (team, disk, other) = ("example.com/team", "storage.example.com/disk", "example.org/other");
    let prod = lab.cluster("prod").label("env", "production").ready().await?;
    let dev = lab.cluster("dev").ready().await?;
    let web = lab.deployment("web").in_cluster(&prod).label(team, "shop").label(other, "x");
    let test = lab.deployment("test").in_cluster(&dev).label(team, "qa");
    let (web, test) = tokio::try_join!(web.template_label(disk, "ssd").ready(), test.ready())?;
    web.first_machine().await?.label(RACK, "r7").await?;

    let policy = lab.sample_policy("labels.yaml").await?;
    let carried = [(team, "shop"), (disk, "ssd"), (RACK, "r7"), (COST, "platform")];
    for (key, value) in carried {
        web.nodes_eventually_have(key, value).await?;
    }
    policy.verdict_eventually_is("Synced", json!({"groups": 1, "nodes": 1, "nodesInSync": 1})).await?;

    // A wildcard for subdomains leaves out the domain itself.
    policy.patch(json!({"spec": {"include": ["*.example.com/*"]}})).await?;
    web.nodes_eventually_lack(team).await?;
    web.nodes_eventually_lack(RACK).await?;
    web.assert_history(disk, &[None, Some("ssd")]).await?;

    prod.unlabel("env").await?;
    for (key, value) in carried {
        web.nodes_eventually_lack(key).await?;
        web.assert_history(key, &[None, Some(value), None]).await?;
    }
    policy.verdict_eventually_is("NoGroups", json!({"groups": 0})).await?;
    // The Machine loses what the controller put there, and keeps what others did.
    web.machines_eventually_lack(team).await?;
    web.machines_eventually_lack(COST).await?;
    web.machines_eventually_have(disk, "ssd").await?;
    web.machines_eventually_have(RACK, "r7").await?;
    web.assert_history(other, &[None]).await?;
    test.assert_history(team, &[None]).await?;
    test.assert_history(COST, &[None]).await?;
    web.assert_no_rollout().await
}

async fn editing_narrowing_and_deleting_take_back_exactly_what_was_written(lab: &Lab) -> Result<()> {
    // Someone else's, and as like the policy's as can be.
    let theirs = NodeOptions::default().label(RACK, "r1").taint("example.com/gpu=own:PreferNoSchedule");
    let group = |name| lab.deployment(name).label("accelerator", "gpu").nodes(theirs.clone()).ready();
    let (a, b) = tokio::try_join!(group("a"), group("b"))?;
    let mut before = Vec::new();
    for group in [&a, &b] {
        let node = group.first_node().await?;
        node.annotate("example.com/note", "mine").await?;
        node.caught_up().await?;
        before.push(node.state()?);
    }

    let policy = lab.sample_policy("taints.yaml").await?;
    for group in [&a, &b] {
        group
            .nodes_eventually("has the policy's label, annotation and taint", |node| {
                node.label(GPU) == Some("true")
                    && node.annotation(CONTACT) == Some("ML platform team")
                    && node.taints.iter().any(|taint| taint == "example.com/gpu=true:NoSchedule")
            })
            .await?;
    }

    // They are kept in place.
    let node = a.first_node().await?;
    let their_taint = json!([{"key": GPU, "value": "own", "effect": "PreferNoSchedule"}]);
    let metadata = json!({"labels": {GPU: "no"}, "annotations": {CONTACT: null}});
    node.patch(json!({"metadata": metadata, "spec": {"taints": their_taint}})).await?;
    node.eventually("has them back", |node| {
        node.label(GPU) == Some("true") && node.annotation(CONTACT).is_some() && node.taints.len() == 2
    })
    .await?;

    let taints = json!([{"key": GPU, "value": "a100", "effect": "NoExecute"}]);
    let edit = json!({"labels": {GPU: null, COST: "ml"}, "annotations": {CONTACT: "SRE"}, "taints": taints});
    policy.patch(json!({"spec": edit})).await?;
    for group in [&a, &b] {
        group
            .nodes_eventually("follows the edit", |node| {
                (node.label(GPU), node.label(COST), node.annotation(CONTACT))
                    == (None, Some("ml"), Some("SRE"))
                    && node.taints
                        == ["example.com/gpu=own:PreferNoSchedule", "example.com/gpu=a100:NoExecute"]
            })
            .await?;
    }

    a.label("size", "large").await?;
    policy.patch(json!({"spec": {"groupSelector": {"matchLabels": {"size": "large"}}}})).await?;
    b.nodes_eventually("is as it was", |node| node.same_as(&before[1])).await?;
    policy.verdict_eventually_is("Synced", json!({"groups": 1})).await?;
    a.assert_history(COST, &[None, Some("ml")]).await?;

    policy.delete().await?;
    a.nodes_eventually("is as it was", |node| node.same_as(&before[0])).await?;
    for group in [&a, &b] {
        group.machines_eventually_lack(COST).await?;
        let record = "/metadata/annotations/label-sync.addons.cluster.x-k8s.io~1record";
        group.first_machine().await?.field_eventually_is(record, json!(null)).await?;
        group.assert_no_rollout().await?;
    }
    Ok(())
}

async fn priority_then_name_decides_and_the_group_outranks_both(lab: &Lab) -> Result<()> {
    let web = lab.deployment("web").ready().await?;
    let spec = |value: &str, priority: i32| {
        let taints = json!([{"key": COST, "value": value, "effect": "NoSchedule"}]);
        json!({"priority": priority, "labels": {COST: value}, "annotations": {COST: value}, "taints": taints})
    };
    let wins = async |value: &str| {
        let taint = format!("{COST}={value}:NoSchedule");
        web.nodes_eventually(&format!("has all from {value}"), |node| {
            [node.label(COST), node.annotation(COST)] == [Some(value); 2] && node.taints == [taint.as_str()]
        })
        .await
    };
    lab.policy("m", spec("m", 0)).await?;
    wins("m").await?;
    let first_by_name = lab.policy("a", spec("a", 0)).await?;
    wins("a").await?;
    let strongest = lab.policy("z", spec("z", 10)).await?;
    wins("z").await?;
    web.until_report_mentions("Outranked").await?;

    web.label(COST, "own").await?;
    web.nodes_eventually_have(COST, "own").await?;
    web.synced_after(first_by_name.delete()).await?;
    web.synced_after(strongest.delete()).await?;
    web.unlabel(COST).await?;
    wins("m").await?;
    web.assert_history(COST, &[None, Some("m"), Some("a"), Some("z"), Some("own"), Some("m")]).await
}

async fn a_dry_run_counts_and_changes_nothing(lab: &Lab) -> Result<()> {
    let web = lab.deployment("web").replicas(2).ready().await?;
    web.first_node().await?.label(COST, "old").await?;
    let policy = lab.policy("trial", json!({"dryRun": true, "labels": {COST: "old"}})).await?;
    policy.verdict_eventually_is("DryRun", json!({"nodes": 2, "nodesToChange": 1})).await?;
    let taints = json!([{"key": GPU, "effect": "NoSchedule"}]);
    policy.patch(json!({"spec": {"annotations": {CONTACT: "SRE"}, "taints": taints}})).await?;
    policy.verdict_eventually_is("DryRun", json!({"nodesToChange": 2})).await?;
    let writes = lab.writes_since(&Mark::default())?;
    ensure!(!writes.iter().any(|it| it.resource == "nodes" || it.resource == "machines"), "{writes:#?}");

    policy.patch(json!({"spec": {"dryRun": false}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2, "nodesToChange": 0})).await?;

    // What it has written stays while an edit is tried out.
    let edit = json!({"dryRun": true, "labels": {COST: "new"}, "annotations": null, "taints": null});
    policy.patch(json!({"spec": edit})).await?;
    policy.verdict_eventually_is("DryRun", json!({"nodesToChange": 2})).await?;
    web.label(TIER, "gold").await?;
    web.nodes_eventually("has the later label, and all that it had", |node| {
        (node.label(TIER), node.label(COST), node.annotation(CONTACT))
            == (Some("gold"), Some("old"), Some("SRE"))
            && node.taint(GPU).is_some()
    })
    .await?;
    policy.patch(json!({"spec": {"dryRun": false}})).await?;
    web.nodes_eventually("follows the edit", |node| {
        node.label(COST) == Some("new") && node.annotation(CONTACT).is_none() && node.taints.is_empty()
    })
    .await
}

async fn taints_that_others_write_at_the_same_moment_are_never_lost(lab: &Lab) -> Result<()> {
    const ROUNDS: usize = 12;
    let node = lab.deployment("web").ready().await?.first_node().await?;
    let policy = lab.policy("churn", json!({})).await?;
    let mut theirs = Vec::new();
    for round in 0..ROUNDS {
        // Each round adds one taint, changes one and removes one, while another writer keeps adding its own.
        let (own, value) = (format!("example.com/round-{round}"), round.to_string());
        let taints = json!([{"key": GPU, "value": value, "effect": "NoSchedule"}, {"key": own, "effect": "NoSchedule"}]);
        policy.patch(json!({"spec": {"taints": taints}})).await?;
        for _ in 0..12 {
            let taint = format!("example.org/other-{}:NoSchedule", theirs.len());
            node.taint(&taint).await?;
            theirs.push(taint);
        }
        node.eventually("has this round's taints", |node| {
            node.taint(&own).is_some() && node.taint(GPU) == Some(&format!("{GPU}={value}:NoSchedule"))
        })
        .await?;
    }
    policy.delete().await?;
    node.eventually("has the other writer's taints and no more", |node| node.taints == theirs).await
}

async fn a_stray_stays_until_a_policy_prunes_it(lab: &Lab) -> Result<()> {
    let (stray, unscoped) = ("node.cluster.x-k8s.io/by-hand", "example.org/by-hand");
    let web = lab.deployment("web").label(TIER, "gold").template_label(COST, "web").ready().await?;
    let node = web.first_node().await?;
    web.first_machine().await?.label(RACK, "r7").await?;
    node.patch(json!({"metadata": {"labels": {stray: "x", GPU: "x", unscoped: "x"}}})).await?;
    web.until_report_mentions(stray).await?;

    let policy = lab.sample_policy("prune.yaml").await?;
    policy.verdict_eventually_is("DryRun", json!({"nodesToChange": 1})).await?;
    node.assert_history(stray, &[None, Some("x")]).await?;
    node.assert_history(GPU, &[None, Some("x")]).await?;

    policy.patch(json!({"spec": {"dryRun": false}})).await?;
    node.eventually_lacks(stray).await?;
    node.eventually_lacks(GPU).await?;

    // Neither a key that is out of scope nor one of the kubelet's is pruned.
    let edit = json!({"include": ["example.com/*", "kubernetes.io/*"], "prune": ["example.com/*", "example.org/*", "kubernetes.io/*"]});
    web.synced_after(policy.patch(json!({"spec": edit}))).await?;
    node.patch(json!({"metadata": {"labels": {stray: "again", GPU: "again"}}})).await?;
    node.eventually_lacks(GPU).await?;
    node.assert_history(stray, &[None, Some("x"), None, Some("again")]).await?;
    node.assert_history("kubernetes.io/os", &[Some("linux")]).await?;
    for (key, value) in [(unscoped, "x"), (TIER, "gold"), (COST, "web"), (RACK, "r7")] {
        node.assert_history(key, &[None, Some(value)]).await?;
    }
    Ok(())
}

async fn a_refused_key_shows_in_the_status_while_the_rest_lands(lab: &Lab) -> Result<()> {
    let web = lab.deployment("web").ready().await?;
    let check = json!({"clusterName": web.cluster().name(), "selector": {"matchLabels": {"pool": "b"}}});
    lab.create(Kind::MACHINE_HEALTH_CHECK, "check", json!({"spec": check})).await?;
    web.synced_after(web.label(TIER, "gold")).await?;
    let (zone, owner, not_ready) =
        ("topology.kubernetes.io/zone", "cluster.x-k8s.io/owner-name", "node.kubernetes.io/not-ready");
    let spec = json!({
        "labels": {zone: "a", "pool": "b", COST: "web"},
        "annotations": {owner: "me"},
        "taints": [{"key": not_ready, "effect": "NoSchedule"}],
    });
    let policy = lab.policy("mixed", spec).await?;
    let status = policy.verdict_eventually_is("Refused", json!({"nodesInSync": 1})).await?;
    ensure!(status["conditions"][0]["status"] == "False", "{status}");
    let problems = status["problems"].to_string();
    for named in [zone, owner, not_ready, "pool", &web.to_string()] {
        ensure!(problems.contains(named), "{named} is not among {problems}");
    }
    web.nodes_eventually_have(COST, "web").await?;
    web.until_report_mentions("SyncedWithRefusals").await?;
    web.until_synced().await?;
    for state in web.first_node().await?.caught_up().await?.states {
        let is_clean = state.label(zone).is_none() && state.label("pool").is_none();
        ensure!(is_clean && state.annotation(owner) != Some("me") && state.taints.is_empty(), "{state:?}");
    }

    policy
        .patch(json!({"spec": {"labels": {zone: null, "pool": null}, "annotations": null, "taints": null}}))
        .await?;
    let status = policy.verdict_eventually_is("Synced", json!({"problems": []})).await?;
    ensure!(status["conditions"][0]["status"] == "True", "{status}");
    web.assert_no_rollout().await
}

async fn a_global_policy_is_a_default_that_a_tenant_can_outrank(lab: &Lab) -> Result<()> {
    let (system, neighbour) = (lab.another_namespace().await?, lab.another_namespace().await?);
    let global_flag = format!("--global-policy-namespace={}", system.namespace());
    let _controller = lab.controller().flag(global_flag).start().await?;
    let web = lab.deployment("web").ready().await?;
    neighbour.policy("reach", json!({"priority": 100, "labels": {COST: "neighbour"}})).await?;

    let global = system.policy("defaults", json!({"labels": {COST: "global", RACK: "any"}})).await?;
    global.verdict_eventually_is("Synced", json!({"groups": 1, "nodesInSync": 1})).await?;
    let own = lab.policy("own", json!({"priority": 1, "labels": {COST: "tenant"}})).await?;
    web.nodes_eventually_have(COST, "tenant").await?;
    own.delete().await?;
    web.nodes_eventually_have(COST, "global").await?;
    global.delete().await?;
    web.nodes_eventually_lack(COST).await?;
    web.assert_history(COST, &[None, Some("global"), Some("tenant"), Some("global"), None]).await?;
    web.assert_history(RACK, &[None, Some("any"), None]).await
}

async fn what_a_policy_lost_while_the_controller_was_down_is_taken_back(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let (web, pool) = tokio::try_join!(
        lab.deployment("web").label("accelerator", "gpu").ready(),
        lab.pool_without_machines("spot").label("accelerator", "gpu").ready(),
    )?;
    let deleted = lab.sample_policy("taints.yaml").await?;
    let edited = lab.policy("edited", json!({"labels": {COST: "ml", RACK: "r1"}})).await?;
    for policy in [&deleted, &edited] {
        policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;
    }

    controller.kill()?;
    deleted.delete().await?;
    edited.patch(json!({"spec": {"labels": {RACK: null}}})).await?;
    controller.restart().await?;
    for group in [&web, &pool] {
        group
            .nodes_eventually("is clean", |node| {
                [node.label(GPU), node.label(RACK), node.annotation(CONTACT), node.taint(GPU)] == [None; 4]
            })
            .await?;
        group.assert_history(GPU, &[None, Some("true"), None]).await?;
        group.assert_history(COST, &[None, Some("ml")]).await?;
    }
    Ok(())
}

async fn each_installation_keeps_its_own_share_of_the_status(lab: &Lab) -> Result<()> {
    let share = async |name: &str, replicas| {
        let controller = lab.controller().flag(format!("--watch-filter={name}")).start().await?;
        let cluster = lab.cluster(name).label("cluster.x-k8s.io/watch-filter", name).ready().await?;
        lab.deployment(name).in_cluster(&cluster).replicas(replicas).ready().await?;
        anyhow::Ok(controller)
    };
    let _controllers = tokio::try_join!(share("east", 1), share("west", 2))?;
    let policy = lab.policy("all", json!({"labels": {COST: "all"}})).await?;
    let status = policy.verdict_eventually_is("Synced", json!({"groups": 2, "nodesInSync": 3})).await?;
    let installations = status["installations"].as_array().into_iter().flatten();
    let mut shares: Vec<_> = installations.map(|share| share["nodes"].as_u64()).collect();
    shares.sort_unstable();
    ensure!(shares == [Some(1), Some(2)], "{status}");
    lab.until_quiet().await
}

async fn a_policy_deleted_while_the_cluster_was_down_is_taken_back(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").ready().await?;
    let relay = Relay::to(cluster.workload()).await?;
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.at_port(relay.port())).await?;
    let (web, pool) = tokio::try_join!(
        lab.deployment("web").in_cluster(&cluster).label("accelerator", "gpu").ready(),
        lab.pool_without_machines("spot").in_cluster(&cluster).label("accelerator", "gpu").ready(),
    )?;
    let policy = lab.sample_policy("taints.yaml").await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 2})).await?;

    relay.cut();
    web.until_report_mentions("ClusterUnreachable").await?;
    policy.delete().await?;
    web.machines_eventually_lack(GPU).await?;
    lab.until_quiet().await?;
    relay.mend();
    for group in [&web, &pool] {
        group
            .nodes_eventually("is clean", |node| {
                [node.label(GPU), node.annotation(CONTACT), node.taint(GPU)] == [None; 3]
            })
            .await?;
        group.assert_history(GPU, &[None, Some("true"), None]).await?;
    }
    Ok(())
}
