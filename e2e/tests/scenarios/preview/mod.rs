//! `preview`, judged by what the edit then does.

mod cast;
mod doubts;
mod edits;
mod limits;
mod templates;
pub mod trial;

use capi_label_sync_e2e::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    [doubts::scenarios(), edits::scenarios(), limits::scenarios(), templates::scenarios()]
        .into_iter()
        .flatten()
        .collect()
}
