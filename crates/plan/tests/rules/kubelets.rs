//! What a kubelet can do to its own Node, and what it must not get by that.

use capi_label_sync_api::names;
use capi_label_sync_plan::NodeChange;
use serde_json::json;

use crate::world::{TEAM, TIER, World, key, parse, set};

const RESTRICTED: &str = "node-restriction.kubernetes.io/tier";

fn words(change: &NodeChange) -> Vec<String> {
    change.edits.iter().map(ToString::to_string).collect()
}

#[test]
fn a_flood_in_cores_list_is_worked_off_a_hundred_keys_at_a_time() {
    let mut world = World::new();
    world.node.core_list = (0..250).map(|n| key(&format!("{TIER}-{n}"))).collect();
    assert_eq!(world.plan().node.unwrap().edits.len(), 100);
    assert!(world.at_once().node.core_list.is_empty());
}

#[test]
fn a_flood_of_strays_neither_hides_a_restricted_one_nor_opens_the_gate() {
    let mut world = World::new();
    let patterns = ["example.com/*", RESTRICTED];
    world.policy("p", &json!({"include": patterns, "prune": patterns}));
    world.node.taints = parse(json!([{"key": names::GATE, "effect": "NoSchedule"}]));
    for name in (0..100).map(|n| format!("{TEAM}-{n}")).chain([RESTRICTED.into()]) {
        set(&mut world.node.labels, &name, Some("a"));
    }
    assert_eq!(world.plan().unconditional.edits.len(), 100);
    world.step();
    assert_eq!((world.on_node(RESTRICTED), world.node.labels.len(), world.node.is_gated()), (None, 1, true));
    assert_eq!(world.at_once().node, World::new().node);
}

#[test]
fn an_old_value_can_go_without_a_resource_version_or_room_for_annotations() {
    let mut world = World::new();
    world.label(RESTRICTED, Some("gold")).settle();
    let taints = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    let spec = json!({"labels": {TEAM: "a"}, "annotations": {"note": "a"}, "taints": taints});
    world.label(RESTRICTED, Some("bronze")).policy("p", &spec).template(TIER, Some("a")).core_delivers();
    world.node.taints = parse(json!([{"key": names::GATE, "effect": "NoSchedule"}]));
    let untouched = world.node.clone();
    world.at_once().node = untouched;
    world.now += jiff::SignedDuration::from_secs(2);

    let (plan, bronze) = (world.plan(), format!("set label {RESTRICTED}=bronze"));
    assert_eq!(plan.node.as_ref().unwrap().edits.len(), 8);
    assert_eq!(words(&plan.unconditional), [bronze.as_str()]);
    assert_eq!(
        words(&plan.needing_no_room()),
        ["set taint gpu=:NoSchedule", &format!("set label {TEAM}=a"), &bronze]
    );
}
