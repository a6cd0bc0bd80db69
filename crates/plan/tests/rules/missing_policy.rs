//! A policy that is gone, or may only be not here yet.

use std::time::Duration;

use capi_label_sync_api::names;
use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::report::{CrdState, PolicyCrd};
use capi_label_sync_plan::{Deletions, Summary, mark_released};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::{TEAM, World, parse};

#[expect(clippy::unnecessary_wraps, reason = "every field that it is for is optional")]
fn at(second: i64) -> Option<Timestamp> {
    Some(Timestamp::from_second(second).unwrap())
}

fn giving(value: &str) -> Value {
    json!({"labels": {TEAM: value}, "taints": [{"key": "gpu", "value": value, "effect": "NoSchedule"}]})
}

/// The CRD is from second 100 and the Cluster from second 200, and policy `p` has been delivered.
fn delivered(spec: &Value) -> World {
    let mut world = World::new();
    world.policy_crd = PolicyCrd::new(CrdState::Installed, at(100));
    world.cluster.meta.created = at(200);
    world.deletions = Some(Deletions::new(Duration::from_secs(5)));
    world.policy("p", spec).settle();
    world
}

fn delete(world: &mut World) -> &mut World {
    let at = world.policies.iter().position(|policy| policy.meta.name.as_str() == "p").unwrap();
    let deleted = world.policies.remove(at);
    world.deletions.as_mut().unwrap().observe(&deleted, world.now);
    world
}

fn has(world: &World) -> [Option<&str>; 2] {
    [world.on_node(TEAM), world.node.taints.first().map(|taint| taint.value.as_str())]
}

#[test]
fn a_deleted_policys_keys_stay_for_the_grace_and_no_longer() {
    let mut world = delivered(&giving("a"));
    assert_eq!(has(delete(&mut world).wait(4999)), [Some("a"); 2]);
    assert_eq!(world.reasons(), ["DeletionGrace"]);
    assert_eq!(has(world.wait(1)), [None; 2]);
}

#[test]
fn a_policy_that_may_yet_come_keeps_its_keys_until_it_is_released() {
    let causes: [fn(&mut World); 5] = [
        |world| world.policy_crd = PolicyCrd::new(CrdState::Missing, None),
        |world| world.policy_crd.state = CrdState::Terminating,
        |world| world.policy_crd = PolicyCrd::new(CrdState::Unreadable, None),
        |world| world.policy_crd.created = at(300),
        |world| world.cluster.meta.created = at(300),
    ];
    for cause in causes {
        let mut world = delivered(&giving("a"));
        cause(&mut world);
        assert_eq!(has(delete(&mut world).wait(3_600_000)), [Some("a"); 2]);
        assert_eq!(world.reasons(), ["PolicyMissing"]);
        let policy = PolicyRef { namespace: "prod".into(), name: "p".into(), global: None };
        world.machine.record = Ok(mark_released(world.machine.record.as_ref().unwrap(), &policy).unwrap());
        assert_eq!(has(world.settle()), [None; 2]);
        assert_eq!(world.machine.record, Ok(Record::default()));
    }
}

#[test]
fn a_record_of_the_first_release_is_dated_by_when_it_was_written() {
    for (written, is_kept) in [(at(250), false), (at(150), true), (None, true)] {
        let mut world = delivered(&giving("a"));
        world.machine.record.as_mut().unwrap().entries_mut().for_each(|entry| entry.era = None);
        world.machine.written = written;
        assert_eq!(world.plan().machine.is_some(), is_kept, "an upgrade alone writes no Machine");

        // A write for some other key must not make the entries look new.
        delete(&mut world).label(crate::world::TIER, Some("gold")).at_once();
        world.machine.written = at(400);
        assert_eq!(has(world.wait(5000)), [is_kept.then_some("a"); 2], "written at {written:?}");
    }
}

#[test]
fn after_a_restore_another_policy_takes_a_key_unless_it_had_lost_it_to_the_missing_one() {
    for (was_there, expected) in [(true, "a"), (false, "b")] {
        let mut world = delivered(&giving("a"));
        if was_there {
            world.policy("q", &giving("b")).settle();
        }
        world.cluster.meta.created = at(300);
        delete(&mut world).policy("q", &giving("b"));
        assert_eq!(has(world.wait(60_000)), [Some(expected); 2]);
    }
}

#[test]
fn keep_on_delete_counts_though_it_was_set_too_late_for_the_record() {
    let mut world = delivered(&giving("a"));
    world.policies[0].spec.keep_on_delete = true;
    delete(&mut world).at_once();
    world.deletions = Some(Deletions::new(Duration::ZERO));
    let plan = world.plan();
    assert_eq!(plan.disowned, [TEAM.parse().unwrap()]);
    assert!(plan.record.is_empty() && plan.node.is_none());
}

#[test]
fn keep_on_delete_keeps_nothing_that_the_policy_itself_drops() {
    let mut spec = giving("a");
    spec["keepOnDelete"] = json!(true);
    let mut world = delivered(&spec);
    assert_eq!(has(world.policy("p", &json!({"keepOnDelete": true})).settle()), [None; 2]);
}

#[test]
fn keep_on_delete_leaves_no_restart_taint_that_nothing_would_lift() {
    let mut world =
        delivered(&json!({"keepOnDelete": true, "restartTaints": [{"key": "cni", "effect": "NoSchedule"}]}));
    world.rebooted = Some(world.now);
    assert_eq!(world.at_once().taints(), ["cni"]);
    assert_eq!(delete(&mut world).wait(5000).taints(), [""; 0]);
}

#[test]
fn a_hint_is_not_told_to_drop_a_policys_keys_until_they_have_gone() {
    let mut world = delivered(&giving("a"));
    world.group().meta.annotations = parse(json!({
        names::AUTOSCALER_MIN_SIZE.as_str(): "0",
        names::AUTOSCALER_LABELS.as_str(): format!("{TEAM}=a"),
        names::AUTOSCALER_TAINTS.as_str(): "gpu=a:NoSchedule",
    }));
    let mut report = None;
    let mut stale = |world: &World| {
        let group = world.group_plan().unwrap();
        let mut summary = Summary::new(&group);
        summary.add("m", &world.plan().outcome);
        let status = summary.status(report.as_ref(), world.now);
        let status = report.insert(status);
        status.autoscaler_hints.iter().flat_map(|hint| hint.stale.clone()).collect::<Vec<_>>()
    };
    assert_eq!(stale(&world), [""; 0]);
    assert_eq!(stale(delete(&mut world)), [""; 0]);
    assert_eq!(stale(world.wait(1000)), [""; 0]);
    assert_eq!(stale(world.wait(5000)), [TEAM, "gpu:NoSchedule"]);
}
