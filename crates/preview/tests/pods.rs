//! Which pods a change of Nodes hits.

#![expect(clippy::unwrap_used, reason = "a test")]

use capi_label_sync_api::view::Node;
use capi_label_sync_preview::Shift;
use capi_label_sync_preview::pods::{Findings, Pod, PodEffect, Survey};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn node(name: &str, labels: &[&str], taints: &[&str]) -> Node {
    let labels: serde_json::Map<_, _> = labels.iter().map(|key| ((*key).to_owned(), json!("1"))).collect();
    let taints = taints.iter().filter_map(|taint| taint.split_once(':'));
    let taints: Vec<_> = taints.map(|(key, effect)| json!({"key": key, "effect": effect})).collect();
    serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}}))
        .unwrap()
}

fn daemon_set(spec: &Value) -> Value {
    json!({"metadata": {"name": "agent", "uid": "agent"}, "spec": {"template": {"spec": spec}}})
}

/// On the Node `one`. An `owner` is the kind of the controller `agent`.
fn pod(owner: Option<&str>, mut spec: Value) -> Value {
    let uid = if owner == Some("DaemonSet") { "agent" } else { "other" };
    let owners = Vec::from_iter(
        owner.map(|kind| json!({"kind": kind, "name": "agent", "uid": uid, "controller": true})),
    );
    spec["nodeName"] = "one".into();
    json!({"metadata": {"name": "pod", "ownerReferences": owners}, "spec": spec})
}

fn with(mut object: Value, [part, field]: [&str; 2], value: Value) -> Value {
    object[part][field] = value;
    object
}

/// The first of `nodes` becomes `after`.
fn survey(nodes: &[Node], after: Node, daemon_sets: &[Value], pods: &[Value]) -> Findings {
    let shift = Shift::new(nodes.iter().cloned().collect(), [(after.name.clone(), Some(after))]);
    let mut survey = Survey::new(&shift);
    for set in daemon_sets {
        survey.add_daemon_set(serde_json::from_value(set.clone()).unwrap());
    }
    for pod in pods {
        survey.add_pod(&serde_json::from_value(pod.clone()).unwrap());
    }
    survey.finish()
}

fn effects(found: &Findings) -> Vec<PodEffect> {
    found.hits.iter().map(|hit| hit.effect).collect()
}

#[test]
fn a_lost_label_deletes_a_daemon_sets_pod_and_strands_any_other() {
    let selects = json!({"nodeSelector": {"csi": "1"}});
    let set = daemon_set(&selects);
    let daemon = pod(Some("DaemonSet"), selects.clone());
    let pin = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["one"]}]}]);
    let pinned = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": pin}}});
    let unbound = with(with(daemon.clone(), ["spec", "nodeName"], Value::Null), ["spec", "affinity"], pinned);
    let going = |object: &Value| {
        with(object.clone(), ["metadata", "deletionTimestamp"], json!("2026-01-01T00:00:00Z"))
    };
    let bare = pod(None, selects);
    for (case, set, pod, effect) in [
        ("its template selects", &set, &daemon, Some(PodEffect::Deleted)),
        ("only its template selects", &set, &pod(Some("DaemonSet"), json!({})), Some(PodEffect::Deleted)),
        ("only the pod selects", &daemon_set(&json!({})), &daemon, Some(PodEffect::Stranded)),
        ("not yet bound", &set, &unbound, Some(PodEffect::Deleted)),
        ("its DaemonSet is going", &going(&set), &daemon, Some(PodEffect::Stranded)),
        ("it is going", &set, &going(&daemon), None),
        ("no DaemonSet's", &set, &bare, Some(PodEffect::Stranded)),
        ("finished", &set, &with(bare.clone(), ["status", "phase"], json!("Failed")), None),
        ("stranded already", &set, &pod(None, json!({"nodeSelector": {"csi": "1", "gpu": "1"}})), None),
    ] {
        let [set, pod] = [set, pod].map(std::slice::from_ref);
        let found = survey(&[node("one", &["csi"], &[])], node("one", &[], &[]), set, pod);
        assert_eq!(effects(&found), Vec::from_iter(effect), "{case}");
    }
}

#[test]
fn a_pod_that_was_due_for_eviction_is_named_only_if_it_goes_sooner() {
    let down = "node.kubernetes.io/unreachable:NoExecute";
    let for_now = json!({"key": "node.kubernetes.io/unreachable", "tolerationSeconds": 300});
    for (tolerations, seconds) in [
        (json!([for_now]), vec![None]),
        (json!([for_now, {"key": "new", "tolerationSeconds": 10}]), vec![Some(10)]),
        (json!([for_now, {"key": "new"}]), vec![]),
    ] {
        let pods = [pod(None, json!({"tolerations": tolerations}))];
        let found =
            survey(&[node("one", &[], &[down])], node("one", &[], &[down, "new:NoExecute"]), &[], &pods);
        assert_eq!(
            found.hits.iter().map(|hit| hit.toleration_seconds).collect::<Vec<_>>(),
            seconds,
            "{tolerations}"
        );
    }
}

#[test]
fn a_daemon_set_starts_a_pod_only_where_it_has_none_and_its_tolerations_let_it() {
    let cordon = "node.kubernetes.io/unschedulable:NoSchedule";
    let no_network = "node.kubernetes.io/network-unavailable:NoSchedule";
    let has_one = [pod(Some("DaemonSet"), json!({}))];
    for (staying, host_network, pods, starts) in [
        (cordon, false, &[][..], 1),
        (cordon, false, &has_one, 0),
        (no_network, false, &[], 0),
        (no_network, true, &[], 1),
    ] {
        let set = daemon_set(&json!({"hostNetwork": host_network}));
        let found = survey(
            &[node("one", &[], &[staying, "a:NoSchedule"])],
            node("one", &[], &[staying]),
            &[set],
            pods,
        );
        assert_eq!(found.starts.values().sum::<usize>(), starts, "{staying} {host_network} {pods:?}");
    }
}

#[test]
fn a_workload_has_no_node_left_unless_another_would_take_it_now() {
    let cordon = ["node.kubernetes.io/unschedulable:NoSchedule"];
    for (owner, own_taints, other, is_homeless) in [
        (Some("StatefulSet"), &[][..], node("two", &[], &[]), true),
        (Some("StatefulSet"), &[], node("two", &["csi"], &[]), false),
        (Some("StatefulSet"), &[], node("two", &["csi"], &cordon), true),
        (Some("StatefulSet"), &cordon, node("two", &[], &[]), true),
        // Nothing makes these again.
        (Some("Node"), &[], node("two", &[], &[]), false),
        (None, &[], node("two", &[], &[]), false),
    ] {
        let pods = [pod(owner, json!({"nodeSelector": {"csi": "1"}}))];
        let nodes = [node("one", &["csi"], own_taints), other];
        let found = survey(&nodes, node("one", &[], own_taints), &[], &pods);
        assert_eq!(!found.homeless.is_empty(), is_homeless, "{owner:?} {nodes:?}");
    }
}

#[test]
fn a_pod_with_a_name_that_no_api_server_stores_is_not_decoded() {
    let owned_by = |kind: &str| serde_json::from_value::<Pod>(pod(Some(kind), json!({})));
    assert!(owned_by("Job").is_ok());
    assert!(owned_by(&"x".repeat(254)).is_err());
}

const KEYS: [&str; 3] = ["a", "b", "c"];
const TAINTS: [&str; 3] = ["a:NoExecute", "b:NoExecute", "a:NoSchedule"];

fn some(of: [&'static str; 3]) -> impl Strategy<Value = Vec<&'static str>> {
    proptest::sample::subsequence(of.to_vec(), 0..=of.len())
}

fn spec() -> impl Strategy<Value = Value> {
    (some(KEYS), some(KEYS)).prop_map(|(selected, tolerated)| {
        let selector: serde_json::Map<_, _> =
            selected.iter().map(|key| ((*key).to_owned(), json!("1"))).collect();
        let tolerations: Vec<_> = tolerated.iter().map(|key| json!({"key": key})).collect();
        json!({"nodeSelector": selector, "tolerations": tolerations})
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_an_edit_takes_from_a_daemon_set_its_undo_starts_again(
        spec in spec(),
        old in (some(KEYS), some(TAINTS)),
        new in (some(KEYS), some(TAINTS)),
    ) {
        let old = node("one", &old.0, &old.1);
        let new = node("one", &new.0, &new.1);
        let sets = [daemon_set(&spec)];
        let runs = !survey(&[node("one", &[], &["barred:NoSchedule"])], old.clone(), &sets, &[]).starts.is_empty();
        let pods = Vec::from_iter(runs.then(|| pod(Some("DaemonSet"), spec)));
        let undo = survey(std::slice::from_ref(&new), old.clone(), &sets, &[]);
        let edit = survey(&[old], new, &sets, &pods);
        // With one Node, to lose it is to have none left.
        prop_assert_eq!(undo.starts.len(), edit.homeless.len());
        prop_assert!(edit.hits.len() <= undo.starts.len());
        prop_assert!(!effects(&edit).contains(&PodEffect::Stranded));
        prop_assert!(!runs || edit.starts.is_empty());
    }

    #[test]
    fn gaining_labels_and_losing_taints_harms_no_pod_that_only_selects(
        spec in spec(),
        labels in some(KEYS),
        taints in some(TAINTS),
    ) {
        let pods = [pod(Some("DaemonSet"), spec.clone()), pod(Some("Job"), spec.clone())];
        let found = survey(&[node("one", &labels, &taints)], node("one", &KEYS, &[]), &[daemon_set(&spec)], &pods);
        prop_assert!(found.hits.is_empty() && found.homeless.is_empty());
    }
}
