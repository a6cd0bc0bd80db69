//! A policy as YAML, in which every key and value stays text for any reader.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use capi_label_sync_api::policy::{NodeLabelPolicy, ValueFrom};
use capi_label_sync_api::{Effect, GroupKind, LabelKey, Namespace, Operator};
use capi_label_sync_plan::adoption::Proposal;
use kube::Resource;
use serde::{Serialize, Serializer};
use serde_saphyr::DoubleQuoted;

use super::text::on_one_line;

/// A key or a name. Alone, `no`, `1e3` and `2024-01-01` are no text to kubectl.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Word<'a>(&'a str);

impl Serialize for Word<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_literal = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"]
            .iter()
            .any(|literal| self.0.eq_ignore_ascii_case(literal));
        if is_literal || !self.0.starts_with(|c: char| c.is_ascii_alphabetic()) {
            DoubleQuoted(self.0).serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

type Map<'a> = BTreeMap<Word<'a>, DoubleQuoted<&'a str>>;

fn map<V>(entries: &BTreeMap<LabelKey, V>, text: fn(&V) -> &str) -> Map<'_> {
    entries.iter().map(|(key, value)| (Word(key.as_str()), DoubleQuoted(text(value)))).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    spec: Spec<'a>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    name: Word<'a>,
    namespace: Word<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    group_kinds: &'a [GroupKind],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    group_names: Vec<Word<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_selector: Option<Selector<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group_selector: Option<Selector<'a>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    labels: Map<'a>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels_from: BTreeMap<Word<'a>, ValueFrom>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    allow_cloud_labels: bool,
    #[serde(skip_serializing_if = "Map::is_empty")]
    annotations: Map<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    taints: Vec<Taint<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Selector<'a> {
    #[serde(skip_serializing_if = "Map::is_empty")]
    match_labels: Map<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Requirement<'a>>,
}

#[derive(Serialize)]
struct Requirement<'a> {
    key: Word<'a>,
    operator: Operator,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<DoubleQuoted<&'a str>>,
}

#[derive(Serialize)]
struct Taint<'a> {
    key: Word<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<DoubleQuoted<&'a str>>,
    effect: Effect,
}

fn selector(selector: &capi_label_sync_api::Selector) -> Option<Selector<'_>> {
    let requirements = selector.match_expressions.iter().map(|it| Requirement {
        key: Word(it.key.as_str()),
        operator: it.operator,
        values: it.values.iter().map(|value| DoubleQuoted(value.as_str())).collect(),
    });
    (!selector.is_empty()).then(|| Selector {
        match_labels: map(&selector.match_labels, |value| value.as_str()),
        match_expressions: requirements.collect(),
    })
}

fn taint(taint: &capi_label_sync_api::Taint) -> Taint<'_> {
    let value = taint.value.as_str();
    Taint {
        key: Word(taint.key.as_str()),
        value: (!value.is_empty()).then_some(DoubleQuoted(value)),
        effect: taint.effect,
    }
}

pub(super) fn yaml(namespace: &Namespace, Proposal { name, spec, .. }: &Proposal) -> Result<String> {
    let manifest = Manifest {
        api_version: &NodeLabelPolicy::api_version(&()),
        kind: &NodeLabelPolicy::kind(&()),
        metadata: Metadata { name: Word(name.as_str()), namespace: Word(namespace.as_str()) },
        spec: Spec {
            group_kinds: &spec.group_kinds,
            group_names: spec.group_names.iter().map(|name| Word(name.as_str())).collect(),
            cluster_selector: selector(&spec.cluster_selector),
            group_selector: selector(&spec.group_selector),
            labels: map(&spec.labels, |value| value.as_str()),
            labels_from: spec.labels_from.iter().map(|(key, from)| (Word(key.as_str()), *from)).collect(),
            allow_cloud_labels: spec.allow_cloud_labels,
            annotations: map(&spec.annotations, String::as_str),
            taints: spec.taints.iter().map(taint).collect(),
        },
    };
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(&manifest, options)
        .with_context(|| format!("can't write policy {namespace}/{name} as YAML"))?;
    // Only an annotation's value can have a character that this changes, and it is in double quotes.
    Ok(yaml.lines().map(|line| on_one_line(line) + "\n").collect())
}

#[cfg(test)]
mod tests {
    use capi_label_sync_api::policy::PolicySpec;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn keys_and_values_stay_text() {
        let words =
            ["true", "1", "no", "y", "On", "null", "1e3", "0x1f", "0o7", "1_000", "1.10", "2024-01-01"];
        let labels: BTreeMap<_, _> = words.iter().map(|word| (*word, *word)).chain([("empty", "")]).collect();
        let text = "a: b\n---\n# c\n\u{1b}[2J\u{85}\u{2028}\u{202e}\u{ffff} \"é\" \\ \n";
        let spec: PolicySpec = serde_json::from_value(json!({
            "groupSelector": {"matchLabels": labels, "matchExpressions": [{"key": "no", "operator": "DoesNotExist"}]},
            "groupNames": words,
            "labels": labels,
            "labelsFrom": {"off": "FailureDomain"},
            "allowCloudLabels": true,
            "annotations": {"text": text, "long": "word ".repeat(100), "tilde": "~"},
            "taints": [{"key": "0o7", "value": "1", "effect": "NoExecute"}, {"key": "a", "effect": "NoSchedule"}],
        }))
        .unwrap();
        let proposal = Proposal {
            name: "p".into(),
            spec,
            is_loose: false,
            is_global: false,
            unfamiliar: BTreeMap::new(),
        };
        let yaml = yaml(&"123".into(), &proposal).unwrap();

        for word in words {
            assert!(yaml.contains(&format!(" \"{word}\": \"{word}\"\n")), "{word} in {yaml}");
        }
        assert!(!yaml.contains(['\u{1b}', '\u{85}', '\u{2028}', '\u{202e}', '\u{ffff}']), "{yaml}");
        let read: Value = serde_saphyr::from_str(&yaml).unwrap();
        assert_eq!(read["metadata"]["namespace"], "123");
        assert_eq!(serde_json::from_value::<PolicySpec>(read["spec"].clone()).unwrap(), proposal.spec);
    }
}
