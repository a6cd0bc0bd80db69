//! Which changes to a Node that is in service can harm what runs on it.

use std::collections::BTreeSet;
use std::fmt;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Effect, LabelKey, TaintId};

/// One thing that a Node can be given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKey {
    Label(LabelKey),
    Annotation(LabelKey),
    Taint(TaintId),
    RestartTaint(TaintId),
}

impl NodeKey {
    /// A Node can't tell a restart taint from any other.
    pub(crate) fn all_on(node: &Node) -> BTreeSet<Self> {
        let labels = node.labels.keys().cloned().map(Self::Label);
        let annotations = node.annotations.keys().filter_map(|key| key.parse().ok()).map(Self::Annotation);
        let taints =
            node.taints.iter().map(|it| Self::Taint(TaintId { key: it.key.clone(), effect: it.effect }));
        labels.chain(annotations).chain(taints).collect()
    }

    /// The value that a Node has for it.
    pub fn on<'a>(&self, node: &'a Node) -> Option<&'a str> {
        match self {
            Self::Label(key) => node.label(key),
            Self::Annotation(key) => node.annotation(key),
            Self::Taint(id) | Self::RestartTaint(id) => node.taint(id).map(|taint| taint.value.as_str()),
        }
    }

    /// `None` is a value that is not there. Repairing drift and a new Node's first sync are no such change.
    pub fn is_disruptive(&self, old: Option<&str>, new: Option<&str>) -> bool {
        match self {
            _ if old == new => false,
            Self::RestartTaint(_) => false,
            Self::Taint(taint) if taint.effect == Effect::NoExecute => new.is_some(),
            Self::Label(_) | Self::Annotation(_) | Self::Taint(_) => old.is_some(),
        }
    }
}

/// The key alone, or `key:Effect`.
impl fmt::Display for NodeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) | Self::Annotation(key) => key.fmt(f),
            Self::Taint(taint) | Self::RestartTaint(taint) => taint.fmt(f),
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
