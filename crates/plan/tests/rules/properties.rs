//! What holds after any sequence of edits.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::world::{TEAM, TIER, World, parse, set};

const KEYS: [&str; 6] = [
    TIER,
    TEAM,
    "node-role.kubernetes.io/gpu",
    "node-role.kubernetes.io/master",
    "kubernetes.io/hostname",
    "pool",
];

#[derive(Clone, Debug)]
enum Event {
    Group(&'static str, Option<&'static str>),
    Template(&'static str, Option<&'static str>),
    Machine(&'static str, Option<&'static str>),
    Drift(&'static str, Option<&'static str>),
    Policy {
        name: &'static str,
        label: (&'static str, Option<&'static str>),
        include: bool,
        extras: bool,
        dry_run: bool,
    },
    NoPolicies,
    CoreDelivers,
    Step,
    Settle,
}

fn event() -> impl Strategy<Value = Event> {
    let value = || prop::option::of(prop::sample::select(&["a", "b", ""][..]));
    let any_key = || (prop::sample::select(&KEYS[..]), value());
    let plain_key = || (prop::sample::select(&KEYS[..3]), value());
    let policy = (
        prop::sample::select(&["p", "system/q"][..]),
        any_key(),
        any::<(bool, bool)>(),
        prop::bool::weighted(0.2),
    );
    prop_oneof![
        any_key().prop_map(|(key, value)| Event::Group(key, value)),
        plain_key().prop_map(|(key, value)| Event::Template(key, value)),
        plain_key().prop_map(|(key, value)| Event::Machine(key, value)),
        plain_key().prop_map(|(key, value)| Event::Drift(key, value)),
        policy.prop_map(|(name, label, (include, extras), dry_run)| Event::Policy {
            name,
            label,
            include,
            extras,
            dry_run
        }),
        Just(Event::NoPolicies),
        Just(Event::CoreDelivers),
        Just(Event::Step),
        Just(Event::Settle),
    ]
}

fn happen(world: &mut World, event: &Event) {
    match *event {
        Event::Group(key, value) => _ = world.label(key, value),
        Event::Template(key, value) => _ = world.template(key, value),
        Event::Machine(key, value) => {
            world.edit_machine(|machine| {
                set(&mut machine.meta.labels, key, value);
                machine.core_labels.remove(key);
                machine.claimed_labels.remove(key);
            });
        }
        Event::Drift(key, value) => set(&mut world.node.labels, key, value),
        Event::Policy { name, label: (key, value), include, extras, dry_run } => {
            let mut spec =
                json!({"dryRun": dry_run, "labels": value.map_or(json!({}), |value| json!({key: value}))});
            if include {
                spec["include"] = json!(["example.com/*", "kubernetes.io/*"]);
            }
            if extras {
                spec["annotations"] = json!({"ours": name});
                spec["taints"] =
                    json!([{"key": "ours", "value": value.unwrap_or(""), "effect": "NoSchedule"}]);
            }
            world.policy(name, &spec);
        }
        Event::NoPolicies => world.policies.clear(),
        Event::CoreDelivers => _ = world.core_delivers(),
        Event::Step => _ = world.step(),
        Event::Settle => _ = world.settle(),
    }
}

fn with_foreign_metadata() -> World {
    let mut world = World::new();
    let labels = json!({"kubernetes.io/hostname": "n", "example.com/theirs": "x", "node.cluster.x-k8s.io/theirs": "x"});
    world.node.labels = parse(labels);
    world.node.annotations = parse(json!({"theirs": "x"}));
    world.node.taints =
        parse(json!([{"key": "ours", "effect": "NoExecute"}, {"key": "theirs", "effect": "NoSchedule"}]));
    world
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn applying_the_changes_and_planning_again_gives_none(events in prop::collection::vec(event(), 0..25)) {
        let mut world = World::new();
        for event in &events {
            happen(&mut world, event);
        }
        let plan = world.core_delivers().wait(60_000).settle().plan();
        prop_assert_eq!((&plan.machine, &plan.node, plan.wake_at, plan.outcome.obstacle()), (&None, &None, None, None));
        prop_assert!(plan.outcome.in_sync);
        let is_live = world.policies.iter().all(|policy| !policy.spec.dry_run);
        for (key, wanted) in world.group_plan().unwrap().node_labels().wanted.iter().filter(|_| is_live) {
            prop_assert_eq!(world.node.labels.get(key), Some(&wanted.value));
        }
    }

    #[test]
    fn foreign_keys_never_change(events in prop::collection::vec(event(), 0..25)) {
        let (foreign, mut world) = (with_foreign_metadata().node, with_foreign_metadata());
        for event in events.iter().chain(&[Event::Settle]) {
            happen(&mut world, event);
            prop_assert!(foreign.labels.iter().all(|(key, value)| world.node.labels.get(key) == Some(value)));
            prop_assert!(foreign.taints.iter().all(|taint| world.node.taints.contains(taint)));
            prop_assert_eq!(world.node.annotations.get("theirs"), foreign.annotations.get("theirs"));
            prop_assert_eq!((world.on_machine("pool"), world.on_node("node-role.kubernetes.io/master")), (Some("gpu"), None));
        }
    }

    #[test]
    fn when_every_source_is_emptied_nothing_of_ours_is_left(events in prop::collection::vec(event(), 0..25)) {
        let mut world = with_foreign_metadata();
        for event in events.iter().filter(|event| !matches!(event, Event::Machine(..) | Event::Drift(..))) {
            happen(&mut world, event);
        }
        let fresh = with_foreign_metadata();
        (world.deployment, world.policies) = (fresh.deployment, fresh.policies);
        world.core_delivers().wait(60_000).settle();
        prop_assert_eq!((world.machine, world.node), (fresh.machine, fresh.node));
    }
}
