//! More keys than a Machine's record can hold.

use serde_json::{Value, json};

use crate::world::{TIER, World};

const BUDGET: usize = 192 * 1024;

/// Each takes about 450 bytes of the record.
fn long_key(number: usize) -> String {
    format!("{}/{number:063}", "a".repeat(253))
}

fn policy_of(first: usize) -> Value {
    json!({"labels": (first..first + 256).map(|number| (long_key(number), "yes")).collect::<Value>()})
}

fn record_size(world: &World) -> usize {
    world.machine.record.as_ref().unwrap().to_annotation().unwrap().len()
}

fn has_all(world: &World, first: usize) -> bool {
    (first..first + 256).all(|number| world.on_node(&long_key(number)).is_some())
}

/// The policy `strong` outranks `weak` and has the earlier keys, but came later.
fn full() -> World {
    let mut world = World::new();
    world.policy("weak", &policy_of(256)).settle().policy("strong", &policy_of(0)).settle();
    world
}

#[test]
fn keys_land_until_the_record_is_full_and_none_is_removed_to_make_room() {
    let world = full();
    assert!((BUDGET - 450..=BUDGET).contains(&record_size(&world)), "{}", record_size(&world));
    assert!(has_all(&world, 256) && !has_all(&world, 0));
    assert_eq!(world.on_node(&long_key(0)), Some("yes"));
    assert!(world.reasons().iter().all(|reason| *reason == "RecordFull") && !world.reasons().is_empty());
    assert!(world.plan().outcome.in_sync);
}

#[test]
fn a_full_record_refuses_annotations_and_taints_too() {
    let (mut world, key) = (full(), long_key(999));
    let taints = json!([{"key": key, "effect": "NoSchedule"}]);
    let before = world.plan().outcome.issues.len();
    world.policy("of-a-longer-name", &json!({"annotations": {&key: "yes"}, "taints": taints})).settle();
    assert!(world.node.annotations.is_empty() && world.node.taints.is_empty());
    assert_eq!(world.plan().outcome.issues.len(), before + 2);
}

#[test]
fn a_full_record_holds_back_neither_a_groups_own_label_nor_a_new_value() {
    let (mut world, mut weak) = (full(), policy_of(256));
    weak["labels"][long_key(300)] = "changed".into();
    let own = format!("{}.{TIER}", "a".repeat(200));
    world.policy("weak", &weak).label(TIER, Some("gold")).label(&own, Some("gold")).settle();
    assert_eq!([world.on_node(TIER), world.on_node(&own)], [Some("gold"); 2]);
    assert_eq!(world.on_node(&long_key(300)), Some("changed"));
    assert!(record_size(&world) > BUDGET);
}

#[test]
fn a_key_refused_for_room_is_not_pruned_and_lands_once_there_is_some() {
    let (mut world, last) = (full(), long_key(255));
    crate::world::set(&mut world.node.labels, &last, Some("theirs"));
    assert_eq!(world.policy("prune", &json!({"prune": [&last]})).settle().on_node(&last), Some("theirs"));
    assert!(has_all(world.policy("weak", &json!({})).settle(), 0));
    assert_eq!((world.on_node(&last), world.reasons()), (Some("yes"), vec![]));
}
