//! The restart taints that were lifted from a group's Nodes because their hold ran out.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::TaintId;
use capi_label_sync_plan::after;
use jiff::Timestamp;

use super::notice::hold_expired;
use crate::engine::due::Due;
use crate::engine::event::Notice;

/// Nodes that reboot together have their holds run out together, and share one Event.
const BATCH: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Expiries {
    /// From how many Nodes each was lifted since the last Event.
    nodes: BTreeMap<TaintId, u32>,
    batch_ends: Option<Timestamp>,
}

impl Expiries {
    pub fn add(&mut self, taint: TaintId, now: Timestamp) {
        *self.nodes.entry(taint).or_default() += 1;
        self.batch_ends.get_or_insert(after(now, BATCH));
    }

    pub fn due(&self, now: Timestamp) -> Due {
        if self.nodes.is_empty() { Due::No } else { Due::not_before(self.batch_ends, now) }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        let Self { nodes, .. } = std::mem::take(self);
        nodes.into_iter().map(|(taint, nodes)| hold_expired(&taint, nodes)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    #[test]
    fn holds_that_run_out_within_a_second_share_one_notice() {
        let taint: TaintId = "cni:NoSchedule".parse().unwrap();
        let mut expiries = Expiries::default();
        expiries.add(taint.clone(), at(0));
        expiries.add(taint.clone(), at(900));
        assert_eq!(expiries.due(at(900)), Due::At(at(1000)));
        assert_eq!(expiries.due(at(1000)), Due::Now);
        assert_eq!(expiries.take_notices(), [hold_expired(&taint, 2)]);
        assert_eq!(expiries.due(at(1000)), Due::No);
    }
}
