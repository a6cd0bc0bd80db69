//! Reading and reshaping JSON by dotted paths, whatever shape the input turns out to have.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use crate::sides::Sides;

pub fn at<'a>(json: &'a Json, path: &str) -> &'a Json {
    path.split('.').fold(json, |parent, key| &parent[key])
}

pub fn at_mut<'a>(json: &'a mut Json, path: &str) -> Option<&'a mut Json> {
    path.split('.').try_fold(json, |parent, key| parent.get_mut(key))
}

pub fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

/// The values of a map, or the items of a list.
pub fn children(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_object().into_iter().flat_map(Map::values).chain(items(json))
}

pub fn items_mut<'a>(json: &'a mut Json, path: &str) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    at_mut(json, path).and_then(Json::as_array_mut).into_iter().flatten()
}

/// Removes a field, and the maps that this leaves empty.
pub fn take(json: &mut Json, path: &str) -> Json {
    let Json::Object(fields) = json else { return Json::Null };
    let Some((key, rest)) = path.split_once('.') else { return fields.remove(path).unwrap_or_default() };
    let Some(child) = fields.get_mut(key) else { return Json::Null };
    let taken = take(child, rest);
    if child.as_object().is_some_and(Map::is_empty) {
        fields.remove(key);
    }
    taken
}

/// Sets a field, making the maps above it. `null` sets nothing.
pub fn put(json: &mut Json, path: &str, value: impl Into<Json>) {
    let value = value.into();
    if value.is_null() {
        return;
    }
    let place = path.split('.').fold(json, |parent, key| {
        if !parent.is_object() {
            *parent = Map::new().into();
        }
        &mut parent[key]
    });
    *place = value;
}

pub fn put_default(json: &mut Json, path: &str, value: impl Into<Json>) {
    if at(json, path).is_null() {
        put(json, path, value);
    }
}

/// Removes a field that has this value.
pub fn drop_default(json: &mut Json, path: &str, default: &str) {
    if shown(at(json, path)) == default {
        take(json, path);
    }
}

/// Removes a field from both trees if one lacks it, where a controller fills it in or keeps it.
pub fn drop_unless_in_both(trees: &mut Sides<Json>, path: &str) {
    if trees.as_ref().into_iter().any(|tree| at(tree, path).is_null()) {
        trees.as_mut().map(|tree| take(tree, path));
    }
}

/// Moves these fields into a tree of their own.
pub fn split_off(json: &mut Json, paths: &[&str]) -> Json {
    let mut part = Json::Null;
    for path in paths {
        put(&mut part, path, take(json, path));
    }
    part
}

/// Moves each field from where `v1beta1` has it to where `v1beta2` does, unless there is one already.
pub fn respell(json: &mut Json, moves: &[(&str, &str)]) {
    for (from, to) in moves {
        let mut value = take(json, from);
        let duration = value.as_str().and_then(|text| text.parse::<jiff::SignedDuration>().ok());
        if let Some(duration) = duration.filter(|_| to.ends_with("Seconds")) {
            value = duration.as_secs().into();
        }
        put_default(json, to, value);
    }
}

/// Spells JSON as an API server stores it: with no `null` in a map, and `1.0` as `1`.
pub fn tidy(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(tidy);
        }
        Json::Array(items) => items.iter_mut().for_each(tidy),
        Json::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().and_then(|float| float.to_string().parse::<i64>().ok()) {
                *json = whole.into();
            }
        }
        _ => {}
    }
}

/// Drops fields that are `{}` or `[]`, where those mean the same as none.
pub fn drop_empty(json: &mut Json) {
    drop_fields(json, &|_, value| is_empty(value));
}

/// Drops the fields that `unwanted` picks by key and value, the innermost first.
pub fn drop_fields(json: &mut Json, unwanted: &impl Fn(&str, &Json) -> bool) {
    match json {
        Json::Object(fields) => fields.retain(|key, value| {
            drop_fields(value, unwanted);
            !unwanted(key, value)
        }),
        Json::Array(items) => items.iter_mut().for_each(|item| drop_fields(item, unwanted)),
        _ => {}
    }
}

pub fn is_empty(json: &Json) -> bool {
    match json {
        Json::Object(fields) => fields.is_empty(),
        Json::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

pub fn shown(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

/// The error names the field. It leaves out a text of the wrong type, which may be a credential.
pub fn decode<T: DeserializeOwned>(json: &Json) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let message = error.to_string();
        let parts = message.split_once("string \"").zip(message.rsplit_once("\", expected"));
        parts.map_or_else(
            || message.clone(),
            |((before, _), (_, after))| format!("{before}text, expected{after}"),
        )
    })
}

/// Core's webhooks do this to a Kubernetes version before anything is stored.
pub fn with_leading_v(version: &str) -> String {
    if version.is_empty() || version.starts_with('v') { version.to_owned() } else { format!("v{version}") }
}

pub fn add_leading_v(json: &mut Json, path: &str) {
    if let Some(Json::String(version)) = at_mut(json, path) {
        *version = with_leading_v(version);
    }
}
