//! The watch of one workload cluster's Nodes, and what it has shown.

use std::sync::LazyLock;

use capi_label_sync_access::NodeEvent;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, ProviderId};
use capi_label_sync_plan::budget::Sight;
use capi_label_sync_plan::{Gates, Inventory, LinkFault, LinkFaultKind, Nodes};

use crate::engine::cache::Floors;
use crate::engine::ids::{ClusterKey, Epoch};
use crate::engine::message::Reply;

static CONNECTING: LazyLock<LinkFault> =
    LazyLock::new(|| LinkFault { kind: LinkFaultKind::Unreachable, detail: "connecting".into() });

#[derive(Debug, PartialEq, Eq)]
pub enum NodeNews {
    /// One Node, by the providerIDs that it has and had. `relabelled` covers core's list too.
    Changed {
        ids: Vec<ProviderId>,
        relabelled: bool,
    },
    Deleted(Option<ProviderId>),
    /// The link came up, listed again or went down, so any Node may be otherwise.
    Reconnected,
}

enum State {
    /// Neither success nor failure yet, so there is nothing to report. A list or a fault ends it.
    Connecting,
    /// Until a fault. These Nodes stand while the watch lists again.
    Up(Nodes),
    /// Until a whole list, or until the watch has caught up. For that it keeps the Nodes, which nobody may go by.
    Down(LinkFault, Option<Nodes>),
}

pub struct Link {
    cluster: ClusterKey,
    /// The epoch of the watch whose events count.
    epoch: Epoch,
    state: State,
    floors: Floors,
}

impl Link {
    pub fn new(cluster: ClusterKey, epoch: Epoch) -> Self {
        Self { cluster, epoch, state: State::Connecting, floors: Floors::default() }
    }

    /// A new watch takes over. What is known stands until it has something to say.
    pub fn replace(&mut self, epoch: Epoch) {
        self.epoch = epoch;
    }

    pub fn is_connecting(&self) -> bool {
        matches!(self.state, State::Connecting)
    }

    pub fn sight(&self) -> Sight {
        match self.state {
            State::Connecting => Sight::Connecting,
            State::Up(_) => Sight::Up,
            State::Down(..) => Sight::Down,
        }
    }

    pub fn nodes(&self) -> Result<&Nodes, &LinkFault> {
        match &self.state {
            State::Connecting => Err(&CONNECTING),
            State::Up(nodes) => Ok(nodes),
            State::Down(fault, _) => Err(fault),
        }
    }

    /// None are known while the Nodes can't be read.
    pub fn gates(&self, inventory: &Inventory) -> Gates {
        let of = |nodes| inventory.gates(self.cluster.namespace(), self.cluster.name(), nodes);
        self.nodes().map(of).unwrap_or_default()
    }

    pub fn take_event(&mut self, epoch: Epoch, event: NodeEvent) -> Option<NodeNews> {
        if epoch != self.epoch {
            return None;
        }
        match event {
            NodeEvent::Listing => {
                self.floors.clear();
                if let State::Down(_, kept) = &mut self.state {
                    *kept = None;
                }
                None
            }
            NodeEvent::Listed(listed) => {
                self.come_up(listed);
                Some(NodeNews::Reconnected)
            }
            NodeEvent::Put(node) if self.floors.admit(&node.uid, &node.resource_version) => {
                self.put(node).filter(|_| self.nodes().is_ok())
            }
            NodeEvent::Put(_) => None,
            NodeEvent::Deleted(name) => self.remove(&name).filter(|_| self.nodes().is_ok()),
            NodeEvent::Down(fault, _) => self.go_down(fault),
        }
    }

    /// The watch has given all that it missed while it was down.
    pub fn resume(&mut self, epoch: Epoch) -> Option<NodeNews> {
        let State::Down(_, kept) = &mut self.state else { return None };
        let nodes = kept.take_if(|_| epoch == self.epoch)?;
        self.come_up(nodes);
        Some(NodeNews::Reconnected)
    }

    /// The answer to a write, unless the watch is further already.
    pub fn take_answer(&mut self, node: Node, reply: Reply) -> Option<NodeNews> {
        let known = self.nodes().ok()?.get(&node.name)?;
        if known.uid != node.uid || !known.resource_version.precedes(&node.resource_version) {
            return None;
        }
        let node = if reply == Reply::Metadata { node.completed_from(known) } else { node };
        self.floors.raise(&node.uid, &node.resource_version);
        self.put(node)
    }

    fn come_up(&mut self, mut listed: Nodes) {
        if let State::Up(known) = &self.state {
            for known in known.iter() {
                let Some(node) = listed.get(&known.name) else { continue };
                // A write that ended while the list was being read is newer than the list.
                if !self.floors.admit(&node.uid, &node.resource_version) {
                    listed.put(known.clone());
                }
            }
        } else {
            tracing::info!(cluster = %self.cluster, "watching Nodes");
        }
        self.state = State::Up(listed);
    }

    fn go_down(&mut self, fault: LinkFault) -> Option<NodeNews> {
        if matches!(&self.state, State::Down(known, _) if *known == fault) {
            return None;
        }
        tracing::warn!(cluster = %self.cluster, "{fault}");
        let kept = match std::mem::replace(&mut self.state, State::Connecting) {
            State::Connecting => None,
            State::Up(nodes) => Some(nodes),
            State::Down(_, kept) => kept,
        };
        self.state = State::Down(fault, kept);
        Some(NodeNews::Reconnected)
    }

    fn put(&mut self, node: Node) -> Option<NodeNews> {
        let (State::Up(nodes) | State::Down(_, Some(nodes))) = &mut self.state else { return None };
        let known = nodes.get(&node.name);
        if known == Some(&node) {
            return None;
        }
        let relabelled = known.is_none_or(|old| {
            old.uid != node.uid || old.labels != node.labels || old.core_list != node.core_list
        });
        let mut ids = Vec::from_iter(node.provider_id.clone());
        ids.extend(nodes.put(node).and_then(|old| old.provider_id));
        ids.dedup();
        Some(NodeNews::Changed { ids, relabelled })
    }

    fn remove(&mut self, name: &Name) -> Option<NodeNews> {
        let (State::Up(nodes) | State::Down(_, Some(nodes))) = &mut self.state else { return None };
        let old = nodes.remove(name)?;
        self.floors.forget(&old.uid);
        Some(NodeNews::Deleted(old.provider_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::{cluster_key, node};

    fn take(link: &mut Link, event: NodeEvent) -> Option<NodeNews> {
        link.take_event(Epoch::default(), event)
    }

    fn listed(version: u32) -> NodeEvent {
        NodeEvent::Listed([node("n", version)].into_iter().collect())
    }

    fn up() -> Link {
        let mut link = Link::new(cluster_key("c"), Epoch::default());
        assert!(link.is_connecting() && link.nodes().is_err());
        assert_eq!(take(&mut link, listed(1)), Some(NodeNews::Reconnected));
        link
    }

    fn version(link: &Link) -> &str {
        link.nodes().unwrap().get(&"n".into()).unwrap().resource_version.as_str()
    }

    #[test]
    fn a_fault_makes_the_nodes_unknown_and_is_news_once() {
        let mut link = up();
        let fault = LinkFault { kind: LinkFaultKind::SecretMissing, detail: "gone".into() };
        assert_eq!(take(&mut link, NodeEvent::Down(fault.clone(), None)), Some(NodeNews::Reconnected));
        assert_eq!(take(&mut link, NodeEvent::Down(fault.clone(), None)), None);
        assert_eq!(link.nodes().err(), Some(&fault));
    }

    #[test]
    fn an_answer_with_only_metadata_keeps_the_rest_until_the_watch_brings_that_version() {
        let is_ready = |link: &Link| link.nodes().unwrap().get(&"n".into()).unwrap().ready;
        let (mut link, mut ready) = (up(), node("n", 2));
        ready.ready = true;
        take(&mut link, NodeEvent::Put(ready));
        link.take_answer(node("n", 4), Reply::Metadata);
        assert_eq!((version(&link), is_ready(&link)), ("4", true));
        take(&mut link, NodeEvent::Put(node("n", 4)));
        assert!(!is_ready(&link));
    }

    #[test]
    fn what_a_resuming_watch_shows_counts_only_once_it_has_caught_up() {
        let mut link = up();
        link.take_answer(node("n", 3), Reply::Whole);
        let fault = LinkFault { kind: LinkFaultKind::Unreachable, detail: "cut".into() };
        take(&mut link, NodeEvent::Down(fault.clone(), None));
        for missed in [node("n", 2), node("new", 4), node("gone", 5)] {
            assert_eq!(take(&mut link, NodeEvent::Put(missed)), None);
        }
        assert_eq!(take(&mut link, NodeEvent::Deleted("gone".into())), None);
        assert_eq!(link.resume(Epoch::default().advance()), None);
        assert_eq!(link.nodes().err(), Some(&fault));

        assert_eq!(link.resume(Epoch::default()), Some(NodeNews::Reconnected));
        assert_eq!((version(&link), link.nodes().unwrap().iter().count()), ("3", 2));
    }

    #[test]
    fn neither_a_late_event_nor_a_list_that_began_before_it_undoes_an_answer() {
        let mut link = up();
        take(&mut link, NodeEvent::Listing);
        assert!(link.take_answer(node("n", 3), Reply::Whole).is_some());
        assert_eq!(take(&mut link, NodeEvent::Put(node("n", 2))), None);
        take(&mut link, listed(2));
        assert_eq!(version(&link), "3");

        take(&mut link, NodeEvent::Listing);
        take(&mut link, listed(2));
        assert_eq!(version(&link), "2", "a later list is believed, as after a restore of etcd");
    }

    #[test]
    fn the_events_of_a_watch_that_was_replaced_are_dropped() {
        let mut link = up();
        link.replace(Epoch::default().advance());
        assert_eq!(take(&mut link, NodeEvent::Deleted("n".into())), None);
        assert_eq!(version(&link), "1");
    }

    #[test]
    fn a_node_that_changes_its_provider_id_touches_both() {
        let mut moved = node("n", 2);
        moved.provider_id = Some("other".into());
        let ids = vec!["other".into(), "n".into()];
        assert_eq!(
            take(&mut up(), NodeEvent::Put(moved)),
            Some(NodeNews::Changed { ids, relabelled: false })
        );
    }
}
