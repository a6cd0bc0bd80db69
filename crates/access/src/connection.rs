//! A kube client whose every request ends: in time, and within a size.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::client::Body;
use kube::{Client, Config};
use tokio::time::{Instant, sleep_until, timeout_at};
use tower::BoxError;

use crate::Failure;
use crate::meter::{MAX_OBJECT, MAX_PAGE, Meter, Server};

/// How long a server may stay silent.
const DEADLINE: Duration = Duration::from_secs(8);
/// A watch asks the server to end it after this long. Only so can a quiet one be told from a dead one.
pub(crate) const WATCH_SECONDS: u32 = 5;
/// How long a watch may stay silent. With core's head start, a change that it missed still lands within 10 s.
const WATCH_DEADLINE: Duration = Duration::from_secs(7);
/// A long answer earns more time at this rate, so a slow link works and a drip doesn't.
const BYTES_A_SECOND: usize = 64 * 1024;
/// A server that ends every watch at once must not make us spin.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// Nor one whose list goes on in empty pages.
const SHORTEST_READ: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct Connection(Client);

impl Connection {
    /// Needs a Tokio runtime.
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        Self::to(Server::Management, config)
    }

    pub(crate) fn to(server: Server, mut config: Config) -> Result<Self, kube::Error> {
        // kube's own retries obey any Retry-After, however long.
        config.default_retry = false;
        let namespace = config.default_namespace.clone();
        let state = State {
            client: Client::try_from(config.clone())?,
            made: Instant::now(),
            watch_ended: Instant::now(),
        };
        let pool = Arc::new(Pool { server, config, state: Mutex::new(state) });
        Ok(Self(Client::new(tower::service_fn(move |request| send(pool.clone(), request)), namespace)))
    }

    pub fn client(&self) -> Client {
        self.0.clone()
    }
}

struct Pool {
    server: Server,
    config: Config,
    state: Mutex<State>,
}

struct State {
    client: Client,
    made: Instant,
    /// When the server last ended a watch as it was asked to.
    watch_ended: Instant,
}

impl Pool {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When one socket goes dead, the idle ones beside it usually have too.
    fn drop_sockets(&self, request_started: Instant) {
        let mut state = self.state();
        if state.made <= request_started
            && let Ok(client) = Client::try_from(self.config.clone())
        {
            (state.client, state.made) = (client, Instant::now());
        }
    }
}

type Guarded = StreamBody<futures::stream::BoxStream<'static, Result<Frame<Bytes>, BoxError>>>;

async fn send(pool: Arc<Pool>, request: Request<Body>) -> Result<Response<Guarded>, BoxError> {
    let asks_to_watch =
        request.uri().query().is_some_and(|query| query.split('&').any(|part| part == "watch=true"));
    let is_read = request.method() == Method::GET;
    let (client, started) = (pool.state().client.clone(), Instant::now());
    let Ok(response) = timeout_at(started + DEADLINE, client.send(request)).await else {
        pool.drop_sockets(started);
        return Err(Failure::TimedOut.into());
    };
    let (head, body) = response?.into_parts();
    // An error's body is read whole, whatever was asked for.
    let is_watch = asks_to_watch && head.status.is_success();
    let is_page = is_read && !is_watch && head.status.is_success();
    let meter = Meter::new(if is_page { MAX_PAGE } else { MAX_OBJECT }, pool.server, is_watch);
    if is_page && pool.server == Server::Tenants {
        sleep_until(started + SHORTEST_READ).await;
    }
    let reader = Reader { pool, body, started, is_watch, meter, received: 0 };
    let frames = futures::stream::try_unfold(reader, |mut reader| async move {
        Ok(reader.next().await?.map(|data| (Frame::data(data), reader)))
    });
    Ok(Response::from_parts(head, StreamBody::new(frames.boxed())))
}

struct Reader {
    pool: Arc<Pool>,
    body: Body,
    started: Instant,
    is_watch: bool,
    meter: Meter,
    received: usize,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>, BoxError> {
        let paid = self.started + self.meter.time_owed().min(self.started.elapsed() + DEADLINE);
        if paid > Instant::now() {
            sleep_until(paid).await;
        }
        let earned = Duration::from_secs((self.received / BYTES_A_SECOND) as u64);
        let allowed = if self.is_watch { WATCH_DEADLINE } else { DEADLINE };
        let deadline = allowed + Duration::min(earned, self.started.elapsed());
        let data = match timeout_at(self.started + deadline, self.body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(error))) => {
                // kube takes a watch that was cut off for one that ended, and starts the next at once.
                if self.is_watch {
                    sleep_until(self.started + SHORTEST_WATCH).await;
                }
                return Err(error.into());
            }
            Ok(None) => {
                if self.is_watch {
                    self.pool.state().watch_ended = Instant::now();
                    sleep_until(self.started + SHORTEST_WATCH).await;
                }
                return Ok(None);
            }
            Err(_) => {
                self.pool.drop_sockets(self.started);
                // One stalled watch resumes on a new socket. A relist would only add to a busy server's load.
                let was_healthy =
                    self.is_watch && self.pool.state().watch_ended.elapsed() < DEADLINE + DEADLINE / 2;
                return if was_healthy { Ok(None) } else { Err(Failure::TimedOut.into()) };
            }
        };
        self.received = self.received.saturating_add(data.len());
        self.meter.admit(&data)?;
        Ok(Some(data))
    }
}
