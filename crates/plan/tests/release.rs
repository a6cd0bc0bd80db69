//! The steps by which `release` leaves one Machine and its Node.

#![cfg(test)]

use std::time::Duration;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{GroupId, GroupKind, LabelKey, TaintId, names};
use capi_label_sync_plan::ReleaseMode::{KeepLabels, TakeBack};
use capi_label_sync_plan::{
    Context, Edit, GroupPlan, Installation, Inventory, Issue, LabelClock, Leftover, MachineChange, Member,
    NodeChange, NodeLookup, Object, Paused, ReleaseMode, ReleaseStep, release,
};
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

const TIER: &str = "node.cluster.x-k8s.io/tier";

/// A MachineSet of one Machine, to which the controller has given `key`.
struct World {
    set: Value,
    machine: Value,
    record: Value,
    node: Value,
    since_the_machine_changed: Duration,
}

impl World {
    fn with(key: &str) -> Self {
        let owner = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "name": "set", "uid": "s", "controller": true,
        });
        let metadata = json!({"name": "m", "labels": {key: "x"}, "ownerReferences": [owner]});
        Self {
            set: json!({"metadata": {"name": "set", "uid": "s"}, "spec": {"clusterName": "c"}}),
            machine: json!({"metadata": metadata, "spec": {"clusterName": "c"}}),
            record: json!({"version": 1, "labels": {key: {"from": "Group", "claimed": true}}}),
            node: json!({"metadata": {"labels": {key: "x"}}}),
            since_the_machine_changed: Duration::from_mins(1),
        }
    }

    /// After `key` has been taken off the Machine.
    fn leaving(key: &str) -> Self {
        let mut world = Self::with(key);
        world.machine["metadata"]["labels"].take();
        world.record["labels"][key] = json!({"from": "Group", "leaving": true});
        world
    }

    fn step(&self, mode: ReleaseMode) -> ReleaseStep {
        let node: Node = from_value(self.node.clone()).unwrap();
        self.step_with(NodeLookup::Found(&node), mode)
    }

    fn objects(&self) -> (GroupPlan, Machine) {
        let mut inventory = Inventory::new(Installation::default());
        inventory.put(Object::Cluster(from_value(json!({"metadata": {"name": "c"}})).unwrap()));
        inventory.put(Object::MachineSet(from_value(self.set.clone()).unwrap()));
        let group =
            inventory.group_plan(&"".into(), &GroupId::new(GroupKind::MachineSet, &"set".into())).unwrap();
        let mut machine = self.machine.clone();
        machine["metadata"]["annotations"][names::RECORD.as_str()] = self.record.to_string().into();
        (group, from_value(machine).unwrap())
    }

    /// The keys that the Node would lose and keep, in a whole release or in that of one policy.
    fn forecast(
        &self,
        mode: ReleaseMode,
        policy: Option<&PolicyRef>,
    ) -> Result<[Vec<String>; 2], Box<Issue>> {
        let (group, machine) = self.objects();
        let node: Node = from_value(self.node.clone()).unwrap();
        let member = Member::Machine(&machine);
        let found = NodeLookup::Found(&node);
        let context = Context::at(Timestamp::UNIX_EPOCH);
        let forecast = match policy {
            Some(policy) => {
                group.forecast_take_back(member, found, (machine.record.as_ref().unwrap(), policy), &context)
            }
            None => group.forecast_release(member, found, &context, mode),
        }?;
        Ok([forecast.loses, forecast.keeps].map(|keys| keys.iter().map(ToString::to_string).collect()))
    }

    fn step_with(&self, node: NodeLookup<'_>, mode: ReleaseMode) -> ReleaseStep {
        let (group, machine) = self.objects();
        let clock = LabelClock::new(Timestamp::UNIX_EPOCH);
        let mut context = Context::at(Timestamp::UNIX_EPOCH + self.since_the_machine_changed);
        context.machine_clock = Some(&clock);
        release(&group, Member::Machine(&machine), node, &context, mode)
    }
}

fn key(text: &str) -> LabelKey {
    text.parse().unwrap()
}

fn node_edits(edits: impl Into<Vec<Edit>>) -> ReleaseStep {
    ReleaseStep::Node(NodeChange { edits: edits.into() })
}

#[test]
fn a_label_is_marked_as_leaving_in_the_write_that_takes_it_off_the_machine() {
    let record = from_value(World::leaving(TIER).record).unwrap();
    let change = MachineChange::Patch { remove: vec![key(TIER)], record };
    assert_eq!(World::with(TIER).step(TakeBack), ReleaseStep::Machine(change));
}

#[test]
fn a_claim_is_taken_back_even_when_the_record_has_lost_it() {
    let mut world = World::with(TIER);
    world.record = json!({"version": 1});
    let fields = json!({"f:metadata": {"f:labels": {format!("f:{TIER}"): {}}}});
    world.machine["metadata"]["managedFields"] =
        json!([{"manager": names::FIELD_MANAGER, "operation": "Apply", "fieldsV1": fields}]);
    let ReleaseStep::Machine(MachineChange::Patch { remove, record }) = world.step(TakeBack) else {
        panic!()
    };
    assert_eq!(remove, [key(TIER)]);
    assert!(record.labels[TIER].leaving);
}

#[test]
fn only_a_key_that_core_copies_waits_for_the_head_start() {
    let at_once =
        |key| World { since_the_machine_changed: Duration::ZERO, ..World::leaving(key) }.step(TakeBack);
    assert_eq!(at_once(TIER), ReleaseStep::Wait(Timestamp::UNIX_EPOCH + Duration::from_secs(2)));
    assert_eq!(at_once("runtime"), node_edits([Edit::Label(key("runtime"), None)]));
}

#[test]
fn a_removal_under_way_is_finished_in_both_modes_and_leaves_cores_list() {
    let mut world = World::leaving(TIER);
    world.node["metadata"]["annotations"] = json!({names::CORE_LIST.as_str(): TIER});
    for mode in [TakeBack, KeepLabels] {
        assert_eq!(
            world.step(mode),
            node_edits([Edit::Label(key(TIER), None), Edit::Listed(key(TIER), false)])
        );
    }
}

#[test]
fn a_label_that_stays_is_put_in_cores_list_if_core_copies_it() {
    let mut in_template = World::with(TIER);
    in_template.set["spec"]["template"] = json!({"metadata": {"labels": {TIER: "x"}}});
    assert_eq!(in_template.step(TakeBack), node_edits([Edit::Listed(key(TIER), true)]));
    assert_eq!(World::with(TIER).step(KeepLabels), node_edits([Edit::Listed(key(TIER), true)]));
    assert_eq!(World::with("runtime").step(KeepLabels), ReleaseStep::Forget(vec![]));
}

#[test]
fn what_a_template_gives_or_a_selector_uses_stays_and_is_named() {
    let mut in_template = World::with("runtime");
    let mut selected = World::with("runtime");
    in_template.set["spec"]["template"] = json!({"metadata": {"labels": {"runtime": "x"}}});
    selected.set["spec"]["selector"] = json!({"matchLabels": {"runtime": "x"}});
    assert_eq!(
        in_template.step(TakeBack),
        ReleaseStep::Forget(vec![Leftover::TemplateLabel(key("runtime"))])
    );
    assert_eq!(selected.step(TakeBack), ReleaseStep::Forget(vec![Leftover::SelectorLabel(key("runtime"))]));
}

#[test]
fn a_label_of_the_one_machine_stays_there_and_only_our_copy_goes() {
    let mut world = World::with("runtime");
    world.record["labels"]["runtime"] = json!({"from": "Machine"});
    assert_eq!(world.step(TakeBack), node_edits([Edit::Label(key("runtime"), None)]));
}

#[test]
fn a_forged_record_removes_no_refused_key() {
    for refused in
        ["kubernetes.io/hostname", "cluster.x-k8s.io/cluster-name", "node-role.kubernetes.io/control-plane"]
    {
        assert_eq!(World::with(refused).step(TakeBack), ReleaseStep::Forget(vec![]), "{refused}");
        assert_eq!(World::leaving(refused).step(TakeBack), ReleaseStep::Forget(vec![]), "{refused}");
    }
}

#[test]
fn the_gate_and_our_restart_taints_are_lifted_or_else_named() {
    let mut world = World::with("runtime");
    let entry = json!({"from": "Policy"});
    world.record =
        json!({"version": 1, "restartTaints": {"ours:NoSchedule": entry, "kubelets:NoSchedule": entry}});
    world.node["spec"] = json!({"taints": [
        {"key": "ours", "effect": "NoSchedule", "timeAdded": "2026-01-01T00:00:00Z"},
        {"key": "kubelets", "effect": "NoSchedule"},
        {"key": names::GATE, "effect": "NoSchedule"},
    ]});
    let ours = "ours:NoSchedule".parse::<TaintId>().unwrap();
    let gate = TaintId::gate();
    assert_eq!(world.step(TakeBack), node_edits([gate.clone(), ours.clone()].map(Edit::Untaint)));
    assert_eq!(world.step(KeepLabels), ReleaseStep::Forget([ours, gate].map(Leftover::Hold).into()));
}

#[test]
fn what_is_paused_or_unknown_keeps_its_record() {
    let mut world = World::with(TIER);
    assert_eq!(
        world.step_with(NodeLookup::Ambiguous, TakeBack),
        ReleaseStep::Blocked(Issue::AmbiguousProviderId)
    );
    world.machine["metadata"]["annotations"] = json!({names::PAUSED.as_str(): ""});
    assert_eq!(world.step(KeepLabels), ReleaseStep::Blocked(Issue::Paused(Paused::Machine)));
    world.record = json!({"version": 1});
    assert_eq!(
        world.step(TakeBack),
        ReleaseStep::Forget(vec![]),
        "with nothing of ours, nothing is left undone"
    );

    let newer = World { record: json!({"version": 2}), ..World::with(TIER) };
    assert!(matches!(newer.step(TakeBack), ReleaseStep::Blocked(Issue::UnreadableRecord(_))));
}

#[test]
fn a_dry_run_follows_the_steps_to_their_end() {
    let mut in_template = World::with(TIER);
    in_template.set["spec"]["template"] = json!({"metadata": {"labels": {TIER: "x"}}});
    for (world, mode, loses, keeps) in [
        (World::with(TIER), TakeBack, &[TIER][..], &[][..]),
        (World::with(TIER), KeepLabels, &[], &[TIER]),
        (World::leaving(TIER), KeepLabels, &[TIER], &[]),
        (in_template, TakeBack, &[], &[TIER]),
    ] {
        assert_eq!(world.forecast(mode, None).unwrap(), [loses, keeps]);
    }
    let mut paused = World::with(TIER);
    paused.machine["metadata"]["annotations"] = json!({names::PAUSED.as_str(): ""});
    assert_eq!(paused.forecast(TakeBack, None), Err(Issue::Paused(Paused::Machine).into()));
}

#[test]
fn a_dry_run_for_one_policy_has_only_its_keys_and_keeps_what_another_source_gives() {
    let policy = PolicyRef { namespace: "".into(), name: "gone".into(), global: None };
    let entry = json!({"from": "Policy", "policy": policy, "claimed": true});
    let mut world = World::with(TIER);
    world.record["labels"] =
        json!({TIER: entry, "runtime": entry, "other": {"from": "Group", "claimed": true}});
    for object in [&mut world.machine, &mut world.node] {
        object["metadata"]["labels"] = json!({TIER: "x", "runtime": "x", "other": "x"});
    }
    world.set["metadata"]["labels"] = json!({TIER: "x"});
    assert_eq!(world.forecast(TakeBack, Some(&policy)).unwrap(), [["runtime"], [TIER]]);
}
