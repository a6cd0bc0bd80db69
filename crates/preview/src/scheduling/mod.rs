//! Which Nodes a pod may be on, by Kubernetes' own rules.
//!
//! Keys and values are text here: an API server stores some that are no valid label.

mod affinity;
mod toleration;

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::Effect;
use capi_label_sync_api::view::{Node, NodeTaint};
use serde::Deserialize;
use smol_str::SmolStr;

use self::affinity::Affinity;
use self::toleration::Toleration;

/// The part of a pod's spec that ties it to some Nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Placement {
    node_selector: BTreeMap<SmolStr, SmolStr>,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
}

impl Placement {
    /// By `nodeSelector` and required node affinity.
    pub fn selects(&self, node: &Node) -> bool {
        let has = |(key, value): (&SmolStr, &SmolStr)| {
            node.labels.get(key.as_str()).is_some_and(|own| own.as_str() == value)
        };
        self.node_selector.iter().all(has) && self.affinity.matches(node)
    }

    /// Whether the scheduler would let it past these taints.
    pub fn passes<'a>(&self, taints: impl IntoIterator<Item = &'a NodeTaint>) -> bool {
        let mut barring = taints.into_iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        barring.all(|taint| self.toleration_of(taint).is_some())
    }

    /// Whether the scheduler could put it there, as far as labels and taints go.
    pub fn fits(&self, node: &Node) -> bool {
        self.selects(node) && self.passes(&node.taints)
    }

    /// Whether it has some toleration, for however long, of each `NoExecute` taint.
    pub fn tolerates_no_execute(&self, node: &Node) -> bool {
        self.passes(no_execute(node))
    }

    /// How soon the Node's taints evict it. `None` is never.
    pub fn eviction(&self, node: &Node) -> Option<Eviction> {
        let mut soonest = None;
        for taint in no_execute(node) {
            let Some(toleration) = self.toleration_of(taint) else { return Some(Eviction::Untolerated) };
            soonest = [soonest, toleration.limit()].into_iter().flatten().min();
        }
        soonest.map(Eviction::After)
    }

    /// The first that matches counts, even if a later one lasts longer.
    fn toleration_of(&self, taint: &NodeTaint) -> Option<&Toleration> {
        self.tolerations.iter().find(|toleration| toleration.tolerates(taint))
    }

    /// The Node that a DaemonSet made this pod for.
    pub fn pinned_to(&self) -> Option<&str> {
        self.affinity.pinned_to()
    }

    /// Adds the tolerations that a DaemonSet gives each of its pods.
    pub fn add_daemon_tolerations(&mut self, host_network: bool) {
        self.tolerations.extend(Toleration::of_daemons(host_network));
    }
}

/// The sooner is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Eviction {
    Untolerated,
    /// By its `tolerationSeconds`.
    After(Duration),
}

fn no_execute(node: &Node) -> impl Iterator<Item = &NodeTaint> {
    node.taints.iter().filter(|taint| taint.effect == Effect::NoExecute)
}
