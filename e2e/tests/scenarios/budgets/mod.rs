//! NodeLabelBudget. A long interval stands for "halfway", so that no scenario races a clock.

mod commands;
mod fleet;
mod layers;
mod mistakes;
mod pacing;
mod restarts;
mod schema;
pub mod watching;

use capi_label_sync_e2e::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let topics = [
        commands::scenarios(),
        fleet::scenarios(),
        layers::scenarios(),
        mistakes::scenarios(),
        pacing::scenarios(),
        restarts::scenarios(),
        schema::scenarios(),
    ];
    topics.into_iter().flatten().collect()
}
