//! Candidates against a Lease that is kept in memory, on a clock that only moves when all of them wait.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;

/// What stands between one candidate and the server.
#[derive(Clone, Copy, Debug, Default)]
enum Path {
    #[default]
    Clear,
    /// A request is carried out at once, and answered this much later.
    Slow(Duration),
    Failing,
    Hanging,
}

#[derive(Clone, Default)]
struct Server(Arc<Mutex<Option<Value>>>);

fn refusal(code: u16, reason: &str) -> (u16, Value) {
    (code, json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason}))
}

impl Server {
    /// As an API server does, it takes an update that has no resourceVersion whatever is stored.
    fn serve(&self, method: &Method, body: &[u8]) -> (u16, Value) {
        let mut stored = self.0.lock().unwrap();
        if method == Method::GET {
            return stored.clone().map_or(refusal(404, "NotFound"), |lease| (200, lease));
        }
        let mut lease: Value = serde_json::from_slice(body).unwrap();
        let version = stored.as_ref().and_then(|lease| lease["metadata"]["resourceVersion"].as_str());
        let sent = lease["metadata"]["resourceVersion"].as_str();
        if method == Method::POST && stored.is_some() {
            return refusal(409, "AlreadyExists");
        }
        if sent.is_some() && sent != version {
            return refusal(409, "Conflict");
        }
        let next = version.map_or(1, |version| version.parse::<u32>().unwrap() + 1);
        lease["metadata"]["resourceVersion"] = next.to_string().into();
        *stored = Some(lease.clone());
        (200, lease)
    }

    /// Someone else writes the Lease, with a clock of their own.
    fn give_to(&self, holder: &str, renew_time: &str) {
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 8, "renewTime": renew_time});
        self.serve(&Method::PUT, json!({"metadata": {"name": "lease"}, "spec": spec}).to_string().as_bytes());
    }

    fn holder(&self) -> Option<String> {
        self.0.lock().unwrap().as_ref()?["spec"]["holderIdentity"].as_str().map(str::to_owned)
    }

    fn candidate(&self) -> (Candidate, Arc<Mutex<Path>>) {
        let path = Arc::new(Mutex::new(Path::Clear));
        let ends = (self.clone(), path.clone());
        let service = tower::service_fn(move |request: Request<Body>| {
            let (server, path) = ends.clone();
            async move {
                let path = *path.lock().unwrap();
                let method = request.method().clone();
                let body = request.into_body().collect_bytes().await.unwrap();
                let (code, answer) = match path {
                    Path::Clear | Path::Slow(_) => server.serve(&method, &body),
                    Path::Failing => refusal(500, "InternalError"),
                    Path::Hanging => std::future::pending().await,
                };
                if let Path::Slow(delay) = path {
                    sleep(delay).await;
                }
                let answer = Body::from(answer.to_string().into_bytes());
                Ok::<_, Infallible>(Response::builder().status(code).body(answer).unwrap())
            }
        });
        (
            Candidate::new(
                Client::new(service, "system"),
                &"system".into(),
                "lease".into(),
                LeaseTimings::default(),
            ),
            path,
        )
    }

    async fn leader(&self) -> (Candidate, Arc<Mutex<Path>>) {
        let (mut leader, path) = self.candidate();
        assert_eq!(time_of(leader.campaign(|| ())).await, Some(Duration::ZERO));
        (leader, path)
    }
}

/// `None` if it is still going after a minute.
async fn time_of(work: impl Future<Output = ()>) -> Option<Duration> {
    let started = Instant::now();
    timeout(Duration::from_mins(1), work).await.ok().map(|()| started.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_renews_keeps_the_lease_from_a_standby() {
    let server = Server::default();
    let (mut leader, _) = server.leader().await;
    let (mut standby, _) = server.candidate();
    assert_eq!(tokio::join!(time_of(leader.hold()), time_of(standby.campaign(|| ()))), (None, None));
    assert_eq!(server.holder(), Some(leader.identity));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_a_standby_starts() {
    for fault in [Path::Failing, Path::Hanging] {
        let server = Server::default();
        let (mut leader, path) = server.leader().await;
        let (mut standby, _) = server.candidate();
        *path.lock().unwrap() = fault;
        let times = tokio::join!(time_of(leader.hold()), time_of(standby.campaign(|| ())));
        assert_eq!(times, (Some(Duration::from_secs(10)), Some(Duration::from_secs(15))), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_outlasts_one_renewal_that_hangs_and_several_that_fail() {
    // The slow renewal is carried out, and answered after it was given up on.
    for fault in [Path::Failing, Path::Hanging, Path::Slow(Duration::from_secs(6))] {
        for start in [100, 1000, 1900, 2100].map(Duration::from_millis) {
            let server = Server::default();
            let (mut leader, path) = server.leader().await;
            let spell = async {
                sleep(start).await;
                *path.lock().unwrap() = fault;
                sleep(Duration::from_millis(4850)).await;
                *path.lock().unwrap() = Path::Clear;
            };
            assert_eq!(tokio::join!(time_of(leader.hold()), spell).0, None, "{fault:?} after {start:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_counts_from_when_a_renewal_was_sent_and_not_from_its_answer() {
    let server = Server::default();
    let (mut leader, path) = server.leader().await;
    *path.lock().unwrap() = Path::Slow(Duration::from_secs(3));
    // The renewal that is sent after 2 s is the last one to arrive.
    let cut = async {
        sleep(Duration::from_secs(3)).await;
        *path.lock().unwrap() = Path::Hanging;
    };
    assert_eq!(tokio::join!(time_of(leader.hold()), cut).0, Some(Duration::from_secs(2 + 10)));
}

#[tokio::test(start_paused = true)]
async fn a_standby_goes_by_its_own_clock_whatever_time_the_lease_names() {
    for renew_time in ["2000-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"] {
        let server = Server::default();
        server.give_to("another", renew_time);
        let (mut standby, _) = server.candidate();
        assert_eq!(time_of(standby.campaign(|| ())).await, Some(Duration::from_secs(8)), "{renew_time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_lease_was_taken_stops_at_its_next_renewal_and_leaves_it_be() {
    let server = Server::default();
    let (mut leader, _) = server.leader().await;
    server.give_to("another", "2000-01-01T00:00:00.000000Z");
    assert_eq!(time_of(leader.hold()).await, Some(Duration::from_secs(2)));
    assert_eq!(server.holder().as_deref(), Some("another"));
}

#[tokio::test(start_paused = true)]
async fn of_two_that_both_find_it_free_one_gets_it() {
    let server = Server::default();
    server.give_to("", "2000-01-01T00:00:00.000000Z");
    let [mut first, mut second] = [(); 2].map(|()| {
        let (candidate, path) = server.candidate();
        *path.lock().unwrap() = Path::Slow(Duration::from_millis(10));
        candidate
    });
    let taken: [_; 2] = tokio::join!(first.try_to_take(), second.try_to_take()).into();
    assert_eq!(taken.iter().filter(|taken| **taken == Ok(true)).count(), 1, "{taken:?}");
}

#[tokio::test(start_paused = true)]
async fn resigning_frees_our_own_lease_at_once_and_nobody_elses() {
    let server = Server::default();
    server.leader().await.0.resign().await;
    let (mut next, _) = server.leader().await;
    server.give_to("another", "2000-01-01T00:00:00.000000Z");
    next.resign().await;
    assert_eq!(server.holder().as_deref(), Some("another"));
}

#[test]
fn a_command_takes_a_lease_for_held_until_two_seconds_after_it_has_run_out() {
    for (holder, age, is_held) in [("pod", 9, true), ("pod", 10, false), ("pod", -60, true), ("", 0, false)] {
        let renewed = "2026-01-01T00:00:00.000000Z";
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 8, "renewTime": renewed});
        let lease = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        let now = renewed.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(age);
        assert_eq!(lease_state(&lease, now) != LeaseState::Free, is_held, "{holder:?} after {age} s");
    }
}
