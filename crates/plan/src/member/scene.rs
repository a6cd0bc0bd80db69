//! What the steps of one plan share.

use std::sync::Arc;

use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::record::{Entry, PolicyRef, Record, RecordError};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{LabelKey, LabelValue, names};

use super::context::Context;
use crate::group::Offers;
use crate::head_start::core_copies;
use crate::leads::may_be_ahead;
use crate::refusal::is_anothers_cloud_label;
use crate::{Field, GroupPlan, NodeLookup, Source};

/// How many keys that only the Node names, in its labels or in core's list, one plan takes on. A kubelet
/// chooses how many there are.
pub(super) const MAX_KEYS_FROM_NODE: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub group: &'a GroupPlan,
    /// The group's, or the Machine's own where they differ.
    pub offers: &'a Offers,
    pub machine: Option<&'a Machine>,
    pub node: NodeLookup<'a>,
    /// The record as it is stored, with the keys that the Node has ahead of its Machine.
    pub record: &'a Record,
    /// Without those keys.
    pub own_record: &'a Record,
    /// The Node's. Empty when there is no Node to look at.
    pub receipt: Result<&'a Receipt, RecordError>,
    pub context: &'a Context<'a>,
}

/// What a scene borrows that is worked out for one member.
pub(super) struct Props {
    pub offers: Option<Arc<Offers>>,
    receipt: Result<Receipt, RecordError>,
}

impl Props {
    pub(super) fn new(group: &GroupPlan, machine: Option<&Machine>, node: NodeLookup<'_>) -> Self {
        let receipt = node.node().map_or_else(|| Ok(Receipt::default()), Receipt::of);
        Self { offers: group.offers_to(machine).map(Arc::new), receipt }
    }

    pub(super) fn offers<'a>(&'a self, group: &'a GroupPlan) -> &'a Offers {
        self.offers.as_deref().unwrap_or(&group.offers)
    }

    pub(super) fn scene<'a>(
        &'a self,
        group: &'a GroupPlan,
        (machine, node): (Option<&'a Machine>, NodeLookup<'a>),
        [own_record, record]: [&'a Record; 2],
        context: &'a Context<'a>,
    ) -> Scene<'a> {
        let offers = self.offers(group);
        let receipt = self.receipt.as_ref().map_err(|cause| *cause);
        Scene { group, offers, machine, node, record, own_record, receipt, context }
    }
}

impl Scene<'_> {
    pub(super) fn entry(
        &self,
        place: (Field, &LabelKey),
        source: &Source,
        scoped_by: Option<&PolicyRef>,
    ) -> Entry {
        self.group.entry(self.offers, place, source, scoped_by)
    }

    /// The Node's value of a cloud label, if something else put it there.
    pub(super) fn anothers_value(&self, key: &LabelKey) -> Option<&LabelValue> {
        let node = self.node.node()?;
        if is_anothers_cloud_label(node, self.receipt.ok(), key) { node.labels.get(key) } else { None }
    }

    /// Whether the Node keeps a label that we take off the Machine: it is another's, or now an initial label.
    pub(super) fn stays_on_node(&self, key: &LabelKey) -> bool {
        let is_handed_over =
            self.node.node().zip(self.offers.initial_labels.get(key)).is_some_and(|(node, initial)| {
                node.labels.get(key) == Some(&initial.value) && !node.core_list.contains(key)
            });
        is_handed_over || self.anothers_value(key).is_some()
    }

    /// Whether the Machine's value is only what we gave it before its Node moved on. The Node must not follow that.
    pub(super) fn is_overtaken(&self, key: &LabelKey) -> bool {
        let Some((machine, node)) = self.machine.zip(self.node.node()) else { return false };
        let is_taken = |lead: &Lead| {
            matches!(lead, Lead::Label { key: own, .. } | Lead::NoLabel { key: own } if own == key)
                && may_be_ahead(lead, machine, self.node)
        };
        self.context.leads.entries.keys().any(is_taken)
            && self.own_record.labels.get(key).is_some_and(|entry| entry.claimed)
            && !machine.core_labels.contains(key)
            && !core_copies(self.machine, node, key)
            && self.on_machine(key).is_some_and(|value| self.group.template().get(key) != Some(value))
    }

    pub(super) fn on_machine(&self, key: &LabelKey) -> Option<&LabelValue> {
        self.machine?.meta.labels.get(key)
    }

    pub(super) fn is_control_plane(&self) -> bool {
        let is_labelled = self.on_machine(&names::CONTROL_PLANE).is_some();
        self.group.is_control_plane() || (self.group.id().is_none() && is_labelled)
    }

    pub(super) fn is_stranded(&self) -> bool {
        self.machine
            .is_some_and(|m| self.group.set_of(m).is_some_and(|set| !set.selector.matches(&m.meta.labels)))
    }
}
