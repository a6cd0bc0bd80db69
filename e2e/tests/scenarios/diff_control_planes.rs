//! `diff` predicts, and the real kubeadm control plane manager is the judge.
//!
//! With no Node the manager makes one Machine and no more, and says in its status whether it would replace it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::CoreVersion::{self, Current, Older};
use capi_label_sync_e2e::{
    Kind, Kubeadm, Lab, Scenario, consistently, eventually, eventually_within, scenario,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::keys::TIER;
use crate::manifests::{cluster_of, file, other_groups, text, with};

const INIT: &str = "/spec/kubeadmConfigSpec/initConfiguration";
const JOIN: &str = "/spec/kubeadmConfigSpec/joinConfiguration";
/// A second control plane for the same edit, whose Machine is made to look like one that joined.
const JOINED: &str = "-joined";

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(diff_predicts_what_the_kubeadm_manager_does_with_each_edit).alone()]
}

struct Edit {
    name: String,
    old: Value,
    new: Value,
}

type Values = Vec<(String, Value)>;

fn control_plane(version: CoreVersion, name: &str, values: &Values) -> Value {
    let reference = json!({"infrastructureRef": Kind::LAB_MACHINE_TEMPLATE.reference(version, "a")});
    let template = if version == Current { json!({"spec": reference}) } else { reference };
    let config = json!({"preKubeadmCommands": ["true"]});
    let spec = json!({"replicas": 1, "version": "v1.34.1", "machineTemplate": template, "kubeadmConfigSpec": config});
    let values: Vec<_> = values.iter().map(|(pointer, value)| (pointer.as_str(), value.clone())).collect();
    with(&Kind::KUBEADM_CONTROL_PLANE.manifest(version, name, json!({"spec": spec})), &values)
}

fn edit(name: &str, (from, old): (CoreVersion, Values), (to, new): (CoreVersion, Values)) -> Edit {
    Edit { name: name.to_owned(), old: control_plane(from, name, &old), new: control_plane(to, name, &new) }
}

fn at(pointer: &str, value: Value) -> Values {
    vec![(pointer.to_owned(), value)]
}

fn config(pointer: &str, value: Value) -> Values {
    at(&format!("/spec/kubeadmConfigSpec/{pointer}"), value)
}

fn arguments(names: &[&str]) -> Values {
    let list = names.iter().map(|name| json!({"name": name, "value": "1"})).collect();
    config("clusterConfiguration/apiServer/extraArgs", list)
}

fn edits_of_the_whole(now: Timestamp) -> Vec<Edit> {
    let set = |name, version, values| edit(name, (version, vec![]), (version, values));
    let as_map = || config("clusterConfiguration/apiServer/extraArgs", json!({"b": "1", "a": "1"}));
    let file = |append: Value| {
        config("files", json!([with(&json!({"path": "/a", "content": "a"}), &[("/append", append)])]))
    };
    let gate = |on| config("clusterConfiguration/featureGates", json!({"ControlPlaneKubeletLocalMode": on}));
    let other_template = Kind::LAB_MACHINE_TEMPLATE.reference(Current, "b");
    vec![
        set("version", Current, at("/spec/version", json!("v1.34.2"))),
        set("version-without-v", Older, at("/spec/version", json!("1.34.1"))),
        set("template", Current, at("/spec/machineTemplate/spec/infrastructureRef", other_template)),
        set("after-now", Older, at("/spec/rolloutAfter", json!(format!("{now:.0}")))),
        set("after-later", Current, at("/spec/rollout/after", json!("2999-01-01T00:00:00Z"))),
        set(
            "settings",
            Older,
            [
                at("/spec/replicas", json!(3)),
                at("/spec/machineTemplate/metadata/labels", json!({TIER: "gold"})),
                at("/spec/machineTemplate/nodeDrainTimeout", json!("5m")),
                at("/spec/machineTemplate/readinessGates", json!([{"conditionType": "Tested"}])),
                at("/spec/remediationStrategy/maxRetry", json!(2)),
                at("/spec/machineNamingStrategy/template", json!("m-{{ .random }}")),
            ]
            .concat(),
        ),
        set("command", Older, config("postKubeadmCommands", json!(["true"]))),
        set("argument", Current, arguments(&["a"])),
        edit("argument-order", (Current, arguments(&["a", "b"])), (Current, arguments(&["b", "a"]))),
        set("dns", Current, config("clusterConfiguration/dns/imageRepository", json!("example.com/dns"))),
        set("defaults", Current, [config("format", json!("cloud-config")), gate(true)].concat()),
        set("gate-off", Current, gate(false)),
        set("verbosity-0", Current, config("verbosity", json!(0))),
        set(
            "empties",
            Older,
            [
                config("files", json!([])),
                config("ntp", json!({"servers": []})),
                config("clusterConfiguration", json!({"apiServer": {"extraArgs": {}}, "featureGates": {}})),
            ]
            .concat(),
        ),
        set(
            "retired",
            Older,
            [
                config("clusterConfiguration/clusterName", json!("other")),
                config("clusterConfiguration/apiServer/timeoutForControlPlane", json!("9m")),
            ]
            .concat(),
        ),
        edit("false-in-v1beta1", (Older, file(json!(null))), (Older, file(json!(false)))),
        edit("false-in-v1beta2", (Current, file(json!(null))), (Current, file(json!(false)))),
        edit("false-to-v1beta2", (Older, file(json!(false))), (Current, file(json!(false)))),
        edit("false-to-v1beta1", (Current, file(json!(false))), (Older, file(json!(false)))),
        edit("sorted-to-v1beta2", (Older, as_map()), (Current, arguments(&["a", "b"]))),
        edit("unsorted-to-v1beta2", (Older, as_map()), (Current, arguments(&["b", "a"]))),
        edit("sorted-to-v1beta1", (Current, arguments(&["a", "b"])), (Older, as_map())),
        edit("unsorted-to-v1beta1", (Current, arguments(&["b", "a"])), (Older, as_map())),
    ]
}

/// What becomes of these depends on whether a Machine began the cluster or joined it.
fn edits_of_init_and_join() -> Vec<Edit> {
    let no_taints = |part: &str| at(&format!("{part}/nodeRegistration/taints"), json!([]));
    let named = |part: &str, name| at(&format!("{part}/nodeRegistration/name"), json!(name));
    let discovery = |field: &str, value| at(&format!("{JOIN}/discovery/{field}"), value);
    let change = |name, version, old, new| edit(name, (version, old), (version, new));
    let edits = [
        change("no-taints", Older, vec![], [no_taints(INIT), no_taints(JOIN)].concat()),
        change("no-taints-on-join", Current, vec![], no_taints(JOIN)),
        change("init-like-join", Current, vec![], no_taints(INIT)),
        change("init-unlike-join", Older, named(INIT, "a"), named(INIT, "b")),
        change("discovery", Current, vec![], discovery("tlsBootstrapToken", json!("a"))),
        change("discovery-timeout", Older, vec![], discovery("timeout", json!("9m"))),
        edit(
            "timeouts-to-v1beta1",
            (Current, at(&format!("{JOIN}/timeouts/kubeletHealthCheckSeconds"), json!(9))),
            (Older, vec![]),
        ),
    ];
    let with_twin = |edit: Edit| {
        let name = format!("{}{JOINED}", edit.name);
        let renamed = |manifest| with(manifest, &[("/metadata/name", json!(name))]);
        [Edit { old: renamed(&edit.old), new: renamed(&edit.new), name }, edit]
    };
    edits.into_iter().flat_map(with_twin).collect()
}

fn cluster(lab: &Lab, name: &str) -> [Value; 2] {
    let spec = json!({
        // The manager waits for one. It gets no further than the handshake there.
        "controlPlaneEndpoint": {"host": "127.0.0.1", "port": lab.management().port()},
        "controlPlaneRef": Kind::KUBEADM_CONTROL_PLANE.reference(Current, name),
        "infrastructureRef": Kind::LAB_CLUSTER.reference(Current, name),
    });
    [
        Kind::LAB_CLUSTER.manifest(Current, name, json!({"spec": {}})),
        Kind::CLUSTER.manifest(Current, name, json!({"spec": spec})),
    ]
}

/// For each Cluster, whether its control plane has a Machine to replace, once the manager has seen every edit.
pub async fn outdated(lab: &Lab, count: usize) -> Result<BTreeMap<String, bool>> {
    let planes = lab.list(Kind::KUBEADM_CONTROL_PLANE).await?;
    ensure!(planes.len() == count, "{} of {count} control planes are there", planes.len());
    let verdict = |plane: &Value| {
        let status = &plane["status"];
        // With no workload cluster its work ends in an error, so only its conditions say what it has seen.
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let is_seen = conditions.any(|it| {
            it["type"] == "MachinesUpToDate" && it["observedGeneration"] == plane["metadata"]["generation"]
        });
        ensure!(
            is_seen && status["replicas"] == 1,
            "no verdict on the Machine of {}",
            text(plane, "/metadata/name")
        );
        Ok((cluster_of(plane).to_owned(), status["upToDateReplicas"] == 0))
    };
    planes.iter().map(verdict).collect()
}

/// Rewrites a first Machine's configuration as the manager writes that of one that joins.
async fn make_joined(lab: &Lab, config: &Value) -> Result<()> {
    let plane = lab.object(Kind::KUBEADM_CONTROL_PLANE, cluster_of(config)).get().await?;
    let mut join = plane.pointer(JOIN).cloned().unwrap_or_default();
    join["controlPlane"] = json!({});
    let patch = json!({"spec": {"initConfiguration": null, "joinConfiguration": join}});
    lab.object(Kind::KUBEADM_CONFIG, text(config, "/metadata/name")).patch(patch).await
}

async fn rollouts(lab: &Lab, files: &[&str]) -> Result<BTreeSet<String>> {
    let groups = other_groups(lab, files).await?;
    Ok(groups.iter().filter(|it| it["verdict"] == "rollout").map(|it| text(it, "/name").to_owned()).collect())
}

async fn diff_predicts_what_the_kubeadm_manager_does_with_each_edit(lab: &Lab) -> Result<()> {
    let _managers = Kubeadm::start(lab.management()).await?;
    for name in ["a", "b"] {
        let template = json!({"spec": {"template": {"spec": {"node": {"held": true}}}}});
        lab.create(Kind::LAB_MACHINE_TEMPLATE, name, template).await?;
    }
    let all = |now| edits_of_the_whole(now).into_iter().chain(edits_of_init_and_join()).collect::<Vec<_>>();
    let edits = all(Timestamp::now());
    let old = file(lab, "old.yaml", edits.iter().map(|edit| &edit.old))?;
    let clusters: Vec<_> = edits.iter().flat_map(|edit| cluster(lab, &edit.name)).collect();
    lab.kubectl(&["apply", "-f", &old, "-f", &file(lab, "clusters.yaml", &clusters)?]).succeeds().await?;
    let until_made = async || {
        let outdated = outdated(lab, edits.len()).await?;
        ensure!(outdated.values().all(|it| !it), "some are outdated from the start: {outdated:?}");
        Ok(())
    };
    eventually_within(Duration::from_mins(4), "each control plane has a Machine", until_made).await?;
    for config in lab.list(Kind::KUBEADM_CONFIG).await?.iter().filter(|it| cluster_of(it).ends_with(JOINED)) {
        make_joined(lab, config).await?;
    }

    // Creation times are whole seconds, and `rollout.after` must be later than all of them.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let edits = all(Timestamp::now());
    // A change of the spec that makes the manager say when it has looked, even at an edit that is only spelling.
    let marked =
        |edit: &Edit| with(&edit.new, &[("/spec/machineTemplate/metadata/annotations/edited", json!("yes"))]);
    let new = file(lab, "new.yaml", &edits.iter().map(marked).collect::<Vec<_>>())?;
    let by_files = rollouts(lab, &[&old, &new]).await?;
    let by_cluster = rollouts(lab, &[&new]).await?;
    lab.kubectl(&["apply", "-f", &new]).succeeds().await?;

    let agrees = async || {
        let outdated = outdated(lab, edits.len()).await?;
        let replaced: BTreeSet<_> =
            outdated.into_iter().filter(|(_, it)| *it).map(|(name, _)| name).collect();
        // Files don't show which Machines there are, so they answer for both sorts.
        let twins = |name: &String| {
            let first = name.trim_end_matches(JOINED);
            [first.to_owned(), format!("{first}{JOINED}")]
        };
        let either =
            replaced.iter().flat_map(twins).filter(|name| edits.iter().any(|edit| edit.name == *name));
        let either: BTreeSet<_> = either.collect();
        let wrong = [&by_cluster ^ &replaced, &by_files ^ &either];
        ensure!(
            wrong.iter().all(BTreeSet::is_empty),
            "wrong by the cluster, and by files: {wrong:?}. Real: {replaced:?}"
        );
        ensure!(replaced.len() >= 12 && edits.len() - replaced.len() >= 12, "too one-sided: {replaced:?}");
        Ok(())
    };
    eventually("the manager would replace what diff predicted", agrees).await?;
    consistently(Duration::from_secs(3), "it would replace nothing else", agrees).await?;

    let applied = lab.cli(&["diff", &new, "-o", "json"]).await?.exits(0)?.json()?;
    ensure!(applied["verdict"] == "unchanged", "the file was just applied, yet: {applied:#}");

    let endpoint = config("clusterConfiguration/controlPlaneEndpoint", json!("example.com"));
    let refused = file(lab, "refused.yaml", [&control_plane(Current, "after-later", &endpoint)])?;
    lab.cli(&["diff", &refused]).await?.says("webhook refuses any change of")?;
    lab.kubectl(&["apply", "-f", &refused]).await?.exits(1)?.says("cannot be modified").map(drop)
}
