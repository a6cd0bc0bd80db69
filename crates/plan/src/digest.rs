//! Digests that let a reader tell whether a report was made from the objects that it sees.

use capi_label_sync_api::view::Machine;
use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// Two releases that digest differently only make `status --wait` wait, so the form is not a stored format.
pub(crate) fn digest(value: &impl Serialize) -> u64 {
    let mut hasher = Sha256::new();
    // A hasher accepts every write, and every map key in our types is a string.
    serde_json::to_writer(&mut hasher, value).ok();
    hasher.finalize().iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// A group's Machines are digested by the wrapping sum of these, so that their order doesn't matter.
pub(crate) fn of_machine(machine: &Machine) -> u64 {
    digest(&(
        &machine.meta.uid,
        &machine.meta.labels,
        &machine.provider_id,
        machine.paused,
        machine.record.is_ok(),
        machine.updating,
        &machine.core_extras.taints,
        machine.core_extras.annotations.iter().filter(|(key, _)| key.in_default_domain()).collect::<Vec<_>>(),
    ))
}

pub(crate) fn of_ownerless(machine: &Machine) -> u64 {
    digest(&machine.meta.uid)
}

pub(crate) fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}
