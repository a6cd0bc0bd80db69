//! Room in the record for policies' keys. One that is recorded keeps its place, so a full record removes nothing.

use std::fmt::Display;

use capi_label_sync_api::record::{Entry, Record};

use crate::refusal::RECORD_BUDGET;

/// The bytes that are left. Few plans have a new key, so they are counted on first use.
#[derive(Default)]
pub(super) struct Room(Option<usize>);

impl Room {
    /// Sets aside room for an entry that `stored` lacks. False when there is none.
    pub(super) fn take(&mut self, stored: &Record, key: &impl Display, entry: &Entry) -> bool {
        let unused = || RECORD_BUDGET.saturating_sub(stored.to_annotation().map_or(0, |text| text.len()));
        let left = self.0.get_or_insert_with(unused);
        let Some(rest) = left.checked_sub(entry.size(key)) else { return false };
        *left = rest;
        true
    }
}
