//! The whole engine, with its events in a chosen order and no model of the servers.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_access::{Failure, NodeEvent, Watched};
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, names};
use capi_label_sync_plan::{Edit, Kind, Object};
use serde_json::{Value, json};

use super::fixtures::{
    at, cluster, cluster_key, group, machine, meta, node, parse, policy, put, report, seen,
};
use super::{Action, Done, Engine, Epoch, Input, Request};
use crate::Settings;
use crate::engine::Reply;

const TIER: &str = "node.cluster.x-k8s.io/tier";

fn key(text: &str) -> LabelKey {
    text.parse().unwrap()
}

fn watch(engine: &mut Engine, object: Object, ms: i64) {
    engine.handle(Input::Object(object.kind(), None, put(object)), at(ms));
}

/// The Clusters `c0`, `c1` and so on. Each has a MachineSet with these labels, and Machines like `edit` makes.
fn fleet(clusters: usize, machines: usize, labels: &Value, edit: impl Fn(&mut Machine)) -> Engine {
    let mut engine = Engine::new(Settings::default(), "here".into(), BTreeSet::new());
    for name in (0..clusters).map(|number| format!("c{number}")) {
        let mut set = meta(&format!("{name}-ms"), None);
        set["labels"] = labels.clone();
        watch(&mut engine, cluster(&name), 0);
        watch(&mut engine, Object::MachineSet(group("MachineSet", &name, &set)), 0);
        for number in 0..machines {
            let mut machine = machine(&name, &format!("{name}-{number}"), 1);
            edit(&mut machine);
            watch(&mut engine, Object::Machine(machine), 0);
        }
    }
    engine
}

/// Gives every Machine a Node like `edit` makes. Returns the last Cluster's epoch.
fn connect(engine: &mut Engine, machines: usize, edit: impl Fn(&mut Node)) -> Epoch {
    let mut last = Epoch::default();
    for action in engine.advance(at(0)) {
        let Action::Connect(cluster, epoch) = action else { continue };
        let nodes = (0..machines).map(|number| {
            let mut node = node(&format!("{}-{number}", cluster.name()), 1);
            edit(&mut node);
            node
        });
        let listed = NodeEvent::Listed(nodes.collect());
        engine.handle(Input::Node(cluster, epoch, listed), at(0));
        last = epoch;
    }
    last
}

fn requests(engine: &mut Engine, ms: i64) -> Vec<Request> {
    let actions = engine.advance(at(ms)).into_iter();
    actions
        .filter_map(|action| if let Action::Request(.., request) = action { Some(request) } else { None })
        .collect()
}

/// For each Cluster that has any request.
fn count(actions: &[Action], counts: impl Fn(&Request) -> bool) -> Vec<usize> {
    let mut by_cluster = BTreeMap::new();
    for action in actions {
        if let Action::Request(cluster, _, request) = action {
            *by_cluster.entry(cluster).or_default() += usize::from(counts(request));
        }
    }
    by_cluster.into_values().collect()
}

fn gate(node: &mut Node) {
    node.taints.push(parse(json!({"key": names::GATE, "effect": "NoSchedule"})));
}

/// A label of the Machine's own, which core copies. Giving it to a Node that lacks it takes a live read.
fn own_label(machine: &mut Machine) {
    machine.meta.labels.insert(key(TIER), "gold".parse().unwrap());
}

#[test]
fn a_cluster_gets_16_machine_writes_and_all_share_64_evenly() {
    let writes = |clusters| {
        let actions = fleet(clusters, 17, &json!({TIER: "gold"}), |_| ()).advance(at(0));
        count(&actions, |request| matches!(request, Request::WriteMachine { .. }))
    };
    assert_eq!(writes(1), [16]);
    let mut shares = writes(5);
    shares.sort_unstable();
    assert_eq!(shares, [12, 13, 13, 13, 13]);
}

#[test]
fn every_cluster_gets_16_node_writes_of_its_own() {
    let mut engine = fleet(5, 17, &json!({}), |_| ());
    connect(&mut engine, 17, gate);
    assert_eq!(
        count(&engine.advance(at(0)), |request| matches!(request, Request::WriteNode { .. })),
        [16; 5]
    );
}

#[test]
fn a_node_that_keeps_naming_new_times_has_one_timer() {
    let record = json!({"version": 1, "restartTaints": {"cni:NoSchedule": {
        "from": "Policy", "group": "MachineSet", "policy": {"namespace": "prod", "name": "p"},
    }}});
    let mut engine = fleet(1, 1, &json!({}), |machine| machine.record = Ok(parse(record.clone())));
    watch(&mut engine, policy("p", &json!({"restartTaints": [{"key": "cni", "effect": "NoSchedule"}]})), 0);
    let link = connect(&mut engine, 0, |_| ());
    for year in 3000..3100 {
        let added = format!("{year}-01-01T00:00:00Z");
        let mut node = node("c0-0", year);
        node.taints.push(parse(json!({"key": "cni", "effect": "NoSchedule", "timeAdded": added})));
        engine.handle(Input::Node(cluster_key("c0"), link, NodeEvent::Put(node)), at(0));
        engine.advance(at(0));
    }
    engine.advance(at(60_000));
    assert_eq!(engine.wake_at(), "3099-01-01T00:10:00Z".parse().ok());
}

#[test]
fn a_list_of_another_kind_does_not_let_a_late_machine_event_put_an_old_value_back() {
    const TEAM: &str = "example.com/team";
    let relists: [fn(Watched<()>) -> Input; 2] = [
        |event| Input::Object(Kind::NodeLabelPolicy, Some("system".into()), retyped(&event)),
        |event| Input::Report(retyped(&event)),
    ];
    for relist in relists {
        let mut engine = fleet(1, 1, &json!({}), |_| ());
        let epoch = connect(&mut engine, 1, |_| ());
        let mut live = machine("c0", "c0-0", 1);
        let mut on_node = node("c0-0", 1);
        let mut late_events = Vec::new();
        // The answers carry each value to the Node, while the Machine's watch says nothing.
        for (version, value) in [(2, "old"), (3, "new")] {
            watch(&mut engine, policy("p", &json!({"labels": {TEAM: value}})), 0);
            for _ in ["the Machine", "the Node", "in sync"] {
                for request in requests(&mut engine, 0) {
                    let done = match request {
                        Request::WriteMachine { member, change, .. } => {
                            live = change.applied_to(&live);
                            live.meta.resource_version = version.to_string().as_str().into();
                            late_events.push(live.clone());
                            Done::WriteMachine(member, Ok(live.clone()))
                        }
                        Request::WriteNode { member, change, .. } => {
                            on_node = change.applied_to(&on_node);
                            on_node.resource_version = version.to_string().as_str().into();
                            Done::WriteNode(member, Reply::Whole, Ok(on_node.clone()))
                        }
                        _ => continue,
                    };
                    engine.handle(Input::Done(cluster_key("c0"), epoch, done), at(0));
                }
            }
            assert_eq!(on_node.labels[TEAM].as_str(), value);
        }

        engine.handle(relist(Watched::Listing), at(0));
        engine.handle(relist(Watched::Listed), at(0));
        watch(&mut engine, Object::Machine(late_events.remove(0)), 0);
        // Until the Machine has this, the Node is kept at the value that the Machine is thought to have.
        watch(&mut engine, policy("p", &json!({"labels": {TEAM: "newest"}})), 0);
        let node_edits = requests(&mut engine, 0).into_iter().flat_map(|request| match request {
            Request::WriteNode { change, .. } => change.edits,
            _ => Vec::new(),
        });
        assert_eq!(node_edits.collect::<Vec<_>>(), [] as [Edit; 0]);
    }
}

#[test]
fn a_value_that_core_copied_from_a_write_with_a_lost_answer_is_not_taken_back() {
    let mut engine = fleet(1, 1, &json!({}), |_| ());
    let epoch = connect(&mut engine, 1, |_| ());
    let want = |engine: &mut Engine, value: &str, ms| {
        watch(engine, policy("p", &json!({"labels": {TIER: value}})), ms);
    };
    // The Machine's watch says nothing throughout.
    for (version, value, is_answered) in [(2, "old", true), (3, "new", false)] {
        want(&mut engine, value, 0);
        for request in requests(&mut engine, 0) {
            let Request::WriteMachine { member, change, .. } = request else { continue };
            let written = change.applied_to(&machine("c0", "c0-0", version));
            let answer = if is_answered { Ok(written) } else { Err(Failure::TimedOut) };
            engine.handle(Input::Done(cluster_key("c0"), epoch, Done::WriteMachine(member, answer)), at(0));
        }
        let mut copied = node("c0-0", version);
        copied.labels.insert(key(TIER), value.parse().unwrap());
        copied.core_list.insert(key(TIER));
        engine.handle(Input::Node(cluster_key("c0"), epoch, NodeEvent::Put(copied)), at(0));
        engine.advance(at(0));
    }

    want(&mut engine, "newest", 5000);
    let requests = requests(&mut engine, 5000);
    assert!(!requests.iter().any(|it| matches!(it, Request::WriteNode { .. })));
    assert!(requests.iter().any(|it| matches!(it, Request::ReadMachine { .. })));
}

#[test]
fn a_pools_node_gets_no_key_while_a_write_drops_it_from_the_record() {
    let mut engine = Engine::new(Settings::default(), "here".into(), BTreeSet::new());
    let mut pool = group("MachinePool", "c", &meta("pool", None));
    pool.provider_ids = ["c-0".into()].into();
    watch(&mut engine, cluster("c"), 0);
    watch(&mut engine, Object::MachinePool(pool), 0);
    let record = json!({"version": 1, "labels": {TIER: {"from": "Group", "group": "MachinePool"}}});
    let mut stored = report(1);
    stored.meta.annotations.insert(names::RECORD.as_str().into(), record.to_string().into());
    engine.handle(Input::Report(Watched::Put(seen(&stored.meta.clone(), Some(stored)))), at(0));
    let epoch = connect(&mut engine, 1, |_| ());
    let [Request::WriteReport { group, report }] = &requests(&mut engine, 0)[..] else { panic!() };
    assert!(report.metadata.annotations.iter().flatten().all(|(key, _)| key != names::RECORD.as_str()));

    watch(&mut engine, policy("p", &json!({"labels": {TIER: "gold"}})), 0);
    assert!(requests(&mut engine, 0).is_empty());

    let refused = Done::WriteReport(group.clone(), Err(Failure::Throttled));
    engine.handle(Input::Done(cluster_key("c"), epoch, refused), at(0));
    assert!(matches!(requests(&mut engine, 0)[..], [Request::WriteNode { .. }]), "the entry has stayed");
}

fn retyped<T>(event: &Watched<()>) -> Watched<T> {
    if matches!(event, Watched::Listing) { Watched::Listing } else { Watched::Listed }
}

#[test]
fn reads_of_machines_take_management_slots_and_leave_the_node_lane_free() {
    let is_read = |request: &Request| matches!(request, Request::ReadMachine { .. });
    let mut engine = fleet(5, 17, &json!({}), own_label);
    connect(&mut engine, 17, |_| ());
    let actions = engine.advance(at(2000));
    assert_eq!(count(&actions, |_| true).iter().sum::<usize>(), 64, "with the five reports");
    assert_eq!(count(&actions, is_read).iter().sum::<usize>(), 59);
    assert!(requests(&mut engine, 2001).is_empty(), "they hold their slots until they are answered");

    let mut engine = fleet(1, 17, &json!({}), own_label);
    let link = connect(&mut engine, 17, |_| ());
    assert_eq!(count(&engine.advance(at(2000)), is_read), [16]);
    let mut gated = node("new", 1);
    gate(&mut gated);
    watch(&mut engine, Object::Machine(machine("c0", "new", 1)), 2000);
    engine.handle(Input::Node(cluster_key("c0"), link, NodeEvent::Put(gated)), at(2000));
    assert!(matches!(requests(&mut engine, 2000)[..], [Request::WriteNode { .. }]), "while all 16 hang");
}

#[test]
fn a_failed_read_of_a_machine_is_reported_as_a_failed_read() {
    let mut engine = fleet(1, 1, &json!({}), own_label);
    let epoch = connect(&mut engine, 1, |_| ());
    for request in requests(&mut engine, 2000) {
        let done = match request {
            Request::ReadMachine { member, .. } => Done::ReadMachine(member, Err(Failure::Server(500))),
            Request::WriteReport { group, .. } => Done::WriteReport(group, Err(Failure::Server(500))),
            other => panic!("{other:?}"),
        };
        engine.handle(Input::Done(cluster_key("c0"), epoch, done), at(2000));
    }
    let reasons = requests(&mut engine, 3000).into_iter().filter_map(|request| match request {
        Request::WriteReport { report, .. } => Some(report.status?.synced()?.reason.clone()),
        _ => None,
    });
    assert_eq!(reasons.collect::<Vec<_>>(), ["ReadFailed"]);
}

#[test]
fn a_denied_restart_taint_does_not_bring_back_another_that_its_agent_has_lifted() {
    let entry =
        json!({"from": "Policy", "group": "MachineSet", "policy": {"namespace": "prod", "name": "p"}});
    let record = json!({"restartTaints": {"denied:NoSchedule": entry, "cni:NoSchedule": entry}});
    let mut engine = fleet(1, 1, &json!({}), |machine| machine.record = Ok(parse(record.clone())));
    let taints = ["denied", "cni"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    watch(&mut engine, policy("p", &json!({"restartTaints": taints})), 0);
    let epoch = connect(&mut engine, 1, |node| node.boot_id = Some("first".into()));
    engine.advance(at(0));

    let mut times_given = 0;
    for version in (10..100).step_by(2) {
        // The agent lifts whatever it finds.
        let mut live = node("c0-0", version);
        live.boot_id = Some("second".into());
        engine.handle(Input::Node(cluster_key("c0"), epoch, NodeEvent::Put(live.clone())), at(0));
        for request in requests(&mut engine, 0) {
            let Request::WriteNode { member, change, .. } = request else { continue };
            let written = change.applied_to(&live);
            let is_denied = written.taints.iter().any(|taint| taint.key.as_str() == "denied");
            times_given += usize::from(!is_denied && !written.taints.is_empty());
            let answer = if is_denied { Err(Failure::Forbidden) } else { Ok(written) };
            engine.handle(
                Input::Done(cluster_key("c0"), epoch, Done::WriteNode(member, Reply::Whole, answer)),
                at(0),
            );
        }
    }
    assert_eq!(times_given, 1);
}
