//! Taints and annotations that core keeps too.

use capi_label_sync_api::names;
use serde_json::json;

use crate::world::{TEAM, World, key, parse};

fn taint(value: &str) -> serde_json::Value {
    json!([{"key": "gpu", "value": value, "effect": "NoSchedule"}])
}

#[test]
fn a_kubelet_cannot_keep_a_taint_off_by_listing_it_as_cores() {
    let mut world = World::new();
    world.node.annotations.insert(names::CORE_TAINT_LIST.as_str().into(), "gpu:NoSchedule".into());
    assert_eq!(world.policy("p", &json!({"taints": taint("ours")})).settle().taints(), ["gpu"]);
}

#[test]
fn a_node_is_out_of_sync_until_core_has_delivered_its_winning_value() {
    let mut world = World::new();
    world.machine.core_extras.taints.insert("gpu:NoSchedule".parse().unwrap(), "core".parse().unwrap());
    assert_eq!(world.policy("p", &json!({"taints": taint("ours")})).settle().taints(), [""; 0]);
    assert_eq!(world.reasons(), ["WaitingForCore", "Outranked"]);
    world.node.taints = parse(taint("core"));
    assert_eq!(world.settle().reasons(), ["Outranked"]);
}

#[test]
fn a_taint_that_moves_to_the_template_stays_while_core_lags() {
    let mut world = World::new();
    world.policy("p", &json!({"taints": taint("a")})).settle();
    world.group().template_extras.taints.insert("gpu:NoSchedule".parse().unwrap(), "a".parse().unwrap());
    assert_eq!(world.policy("p", &json!({})).settle().taints(), ["gpu"]);
}

#[test]
fn an_annotation_outside_cores_domain_is_cores_only_if_core_lists_it() {
    for (list, expected) in [("", "ours"), (TEAM, "core")] {
        let mut world = World::new();
        world.machine.core_extras.annotations.insert(key(TEAM), "core".into());
        world.node.annotations = parse(json!({TEAM: "core", names::CORE_ANNOTATION_LIST.as_str(): list}));
        world.policy("p", &json!({"annotations": {TEAM: "ours"}})).settle();
        assert_eq!(world.node.annotation(&key(TEAM)), Some(expected));
    }
}
