//! `preview`, judged by what the edit then does.

mod cast;
mod edits;
mod limits;
mod trial;

use capi_label_sync_e2e::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    [edits::scenarios(), limits::scenarios()].into_iter().flatten().collect()
}
