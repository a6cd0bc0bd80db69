//! What holds for any edit of a fleet that has every sort of group.
#![cfg(test)]

use capi_label_sync_judge::{
    Comparison, Error, Object, Objects, Sides,
    report::{Report, Verdict},
};
use capi_label_sync_yaml::Reader;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value as Json, json};

const SAMPLES: [&str; 4] = [
    include_str!("../../cli/tests/diff/gpu.yaml"),
    include_str!("../../cli/tests/diff/kubeadm.yaml"),
    include_str!("../../cli/tests/diff/class.yaml"),
    include_str!("../../cli/tests/diff/topology.yaml"),
];

/// A list of objects.
fn fleet() -> Json {
    let mut objects = Vec::new();
    for sample in SAMPLES {
        Reader::default()
            .for_each_object(sample, |node| node.to_json(1).map(|json| objects.push(json)))
            .unwrap();
    }
    objects.into()
}

/// Of every value, at any depth.
fn pointers(json: &Json, own: &str) -> Vec<String> {
    let fields = json.as_object().into_iter().flatten().map(|(key, value)| (key.replace('/', "~1"), value));
    let items =
        json.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    let below = fields.chain(items).flat_map(|(step, child)| pointers(child, &format!("{own}/{step}")));
    below.chain([own.to_owned()]).collect()
}

fn compare(old: &Json, new: &Json) -> Result<Report, Error> {
    let side = |fleet: &Json| {
        let objects = fleet.as_array().into_iter().flatten();
        Objects::new(
            objects.filter_map(|json| Object::new(json.clone(), "sample".to_owned())).collect(),
            "prod",
        )
    };
    let objects = Sides { old: &side(old), new: &side(new) };
    Comparison { objects, live: None, global_policy_namespace: "global", now: jiff::Timestamp::UNIX_EPOCH }
        .report()
}

#[test]
fn no_change_of_a_value_in_a_spec_goes_unsaid() {
    let old = fleet();
    let mut unsaid = Vec::new();
    for pointer in pointers(&old, "").into_iter().filter(|pointer| pointer.contains("/spec/")) {
        let mut new = old.clone();
        match new.pointer_mut(&pointer).unwrap() {
            Json::String(text) => text.push('x'),
            value @ Json::Number(_) => *value = json!(77),
            _ => continue,
        }
        let is_silent = |report: Report| {
            report.verdict == Verdict::Unchanged
                && report.warnings.is_empty()
                && report.entries().all(|entry| entry.warnings.is_empty())
        };
        if compare(&old, &new).is_ok_and(is_silent) {
            unsaid.push(pointer);
        }
    }
    // Core ignores a reference's version, and overwrites a template's `clusterName`.
    unsaid.retain(|pointer| {
        !pointer.ends_with("Ref/apiVersion") && !pointer.ends_with("template/spec/clusterName")
    });
    assert_eq!(unsaid, [""; 0]);
}

fn misshapen() -> impl Strategy<Value = Json> {
    let junk = vec![
        json!(null),
        json!(""),
        json!("é/~[0"),
        json!(-1.5),
        json!(true),
        json!([]),
        json!({}),
        json!([[]]),
        json!([{}]),
    ];
    let edit = (select(pointers(&fleet(), "")), select(junk));
    prop::collection::vec(edit, 1..4).prop_map(|edits| {
        let mut fleet = fleet();
        for (pointer, junk) in edits {
            if let Some(value) = fleet.pointer_mut(&pointer) {
                *value = junk;
            }
        }
        fleet
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_shape_gets_an_answer_or_an_error_and_never_rolls_by_itself(odd in misshapen()) {
        let sound = fleet();
        for (old, new) in [(&sound, &odd), (&odd, &sound)] {
            if let Ok(report) = compare(old, new) {
                let is_unjudged = report.entries().any(|entry| entry.verdict == Verdict::CannotJudge);
                prop_assert!(!is_unjudged || !report.unjudged.is_empty());
                prop_assert!(report.unjudged.is_empty() || report.verdict >= Verdict::CannotJudge);
            }
        }
        if let Ok(report) = compare(&odd, &odd) {
            prop_assert!(matches!(report.verdict, Verdict::Unchanged | Verdict::CannotJudge), "{report:#?}");
        }
    }
}
