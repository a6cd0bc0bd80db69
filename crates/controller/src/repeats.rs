//! Keeps a warning that is repeated for many objects, or for long, to one line of the log.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// A warning that has not come for this long is news again.
const QUIET: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct Repeats(Mutex<HashMap<String, Instant>>);

impl Repeats {
    /// Notes a warning, and says whether it is the first of a run.
    pub(crate) fn note(&self, warning: String) -> bool {
        let mut last_came = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = last_came.insert(warning, Instant::now()).is_none_or(|last| last.elapsed() >= QUIET);
        if is_first {
            last_came.retain(|_, last| last.elapsed() < QUIET);
        }
        is_first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_warning_is_news_only_after_a_quiet_spell() {
        let repeats = Repeats::default();
        assert!(repeats.note("a".into()) && repeats.note("b".into()));
        for _ in 0..10 {
            tokio::time::advance(QUIET / 2).await;
            assert!(!repeats.note("a".into()));
        }
        assert!(repeats.note("b".into()));
    }
}
