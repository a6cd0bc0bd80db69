//! A forecast, judged by the plan's own steps taken one at a time, with core's head start between them.

use capi_label_sync_plan::forecast::{Forecast, Forecaster, OlderSets};
use capi_label_sync_plan::{Context, Member};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::world::{TEAM, TIER, World, parse, set};

fn forecast(live: &World, edited: &World, older_sets: OlderSets) -> Forecast {
    let plan = live.group_plan().unwrap();
    let member = Member::Machine(&live.machine);
    let forecaster = Forecaster::new(&plan, &edited.group_plan().unwrap(), older_sets);
    forecaster.member(member, member, &live.node, &Context::at(live.now))
}

/// Each as `key old new, source`, with `!` if it is disruptive.
fn told(live: &World, edit: impl FnOnce(&mut World), older_sets: OlderSets) -> Vec<String> {
    let mut edited = live.clone();
    edit(&mut edited);
    let changes = forecast(live, &edited, older_sets).changes.into_iter();
    let told = changes.map(|it| {
        let [old, new] = [&it.change.old, &it.change.new].map(|value| value.as_deref().unwrap_or("-"));
        let mark = if it.is_disruptive { "!" } else { "" };
        format!("{} {old} {new}, {}{mark}", it.change.key, it.change.source)
    });
    told.collect()
}

#[test]
fn a_label_that_loses_its_scope_is_the_policys_doing() {
    let mut world = World::new();
    world.label(TEAM, Some("ml")).policy("scope", &json!({"include": [TEAM]})).settle();
    let told = told(&world, |world| world.policies.clear(), OlderSets::Updated);
    assert_eq!(told, [format!("{TEAM} ml -, policy prod/scope!")]);
}

#[test]
fn overwriting_a_hand_set_value_disrupts_unless_it_is_drift_or_the_node_is_gated() {
    let mut by_hand = World::new();
    by_hand.label(TIER, Some("gold"));
    let mut drifted = by_hand.clone();
    drifted.settle();
    let mut gated = by_hand.clone();
    gated.node.taints =
        parse(json!([{"key": "cluster.x-k8s.io/label-sync-pending", "effect": "NoSchedule"}]));
    for (mut world, mark) in [(by_hand, "!"), (drifted, ""), (gated, "")] {
        set(&mut world.node.labels, TIER, Some("silver"));
        let expected = format!("{TIER} silver gold, the group's own labels{mark}");
        assert_eq!(told(&world, |_| {}, OlderSets::Updated), [expected]);
    }
}

#[test]
fn a_pause_hides_nothing() {
    let mut world = World::new();
    world.label(TIER, Some("gold")).settle();
    world.cluster.paused = true;
    world.machine.paused = true;
    assert_eq!(told(&world, |world| _ = world.label(TIER, None), OlderSets::Updated).len(), 1);
}

#[test]
fn a_templates_edit_that_core_has_yet_to_pass_on_is_foreseen() {
    let mut world = World::new();
    world.template(TIER, Some("gold")).core_delivers().settle();
    world.cluster.paused = true;
    world
        .template(TIER, None)
        .group()
        .template_extras
        .taints
        .insert(parse(json!("a:NoExecute")), parse(json!("")));
    let expected = [format!("{TIER} gold -, the template!"), "a:NoExecute - , the template!".to_owned()];
    assert_eq!(told(&world, |world| world.cluster.paused = false, OlderSets::Updated), expected);
}

#[test]
fn a_templates_edit_reaches_an_outdated_machine_only_from_a_core_that_passes_it_on() {
    let mut world = World::new();
    world.template(TIER, Some("gold")).core_delivers().settle();
    world.group().template = parse(json!({"version": "v1.35.0"}));
    let edit = |world: &mut World| _ = world.template(TIER, None);
    assert_eq!(told(&world, edit, OlderSets::Updated), [format!("{TIER} gold -, the template!")]);
    assert_eq!(told(&world, edit, OlderSets::LeftAlone), [""; 0]);
}

#[test]
fn core_carries_a_templates_taint_and_a_key_that_it_has_listed() {
    let mut world = World::new();
    world.template(TEAM, Some("ml")).core_delivers();
    set(&mut world.node.labels, TEAM, Some("ml"));
    world.node.core_list.insert(parse(json!(TEAM)));
    let edit = |world: &mut World| {
        let taints = &mut world.template(TEAM, None).group().template_extras.taints;
        taints.insert(parse(json!("gpu:NoExecute")), parse(json!("1")));
    };
    let expected = [format!("{TEAM} ml -, the template!"), "gpu:NoExecute - 1, the template!".to_owned()];
    assert_eq!(told(&world, edit, OlderSets::Updated), expected);
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Group,
    Template,
    Policy(&'static str),
    Include,
    Extras,
    Node,
}

type Edit = (Place, &'static str, Option<&'static str>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let places =
        vec![Place::Group, Place::Template, Place::Policy("a"), Place::Policy("system/b"), Place::Include];
    let place = prop::sample::select([places, vec![Place::Extras, Place::Node]].concat());
    let value = prop::option::of(prop::sample::select(&["1", "2"][..]));
    prop::collection::vec((place, prop::sample::select(&[TIER, TEAM][..]), value), 0..6)
}

fn make(world: &mut World, (place, key, value): Edit) {
    match (place, value) {
        (Place::Group, _) => _ = world.label(key, value),
        (Place::Template, _) => _ = world.template(key, value),
        (Place::Node, _) => set(&mut world.node.labels, key, value),
        (Place::Policy(name), Some(value)) => _ = world.policy(name, &json!({"labels": {key: value}})),
        (Place::Policy(name), None) => _ = world.policy(name, &json!({})),
        (Place::Include, Some(_)) => _ = world.policy("scope", &json!({"include": [key], "prune": [key]})),
        (Place::Extras, Some(value)) => {
            let taints = json!([{"key": key, "value": value, "effect": "NoExecute"}]);
            world.policy("extras", &json!({"annotations": {key: value}, "taints": taints}));
        }
        (Place::Include | Place::Extras, None) => world.policies.clear(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_node_ends_up_as_forecast(before in edits(), edit in edits()) {
        let mut live = World::new();
        for edit in before {
            make(&mut live, edit);
            live.core_delivers().settle();
        }
        let mut edited = live.clone();
        for edit in edit.into_iter().filter(|(place, ..)| !matches!(place, Place::Node)) {
            make(&mut edited, edit);
        }
        let foreseen = forecast(&live, &edited, OlderSets::Updated).node;
        let node = &edited.core_delivers().settle().node;
        prop_assert_eq!(
            (&foreseen.labels, &foreseen.annotations, &foreseen.taints),
            (&node.labels, &node.annotations, &node.taints)
        );
    }
}
