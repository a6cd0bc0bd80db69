//! What differs between the Machines of one group: `labelsFrom`, `includeAnnotations` and `ignore`.

use capi_label_sync_api::names;
use capi_label_sync_plan::budget::Budget;
use capi_label_sync_plan::{Deletions, Edit};
use serde_json::{Value, json};

use crate::denied::run;
use crate::holds::budget;
use crate::world::{TEAM, TIER, World, key, parse, set};

const RACK: &str = "example.com/rack";
const DISKS: &str = "node.longhorn.io/default-disks-config";
const CREATE: &str = "node.longhorn.io/create-default-disk";

fn annotate(world: &mut World, name: &str, value: Option<&str>) {
    let annotations = &mut world.machine.core_extras.annotations;
    match value {
        Some(value) => annotations.insert(key(name), value.into()),
        None => annotations.remove(name),
    };
}

fn label_machine(world: &mut World, name: &str, value: Option<&str>) {
    world.edit_machine(|machine| {
        set(&mut machine.meta.labels, name, value);
        machine.claimed_labels.remove(name);
    });
}

fn ignore(world: &mut World, keys: &str) {
    annotate(world, names::IGNORE.as_str(), Some(keys));
}

#[test]
fn a_group_is_selected_by_its_objects_name_or_its_nodegroup_name() {
    for (names, is_selected) in
        [(json!(["gpu"]), true), (json!(["x", "ml"]), true), (json!(["gpu-1"]), false)]
    {
        let mut world = World::new();
        world.label(names::NODE_GROUP.as_str(), Some("ml"));
        world.policy("p", &json!({"groupNames": names, "labels": {TEAM: "a"}})).settle();
        assert_eq!(world.on_node(TEAM).is_some(), is_selected, "{names}");
    }
}

#[test]
fn a_value_comes_from_the_machine_its_group_or_its_cluster() {
    let long = "r".repeat(64);
    for (from, domain, expected, reasons) in [
        ("FailureDomain", Some("r1"), Some("r1"), &[][..]),
        ("FailureDomain", None, None, &["NoFailureDomain"]),
        ("FailureDomain", Some("rack 1"), None, &["Invalid"]),
        ("FailureDomain", Some(long.as_str()), None, &["Invalid"]),
        ("GroupName", None, Some("gpu"), &[]),
        ("ClusterName", None, Some("c"), &[]),
    ] {
        let mut world = World::new();
        world.machine.failure_domain = domain.map(Into::into);
        world.policy("p", &json!({"labelsFrom": {RACK: from}})).settle();
        assert_eq!((world.on_machine(RACK), world.on_node(RACK)), (expected, expected), "{from} {domain:?}");
        assert_eq!(world.reasons(), reasons, "{from} {domain:?}");
        world.policies.clear();
        assert_eq!(world.settle().on_node(RACK), None);
    }
}

#[test]
fn labels_from_ranks_with_its_policy_and_a_machine_with_no_value_gets_the_next() {
    for (priority, domain, expected) in [(1, Some("r1"), "r1"), (1, None, "fixed"), (-1, Some("r1"), "fixed")]
    {
        let mut world = World::new();
        world.machine.failure_domain = domain.map(Into::into);
        world.policy("from", &json!({"priority": priority, "labelsFrom": {RACK: "FailureDomain"}}));
        assert_eq!(
            world.policy("fixed", &json!({"labels": {RACK: "fixed"}})).settle().on_node(RACK),
            Some(expected)
        );
    }
}

fn longhorn() -> Value {
    json!({"include": ["node.longhorn.io/*", TEAM], "includeAnnotations": ["node.longhorn.io/*"]})
}

#[test]
fn a_machines_annotation_outranks_a_policys_and_goes_with_the_machines_or_the_pattern() {
    let mut world = World::new();
    world.policy("p", &longhorn()).policy("q", &json!({"priority": 9, "annotations": {DISKS: "default"}}));
    let on_node = |world: &mut World| world.settle().node.annotation(&key(DISKS)).map(str::to_owned);
    annotate(&mut world, DISKS, Some("own"));
    annotate(&mut world, "example.com/private", Some("stays"));
    assert_eq!(on_node(&mut world).as_deref(), Some("own"));
    assert_eq!(world.node.annotations.len(), 1);

    annotate(&mut world, DISKS, None);
    assert_eq!(on_node(&mut world).as_deref(), Some("default"));
    annotate(&mut world, DISKS, Some("own"));
    world.settle().policies.clear();
    assert_eq!(on_node(&mut world), None);
}

#[test]
fn an_included_annotation_outlasts_a_dry_run_and_the_grace_of_its_policy() {
    let mut world = World::new();
    annotate(&mut world, DISKS, Some("own"));
    // Another policy has the key in the scope of labels, which says nothing of annotations.
    world.policy("p", &longhorn()).policy("labels", &json!({"include": ["node.longhorn.io/*"]})).settle();
    assert!(world.policy("p", &json!({"dryRun": true})).settle().node.annotations.contains_key(DISKS));

    let mut deletions = Deletions::new(Deletions::DEFAULT_GRACE);
    deletions.observe(&world.policies.pop().unwrap(), world.now);
    world.deletions = Some(deletions);
    assert!(world.wait(4999).node.annotations.contains_key(DISKS));
    assert!(!world.wait(1).node.annotations.contains_key(DISKS));
}

#[test]
fn a_node_never_has_a_label_without_the_annotation_of_the_same_write() {
    for label in [CREATE, TEAM, TIER] {
        let mut world = World::new();
        world.policy("p", &longhorn());
        label_machine(&mut world, label, Some("before"));
        world.settle();
        for value in [Some("1"), Some("2"), None] {
            label_machine(&mut world, label, value);
            annotate(&mut world, DISKS, value);
            for _ in 0..8 {
                world.step();
                let has_annotation = world.node.annotation(&key(DISKS)).is_some();
                let is_ahead = world.on_node(label) == value && world.node.annotation(&key(DISKS)) != value;
                let is_left_alone = value.is_none() && world.on_node(label).is_some() && !has_annotation;
                assert!(value.is_none() || !is_ahead, "{label}={value:?}: {:?}", world.node);
                assert!(!is_left_alone, "{label}: {:?}", world.node);
                world.now += jiff::SignedDuration::from_secs(1);
            }
            assert_eq!((world.on_node(label), world.node.annotation(&key(DISKS))), (value, value));
        }
    }
}

#[test]
fn a_denied_or_held_annotation_holds_its_label_and_no_other() {
    let mut world = World::new();
    world.policy("p", &longhorn()).policy("q", &json!({"labels": {RACK: "r1"}}));
    label_machine(&mut world, CREATE, Some("config"));
    annotate(&mut world, DISKS, Some("1"));
    run(&mut world, |edit| matches!(edit, Edit::Annotation(..)));
    assert_eq!((world.on_node(CREATE), world.on_node(RACK)), (None, Some("r1")));
    assert_eq!(world.reasons(), ["Denied", "AwaitsAnnotation"]);

    let mut world = World::new();
    annotate(&mut world, DISKS, Some("1"));
    world.policy("p", &longhorn()).settle().budgets = vec![Budget::of(&budget("prod/b", &json!({})))];
    label_machine(&mut world, CREATE, Some("config"));
    annotate(&mut world, DISKS, Some("2"));
    assert_eq!(world.settle().on_node(CREATE), None);
    world.budgets.clear();
    assert_eq!(world.settle().on_node(CREATE), Some("config"));
}

#[test]
fn an_ignored_label_stays_and_is_then_the_machines_own() {
    for name in [TEAM, TIER] {
        let mut world = World::new();
        world.policy("p", &json!({"labels": {name: "all"}, "prune": [name]})).settle();
        let before = world.node.clone();
        ignore(&mut world, &format!(" {name} ,"));
        world.policy("p", &json!({"labels": {name: "edited"}, "prune": [name]})).settle();
        assert_eq!((&world.node.labels, world.on_machine(name)), (&before.labels, Some("all")));
        assert_eq!(world.reasons(), ["Ignored"]);

        for own in [Some("own"), None, Some("own")] {
            label_machine(&mut world, name, own);
            assert_eq!(world.settle().on_node(name), own);
        }
        let mut without_policy = world.clone();
        without_policy.policies.clear();
        assert_eq!(without_policy.settle().on_node(name), Some("own"));

        annotate(&mut world, names::IGNORE.as_str(), None);
        assert_eq!(world.settle().on_node(name), Some("edited"));
    }
}

#[test]
fn ignored_taints_and_annotations_are_left_as_the_node_has_them() {
    let mut world = World::new();
    let taint = |key: &str| json!([{"key": key, "effect": "NoSchedule"}]);
    world
        .policy("p", &json!({"annotations": {"a": "1"}, "taints": taint("t"), "absentTaints": taint("off")}));
    ignore(world.settle(), "a,t,off");
    assert_eq!(world.settle().taints(), ["t"]);
    assert!(world.node.annotations.contains_key("a"));
    world.node.taints = parse(taint("off"));
    world.node.annotations.insert("a".into(), "own".into());
    let before = world.node.clone();
    assert_eq!(world.settle().node, before);
    world.policies.clear();
    assert_eq!(world.settle().node, before);
}

#[test]
fn an_exception_that_does_nothing_says_why() {
    for (listed, words) in [
        ("t:NoSchedule", "is no key"),
        ("misspelt", "no group or policy gives it"),
        (TIER, "the template has it"),
    ] {
        let mut world = World::new();
        ignore(world.template(TIER, Some("a")).core_delivers(), listed);
        let said = world.settle().plan().outcome.issues[0].to_string();
        assert!(said.contains(words), "{said}");
    }
}
