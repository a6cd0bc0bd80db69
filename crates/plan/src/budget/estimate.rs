//! How long a change takes under a budget, if no Node's health changes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use super::id::ClusterId;
use super::terms::Budget;

/// The Nodes of one Cluster that a budget covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    pub nodes: usize,
    pub unhealthy: usize,
    /// Those that the change is held back from.
    pub held: usize,
    /// Those of `held` that are unhealthy.
    pub held_unhealthy: usize,
    /// A group that the change reaches has an unhealthy Node, so the Cluster would keep its place.
    pub stays_under_way: bool,
}

impl Load {
    /// How many intervals have a Node change. `None` if the unhealthy Nodes leave no room.
    fn rounds(&self, budget: &Budget) -> Option<u32> {
        let limit = budget.max_nodes(self.nodes);
        let rounds = match (self.held - self.held_unhealthy, limit.saturating_sub(self.unhealthy)) {
            (0, _) => self.held.div_ceil(limit),
            (_, 0) => return None,
            (healthy, room) => healthy.div_ceil(room),
        };
        Some(rounds.try_into().unwrap_or(u32::MAX))
    }
}

/// The time until the last Node changes, without what the writes take. An error is the first Cluster where the
/// change would halt.
pub fn estimate<'a>(
    budget: &Budget,
    loads: &'a BTreeMap<ClusterId, Load>,
) -> Result<Duration, &'a ClusterId> {
    let loads: Vec<_> = loads.iter().filter(|(_, load)| load.held > 0).collect();
    // For each place, the round from which it is free.
    let mut places: BinaryHeap<_> =
        loads.iter().take(budget.max_clusters()).map(|_| Reverse(0_u32)).collect();
    let mut keeps_place = None;
    let mut last = 0;
    for (cluster, load) in loads {
        let Some(Reverse(start)) = places.pop() else { return Err(keeps_place.unwrap_or(cluster)) };
        let end = start.saturating_add(load.rounds(budget).ok_or(cluster)?);
        last = last.max(end - 1);
        if load.stays_under_way {
            keeps_place.get_or_insert(cluster);
        } else {
            places.push(Reverse(end));
        }
    }
    Ok(budget.delay() + budget.interval().saturating_mul(last))
}
