//! One Cluster's Nodes, before and after an edit.

use std::collections::BTreeMap;

use capi_label_sync_api::Name;
use capi_label_sync_api::view::Node;
use capi_label_sync_plan::Nodes;

#[derive(Debug)]
pub struct Shift {
    live: Nodes,
    /// Those whose labels or taints change. `None` is one that goes with its Machine.
    changed: BTreeMap<Name, Option<Node>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Changed<'a> {
    pub before: &'a Node,
    pub after: Option<&'a Node>,
}

impl Shift {
    pub fn new(live: Nodes, after: impl IntoIterator<Item = (Name, Option<Node>)>) -> Self {
        let matters_to_pods = |(name, after): &(Name, Option<Node>)| {
            let both = live.get(name).zip(after.as_ref());
            both.is_none_or(|(before, after)| before.labels != after.labels || before.taints != after.taints)
        };
        Self { changed: after.into_iter().filter(matters_to_pods).collect(), live }
    }

    /// With nothing that a pod can select or tolerate changed, there is no need to look at pods.
    pub fn matters_to_pods(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(crate) fn of(&self, name: &str) -> Option<Changed<'_>> {
        let (name, after) = self.changed.get_key_value(name)?;
        Some(Changed { before: self.live.get(name)?, after: after.as_ref() })
    }

    pub(crate) fn changed(&self) -> impl Iterator<Item = Changed<'_>> {
        self.changed.keys().filter_map(|name| self.of(name.as_str()))
    }

    /// Every Node that there would be.
    pub(crate) fn after(&self) -> impl Iterator<Item = &Node> {
        self.live.iter().filter_map(|node| self.changed.get(&node.name).map_or(Some(node), Option::as_ref))
    }
}
