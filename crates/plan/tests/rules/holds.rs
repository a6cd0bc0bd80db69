//! What one member's plan holds under a budget that lets nothing go, and which budgets are over a group.

use std::time::Duration;

use capi_label_sync_api::view;
use capi_label_sync_plan::budget::{Budget, BudgetId, Catalog, Cover, Listing, Stop};
use capi_label_sync_plan::{LinkFault, LinkFaultKind};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::world::{TEAM, TIER, World, parse, set};

/// `name` starts with a namespace.
pub fn budget(name: &str, spec: &Value) -> view::Budget {
    let (namespace, name) = name.split_once('/').unwrap();
    parse(json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec}))
}

/// In sync with this policy, and then under a budget.
fn braked(policy: &Value, budget_spec: &Value) -> World {
    let mut world = World::new();
    world.policy("p", policy).settle();
    world.budgets = vec![Budget::of(&budget("prod/b", budget_spec))];
    world
}

#[test]
fn a_change_is_held_exactly_if_it_is_disruptive_and_then_nothing_is_written() {
    let label = |key: &str, value: &str| json!({"labels": {key: value}});
    let annotation = |value: &str| json!({"annotations": {TEAM: value}});
    let taint =
        |value: &str, effect: &str| json!({"taints": [{"key": TEAM, "value": value, "effect": effect}]});
    for (one, two, added_changed_removed) in [
        (label(TEAM, "1"), label(TEAM, "2"), [false, true, true]),
        (label(TIER, "1"), label(TIER, "2"), [false, true, true]),
        (annotation("1"), annotation("2"), [false, true, true]),
        (taint("1", "NoSchedule"), taint("2", "NoSchedule"), [false, true, true]),
        (taint("1", "NoExecute"), taint("2", "NoExecute"), [true, true, false]),
    ] {
        let none = json!({});
        for ((old, new), is_held) in
            [(&none, &one), (&one, &two), (&one, &none)].into_iter().zip(added_changed_removed)
        {
            let mut world = braked(old, &json!({}));
            let before = (world.machine.clone(), world.node.clone());
            world.policy("p", new).settle();
            assert_eq!((world.machine.clone(), world.node.clone()) == before, is_held, "{old} to {new}");
            assert_eq!(world.reasons().contains(&"HeldByBudget"), is_held, "{old} to {new}");
            assert_eq!(world.plan().outcome.in_sync, !is_held, "{old} to {new}");

            world.permits = world.plan().held;
            assert!(world.settle().plan().outcome.in_sync, "{old} to {new}, with a permit");
        }
    }
}

#[test]
fn a_hand_set_value_that_was_held_is_not_taken_by_the_undo() {
    for edit in [json!({"labels": {TEAM: "ours"}}), json!({"annotations": {TEAM: "ours"}})] {
        for is_unreachable in [false, true] {
            let mut world = braked(&json!({}), &json!({}));
            set(&mut world.node.labels, TEAM, Some("theirs"));
            world.node.annotations.insert(TEAM.into(), "theirs".into());
            let before = world.node.clone();
            world.fault =
                is_unreachable.then(|| LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() });
            world.policy("p", &edit).settle();
            world.fault = None;
            world.budgets.clear();
            world.policy("p", &json!({})).settle();
            assert_eq!(world.node, before, "{edit}");
        }
    }
}

#[test]
fn a_permit_is_for_one_value_and_lapses_under_a_pause_or_a_new_budget() {
    let permitted = || {
        let mut world = braked(&json!({"labels": {TEAM: "1"}}), &json!({}));
        world.permits = world.policy("p", &json!({"labels": {TEAM: "2"}})).plan().held;
        world
    };
    assert_eq!(permitted().settle().on_node(TEAM), Some("2"));
    assert_eq!(permitted().policy("p", &json!({"labels": {TEAM: "3"}})).settle().on_node(TEAM), Some("1"));
    for (name, spec) in [("prod/b", json!({"paused": true})), ("prod/other", json!({}))] {
        let mut world = permitted();
        world.step();
        assert_eq!((world.on_machine(TEAM), world.on_node(TEAM)), (Some("2"), Some("1")));
        world.budgets = vec![Budget::of(&budget(name, &spec))];
        assert_eq!(world.settle().on_node(TEAM), Some("1"), "{name}");
    }
}

#[test]
fn other_keys_a_gated_node_and_a_lost_label_are_not_held() {
    let both = |value: &str| json!({"labels": {TEAM: value, TIER: value}});
    let mut world = braked(&both("1"), &json!({"keys": ["example.com/*"]}));
    world.policy("p", &both("2")).settle();
    assert_eq!((world.on_node(TEAM), world.on_node(TIER)), (Some("1"), Some("2")));

    set(&mut world.node.labels, TEAM, None);
    assert_eq!(world.settle().on_node(TEAM), Some("1"), "it gets back the value that it had");

    world.node.taints =
        parse(json!([{"key": "cluster.x-k8s.io/label-sync-pending", "effect": "NoSchedule"}]));
    assert_eq!(world.settle().on_node(TEAM), Some("2"));
    assert!(!world.node.is_gated());
}

#[test]
fn pruning_is_held() {
    let mut world = braked(&json!({}), &json!({}));
    set(&mut world.node.labels, TIER, Some("stray"));
    world.policy("p", &json!({"prune": [TIER]})).settle();
    assert_eq!(world.on_node(TIER), Some("stray"));
    world.permits = world.plan().held;
    assert_eq!(world.settle().on_node(TIER), None);
}

fn names(cover: &Cover) -> Vec<String> {
    cover.budgets().iter().map(|budget| budget.id().to_string()).collect()
}

#[test]
fn a_budget_reaches_its_namespace_or_from_the_global_one_all() {
    let mut world = World::new();
    world.label("team", Some("ml"));
    for (name, spec, covers) in [
        ("prod/b", json!({}), true),
        ("system/b", json!({}), true),
        ("other/b", json!({}), false),
        ("prod/b", json!({"groupNames": ["gpu"], "groupSelector": {"matchLabels": {"team": "ml"}}}), true),
        ("prod/b", json!({"groupNames": ["cpu"]}), false),
        ("prod/b", json!({"groupSelector": {"matchLabels": {"team": "web"}}}), false),
        ("prod/b", json!({"clusterSelector": {"matchLabels": {"team": "ml"}}}), false),
        ("prod/b", json!({"groupKinds": ["ControlPlane"]}), false),
    ] {
        let mut catalog = Catalog::default();
        catalog.put(budget(name, &spec));
        let cover = Cover::as_reported(&world.group_plan().unwrap(), &catalog, None);
        assert_eq!(!cover.budgets().is_empty(), covers, "{name}: {spec}");
    }
}

#[test]
fn a_relabelled_group_stays_covered_while_it_is_busy_unless_the_selector_is_edited() {
    let selecting = |team: &str| budget("prod/b", &json!({"groupSelector": {"matchLabels": {"team": team}}}));
    let mut world = World::new();
    let (now, later) = (world.now, world.now + SignedDuration::from_secs(5));
    let mut catalog = Catalog::new(Duration::from_secs(5));
    catalog.put(selecting("ml"));
    let mut cover = Cover::default();
    cover.update(&world.label("team", Some("ml")).group_plan().unwrap(), &catalog, now);
    let relabelled = world.label("team", None).group_plan().unwrap();
    assert!(!cover.update(&relabelled, &catalog, now));
    assert!(!cover.let_go(|_| false, now) && !cover.let_go(|_| true, later));

    let mut restarted = Cover::default();
    restarted.recall(&cover.reported(|_| false), &catalog, later);
    restarted.update(&relabelled, &catalog, later);
    assert_eq!(names(&restarted), ["prod/b"]);
    catalog.put(selecting("web"));
    assert!(restarted.update(&relabelled, &catalog, later) && names(&restarted).is_empty());
    assert!(cover.let_go(|_| false, later) && names(&cover).is_empty());
}

#[test]
fn a_budget_that_is_deleted_unreadable_or_unwatched_lets_nothing_go() {
    let world = World::new();
    let (group, id) = (world.group_plan().unwrap(), BudgetId::new(&"prod".into(), &"b".into()));
    let stops = |catalog: &Catalog| -> Vec<_> {
        Cover::as_reported(&group, catalog, None).budgets().iter().map(Budget::stop).collect()
    };
    let mut catalog = Catalog::new(Duration::from_secs(5));
    catalog.lose_sight(None);
    assert_eq!(stops(&catalog), [], "none is known");
    catalog.put(budget("prod/b", &json!({})));
    assert_eq!(stops(&catalog), [Some(Stop::Unwatched)]);
    catalog.set_listing(None, Listing::Current);
    assert_eq!(stops(&catalog), [None]);
    catalog.delete(&id, world.now);
    assert!(!catalog.expire(world.now + SignedDuration::from_millis(4999)));
    assert_eq!(stops(&catalog), [Some(Stop::Deleted)]);
    assert!(catalog.expire(world.now + SignedDuration::from_secs(5)) && stops(&catalog).is_empty());
    catalog.put_unreadable(id);
    assert_eq!(stops(&catalog), [Some(Stop::Unreadable)]);
}
