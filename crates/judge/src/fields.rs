//! The fields in which two JSON trees differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use crate::{json, report::FieldChange, secrecy, sides::Sides};

/// More say nothing new, and a long path is repeated for each.
const MAX_LISTED: usize = 1000;
const MAX_PATH: usize = 1000;
const HIDDEN: &str = "(hidden)";

/// For Cluster API's own settings. A list is one value.
pub fn settings(trees: Sides<&Json>) -> Vec<FieldChange> {
    Walk::run(trees, false)
}

/// For what a provider reads. Lists are compared item by item, and a value that may be a credential is hidden.
pub fn contents(trees: Sides<&Json>) -> Vec<FieldChange> {
    Walk::run(trees, true)
}

/// Marks changes as another object's than the entry's own.
pub fn of_object(object: &str, mut changes: Vec<FieldChange>) -> Vec<FieldChange> {
    for change in &mut changes {
        change.object = Some(object.to_owned());
    }
    changes
}

pub fn hide(change: &mut FieldChange) {
    for value in [&mut change.old, &mut change.new].into_iter().flatten() {
        HIDDEN.clone_into(value);
    }
}

/// The keys whose values differ, in order, each with its old and new value.
pub fn changed_keys<K: Ord, V: PartialEq>(
    maps: Sides<&BTreeMap<K, V>>,
) -> impl Iterator<Item = (&K, Sides<Option<&V>>)> {
    let keys: BTreeSet<_> = maps.into_iter().flat_map(BTreeMap::keys).collect();
    keys.into_iter().map(move |key| (key, maps.map(|map| map.get(key)))).filter(|(_, values)| values.differ())
}

struct Walk {
    is_guarded: bool,
    found: Vec<FieldChange>,
}

impl Walk {
    fn run(trees: Sides<&Json>, is_guarded: bool) -> Vec<FieldChange> {
        let mut walk = Self { is_guarded, found: Vec::new() };
        // The top is a map whether or not it has anything in it.
        walk.members("", trees);
        walk.found.sort_by(|a, b| a.field.cmp(&b.field));
        if walk.found.len() > MAX_LISTED {
            walk.found.truncate(MAX_LISTED);
            walk.found.push(FieldChange::new("(more fields)", Some("..."), Some("...")));
        }
        walk.found
    }

    fn compare(&mut self, path: &str, values: Sides<&Json>) {
        if !values.differ() || self.found.len() > MAX_LISTED {
            return;
        }
        let all = |is: fn(&Json) -> bool| values.into_iter().all(|value| value.is_null() || is(value));
        let before = self.found.len();
        if path.len() < MAX_PATH && all(Json::is_object) {
            self.members(path, values);
        } else if path.len() < MAX_PATH && self.is_guarded && all(is_list_of_maps) {
            self.items(path, values);
        }
        // Either it has no parts, or they differ only in their order or in being there at all.
        if self.found.len() == before {
            self.note(path, values);
        }
    }

    fn members(&mut self, path: &str, maps: Sides<&Json>) {
        let has_free_keys = [".labels", ".annotations"].iter().any(|end| path.ends_with(end));
        let keys: BTreeSet<_> =
            maps.into_iter().filter_map(Json::as_object).flat_map(|it| it.keys()).collect();
        for key in keys {
            let path = match path {
                "" => key.clone(),
                _ if has_free_keys => format!("{path}[{key}]"),
                _ => format!("{path}.{key}"),
            };
            self.compare(&path, maps.map(|map| &map[key]));
        }
    }

    fn items(&mut self, path: &str, lists: Sides<&Json>) {
        let by_name = ["name", "path"].into_iter().find_map(|key| lists.map(|list| named(list, key)).both());
        let items = by_name.unwrap_or_else(|| {
            lists.map(|list| json::items(list).enumerate().map(|(i, item)| (i.to_string(), item)).collect())
        });
        for (name, pair) in changed_keys(items.as_ref()) {
            let pair = pair.map(|item| item.copied().unwrap_or(&Json::Null));
            let path = format!("{path}[{name}]");
            if pair.into_iter().all(|item| item.is_null() || is_argument(item)) {
                self.compare(&path, pair.map(|argument| &argument["value"]));
            } else {
                self.compare(&path, pair);
            }
        }
    }

    fn note(&mut self, path: &str, values: Sides<&Json>) {
        let shown = values.map(|value| (!value.is_null()).then(|| json::shown(value)));
        let is_harmless = |value: &Json| {
            let is_text = !(value.is_boolean() || json::is_empty(value));
            !is_text || (!secrecy::is_telling(path) && secrecy::is_setting(&json::shown(value)))
        };
        let mut change =
            FieldChange::new(&path[..path.floor_char_boundary(2 * MAX_PATH)], shown.old, shown.new);
        if self.is_guarded && !path.contains("metadata.labels[") && !values.into_iter().all(is_harmless) {
            hide(&mut change);
        }
        self.found.push(change);
    }
}

fn is_list_of_maps(json: &Json) -> bool {
    json.as_array().is_some_and(|items| items.iter().all(Json::is_object))
}

fn is_argument(item: &Json) -> bool {
    item.as_object().is_some_and(|it| it.len() == 2 && it.contains_key("name") && it.contains_key("value"))
}

/// The items by one of their members, if each has its own.
fn named<'a>(list: &'a Json, key: &str) -> Option<BTreeMap<String, &'a Json>> {
    let mut named = BTreeMap::new();
    for item in json::items(list) {
        if named.insert(item[key].as_str()?.to_owned(), item).is_some() {
            return None;
        }
    }
    Some(named)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(old: &Json, new: &Json) -> Vec<String> {
        let line = |it: FieldChange| {
            format!("{}: {} > {}", it.field, it.old.unwrap_or_default(), it.new.unwrap_or_default())
        };
        contents(Sides { old: &json!({"f": old}), new: &json!({"f": new}) }).into_iter().map(line).collect()
    }

    #[test]
    fn a_difference_is_named_as_closely_as_it_can_be() {
        let arg = |name, value| json!({"name": name, "value": value});
        for (old, new, expected) in [
            (json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}), "f.b: 2 > 3"),
            (json!(null), json!({}), "f:  > {}"),
            (json!(null), json!([]), "f:  > []"),
            (json!(["a"]), json!(["b"]), r#"f: ["a"] > ["b"]"#),
            (json!([arg("b", "1")]), json!([arg("a", "0"), arg("b", "1")]), "f[a]:  > 0"),
            (json!([{"size": 1}]), json!([{"size": 2}]), "f[0].size: 1 > 2"),
            (json!({"labels": {"a.b/c": "1"}}), json!({"labels": {"a.b/c": "2"}}), "f.labels[a.b/c]: 1 > 2"),
        ] {
            assert_eq!(lines(&old, &new), [expected]);
        }
        assert_eq!(
            lines(&json!([arg("a", ""), arg("b", "")]), &json!([arg("b", ""), arg("a", "")])).len(),
            1
        );
    }

    #[test]
    fn a_value_that_may_be_a_credential_is_hidden() {
        for new in [
            json!({"files": [{"path": "/a", "content": "hunter2"}]}),
            json!({"preKubeadmCommands": ["login hunter2"]}),
            json!({"clientSecret": "hunter2"}),
            json!({"proxy": "http://me:hunter2@proxy"}),
            json!({"note": "a\nhunter2"}),
            json!({"flags": "--password=hunter2"}),
            json!({"extraEnvs": [{"name": "A", "value": "hunter2"}]}),
        ] {
            let listed = lines(&json!({}), &new).concat();
            assert!(listed.contains(HIDDEN) && !listed.contains("hunter2"), "{listed}");
        }
    }
}
