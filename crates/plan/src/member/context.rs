//! What a plan is told besides the objects.

use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_api::view::Machine;
use jiff::Timestamp;

use crate::{Contests, HeadStart, LabelClock};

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
}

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
        }
    }

    /// A Machine's own record, or with `None` the pool's.
    pub(crate) fn record_of(&self, machine: Option<&'a Machine>) -> Result<&'a Record, RecordError> {
        machine.map_or(self.pool_record, |machine| machine.record.as_ref().map_err(|cause| *cause))
    }
}
