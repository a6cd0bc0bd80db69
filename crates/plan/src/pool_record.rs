//! The record that a pool's report keeps for its Nodes that have no Machine, and when it may shrink.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{ProviderId, TaintId};

use crate::{GroupPlan, Inventory, Nodes};

/// What one member of a pool has to do with the pool's record.
#[derive(Clone, Copy, Debug)]
pub struct PoolShare<'a> {
    /// [`Plan::record`](crate::Plan::record) of an instance. A Machine keeps its own.
    pub record: Option<&'a Record>,
    pub node_write_under_way: bool,
}

/// The union of what the instances need.
fn union(stored: &Record, shares: &[PoolShare<'_>]) -> Record {
    // A Node that looks clean may be about to get a key.
    let may_shrink = shares.iter().all(|share| !share.node_write_under_way);
    let mut record = if may_shrink { Record::default() } else { stored.clone() };
    for share in shares.iter().filter_map(|share| share.record) {
        record.extend(share.clone());
    }
    record
}

/// What is recorded both before and after a write of a pool's report. While that is under way, only these
/// entries may put a key on a Node.
pub fn surviving_entries(stored: &Record, sent: &Record) -> Record {
    let mut record = stored.clone();
    record.labels.retain(|key, _| sent.labels.contains_key(key));
    record.annotations.retain(|key, _| sent.annotations.contains_key(key));
    record.taints.retain(|id, _| sent.taints.contains_key(id));
    record.restart_taints.retain(|id, _| sent.restart_taints.contains_key(id));
    record
}

impl Inventory {
    /// What a pool's record should be now. `nodes` is `None` while its Cluster can't be read.
    #[doc(hidden)]
    pub fn pool_record(
        &self,
        pool: &GroupPlan,
        stored: &Record,
        shares: &[PoolShare<'_>],
        nodes: Option<&Nodes>,
    ) -> Record {
        if pool.group().is_some_and(|pool| !pool.provider_ids.is_empty()) {
            return union(stored, shares);
        }
        match nodes {
            Some(nodes) => pool.record_without_instances(stored, &self.unclaimed(pool, nodes)),
            None => stored.clone(),
        }
    }

    /// The Nodes of the plan's Cluster whose providerID no Machine or pool has.
    fn unclaimed<'a>(&self, plan: &GroupPlan, nodes: &'a Nodes) -> Vec<&'a Node> {
        let namespace = plan.namespace();
        let cluster = &plan.cluster().meta.name;
        let is_unclaimed = |id: &ProviderId| !self.is_claimed(namespace, cluster, id);
        nodes.iter().filter(|node| node.provider_id.as_ref().is_some_and(is_unclaimed)).collect()
    }
}

impl GroupPlan {
    /// The record of a pool that lists no instance. That may be a provider's hiccup, so an entry stays while
    /// it is wanted or any of `unclaimed`, the Nodes of no known Machine or pool, has its key. The others go,
    /// or they would later remove a new Node's own key of that name.
    pub fn record_without_instances(&self, stored: &Record, unclaimed: &[&Node]) -> Record {
        let is_on = |has: &dyn Fn(&Node) -> bool| unclaimed.iter().any(|node| node.unreadable || has(node));
        let is_tainted = |id: &TaintId| is_on(&|node| node.taint(id).is_some());
        let offers = &self.offers;
        let mut record = stored.clone();
        record.labels.retain(|key, _| {
            let is_given = offers.labels.contains_key(key) || self.template().contains_key(key);
            (is_given && self.carries(key)) || is_on(&|node| node.labels.contains_key(key))
        });
        record.annotations.retain(|key, _| {
            offers.annotations.contains_key(key) || is_on(&|node| node.annotations.contains_key(key.as_str()))
        });
        record.taints.retain(|id, _| offers.taints.contains_key(id) || is_tainted(id));
        record.restart_taints.retain(|id, _| offers.restart_taints.contains_key(id) || is_tainted(id));
        record
    }
}
