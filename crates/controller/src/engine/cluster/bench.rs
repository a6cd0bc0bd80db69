//! Stands in for the engine in the tests of a Cluster's parts.

use capi_label_sync_api::report::Reporter;
use capi_label_sync_plan::{Inventory, Object};

use super::env::Env;
use crate::Settings;
use crate::engine::cache::Reports;
use crate::engine::fixtures::{at, inventory};
use crate::engine::outbox::Outbox;

/// What an [`Env`] borrows.
pub struct Bench {
    settings: Settings,
    pub inventory: Inventory,
    outbox: Outbox,
    reporter: Reporter,
    reports: Reports,
}

impl Bench {
    pub fn new(objects: impl IntoIterator<Item = Object>) -> Self {
        Self {
            settings: Settings::default(),
            inventory: inventory(objects),
            outbox: Outbox::default(),
            reporter: Reporter::default(),
            reports: Reports::new(1),
        }
    }

    pub fn at(&mut self, milliseconds: i64) -> Env<'_> {
        let Self { settings, inventory, outbox, reporter, reports } = self;
        Env { now: at(milliseconds), settings, reporter, inventory, reports, outbox }
    }
}
