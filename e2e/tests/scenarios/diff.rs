//! `diff` predicts, and real core is the judge.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{CoreVersion, Group, Kind, Lab, Scenario, consistently, eventually, scenario};
use futures::future::try_join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::keys::TIER;
use crate::manifests::{file, with};

const VERSION: &str = "/spec/template/spec/version";
const FAILURE_DOMAIN: &str = "/spec/template/spec/failureDomain";
const BOOTSTRAP: &str = "/spec/template/spec/bootstrap";
const INFRASTRUCTURE: &str = "/spec/template/spec/infrastructureRef";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(diff_predicts_what_core_does_with_each_edit).own_controller().on_both_cores(),
        scenario!(diff_judges_a_file_as_kubectl_apply_merges_it).own_controller(),
        scenario!(diff_says_what_it_may_not_read).own_controller(),
    ]
}

/// A MachineDeployment of its own, before and after one edit. Which edits roll is for core to say.
struct Edit {
    old: Value,
    new: Value,
}

fn deployment(core: CoreVersion, name: &str) -> Value {
    let machine = json!({
        "clusterName": "prod",
        "version": "v1.34.1",
        "bootstrap": {"dataSecretName": "join"},
        "infrastructureRef": Kind::LAB_MACHINE_TEMPLATE.reference(core, "a"),
    });
    let spec = json!({
        "clusterName": "prod",
        "replicas": 1,
        "selector": {"matchLabels": {"pool": name}},
        "template": {"metadata": {"labels": {"pool": name, "disk": "ssd"}}, "spec": machine},
    });
    Kind::MACHINE_DEPLOYMENT.manifest(core, name, json!({"spec": spec}))
}

fn edit(core: CoreVersion, name: &str, before: &[(&str, Value)], after: &[(&str, Value)]) -> Edit {
    let old = with(&deployment(core, name), before);
    Edit { new: with(&old, after), old }
}

/// These groups have no Machines, to save time: core still makes a MachineSet for each rollout.
fn edits_of_idle_groups(core: CoreVersion, namespace: &str) -> Vec<Edit> {
    let set = |name, pointer, value| edit(core, name, &[], &[(pointer, value)]);
    let change = |name, pointer, old, new| edit(core, name, &[(pointer, old)], &[(pointer, new)]);
    let config = |name| json!({"configRef": Kind::LAB_CONFIG_TEMPLATE.reference(core, name)});
    let v1beta1 = |name, after: &[(&str, Value)]| edit(CoreVersion::Older, name, &[], after);
    let respelled = |name, from, to, after: &[(&str, Value)]| Edit {
        old: deployment(from, name),
        new: with(&deployment(to, name), after),
    };
    let upgrade = [(VERSION, json!("v1.34.2"))];
    let mut edits = vec![
        edit(core, "nothing", &[], &[]),
        set("version-without-v", VERSION, json!("1.34.1")),
        set("version-removed", VERSION, Value::Null),
        change("version-build", VERSION, json!("v1.34.1+rke2r1"), json!("v1.34.1+rke2r2")),
        set("domain-added", FAILURE_DOMAIN, json!("a")),
        change("domain-changed", FAILURE_DOMAIN, json!("a"), json!("b")),
        change("domain-removed", FAILURE_DOMAIN, json!("a"), Value::Null),
        set("secret", BOOTSTRAP, json!({"dataSecretName": "other"})),
        set("secret-to-config", BOOTSTRAP, config("a")),
        change("config", BOOTSTRAP, config("a"), config("b")),
        edit(
            core,
            "empty-secret",
            &[(BOOTSTRAP, config("a"))],
            &[(&format!("{BOOTSTRAP}/dataSecretName"), json!(""))],
        ),
        set("infrastructure", INFRASTRUCTURE, Kind::LAB_MACHINE_TEMPLATE.reference(core, "b")),
        v1beta1("ref-namespace", &[(&format!("{INFRASTRUCTURE}/namespace"), json!(namespace))]),
        v1beta1("deletion-timeout", &[("/spec/template/spec/nodeDeletionTimeout", json!("30s"))]),
        set("readiness-gate", "/spec/template/spec/readinessGates", json!([{"conditionType": "Tested"}])),
    ];
    if core == CoreVersion::Current {
        edits.extend([
            set("detach-timeout", "/spec/template/spec/deletion/nodeVolumeDetachTimeoutSeconds", json!(9)),
            respelled("to-v1beta2", CoreVersion::Older, core, &[]),
            respelled("to-v1beta1", core, CoreVersion::Older, &[]),
            respelled("to-v1beta2-and-version", CoreVersion::Older, core, &upgrade),
        ]);
    }
    let idle = |manifest| with(manifest, &[("/spec/replicas", json!(0))]);
    edits.iter().map(|Edit { old, new }| Edit { old: idle(old), new: idle(new) }).collect()
}

fn edits_of_running_groups(core: CoreVersion, now: Timestamp) -> Vec<Edit> {
    let set = |name, pointer, value| edit(core, name, &[], &[(pointer, value)]);
    let select = |name, key: &str| {
        let pointers =
            ["/spec/selector/matchLabels", "/spec/template/metadata/labels"].map(|it| format!("{it}/{key}"));
        edit(core, name, &[], &pointers.each_ref().map(|pointer| (pointer.as_str(), json!("other"))))
    };
    let (after, strategy, min_ready) = match core {
        CoreVersion::Current => {
            ("/spec/rollout/after", "/spec/rollout/strategy", "/spec/template/spec/minReadySeconds")
        }
        CoreVersion::Older => ("/spec/rolloutAfter", "/spec/strategy", "/spec/minReadySeconds"),
    };
    vec![
        set("version", VERSION, json!("v1.34.2")),
        edit(
            CoreVersion::Older,
            "drain-timeout",
            &[],
            &[("/spec/template/spec/nodeDrainTimeout", json!("5m"))],
        ),
        set("own-label", "/metadata/labels", json!({TIER: "gold"})),
        set("own-annotation", "/metadata/annotations", json!({"note": "a"})),
        set("template-label", "/spec/template/metadata/labels/node-role.kubernetes.io~1gpu", json!("")),
        set("template-label-removed", "/spec/template/metadata/labels/disk", Value::Null),
        set("template-annotation", "/spec/template/metadata/annotations", json!({"note": "a"})),
        set("min-ready", min_ready, json!(5)),
        set("max-surge", strategy, json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}})),
        set("pause", "/spec/paused", json!(true)),
        set("after-now", after, json!(format!("{now:.0}"))),
        set("after-later", after, json!("2999-01-01T00:00:00Z")),
        select("selector-value", "pool"),
        select("selector-new-label", "zone"),
        set("selector-old-label", "/spec/selector/matchLabels/disk", json!("ssd")),
        set("selector-emptied", "/spec/selector/matchLabels", json!({})),
        edit(core, "on-delete", &[(strategy, json!({"type": "OnDelete"}))], &[(VERSION, json!("v1.34.2"))]),
    ]
}

/// Applies MachineDeployments with kubectl, and waits for their Nodes.
async fn start(lab: &Lab, manifests: &[&Value]) -> Result<Vec<Group>> {
    let cluster = lab.default_cluster().await?;
    for name in ["a", "b"] {
        let template = json!({"spec": {"template": {"spec": {"name": name}}}});
        lab.create(Kind::LAB_MACHINE_TEMPLATE, name, template.clone()).await?;
        lab.create(Kind::LAB_CONFIG_TEMPLATE, name, template).await?;
    }
    lab.kubectl(&["apply", "-f", &file(lab, "start.yaml", manifests.iter().copied())?]).succeeds().await?;
    let mut groups = Vec::new();
    for manifest in manifests {
        let name = manifest["metadata"]["name"].as_str().context("a manifest has no name")?;
        groups.push(cluster.group(Kind::MACHINE_DEPLOYMENT, name).await?);
    }
    Ok(groups)
}

/// The members of a report's `machineDeployments`, by name.
async fn diff(lab: &Lab, files: &[&str], code: i32) -> Result<BTreeMap<String, Value>> {
    let report = lab.cli(&[&["diff", "-o", "json"], files].concat()).await?.exits(code)?.json()?;
    let groups = report["machineDeployments"].as_array().context("the report has no groups")?;
    Ok(groups
        .iter()
        .map(|group| (group["name"].as_str().unwrap_or_default().into(), group.clone()))
        .collect())
}

fn rollouts(report: &BTreeMap<String, Value>) -> BTreeSet<&str> {
    report.iter().filter(|(_, group)| group["verdict"] == "rollout").map(|(name, _)| name.as_str()).collect()
}

/// The group of each MachineSet and Machine, by UID.
async fn members(lab: &Lab) -> Result<BTreeMap<String, String>> {
    let (sets, machines) = tokio::try_join!(lab.list(Kind::MACHINE_SET), lab.list(Kind::MACHINE))?;
    let member = |object: &Value| {
        let group = object["metadata"]["labels"]["cluster.x-k8s.io/deployment-name"].as_str()?;
        Some((object["metadata"]["uid"].to_string(), group.to_owned()))
    };
    Ok(sets.iter().chain(&machines).filter_map(member).collect())
}

/// Applies a file, and requires that core makes a MachineSet or Machine for exactly the groups predicted.
async fn core_agrees(lab: &Lab, file: &str, groups: &[Group], predicted: &BTreeSet<&str>) -> Result<()> {
    let before = members(lab).await?;
    lab.kubectl(&["apply", "-f", file]).succeeds().await?;
    try_join_all(groups.iter().map(Group::until_core_has_seen_it)).await?;
    let agrees = async || {
        let now = members(lab).await?;
        let rolled =
            now.iter().filter(|(uid, _)| !before.contains_key(*uid)).map(|(_, group)| group.as_str());
        let rolled: BTreeSet<_> = rolled.collect();
        let (missed, false_alarms) = (&rolled - predicted, predicted - &rolled);
        ensure!(rolled == *predicted, "diff missed {missed:?}, and core didn't roll {false_alarms:?}");
        Ok(())
    };
    eventually("core rolls what diff predicted", agrees).await?;
    consistently(Duration::from_secs(4), "core rolls nothing else", agrees).await
}

async fn diff_predicts_what_core_does_with_each_edit(lab: &Lab) -> Result<()> {
    let edits = |now| -> Vec<_> {
        let idle = edits_of_idle_groups(lab.version(), lab.namespace());
        idle.into_iter().chain(edits_of_running_groups(lab.version(), now)).collect()
    };
    let groups =
        start(lab, &edits(Timestamp::now()).iter().map(|edit| &edit.old).collect::<Vec<_>>()).await?;
    // Creation times are whole seconds, and `rollout.after` must be later than all of them.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let edits = edits(Timestamp::now());
    let old = file(lab, "old.yaml", edits.iter().map(|edit| &edit.old))?;
    let new = file(lab, "new.yaml", edits.iter().map(|edit| &edit.new))?;

    let (by_files, by_cluster) = (diff(lab, &[&old, &new], 1).await?, diff(lab, &[&new], 1).await?);
    let predicted = rollouts(&by_files);
    ensure!(by_files.len() == edits.len() && edits.len() >= 25, "{} edits were judged", by_files.len());
    ensure!(predicted.len() >= 12 && edits.len() - predicted.len() >= 12, "too one-sided: {predicted:?}");
    ensure!(
        rollouts(&by_cluster) == predicted,
        "{:?} by the cluster, {predicted:?} by files",
        rollouts(&by_cluster)
    );
    core_agrees(lab, &new, &groups, &predicted).await?;

    let applied = diff(lab, &[&new], 0).await?;
    let changed: Vec<_> = applied.values().filter(|group| group["verdict"] != "unchanged").collect();
    ensure!(changed.is_empty(), "the file was just applied, yet: {changed:#?}");
    Ok(())
}

async fn diff_judges_a_file_as_kubectl_apply_merges_it(lab: &Lab) -> Result<()> {
    let names = ["drifted", "set-by-hand", "never-applied", "after-long-ago", "labelled", "left-out"];
    let manifests = names.map(|name| deployment(lab.version(), name));
    let groups = start(lab, &manifests.each_ref()).await?;
    let machine = |machine: Value| json!({"spec": {"template": {"spec": machine}}});
    groups[0].patch(machine(json!({"version": "v1.34.2"}))).await?;
    groups[1].patch(machine(json!({"failureDomain": "a"}))).await?;
    groups[2].patch(machine(json!({"failureDomain": "a"}))).await?;
    groups[2].unannotate("kubectl.kubernetes.io/last-applied-configuration").await?;
    groups[4].label("example.com/team", "ml").await?;
    // Core would reuse an old MachineSet, so its new Machine is what shows the way back.
    eventually("the edits by hand have rolled out", async || {
        let machines = lab.list(Kind::MACHINE).await?;
        let edited = |spec: &Value| spec["version"] == "v1.34.2" || spec["failureDomain"] == "a";
        let count = machines.iter().filter(|machine| edited(&machine["spec"])).count();
        ensure!(
            (machines.len(), count) == (names.len(), 3),
            "{count} of {} Machines are new",
            machines.len()
        );
        Ok(())
    })
    .await?;

    lab.install_manifests().await?;
    let policy = json!({"spec": {"include": ["example.com/*"]}});
    let written = [
        with(&manifests[3], &[("/spec/rollout/after", json!("2020-01-01T00:00:00Z"))]),
        with(&manifests[4], &[("/metadata/labels", json!({TIER: "gold"}))]),
        Kind::POLICY.manifest(lab.version(), "teams", policy),
    ];
    let new = file(lab, "new.yaml", manifests[..3].iter().chain(&written))?;
    let report = diff(lab, &[&new], 1).await?;
    let verdicts = names.map(|name| &report[name]["verdict"]);
    let expected = json!(["rollout", "unchanged", "unchanged", "in-place", "in-place", "only-in-cluster"]);
    ensure!(json!(verdicts) == expected, "{report:#?}");
    ensure!(report["never-applied"]["warnings"][0]["code"] == "field-kept", "{report:#?}");
    let gained = |key, value| json!({"key": key, "old": null, "new": value, "source": "group"});
    let labels = &report["labelled"]["nodeLabels"];
    ensure!(*labels == json!([gained("example.com/team", "ml"), gained(TIER, "gold")]), "{labels:#}");
    core_agrees(lab, &new, &groups, &rollouts(&report)).await?;

    // The policy is in the cluster now, and counts though the file doesn't have it.
    let relabelled =
        with(&manifests[4], &[("/metadata/labels", json!({TIER: "gold", "example.com/a": "b"}))]);
    let report = diff(lab, &[&file(lab, "relabelled.yaml", [&relabelled])?], 0).await?;
    ensure!(report["labelled"]["nodeLabels"] == json!([gained("example.com/a", "b")]), "{report:#?}");

    let topology = json!({"spec": {"topology": {"classRef": {"name": "c"}, "version": "v1.34.2"}}});
    let cluster = Kind::CLUSTER.manifest(lab.version(), "prod", topology);
    let cluster = file(lab, "cluster.yaml", [&cluster, &relabelled])?;
    lab.cli(&["diff", &cluster]).await?.exits(2)?.says("spec.topology changed").map(drop)
}

async fn diff_says_what_it_may_not_read(lab: &Lab) -> Result<()> {
    let new = file(lab, "new.yaml", [&deployment(lab.version(), "gpu")])?;
    let reader = lab.cli(&["diff", &new]).kubeconfig(lab.tenant("reader", &["list"]).await?);
    reader
        .await?
        .exits(0)?
        .says("gpu: added")?
        .says("can't list NodeLabelPolicy in capi-label-sync-system")?;
    let everywhere = lab.cli(&["diff", &new, "-A"]).kubeconfig(lab.tenant("local", &["list"]).await?);
    everywhere.await?.exits(2)?.says("can't list MachineDeployment in all namespaces")?;
    let stranger = lab.cli(&["diff", &new]).kubeconfig(lab.tenant("stranger", &["watch"]).await?);
    stranger.await?.exits(2)?.says("can't list MachineDeployment")?.says("forbidden").map(drop)
}
