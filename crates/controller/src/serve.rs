//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::Settings;
use crate::shared::Shared;

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("can't listen on {address} ({flag}): {cause}. Free the port or choose another")]
    Listen { flag: &'static str, address: SocketAddr, cause: std::io::Error },
}

type Route = fn(&Shared, &str) -> Option<Response<Full<Bytes>>>;

fn answer(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response
}

fn health(shared: &Shared, path: &str) -> Option<Response<Full<Bytes>>> {
    match path {
        "/readyz" if !shared.ready.load(Ordering::Relaxed) => {
            Some(answer(StatusCode::SERVICE_UNAVAILABLE, "not synced yet: see the log\n"))
        }
        "/healthz" | "/readyz" => Some(answer(StatusCode::OK, "ok\n")),
        _ => None,
    }
}

fn metrics(shared: &Shared, path: &str) -> Option<Response<Full<Bytes>>> {
    (path == "/metrics").then(|| {
        let mut response = answer(StatusCode::OK, shared.metrics.render());
        let format =
            header::HeaderValue::from_static("application/openmetrics-text; version=1.0.0; charset=utf-8");
        response.headers_mut().insert(header::CONTENT_TYPE, format);
        response
    })
}

pub(crate) async fn start(
    settings: &Settings,
    shared: &Arc<Shared>,
    servers: &mut JoinSet<()>,
) -> Result<(), Error> {
    let endpoints: [(_, _, Route); 2] = [
        ("--health-addr", settings.health_address, health),
        ("--diagnostics-address", settings.metrics_address, metrics),
    ];
    for (flag, address, route) in endpoints {
        let Some(address) = address else { continue };
        let listener =
            TcpListener::bind(address).await.map_err(|cause| Error::Listen { flag, address, cause })?;
        tracing::info!(address = %listener.local_addr().unwrap_or(address), flag, "listening");
        servers.spawn(accept(listener, shared.clone(), route));
    }
    Ok(())
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, route: Route) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let shared = shared.clone();
        let service = hyper::service::service_fn(move |request: http::Request<_>| {
            let response = route(&shared, request.uri().path())
                .unwrap_or_else(|| answer(StatusCode::NOT_FOUND, "not found\n"));
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(tokio::time::timeout(CONNECTION_DEADLINE, connection));
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn a_connection_past_the_limit_is_served_once_an_idle_one_is_dropped() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let started = tokio::time::Instant::now();
        tokio::spawn(accept(listener, Arc::default(), health));
        let mut idle = Vec::new();
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        let mut probe = TcpStream::connect(address).await.unwrap();
        let mut answer = String::new();
        probe.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();
        probe.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 200") && started.elapsed() >= CONNECTION_DEADLINE, "{answer}");
    }
}
