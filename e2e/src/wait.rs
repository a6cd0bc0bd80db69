//! Waiting for something to become true, or to stay so.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// Generous, since a busy machine is no bug. It also outlasts core's 30 s between reconnections.
const PATIENCE: Duration = Duration::from_secs(90);
const SLOWEST_POLL: Duration = Duration::from_millis(400);

/// Repeats `check` until it passes. A failure names `what` and gives the last error.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(PATIENCE, what, check).await
}

pub async fn eventually_within<T>(
    patience: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(20);
    let mut last = anyhow!("the check never returned");
    while let Ok(outcome) = timeout_at(deadline, check()).await {
        match outcome {
            Ok(value) => return Ok(value),
            Err(error) => last = error,
        }
        if Instant::now() >= deadline {
            break;
        }
        sleep(pause).await;
        pause = SLOWEST_POLL.min(pause * 3 / 2);
    }
    Err(last.context(format!("waited {patience:?} until {what}")))
}

/// Requires `check` to pass now and throughout `period`.
pub async fn consistently(
    period: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<()>,
) -> Result<()> {
    let started = Instant::now();
    loop {
        let last = started.elapsed() >= period;
        check()
            .await
            .with_context(|| format!("after {:.1?} it was untrue that {what}", started.elapsed()))?;
        if last {
            return Ok(());
        }
        sleep(SLOWEST_POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{bail, ensure};

    use super::*;

    #[tokio::test]
    async fn a_wait_that_fails_says_what_for_and_what_it_last_saw() {
        let check = async || -> Result<()> { bail!("it is silver") };
        let error = eventually_within(Duration::from_millis(50), "it is gold", check).await.unwrap_err();
        assert_eq!(format!("{error:#}"), "waited 50ms until it is gold: it is silver");
    }

    #[tokio::test]
    async fn something_that_stops_being_true_is_not_consistent() {
        let mut checks = 0;
        let check = async || {
            checks += 1;
            ensure!(checks == 1, "it changed");
            Ok(())
        };
        assert!(consistently(Duration::from_mins(1), "it stays", check).await.is_err());
    }
}
