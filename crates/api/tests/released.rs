//! What users stored with each release opens whole in this one.
//!
//! `released/` has a folder for each released commit. That commit's own controller wrote them on a real API
//! server, by `cargo xtask compat --save-samples`. Never edit one to make a test pass.

#![cfg(test)]

use std::fs;
use std::path::Path;

use capi_label_sync_api::names;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Group, Machine, Policy, Report};
use serde::Deserialize;
use serde_json::{Value, json};

/// The objects of one kind, from every release.
fn samples(plural: &str) -> Vec<Value> {
    let releases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")).unwrap();
    let files = releases.map(|release| release.unwrap().path().join(format!("{plural}.json")));
    let all: Vec<Value> = files
        .flat_map(|file| serde_json::from_slice::<Vec<Value>>(&fs::read(file).unwrap()).unwrap())
        .collect();
    assert!(!all.is_empty(), "there are no samples of {plural}");
    all
}

/// A later release may add members, and may not drop or alter one.
fn assert_kept(stored: &Value, now: &Value, path: &str) {
    match (stored, now) {
        (Value::Object(members), Value::Object(_)) => {
            for (name, member) in members {
                assert_kept(member, &now[name], &format!("{path}.{name}"));
            }
        }
        (Value::Array(stored), Value::Array(now)) if stored.len() == now.len() => {
            for (stored, now) in stored.iter().zip(now) {
                assert_kept(stored, now, &format!("{path}[]"));
            }
        }
        _ => assert_eq!(stored, now, "at {path}"),
    }
}

fn assert_spec_and_status_kept(stored: &Value, now: &Value) {
    for part in ["spec", "status"] {
        assert_kept(&stored[part], &now[part], &format!("{} {part}", stored["metadata"]["name"]));
    }
}

#[test]
fn policies_open_whole() {
    for stored in samples("nodelabelpolicies") {
        let policy = Policy::deserialize(&stored).unwrap();
        assert_spec_and_status_kept(&stored, &json!({"spec": policy.spec, "status": policy.status}));
    }
}

#[test]
fn reports_open_whole() {
    for stored in samples("nodelabelreports") {
        let report = Report::deserialize(&stored).unwrap();
        assert_spec_and_status_kept(&stored, &json!({"spec": report.spec, "status": report.status}));
    }
}

/// Returns how many of the objects have one.
fn assert_records_kept(plural: &str, read: impl Fn(&Value) -> Record) -> usize {
    let mut count = 0;
    for object in samples(plural) {
        // Spelt out, since the annotation's name is part of the format.
        let stored = &object["metadata"]["annotations"]["label-sync.addons.cluster.x-k8s.io/record"];
        let Some(stored) = stored.as_str() else { continue };
        let now = read(&object).to_annotation().unwrap_or_else(|| panic!("{} is not read", names::RECORD));
        let [stored, now] = [stored, &now].map(|text| serde_json::from_str(text).unwrap());
        assert_kept(&stored, &now, &format!("the record of {}", object["metadata"]["name"]));
        count += 1;
    }
    count
}

#[test]
fn the_records_on_machines_and_on_a_pools_report_open_whole() {
    let on_machines = assert_records_kept("machines", |it| Machine::deserialize(it).unwrap().record.unwrap());
    let on_reports =
        assert_records_kept("nodelabelreports", |it| Report::deserialize(it).unwrap().record().unwrap());
    assert!(on_machines > 0 && on_reports > 0);
}

#[test]
fn a_template_has_the_hash_that_its_report_stored() {
    let reports = samples("nodelabelreports");
    for deployment in samples("machinedeployments") {
        let is_its = |report: &&Value| {
            report["metadata"]["ownerReferences"][0]["uid"] == deployment["metadata"]["uid"]
        };
        let stored = &reports.iter().find(is_its).unwrap()["status"]["templateHash"];
        assert_eq!(*stored, Group::deserialize(&deployment).unwrap().template.hash().to_string());
    }
}
