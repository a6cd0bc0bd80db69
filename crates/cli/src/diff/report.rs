//! What `diff` found. The JSON form is documented in `docs/rollouts.md`: add to it, never change it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::input::Id;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub verdict: Verdict,
    pub machine_deployments: Vec<GroupReport>,
    pub unjudged: Vec<Unjudged>,
    pub warnings: Vec<Warning>,
}

/// From the least to the most serious.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Unchanged,
    OnlyInCluster,
    InPlace,
    Added,
    Removed,
    CannotJudge,
    Rollout,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupReport {
    pub namespace: String,
    pub name: String,
    pub verdict: Verdict,
    pub old_hash: Option<String>,
    pub new_hash: Option<String>,
    pub rollout_fields: Vec<FieldChange>,
    pub in_place_fields: Vec<FieldChange>,
    pub node_labels: Vec<LabelChange>,
    pub in_place_alternative: Option<Alternative>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct FieldChange {
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct LabelChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Of the new value, or of the old one if the label goes.
    pub source: String,
}

/// How to get the labels of a changed `node-labels` argument without the rollout.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    /// The bootstrap template to go on using.
    pub keep_template: String,
    pub kubelet_labels: Vec<LabelChange>,
    pub command: Option<String>,
    /// A NodeLabelPolicy in YAML, where the command isn't enough.
    pub policy: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
    /// For an autoscaler hint that is wrong.
    #[serde(flatten)]
    pub hint: Option<RightHint>,
}

#[derive(Debug, Clone, Serialize)]
pub struct RightHint {
    pub annotation: String,
    pub value: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WarningCode {
    LabelOutOfScope,
    LabelRefused,
    LabelConflict,
    LabelAdvice,
    ClusterUnknown,
    RolloutHeld,
    RolloutScheduled,
    TemplateEdited,
    FieldKept,
    TopologyOwned,
    Unreadable,
}

#[derive(Debug, Serialize)]
pub struct Unjudged {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub reason: String,
}

impl Report {
    pub fn new(
        machine_deployments: Vec<GroupReport>,
        unjudged: Vec<Unjudged>,
        warnings: Vec<Warning>,
    ) -> Self {
        let verdicts = machine_deployments.iter().map(|group| match group.verdict {
            Verdict::OnlyInCluster => Verdict::Unchanged,
            verdict => verdict,
        });
        let verdict = verdicts.chain(unjudged.first().map(|_| Verdict::CannotJudge)).max();
        Self { verdict: verdict.unwrap_or(Verdict::Unchanged), machine_deployments, unjudged, warnings }
    }
}

impl GroupReport {
    pub fn new(id: &Id, verdict: Verdict) -> Self {
        Self {
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            verdict,
            old_hash: None,
            new_hash: None,
            rollout_fields: Vec::new(),
            in_place_fields: Vec::new(),
            node_labels: Vec::new(),
            in_place_alternative: None,
            warnings: Vec::new(),
        }
    }

    pub fn warn(&mut self, code: WarningCode, message: impl Into<String>) {
        self.warnings.push(Warning { code, message: message.into(), hint: None });
    }
}

impl FieldChange {
    pub fn new(field: &str, old: Option<impl ToString>, new: Option<impl ToString>) -> Self {
        Self { field: field.to_owned(), old: old.map(|it| it.to_string()), new: new.map(|it| it.to_string()) }
    }
}

impl Unjudged {
    pub fn new(id: &Id, reason: impl Into<String>) -> Self {
        Self {
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            reason: reason.into(),
        }
    }
}

/// The keys whose values differ, in order, each with its old and new value.
pub fn changes<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key, old.get(key), new.get(key))).filter(|(_, old, new)| old != new)
}
