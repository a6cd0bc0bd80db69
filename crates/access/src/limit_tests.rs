//! Each limit, at and just past it, against a small server on loopback.
//!
//! A rate is shown by the least time that something takes, which a busy machine can't make untrue.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_plan::NodeChange;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Node as NodeObject;
use kube::api::ApiResource;
use kube::{Api, Config};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::list::list;
use crate::meter::{MAX_OBJECT, MAX_PAGE};
use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::{Connection, Error, Failure, NodeEvent, Watched, Workload};

/// An answer's bytes, head and all. The connection closes after them.
type Answer = BoxStream<'static, String>;

struct Server {
    config: Config,
    _task: JoinSet<()>,
}

impl Server {
    /// `answer` is given the request's first line.
    async fn start(answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        (config.proxy_url, config.root_cert) = (None, Some(Vec::new()));
        let (answer, mut task) = (Arc::new(answer), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut socket, _)) = listener.accept().await {
                let answer = answer.clone();
                connections.spawn(async move {
                    let (reader, mut writer) = socket.split();
                    let (mut reader, mut line) = (BufReader::new(reader), String::new());
                    reader.read_line(&mut line).await?;
                    let mut pieces = answer(&line);
                    while let Some(piece) = pieces.next().await {
                        writer.write_all(piece.as_bytes()).await?;
                    }
                    writer.shutdown().await?;
                    tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
                });
            }
        });
        Self { config, _task: task }
    }

    /// Lists no Nodes, and gives this answer to each watch.
    async fn watched(answer: impl Fn() -> Answer + Send + Sync + 'static) -> Self {
        Self::start(move |line| if line.contains("watch=true") { answer() } else { ok(&page(&[], "")) }).await
    }

    fn workload(&self) -> Workload {
        Workload::at(self.config.clone()).unwrap()
    }

    fn api(&self) -> Api<Raw> {
        let client = Connection::new(self.config.clone()).unwrap().client();
        Api::all_with(client, &ApiResource::erase::<NodeObject>(&()))
    }

    async fn bytes_read(&self) -> Result<usize, Failure> {
        let request = http::Request::get("/").body(Vec::new()).unwrap();
        let text = self.api().into_client().request_text(request).await;
        text.map(|text| text.len()).map_err(|error| Error::from(error).failure)
    }

    /// The first Node that its watch shows, or why the watch is down.
    async fn first_put(&self) -> Result<Node, String> {
        self.puts().next().await.unwrap()
    }

    fn puts(&self) -> BoxStream<'static, Result<Node, String>> {
        let put = async |event| match event {
            NodeEvent::Put(node) => Some(Ok(node)),
            NodeEvent::Down(fault, _) => Some(Err(fault.detail.to_string())),
            _ => None,
        };
        self.workload().watch_nodes().filter_map(put).boxed()
    }
}

fn answer(head: &str, body: impl Stream<Item = String> + Send + 'static) -> Answer {
    stream::iter([format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n")]).chain(body).boxed()
}

fn ok(body: &str) -> Answer {
    answer("200 OK", stream::iter([body.to_owned()]))
}

/// A piece of this size every second.
fn trickle(size: usize, seconds: usize) -> Answer {
    let piece = move |_| async move {
        sleep(Duration::from_secs(1)).await;
        " ".repeat(size)
    };
    answer("200 OK", stream::iter(0..seconds).then(piece))
}

fn node(number: usize) -> Value {
    json!({"metadata": {"name": format!("n{number}"), "uid": "u", "resourceVersion": "1"}})
}

fn page(items: &[Value], next: &str) -> String {
    json!({"metadata": {"resourceVersion": "1", "continue": next}, "items": items}).to_string()
}

fn event(object: &Value) -> String {
    format!(r#"{{"type":"ADDED","object":{object}}}"#)
}

fn padded(json: &str, size: usize) -> String {
    format!("{json}{}", " ".repeat(size - json.len()))
}

#[tokio::test]
async fn a_page_may_have_32_mib_and_an_error_4() {
    for (head, size, outcome) in [
        ("200 OK", MAX_PAGE, Ok(MAX_PAGE)),
        ("200 OK", MAX_PAGE + 1, Err(Failure::TooLarge)),
        ("500 No", MAX_OBJECT, Err(Failure::Server(500))),
        ("500 No", MAX_OBJECT + 1, Err(Failure::TooLarge)),
    ] {
        let server = Server::start(move |_| answer(head, stream::iter(["x".repeat(size)]))).await;
        assert_eq!(server.bytes_read().await, outcome, "{head} with {size} bytes");
    }
}

#[tokio::test]
async fn a_watch_event_and_the_answer_to_a_write_may_have_4_mib() {
    let known: Node = serde_json::from_value(node(0)).unwrap();
    for (size, outcome) in [(MAX_OBJECT, Ok(known.clone())), (MAX_OBJECT + 1, Err(Failure::TooLarge))] {
        let server = Server::watched(move || ok(&format!("{}\n", padded(&event(&node(0)), size)))).await;
        assert_eq!(server.first_put().await, outcome.clone().map_err(|failure| failure.to_string()));
        let server = Server::start(move |_| ok(&padded(&node(0).to_string(), size))).await;
        let change = NodeChange { edits: Vec::new() };
        assert_eq!(server.workload().write_node(&known, &change, true).await, outcome);
    }
}

#[tokio::test]
async fn a_watch_event_may_have_131_072_values() {
    // The event and its Node have seven of their own.
    for (zeros, fits) in [(131_072 - 7, true), (131_072 - 6, false)] {
        let mut object = node(0);
        object["more"] = vec![0; zeros].into();
        let server = Server::watched(move || ok(&format!("{}\n", event(&object)))).await;
        assert_eq!(server.first_put().await.is_ok(), fits, "{zeros}");
    }
}

#[tokio::test]
async fn a_page_of_nodes_may_have_1_048_576_values() {
    // The page and its Node have ten of their own.
    for (zeros, fits) in [(1_048_576 - 10, true), (1_048_576 - 9, false)] {
        let mut object = node(0);
        object["more"] = vec![0; zeros].into();
        let body = page(&[object], "");
        let server = Server::start(move |_| ok(&body)).await;
        assert_eq!(server.workload().list_nodes().await.is_ok(), fits, "{zeros}");
    }
}

#[tokio::test]
async fn objects_too_large_for_one_page_are_listed_in_smaller_ones() {
    let server = Server::start(|line| {
        let size = if line.contains("limit=7") { 1000 } else { MAX_PAGE + 1 };
        ok(&padded(&page(&[node(0)], ""), size))
    })
    .await;
    assert_eq!(list(&server.api(), None, Raw::decode_node).await.unwrap().len(), 1);
    assert_eq!(server.workload().list_nodes().await.unwrap().iter().count(), 1);
}

#[tokio::test]
async fn a_cluster_may_have_20_000_nodes_and_they_come_at_5_000_a_second() {
    let listed = async |count: usize| {
        let body = page(&(0..count).map(node).collect::<Vec<_>>(), "");
        let (server, started) = (Server::start(move |_| ok(&body)).await, Instant::now());
        let nodes = server.workload().list_nodes().await;
        assert!(started.elapsed() >= Duration::from_secs(3));
        nodes.map(|nodes| nodes.iter().count()).map_err(|fault| fault.detail.to_string())
    };
    let too_many = Err("the cluster has more than 20000 Nodes".to_owned());
    assert_eq!(tokio::join!(listed(20_000), listed(20_001)), (Ok(20_000), too_many));
}

#[tokio::test]
async fn a_cluster_with_too_many_nodes_is_left_for_5_s_before_the_next_list() {
    let body = page(&(0..20_001).map(node).collect::<Vec<_>>(), "");
    let server = Server::start(move |_| ok(&body)).await;
    let mut events = server.workload().watch_nodes();
    assert!(matches!(events.next().await, Some(NodeEvent::Listing)));
    assert!(matches!(events.next().await, Some(NodeEvent::Down(_, Some(Failure::TooLarge)))));
    let refused = Instant::now();
    assert!(matches!(events.next().await, Some(NodeEvent::Listing)));
    assert!(refused.elapsed() >= Duration::from_secs(5));
}

#[tokio::test]
async fn a_node_watch_that_is_down_says_how_its_request_failed() {
    for (head, expected) in [
        ("401 No", Failure::Unauthorized),
        ("403 No", Failure::Forbidden),
        ("429 No", Failure::Throttled),
        ("503 No", Failure::Server(503)),
        ("200 OK", Failure::Undecodable),
    ] {
        let server = Server::start(move |_| answer(head, stream::iter(["not JSON".to_owned()]))).await;
        let event = server.workload().watch_nodes().skip(1).next().await;
        assert!(matches!(event, Some(NodeEvent::Down(_, Some(failure))) if failure == expected), "{event:?}");
    }
}

#[tokio::test]
async fn a_hang_or_a_drip_times_out_and_a_slow_link_does_not() {
    let read = async |answer: fn() -> Answer| Server::start(move |_| answer()).await.bytes_read().await;
    let outcomes = tokio::join!(
        read(|| stream::pending().boxed()),
        read(|| trickle(1, 60)),
        read(|| trickle(16 * 1024, 60)),
        read(|| trickle(128 * 1024, 10)),
    );
    let timed_out = Err(Failure::TimedOut);
    assert_eq!(outcomes, (timed_out, timed_out, timed_out, Ok(1280 * 1024)));
}

#[tokio::test]
async fn a_retry_after_is_not_waited_for() {
    let server = Server::start(|_| answer("429 No\r\nretry-after: 86400", stream::empty())).await;
    assert_eq!(server.bytes_read().await, Err(Failure::Throttled));
}

#[tokio::test]
async fn watches_that_end_or_are_cut_off_at_once_start_once_a_second() {
    let third_put = async |head: &'static str| {
        let server = Server::watched(move || answer(head, stream::iter([event(&node(0)) + "\n"]))).await;
        let started = Instant::now();
        server.puts().filter(|put| std::future::ready(put.is_ok())).take(3).count().await;
        assert!(started.elapsed() >= Duration::from_secs(2), "{head}");
    };
    tokio::join!(third_put("200 OK"), third_put("200 OK\r\ncontent-length: 9999"));
}

#[tokio::test]
async fn a_flood_of_lines_that_are_no_events_is_read_at_5_000_a_second() {
    let server =
        Server::watched(|| ok(&format!("{}{}\n", format!("{:200}\n", "").repeat(15_000), event(&node(0)))))
            .await;
    let started = Instant::now();
    server.first_put().await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(2));
}

#[tokio::test]
async fn a_list_of_endless_pages_is_slowed_and_then_given_up() {
    let pages = Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counter = pages.clone();
    let server = Server::start(move |_| {
        counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        ok(&page(&[], "more"))
    })
    .await;
    let client = Connection::to(crate::meter::Server::Tenants, server.config.clone()).unwrap().client();
    let api = Api::all_with(client, &ApiResource::erase::<NodeObject>(&()));
    let recovery = Recovery { list_deadline: Duration::from_millis(500), ..Recovery::default() };
    let mut watch = watch(Source::new(api, None), recovery, Raw::<false>::decode_node);
    assert!(matches!(watch.next().await, Some(Watched::Listing)));
    assert!(matches!(watch.next().await, Some(Watched::Failed(error)) if error.failure == Failure::TimedOut));
    assert!(pages.load(std::sync::atomic::Ordering::Relaxed) <= 102);
}

#[tokio::test]
async fn daemon_sets_are_read_by_pages_up_to_5000() {
    for (count, outcome) in [(5000, Ok(())), (5001, Err(Failure::TooLarge))] {
        let server = Server::start(move |line| {
            let (numbers, next) =
                if line.contains("continue=more") { (250..count, "") } else { (0..250, "more") };
            ok(&page(&numbers.map(node).collect::<Vec<_>>(), next))
        });
        let server = server.await;
        let mut seen = 0;
        assert_eq!(server.workload().for_each_daemon_set(|_: Option<Value>| seen += 1).await, outcome);
        assert_eq!(seen, 5000);
    }
}
