//! Which keys of a live object came from its manifest, beyond those in kubectl's note of its last apply.

use serde_json::{Map, Value as Json};

use crate::json;

/// Where [`note_authors`] leaves them, since an object is kept without its `managedFields`.
const AUTHORED: &str = "metadata.authoredFields";

/// What can bear on a Node's keys.
const KEYED: [&str; 11] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.template.metadata",
    "spec.template.spec.taints",
    "spec.machineTemplate.metadata",
    "spec.machineTemplate.spec.taints",
    "spec.topology.controlPlane.metadata",
    "spec.topology.controlPlane.taints",
    "spec.topology.workers",
    "spec.paused",
    "spec.taints",
];

/// For an object as the API server lists it.
pub fn note_authors(object: &mut Json) {
    let entries = || json::items(&object["metadata"]["managedFields"]);
    if !entries().any(writes_manifests) {
        return;
    }
    let mut held = Json::Object(Map::new());
    for entry in entries().filter(|entry| writes_manifests(entry) && !is_accounted_for(entry)) {
        json_patch::merge(&mut held, &outline(&entry["fieldsV1"]));
    }
    json::put(object, AUTHORED, held);
}

/// Whoever applies the object or made it. `kubectl label` does neither.
fn writes_manifests(entry: &Json) -> bool {
    let made_it = entry["fieldsV1"]["f:spec"].get(".").is_some();
    made_it || entry["operation"] == "Apply" || entry["manager"] == "helm"
}

/// Core's managers write from no manifest of the user's, and a plain `kubectl apply` keeps a note of its own.
fn is_accounted_for(entry: &Json) -> bool {
    entry["manager"]
        .as_str()
        .is_some_and(|name| name.starts_with("capi-") || name == "kubectl-client-side-apply")
}

/// kubectl's note may then be from before another tool took over.
pub fn has_author_of_spec(object: &Json) -> bool {
    json::at(object, AUTHORED).get("spec").is_some()
}

/// The fields as maps, with `true` for each value or list.
fn outline(fields: &Json) -> Json {
    let Some(fields) = fields.as_object() else { return Json::Null };
    let is_map = !fields.is_empty() && fields.keys().all(|key| key == "." || key.starts_with("f:"));
    if !is_map {
        return true.into();
    }
    let named =
        fields.iter().filter_map(|(key, below)| Some((key.strip_prefix("f:")?.to_owned(), outline(below))));
    named.collect::<Map<_, _>>().into()
}

/// Takes out of `merged` what came from a manifest, and `file` lacks.
pub fn drop_authored(merged: &mut Json, file: &Json, is_noted: bool) {
    let mut all = match json::at(merged, AUTHORED) {
        // Nothing says where any key is from, as after a restore, so any may be the manifest's.
        Json::Null if !is_noted => merged.clone(),
        noted => noted.clone(),
    };
    let mut held = json::split_off(&mut all, &KEYED);
    // A file with no spec is a patch of the metadata.
    if file["spec"].is_null() {
        json::take(&mut held, "spec");
    }
    drop_lacking(merged, &held, file);
}

fn drop_lacking(merged: &mut Json, held: &Json, file: &Json) {
    let Some((fields, held)) = merged.as_object_mut().zip(held.as_object()) else { return };
    for (key, held) in held {
        match fields.get_mut(key) {
            Some(below) if held.is_object() => drop_lacking(below, held, &file[key]),
            _ if file.get(key).is_none() => drop(fields.remove(key)),
            _ => {}
        }
    }
}
