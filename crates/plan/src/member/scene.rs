//! What the steps of one plan share.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{LabelKey, LabelValue, names};

use super::context::Context;
use crate::{GroupPlan, NodeLookup};

/// How many keys that only the Node names, in its labels or in core's list, one plan takes on. A kubelet
/// chooses how many there are.
pub(super) const MAX_KEYS_FROM_NODE: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub group: &'a GroupPlan,
    pub machine: Option<&'a Machine>,
    pub node: NodeLookup<'a>,
    /// The record as it is stored.
    pub record: &'a Record,
    pub context: &'a Context<'a>,
}

impl Scene<'_> {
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
