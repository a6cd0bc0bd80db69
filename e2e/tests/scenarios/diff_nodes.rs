//! `diff` says what Nodes gain and lose, and the controller is the judge.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, NodeState, Scenario, eventually, scenario};
use serde_json::{Value, json};

use crate::keys::TIER;
use crate::manifests::{file, text, with};

/// All that the edits below give is under this domain, or is [`TIER`].
const OURS: &str = "example.com/";

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(diff_predicts_what_each_kind_of_group_gets_on_its_nodes)]
}

/// Values by field and key, as a report names them.
type Keys = BTreeMap<(String, String), String>;

fn keys(node: &NodeState) -> Keys {
    let taints = node.taints.iter().filter_map(|taint| {
        let (pair, effect) = taint.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Some((format!("{key}:{effect}"), value.to_owned()))
    });
    let fields = [
        ("label", node.labels.clone()),
        ("annotation", node.annotations.clone()),
        ("taint", taints.collect()),
    ];
    let all = fields
        .into_iter()
        .flat_map(|(field, map)| map.into_iter().map(move |(key, value)| ((field.to_owned(), key), value)));
    all.filter(|((_, key), _)| key.starts_with(OURS) || key == TIER).collect()
}

/// Applies manifests, and requires that each group's Node ends up as `diff` said. Returns what it called disruptive.
async fn nodes_agree(lab: &Lab, groups: &[(&str, Group)], manifests: &[Value]) -> Result<Vec<String>> {
    let new = file(lab, "new.yaml", manifests)?;
    let report = lab.cli(&["diff", &new, "-o", "json"]).await?.exits(0)?.json()?;
    let entries = ["machineDeployments", "otherGroups"]
        .map(|list| report[list].as_array().cloned().unwrap_or_default());
    let mut disruptive = Vec::new();
    let mut predictions = Vec::new();
    for (kind, group) in groups {
        let node = group.first_node().await?;
        node.caught_up().await?;
        let mut predicted = keys(&*node.state()?);
        let entry = entries.iter().flatten().find(|entry| entry["kind"] == *kind);
        for change in entry.and_then(|entry| entry["nodeChanges"].as_array()).into_iter().flatten() {
            let key = (text(change, "/field").to_owned(), text(change, "/key").to_owned());
            ensure!(predicted.remove(&key).as_deref() == change["old"].as_str(), "{kind} never had {change}");
            if change["disruptive"] == true {
                disruptive.push(format!("{kind} {}", key.1));
            }
            predicted.extend(change["new"].as_str().map(|value| (key, value.to_owned())));
        }
        predictions.push((node, predicted));
    }
    lab.kubectl(&["apply", "-f", &new]).succeeds().await?;
    let agree = async || {
        for (node, predicted) in &predictions {
            let real = keys(&*node.state()?);
            ensure!(real == *predicted, "{} has {real:?}, and diff said {predicted:?}", node.name());
        }
        Ok(())
    };
    eventually("the Nodes are as diff predicted", agree).await?;
    lab.until_quiet().await?;
    agree().await.context("later").map(|()| disruptive)
}

async fn diff_predicts_what_each_kind_of_group_gets_on_its_nodes(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").control_plane_replicas(1).label("env", "prod").ready().await?;
    let groups = [
        ("MachineDeployment", lab.deployment("web").in_cluster(&cluster).ready().await?),
        ("MachineSet", lab.machine_set("lone").in_cluster(&cluster).ready().await?),
        ("MachinePool", lab.pool_without_machines("pool").in_cluster(&cluster).ready().await?),
        ("LabControlPlane", cluster.control_plane().await?),
    ];
    let manifest = |kind: Kind, name, body| kind.manifest(lab.version(), name, body);
    let taint = |key, effect| json!({"key": format!("{OURS}{key}"), "value": "1", "effect": effect});
    let spec = json!({
        "clusterSelector": {"matchLabels": {"env": "prod"}},
        "groupKinds": ["MachineDeployment", "MachineSet", "MachinePool", "ControlPlane"],
        "labels": {TIER: "gold", "example.com/checked": "yes"},
        "annotations": {"example.com/note": "a"},
        "taints": [taint("soft", "NoSchedule"), taint("hard", "NoExecute")],
    });
    let policy = manifest(Kind::POLICY, "p", json!({"spec": spec}));
    let for_each = |keys: &[&str]| -> Vec<_> {
        groups.iter().flat_map(|(kind, _)| keys.iter().map(move |key| format!("{kind} {key}"))).collect()
    };

    let disruptive = nodes_agree(lab, &groups, std::slice::from_ref(&policy)).await?;
    ensure!(disruptive == for_each(&["example.com/hard:NoExecute"]), "{disruptive:?}");

    // A health check's selector keeps a label on Machines, which a pool's instances don't have.
    let selector = json!({"matchExpressions": [{"key": "example.com/checked", "operator": "Exists"}]});
    let check = json!({"spec": {"clusterName": "prod", "selector": selector}});
    let check = lab.create(Kind::MACHINE_HEALTH_CHECK, "checked", check).await?;
    lab.until_quiet().await?;
    let smaller =
        [("/spec/labels", json!({TIER: "silver"})), ("/spec/taints", json!([taint("soft", "NoSchedule")]))];
    let disruptive = nodes_agree(lab, &groups, &[with(&policy, &smaller)]).await?;
    let checked: Vec<_> = disruptive.iter().filter(|it| it.ends_with("checked")).collect();
    ensure!(checked == ["MachinePool example.com/checked"] && disruptive.len() == 5, "{disruptive:?}");

    let relabelled = manifest(
        Kind::CLUSTER,
        "prod",
        json!({"metadata": {"labels": {"env": "test"}}, "spec": {"paused": false}}),
    );
    let disruptive = nodes_agree(lab, &groups, &[relabelled]).await?;
    ensure!(
        disruptive == for_each(&[TIER, "example.com/note", "example.com/soft:NoSchedule"]),
        "{disruptive:?}"
    );
    check.delete().await?;

    // Helm and server-side apply leave no note of what they wrote last.
    lab.object(Kind::POLICY, "p").unannotate("kubectl.kubernetes.io/last-applied-configuration").await?;
    let shorter =
        file(lab, "shorter.yaml", [&with(&with(&policy, &smaller), &[("/spec/annotations", Value::Null)])])?;
    let kept = lab.cli(&["diff", &shorter, "--fail-on=assumption"]).await?.exits(1)?;
    kept.says("has spec.annotations[example.com/note] in the cluster and not in the file").map(drop)
}
