//! A server that denies some keys.

use std::collections::BTreeSet;

use capi_label_sync_api::names;
use capi_label_sync_plan::{Edit, Issue};
use serde_json::{Value, json};

use crate::world::{TEAM, World, parse, set};

/// Sends each write to a server that rejects those with an edit that `denies` names. Returns how many it sent.
pub fn run(world: &mut World, denies: impl Fn(&Edit) -> bool) -> usize {
    let mut sent = 0;
    loop {
        assert!(sent < 200, "it never ends: {:#?}", world.plan());
        let plan = world.plan();
        let (denials, edits) = match (&plan.machine, &plan.node) {
            (Some(_), _) => (&mut world.machine_denials, &plan.machine_edits),
            (None, Some(change)) => (&mut world.node_denials, &change.edits),
            (None, None) => {
                let sides = [&mut world.machine_denials, &mut world.node_denials];
                if sides.map(|denials| denials.nothing_to_write(&plan.denied)) == [false; 2] {
                    return sent;
                }
                continue;
            }
        };
        sent += 1;
        if edits.iter().any(&denies) {
            assert!(denials.rejected(edits, "no", world.now));
            continue;
        }
        denials.accepted(edits);
        match (&plan.machine, &plan.node) {
            (Some(change), _) => drop(world.edit_machine(|machine| *machine = change.applied_to(machine))),
            (None, change) => world.node = change.as_ref().unwrap().applied_to(&world.node),
        }
    }
}

fn denied_keys(world: &World) -> BTreeSet<String> {
    let issues =
        world.plan().outcome.issues.into_iter().filter(|issue| matches!(issue, Issue::Denied { .. }));
    issues.map(|issue| issue.key().unwrap().to_owned()).collect()
}

#[test]
fn exactly_the_denied_keys_are_named_and_all_others_land_and_the_gate_opens() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let keys: Vec<_> = (0..rng.usize(1..12)).map(|number| format!("k{number}")).collect();
        let [on_machine, on_node] =
            [(); 2].map(|()| keys.iter().filter(|_| rng.u8(..5) == 0).cloned().collect::<BTreeSet<_>>());
        let mut world = World::new();
        world.node.taints = parse(json!([{"key": names::GATE, "effect": "NoSchedule"}]));
        world.policy("p", &json!({"labels": keys.iter().map(|key| (key, "x")).collect::<Value>()}));
        let rule = |edit: &Edit| match edit {
            Edit::MachineLabel(key, _) => on_machine.contains(key.as_str()),
            Edit::Label(key, _) => on_node.contains(key.as_str()),
            _ => false,
        };
        run(&mut world, rule);
        let denied = &on_machine | &on_node;
        assert_eq!(denied_keys(&world), denied, "seed {seed}");
        assert!(keys.iter().all(|key| world.on_node(key).is_some() != denied.contains(key)), "seed {seed}");
        assert!(!world.node.is_gated(), "seed {seed}");

        world.now += jiff::SignedDuration::from_secs(29);
        assert_eq!(run(&mut world, rule), 0);
        world.now += jiff::SignedDuration::from_secs(1);
        assert_eq!(run(&mut world, rule), denied.len(), "one retry for each");
        world.now += jiff::SignedDuration::from_secs(30);
        run(&mut world, |_| false);
        assert!(world.plan().outcome.in_sync && world.reasons().is_empty(), "seed {seed}");
    }
}

#[test]
fn no_key_is_blamed_when_a_write_with_no_edit_is_rejected_too() {
    let mut world = World::new();
    let write = [Edit::Label(TEAM.parse().unwrap(), None)];
    assert!(world.node_denials.rejected(&write, "no", world.now));
    assert_eq!(world.plan().node.unwrap().edits, []);
    assert!(!world.node_denials.rejected(&[], "no", world.now));
    assert!(world.node_denials.is_empty());
}

#[test]
fn a_value_that_could_not_be_replaced_never_becomes_ours_to_remove() {
    let mut world = World::new();
    set(&mut world.machine.meta.labels, TEAM, Some("theirs"));
    world.policy("p", &json!({"labels": {TEAM: "ours"}}));
    run(&mut world, |edit| matches!(edit, Edit::MachineLabel(_, Some(_))));
    world.policies.clear();
    assert_eq!(world.settle().on_machine(TEAM), Some("theirs"));
}

#[test]
fn a_record_keeps_a_key_while_a_write_with_no_answer_may_have_put_it_on_the_node() {
    let mut world = World::new();
    world.policy("p", &json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]})).step();
    world.node_in_doubt = true;
    world.policy("p", &json!({}));
    let plan = world.plan();
    assert!(plan.machine.is_none() && plan.outcome.obstacle().is_some());
    assert_eq!(plan.node.unwrap().edits, [], "its answer will show the Node");
}
