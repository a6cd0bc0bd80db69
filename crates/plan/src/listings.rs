//! Since when each initial taint has been listed for a group, which tells its new Nodes from the others.

use std::collections::BTreeMap;

use capi_label_sync_api::TaintId;
use capi_label_sync_api::report::ReportStatus;
use capi_label_sync_api::view::Node;
use jiff::Timestamp;

use crate::nodes::OVERDUE;
use crate::{GroupPlan, Source, after};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Listing {
    /// By the management cluster's clock, in whole seconds.
    since: Timestamp,
    /// When this process first saw it.
    noticed: Timestamp,
}

/// A taint that is not here goes on no Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listings(BTreeMap<TaintId, Listing>);

/// How a Node stands to one initial taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Age {
    New,
    Old,
    /// It was seen before the taint was, though the clocks have it the other way round. A later process has
    /// only the clocks.
    SeenBefore,
}

fn last_edit(plan: &GroupPlan, source: &Source) -> Option<Timestamp> {
    plan.policies().find(|(id, _)| Some(*id) == source.policy())?.1.edited()
}

impl Listings {
    /// The report's times come first, since any later edit of a policy moves the policy's own.
    pub fn new(plan: &GroupPlan, report: Option<&ReportStatus>, now: Timestamp) -> Self {
        let reported = report.into_iter().flat_map(|report| &report.other_keys).filter_map(|other| {
            let id = TaintId { key: other.key.clone(), effect: other.effect? };
            Some((id, Listing { since: other.since?, noticed: now }))
        });
        let mut listings = Self(reported.collect());
        listings.update(plan, now);
        listings
    }

    pub fn update(&mut self, plan: &GroupPlan, now: Timestamp) {
        let offered = &plan.offers.initial_taints;
        if plan.inputs.unreadable.is_empty() {
            self.0.retain(|id, _| offered.contains_key(id));
        }
        for (id, offer) in offered {
            let listing = || Listing { since: last_edit(plan, &offer.source).unwrap_or(now), noticed: now };
            self.0.entry(id.clone()).or_insert_with(listing);
        }
    }

    pub(crate) fn since(&self, id: &TaintId) -> Option<Timestamp> {
        self.0.get(id).map(|listing| listing.since)
    }

    /// A Node that has long been in service is old whenever it registered: a startup taint would only evict its pods.
    pub(crate) fn age(
        &self,
        id: &TaintId,
        node: &Node,
        first_seen: Option<Timestamp>,
        now: Timestamp,
    ) -> Age {
        let Some((listing, created)) = self.0.get(id).zip(node.created) else { return Age::Old };
        let is_starting = node.is_gated() || after(created, OVERDUE) > now;
        if created < listing.since || !is_starting {
            Age::Old
        } else if first_seen.is_some_and(|seen| seen < listing.noticed) {
            Age::SeenBefore
        } else {
            Age::New
        }
    }
}
