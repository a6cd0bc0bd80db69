//! The rules, on small fixtures and with no server.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a malformed fixture should stop its test")]

mod extras;
mod head_start;
mod kubelets;
mod pool_record;
mod properties;
mod record_size;
mod roles;
mod sources;
mod unknowns;
mod world;
