//! Changes that may replace Machines by a road that the manifests don't show.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::report::Unjudged;
use crate::input::{Kind, Object, Objects};

/// What a control plane or a MachinePool changes in place.
const IN_PLACE: [&str; 4] =
    ["/replicas", "/machineTemplate/metadata", "/template/metadata", "/providerIDList"];

pub fn between(old: &Objects, new: &Objects) -> Vec<Unjudged> {
    let mut class_templates = BTreeSet::new();
    for class in old.of_kind(Kind::ClusterClass).chain(new.of_kind(Kind::ClusterClass)) {
        references(&class.json["spec"], &mut class_templates);
    }
    let unjudged = |new: &Object| {
        let old = old.get(&new.id)?;
        let differs_at = |pointer, except| trimmed(old, pointer, except) != trimmed(new, pointer, except);
        let reason = match new.kind {
            Kind::Cluster if differs_at("/spec/topology", &[][..]) => {
                "spec.topology changed, and its ClusterClass decides what that does to Machines"
            }
            Kind::ClusterClass if differs_at("/spec", &[]) => {
                "its spec changed, which may replace Machines in every Cluster of that class"
            }
            Kind::Template
                if class_templates.contains(&(&*new.id.kind, &*new.id.name)) && differs_at("/spec", &[]) =>
            {
                "a ClusterClass uses it, so the change may replace Machines in every Cluster of that class"
            }
            Kind::ControlPlane | Kind::MachinePool if differs_at("/spec", &IN_PLACE) => {
                "its spec changed, and its provider decides whether that replaces Machines"
            }
            _ => return None,
        };
        Some(Unjudged::new(&new.id, reason))
    };
    new.iter().filter_map(unjudged).collect()
}

/// The kind and name of everything under `value` that looks like a reference.
fn references<'a>(value: &'a Json, found: &mut BTreeSet<(&'a str, &'a str)>) {
    found.extend(value["kind"].as_str().zip(value["name"].as_str()));
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    for child in fields.chain(value.as_array().into_iter().flatten()) {
        references(child, found);
    }
}

/// The part of an object at `pointer`, less the parts under it in `except`.
pub fn trimmed(object: &Object, pointer: &str, except: &[&str]) -> Json {
    let mut part = object.json.pointer(pointer).cloned().unwrap_or_default();
    for pointer in except {
        part.pointer_mut(pointer).map(Json::take);
    }
    drop_empty(&mut part);
    part
}

/// Charts write `null`, `{}`, `[]` or nothing for the same thing.
pub fn drop_empty(value: &mut Json) {
    let empty = match value {
        Json::Object(fields) => {
            fields.values_mut().for_each(drop_empty);
            fields.retain(|_, field| !field.is_null());
            fields.is_empty()
        }
        Json::Array(items) => {
            items.iter_mut().for_each(drop_empty);
            items.is_empty()
        }
        _ => false,
    };
    if empty {
        *value = Json::Null;
    }
}
