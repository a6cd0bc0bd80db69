//! The startup gate, taints and annotations.

use capi_label_sync_api::names;
use serde_json::json;

use crate::world::{TIER, World, parse, set};

fn gated() -> World {
    let mut world = World::new();
    world.node.taints = parse(json!([{"key": names::GATE, "effect": "NoSchedule"}]));
    world
}

#[test]
fn the_gate_opens_in_the_write_that_completes_the_node() {
    let mut world = gated();
    let spec = json!({"labels": {"kubernetes.io/os": "refused"}, "taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    world.policy("p", &spec).template(TIER, Some("a"));
    assert!(world.settle().node.is_gated(), "core has not delivered the template's label");
    assert!(world.core_delivers().at_once().node.is_gated(), "core has its head start");
    assert_eq!(world.wait(2000).taints(), ["gpu"]);
    assert_eq!(world.on_node(TIER), Some("a"));
}

#[test]
fn a_label_moving_out_of_the_template_holds_the_gate_of_a_machine_that_never_had_it() {
    let mut world = gated();
    set(&mut world.label(TIER, Some("a")).set.template_labels.valid, TIER, Some("a"));
    assert!(world.settle().node.is_gated(), "the MachineSet, or our copy of it, is behind");
    assert_eq!(world.core_delivers().at_once().on_node(TIER), Some("a"));
    assert!(!world.node.is_gated());
}

#[test]
fn a_pause_or_an_unknown_input_holds_the_gate() {
    let (mut paused, mut unknown) = (gated(), gated());
    paused.cluster.paused = true;
    unknown.unreadable_policy = Some("p");
    assert!(paused.settle().node.is_gated() && unknown.settle().node.is_gated());
    assert!(!gated().at_once().node.is_gated());
}

fn with_restart_taint() -> World {
    let mut world = World::new();
    world.policy(
        "p",
        &json!({"restartTaints": [{"key": "cni", "effect": "NoSchedule", "maxHoldSeconds": 60}]}),
    );
    assert_eq!(world.settle().taints(), [""; 0]);
    world
}

#[test]
fn a_restart_taint_goes_on_once_for_a_boot() {
    let mut world = with_restart_taint();
    world.rebooted = Some(world.now);
    assert_eq!(world.at_once().taints(), ["cni"]);
    world.node.taints.clear();
    assert_eq!(world.settle().taints(), [""; 0]);
}

#[test]
fn a_restart_taint_is_lifted_after_its_hold_but_a_namesake_is_not() {
    let mut world = with_restart_taint();
    world.rebooted = Some(world.now);
    assert_eq!(world.at_once().wait(60_000).taints(), ["cni"]);
    assert_eq!(world.wait(1000).taints(), [""; 0]);
    world.node.taints = parse(json!([{"key": "cni", "effect": "NoSchedule"}]));
    world.wait(600_000).policies.clear();
    assert_eq!(world.settle().taints(), ["cni"]);
}

#[test]
fn a_reboot_from_before_the_policy_taints_nothing() {
    let mut world = World::new();
    world.rebooted = Some(world.now);
    world.at_once().policies = with_restart_taint().policies;
    assert_eq!(world.settle().taints(), [""; 0]);
}

#[test]
fn annotations_past_the_budget_are_refused_and_the_rest_land() {
    let annotations: serde_json::Value = (10..27).map(|n| (format!("a{n}"), "x".repeat(8189))).collect();
    let mut world = World::new();
    assert_eq!(world.policy("p", &json!({"annotations": annotations})).settle().node.annotations.len(), 16);
    assert_eq!(world.reasons(), ["TooLarge"]);
}
