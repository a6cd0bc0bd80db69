//! Which source wins, what is in scope, and what is refused.

use capi_label_sync_api::names;
use capi_label_sync_plan::policy_keys::Standing;
use capi_label_sync_plan::{MachineChange, Object, Source};
use serde_json::json;

use crate::world::{Followed, TEAM, TIER, World, key, parse, set};

#[test]
fn the_first_source_that_has_a_key_wins() {
    for (sources, winner) in [("tgpm", "t"), ("gpm", "g"), ("pm", "p"), ("m", "m")] {
        let (mut world, has) =
            (World::new(), |source: &'static str| sources.contains(source).then_some(source));
        world.edit_machine(|machine| set(&mut machine.meta.labels, TIER, has("m")));
        world.template(TIER, has("t")).label(TIER, has("g")).core_delivers();
        if let Some(value) = has("p") {
            world.policy("a", &json!({"labels": {TIER: value}}));
        }
        assert_eq!(world.settle().on_node(TIER), Some(winner), "{sources}");
        assert_eq!(world.reasons().contains(&"Outranked"), sources.len() > 2, "{sources}");
    }
}

#[test]
fn policies_rank_by_priority_and_then_by_name() {
    let mut world = World::new();
    world.policy("b", &json!({"labels": {TEAM: "b"}})).policy("system/a", &json!({"labels": {TEAM: "a"}}));
    assert_eq!(world.settle().on_node(TEAM), Some("a"));
    world.policy("z", &json!({"priority": 1, "labels": {TEAM: "z"}}));
    assert_eq!(world.settle().on_node(TEAM), Some("z"));
}

#[test]
fn a_policy_reaches_neither_another_namespace_nor_what_it_does_not_select() {
    let labels = json!({TEAM: "x"});
    let mut world = World::new();
    world.policy("other/a", &json!({"labels": labels}));
    world.policy("b", &json!({"labels": labels, "groupKinds": ["ControlPlane"]}));
    world.policy("c", &json!({"labels": labels, "groupSelector": {"matchLabels": {"pool": "gpu"}}}));
    world.policy("d", &json!({"labels": labels, "clusterSelector": {"matchLabels": {"env": "dev"}}}));
    assert!(!world.step());
}

#[test]
fn narrowing_the_scope_takes_a_template_label_off_the_node_but_not_the_machine() {
    let mut world = World::new();
    world.template(TEAM, Some("a")).label(TEAM, Some("a")).core_delivers();
    assert_eq!(world.settle().on_node(TEAM), None);
    assert_eq!(world.policy("p", &json!({"include": ["example.com/*"]})).settle().on_node(TEAM), Some("a"));
    world.policies.clear();
    world.settle();
    assert_eq!((world.on_node(TEAM), world.on_machine(TEAM)), (None, Some("a")));
    assert!(world.machine.claimed_labels.is_empty() && world.machine.record.unwrap().is_empty());
}

#[test]
fn a_key_is_in_the_record_before_it_is_on_the_node_and_until_the_node_is_clean() {
    let mut world = World::new();
    assert_eq!(world.label(TIER, Some("gold")).plan().node, None);
    world.settle().label(TIER, None).at_once();
    assert_eq!((world.on_machine(TIER), world.on_node(TIER)), (None, Some("gold")));
    assert!(world.machine.record.as_ref().unwrap().labels[TIER].leaving);
    assert_eq!(world.settle().on_node(TIER), None);
    assert!(world.machine.record.unwrap().is_empty());
}

#[test]
fn a_key_that_the_template_has_too_is_claimed_only_with_the_machines_value() {
    let mut world = World::new();
    world.template(TIER, Some("t")).label(TIER, Some("g"));
    assert!(!world.step());
    let Some(MachineChange::Apply { claims, .. }) = world.core_delivers().plan().machine else {
        panic!("no claim")
    };
    assert_eq!(claims[TIER].as_str(), "t");
    world.settle().template(TIER, None);
    assert_eq!(world.settle().on_machine(TIER), Some("t"), "core has not let go yet");
    assert_eq!(world.core_delivers().settle().on_node(TIER), Some("g"));
}

#[test]
fn under_a_cluster_class_a_key_in_both_places_is_the_templates_alone() {
    let mut world = World::new();
    world.label(names::TOPOLOGY_OWNED.as_str(), Some("")).label(TIER, Some("a")).template(TIER, Some("a"));
    assert_eq!(world.core_delivers().settle().on_node(TIER), Some("a"));
    assert!(world.machine.claimed_labels.is_empty());
}

#[test]
fn a_selector_key_is_never_changed_or_removed_on_the_machine() {
    let mut world = World::new();
    world.label(TIER, Some("a")).settle();
    let selector = json!({"matchExpressions": [{"key": TIER, "operator": "Exists"}]});
    let check = json!({"metadata": {"namespace": "prod", "name": "h"}, "spec": {"clusterName": "c", "selector": selector}});
    world.others.push(Object::MachineHealthCheck(parse(check)));
    for (value, reason) in [(Some("b"), "UsedBySelector"), (None, "Kept")] {
        assert_eq!(world.label(TIER, value).settle().on_machine(TIER), Some("a"));
        assert_eq!(world.reasons(), [reason]);
    }
}

#[test]
fn a_forged_record_or_list_removes_nothing_that_is_refused_or_outside_cores_domains() {
    let mut world = World::new();
    let entry = json!({"from": "Group", "claimed": true});
    let record = json!({"version": 1, "labels": {"kubernetes.io/hostname": entry, "pool": entry}});
    world.machine.record = capi_label_sync_api::record::Record::parse(Some(&record.to_string()));
    world.node.labels = parse(json!({"kubernetes.io/hostname": "n", "admin": "yes"}));
    world.node.core_list = world.node.labels.keys().cloned().collect();
    let before = world.node.clone();
    assert_eq!(world.settle().node, before);
    assert_eq!(world.on_machine("pool"), Some("gpu"));
}

#[test]
fn a_stray_is_reported_and_goes_only_under_prune() {
    let mut world = World::new();
    world.node.labels = parse(json!({TIER: "x", TEAM: "x", "node-role.kubernetes.io/master": ""}));
    assert_eq!(world.settle().reasons(), ["Stray"]);
    world.policy("p", &json!({"prune": [TIER, TEAM, "node-role.kubernetes.io/*"]})).settle();
    assert_eq!(world.node.labels, parse(json!({TEAM: "x", "node-role.kubernetes.io/master": ""})));
}

#[test]
fn a_label_for_the_current_template_skips_an_older_machine_but_its_removal_does_not() {
    let mut world = World::new();
    world
        .group()
        .meta
        .annotations
        .insert(names::CURRENT_TEMPLATE_ONLY.as_str().into(), format!("a, {TIER}").into());
    world.label(TIER, Some("old")).settle();
    world.group().template = parse(json!({"version": "v1.35.0"}));
    assert_eq!(world.label(TIER, Some("new")).settle().on_node(TIER), Some("old"));
    assert_eq!(world.reasons(), ["HeldForCurrentTemplate"]);
    assert_eq!(world.label(TIER, None).settle().on_node(TIER), None);
}

#[test]
fn a_key_reverted_five_times_is_backed_off_while_others_go_on() {
    let mut world = World::new();
    world.policy("p", &json!({"labels": {TEAM: "a"}}));
    for _ in 0..5 {
        assert_eq!(world.wait(100).node.labels.remove(&key(TEAM)).unwrap().as_str(), "a");
    }
    world.label(TIER, Some("gold")).wait(100);
    assert_eq!(
        (world.on_node(TEAM), world.on_node(TIER), world.reasons()),
        (None, Some("gold"), vec!["Contested"])
    );
    assert_eq!(world.wait(6000).on_node(TEAM), Some("a"));
    assert_eq!(world.wait(2000).reasons(), [""; 0]);
}

#[test]
fn an_operator_who_toggles_a_label_is_no_contest() {
    let mut world = World::new();
    for value in [Some("a"), None].repeat(10) {
        world.policy("p", &json!({"include": [TEAM]})).label(TEAM, value);
        assert_eq!(world.wait(10).on_node(TEAM), value);
    }
}

#[test]
fn an_edit_that_core_carries_out_for_us_is_no_contest() {
    let mut world = World::new();
    for _ in 0..7 {
        assert_eq!(world.template(TIER, Some("a")).core_delivers().settle().on_node(TIER), Some("a"));
        assert_eq!(world.reasons(), [""; 0]);
        world.template(TIER, None).core_delivers().node = World::new().node;
    }
}

/// The group gives `TIER=gold`, and a policy a label, an annotation and a taint. It prunes `example.com/old`.
fn given() -> World {
    let mut world = World::new();
    world.label(TIER, Some("gold")).policy("p", &spec("a"));
    world
}

fn spec(value: &str) -> serde_json::Value {
    json!({
        "labels": {TEAM: value},
        "annotations": {"note": value},
        "taints": [{"key": "t", "value": value, "effect": "NoSchedule"}],
        "include": ["example.com/*"],
        "prune": ["example.com/old"],
    })
}

type Case = (fn(&mut World), &'static [&'static str]);

fn strip(world: &mut World) {
    world.node.labels.clear();
    world.node.annotations.clear();
    world.node.taints.clear();
    set(&mut world.node.labels, "example.com/old", Some("x"));
}

#[test]
fn an_edit_is_a_change_and_a_repair_a_first_sync_or_a_takeover_is_none() {
    let cases: [Case; 9] = [
        (|world| _ = world.label(TIER, Some("tin")), &["node.cluster.x-k8s.io/tier gold>tin Group"]),
        (|world| _ = world.label(TIER, None), &["node.cluster.x-k8s.io/tier gold> Group"]),
        (
            |world| _ = world.policy("p", &spec("b")),
            &["example.com/team a>b Policy", "note a>b Policy", "t:NoSchedule a>b Policy"],
        ),
        (
            |world| _ = world.policy("p", &json!({})),
            &["example.com/team a> Policy", "note a> Policy", "t:NoSchedule a> Policy"],
        ),
        (
            |world| set(&mut world.label("example.com/x", Some("1")).node.labels, "example.com/x", Some("2")),
            &["example.com/x 2>1 Group"],
        ),
        (
            |world| set(&mut world.label("example.com/x", Some("1")).node.labels, "example.com/x", Some("1")),
            &[],
        ),
        (|world| _ = world.label(TEAM, Some("a")), &[]),
        (strip, &[]),
        (
            |world| {
                strip(world);
                world.node.uid = "registered again".into();
                set(&mut world.node.labels, TIER, Some("the-kubelets"));
            },
            &[],
        ),
    ];
    for (number, (edit, expected)) in cases.into_iter().enumerate() {
        for is_down in [false, true] {
            let mut followed = Followed::in_sync(given());
            let report = followed.report();
            edit(&mut followed.world);
            if is_down {
                followed = Followed::start(followed.world, Some(&report));
            }
            followed.settle().told.sort();
            assert_eq!(followed.told, expected, "case {number}, down: {is_down}");
            assert!(followed.world.plan().outcome.in_sync);
        }
    }
}

#[test]
fn a_first_prune_is_a_change_and_what_keeps_coming_back_is_repeated_drift() {
    let mut world = World::new();
    set(&mut world.node.labels, TIER, Some("x"));
    let mut followed = Followed::in_sync(world);
    followed.world.policy("p", &json!({"prune": [TIER], "labels": {TEAM: "a"}}));
    followed.settle().told.sort();
    assert_eq!(followed.told, [format!("{TEAM} >a Policy"), format!("{TIER} x> Policy")]);
    for expected in [vec![], vec![], vec![format!("drift {TEAM}"), format!("drift {TIER}")]] {
        followed.told.clear();
        set(&mut followed.world.node.labels, TIER, Some("x"));
        set(&mut followed.world.node.labels, TEAM, None);
        followed.settle().told.sort();
        assert_eq!(followed.told, expected);
    }
}

#[test]
fn an_edit_that_is_undone_is_a_change_only_if_it_reached_the_node() {
    for (was_written, expected) in [(false, &[][..]), (true, &["note a>b Policy", "note b>a Policy"])] {
        let note = |value| json!({"annotations": {"note": value}});
        let mut world = World::new();
        world.policy("p", &note("a"));
        let mut followed = Followed::in_sync(world);
        let under_way = followed.world.policy("p", &note("b")).plan().node.unwrap();
        followed.look().world.policy("p", &note("a"));
        followed.look();
        if was_written {
            followed.world.node = under_way.applied_to(&followed.world.node);
        }
        assert_eq!(followed.settle().told, expected);
    }
}

#[test]
fn a_policys_key_is_given_shared_outranked_refused_or_only_included() {
    let mut world = World::new();
    world.label(TIER, Some("gold")).label("example.com/disk", Some("ssd"));
    world.policy("strong", &json!({"priority": 1, "labels": {TEAM: "a"}}));
    let labels = json!({TIER: "tin", TEAM: "a", "own": "1", "kubernetes.io/hostname": "x"});
    for is_dry_run in [false, true] {
        world.policy("p", &json!({"dryRun": is_dry_run, "labels": labels, "include": ["example.com/disk"]}));
        let group = world.group_plan().unwrap();
        let ids: Vec<_> = group.policies().map(|(id, _)| id.clone()).collect();
        let keys = group.keys_of(&ids[1]).unwrap();
        let found: Vec<_> = keys.into_iter().map(|it| (it.key.to_string(), it.standing)).collect();
        let expected = [
            (TEAM, Standing::Shared(Source::Policy(ids[0].clone()))),
            ("kubernetes.io/hostname", Standing::Refused),
            (TIER, Standing::Outranked { winner: Source::Group, value: "gold".into() }),
            ("own", Standing::Given),
            ("example.com/disk", Standing::Included(Source::Group)),
        ];
        assert_eq!(found, expected.map(|(key, standing)| (key.to_owned(), standing)));
    }
}
