//! Selectors, affinity and tolerations, by table.

#![expect(clippy::unwrap_used, reason = "a test")]

use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_preview::scheduling::{Eviction, Placement};
use serde_json::{Value, json};

fn node(labels: &Value, taints: &Value) -> Node {
    let node = json!({"metadata": {"name": "gpu-1", "labels": labels}, "spec": {"taints": taints}});
    serde_json::from_value(node).unwrap()
}

fn placement(spec: Value) -> Placement {
    serde_json::from_value(spec).unwrap()
}

fn required(terms: &Value) -> Value {
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
}

fn on(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

#[test]
fn each_requirement_matches_as_in_kubernetes() {
    let node = node(&json!({"tier": "gold", "cores": "08", "empty": ""}), &json!([]));
    for (requirement, matches) in [
        (on("tier", "In", &["silver", "gold"]), true),
        (on("tier", "In", &["Gold"]), false),
        (on("absent", "In", &[""]), false),
        (on("empty", "In", &[""]), true),
        (on("tier", "NotIn", &["gold"]), false),
        (on("absent", "NotIn", &["gold"]), true),
        (on("empty", "Exists", &[]), true),
        (on("absent", "Exists", &[]), false),
        (on("absent", "DoesNotExist", &[]), true),
        (on("cores", "Gt", &["7"]), true),
        (on("cores", "Gt", &["8"]), false),
        (on("cores", "Lt", &["10"]), true),
        (on("tier", "Lt", &["10"]), false),
        (on("absent", "Lt", &["10"]), false),
        // Malformed, so their term matches nothing.
        (on("cores", "Gt", &["-1"]), false),
        (on("cores", "Gt", &["1", "2"]), false),
        (on("cores", "Lt", &["ten"]), false),
        (on("tier", "NotIn", &[]), false),
        (on("tier", "Exists", &["gold"]), false),
        (on("tier", "In", &["gold", "not a value"]), false),
    ] {
        let spec = json!({"affinity": required(&json!([{"matchExpressions": [requirement]}]))});
        assert_eq!(placement(spec).selects(&node), matches, "{requirement}");
    }
}

#[test]
fn terms_are_alternatives_and_all_else_must_hold() {
    let node = node(&json!({"tier": "gold"}), &json!([]));
    let yes = on("tier", "Exists", &[]);
    let no = on("tier", "DoesNotExist", &[]);
    let terms = |terms: Value| json!({"affinity": required(&terms)});
    let named = |operator, name| json!({"matchFields": [on("metadata.name", operator, &[name])]});
    let preferred = json!([{"weight": 1, "preference": {"matchExpressions": [no]}}]);
    for (spec, matches) in [
        (json!({}), true),
        (json!({"nodeSelector": {"tier": "gold"}}), true),
        (json!({"nodeSelector": {"tier": "gold", "zone": ""}}), false),
        (terms(json!([{"matchExpressions": [no]}, {"matchExpressions": [yes]}])), true),
        (terms(json!([{"matchExpressions": [no, yes]}])), false),
        (terms(json!([{}])), false),
        (terms(json!([])), false),
        (terms(Value::Null), false),
        (terms(json!([named("In", "gpu-1")])), true),
        (terms(json!([named("NotIn", "gpu-1")])), false),
        (
            terms(json!([{"matchExpressions": [no], "matchFields": named("In", "gpu-1")["matchFields"]}])),
            false,
        ),
        (
            json!({"nodeSelector": {"zone": "a"}, "affinity": required(&json!([{"matchExpressions": [yes]}]))}),
            false,
        ),
        (
            json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}),
            true,
        ),
    ] {
        assert_eq!(placement(spec.clone()).selects(&node), matches, "{spec}");
    }
}

#[test]
fn the_first_toleration_of_each_taint_says_how_long_a_pod_stays() {
    let taints = json!([
        {"key": "a", "value": "5", "effect": "NoExecute"},
        {"key": "b", "effect": "NoExecute"},
        {"key": "c", "effect": "NoSchedule"},
    ]);
    let node = node(&json!({}), &taints);
    let b = json!({"key": "b"});
    let a_for = |seconds: i64| json!({"key": "a", "operator": "Exists", "tolerationSeconds": seconds});
    let after = |seconds| Some(Eviction::After(Duration::from_secs(seconds)));
    let at_once = Some(Eviction::Untolerated);
    for (tolerations, eviction) in [
        (json!([]), at_once),
        (json!([b]), at_once),
        (json!([{"operator": "Exists"}]), None),
        (json!([{"operator": "Exists", "effect": "NoSchedule"}]), at_once),
        (json!([{"key": "a", "value": "5"}, b]), None),
        (json!([{"key": "a", "value": "6"}, b]), at_once),
        (json!([{"key": "a"}, b]), at_once),
        (json!([{"key": "a", "operator": "Gt", "value": "4"}, b]), None),
        (json!([{"key": "a", "operator": "Gt", "value": "04"}, b]), at_once),
        (json!([{"key": "a", "operator": "Lt", "value": "5"}, b]), at_once),
        (json!([a_for(60), b]), after(60)),
        (json!([a_for(-1), b]), after(0)),
        (json!([a_for(60), a_for(10), b]), after(60)),
        (json!([a_for(60), {"operator": "Exists"}]), after(60)),
        (json!([{"operator": "Exists"}, a_for(60)]), None),
        (json!([a_for(60), {"key": "b", "tolerationSeconds": 30}]), after(30)),
    ] {
        assert_eq!(placement(json!({"tolerations": tolerations})).eviction(&node), eviction, "{tolerations}");
    }
}

#[test]
fn only_a_preference_lets_an_intolerant_pod_in() {
    for (effect, fits) in [("PreferNoSchedule", true), ("NoSchedule", false), ("NoExecute", false)] {
        let node = node(&json!({}), &json!([{"key": "a", "effect": effect}]));
        assert_eq!(Placement::default().fits(&node), fits, "{effect}");
    }
}
