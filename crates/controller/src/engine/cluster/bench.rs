//! Stands in for the engine in the tests of a Cluster's parts.

use capi_label_sync_api::report::Reporter;
use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::{Deletions, Inventory, Object};

use super::env::Env;
use crate::Settings;
use crate::engine::cache::Reports;
use crate::engine::fixtures::{at, inventory};
use crate::engine::outbox::Outbox;
use crate::engine::signature::Signature;

/// What an [`Env`] borrows.
pub struct Bench {
    settings: Settings,
    pub inventory: Inventory,
    outbox: Outbox,
    signature: Signature,
    deletions: Deletions,
    budgets: Catalog,
    reports: Reports,
}

impl Bench {
    pub fn new(objects: impl IntoIterator<Item = Object>) -> Self {
        Self {
            settings: Settings::default(),
            inventory: inventory(objects),
            outbox: Outbox::default(),
            signature: Signature::new(Reporter::default()),
            deletions: Deletions::new(Deletions::DEFAULT_GRACE),
            budgets: Catalog::default(),
            reports: Reports::new(1),
        }
    }

    pub fn at(&mut self, milliseconds: i64) -> Env<'_> {
        let Self { settings, inventory, outbox, signature, deletions, budgets, reports } = self;
        Env { now: at(milliseconds), settings, signature, deletions, inventory, budgets, reports, outbox }
    }
}
