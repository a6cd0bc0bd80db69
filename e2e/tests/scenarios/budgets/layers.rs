//! Several budgets, tenants and installations.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario};
use serde_json::json;

use super::fleet::group_in;
use super::watching::{CSI, FOREVER, stops_at};
use crate::keys::TIER;
use crate::manual;
use crate::status::wait;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(every_budget_over_a_change_must_let_it_go_and_no_tenant_loosens_a_global_one)
            .own_controller(),
        scenario!(installations_that_split_a_fleet_share_a_budgets_places).own_controller(),
        scenario!(budgets_that_may_not_be_listed_hold_every_disruptive_change).own_controller(),
    ]
}

async fn every_budget_over_a_change_must_let_it_go_and_no_tenant_loosens_a_global_one(
    lab: &Lab,
) -> Result<()> {
    let system = lab.another_namespace().await?;
    let _controller =
        lab.controller().flag(format!("--global-policy-namespace={}", system.namespace())).start().await?;
    let gpu = lab.deployment("gpu").replicas(4).ready().await?;
    let policy = lab.policy("storage", json!({"labels": {CSI: "1", TIER: "silver"}})).await?;
    policy.verdict_eventually_is("Synced", json!({"nodesInSync": 4})).await?;
    let global = system.budget("fleet", json!({"maxNodes": 2, "intervalSeconds": FOREVER})).await?;
    lab.budget("loose", json!({"maxNodes": "100%", "intervalSeconds": 1})).await?;
    let frozen = lab
        .budget("frozen", json!({"keys": ["example.com/*"], "groupNames": ["gpu"], "paused": true}))
        .await?;

    policy.set_spec(json!({"labels": {CSI: "2", TIER: "gold"}})).await?;
    stops_at(&[(&gpu, 2)], TIER).await?;
    stops_at(&[(&gpu, 0)], CSI).await?;
    gpu.until_report_mentions(&format!(
        "{CSI}\\\" is held by budget {}/frozen: it is paused",
        lab.namespace()
    ))
    .await?;
    frozen.set_spec(json!({"paused": false, "maxNodes": 1, "intervalSeconds": FOREVER})).await?;
    stops_at(&[(&gpu, 1)], CSI).await?;
    global.holding_eventually_is("Interval", json!({"nodesChanging": 2, "nodesHeld": 3})).await?;

    let tenant = lab.tenant("tenant", &["get", "list"]).await?;
    let status = lab.cli(&["status"]).kubeconfig(tenant.clone()).await?.exits(1)?;
    status.says("HeldByBudget")?.says(&format!("Budget {}/fleet paces", system.namespace()))?;
    let preview = lab.cli(&["preview"]).kubeconfig(tenant.clone()).await?.exits(1)?;
    preview.says("Pace: unknown, under a budget that you may not read")?;

    // A tenant isn't told that a hidden budget holds a key that it doesn't.
    global.set_spec(json!({"keys": [TIER]})).await?;
    gpu.until_report_mentions(&format!("paces disruptive changes of {TIER}")).await?;
    let preview = lab.cli(&["preview", "-o=json"]).kubeconfig(tenant).await?.exits(1)?.json()?;
    let hidden = json!(format!("{}/fleet", system.namespace()));
    let changes = preview["changes"].as_array().into_iter().flatten();
    let held = changes.filter(|change| change["budgets"].as_array().is_some_and(|all| all.contains(&hidden)));
    ensure!(held.map(|change| &change["key"]).eq([&json!(TIER)]), "{preview}");

    let stop = manual::emergency_stop()?.replace(Lab::SYSTEM_NAMESPACE, system.namespace());
    manual::shell(lab, &stop)?.succeeds().await?;
    let stop = system.object(Kind::BUDGET, "stop");
    stop.holding_eventually_is("Paused", json!({})).await?;
    for budget in [&global, &frozen] {
        budget.set_spec(json!({"intervalSeconds": 1})).await?;
    }
    stops_at(&[(&gpu, 2)], TIER).await?;
    stop.delete().await?;
    wait(lab, "gpu").succeeds().await?;
    global.until_idle().await
}

async fn installations_that_split_a_fleet_share_a_budgets_places(lab: &Lab) -> Result<()> {
    let half = async |name: &str| {
        let controller = lab.controller().flag(format!("--watch-filter={name}")).start().await?;
        let cluster = lab.cluster(name).label("cluster.x-k8s.io/watch-filter", name).ready().await?;
        let group = group_in(lab, &cluster, 2).await?;
        group.label(TIER, "silver").await?;
        group.nodes_eventually_have(TIER, "silver").await?;
        anyhow::Ok((controller, group))
    };
    let (_stays, a) = Box::pin(half("a")).await?;
    let (leaves, b) = Box::pin(half("b")).await?;
    let budget =
        lab.budget("brake", json!({"maxNodes": 1, "maxClusters": 1, "intervalSeconds": FOREVER})).await?;
    budget.holding_eventually_is("Idle", json!({"nodes": 4})).await?;

    b.label(TIER, "gold").await?;
    budget.holding_eventually_is("Interval", json!({"nodesHeld": 1})).await?;
    a.label(TIER, "gold").await?;
    budget.holding_eventually_is("Interval", json!({"nodesHeld": 3, "clustersUnderWay": 1})).await?;
    stops_at(&[(&a, 0), (&b, 1)], TIER).await?;

    // Nothing would ever give up a released Cluster's place.
    leaves.kill()?;
    lab.cli(&["release", "--cluster", "b", "--keep-labels"]).succeeds().await?;
    stops_at(&[(&a, 1), (&b, 1)], TIER).await
}

async fn budgets_that_may_not_be_listed_hold_every_disruptive_change(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let gpu = lab.deployment("gpu").label(TIER, "silver").ready().await?;
    let role = |name: &str| {
        Kind::new("rbac.authorization.k8s.io", "v1", "ClusterRole").manifest(lab.version(), name, json!({}))
    };
    let shipped =
        lab.management().object(&role("capi-label-sync-system-manager"))?.get().await?["rules"].take();
    let mut older = role(lab.namespace());
    older["rules"] = serde_json::from_str(&shipped.to_string().replace("nodelabelbudgets", "others"))?;
    let older = lab.management().apply(older).await?;
    let (_binding, kubeconfig) = lab.management().service_account(lab.namespace(), lab.namespace()).await?;
    let controller = lab.controller().kubeconfig(kubeconfig).start().await?;
    gpu.nodes_eventually_have(TIER, "silver").await?;

    gpu.unlabel(TIER).await?;
    gpu.until_report_mentions("NodeLabelBudgets may not be listed. Apply what").await?;
    stops_at(&[(&gpu, 0)], TIER).await?;
    ensure!(controller.log().contains("so every disruptive change is held"), "{}", controller.log());
    older.patch(json!({"rules": shipped})).await?;
    gpu.nodes_eventually_lack(TIER).await
}
