//! Sockets, TLS and credentials. kube's own stack speaks only HTTP/1.1, which has no pings.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt, RustlsTlsError};
use kube::{Client, Config};
use tower::{BoxError, Service, ServiceBuilder};

use crate::meter::Server;

/// A connection that has been silent for this long gets a ping.
const PING_AFTER: Duration = Duration::from_secs(3);
const PING_DEADLINE: Duration = Duration::from_secs(4);
/// Longer than a watch, so that the next one finds the connection.
const IDLE: Duration = Duration::from_mins(3);
/// As client-go's. A page of a list rarely waits for more.
const STREAM_WINDOW: u32 = 4 << 20;
const MAX_HEADERS: u32 = 64 << 10;

/// What a server may send ahead of our reading. Watches that aren't being read must leave room for answers:
/// a workload cluster has one, and the management cluster one for each kind.
fn connection_window(server: Server) -> u32 {
    STREAM_WINDOW * if server == Server::Tenants { 2 } else { 64 }
}

/// It has no deadlines and never retries.
pub(crate) fn client(server: Server, config: &Config) -> Result<Client, kube::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // A request's head and body are separate writes.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let Some(proxy) = &config.proxy_url else { return over(tcp, server, config) };
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => over(SocksV5::new(proxy.clone(), tcp), server, config),
        Some("http") => over(tunnel(proxy, tcp), server, config),
        Some("https") => {
            over(tunnel(proxy, config.rustls_https_connector_with_connector(tcp)?), server, config)
        }
        _ => Err(kube::Error::ProxyProtocolUnsupported { proxy_url: Box::new(proxy.clone()) }),
    }
}

fn tunnel<C>(proxy: &Uri, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.clone(), connector);
    let credentials = proxy.authority().and_then(|authority| {
        let (user, _) = authority.as_str().rsplit_once('@')?;
        let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
        HeaderValue::try_from(format!("Basic {}", STANDARD.encode(user))).ok()
    });
    match credentials {
        Some(credentials) => tunnel.with_auth(credentials),
        None => tunnel,
    }
}

fn over<C>(connector: C, server: Server, config: &Config) -> Result<Client, kube::Error>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut tls =
        HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name =
            name.try_into().map_err(RustlsTlsError::InvalidServerName).map_err(kube::Error::RustlsTls)?;
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE)
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_DEADLINE)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(connection_window(server))
        .http2_max_header_list_size(MAX_HEADERS)
        .build::<_, Body>(tls.enable_http1().enable_http2().wrap_connector(connector));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace.clone()))
}
