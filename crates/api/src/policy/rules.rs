//! The CEL rules that span several fields of a policy.

use serde_json::{Value, json};

const NEEDS_SELECTOR: &str =
    "a NoExecute taint evicts pods, so groupNames, clusterSelector or groupSelector must not be empty";

pub(super) fn across_fields() -> Vec<Value> {
    vec![
        needs_selector("taints"),
        needs_selector("restartTaints"),
        needs_selector("initialTaints"),
        no_label_in_both("labelsFrom", "labels"),
        no_label_in_both("initialLabels", "labels"),
        no_label_in_both("initialLabels", "labelsFrom"),
        no_taint_in_both("initialTaints", "taints"),
        no_taint_in_both("absentTaints", "taints"),
        no_taint_in_both("absentTaints", "initialTaints"),
        no_taint_in_both("absentTaints", "restartTaints"),
    ]
}

fn needs_selector(field: &str) -> Value {
    let narrows = |selector: &str| {
        ["matchLabels", "matchExpressions"]
            .map(|part| format!("(has(self.{selector}.{part}) && size(self.{selector}.{part}) > 0)"))
            .join(" || ")
    };
    let rule = format!(
        "!has(self.{field}) || self.{field}.all(t, t.effect != 'NoExecute') \
         || (has(self.groupNames) && size(self.groupNames) > 0) \
         || (has(self.clusterSelector) && ({})) || (has(self.groupSelector) && ({}))",
        narrows("clusterSelector"),
        narrows("groupSelector")
    );
    json!({"rule": rule, "message": NEEDS_SELECTOR, "fieldPath": format!(".{field}")})
}

fn no_label_in_both(field: &str, other: &str) -> Value {
    not_in_both(field, other, "key", &format!("self.{field}.all(k, !(k in self.{other}))"))
}

fn no_taint_in_both(field: &str, other: &str) -> Value {
    let apart = format!("self.{field}.all(a, self.{other}.all(b, a.key != b.key || a.effect != b.effect))");
    not_in_both(field, other, "taint", &apart)
}

fn not_in_both(field: &str, other: &str, what: &str, apart: &str) -> Value {
    json!({
        "rule": format!("!has(self.{field}) || !has(self.{other}) || {apart}"),
        "message": format!("a {what} is under both {field} and {other}: keep it under one of them"),
        "fieldPath": format!(".{field}"),
    })
}
