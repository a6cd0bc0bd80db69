//! Manifests for the scenarios of `diff`, and its reports.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::Lab;
use serde_json::{Value, json};

/// A manifest with the value at each JSON pointer replaced. `null` leaves the field out.
pub fn with(manifest: &Value, values: &[(&str, Value)]) -> Value {
    let mut manifest = manifest.clone();
    for (pointer, value) in values {
        let mut keys: Vec<_> = pointer.split('/').skip(1).map(|key| key.replace("~1", "/")).collect();
        let last = keys.pop().unwrap_or_default();
        let parent = keys.iter().fold(&mut manifest, |parent, key| match key.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[key],
        });
        parent[&last] = value.clone();
        if let (true, Some(fields)) = (value.is_null(), parent.as_object_mut()) {
            fields.remove(&last);
        }
    }
    manifest
}

pub fn file<'a>(lab: &Lab, name: &str, manifests: impl IntoIterator<Item = &'a Value>) -> Result<String> {
    let items: Vec<_> = manifests.into_iter().collect();
    lab.file(name, serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?)
}

/// The groups in a report that has no change which can't be judged.
pub async fn other_groups(lab: &Lab, files: &[&str]) -> Result<Vec<Value>> {
    let report = lab.cli(&[&["diff", "-o", "json", "-n", lab.namespace()], files].concat()).await?.json()?;
    ensure!(report["unjudged"] == json!([]), "{:#}", report["unjudged"]);
    report["otherGroups"].as_array().cloned().context("the report has no groups")
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The name of the Cluster that an object is labelled with.
pub fn cluster_of(object: &Value) -> &str {
    text(object, "/metadata/labels/cluster.x-k8s.io~1cluster-name")
}
