//! Watches over TLS, in HTTP/2 and HTTP/1.1, against a small server on loopback.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::api::core::v1::Node;
use kube::api::ApiResource;
use kube::{Api, Config};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use crate::meter::{MAX_OBJECT, Server as Whose};
use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::{Connection, Watch, Watched};

type Answer = (u16, BoxStream<'static, String>);

const H2: &str = "h2";
const H1: &str = "http/1.1";

struct Server {
    config: Config,
    /// The path and query of each request.
    requests: Arc<Mutex<Vec<String>>>,
    connections: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Server {
    /// Gives these answers in turn, and then no more. Only `tls-server-name` can make its certificate fit.
    async fn start(protocol: &'static str, answers: impl IntoIterator<Item = Answer>) -> Self {
        let identity = rcgen::generate_simple_self_signed(["api.invalid".to_owned()]).unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "for lack of post-quantum key exchange, which loopback can do without")]
        let tls =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut tls = tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
        tls.alpn_protocols = vec![protocol.into()];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = Config::new(format!("https://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.root_cert = Some(vec![identity.cert.der().to_vec()]);
        config.tls_server_name = Some("api.invalid".to_owned());
        config.auth_info.token = Some("token".to_owned().into());

        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, answers) = (requests.clone(), Arc::new(Mutex::new(Vec::from_iter(answers).into_iter())));
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            assert_eq!(request.headers()["authorization"], "Bearer token");
            log.lock().unwrap().push(request.uri().path_and_query().unwrap().to_string());
            let answer = answers.lock().unwrap().next();
            async move {
                let Some((code, body)) = answer else { return std::future::pending().await };
                let frames = body.map(|piece| Ok::<_, Infallible>(Frame::data(Bytes::from(piece))));
                Response::builder().status(code).body(StreamBody::new(frames))
            }
        });
        let (acceptor, mut task) = (TlsAcceptor::from(Arc::new(tls)), JoinSet::new());
        let connections = Arc::new(AtomicUsize::new(0));
        let counter = connections.clone();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::Relaxed);
                let (socket, service) =
                    (TokioIo::new(acceptor.accept(socket).await.unwrap()), service.clone());
                if protocol == H2 {
                    connections
                        .spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service));
                } else {
                    connections.spawn(http1::Builder::new().serve_connection(socket, service));
                }
            }
        });
        Self { config, requests, connections, _task: task }
    }

    fn api(&self) -> Api<Raw> {
        let client = Connection::to(Whose::Tenants, self.config.clone()).unwrap().client();
        Api::all_with(client, &ApiResource::erase::<Node>(&()))
    }

    /// The first `count` events of a watch.
    async fn told(&self, recovery: Recovery, count: usize) -> Vec<String> {
        words(watch(Source::new(self.api(), None), recovery, |_| Some(()))).take(count).collect().await
    }

    /// The value that each request gave a parameter.
    fn asked(&self, parameter: &str) -> Vec<String> {
        let value = |uri: &String| {
            let found =
                uri.split(['?', '&']).find_map(|part| part.strip_prefix(parameter)?.strip_prefix('='));
            found.unwrap_or_default().to_owned()
        };
        self.requests.lock().unwrap().iter().map(value).collect()
    }
}

fn words(watch: Watch<()>) -> impl Stream<Item = String> {
    watch.map(|event| match event {
        Watched::Put(seen) => format!("Put {}", seen.resource_version),
        Watched::Failed(error) => format!("{:?}", error.failure),
        other => format!("{other:?}"),
    })
}

fn resuming() -> Recovery {
    Recovery { resumes: true, ..Recovery::default() }
}

fn whole(code: u16, body: &Value) -> Answer {
    (code, stream::iter([format!("{body}\n")]).boxed())
}

fn list_at(version: &str) -> Answer {
    whole(200, &json!({"metadata": {"resourceVersion": version}, "items": []}))
}

fn refusal(code: u16) -> Answer {
    whole(code, &json!({}))
}

fn event(kind: &str, version: &str) -> String {
    let metadata = json!({"name": "n", "uid": "u", "resourceVersion": version});
    format!(
        r#"{{"type":"{kind}","object":{}}}"#,
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    ) + "\n"
}

fn error_event(code: u16, message: &str) -> Answer {
    (
        200,
        stream::iter([
            format!(r#"{{"type":"ERROR","object":{{"code":{code},"message":"{message}"}}}}"#) + "\n"
        ])
        .boxed(),
    )
}

fn cut_after(lines: &[String]) -> Answer {
    (200, stream::iter(lines.to_vec()).boxed())
}

fn open_after(lines: &[String]) -> Answer {
    (200, stream::iter(lines.to_vec()).chain(stream::pending()).boxed())
}

#[tokio::test]
async fn a_watch_is_long_over_http_2_and_short_where_there_are_no_pings() {
    for (protocol, expected) in [(H2, 90..120), (H1, 5..6)] {
        let server = Server::start(protocol, [list_at("1"), open_after(&[event("ADDED", "2")])]).await;
        assert_eq!(server.told(resuming(), 3).await, ["Listing", "Listed", "Put 2"]);
        let seconds: u32 = server.asked("timeoutSeconds")[1].parse().unwrap();
        assert!(expected.contains(&seconds), "{seconds} s in {protocol}");
    }
}

#[tokio::test]
async fn a_watch_that_is_cut_while_it_catches_up_is_down_only_if_it_delivered_nothing() {
    let cut = |version| cut_after(&[event("MODIFIED", version)]);
    let last = || [open_after(&[event("MODIFIED", "4")]), list_at("4")];
    for (second, expected) in [(cut("3"), "Put 3"), (cut_after(&[]), "Unreachable")] {
        let answers = [list_at("1"), cut("2"), second, list_at("9")].into_iter().chain(last());
        let told = Server::start(H2, answers).await.told(resuming(), 5).await;
        assert_eq!(told, ["Listing", "Listed", "Put 2", expected, "Put 4"]);
    }
}

#[tokio::test]
async fn a_watch_that_was_down_is_back_only_after_what_it_had_missed() {
    let missed = [event("MODIFIED", "4"), event("MODIFIED", "5")];
    // The server's version is that of its last change, or of some other kind's.
    for current in ["5", "9"] {
        let first = cut_after(&[event("ADDED", "2"), event("BOOKMARK", "3")]);
        let server =
            Server::start(H2, [list_at("1"), first, refusal(429), open_after(&missed), list_at(current)])
                .await;
        let expected = ["Listing", "Listed", "Put 2", "Throttled", "Put 4", "Put 5", "Listed"];
        assert_eq!(server.told(resuming(), 7).await, expected);
        assert_eq!(server.asked("resourceVersion"), ["", "1", "3", "3", ""]);
        assert_eq!(server.asked("limit"), ["250", "", "", "", "1"]);
    }
}

#[tokio::test]
async fn a_released_program_still_gets_a_list_after_a_failure() {
    let server = Server::start(H2, [list_at("1"), refusal(429), list_at("1")]).await;
    assert_eq!(
        server.told(Recovery::default(), 5).await,
        ["Listing", "Listed", "Throttled", "Listing", "Listed"]
    );
}

#[tokio::test]
async fn it_lists_again_when_the_server_has_forgotten_its_version_or_has_yet_to_reach_it() {
    let too_large = "Timeout: Too large resource version: 7, current: 3";
    let cases = [
        vec![error_event(410, "too old"), list_at("9")],
        vec![open_after(&[]), list_at("3")],
        vec![error_event(504, too_large), list_at("9")],
        vec![whole(504, &json!({"message": too_large}))],
    ];
    let lists_again = async |answers: Vec<Answer>| {
        let answers = [list_at("7"), refusal(503)].into_iter().chain(answers).chain([list_at("3")]);
        let told = Server::start(H2, answers).await.told(resuming(), 5).await;
        assert_eq!(told, ["Listing", "Listed", "Server(503)", "Listing", "Listed"]);
    };
    futures::future::join_all(cases.map(lists_again)).await;
}

#[tokio::test]
async fn a_break_is_told_if_the_watch_cannot_resume_or_breaks_again_at_once() {
    for (more, failure) in [(vec![], "TimedOut"), (vec![cut_after(&[]), list_at("2")], "Unreachable")] {
        let server = Server::start(H2, [list_at("1"), cut_after(&[])].into_iter().chain(more)).await;
        let told = server.told(resuming(), 3).await;
        // On a busy machine, the grace may end first.
        assert!(told[2] == failure || told[2] == "TimedOut", "{told:?}");
    }
}

#[tokio::test]
async fn a_silent_watch_without_pings_and_a_drip_with_them_are_given_up() {
    let drip = stream::repeat(" ".to_owned()).then(async |piece| {
        sleep(Duration::from_secs(1)).await;
        piece
    });
    let given_up = async |protocol, answer| {
        let server = Server::start(protocol, [list_at("1"), answer]).await;
        // Well before the end of a long watch.
        let told = tokio::time::timeout(Duration::from_mins(1), server.told(resuming(), 3)).await;
        assert_eq!(told.unwrap(), ["Listing", "Listed", "TimedOut"]);
    };
    tokio::join!(given_up(H1, open_after(&[])), given_up(H2, (200, drip.boxed())));
}

#[tokio::test]
async fn an_event_that_is_too_large_or_no_event_is_followed_by_a_list() {
    for (line, failure) in [(" ".repeat(MAX_OBJECT + 1), "TooLarge"), ("<html>\n".to_owned(), "Undecodable")]
    {
        let server = Server::start(H2, [list_at("1"), open_after(&[line])]).await;
        assert_eq!(server.told(resuming(), 4).await, ["Listing", "Listed", failure, "Listing"]);
    }
}

#[tokio::test]
async fn a_watch_that_is_not_read_leaves_room_for_other_answers() {
    let flood = stream::repeat(" ".repeat(1 << 16)).take(1 << 10).boxed();
    let large = (200, stream::iter([" ".repeat(16 << 20)]).boxed());
    let server = Server::start(H2, [(200, flood), large]).await;
    let client = server.api().into_client();
    let _unread = client.send(Request::get("/?watch=true").body(Vec::new().into()).unwrap()).await.unwrap();
    let text = client.request_text(Request::get("/").body(Vec::new()).unwrap()).await.unwrap();
    assert_eq!(text.len(), 16 << 20);
}

#[tokio::test]
async fn requests_share_a_connection_until_one_is_given_up_on() {
    let server = Server::start(H2, [list_at("1"), list_at("1")]).await;
    let client = server.api().into_client();
    let get = || client.request_text(Request::get("/").body(Vec::new()).unwrap());
    let give_up_at = async |requests: usize| {
        let arrived = async {
            while server.requests.lock().unwrap().len() < requests {
                sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            answer = get() => unreachable!("{answer:?}"),
            () = arrived => server.connections.load(Ordering::Relaxed),
        }
    };
    get().await.unwrap();
    get().await.unwrap();
    assert_eq!([give_up_at(3).await, give_up_at(4).await], [1, 2]);
}

#[tokio::test]
async fn a_missing_crd_is_watched_for_and_its_kind_then_listed() {
    let server =
        Server::start(H2, [refusal(404), list_at("1"), open_after(&[event("ADDED", "2")]), list_at("3")])
            .await;
    let recovery = Recovery { crd: Some("ours"), ..resuming() };
    assert_eq!(server.told(recovery, 4).await, ["Listing", "NotFound", "Listing", "Listed"]);
    assert_eq!(server.asked("fieldSelector"), ["", "metadata.name%3Dours", "metadata.name%3Dours", ""]);
}

/// Takes a client's request for a tunnel, and returns it.
async fn greet(scheme: &str, client: &mut BufReader<TcpStream>) -> std::io::Result<String> {
    let mut head = String::new();
    if scheme == "http" {
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        client.read_exact(&mut [0; 3]).await?;
        client.write_all(&[5, 0]).await?;
        client.read_exact(&mut [0; 10]).await?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    }
    Ok(head)
}

#[tokio::test]
async fn http_2_passes_through_the_kubeconfigs_proxy() {
    for (scheme, user, expected) in [("http", "me:p%40ss@", "Basic bWU6cEBzcw=="), ("socks5", "", "")] {
        let mut server = Server::start(H2, [list_at("1"), open_after(&[event("ADDED", "2")])]).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        server.config.proxy_url =
            Some(format!("{scheme}://{user}{}", listener.local_addr().unwrap()).parse().unwrap());
        let mut tunnel = JoinSet::new();
        let proxy = async {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            assert!(greet(scheme, &mut client).await.unwrap().contains(expected));
            let address = server.config.cluster_url.authority().unwrap().as_str();
            let mut upstream = TcpStream::connect(address).await.unwrap();
            tunnel.spawn(async move { copy_bidirectional(&mut client, &mut upstream).await });
        };
        assert_eq!(tokio::join!(server.told(resuming(), 3), proxy).0, ["Listing", "Listed", "Put 2"]);
        assert_ne!(server.asked("timeoutSeconds")[1], "5");
    }
}
