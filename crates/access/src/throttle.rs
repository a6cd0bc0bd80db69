//! The management server's `Retry-After`.

use std::collections::HashMap;
use std::time::Duration;

use http::response::Parts;
use http::{Method, Request, StatusCode, header};
use tokio::time::Instant;

use crate::Failure;

const LONGEST: Duration = Duration::from_secs(30);

/// A wait is for one method and path: one tenant's admission webhook can ask for it too.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target(Method, String);

impl Target {
    pub(crate) fn of<B>(request: &Request<B>) -> Self {
        Self(request.method().clone(), request.uri().path().to_owned())
    }
}

/// A request that comes too soon fails again unsent. Were it held back, a write could be stale when it left.
#[derive(Default)]
pub(crate) struct Throttle(HashMap<Target, (Instant, Failure)>);

impl Throttle {
    pub(crate) fn admit(&self, target: &Target) -> Result<(), Failure> {
        match self.0.get(target) {
            Some((until, failure)) if *until > Instant::now() => Err(*failure),
            _ => Ok(()),
        }
    }

    pub(crate) fn note(&mut self, target: Target, answer: &Parts) {
        if answer.status != StatusCode::TOO_MANY_REQUESTS && !answer.status.is_server_error() {
            return;
        }
        let seconds = answer.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let Some(seconds) = seconds else { return };
        let now = Instant::now();
        self.0.retain(|_, (until, _)| *until > now);
        let until = now + Duration::from_secs(seconds).min(LONGEST);
        self.0.insert(target, (until, Failure::of_code(answer.status.as_u16())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(path: &str) -> Target {
        Target::of(&Request::get(path).body(()).unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_is_kept_for_its_own_path_and_for_30_s_at_most() {
        let cases =
            [(429, "7", 7), (503, "7", 7), (429, "86400", 30), (200, "7", 0), (409, "7", 0), (429, "-1", 0)];
        for (status, retry_after, expected) in cases {
            let answer = http::Response::builder().status(status).header("retry-after", retry_after);
            let (mut throttle, started) = (Throttle::default(), Instant::now());
            throttle.note(target("/a?watch=true"), &answer.body(()).unwrap().into_parts().0);
            assert_eq!(throttle.admit(&target("/b")), Ok(()));
            while throttle.admit(&target("/a?limit=1")).is_err() {
                tokio::time::advance(Duration::from_secs(1)).await;
            }
            assert_eq!(started.elapsed().as_secs(), expected, "{status} with {retry_after}");
        }
    }
}
