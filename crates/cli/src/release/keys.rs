//! The keys that a dry run finds on a Cluster's Nodes, each with a count.

use std::collections::BTreeMap;

use capi_label_sync_api::report::KeyField;
use capi_label_sync_plan::NodeKey;
use serde::{Serialize, Serializer};

#[derive(Default, Serialize)]
pub(super) struct Keys {
    pub loses: NodeCounts,
    pub keeps: NodeCounts,
}

#[derive(Default)]
pub(super) struct NodeCounts(BTreeMap<NodeKey, usize>);

#[derive(Serialize)]
pub(super) struct Row {
    pub field: KeyField,
    /// A taint's is `key:Effect`.
    pub key: String,
    pub nodes: usize,
}

impl NodeCounts {
    pub(super) fn add_node(&mut self, keys: impl IntoIterator<Item = NodeKey>) {
        for key in keys {
            *self.0.entry(key).or_default() += 1;
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row> {
        self.0.iter().map(|(key, nodes)| {
            let (field, ..) = key.parts();
            Row { field, key: key.to_string(), nodes: *nodes }
        })
    }
}

impl Serialize for NodeCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}
