//! What `--write-autoscaler-hints` writes, and when it leaves a hint alone.

use capi_label_sync_api::{LabelKey, names};
use capi_label_sync_plan::{HintGoal, HintPlan, HintReverts, Inventory, Issue, Object};
use serde_json::json;

use crate::world::{TEAM, TIER, World, parse};

fn annotate(world: &mut World, key: &LabelKey, value: Option<&str>) {
    let annotations = &mut world.group().meta.annotations;
    match value {
        Some(value) => annotations.insert(key.as_str().into(), value.into()),
        None => annotations.remove(key.as_str()),
    };
}

fn at_zero() -> World {
    let mut world = World::new();
    annotate(&mut world, &names::AUTOSCALER_MIN_SIZE, Some("0"));
    world
}

fn write(world: &mut World, goal: HintGoal, reverts: &mut HintReverts) -> HintPlan {
    let plan = world.group_plan().unwrap();
    let hints = plan.plan_hints(plan.group().unwrap(), goal, reverts);
    if let Some(write) = &hints.write {
        write.annotations.iter().for_each(|change| annotate(world, &change.key, change.new.as_deref()));
        write.hints().for_each(|hint| reverts.wrote(hint, world.now));
    }
    hints
}

fn keep(world: &mut World) -> [String; 2] {
    write(world, HintGoal::Keep, &mut HintReverts::default());
    assert_eq!(write(world, HintGoal::Keep, &mut HintReverts::default()).write, None);
    [&names::AUTOSCALER_LABELS, &names::AUTOSCALER_TAINTS]
        .map(|key| world.group().meta.annotation(key).unwrap_or_default().to_owned())
}

#[test]
fn the_hints_have_what_a_new_node_keeps_and_then_nothing_is_wrong_with_them() {
    let mut world = at_zero();
    world.group().template = parse(json!({"failureDomain": "r1"}));
    let taint = |key: &str| json!([{"key": key, "effect": "NoSchedule"}]);
    world.label(TIER, Some("gold")).policy(
        "p",
        &json!({
            "labelsFrom": {"rack": "FailureDomain"}, "initialLabels": {"driver": "true"},
            "taints": taint("gpu"), "initialTaints": taint("cni"), "restartTaints": taint("boot"),
        }),
    );
    world.policy("dry", &json!({"dryRun": true, "labels": {TEAM: "a"}}));
    assert_eq!(keep(&mut world), [format!("driver=true,{TIER}=gold,rack=r1"), "gpu=:NoSchedule".into()]);
    assert_eq!(world.group_plan().unwrap().node_labels().issues, []);
}

#[test]
fn taking_them_back_or_leaving_zero_restores_the_annotations_to_the_letter() {
    let endings: [fn(&mut World); 3] = [
        |world| drop(write(world, HintGoal::TakeBack, &mut HintReverts::default())),
        |world| drop(keep(world.label(TIER, None))),
        |world| {
            annotate(world, &names::AUTOSCALER_MIN_SIZE, Some("1"));
            keep(world);
            annotate(world, &names::AUTOSCALER_MIN_SIZE, Some("0"));
        },
    ];
    for ending in endings {
        for theirs in [None, Some(format!("z=9, y,{TIER}=old"))] {
            let mut world = at_zero();
            annotate(&mut world, &names::AUTOSCALER_LABELS, theirs.as_deref());
            let before = world.group().meta.annotations.clone();
            assert!(keep(world.label(TIER, Some("gold")))[0].ends_with("=gold"));
            ending(&mut world);
            assert_eq!(world.group().meta.annotations, before);
        }
    }
}

#[test]
fn no_entry_goes_while_a_policy_or_our_own_list_cannot_be_read() {
    let mut world = at_zero();
    keep(world.policy("p", &json!({"labels": {"a": "1"}})));
    world.policies.clear();
    world.unreadable_policy = Some("p");
    assert_eq!(keep(&mut world)[0], "a=1");
    world.unreadable_policy = None;
    annotate(&mut world, &names::HINT_ENTRIES, Some("{"));
    let hints = write(&mut world, HintGoal::Keep, &mut HintReverts::default());
    assert!(hints.write.is_none() && matches!(hints.issues[..], [Issue::HintNotWritten(_)]));
}

#[test]
fn a_hint_that_is_reverted_three_times_is_left_until_it_changes_and_edits_are_no_reverts() {
    let (mut world, mut reverts) = (at_zero(), HintReverts::default());
    for value in [Some("a"), None].repeat(4) {
        assert!(write(world.label(TIER, value), HintGoal::Keep, &mut reverts).write.is_some());
    }
    world.label(TIER, Some("a"));
    for is_written in [true, true, true, false, false] {
        annotate(&mut world, &names::AUTOSCALER_LABELS, Some("z=9"));
        let hints = write(&mut world, HintGoal::Keep, &mut reverts);
        assert_eq!((hints.write.is_some(), hints.issues.is_empty()), (is_written, is_written));
    }
    annotate(&mut world, &names::AUTOSCALER_LABELS, None);
    assert!(write(&mut world, HintGoal::Keep, &mut reverts).write.is_some());
}

#[test]
fn a_topologys_hint_is_left_to_it_and_under_magnum_nobody_is_sent_to_edit_it() {
    for (namespace, sends_to_topology) in [("prod", true), ("magnum-system", false)] {
        let hint = names::AUTOSCALER_LABELS.as_str();
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{hint}"): {}}}});
        let mut inventory = Inventory::default();
        let cluster = json!({"metadata": {"namespace": namespace, "name": "c"}});
        inventory.put(Object::Cluster(parse(cluster)));
        inventory.put(Object::MachineDeployment(parse(json!({
            "metadata": {
                "namespace": namespace, "name": "c-gpu-x7k2p",
                "labels": {TIER: "gold", names::TOPOLOGY_DEPLOYMENT_NAME.as_str(): "gpu"},
                "annotations": {names::AUTOSCALER_MIN_SIZE.as_str(): "0", hint: "z=9"},
                "managedFields": [{"manager": "capi-topology", "operation": "Apply", "fieldsV1": fields}],
            },
            "spec": {"clusterName": "c"},
        }))));
        let id = &inventory.groups(&namespace.into(), &"c".into())[0];
        let plan = inventory.group_plan(&namespace.into(), id).unwrap();
        let hints = plan.plan_hints(plan.group().unwrap(), HintGoal::Keep, &HintReverts::default());
        assert_eq!((hints.write, hints.issues[0].reason()), (None, "HintContested"));
        let advice = plan.node_labels().issues[0].to_string();
        assert_eq!(advice.contains("under spec.topology"), sends_to_topology, "{advice}");
        assert_eq!(advice.contains("No edit lasts"), !sends_to_topology, "{advice}");
    }
}
