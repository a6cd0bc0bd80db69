//! What outlives a session.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::metrics::Metrics;
use crate::repeats::Repeats;

/// The wait before starting over with what could not be started.
pub(crate) const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Shared {
    pub metrics: Metrics,
    pub warnings: Repeats,
    pub ready: AtomicBool,
}
