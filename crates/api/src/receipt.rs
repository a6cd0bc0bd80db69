//! What one Node has been given, where only the write that gave it can say so.
//!
//! It is JSON in the annotation [`RECEIPT`](crate::names::RECEIPT), written together with the keys that it
//! lists. A kubelet can edit it, so alone it never entitles the controller to remove anything.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::record::{RecordError, parse_versioned, write_versioned};
use crate::view::Node;
use crate::{LabelKey, Labels, TaintId, Uid, names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Receipt {
    /// The initial labels that the Node has had, from us or not.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub initial_labels: BTreeSet<LabelKey>,
    /// The initial taints that it has had, or is not to get.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub initial_taints: BTreeSet<TaintId>,
    /// The zone, region and instance type, with the values that we put there.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub cloud_labels: Labels,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    node: Uid,
    #[serde(flatten)]
    receipt: Receipt,
}

impl Receipt {
    /// One that was copied from an earlier Node of that name counts for nothing.
    pub fn of(node: &Node) -> Result<Self, RecordError> {
        let stored: Stored = parse_versioned(node.annotation(&names::RECEIPT))?;
        Ok(if stored.node == node.uid { stored.receipt } else { Self::default() })
    }

    /// The annotation's value. An empty receipt has no annotation.
    pub fn to_annotation(&self, node: &Node) -> Option<String> {
        if *self == Self::default() {
            return None;
        }
        write_versioned(&Stored { node: node.uid.clone(), receipt: self.clone() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Users' Nodes hold this form. Every release must read it whole.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"node":"u","initialLabels":["a"],"initialTaints":["cni:NoSchedule"],"#,
        r#""cloudLabels":{"topology.kubernetes.io/zone":"r1"}}"#
    );

    fn node(uid: &str, receipt: &str) -> Node {
        let metadata = json!({"uid": uid, "annotations": {names::RECEIPT.as_str(): receipt}});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    #[test]
    fn version_1_is_read_and_written_unchanged_and_only_for_its_own_node() {
        let own = node("u", VERSION_1);
        assert_eq!(Receipt::of(&own).unwrap().to_annotation(&own).as_deref(), Some(VERSION_1));
        assert_eq!(Receipt::of(&node("another", VERSION_1)), Ok(Receipt::default()));
        assert_eq!(Receipt::of(&node("u", "{")), Err(RecordError::Corrupt));
    }
}
