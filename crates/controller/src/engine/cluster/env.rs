//! What a Cluster borrows from the engine for one step.

use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::{Deletions, Inventory};
use jiff::Timestamp;

use crate::Settings;
use crate::engine::cache::Reports;
use crate::engine::outbox::Outbox;
use crate::engine::signature::Signature;

/// It can change nothing but the outbox.
pub struct Env<'a> {
    pub now: Timestamp,
    pub settings: &'a Settings,
    pub signature: &'a Signature,
    pub deletions: &'a Deletions,
    pub inventory: &'a Inventory,
    pub budgets: &'a Catalog,
    pub reports: &'a Reports,
    pub outbox: &'a mut Outbox,
}
