//! The Nodes of one workload cluster, with who wrote their keys.

use std::collections::HashMap;
use std::sync::LazyLock;

use capi_label_sync_api::Name;
use capi_label_sync_api::view::{Node, Provenance};

use crate::Nodes;

static UNTRACED: LazyLock<Provenance> = LazyLock::new(Provenance::default);

#[derive(Clone, Debug, Default)]
pub struct TracedNodes {
    nodes: Nodes,
    provenance: HashMap<Name, Provenance>,
}

impl TracedNodes {
    pub fn put(&mut self, node: Node, provenance: Provenance) {
        self.provenance.insert(node.name.clone(), provenance);
        self.nodes.put(node);
    }

    pub(super) fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub(super) fn provenance(&self, node: &Node) -> &Provenance {
        self.provenance.get(&node.name).unwrap_or(&UNTRACED)
    }
}
