//! The requests that a watch is made of, and the reading of their answers.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, Version};
use http_body_util::BodyExt;
use kube::api::{ListParams, ObjectList, WatchEvent, WatchParams};
use kube::client::Body;
use kube::core::Status;
use kube::{Api, Client};
use tokio::time::{Instant, timeout};

use crate::connection::UNPINGED_WATCH_SECONDS;
use crate::seen::Raw;
use crate::{Error, Failure};

/// Not client-go's five to ten minutes: a proxy answers pings whatever became of the server behind it, and
/// only a watch's end shows that.
const WATCH_SECONDS: Range<u32> = 90..120;

/// The objects of one kind that match some selectors. `M` asks for their metadata alone.
pub(crate) struct Source<const M: bool> {
    client: Client,
    requests: kube::core::Request,
    labels: Option<String>,
    fields: Option<String>,
    /// Whether the last answer came over HTTP/2.
    is_pinged: bool,
}

pub(crate) struct Page<const M: bool> {
    pub items: Vec<Raw<M>>,
    pub version: String,
    pub next: Option<String>,
}

/// It is sent back in a URL.
pub(crate) fn checked_version(version: Option<String>) -> Result<String, Failure> {
    version.filter(|version| (1..=253).contains(&version.len())).ok_or(Failure::Undecodable)
}

/// A version that the server has yet to reach is as useless as one that it has forgotten.
pub(crate) fn error_of(status: Box<Status>) -> Error {
    let is_too_large = status.message.contains("Too large resource version");
    let mut error = Error::from(kube::Error::Api(status));
    if is_too_large {
        error.failure = Failure::Expired;
    }
    error
}

impl<const M: bool> Source<M> {
    pub(crate) fn new(api: Api<Raw<M>>, labels: Option<&str>) -> Self {
        let requests = kube::core::Request::new(api.resource_url());
        let labels = labels.map(str::to_owned);
        Self { client: api.into_client(), requests, labels, fields: None, is_pinged: false }
    }

    /// RBAC can allow this by the object's name.
    pub(crate) fn named(api: Api<Raw<M>>, name: &str) -> Self {
        Self { fields: Some(format!("metadata.name={name}")), ..Self::new(api, None) }
    }

    /// A CRD on the same server.
    pub(crate) fn crd(&self, name: &str) -> Source<true> {
        Source {
            client: self.client.clone(),
            requests: kube::core::Request::new("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"),
            labels: None,
            fields: Some(format!("metadata.name={name}")),
            is_pinged: self.is_pinged,
        }
    }

    async fn send(
        &mut self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Body, Error> {
        let request = request.map_err(|_| Failure::Undecodable)?;
        let (head, body) = self.client.send(request.map(Body::from)).await.map(Response::into_parts)?;
        self.is_pinged = head.version == Version::HTTP_2;
        if head.status.is_success() {
            return Ok(body);
        }
        let status = serde_json::from_slice::<Status>(&body.collect_bytes().await?).unwrap_or_default();
        Err(error_of(status.with_code(head.status.as_u16()).boxed()))
    }

    async fn read(
        &mut self,
        request: Result<Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Page<M>, Error> {
        let body = self.send(request).await?.collect_bytes().await?;
        let ObjectList { items, metadata, .. } =
            serde_json::from_slice(&body).map_err(|_| Failure::Undecodable)?;
        let next = metadata.continue_.filter(|token| !token.is_empty());
        Ok(Page { items, version: checked_version(metadata.resource_version)?, next })
    }

    fn list_params(&self, limit: u32) -> ListParams {
        ListParams { limit: Some(limit), field_selector: self.fields.clone(), ..ListParams::default() }
    }

    /// Of a consistent list. The first has an empty token.
    pub(crate) async fn page(&mut self, size: u32, token: String) -> Result<Page<M>, Error> {
        let token = Some(token).filter(|token| !token.is_empty());
        let params = ListParams {
            label_selector: self.labels.clone(),
            continue_token: token,
            ..self.list_params(size)
        };
        self.read(if M { self.requests.list_metadata(&params) } else { self.requests.list(&params) }).await
    }

    /// The version that the server is at, for the price of one object's metadata. With the label selector, it
    /// might read every object to find that one.
    pub(crate) async fn current_version(&mut self) -> Result<String, Error> {
        Ok(self.read(self.requests.list_metadata(&self.list_params(1))).await?.version)
    }

    /// What changes after this version.
    pub(crate) async fn watch(&mut self, version: &str) -> Result<Events, Error> {
        let seconds = if self.is_pinged { fastrand::u32(WATCH_SECONDS) } else { UNPINGED_WATCH_SECONDS };
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..WatchParams::default().timeout(seconds)
        };
        let request = if M {
            self.requests.watch_metadata(&params, version)
        } else {
            self.requests.watch(&params, version)
        };
        let due = Instant::now() + Duration::from_secs(seconds.into()).mul_f32(0.9);
        Ok(Events { body: self.send(request).await?, chunk: Bytes::new(), line: Vec::new(), due })
    }
}

pub(crate) enum Heard<const M: bool> {
    Event(WatchEvent<Raw<M>>),
    /// Nothing has come for as long as the caller would wait.
    Silence,
    /// The server has ended the watch when it was asked to.
    End,
}

/// The answer to one watch request.
pub(crate) struct Events {
    body: Body,
    /// Received, and not yet looked at.
    chunk: Bytes,
    /// What has come of the current line.
    line: Vec<u8>,
    /// An end before this is a break.
    due: Instant,
}

impl Events {
    pub(crate) async fn next<const M: bool>(
        &mut self,
        patience: Option<Duration>,
    ) -> Result<Heard<M>, Error> {
        loop {
            while let Some(end) = memchr::memchr(b'\n', &self.chunk) {
                let mut line = std::mem::take(&mut self.line);
                line.extend_from_slice(&self.chunk.split_to(end + 1));
                if !line.trim_ascii().is_empty() {
                    return Ok(Heard::Event(
                        serde_json::from_slice(&line).map_err(|_| Failure::Undecodable)?,
                    ));
                }
            }
            self.line.extend_from_slice(&std::mem::take(&mut self.chunk));
            let frame = match patience.filter(|_| self.line.is_empty()) {
                None => self.body.frame().await,
                Some(patience) => match timeout(patience, self.body.frame()).await {
                    Ok(frame) => frame,
                    Err(_) => return Ok(Heard::Silence),
                },
            };
            match frame.transpose()? {
                Some(frame) => self.chunk = frame.into_data().unwrap_or_default(),
                None if Instant::now() >= self.due => return Ok(Heard::End),
                None => return Err(Failure::Unreachable.into()),
            }
        }
    }
}
