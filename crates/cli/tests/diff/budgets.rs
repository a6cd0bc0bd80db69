//! What `diff` says of budgets.

use serde_json::{Value, json};

use crate::{GPU, diff, edit, entry, group, policy, report};

fn budget(namespace: &str, spec: &Value) -> String {
    edit(&policy(namespace, spec), "NodeLabelPolicy", "NodeLabelBudget")
}

fn labelled(value: &str) -> String {
    policy("prod", &json!({"labels": {"a": value}}))
}

#[test]
fn a_disruptive_change_names_the_budget_that_is_over_its_group_and_key() {
    for (namespace, spec, holds) in [
        ("prod", json!({}), true),
        ("capi-label-sync-system", json!({"keys": ["a"]}), true),
        ("prod", json!({"keys": ["b"]}), false),
        ("prod", json!({"groupNames": ["other"]}), false),
        ("dev", json!({}), false),
    ] {
        let shared = GPU.to_owned() + &budget(namespace, &spec);
        let changed = group(&(shared.clone() + &labelled("1")), &(shared.clone() + &labelled("2")));
        assert_eq!(
            changed["nodeChanges"][0]["budget"],
            json!(holds.then(|| format!("{namespace}/p"))),
            "{spec}"
        );
        let added = group(&shared, &(shared.clone() + &labelled("1")));
        assert_eq!(added["nodeChanges"][0]["budget"], Value::Null, "an addition isn't held");
    }
}

#[test]
fn with_no_group_at_hand_only_a_budget_over_all_is_named() {
    let with = |spec: &Value| {
        let shared = budget("prod", spec);
        diff(shared.clone() + &labelled("1"), shared + &labelled("2"))
    };
    with(&json!({"paused": true})).says("budget prod/p is paused, and holds every disruptive change");
    assert!(!with(&json!({"paused": true, "groupKinds": ["MachinePool"]})).stdout.contains("budget prod/p"));
}

#[test]
fn an_edit_of_a_budget_is_listed_without_its_defaults_and_a_deletion_warns() {
    let with = |spec: Value| GPU.to_owned() + &budget("prod", &spec);
    let edited = report(&with(json!({})), &with(json!({"maxNodes": "10%", "paused": true})));
    assert_eq!(entry(&edited, "NodeLabelBudget")["inPlaceFields"].as_array().unwrap().len(), 1, "{edited}");
    diff(with(json!({})), GPU)
        .exits(0)
        .says("any change that it holds, and no other budget does, goes at once");
    diff(GPU, with(json!({"maxNode": 1}))).fails_with("maxNodes");
    diff(GPU, with(json!({"maxNodes": 0}))).fails_with("To let no Node change, set paused to true");
}

#[test]
fn a_budget_that_comes_or_changes_with_the_edit_must_be_applied_first() {
    let race = "budget prod/p is part of this edit: apply it first";
    let (running, paused) = (budget("prod", &json!({})), budget("prod", &json!({"paused": true})));
    let from =
        |old: &str| diff(GPU.to_owned() + old + &labelled("1"), GPU.to_owned() + &paused + &labelled("2"));
    from("").says(race);
    from(&running).says(race);
    assert!(!from(&paused).stdout.contains(race));
}

#[test]
fn an_included_template_label_is_held_only_if_core_does_not_copy_it() {
    let shared = budget("prod", &json!({})) + &policy("prod", &json!({"include": ["example.com/t"]}));
    let with = |value: &str| {
        let labels = "        node-role.kubernetes.io/gpu: \"\"\n";
        edit(GPU, labels, &format!("{labels}        example.com/t: {value}\n")) + &shared
    };
    diff(with("a"), with("b")).says("budget prod/p paces").says("under --additional-sync-machine-labels");
}
