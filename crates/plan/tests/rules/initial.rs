//! `initialLabels`, `initialTaints` and `absentTaints`.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{TaintId, names};
use capi_label_sync_plan::Edit;
use capi_label_sync_plan::budget::Budget;
use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::denied::run;
use crate::holds::budget;
use crate::world::{TEAM, TIER, World, parse, set};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn taint(key: &str) -> Value {
    json!([{"key": key, "effect": "NoSchedule"}])
}

fn both() -> Value {
    json!({"initialLabels": {TEAM: "first"}, "initialTaints": taint("cni")})
}

/// The policy was last edited an hour ago.
fn listed() -> World {
    let mut world = World::new();
    world.policy("p", &both()).policies[0].meta.created = Some(world.now - SignedDuration::from_hours(1));
    world.note_listings();
    world
}

fn register(world: &mut World, uid: &str, seconds_ago: i64, taints: &Value) {
    let created = world.now - SignedDuration::from_secs(seconds_ago);
    let metadata = json!({"name": "n", "uid": uid, "creationTimestamp": created});
    let node: Node = parse(json!({"metadata": metadata, "spec": {"providerID": "p", "taints": taints}}));
    world.node = node;
    world.node_first_seen = Some(world.now);
}

#[test]
fn an_initial_taint_goes_only_on_a_node_that_is_starting_and_registered_after_it_was_listed() {
    let gate = taint(names::GATE.as_str());
    for (seconds_ago, taints, is_given) in [
        (0, &json!([]), true),
        (899, &json!([]), true),
        (900, &json!([]), false),
        (3600, &gate, true),
        (3601, &gate, false),
    ] {
        let mut world = listed();
        register(&mut world, "u", seconds_ago, taints);
        assert!(world.step());
        assert_eq!(world.taints(), Vec::from_iter(is_given.then_some("cni")), "{seconds_ago} s ago");
        assert_eq!((world.on_node(TEAM), world.on_machine(TEAM)), (Some("first"), None));
        assert!(!world.step() && world.plan().outcome.in_sync);
    }
}

#[test]
fn a_node_that_was_seen_first_is_old_whatever_the_clocks_say_and_after_a_restart_too() {
    let mut world = World::new();
    register(&mut world, "u", -30, &json!([]));
    world.wait(1000).policy("p", &both()).policies[0].meta.created = Some(world.now);
    assert_eq!(world.note_listings().settle().taints(), [""; 0]);
    assert_eq!(world.restart().note_listings().settle().taints(), [""; 0]);
}

#[test]
fn what_a_node_has_already_is_not_changed_nor_put_back() {
    let mut world = listed();
    register(&mut world, "u", 0, &json!([{"key": "cni", "value": "own", "effect": "NoSchedule"}]));
    set(&mut world.node.labels, TEAM, Some("own"));
    assert_eq!(world.settle().on_node(TEAM), Some("own"));
    assert_eq!(world.node.taints[0].value.as_str(), "own");
    world.node.taints.clear();
    world.node.labels.clear();
    assert!(!world.step());
}

#[test]
fn the_receipt_lists_only_what_a_server_that_denies_a_key_has_taken() {
    let mut world = listed();
    register(&mut world, "u", 0, &json!([]));
    run(&mut world, |edit| matches!(edit, Edit::Label(..)));
    assert_eq!((world.taints(), world.on_node(TEAM)), (vec!["cni"], None));
    world.node.taints.clear();
    world.now += SignedDuration::from_secs(30);
    run(&mut world, |_| false);
    assert_eq!((world.taints(), world.on_node(TEAM)), (vec![], Some("first")));
}

#[test]
fn an_initial_label_is_no_stray_and_yields_to_a_source_that_keeps_the_key() {
    let mut world = World::new();
    world.policy("p", &json!({"initialLabels": {TIER: "first"}, "prune": [TIER]})).settle();
    assert_eq!((world.on_node(TIER), world.reasons()), (Some("first"), vec![]));
    world.label(TIER, Some("kept")).settle();
    assert_eq!((world.on_node(TIER), world.reasons()), (Some("kept"), vec!["Outranked"]));
}

#[test]
fn a_label_that_becomes_an_initial_one_never_leaves_the_node_even_under_a_budget() {
    let mut world = World::new();
    world.policy("p", &json!({"labels": {TEAM: "first"}})).settle();
    world.budgets = vec![Budget::of(&budget("prod/b", &json!({})))];
    world.policy("p", &both());
    while world.step() {
        assert_eq!(world.on_node(TEAM), Some("first"));
    }
    assert_eq!((world.on_machine(TEAM), world.reasons()), (None, vec![]));
    set(&mut world.node.labels, TEAM, None);
    assert_eq!(world.settle().on_node(TEAM), None);
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_node_gets_each_initial_key_exactly_once(events in prop::collection::vec(0..7u8, 0..40)) {
        let mut world = listed();
        register(&mut world, "first", 0, &json!([]));
        let id: TaintId = "cni:NoSchedule".parse().unwrap();
        let mut given = [0, 0];
        let step = |world: &mut World, given: &mut [u32; 2]| {
            let before = world.node.clone();
            world.step();
            prop_assert!(before.labels.iter().all(|(key, value)| world.node.labels.get(key) == Some(value)));
            prop_assert!(before.taints.iter().all(|taint| world.node.taints.contains(taint)));
            given[0] += u32::from(!before.labels.contains_key(TEAM) && world.on_node(TEAM).is_some());
            given[1] += u32::from(before.taint(&id).is_none() && world.node.taint(&id).is_some());
            prop_assert!(given.iter().all(|times| *times <= 1), "{given:?}");
            Ok(())
        };
        let policy = world.policies.clone();
        for (number, event) in events.into_iter().enumerate() {
            match event {
                0 => world.node.taints.clear(),
                1 => world.node.labels.clear(),
                2 => drop(world.restart().note_listings()),
                3 => world.policies.clear(),
                4 => {
                    world.policies.clone_from(&policy);
                    world.note_listings();
                }
                5 => {
                    let copied = world.node.annotations.clone();
                    register(&mut world, &number.to_string(), 0, &json!([]));
                    world.node.annotations = copied;
                    given = [0, 0];
                }
                _ => step(&mut world, &mut given)?,
            }
        }
        world.policies = policy;
        step(world.note_listings(), &mut given)?;
        prop_assert_eq!(given, [1, 1]);
    }
}

#[test]
fn an_absent_taint_is_kept_off_unless_it_is_kubernetes_or_cluster_apis() {
    for (key, refusal) in [
        (CONTROL_PLANE, None),
        ("dedicated", None),
        ("node.kubernetes.io/unschedulable", Some("OwnedByKubernetes")),
        ("node.cluster.x-k8s.io/uninitialized", Some("OwnedByClusterAPI")),
    ] {
        let mut world = World::new();
        let kinds = ["ControlPlane", "MachineDeployment"];
        world.policy("p", &json!({"groupKinds": kinds, "absentTaints": taint(key)}));
        for _ in 0..2 {
            world.node.taints = parse(json!([taint(key)[0], {"key": key, "effect": "PreferNoSchedule"}]));
            assert_eq!(world.settle().taints().len(), 1 + usize::from(refusal.is_some()), "{key}");
        }
        assert_eq!(world.reasons(), Vec::from_iter(refusal));
    }
}

#[test]
fn keeping_the_control_planes_taint_off_workers_alone_is_warned_of() {
    let mut world = World::new();
    world.policy("p", &json!({"absentTaints": taint(CONTROL_PLANE)})).settle();
    assert_eq!(world.reasons(), ["ControlPlaneNotSelected"]);
}

#[test]
fn the_stronger_of_a_taint_and_its_absence_wins_and_core_always_does() {
    let mut world = World::new();
    world.policy("gives", &json!({"taints": taint("t")}));
    for (priority, stays) in [(-1, true), (1, false), (-1, true)] {
        world.policy("off", &json!({"priority": priority, "absentTaints": taint("t")})).settle();
        assert_eq!((world.taints() == ["t"], world.reasons()), (stays, vec!["Outranked"]), "{priority}");
    }
    let mut world = World::new();
    world.machine.core_extras.taints.insert("t:NoSchedule".parse().unwrap(), "".parse().unwrap());
    world.node.taints = parse(taint("t"));
    assert_eq!(world.policy("off", &json!({"absentTaints": taint("t")})).settle().taints(), ["t"]);
}

#[test]
fn taking_a_taint_off_waits_for_the_live_read_a_budget_and_every_policy() {
    let obstacles: [fn(&mut World); 3] = [
        |world| world.may_remove = false,
        |world| world.budgets = vec![Budget::of(&budget("prod/b", &json!({})))],
        |world| world.unreadable_policy = Some("q"),
    ];
    for obstacle in obstacles {
        let mut world = World::new();
        world.node.taints = parse(taint("t"));
        obstacle(world.policy("p", &json!({"absentTaints": taint("t")})));
        assert_eq!(world.settle().taints(), ["t"]);
        assert!(world.plan().outcome.obstacle().is_some());
    }
}
