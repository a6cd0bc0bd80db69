//! The keys that a Node last had as they were wanted. They tell an edit of a source from drift.

use std::collections::BTreeMap;

use capi_label_sync_api::report::{ReportStatus, SourceKind};
use capi_label_sync_api::{LabelKey, Taint};

use crate::{Attribution, Issue, NodeKey, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub value: String,
    pub source: Source,
}

pub(super) type Holdings = BTreeMap<NodeKey, Holding>;

/// The value that each label, annotation and taint should have on the Node.
pub(super) fn wanted(view: Attribution<'_>) -> impl Iterator<Item = (NodeKey, &str)> {
    let offers = view.offers();
    let labels = (view.plan.labels.iter())
        .filter_map(|(key, verdict)| Some((NodeKey::Label(key.clone()), verdict.value.as_ref()?.as_str())));
    let annotations = offers
        .annotations
        .iter()
        .map(|(key, offer)| (NodeKey::Annotation(key.clone()), offer.value.as_str()));
    let taints = offers.taints.iter().map(|(id, offer)| (NodeKey::Taint(id.clone()), offer.value.as_str()));
    labels.chain(annotations).chain(taints)
}

/// A report has no annotation's value, so one that the Node lacks is taken to be unedited.
fn was_wanted(report: &ReportStatus, key: &NodeKey, value: &str, view: Attribution<'_>) -> bool {
    match key {
        NodeKey::Label(key) => report.labels.iter().any(|it| it.key == *key && it.value.as_str() == value),
        NodeKey::Annotation(name) => report.annotations.contains(name) && key.on(view.node).is_none(),
        NodeKey::InitialLabel(_) | NodeKey::InitialTaint(_) | NodeKey::AbsentTaint(_) => false,
        NodeKey::Taint(id) | NodeKey::RestartTaint(id) => {
            let Ok(value) = value.parse() else { return false };
            let taint = Taint { key: id.key.clone(), value, effect: id.effect };
            report.taints.contains(&taint.to_string())
        }
    }
}

/// Whether the member doesn't get this label as the rest of its group does.
fn is_exception(view: Attribution<'_>, key: &LabelKey) -> bool {
    let says_so = |issue: &Issue| {
        matches!(issue, Issue::Held(_) | Issue::Kept { .. } | Issue::Refused { .. } | Issue::Ignored { .. })
            && issue.key() == Some(key.as_str())
    };
    view.offers().from_failure_domain.contains_key(key) || view.plan.outcome.issues.iter().any(says_so)
}

/// For a Node that was there before the controller started. `synced` is the report that it found, if that
/// had every Node in sync. Core may have changed the Node's labels since, so the report counts for more.
pub(super) fn inherited(view: Attribution<'_>, synced: Option<&ReportStatus>) -> Holdings {
    let mut holdings = Holdings::new();
    for (key, value) in wanted(view) {
        let source = view.source(&key);
        let is_the_groups =
            source != Source::Machine && matches!(&key, NodeKey::Label(label) if !is_exception(view, label));
        let was_had = match synced {
            Some(report) if was_wanted(report, &key, value, view) => true,
            Some(_) if is_the_groups => false,
            _ => key.on(view.node) == Some(value),
        };
        if was_had {
            holdings.insert(key, Holding { value: value.to_owned(), source });
        }
    }
    for label in synced.into_iter().flat_map(|report| &report.labels) {
        let is_templates = label.source == SourceKind::Template;
        let was_on_machine = view.record.labels.get(&label.key).is_some_and(|it| it.claimed || it.leaving);
        if (is_templates || was_on_machine) && !is_exception(view, &label.key) {
            let key = NodeKey::Label(label.key.clone());
            let source = if is_templates { Source::Template } else { view.source(&key) };
            holdings.entry(key).or_insert(Holding { value: label.value.to_string(), source });
        }
    }
    holdings
}
