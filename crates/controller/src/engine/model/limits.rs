//! How many requests and timers there can be at once, and how long a retry waits.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_access::{Failure, NodeEvent, Watched};
use capi_label_sync_api::names;
use capi_label_sync_plan::Object;
use jiff::Timestamp;
use serde_json::json;

use super::servers::{group, meta, parse, seen};
use crate::Settings;
use crate::engine::cluster::Timer;
use crate::engine::pace::Retry;
use crate::engine::{Action, Engine, Input, Request};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// Each Cluster has a MachineSet with these labels, and 17 Machines.
fn fleet(clusters: usize, labels: &serde_json::Value) -> Engine {
    let mut engine = Engine::new(Settings::default(), "here".into(), BTreeSet::new());
    for cluster in (0..clusters).map(|number| format!("c{number}")) {
        let mut set = meta(&format!("{cluster}-set"), None);
        set["labels"] = labels.clone();
        let machines = (0..17).map(|number| {
            let mut metadata =
                meta(&format!("{cluster}-{number}"), Some(("MachineSet", format!("{cluster}-set"))));
            metadata["labels"] = json!({"pool": "gpu"});
            let spec = json!({"clusterName": cluster, "providerID": format!("id-{number}")});
            Object::Machine(parse(json!({"metadata": metadata, "spec": spec})))
        });
        let owners = [
            Object::Cluster(parse(json!({"metadata": meta(&cluster, None)}))),
            Object::MachineSet(group("MachineSet", &cluster, &set)),
        ];
        for object in owners.into_iter().chain(machines) {
            let event = Watched::Put(seen(object.meta(), Some(object.clone())));
            engine.handle(Input::Object(object.kind(), None, event), NOW);
        }
    }
    engine
}

/// For each Cluster that has any.
fn count(actions: Vec<Action>, counts: impl Fn(&Request) -> bool) -> Vec<usize> {
    let mut by_cluster = BTreeMap::new();
    for action in actions {
        if let Action::Request(cluster, _, request) = action {
            *by_cluster.entry(cluster).or_default() += usize::from(counts(&request));
        }
    }
    by_cluster.into_values().collect()
}

#[test]
fn a_cluster_gets_16_machine_writes_and_all_share_64_evenly() {
    let writes = |clusters| {
        let actions = fleet(clusters, &json!({"node-role.kubernetes.io/gpu": ""})).advance(NOW);
        count(actions, |request| matches!(request, Request::WriteMachine { .. }))
    };
    assert_eq!(writes(1), [16]);
    let mut shares = writes(5);
    shares.sort_unstable();
    assert_eq!(shares, [12, 13, 13, 13, 13]);
}

#[test]
fn every_cluster_gets_16_node_writes_of_its_own() {
    let mut engine = fleet(5, &json!({}));
    let gated = |number| {
        let taints = [json!({"key": names::GATE, "effect": "NoSchedule"})];
        let spec = json!({"providerID": format!("id-{number}"), "taints": taints});
        parse(json!({"metadata": meta(&format!("node-{number}"), None), "spec": spec}))
    };
    for action in engine.advance(NOW) {
        if let Action::Connect(cluster, epoch) = action {
            engine.handle(Input::Node(cluster, epoch, NodeEvent::Listed((0..17).map(gated).collect())), NOW);
        }
    }
    assert_eq!(count(engine.advance(NOW), |request| matches!(request, Request::WriteNode { .. })), [16; 5]);
}

#[test]
fn a_node_that_keeps_naming_new_times_has_one_timer() {
    let mut engine = fleet(1, &json!({}));
    let spec = json!({"restartTaints": [{"key": "cni", "effect": "NoSchedule"}]});
    let record = json!({"version": 1, "restartTaints": {"cni:NoSchedule": {"from": "Policy"}}});
    let mut metadata = meta("m", Some(("MachineSet", "c0-set".into())));
    metadata["annotations"] = json!({names::RECORD.as_str(): record.to_string()});
    for object in [
        Object::NodeLabelPolicy(parse(json!({"metadata": meta("p", None), "spec": spec}))),
        Object::Machine(parse(
            json!({"metadata": metadata, "spec": {"clusterName": "c0", "providerID": "p"}}),
        )),
    ] {
        let event = Watched::Put(seen(object.meta(), Some(object.clone())));
        engine.handle(Input::Object(object.kind(), None, event), NOW);
    }
    engine.advance(NOW);
    let (key, link) =
        engine.clusters.iter().map(|(key, cluster)| (key.clone(), cluster.link)).next().unwrap();
    for year in 3000..3100 {
        let taint =
            json!({"key": "cni", "effect": "NoSchedule", "timeAdded": format!("{year}-01-01T00:00:00Z")});
        let node =
            parse(json!({"metadata": meta("n", None), "spec": {"providerID": "p", "taints": [taint]}}));
        engine.handle(Input::Node(key.clone(), link, NodeEvent::Listed([node].into_iter().collect())), NOW);
        engine.advance(NOW);
    }
    let timers = &mut engine.clusters.get_mut(&key).unwrap().timers;
    let all = std::iter::from_fn(|| timers.pop_due(Timestamp::MAX));
    assert_eq!(all.filter(|timer| matches!(timer, Timer::Member(_))).count(), 1);
}

#[test]
fn a_retry_waits_3_s_at_most() {
    let mut retry = Retry::default();
    for _ in 0..100 {
        retry.failed(Failure::Throttled, NOW);
    }
    assert_eq!(retry.waits_until(NOW), Timestamp::from_second(3).ok());
}
