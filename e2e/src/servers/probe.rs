//! Plain HTTP to a loopback port: health checks and metrics.

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

pub(crate) async fn http_get(port: u16, path: &str) -> Result<(StatusCode, String)> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let response = client.get(format!("http://127.0.0.1:{port}{path}").parse()?).await?;
    let status = response.status();
    let body = response.into_body().collect().await?.to_bytes();
    Ok((status, String::from_utf8_lossy(&body).into_owned()))
}

pub(crate) async fn http_ok(port: u16, path: &str) -> Result<String> {
    let (status, body) = http_get(port, path).await?;
    ensure!(status.is_success(), "{path} answers {status}: {body}");
    Ok(body)
}
