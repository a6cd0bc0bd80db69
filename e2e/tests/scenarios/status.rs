//! `status`: it says yes only of a report that has judged the objects as they are.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Command, Group, Lab, Output, Scenario, eventually, scenario};
use serde_json::json;

use crate::keys::{ROLE, TIER};

const TEAM: &str = "example.com/team";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(status_wait_returns_only_when_the_nodes_have_the_edit).on_both_cores(),
        scenario!(status_believes_no_report_from_before_an_edit).own_controller(),
        scenario!(status_says_when_no_controller_is_running).own_controller(),
        scenario!(status_wait_draws_a_bar_on_a_terminal_and_plain_lines_elsewhere),
        scenario!(status_wait_follows_a_group_that_goes_on_changing),
        scenario!(status_shows_refusals_and_finds_groups_by_either_name),
        scenario!(without_cluster_api_the_commands_cannot_do_their_job).without_core(),
    ]
}

pub fn wait(lab: &Lab, group: &str) -> Command {
    lab.cli(&["status", group, "--wait", "--timeout=90s"])
}

/// Read live and once: there is no waiting after `status --wait`.
async fn nodes_have_now(group: &Group, key: &str, value: Option<&str>) -> Result<()> {
    let nodes = group.nodes().await?;
    ensure!(!nodes.is_empty(), "{} has no Nodes", group.name());
    for node in nodes {
        let labels = &node.get().await?["metadata"]["labels"];
        ensure!(labels[key].as_str() == value, "{key} should be {value:?} on {}: {labels}", node.name());
    }
    Ok(())
}

fn gives_reason(output: &Output, reason: &str) -> Result<()> {
    ensure!(output.json()?["groups"][0]["reason"] == reason, "expected {reason} from {output}");
    Ok(())
}

async fn status_wait_returns_only_when_the_nodes_have_the_edit(lab: &Lab) -> Result<()> {
    let (gpu, pool) = tokio::try_join!(
        lab.deployment("gpu").replicas(2).ready(),
        lab.pool_without_machines("spot").ready()
    )?;
    for group in [&gpu, &pool] {
        for value in [Some("silver"), Some("gold"), None] {
            group.patch(json!({"metadata": {"labels": {TIER: value}}})).await?;
            wait(lab, group.name()).succeeds().await?;
            nodes_have_now(group, TIER, value).await?;
        }
    }
    gpu.label_template(ROLE, "").await?;
    wait(lab, "gpu").succeeds().await?;
    nodes_have_now(&gpu, ROLE, Some("")).await?;

    let all_have = async |value| {
        lab.cli(&["status", "--wait", "--timeout=90s"]).succeeds().await?;
        tokio::try_join!(nodes_have_now(&gpu, TEAM, value), nodes_have_now(&pool, TEAM, value)).map(drop)
    };
    let policy = lab.policy("team", json!({"labels": {TEAM: "ml"}})).await?;
    all_have(Some("ml")).await?;
    policy.patch(json!({"spec": {"labels": {TEAM: "web"}}})).await?;
    all_have(Some("web")).await?;
    policy.delete().await?;
    all_have(None).await
}

async fn status_believes_no_report_from_before_an_edit(lab: &Lab) -> Result<()> {
    let system = lab.another_namespace().await?;
    let global = format!("--global-policy-namespace={}", system.namespace());
    let controller = lab.controller().flag(global).start().await?;
    let gpu = lab.deployment("gpu").ready().await?;
    let (machine, tenant) = (gpu.first_machine().await?, lab.tenant("reader", &["get", "list"]).await?);
    let (own, global) = (lab.policy("own", json!({})).await?, system.policy("global", json!({})).await?);
    let label = |key: &str| json!({"metadata": {"labels": {key: "x"}}});
    let set = |key: &str| json!({"spec": {"labels": {key: "x"}}});
    for (object, edit, key, tenant_sees_it) in [
        (&*gpu, label(TIER), TIER, true),
        (&machine, label(ROLE), ROLE, true),
        (&own, set(TEAM), TEAM, true),
        (&global, set("example.com/site"), "example.com/site", false),
    ] {
        wait(lab, "gpu").succeeds().await?;
        controller.freeze()?;
        object.patch(edit).await?;
        let output = lab.cli(&["status", "gpu", "--wait", "--timeout=1s", "-o", "json"]).await?.exits(1)?;
        gives_reason(&output.says("Timed out after 1s")?, "ReportOutdated")?;
        let output = lab.cli(&["status", "gpu"]).kubeconfig(tenant.clone()).await?;
        output.exits(tenant_sees_it.into())?.says("You may not read the global policies")?;
        controller.thaw()?;
        wait(lab, "gpu").succeeds().await?;
        nodes_have_now(&gpu, key, Some("x")).await?;
    }
    gpu.label(TIER, "gold").await?;
    wait(lab, "gpu").kubeconfig(tenant).succeeds().await?;
    nodes_have_now(&gpu, TIER, Some("gold")).await
}

async fn status_says_when_no_controller_is_running(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let gpu = lab.deployment("gpu").label(TIER, "silver").ready().await?;
    lab.cli(&["status"]).await?.exits(1)?.says("no controller is running")?;

    let controller = lab
        .controller()
        .flag("--leader-elect")
        .flag("--leader-elect-lease-duration=8s")
        .flag("--leader-elect-renew-deadline=6s")
        .start()
        .await?;
    let table = wait(lab, "gpu").succeeds().await?;
    ensure!(!table.contains("wasn't checked"), "the Lease wasn't read: {table}");
    let tenant = lab.tenant("reader", &["get", "list"]).await?;
    wait(lab, "gpu").kubeconfig(tenant).await?.exits(0)?.says("its Lease can't be read")?;

    // The report is still current, and still says Synced.
    let status = || lab.cli(&["status", "gpu", "-o", "json"]);
    controller.kill()?;
    eventually("the Lease runs out", async || gives_reason(&status().await?.exits(1)?, "NoController"))
        .await?;
    lab.cli(&["explain", "gpu"]).await?.exits(0)?.says("no controller is running")?;

    gpu.label(TIER, "gold").await?;
    let waiting = wait(lab, "gpu").spawn("status")?;
    waiting.log_eventually_has("no controller is running").await?;
    controller.restart().await?;
    ensure!(waiting.exited().await?.success(), "it gave up: {}", waiting.log());
    nodes_have_now(&gpu, TIER, Some("gold")).await?;

    controller.terminate().await?;
    gives_reason(&status().await?.exits(1)?, "NoController")
}

async fn status_wait_follows_a_group_that_goes_on_changing(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    let machine = gpu.first_machine().await?;
    machine.pause().await?;
    gpu.label(TIER, "silver").await?;
    let waiting = wait(lab, "gpu").spawn("status")?;
    waiting.log_eventually_has("0 of 1 Nodes in sync, waiting for gpu (Paused)").await?;
    gpu.label(TIER, "gold").await?;
    gpu.scale(2).await?;
    waiting.log_eventually_has("1 of 2 Nodes in sync").await?;

    // From here on no two readings of the Machines agree.
    let churn = async {
        for turn in 0_u32.. {
            machine.label("example.com/turn", &turn.to_string()).await?;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        anyhow::Ok(())
    };
    machine.unpause().await?;
    tokio::select! {
        failed = churn => failed?,
        status = waiting.exited() => ensure!(status?.success(), "it gave up: {}", waiting.log()),
    }
    ensure!(!waiting.log().contains(['\x1b', '\r']), "it drew on a pipe: {:?}", waiting.log());
    nodes_have_now(&gpu, TIER, Some("gold")).await
}

async fn status_shows_refusals_and_finds_groups_by_either_name(lab: &Lab) -> Result<()> {
    let worker = async |cluster: &str| {
        let cluster = lab.cluster(cluster).ready().await?;
        let group = lab.deployment(&format!("{}-md-0", cluster.name())).in_cluster(&cluster).replicas(0);
        group.label("capi.stackhpc.com/node-group", "workers").ready().await
    };
    let (east, _) = tokio::try_join!(worker("east"), worker("west"))?;
    east.label("node-role.kubernetes.io/master", "").await?;

    let output = wait(lab, "east-md-0").await?.exits(0)?.says("SyncedWithRefusals")?;
    output
        .says("east-md-0: label \"node-role.kubernetes.io/master\" from the group's own labels is refused")?;
    let one =
        lab.cli(&["status", "workers", "--cluster=east", "--wait", "-o", "json"]).await?.exits(0)?.json()?;
    let group = &one["groups"][0];
    ensure!(
        group["name"] == "east-md-0" && group["refusals"][0]["reason"] == "ControlPlaneRoleOnWorker",
        "{one}"
    );

    let both = lab.cli(&["status", "workers"]).await?.exits(2)?;
    both.says("machinedeployment/east-md-0")?.says("--cluster west")?;
    lab.cli(&["status", "west-md0"]).await?.exits(2)?.says("names:\n  machinedeployment/west-md-0")?;
    lab.cli(&["status", "--cluster=north"]).await?.exits(2)?.says("east, west")?;
    let elsewhere = lab.cli(&["status", "-A", "md/west-md-0", "--wait"]).kubeconfig(lab.management().admin());
    elsewhere.await?.exits(0)?.says(lab.namespace())?;

    // A paused group gets no report, and is not in sync for want of one.
    let paused = lab.deployment("new").in_cluster(east.cluster()).annotation("cluster.x-k8s.io/paused", "");
    paused.create().await?;
    gives_reason(&lab.cli(&["status", "new", "-o", "json"]).await?.exits(1)?, "Paused")?;
    lab.cli(&["status"]).await?.exits(1)?.says("ControlPlane").map(drop)
}

async fn without_cluster_api_the_commands_cannot_do_their_job(lab: &Lab) -> Result<()> {
    for command in [&["status"][..], &["explain", "gpu"]] {
        lab.cli(command).await?.exits(2)?.says("Cluster API is not installed")?;
    }
    Ok(())
}

async fn status_wait_draws_a_bar_on_a_terminal_and_plain_lines_elsewhere(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").ready().await?;
    gpu.until_synced().await?;
    gpu.pause().await?;
    gpu.label(TIER, "gold").await?;
    let status = || lab.cli(&["status", "gpu", "--wait", "--timeout=5s"]);
    let (drawn, piped) = tokio::try_join!(status().on_a_terminal().into_future(), status().into_future())?;
    for (output, has_bar) in [(drawn, true), (piped, false)] {
        let shown = output.exits(1)?.says("0 of 1 Nodes in sync")?.stderr;
        ensure!([shown.contains("[     "), shown.contains('\x1b')] == [has_bar; 2], "{shown:?}");
    }
    Ok(())
}
