//! Finding one's way in a fleet: a policy's part, the filters of `status`, near names, and whose a stray is.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Lab, Output, Scenario, scenario};
use serde_json::{Value, json};

use crate::keys::{RESTRICTED, TIER};

const TEAM: &str = "example.com/team";
const DISK: &str = "example.com/disk";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(explain_shows_what_a_policy_selects_gives_and_loses),
        scenario!(status_narrows_to_a_key_or_to_problems_with_no_false_all_clear),
    ]
}

async fn run(lab: &Lab, args: &[&str], code: i32) -> Result<Output> {
    lab.cli(args).await?.exits(code)
}

async fn json(lab: &Lab, args: &[&str], code: i32) -> Result<Value> {
    lab.cli(&[args, &["-o", "json"]].concat()).await?.exits(code)?.json()
}

/// These members of each item.
fn columns(list: &Value, names: &[&str]) -> Value {
    let row = |item: &Value| names.iter().map(|name| item[name].clone()).collect::<Value>();
    list.as_array().into_iter().flatten().map(row).collect()
}

async fn explain_shows_what_a_policy_selects_gives_and_loses(lab: &Lab) -> Result<()> {
    tokio::try_join!(
        lab.deployment("prod-gpu").label(TIER, "gold").label(DISK, "ssd").ready(),
        lab.deployment("web").replicas(0).ready()
    )?;
    let labels = json!({TIER: "tin", "kubernetes.io/hostname": "x"});
    lab.policy("site", json!({"labels": labels, "include": [DISK], "annotations": {TEAM: "private"}}))
        .await?;
    lab.policy("trial", json!({"dryRun": true, "labels": {TEAM: "ml", TIER: "lead"}})).await?;
    let nowhere = json!({"groupSelector": {"matchLabels": {"a": "b"}}, "labels": {TEAM: "ml"}});
    lab.policy("idle", nowhere).await?;
    run(lab, &["status", "--wait", "--timeout=90s"], 0).await?;

    let [gpu, web] = ["prod-gpu", "web"].map(|name| format!("{}/{name}", lab.namespace()));
    let site = json(lab, &["explain", "nlp/site"], 0).await?;
    let expected = json!([
        [DISK, "Included", [gpu]],
        ["kubernetes.io/hostname", "Refused", [gpu, web]],
        [TIER, "Outranked", [gpu]],
        [TIER, "Given", [web]],
        [TEAM, "Given", [gpu, web]],
    ]);
    ensure!(columns(&site["keys"], &["key", "state", "groups"]) == expected, "{site:#}");
    ensure!(
        columns(&site["groups"], &["name", "synced"]) == json!([["prod-gpu", true], ["web", true]]),
        "{site:#}"
    );
    ensure!(!site.to_string().contains("private"), "it shows an annotation's value: {site:#}");
    let text = run(lab, &["explain", "nlp/site"], 0).await?;
    text.says("Outranked by \"gold\" from the group's own labels")?.says("OwnedByKubernetes")?;

    let trial = json(lab, &["explain", "nlp/trial", TEAM], 0).await?;
    ensure!(columns(&trial["keys"], &["key", "state"]) == json!([[TEAM, "WouldGive"]]), "{trial:#}");
    let loses = format!("Outranked by \"tin\" from policy {}/site", lab.namespace());
    run(lab, &["explain", "nlp/trial"], 0).await?.says("dry run")?.says(&loses)?;
    run(lab, &["explain", "nlp/idle"], 0)
        .await?
        .says("It selects no group")?
        .says("groupSelector rules out 2")?;

    for (args, way_out) in [
        (["explain", "gpu"], "names:\n  machinedeployment/prod-gpu "),
        (["status", "gpu"], "names:\n  machinedeployment/prod-gpu "),
        (["explain", "site"], "names:\n  nodelabelpolicy/site "),
        (["explain", "nlp/stie"], "names:\n  nodelabelpolicy/site "),
        (["status", "nlp/site"], "use explain nlp/site"),
    ] {
        run(lab, &args, 2).await?.says(way_out)?;
    }
    Ok(())
}

async fn status_narrows_to_a_key_or_to_problems_with_no_false_all_clear(lab: &Lab) -> Result<()> {
    let (gpu, web) = tokio::try_join!(
        lab.deployment("gpu").label(TIER, "gold").ready(),
        lab.pool_without_machines("web").replicas(20).ready()
    )?;
    run(lab, &["status", "--wait", "--timeout=90s", "--problems"], 0)
        .await?
        .says("No problem in 3 group(s)")?;
    let all = json(lab, &["status"], 0).await?;
    let totals = columns(&all["clusters"], &["name", "groups", "groupsInSync", "nodes", "nodesInSync"]);
    ensure!(totals == json!([["prod", 3, 3, 21, 21]]), "{all:#}");
    let tier = json(lab, &["status", "--key", TIER], 0).await?;
    ensure!(columns(&tier["groups"], &["name"]) == json!([["gpu"]]), "{tier:#}");
    run(lab, &["status", "--key", TIER], 0).await?.says("label \"gold\"")?;

    let node = web.first_node().await?;
    node.label(RESTRICTED, "by-hand").await?;
    web.until_report_mentions(RESTRICTED).await?;
    let whose = format!("is on Node {} (1 of 20)", node.name());
    for args in [["status", "--problems"], ["explain", "web"]] {
        let output = run(lab, &args, 0).await?.says(&whose)?;
        ensure!(!output.stdout.contains("on the group") && !output.stdout.contains("gpu"), "{output}");
    }

    let stray = json(lab, &["explain", "web"], 0).await?;
    ensure!(stray["labels"][0]["nodes"] == json!({"have": 1, "of": 20}), "{stray:#}");

    // In sync, and yet no Node gets any of these.
    gpu.label(TEAM, "ml").await?;
    gpu.label("node-role.kubernetes.io/master", "").await?;
    for (key, says) in [
        (TEAM, "it is out of scope"),
        ("node-role.kubernetes.io/master", "is refused"),
        (RESTRICTED, "Nothing gives"),
        ("tier", &format!("The nearest keys: {TIER}")),
    ] {
        let output = run(lab, &["status", "--key", key, "--wait", "--timeout=90s"], 1).await?.says(says)?;
        ensure!(!output.stderr.contains("Timed out"), "{output}");
    }
    let unknown = json(lab, &["status", "--key", "tier", "--problems"], 1).await?;
    ensure!(unknown["synced"] == false && unknown["keyProblem"].is_string(), "{unknown:#}");

    // A group that has yet to lose a key is one of its groups, and one that is left out is named.
    gpu.pause().await?;
    gpu.unlabel(TIER).await?;
    web.label(TIER, "tin").await?;
    web.label(RESTRICTED, "all").await?;
    run(lab, &["status", "--key", RESTRICTED, "--wait", "--timeout=90s"], 0)
        .await?
        .says("Not shown: 1 group(s)")?;
    run(lab, &["status", "--key", TIER, "--problems"], 1).await?.says("NoSource")?;
    let problems = json(lab, &["status", "--problems"], 1).await?;
    ensure!(columns(&problems["groups"], &["name"]) == json!([["gpu"]]), "{problems:#}");
    ensure!(columns(&problems["clusters"], &["groups", "groupsInSync"]) == json!([[3, 2]]), "{problems:#}");
    Ok(())
}
