//! Changes and edits in words. None of them has an annotation's value.

use capi_label_sync_api::LabelValue;
use capi_label_sync_api::report::{Change, ChangedKey, KeyAction, SourceKind};
use capi_label_sync_api::view::Machine;

use crate::{Attribution, Edit, KeyChange, NodeKey, Source};

const MORE: &str = "; and more, which capi-label-sync explain shows";

pub(super) fn named(key: &NodeKey) -> String {
    match key {
        NodeKey::Label(_) => format!("label {key}"),
        NodeKey::Annotation(_) => format!("annotation {key}"),
        NodeKey::Taint(_) => format!("taint {key}"),
        NodeKey::RestartTaint(_) => format!("restart taint {key}"),
        NodeKey::InitialLabel(_) => format!("initial label {key}"),
        NodeKey::InitialTaint(_) => format!("initial taint {key}"),
        NodeKey::AbsentTaint(_) => format!("absent taint {key}"),
    }
}

/// A source as a report has it.
pub fn source_in_words(source: SourceKind, policy: Option<&str>) -> String {
    match source {
        SourceKind::Template => Source::Template.to_string(),
        SourceKind::Group => Source::Group.to_string(),
        SourceKind::Machine => Source::Machine.to_string(),
        SourceKind::Policy => format!("policy {}", policy.unwrap_or("?")),
    }
}

/// Such as `label tier changed from "gold" to "tin"`.
pub fn key_in_words(changed: &ChangedKey) -> String {
    let ChangedKey { field, key, effect, action, old, new, .. } = changed;
    let effect = effect.map(|effect| format!(":{effect:?}")).unwrap_or_default();
    let with = |value: &Option<LabelValue>| value.as_ref().map(|it| format!("={it}")).unwrap_or_default();
    match (action, old, new) {
        (KeyAction::Added, ..) => format!("{field} {key}{}{effect} added", with(new)),
        (KeyAction::Removed, ..) => format!("{field} {key}{}{effect} removed", with(old)),
        (KeyAction::Changed, Some(old), Some(new)) => {
            format!("{field} {key}{effect} changed from \"{old}\" to \"{new}\"")
        }
        (KeyAction::Changed, ..) => format!("{field} {key}{effect} changed"),
    }
}

/// As many whole keys as fit in `room` bytes, and always the first.
pub fn change_in_words(change: &Change, room: usize) -> String {
    let mut text = if change.disruptive { "Disruptive: " } else { "" }.to_owned();
    for (at, key) in change.keys.iter().enumerate() {
        let separator = if at == 0 { "" } else { "; " };
        let nodes = if key.nodes == 1 { "1 Node".to_owned() } else { format!("{} Nodes", key.nodes) };
        let source = source_in_words(key.source, key.policy.as_deref());
        let part = format!("{separator}{} on {nodes} (source: {source})", key_in_words(key));
        if at > 0 && text.len() + part.len() + MORE.len() >= room {
            return format!("{text}{MORE}.");
        }
        text += &part;
    }
    text + if change.truncated { "; and more." } else { "." }
}

/// For logs: each edit of a Machine or Node with the value that it replaces, and its source.
pub fn edits_in_words(edits: &[Edit], machine: Option<&Machine>, view: Attribution<'_>) -> String {
    let of_machine = |edit: &Edit| {
        let Edit::MachineLabel(label, value) = edit else { return None };
        let old = machine?.meta.labels.get(label).map(ToString::to_string);
        let key = NodeKey::Label(label.clone());
        Some(KeyChange { source: view.source(&key), key, old, new: value.as_ref().map(ToString::to_string) })
    };
    let in_words = |edit: &Edit| {
        let Some(KeyChange { key, old, source, .. }) = view.change(edit).or_else(|| of_machine(edit)) else {
            return edit.to_string();
        };
        let was = match (key, old) {
            (_, None) => "was absent".to_owned(),
            (NodeKey::Annotation(_), Some(_)) => "had a value".to_owned(),
            (_, Some(old)) if old.is_empty() => "was empty".to_owned(),
            (_, Some(old)) => format!("was {old}"),
        };
        format!("{edit} ({was}; source: {source})")
    };
    edits.iter().map(in_words).collect::<Vec<_>>().join(", ")
}
