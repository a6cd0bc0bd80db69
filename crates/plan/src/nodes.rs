//! The Nodes of one workload cluster, found by providerID.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, ProviderId};

use crate::multimap::MultiMap;
use crate::near_miss::{bucket, is_near_miss};
use crate::{LinkFault, LinkFaultKind};

/// A Machine that has had a providerID for this long, and has no Node, is no longer just starting.
pub(crate) const OVERDUE: Duration = Duration::from_mins(15);
/// A tenant chooses how many Nodes have IDs that end alike.
const MAX_NEAR_CANDIDATES: usize = 256;

static UNREADABLE: LazyLock<LinkFault> =
    LazyLock::new(|| LinkFault { kind: LinkFaultKind::NodeUnreadable, detail: "a Node won't decode".into() });

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    by_name: HashMap<Name, Node>,
    by_provider: MultiMap<ProviderId, Name>,
    by_bucket: MultiMap<u64, Name>,
    gated: BTreeSet<Name>,
}

/// What is known of the Node behind a providerID.
#[derive(Clone, Copy, Debug)]
pub enum NodeLookup<'a> {
    Found(&'a Node),
    /// There is none, or none yet.
    Absent,
    /// Two Nodes, or two Machines, have the providerID.
    Ambiguous,
    /// The cluster can't be read, which is not the same as having no Node.
    Unknown(&'a LinkFault),
}

impl<'a> NodeLookup<'a> {
    pub fn node(self) -> Option<&'a Node> {
        match self {
            Self::Found(node) => Some(node),
            _ => None,
        }
    }

    /// Whether the Node is known not to have what `has` looks for.
    pub(crate) fn is_clean(self, has: impl FnOnce(&Node) -> bool) -> bool {
        match self {
            Self::Found(node) => !has(node),
            Self::Absent => true,
            Self::Ambiguous | Self::Unknown(_) => false,
        }
    }
}

impl Nodes {
    /// Returns the Node of that name that was there before.
    pub fn put(&mut self, node: Node) -> Option<Node> {
        let old = self.remove(&node.name);
        if let Some(id) = &node.provider_id {
            self.by_provider.insert(id.clone(), node.name.clone());
            self.by_bucket.insert(bucket(id), node.name.clone());
        }
        if node.is_gated() {
            self.gated.insert(node.name.clone());
        }
        self.by_name.insert(node.name.clone(), node);
        old
    }

    pub fn remove(&mut self, name: &Name) -> Option<Node> {
        let old = self.by_name.remove(name)?;
        if let Some(id) = &old.provider_id {
            self.by_provider.remove(id, name);
            self.by_bucket.remove(&bucket(id), name);
        }
        self.gated.remove(name);
        Some(old)
    }

    pub fn get(&self, name: &Name) -> Option<&Node> {
        self.by_name.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values()
    }

    /// The names of all the Nodes with this providerID.
    pub fn named_by(&self, id: &ProviderId) -> &[Name] {
        self.by_provider.get(id)
    }

    /// By name.
    pub(crate) fn gated(&self) -> impl Iterator<Item = &Node> {
        self.gated.iter().filter_map(|name| self.get(name))
    }

    /// The providerIDs here that are a near miss of this one.
    pub(crate) fn near(&self, id: &ProviderId) -> Vec<&ProviderId> {
        let names = self.by_bucket.get(&bucket(id)).iter().take(MAX_NEAR_CANDIDATES);
        let ids = names.filter_map(|name| self.get(name)?.provider_id.as_ref());
        ids.filter(|other| is_near_miss(id, other)).collect()
    }

    pub(crate) fn find(&self, id: &ProviderId) -> NodeLookup<'_> {
        match self.named_by(id) {
            [] => NodeLookup::Absent,
            [name] => match self.get(name) {
                Some(node) if node.unreadable => NodeLookup::Unknown(&UNREADABLE),
                node => node.map_or(NodeLookup::Absent, NodeLookup::Found),
            },
            _ => NodeLookup::Ambiguous,
        }
    }
}

impl FromIterator<Node> for Nodes {
    fn from_iter<I: IntoIterator<Item = Node>>(all: I) -> Self {
        let mut nodes = Self::default();
        for node in all {
            nodes.put(node);
        }
        nodes
    }
}
