//! The keys that a Node last had as they were wanted. They tell an edit of a source from drift.

use std::collections::BTreeMap;

use capi_label_sync_api::Taint;
use capi_label_sync_api::report::{ReportStatus, SourceKind};

use crate::{Attribution, NodeKey, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub value: String,
    pub source: Source,
}

pub(super) type Holdings = BTreeMap<NodeKey, Holding>;

/// The value that each label, annotation and taint should have on the Node.
pub(super) fn wanted(view: Attribution<'_>) -> impl Iterator<Item = (NodeKey, &str)> {
    let offers = &view.group.offers;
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
        NodeKey::Taint(id) | NodeKey::RestartTaint(id) => {
            let Ok(value) = value.parse() else { return false };
            let taint = Taint { key: id.key.clone(), value, effect: id.effect };
            report.taints.contains(&taint.to_string())
        }
    }
}

/// For a Node that was there before the controller started. `synced` is the report that it found, if that
/// had every Node in sync.
pub(super) fn inherited(view: Attribution<'_>, synced: Option<&ReportStatus>) -> Holdings {
    let mut holdings = Holdings::new();
    for (key, value) in wanted(view) {
        let source = view.source(&key);
        let is_there = key.on(view.node) == Some(value);
        let was_had = match synced {
            Some(report) if was_wanted(report, &key, value, view) => true,
            // Core goes on delivering the template while the controller is down.
            Some(_) if source == Source::Template => false,
            _ => is_there,
        };
        if was_had {
            holdings.insert(key, Holding { value: value.to_owned(), source });
        }
    }
    for label in synced.into_iter().flat_map(|report| &report.labels) {
        if label.source == SourceKind::Template || view.group.template().contains_key(&label.key) {
            let holding = Holding { value: label.value.to_string(), source: Source::Template };
            holdings.entry(NodeKey::Label(label.key.clone())).or_insert(holding);
        }
    }
    holdings
}
