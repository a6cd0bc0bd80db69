//! `allowCloudLabels`.

use capi_label_sync_api::names;
use serde_json::{Value, json};

use crate::world::{World, set};

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";

fn zone(value: &str) -> Value {
    json!({"allowCloudLabels": true, "labels": {ZONE: value}})
}

#[test]
fn it_covers_only_the_zone_region_and_instance_type_that_its_own_policy_sets_or_includes() {
    for (name, is_allowed) in [
        (ZONE, true),
        (REGION, true),
        ("node.kubernetes.io/instance-type", true),
        ("kubernetes.io/hostname", false),
        ("kubernetes.io/os", false),
        ("kubernetes.io/arch", false),
        ("topology.kubernetes.io/rack", false),
    ] {
        let mut sets = World::new();
        sets.policy("p", &json!({"allowCloudLabels": true, "labels": {name: "a"}}));
        let mut includes = World::new();
        includes.label(name, Some("a")).policy("p", &json!({"allowCloudLabels": true, "include": [name]}));
        for mut world in [sets, includes] {
            assert_eq!(world.settle().on_node(name).is_some(), is_allowed, "{name}");
            assert_eq!(world.reasons().is_empty(), is_allowed, "{name}");
        }
    }
    let mut world = World::new();
    world
        .policy("allows", &zone("a"))
        .policy("stronger", &json!({"priority": 1, "labels": {ZONE: "b", REGION: "b"}}));
    assert_eq!(
        (world.settle().on_node(ZONE).map(str::to_owned), world.on_node(REGION)),
        (Some("a".into()), None)
    );
}

#[test]
fn our_own_value_is_changed_put_back_and_removed() {
    for ending in [json!({}), json!({"labels": {ZONE: "b"}})] {
        let mut world = World::new();
        world.policy("p", &zone("a")).settle().restart().policy("p", &zone("b"));
        assert_eq!(world.settle().on_node(ZONE), Some("b"));
        set(&mut world.node.labels, ZONE, None);
        assert_eq!(world.settle().on_node(ZONE), Some("b"));
        world.policy("p", &ending).settle();
        assert_eq!((world.on_node(ZONE), world.on_machine(ZONE)), (None, None));
        assert!(world.node.annotations.is_empty() && world.machine.record.as_ref().unwrap().is_empty());
    }
}

#[test]
fn a_value_that_something_else_put_there_is_never_overwritten_or_removed() {
    for (theirs, came_first) in [("cloud", true), ("cloud", false), ("a", true)] {
        let mut world = World::new();
        world.policy("p", &zone("a"));
        if !came_first {
            world.settle();
        }
        set(&mut world.node.labels, ZONE, Some(theirs));
        assert_eq!(world.settle().reasons().contains(&"SetByAnother"), theirs != "a");
        assert_eq!(world.policy("p", &zone("b")).settle().reasons(), ["SetByAnother"]);
        world.policy("p", &json!({"allowCloudLabels": true, "include": [ZONE], "prune": [ZONE]})).settle();
        assert_eq!((world.on_node(ZONE), world.on_machine(ZONE)), (Some(theirs), None));
        assert!(world.machine.record.as_ref().unwrap().is_empty());
    }
}

#[test]
fn no_write_of_one_goes_without_a_precondition_or_a_readable_receipt() {
    let mut world = World::new();
    world.policy("p", &zone("a")).settle().policy("p", &zone("b")).step();
    assert!(world.plan().node.is_some() && world.plan().unconditional.edits.is_empty());
    world.node.annotations.insert(names::RECEIPT.as_str().into(), "{".into());
    assert_eq!(world.settle().on_node(ZONE), Some("a"));
    assert_eq!(world.reasons(), ["UnreadableRecord"]);
}
