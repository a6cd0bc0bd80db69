//! A topology's variables: their defaults, and finding a value by its path.

use std::{collections::BTreeMap, rc::Rc};

use capi_label_sync_yaml::footprint;
use serde_json::Value as Json;

pub type Variables = BTreeMap<String, Rc<Json>>;

/// The value at a path such as `disks[0].size`.
pub fn lookup<'a>(variables: &'a Variables, path: &str) -> Option<&'a Json> {
    let mut found: Option<&Json> = None;
    for step in path.split('.') {
        let (name, index) = step.strip_suffix(']').and_then(|it| it.split_once('[')).unwrap_or((step, ""));
        let named = match found {
            None => variables.get(name)?,
            Some(parent) => parent.get(name)?,
        };
        found = Some(if index.is_empty() { named } else { named.get(index.parse::<usize>().ok()?)? });
    }
    found
}

/// Fills in a schema's defaults at every depth, as an API server does. Each is taken from `room`, in bytes.
pub fn fill_defaults(schema: &Json, value: &mut Json, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(1)?;
    if value.is_null() {
        *room = room.checked_sub(footprint(&schema["default"]))?;
        value.clone_from(&schema["default"]);
    }
    match value {
        Json::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                *room = room.checked_sub(1)?;
                if !property["default"].is_null() && !fields.contains_key(name) {
                    *room = room.checked_sub(NEW_FIELD + name.len())?;
                    fields.insert(name.clone(), Json::Null);
                }
            }
            fields.iter_mut().try_for_each(|(name, field)| {
                fill_defaults(
                    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]),
                    field,
                    room,
                )
            })
        }
        Json::Array(items) => {
            items.iter_mut().try_for_each(|item| fill_defaults(&schema["items"], item, room))
        }
        _ => Some(()),
    }
}

/// The most that one more field adds to a map.
const NEW_FIELD: usize = 700;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_fills_what_is_missing_in_a_value_that_is_there() {
        let disk = json!({"properties": {"gb": {"default": 20}}});
        let schema = json!({
            "default": {},
            "properties": {"root": disk, "extra": {"items": disk}, "named": {"additionalProperties": disk}, "on": {"default": true}},
        });
        for (mut value, filled) in [
            (json!(null), json!({"on": true})),
            (json!({"on": false, "root": {}}), json!({"on": false, "root": {"gb": 20}})),
            (json!({"extra": [{}, {"gb": 1}]}), json!({"on": true, "extra": [{"gb": 20}, {"gb": 1}]})),
            (json!({"named": {"a": {}}}), json!({"on": true, "named": {"a": {"gb": 20}}})),
        ] {
            assert_eq!(fill_defaults(&schema, &mut value, &mut 9999), Some(()));
            assert_eq!(value, filled);
        }
        assert_eq!(fill_defaults(&schema, &mut json!({"extra": vec![json!({}); 99]}), &mut 9999), None);
    }

    #[test]
    fn a_path_has_names_and_indexes() {
        let variables = Variables::from([("a".to_owned(), Rc::new(json!([{"b": [1, 2]}])))]);
        assert_eq!(lookup(&variables, "a[0].b[1]"), Some(&json!(2)));
        for missing in ["", "b", "a[1]", "a[x]", "a.b", "a[0].b[-1]"] {
            assert_eq!(lookup(&variables, missing), None, "{missing}");
        }
    }
}
