//! Which changes to a Node that is in service can harm what runs on it.

use std::collections::BTreeSet;
use std::fmt;

use capi_label_sync_api::report::{KeyField, KeyUse};
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Effect, LabelKey, TaintId, names};

/// One thing that a Node can be given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKey {
    Label(LabelKey),
    Annotation(LabelKey),
    Taint(TaintId),
    RestartTaint(TaintId),
    InitialLabel(LabelKey),
    InitialTaint(TaintId),
    /// Giving this takes the taint away.
    AbsentTaint(TaintId),
}

impl NodeKey {
    /// As a report has it.
    pub fn parts(&self) -> (KeyField, &LabelKey, Option<Effect>) {
        match self {
            Self::Label(key) | Self::InitialLabel(key) => (KeyField::Label, key, None),
            Self::Annotation(key) => (KeyField::Annotation, key, None),
            Self::Taint(id) | Self::RestartTaint(id) | Self::InitialTaint(id) | Self::AbsentTaint(id) => {
                (KeyField::Taint, &id.key, Some(id.effect))
            }
        }
    }

    /// For one that is given once or kept off.
    pub fn key_use(&self) -> Option<KeyUse> {
        match self {
            Self::InitialLabel(_) | Self::InitialTaint(_) => Some(KeyUse::Initial),
            Self::AbsentTaint(_) => Some(KeyUse::Absent),
            _ => None,
        }
    }

    /// A Node can't tell a restart taint or an initial key from any other. Its receipt is not among them.
    pub(crate) fn all_on(node: &Node) -> BTreeSet<Self> {
        let labels = node.labels.keys().cloned().map(Self::Label);
        let annotations = node.annotations.keys().filter_map(|key| key.parse().ok());
        let annotations = annotations.filter(|key| *key != names::RECEIPT).map(Self::Annotation);
        let taints =
            node.taints.iter().map(|it| Self::Taint(TaintId { key: it.key.clone(), effect: it.effect }));
        labels.chain(annotations).chain(taints).collect()
    }

    /// The value that a Node has for it.
    pub fn on<'a>(&self, node: &'a Node) -> Option<&'a str> {
        match self {
            Self::Label(key) | Self::InitialLabel(key) => node.label(key),
            Self::Annotation(key) => node.annotation(key),
            Self::Taint(id) | Self::RestartTaint(id) | Self::InitialTaint(id) | Self::AbsentTaint(id) => {
                node.taint(id).map(|taint| taint.value.as_str())
            }
        }
    }

    /// `None` is a value that is not there. Repairing drift and a new Node's first sync are no such change.
    pub fn is_disruptive(&self, old: Option<&str>, new: Option<&str>) -> bool {
        match self {
            _ if old == new => false,
            Self::RestartTaint(_) | Self::InitialLabel(_) | Self::InitialTaint(_) => false,
            Self::AbsentTaint(taint) => new.is_some() && Self::Taint(taint.clone()).is_disruptive(new, None),
            Self::Taint(taint) if taint.effect == Effect::NoExecute => new.is_some(),
            Self::Label(_) | Self::Annotation(_) | Self::Taint(_) => old.is_some(),
        }
    }
}

/// The key alone, or `key:Effect`.
impl fmt::Display for NodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            (_, key, None) => key.fmt(f),
            (_, key, Some(effect)) => TaintId { key: key.clone(), effect }.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losing_or_changing_a_key_is_disruptive_and_so_is_gaining_an_eviction() {
        let taint = |id: &str| id.parse().unwrap();
        for (key, added_changed_removed) in [
            (NodeKey::Label("a".parse().unwrap()), [false, true, true]),
            (NodeKey::Annotation("a".parse().unwrap()), [false, true, true]),
            (NodeKey::Taint(taint("a:NoSchedule")), [false, true, true]),
            (NodeKey::Taint(taint("a:PreferNoSchedule")), [false, true, true]),
            (NodeKey::Taint(taint("a:NoExecute")), [true, true, false]),
            (NodeKey::RestartTaint(taint("a:NoExecute")), [false, false, false]),
            (NodeKey::InitialLabel("a".parse().unwrap()), [false, false, false]),
            (NodeKey::InitialTaint(taint("a:NoExecute")), [false, false, false]),
            (NodeKey::AbsentTaint(taint("a:NoSchedule")), [true, true, false]),
            (NodeKey::AbsentTaint(taint("a:NoExecute")), [false, false, false]),
        ] {
            let changes = [(None, Some("")), (Some("1"), Some("2")), (Some(""), None)];
            assert_eq!(
                changes.map(|(old, new)| key.is_disruptive(old, new)),
                added_changed_removed,
                "{key:?}"
            );
            assert!(!key.is_disruptive(Some("1"), Some("1")));
        }
    }
}
