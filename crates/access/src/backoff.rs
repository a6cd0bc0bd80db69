//! How long a watch waits before it tries again.

use std::time::Duration;

use tokio::time::Instant;

const FIRST: Duration = Duration::from_millis(250);
const LAST: Duration = Duration::from_secs(3);
/// With the jitter, still over a minute.
const SLOWEST: Duration = Duration::from_secs(80);

#[derive(Debug, Default)]
pub(crate) struct Backoff {
    pause: Duration,
    well_since: Option<Instant>,
    refused_since: Option<Instant>,
}

/// The wait before asking again for what has been missing or forbidden for this long. Only a person mends that,
/// and one who is about to has usually just broken it.
#[doc(hidden)]
pub fn pause_after_refusals(lasting: Duration) -> Duration {
    (lasting / 10).min(SLOWEST)
}

impl Backoff {
    pub(crate) fn note_well(&mut self) {
        self.well_since.get_or_insert_with(Instant::now);
    }

    pub(crate) fn forget_refusals(&mut self) {
        self.refused_since = None;
    }

    /// Whether the failures have gone on for long enough to reach the longest ordinary wait.
    pub(crate) fn is_at_last(&self) -> bool {
        self.pause >= LAST
    }

    /// The wait after one more failure. `may_slow` is for a refusal that can afford more than the ordinary.
    pub(crate) fn next(&mut self, may_slow: bool) -> Duration {
        if self.well_since.take().is_some_and(|since| since.elapsed() > LAST) {
            *self = Self::default();
        }
        self.pause = (self.pause * 2).clamp(FIRST, LAST);
        self.refused_since = may_slow.then(|| self.refused_since.unwrap_or_else(Instant::now));
        let slowed = self.refused_since.map(|since| pause_after_refusals(since.elapsed()));
        self.pause.max(slowed.unwrap_or_default()).mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    async fn pause_after(failing: Duration, backoff: &mut Backoff, may_slow: bool) -> Duration {
        let started = Instant::now();
        while started.elapsed() < failing {
            advance(backoff.next(may_slow)).await;
        }
        backoff.next(may_slow)
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_lasting_refusal_waits_over_3_s_and_a_good_spell_starts_afresh() {
        let mut backoff = Backoff::default();
        assert!(pause_after(Duration::from_hours(1), &mut backoff, false).await <= LAST);
        assert!(pause_after(Duration::from_secs(25), &mut backoff, true).await <= LAST);
        let slowest = pause_after(Duration::from_mins(15), &mut backoff, true).await;
        assert!((Duration::from_mins(1)..=SLOWEST).contains(&slowest), "{slowest:?}");
        backoff.note_well();
        assert!(backoff.next(true) > LAST, "a moment is no good spell");
        backoff.note_well();
        advance(LAST * 2).await;
        assert!(backoff.next(true) <= FIRST);
    }
}
