//! The rules, on small fixtures and with no server.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a malformed fixture should stop its test")]

mod cloud_labels;
mod core_extras;
mod denied;
mod extras;
mod forecast;
mod head_start;
mod hints;
mod holds;
mod initial;
mod kubelets;
mod leads;
mod missing_policy;
mod no_node;
mod pacing;
mod per_machine;
mod pool_record;
mod properties;
mod record_size;
mod roles;
mod sources;
mod unknowns;
mod world;
