//! Unknown is not empty, and paused is not to be written.

use capi_label_sync_api::names;
use capi_label_sync_api::record::RecordError;
use capi_label_sync_plan::{LinkFault, LinkFaultKind};
use serde_json::json;

use crate::world::{TEAM, TIER, World, key, set};

fn synced() -> World {
    let mut world = World::new();
    let taints = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    let spec = json!({"labels": {TEAM: "a"}, "annotations": {"note": "a"}, "taints": taints});
    world.label(TIER, Some("a")).policy("system/p", &spec).settle();
    assert_eq!((world.node.labels.len(), world.node.annotations.len(), world.taints().len()), (2, 1, 1));
    world
}

#[test]
fn with_nothing_in_doubt_everything_is_taken_back() {
    let mut world = synced();
    world.policies.clear();
    assert_eq!(world.label(TIER, None).settle().node, World::new().node);
    assert_eq!(world.machine, World::new().machine);
}

#[test]
fn no_doubt_or_pause_lets_anything_be_removed() {
    type Doubt = fn(&mut World);
    let doubts: [(&str, Doubt); 10] = [
        ("no live read", |world| world.may_remove = false),
        ("an unreadable policy", |world| world.unreadable_policy = Some("q")),
        ("a missing group", |world| world.deployment = None),
        ("an orphaned MachineSet", |world| (world.deployment, world.set.meta.owner) = (None, None)),
        ("an orphaned Machine", |world| world.machine.meta.owner = None),
        ("a missing Cluster", |world| world.cluster.meta.name = "other".into()),
        ("a newer record", |world| world.machine.record = Err(RecordError::Newer(2))),
        ("a paused Cluster", |world| world.cluster.paused = true),
        ("a paused Machine", |world| world.machine.paused = true),
        ("a paused group", |world| {
            world.group().meta.annotations.insert(names::PAUSED.as_str().into(), "".into());
        }),
    ];
    for (doubt, raise) in doubts {
        let mut world = synced();
        world.label(TIER, None).policies.clear();
        raise(&mut world);
        let before = (world.machine.meta.labels.clone(), world.node.clone());
        world.settle();
        assert_eq!((world.machine.meta.labels, world.node), before, "{doubt}");
    }
}

#[test]
fn the_record_outlasts_an_unreachable_cluster() {
    let mut world = synced();
    world.fault = Some(LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() });
    world.label(TIER, None).policies.clear();
    assert_eq!(world.settle().reasons(), ["ClusterUnreachable"]);
    world.fault = None;
    assert_eq!(world.settle().node, World::new().node);
}

#[test]
fn another_installations_global_keys_are_kept_until_a_policy_here_claims_them() {
    let mut world = synced();
    world.installation.management_cluster = "there".into();
    world.policies.clear();
    assert_eq!(world.settle().on_node(TEAM), Some("a"));
    assert_eq!(world.reasons(), ["Kept"; 3]);
    world.policy("here", &json!({"labels": {TEAM: "a"}})).settle().policies.clear();
    assert_eq!(world.settle().on_node(TEAM), None);
}

#[test]
fn a_dry_run_neither_writes_nor_gives_up_its_keys() {
    let mut world = synced();
    let before = world.node.clone();
    world.policy("system/p", &json!({"dryRun": true, "labels": {TEAM: "b", "new": "b"}}));
    world.policy("weaker", &json!({"priority": -1, "labels": {TEAM: "c"}}));
    assert_eq!(world.settle().node, before);
}

#[test]
fn the_seventeenth_dry_run_on_a_group_is_told_that_it_is_not_counted() {
    let mut world = World::new();
    for number in 10..27 {
        world.policy(&format!("p{number}"), &json!({"dryRun": true, "labels": {TEAM: "a"}}));
    }
    let group = world.group_plan().unwrap();
    let told: Vec<_> = group.policies().filter(|(id, _)| !group.problems_of(id).is_empty()).collect();
    assert_eq!(told.iter().map(|(id, _)| id.name.as_str()).collect::<Vec<_>>(), ["p26"]);
}

#[test]
fn an_orphaned_machine_set_does_not_fall_back_on_a_policy() {
    let nodegroup = "node.cluster.x-k8s.io/nodegroup";
    let mut world = World::new();
    world.policy("default", &json!({"labels": {TIER: "silver"}, "roles": {}}));
    world.label(TIER, Some("gold")).settle();
    (world.deployment, world.set.meta.owner) = (None, None);
    world.settle();
    assert_eq!((world.on_node(TIER), world.on_node(nodegroup)), (Some("gold"), Some("gpu")));
    assert_eq!(world.reasons(), ["Kept"; 2]);
    set(&mut world.set.meta.labels, TIER, Some("its-own"));
    assert_eq!(world.settle().on_node(TIER), Some("its-own"));
}

#[test]
fn an_ownerless_machine_set_waits_only_for_a_deployment_that_will_adopt_it() {
    let mut world = World::new();
    world.set.meta.owner = None;
    set(&mut world.set.meta.labels, names::DEPLOYMENT_NAME.as_str(), Some("gpu"));
    for (pool, is_a_group) in [("gpu", false), ("another", true)] {
        set(&mut world.set.meta.labels, "pool", Some(pool));
        assert_eq!(world.group_plan().is_some(), is_a_group, "{pool}");
    }
}

#[test]
fn an_empty_pool_remembers_only_what_is_wanted_or_may_still_be_on_a_node() {
    let mut world = synced();
    let stored = world.machine.record.clone().unwrap();
    world.policies.clear();
    let group = world.group_plan().unwrap();
    assert_eq!(group.record_without_instances(&stored, &[&world.node]), stored);

    let left = group.record_without_instances(&stored, &[&World::new().node]);
    assert_eq!(left.labels.keys().collect::<Vec<_>>(), [&key(TIER)]);
    assert!(left.annotations.is_empty() && left.taints.is_empty());
}
