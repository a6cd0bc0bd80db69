//! What a policy does for single hosts, for Nodes with no cloud, and for keys that an agent takes over.

mod commands;
mod control_plane;
mod hosts;
mod initial;
mod keys;

use capi_label_sync_e2e::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    let topics =
        [commands::scenarios(), control_plane::scenarios(), hosts::scenarios(), initial::scenarios()];
    topics.into_iter().flatten().collect()
}
