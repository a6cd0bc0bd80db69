//! A kube client whose every request ends: in time, and within a size.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::{Method, Request, Response, Uri, Version};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::client::Body;
use kube::{Client, Config};
use tokio::time::{Instant, sleep_until, timeout_at};
use tower::BoxError;

use crate::meter::{MAX_OBJECT, MAX_PAGE, Meter, Pace, Server};
use crate::throttle::{Target, Throttle};
use crate::{Failure, transport};

/// How long a server may take over an answer, or over one event of a watch.
const DEADLINE: Duration = Duration::from_secs(8);
/// HTTP/1.1 has no pings. Only a watch that ends this soon can be told from a dead one there.
pub(crate) const UNPINGED_WATCH_SECONDS: u32 = 5;
/// How late a server may be in ending a watch.
const WATCH_SLACK: Duration = Duration::from_secs(2);
/// A long answer earns more time at this rate, so a slow link works and a drip doesn't.
const BYTES_A_SECOND: usize = 64 * 1024;
/// A server whose list goes on in empty pages must not make us spin.
const SHORTEST_READ: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Connection {
    client: Client,
    pool: Arc<Pool>,
}

impl Connection {
    /// Needs a Tokio runtime.
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        Self::to(Server::Management, config)
    }

    pub(crate) fn to(server: Server, config: Config) -> Result<Self, kube::Error> {
        // A tenant's server could name any time at all.
        let throttle = (server == Server::Management).then(Throttle::default);
        let sockets = Some((transport::client(server, &config)?, Instant::now()));
        Ok(Self::over(Pool {
            server,
            config,
            deadline: DEADLINE,
            state: Mutex::new(State { sockets, throttle }),
        }))
    }

    fn over(pool: Pool) -> Self {
        let namespace = pool.config.default_namespace.clone();
        let pool = Arc::new(pool);
        let shared = pool.clone();
        let client = Client::new(tower::service_fn(move |request| send(shared.clone(), request)), namespace);
        Self { client, pool }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// For the Lease. It has sockets of its own, so it queues behind nothing, and waits for no `Retry-After`.
    #[doc(hidden)]
    pub fn urgent_client(&self, deadline: Duration) -> Client {
        let Pool { server, config, .. } = self.pool.as_ref();
        Self::over(Pool { server: *server, config: config.clone(), deadline, state: Mutex::default() }).client
    }
}

struct Pool {
    server: Server,
    config: Config,
    /// For an answer that is no watch, and for any answer's head.
    deadline: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With when it was made. `None` until the next request makes one.
    sockets: Option<(Client, Instant)>,
    throttle: Option<Throttle>,
}

impl Pool {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn client_for(&self, target: &Target) -> Result<Client, BoxError> {
        let mut state = self.state();
        if let Some(throttle) = &state.throttle {
            throttle.admit(target)?;
        }
        if let Some((client, _)) = &state.sockets {
            return Ok(client.clone());
        }
        let client = transport::client(self.server, &self.config)?;
        state.sockets = Some((client.clone(), Instant::now()));
        Ok(client)
    }

    /// When one socket goes dead, the idle ones beside it usually have too. Requests under way keep theirs.
    fn drop_sockets(&self, request_started: Instant) {
        self.state().sockets.take_if(|(_, made)| *made <= request_started);
    }
}

/// Drops the sockets if a request is given up on, by us or by the caller. A server that is stuck can still answer
/// pings, and would get every retry.
struct Unanswered<'a>(Option<&'a Pool>, Instant);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(pool) = self.0 {
            pool.drop_sockets(self.1);
        }
    }
}

/// After how many seconds the server is asked to end it. `None` for what is no watch.
fn watch_seconds(uri: &Uri) -> Option<u32> {
    let mut parts = uri.query()?.split('&');
    let seconds = parts.clone().find_map(|part| part.strip_prefix("timeoutSeconds=")?.parse().ok());
    parts.any(|part| part == "watch=true").then(|| seconds.unwrap_or(UNPINGED_WATCH_SECONDS))
}

type Guarded = StreamBody<futures::stream::BoxStream<'static, Result<Frame<Bytes>, BoxError>>>;

async fn send(pool: Arc<Pool>, request: Request<Body>) -> Result<Response<Guarded>, BoxError> {
    let (target, watch_seconds) = (Target::of(&request), watch_seconds(request.uri()));
    let is_read = request.method() == Method::GET;
    let (client, started) = (pool.client_for(&target)?, Instant::now());
    let response = {
        let mut unanswered = Unanswered(Some(&pool), started);
        let response =
            timeout_at(started + pool.deadline, client.send(request)).await.map_err(|_| Failure::TimedOut)?;
        unanswered.0.take();
        response
    };
    let (head, body) = response?.into_parts();
    if let Some(throttle) = &mut pool.state().throttle {
        throttle.note(target, &head);
    }
    // An error's body is read whole, whatever was asked for.
    let watch_seconds = watch_seconds.filter(|_| head.status.is_success());
    let allowed = watch_seconds.map_or(pool.deadline, |asked| {
        let seconds = if head.version == Version::HTTP_2 { asked } else { asked.min(UNPINGED_WATCH_SECONDS) };
        Duration::from_secs(seconds.into()) + WATCH_SLACK
    });
    let is_page = is_read && watch_seconds.is_none() && head.status.is_success();
    let meter = Meter::new(if is_page { MAX_PAGE } else { MAX_OBJECT }, pool.server, watch_seconds.is_some());
    if is_page && pool.server == Server::Tenants {
        sleep_until(started + SHORTEST_READ).await;
    }
    let pace = Pace::new(pool.server);
    let reader = Reader { pool, body, started, allowed, meter, pace, received: 0, on_line: Duration::ZERO };
    let frames = futures::stream::try_unfold(reader, |mut reader| async move {
        Ok(reader.next().await?.map(|data| (Frame::data(data), reader)))
    });
    Ok(Response::from_parts(head, StreamBody::new(frames.boxed())))
}

struct Reader {
    pool: Arc<Pool>,
    body: Body,
    started: Instant,
    /// For the whole answer, before what it earns.
    allowed: Duration,
    meter: Meter,
    pace: Pace,
    received: usize,
    /// How long we have waited for the rest of a watch's current line.
    on_line: Duration,
}

fn earned(bytes: usize) -> Duration {
    Duration::from_secs((bytes / BYTES_A_SECOND) as u64)
}

impl Reader {
    fn deadline(&self, now: Instant) -> Instant {
        let whole = self.started + self.allowed + earned(self.received).min(now - self.started);
        // A server that drips an event still answers pings.
        match self.meter.unfinished_line() {
            0 => whole,
            bytes => whole.min(now + (DEADLINE + earned(bytes)).saturating_sub(self.on_line)),
        }
    }

    async fn next(&mut self) -> Result<Option<Bytes>, BoxError> {
        self.pace.wait().await;
        let asked = Instant::now();
        let Ok(frame) = timeout_at(self.deadline(asked), self.body.frame()).await else {
            self.pool.drop_sockets(self.started);
            return Err(Failure::TimedOut.into());
        };
        let Some(frame) = frame.transpose()? else { return Ok(None) };
        let data = frame.into_data().unwrap_or_default();
        self.received = self.received.saturating_add(data.len());
        let was_within_line = self.meter.unfinished_line() > 0;
        let lines = self.meter.admit(&data)?;
        self.pace.charge(lines);
        self.on_line =
            if was_within_line && lines == 0 { self.on_line + asked.elapsed() } else { Duration::ZERO };
        Ok(Some(data))
    }
}
