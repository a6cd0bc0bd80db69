//! What `kubectl apply` would make of an object in the cluster.

use serde_json::{Map, Value as Json};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What kubectl noted of the last apply. Helm and server-side apply note nothing.
pub fn last_applied(live: &Json) -> Option<Json> {
    serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()
}

/// A custom resource gets a three-way JSON merge: maps merge, lists are replaced, and a field that the
/// file leaves out goes only if the last apply had it.
pub fn apply(live: Json, file: &Json) -> Json {
    let last = last_applied(&live).unwrap_or_default();
    apply_after(live, &last, file)
}

/// The same merge, for a caller who knows what was applied last.
pub fn apply_after(mut live: Json, last: &Json, file: &Json) -> Json {
    merge(&mut live, last, file);
    live
}

fn merge(live: &mut Json, last: &Json, file: &Json) {
    let Json::Object(wanted) = file else { return live.clone_from(file) };
    if !live.is_object() {
        *live = Map::new().into();
    }
    let Json::Object(fields) = live else { return };
    fields.retain(|key, _| wanted.contains_key(key) || last.get(key).is_none());
    for (key, value) in wanted {
        if !value.is_null() {
            merge(fields.entry(key).or_insert(Json::Null), &last[key], value);
        } else if last.get(key) != Some(&Json::Null) {
            fields.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_goes_only_if_the_last_apply_had_it_or_the_file_nulls_it() {
        let live = json!({"m": {"ours": 1, "theirs": 2}, "list": [1, 2]});
        for (last, file, merged) in [
            (json!(null), json!({"m": {}}), live.clone()),
            (json!({"m": {"ours": 1}}), json!({"m": {}}), json!({"m": {"theirs": 2}, "list": [1, 2]})),
            (json!({"m": {"ours": 1}}), json!({"list": [3]}), json!({"list": [3]})),
            (json!(null), json!({"m": null, "new": {"a": null}}), json!({"list": [1, 2], "new": {}})),
            (json!({"m": null}), json!({"m": null}), live.clone()),
        ] {
            let mut result = live.clone();
            merge(&mut result, &last, &file);
            assert_eq!(result, merged, "{last} to {file}");
        }
    }
}
