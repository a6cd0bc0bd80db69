//! Wall time that doesn't jump, so that a corrected clock can't cut a head start short.

use jiff::Timestamp;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub(super) struct Clock(Timestamp, Instant);

impl Clock {
    pub(super) fn start() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    pub(super) fn now(&self) -> Timestamp {
        self.0.checked_add(self.1.elapsed()).unwrap_or(self.0)
    }

    pub(super) async fn sleep_until(&self, at: Option<Timestamp>) {
        match at {
            Some(at) => {
                tokio::time::sleep(at.duration_since(self.now()).try_into().unwrap_or_default()).await;
            }
            None => std::future::pending().await,
        }
    }
}
