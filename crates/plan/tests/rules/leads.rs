//! Edits that go to the Node before its Machine.

use capi_label_sync_api::leads::Leads;
use capi_label_sync_api::names;
use capi_label_sync_api::view::Report;
use capi_label_sync_plan::leads::{LeadNeeds, Vanguard};
use capi_label_sync_plan::{
    Context, Issue, LinkFault, LinkFaultKind, MachineChange, Member, NodeLookup, ReleaseMode, ReleaseStep,
    release,
};
use serde_json::{Value, json};

use crate::world::{TEAM, TIER, World, key, parse, set};

const ZONE: &str = "topology.kubernetes.io/zone";

fn report(leads: &Leads) -> Report {
    let annotations = leads.to_annotation().map(|text| json!({names::LEADS.as_str(): text}));
    let spec = json!({"clusterName": "c", "groupKind": "MachineDeployment", "groupName": "gpu"});
    parse(json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

/// In sync with this policy, under a controller whose report has no leads.
fn world(spec: &Value) -> World {
    let mut world = World::new();
    world.machine.failure_domain = Some("rack-a".into());
    world.policy("p", spec).settle();
    world.vanguard = Some(Vanguard::new(Some(&report(&Leads::new()))));
    world
}

fn vanguard(world: &mut World) -> &mut Vanguard {
    world.vanguard.as_mut().unwrap()
}

/// Stores what the plan asks for. Another Machine has tried it.
fn open(world: &mut World) {
    let plan = world.plan();
    let vanguard = vanguard(world);
    let leads = plan.leads.iter().map(|(lead, entry)| (lead, entry)).collect();
    let next = vanguard.next(&LeadNeeds { leads, is_partial: false });
    vanguard.take_report(Some(&report(&next)));
    vanguard.settle_on(next);
    plan.awaited_leads.into_iter().for_each(|lead| vanguard.waive_trial(lead));
}

fn write_node(world: &mut World) {
    world.node = world.plan().node.unwrap().applied_to(&world.node);
}

fn labels(key: &str, value: &str) -> Value {
    json!({"labels": {key: value}})
}

#[test]
fn which_edits_reach_the_node_before_its_machine() {
    let none = || json!({});
    let taint = || json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    for (before, after, leads) in [
        (none(), labels(TEAM, "a"), true),
        (none(), labels(TIER, "a"), true),
        (none(), json!({"annotations": {"note": "a"}}), true),
        (none(), taint(), true),
        (labels(TEAM, "a"), labels(TEAM, "b"), true),
        (labels(TEAM, "a"), none(), true),
        (labels(TIER, "a"), labels(TIER, "b"), false),
        (labels(TIER, "a"), none(), false),
        (none(), json!({"labelsFrom": {TEAM: "FailureDomain"}}), false),
        (none(), json!({"allowCloudLabels": true, "labels": {ZONE: "a"}}), false),
    ] {
        let mut world = world(&before);
        let asking = world.policy("p", &after).plan();
        assert_eq!((asking.awaited_leads.len(), &asking.node), (usize::from(leads), &None), "{after}");
        open(&mut world);
        assert_eq!(world.plan().node.is_some(), leads, "{before} to {after}");
        if leads {
            write_node(&mut world);
            let following = world.plan();
            assert!(following.goal.is_empty() && following.outcome.issues.contains(&Issue::Syncing));
            assert_eq!((following.leads.len(), world.step(), world.step()), (1, true, false), "{after}");
            assert!(world.plan().leads.is_empty());
        }
    }
}

#[test]
fn a_label_that_has_just_left_the_machine_goes_there_first_if_core_copies_it() {
    let mut world = world(&json!({}));
    for value in [Some("old"), None] {
        world.edit_machine(|machine| set(&mut machine.meta.labels, TIER, value));
    }
    assert!(world.label(TIER, Some("new")).plan().leads.is_empty());
}

#[test]
fn a_removal_needs_the_live_read_on_either_side_and_leaves_no_entry_behind() {
    let mut world = world(&labels(TEAM, "a"));
    world.policy("p", &json!({})).may_remove = false;
    open(&mut world);
    assert!(world.plan().removes && !world.step());
    world.may_remove = true;
    assert_eq!(world.plan().machine, None);
    write_node(&mut world);
    let Some(MachineChange::Patch { remove, record }) = world.plan().machine else { panic!() };
    assert_eq!((remove, record.is_empty()), (vec![key(TEAM)], true));
}

#[test]
fn a_lead_entitles_to_remove_only_its_own_value_and_no_ignored_key() {
    for (on_node, is_ignored, stays) in [("a", false, false), ("hand-set", false, true), ("a", true, true)] {
        let mut world = world(&json!({}));
        open(world.policy("p", &labels(TEAM, "a")));
        set(&mut world.node.labels, TEAM, Some(on_node));
        if is_ignored {
            world.machine.core_extras.annotations.insert(names::IGNORE.clone(), TEAM.into());
        }
        world.policy("p", &json!({}));
        assert_eq!(world.settle().on_node(TEAM).is_some(), stays, "{on_node}, ignored: {is_ignored}");
    }
}

#[test]
fn a_lead_is_used_only_while_the_report_is_known_to_have_it() {
    let mut opened = world(&json!({}));
    open(opened.policy("p", &labels(TEAM, "a")));
    let stands = |edit: &dyn Fn(&mut Vanguard)| {
        let mut world = opened.clone();
        edit(vanguard(&mut world));
        let plan = world.plan();
        (plan.node.is_some(), !plan.awaited_leads.is_empty())
    };
    let (open, awaited, shut) = ((true, false), (false, true), (false, false));
    let drop_it = |vanguard: &mut Vanguard| {
        vanguard.settle_on(Leads::new());
        vanguard.start_write();
    };
    assert_eq!(stands(&|_| {}), open);
    assert_eq!(stands(&|it| assert!(!it.take_report(None))), awaited);
    assert_eq!(stands(&drop_it), awaited);
    let fail_to_drop_it = |vanguard: &mut Vanguard| {
        drop_it(vanguard);
        vanguard.end_write(true);
    };
    assert_eq!(stands(&fail_to_drop_it), shut);
    assert_eq!(stands(&|it| it.refuse(opened.plan().leads[0].0.clone())), shut);
}

#[test]
fn beyond_100_leads_the_machine_goes_first() {
    let mut world = world(&json!({}));
    let many: serde_json::Map<_, _> = (0..101).map(|n| (format!("example.com/k{n}"), json!("a"))).collect();
    open(world.policy("p", &json!({"labels": many})));
    let plan = world.plan();
    assert_eq!((plan.node.unwrap().edits.len(), plan.awaited_leads.len()), (100, 0));
}

#[test]
fn release_is_blocked_by_a_node_that_may_be_ahead_and_cannot_be_read() {
    let mut world = world(&json!({}));
    open(world.policy("p", &labels(TEAM, "a")));
    let fault = LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() };
    let mut context = Context::at(world.now);
    context.leads = world.vanguard.as_ref().unwrap().kept();
    let (group, member) = (world.group_plan().unwrap(), Member::Machine(&world.machine));
    let step = release(&group, member, NodeLookup::Unknown(&fault), &context, ReleaseMode::TakeBack);
    assert!(matches!(step, ReleaseStep::Blocked(_)), "{step:?}");
}
