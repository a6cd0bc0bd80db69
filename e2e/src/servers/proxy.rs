//! A second loopback address for a server, at which it can misbehave above the network.
//!
//! Every fault is bounded in time and size, so that a client which never gives up fails its test and no more.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use http::{Method, Request, Response, Version, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use super::{ApiServer, Kubeconfig};
use crate::process::{free_port, lock};
use crate::wait::eventually;

const LONGEST_STALL: u64 = 120;
const ENDLESS_MIB: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No request is answered.
    Hang,
    /// Every answer comes at a byte a second.
    Drip,
    /// Every answer goes on and on, as fast as it is read.
    EndlessBody,
    /// Every answer is 200, and not JSON.
    Garbage,
    /// Every request gets this status.
    Status(u16),
    /// Every request gets a 429, with a `Retry-After` of this many seconds.
    Throttle(u32),
    /// As `Status`, for writes alone.
    WriteStatus(u16),
    /// This many patches of Machines or Nodes pass. Later ones hang, and never reach the server.
    HangAfterPatches(usize),
    /// Every watch is told that its resourceVersion is too old.
    ExpiredWatches,
    /// Watch events come this much later.
    DelayedWatches(Duration),
    /// Every request takes this much longer to arrive.
    Distant(Duration),
    /// In every answer, the first text becomes the second.
    Replace(&'static str, &'static str),
}

/// Dropping it closes the port and every connection.
pub struct Proxy {
    kubeconfig: Kubeconfig,
    state: Arc<State>,
    open: Arc<()>,
    _task: JoinSet<()>,
}

struct State {
    upstream: kube::Client,
    fault: watch::Sender<Option<Fault>>,
    patches: AtomicUsize,
    hits: Mutex<Vec<Hit>>,
}

/// A request that met a fault.
#[derive(Clone, Debug)]
pub struct Hit {
    pub at: Instant,
    pub uri: http::Uri,
}

type Answer = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

impl Proxy {
    /// In every answer that it makes up, so that a test can look for where one was copied to.
    pub const CANARY: &str = "words-of-the-server";

    /// Passes requests on as `user`.
    pub async fn to(server: &ApiServer, user: Kubeconfig) -> Result<Self> {
        let identity = server.serving_identity()?;
        #[expect(deprecated, reason = "for lack of post-quantum key exchange, which loopback can do without")]
        let tls =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let mut tls = tls.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?,
        )?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let (acceptor, port) = (TlsAcceptor::from(Arc::new(tls)), free_port()?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let state = Arc::new(State {
            upstream: user.client()?,
            fault: watch::Sender::new(None),
            patches: AtomicUsize::new(0),
            hits: Mutex::default(),
        });
        let open = Arc::new(());
        let (shared, counter) = (state.clone(), Arc::downgrade(&open));
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (acceptor, state, still_open) = (acceptor.clone(), shared.clone(), counter.upgrade());
                connections.spawn(async move {
                    socket.set_nodelay(true)?;
                    let socket = acceptor.accept(socket).await?;
                    let is_http2 = socket.get_ref().1.alpn_protocol() == Some(b"h2");
                    let socket = TokioIo::new(socket);
                    let service = hyper::service::service_fn(|request| state.clone().answer(request));
                    let outcome = if is_http2 {
                        http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service).await
                    } else {
                        http1::Builder::new().serve_connection(socket, service).await
                    };
                    drop(still_open);
                    anyhow::Ok(outcome?)
                });
            }
        });
        Ok(Self { kubeconfig: user.at_port(port), state, open, _task: task })
    }

    pub fn kubeconfig(&self) -> Kubeconfig {
        self.kubeconfig.clone()
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }

    /// Also ends the open watches, so that their successors meet the fault.
    pub fn set(&self, fault: Fault) {
        self.state.patches.store(0, Ordering::Relaxed);
        lock(&self.state.hits).clear();
        self.state.fault.send_replace(Some(fault));
    }

    /// A request that is stuck in the fault stays so. A watch that it only delays or alters ends.
    pub fn mend(&self) {
        self.state.fault.send_replace(None);
    }

    /// Those that have met the fault that was last set.
    pub fn hits(&self) -> Vec<Hit> {
        lock(&self.state.hits).clone()
    }

    /// Waits until this many requests have met the fault that was last set.
    pub async fn until_hit(&self, times: usize) -> Result<()> {
        eventually(&format!("{times} requests have met the fault"), async || {
            let hits = lock(&self.state.hits).len();
            ensure!(hits >= times, "{hits} have");
            Ok(())
        })
        .await
    }
}

fn streamed(code: u16, body: impl Stream<Item = Bytes> + Send + 'static) -> Result<Answer> {
    let frames = StreamBody::new(body.map(|data| Ok(Frame::data(data))).boxed());
    let answer = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    Ok(answer.body(frames)?)
}

fn whole(code: u16, body: impl std::fmt::Display) -> Result<Answer> {
    streamed(code, stream::iter([format!("{body}\n").into()]))
}

fn status(code: u16) -> Value {
    let words = Proxy::CANARY;
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": words, "message": words})
}

impl State {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Answer> {
        let mut changes = self.fault.subscribe();
        let fault = *changes.borrow_and_update();
        let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
        let is_counted = request.method() == Method::PATCH && !request.uri().path().ends_with("/status");
        let applies = |fault: &Fault| match fault {
            Fault::WriteStatus(_) => request.method() != Method::GET,
            Fault::HangAfterPatches(n) => is_counted && self.patches.fetch_add(1, Ordering::Relaxed) >= *n,
            Fault::ExpiredWatches | Fault::DelayedWatches(_) => is_watch,
            _ => true,
        };
        let fault = fault.filter(applies);
        lock(&self.hits).extend(fault.map(|_| Hit { at: Instant::now(), uri: request.uri().clone() }));
        let opening = stream::iter([Bytes::from(format!("{{\"{}\":\"", Proxy::CANARY))]);
        match fault {
            Some(Fault::Hang | Fault::HangAfterPatches(_)) => {
                sleep(Duration::from_secs(LONGEST_STALL)).await;
                whole(504, status(504))
            }
            Some(Fault::Drip) => {
                let drop = async |_| {
                    sleep(Duration::from_secs(1)).await;
                    Bytes::from_static(b"x")
                };
                streamed(200, opening.chain(stream::iter(0..LONGEST_STALL).then(drop)))
            }
            Some(Fault::EndlessBody) => {
                streamed(200, opening.chain(stream::repeat(vec![b'x'; 1 << 20].into()).take(ENDLESS_MIB)))
            }
            Some(Fault::Garbage) => whole(200, format_args!("<html>{}</html>", Proxy::CANARY)),
            Some(Fault::Status(code) | Fault::WriteStatus(code)) => whole(code, status(code)),
            Some(Fault::Throttle(seconds)) => {
                let mut answer = whole(429, status(429))?;
                answer.headers_mut().insert(header::RETRY_AFTER, seconds.into());
                Ok(answer)
            }
            Some(Fault::ExpiredWatches) => whole(200, json!({"type": "ERROR", "object": status(410)})),
            None | Some(Fault::DelayedWatches(_) | Fault::Distant(_) | Fault::Replace(..)) => {
                if let Some(Fault::Distant(delay)) = fault {
                    sleep(delay).await;
                }
                let (code, body) = self.pass_on(request, fault).await?;
                let next_fault = async move {
                    while changes.changed().await.is_ok() && changes.borrow_and_update().or(fault).is_none() {
                    }
                };
                if is_watch { streamed(code, body.take_until(next_fault)) } else { streamed(code, body) }
            }
        }
    }

    /// The server's answer, in whole lines.
    async fn pass_on(
        &self,
        request: Request<Incoming>,
        fault: Option<Fault>,
    ) -> Result<(u16, BoxStream<'static, Bytes>)> {
        let (mut head, body) = request.into_parts();
        head.version = Version::HTTP_11;
        for name in [header::HOST, header::AUTHORIZATION] {
            head.headers.remove(name);
        }
        let request = Request::from_parts(head, body.collect().await?.to_bytes().into());
        let (head, body) = self.upstream.send(request).await?.into_parts();
        let pieces = body.into_data_stream().take_while(|piece| std::future::ready(piece.is_ok()));
        let mut pending = Vec::new();
        let lines = pieces.ready_chunks(1024).then(move |pieces| {
            pending.extend(pieces.into_iter().flatten().flatten());
            let end = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            let lines: Vec<u8> = pending.drain(..end).collect();
            async move {
                match fault {
                    Some(Fault::Replace(old, new)) => {
                        return String::from_utf8_lossy(&lines).replace(old, new).into();
                    }
                    Some(Fault::DelayedWatches(delay)) => sleep(delay).await,
                    _ => {}
                }
                lines.into()
            }
        });
        Ok((head.status.as_u16(), lines.boxed()))
    }
}
