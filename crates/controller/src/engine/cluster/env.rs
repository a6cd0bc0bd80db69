//! What a Cluster borrows from the engine for one step.

use capi_label_sync_api::report::Reporter;
use capi_label_sync_plan::Inventory;
use jiff::Timestamp;

use crate::Settings;
use crate::engine::cache::Reports;
use crate::engine::outbox::Outbox;

/// It can change nothing but the outbox.
pub struct Env<'a> {
    pub now: Timestamp,
    pub settings: &'a Settings,
    /// How this installation signs its reports.
    pub reporter: &'a Reporter,
    pub inventory: &'a Inventory,
    pub reports: &'a Reports,
    pub outbox: &'a mut Outbox,
}
