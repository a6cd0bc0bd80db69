//! Notices a new Node, and a Node's reboot.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{BootId, TaintId, Uid};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Boot {
    /// The Node that was last seen.
    node: Option<Uid>,
    first_seen: Option<Timestamp>,
    id: Option<BootId>,
    rebooted: Option<Timestamp>,
    /// The taints written for that reboot. A denied one keeps it pending, and the others go on once all the same.
    given: Vec<TaintId>,
}

impl Boot {
    pub fn is_of(&self, node: &Node) -> bool {
        self.node.as_ref() == Some(&node.uid)
    }

    /// Only a change between two boots of one Node that this process saw is a reboot.
    pub fn observe(&mut self, node: &Node, now: Timestamp) {
        if !self.is_of(node) {
            *self = Self {
                node: Some(node.uid.clone()),
                first_seen: Some(now),
                id: node.boot_id.clone(),
                ..Self::default()
            };
        } else if node.boot_id.is_some() && node.boot_id != self.id {
            self.rebooted = self.id.is_some().then_some(now);
            self.given.clear();
            self.id.clone_from(&node.boot_id);
        }
    }

    pub fn first_seen(&self) -> Option<Timestamp> {
        self.first_seen
    }

    /// When the reboot was seen, until it has been dealt with.
    pub fn rebooted(&self) -> Option<Timestamp> {
        self.rebooted
    }

    pub fn gave(&mut self, taint: TaintId) {
        self.given.push(taint);
    }

    pub fn given(&self) -> &[TaintId] {
        &self.given
    }

    pub fn dealt_with(&mut self) {
        self.rebooted = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{at, node};

    #[test]
    fn only_a_second_boot_of_the_same_node_is_a_reboot() {
        for (seen, is_reboot) in [
            (&[("a", Some("1")), ("a", Some("2"))][..], true),
            (&[("a", Some("1")), ("a", None), ("a", Some("2"))], true),
            (&[("a", Some("1")), ("a", None), ("a", Some("1"))], false),
            (&[("a", None), ("a", Some("1"))], false),
            (&[("a", Some("1")), ("a", Some("2")), ("b", Some("3"))], false),
        ] {
            let mut boot = Boot::default();
            for (name, id) in seen {
                let mut node = node(name, 1);
                node.boot_id = id.map(BootId::from);
                boot.observe(&node, at(5));
            }
            assert_eq!(boot.rebooted(), is_reboot.then_some(at(5)), "{seen:?}");
        }
    }
}
