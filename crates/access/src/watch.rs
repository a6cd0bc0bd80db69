//! Lists and watches that recover by themselves.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Api;
use kube::api::ListParams;
use kube::runtime::watcher;
use tokio::time::Instant;

use crate::connection::WATCH_SECONDS;
use crate::seen::Raw;
use crate::{Error, Failure, Seen};

/// Tried in turn while a page is over the size limit, or one tenant's large objects would stop a list for all.
const PAGE_SIZES: [u32; 3] = [250, 32, 7];
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(3);
/// A list that never ends must not keep a cluster from being reported as unreachable.
const LIST_DEADLINE: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub enum Watched<T> {
    /// A list begins. Whatever is not `Put` before `Listed` is gone.
    Listing,
    Listed,
    Put(Seen<T>),
    Deleted(Seen<T>),
    /// The watch is down. It tries again shortly, with a new list.
    Failed(Error),
}

/// Never ends.
pub type Watch<T> = BoxStream<'static, Watched<T>>;

fn error_of(error: watcher::Error) -> Error {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        watcher::Error::NoResourceVersion => Failure::Undecodable.into(),
    }
}

type Events<const M: bool> = BoxStream<'static, Result<watcher::Event<Raw<M>>, watcher::Error>>;

struct Watcher<const M: bool> {
    api: Api<Raw<M>>,
    config: watcher::Config,
    list_deadline: Duration,
    events: Option<Events<M>>,
    /// Which of `PAGE_SIZES` the next list asks for.
    page: usize,
    pause: Duration,
    /// When the current list began, or the next one may.
    started: Instant,
    is_listing: bool,
}

impl<const M: bool> Watcher<M> {
    async fn event(&mut self) -> Result<watcher::Event<Raw<M>>, Error> {
        if self.events.is_none() {
            tokio::time::sleep_until(self.started).await;
            (self.started, self.is_listing) = (Instant::now(), true);
        }
        let start =
            || watcher(self.api.clone(), self.config.clone().page_size(PAGE_SIZES[self.page])).boxed();
        let next = self.events.get_or_insert_with(start).next();
        let event = if self.is_listing {
            tokio::time::timeout_at(self.started + self.list_deadline, next).await.ok().flatten()
        } else {
            next.await
        };
        event.ok_or(Failure::TimedOut)?.map_err(error_of)
    }

    /// Arranges a new list, which is also how the caller learns that the server is back. False when that
    /// is routine, and not worth telling.
    fn failed(&mut self, failure: Failure) -> bool {
        let had_been_well = !self.is_listing && self.started.elapsed() > LAST_RETRY;
        self.pause =
            if had_been_well { FIRST_RETRY } else { (self.pause * 2).clamp(FIRST_RETRY, LAST_RETRY) };
        // A list that timed out has had its pause.
        let since =
            if self.is_listing && failure == Failure::TimedOut { self.started } else { Instant::now() };
        (self.events, self.started) = (None, since + self.pause.mul_f64(0.75 + fastrand::f64() / 4.0));
        let may_shrink = self.is_listing && failure == Failure::TooLarge && self.page + 1 < PAGE_SIZES.len();
        self.page = if may_shrink { self.page + 1 } else { 0 };
        !(may_shrink || (failure == Failure::Expired && self.pause < LAST_RETRY))
    }

    async fn next<T>(&mut self, decode: impl Fn(&Raw<M>) -> Option<T>) -> Watched<T> {
        loop {
            return match self.event().await {
                Ok(watcher::Event::Init) => Watched::Listing,
                Ok(watcher::Event::InitDone) => {
                    self.is_listing = false;
                    Watched::Listed
                }
                Ok(watcher::Event::InitApply(raw) | watcher::Event::Apply(raw)) => {
                    Watched::Put(raw.seen(decode(&raw)))
                }
                Ok(watcher::Event::Delete(raw)) => Watched::Deleted(raw.seen(None)),
                Err(error) if self.failed(error.failure) => Watched::Failed(error),
                Err(_) => continue,
            };
        }
    }
}

pub(crate) fn watch<const M: bool, T: Send + 'static>(
    api: Api<Raw<M>>,
    selector: Option<&str>,
    decode: impl Fn(&Raw<M>) -> Option<T> + Send + Sync + 'static,
) -> Watch<T> {
    watch_within(LIST_DEADLINE, api, selector, decode)
}

pub(crate) fn watch_within<const M: bool, T: Send + 'static>(
    list_deadline: Duration,
    api: Api<Raw<M>>,
    selector: Option<&str>,
    decode: impl Fn(&Raw<M>) -> Option<T> + Send + Sync + 'static,
) -> Watch<T> {
    let config =
        watcher::Config { label_selector: selector.map(str::to_owned), ..watcher::Config::default() };
    start(list_deadline, api, config, decode)
}

/// RBAC can allow this by the object's name.
pub(crate) fn watch_one<const M: bool, T: Send + 'static>(
    api: Api<Raw<M>>,
    name: &str,
    decode: impl Fn(&Raw<M>) -> Option<T> + Send + Sync + 'static,
) -> Watch<T> {
    start(LIST_DEADLINE, api, watcher::Config::default().fields(&format!("metadata.name={name}")), decode)
}

fn start<const M: bool, T: Send + 'static>(
    list_deadline: Duration,
    api: Api<Raw<M>>,
    config: watcher::Config,
    decode: impl Fn(&Raw<M>) -> Option<T> + Send + Sync + 'static,
) -> Watch<T> {
    let config = config.timeout(WATCH_SECONDS);
    let (pause, started) = (Duration::ZERO, Instant::now());
    let watcher =
        Watcher { api, config, list_deadline, events: None, page: 0, pause, started, is_listing: true };
    let step = |(mut watcher, decode): (Watcher<M>, _)| async move {
        Some((watcher.next(&decode).await, (watcher, decode)))
    };
    futures::stream::unfold((watcher, decode), step).boxed()
}

/// A consistent list, read in pages.
pub(crate) async fn list<T>(
    api: &Api<Raw>,
    selector: Option<&str>,
    decode: impl Fn(&Raw) -> Option<T>,
) -> Result<Vec<Seen<T>>, Error> {
    let mut all = Vec::new();
    let keep = |raw: &Raw| {
        all.push(raw.seen(decode(raw)));
        Ok(())
    };
    for_each_listed(api, selector, keep).await?;
    Ok(all)
}

/// As [`list`], with only one page in memory.
pub(crate) async fn for_each_listed(
    api: &Api<Raw>,
    selector: Option<&str>,
    mut each: impl FnMut(&Raw) -> Result<(), Failure>,
) -> Result<(), Error> {
    let mut sizes = PAGE_SIZES.into_iter();
    let mut params = ListParams { limit: sizes.next(), ..ListParams::default() };
    params.label_selector = selector.map(str::to_owned);
    loop {
        let page = match api.list(&params).await.map_err(Error::from) {
            Err(error) if error.failure == Failure::TooLarge => {
                params.limit = Some(sizes.next().ok_or(error)?);
                continue;
            }
            page => page?,
        };
        page.items.iter().try_for_each(&mut each)?;
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
