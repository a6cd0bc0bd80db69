//! What a plan is told besides the objects.

use std::borrow::Cow;

use capi_label_sync_api::leads::Leads;
use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{ProviderId, TaintId};
use jiff::Timestamp;

use crate::budget::Brakes;
use crate::leads::{Vanguard, with_leads};
use crate::{Contests, Deletions, Denials, HeadStart, Issue, LabelClock, Listings};

/// The time, and what the caller remembers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    pub now: Timestamp,
    pub head_start: HeadStart,
    /// When the Machine's labels last changed. `None` is long ago.
    pub machine_clock: Option<&'a LabelClock>,
    /// When the group's template labels last changed. `None` is long ago.
    pub template_clock: Option<&'a LabelClock>,
    pub contests: &'a Contests,
    /// The group and its policies were read live after a removal was first planned.
    pub may_remove: bool,
    /// When the Node's boot ID was seen to change, until that reboot has been dealt with.
    pub rebooted: Option<Timestamp>,
    /// The record on the report, for an instance.
    pub pool_record: Result<&'a Record, RecordError>,
    /// When that report was last written.
    #[doc(hidden)]
    pub pool_record_written: Option<Timestamp>,
    /// `None` gives a deleted policy no grace.
    #[doc(hidden)]
    pub deletions: Option<&'a Deletions>,
    /// Some member of the group keeps the keys of a policy that is not here, so a new Node may lack them.
    #[doc(hidden)]
    pub group_awaits: Option<&'a Issue>,
    #[doc(hidden)]
    pub machine_denials: &'a Denials,
    #[doc(hidden)]
    pub node_denials: &'a Denials,
    /// A write to the Node got no answer, so the Node may have keys that our copy lacks.
    #[doc(hidden)]
    pub node_in_doubt: bool,
    /// When core's annotations or taints last changed on the Machine. `None` is long ago.
    #[doc(hidden)]
    pub core_extras_changed: Option<Timestamp>,
    /// The restart taints that `rebooted` has put on the Node already.
    #[doc(hidden)]
    pub given_for_reboot: &'a [TaintId],
    /// See [`Inventory::near_miss`](crate::Inventory::near_miss).
    #[doc(hidden)]
    pub near_miss: Option<&'a ProviderId>,
    /// When the member's Node was last seen, if it ever was.
    #[doc(hidden)]
    pub node_last_seen: Option<Timestamp>,
    /// When the member was first seen to have a providerID.
    #[doc(hidden)]
    pub first_seen_provided: Option<Timestamp>,
    /// When the Node that it has now was first seen.
    #[doc(hidden)]
    pub node_first_seen: Option<Timestamp>,
    /// `None` gives no Node an initial taint.
    #[doc(hidden)]
    pub listings: Option<&'a Listings>,
    /// `None` when no budget is over the group.
    #[doc(hidden)]
    pub brakes: Option<&'a Brakes<'a>>,
    /// What the group's Nodes may have ahead of their Machines.
    #[doc(hidden)]
    pub leads: &'a Leads,
    /// `None` has every Machine written before its Node.
    #[doc(hidden)]
    pub vanguard: Option<&'a Vanguard>,
}

static NO_DENIALS: Denials = Denials::new();
static NO_LEADS: Leads = Leads::new();
static NO_CONTESTS: Contests = Contests::new();
static NO_RECORD: std::sync::LazyLock<Record> = std::sync::LazyLock::new(Record::default);

impl<'a> Context<'a> {
    /// For a caller that has just read everything live and remembers nothing.
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            head_start: HeadStart::default(),
            machine_clock: None,
            template_clock: None,
            contests: &NO_CONTESTS,
            may_remove: true,
            rebooted: None,
            pool_record: Ok(&NO_RECORD),
            pool_record_written: None,
            deletions: None,
            group_awaits: None,
            machine_denials: &NO_DENIALS,
            node_denials: &NO_DENIALS,
            node_in_doubt: false,
            core_extras_changed: None,
            given_for_reboot: &[],
            near_miss: None,
            node_last_seen: None,
            first_seen_provided: None,
            node_first_seen: None,
            listings: None,
            brakes: None,
            leads: &NO_LEADS,
            vanguard: None,
        }
    }

    pub(crate) fn record_written(&self, machine: Option<&Machine>) -> Option<Timestamp> {
        machine.map_or(self.pool_record_written, |machine| machine.written)
    }

    /// A Machine's own record, or with `None` the pool's.
    pub(crate) fn record_of(&self, machine: Option<&'a Machine>) -> Result<&'a Record, RecordError> {
        machine.map_or(self.pool_record, |machine| machine.record.as_ref().map_err(|cause| *cause))
    }

    /// As [`Self::record_of`], with the keys that the Node has ahead of its Machine.
    pub(crate) fn whole_record_of(
        &self,
        machine: Option<&'a Machine>,
        node: Option<&Node>,
    ) -> Result<Cow<'a, Record>, RecordError> {
        let record = self.record_of(machine)?;
        Ok(machine.map_or(Cow::Borrowed(record), |machine| with_leads(record, machine, node, self.leads)))
    }
}
