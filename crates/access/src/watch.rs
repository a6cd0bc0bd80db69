//! Watches that recover by themselves.

use std::time::Duration;

use capi_label_sync_api::ResourceVersion;
use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::WatchEvent;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::backoff::Backoff;
use crate::list::PAGE_SIZES;
use crate::seen::Raw;
use crate::source::{Events, Heard, Page, Source, checked_version, error_of};
use crate::{Error, Failure, Seen};

/// A list that never ends must not keep a cluster from being reported as unreachable.
const LIST_DEADLINE: Duration = Duration::from_mins(5);
/// A server that ends every watch at once must not make us spin.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// A watch that breaks has this long to resume before it counts as down. Load balancers cut sound ones.
const GRACE: Duration = Duration::from_secs(2);
/// A server sends what a watch has missed at once, and doesn't say when that is all. This much silence does.
const CAUGHT_UP: Duration = Duration::from_millis(500);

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

/// How a watch comes back. The default is what [`Watched`] promises.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recovery {
    /// After `Failed` it goes on where it was, if it can. It then gives what it had missed, and a `Listed` that no
    /// `Listing` came before.
    pub resumes: bool,
    /// It asks less and less often while it gets 403 or 404.
    pub slows: bool,
    /// After a 404 it waits for this CRD.
    pub crd: Option<&'static str>,
    pub list_deadline: Duration,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { resumes: false, slows: false, crd: None, list_deadline: LIST_DEADLINE }
    }
}

enum Phase<const M: bool> {
    /// Nothing is known that a watch could go on from.
    Unlisted,
    AwaitingCrd(&'static str),
    /// `next` is the token for the page after `items`: empty for the first, and `None` after the last.
    Listing {
        items: std::vec::IntoIter<Raw<M>>,
        next: Option<String>,
        deadline: Instant,
    },
    /// A list or a watch has ended as it should.
    Renewing,
    /// After a break, the server may be another, or have another past.
    Resuming {
        grace_ends: Option<Instant>,
    },
    /// It is catching up while it has yet to reach `behind`.
    Watching {
        events: Events,
        behind: Option<ResourceVersion>,
    },
}

struct Watcher<const M: bool, D> {
    source: Source<M>,
    decode: D,
    recovery: Recovery,
    phase: Phase<M>,
    /// Of the last list, event or bookmark.
    version: String,
    /// Which of `PAGE_SIZES` a list asks for.
    page: usize,
    backoff: Backoff,
    not_before: Instant,
    /// When the last watch was asked for.
    opened: Option<Instant>,
    /// Whether the caller was told `Failed`, and no `Listed` since.
    is_down: bool,
    /// Whether the last watch has shown an object.
    has_delivered: bool,
}

/// Whether the server or the way to it is at fault, and not what was asked of it.
fn may_pass(failure: Failure) -> bool {
    use Failure::{Server, Throttled, TimedOut, Tls, Unauthorized, Unreachable};
    matches!(failure, Throttled | Server(_) | TimedOut | Tls | Unauthorized | Unreachable)
}

async fn within<T>(
    deadline: Option<Instant>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    match deadline {
        Some(deadline) => timeout_at(deadline, work).await.map_err(|_| Failure::TimedOut)?,
        None => work.await,
    }
}

impl<const M: bool, T, D: Fn(&Raw<M>) -> Option<T>> Watcher<M, D> {
    async fn next(&mut self) -> Watched<T> {
        loop {
            if self.not_before > Instant::now() {
                sleep_until(self.not_before).await;
            }
            let began = Instant::now();
            let told = match self.step().await {
                Ok(event) => event,
                Err(error) => self.failed(error.failure, began).then_some(Watched::Failed(error)),
            };
            if let Some(event) = told {
                return event;
            }
        }
    }

    /// One request, or one event.
    async fn step(&mut self) -> Result<Option<Watched<T>>, Error> {
        match &mut self.phase {
            Phase::Unlisted => {
                let deadline = Instant::now() + self.recovery.list_deadline;
                self.phase =
                    Phase::Listing { items: Vec::new().into_iter(), next: Some(String::new()), deadline };
                return Ok(Some(Watched::Listing));
            }
            Phase::AwaitingCrd(name) => {
                let crd = self.source.crd(name);
                // Without the right to watch it, lists are all there is.
                let outcome = Box::pin(until_it_exists(crd)).await;
                if !outcome.is_err_and(|error| error.failure == Failure::Forbidden) {
                    self.backoff.forget_refusals();
                }
                self.phase = Phase::Unlisted;
            }
            Phase::Listing { items, next, deadline } => {
                if let Some(raw) = items.next() {
                    return Ok(Some(Watched::Put(raw.seen((self.decode)(&raw)))));
                }
                let Some(token) = next.take() else {
                    (self.phase, self.is_down, self.page) = (Phase::Renewing, false, 0);
                    self.backoff.note_well();
                    return Ok(Some(Watched::Listed));
                };
                let page = within(Some(*deadline), self.source.page(PAGE_SIZES[self.page], token)).await?;
                let Page { items: listed, version, next: token } = page;
                (*items, *next, self.version) = (listed.into_iter(), token, version);
            }
            Phase::Renewing => self.phase = Phase::Watching { events: self.open().await?, behind: None },
            Phase::Resuming { grace_ends } => self.phase = within(*grace_ends, self.resume()).await?,
            Phase::Watching { events, behind } => {
                let heard = match behind {
                    Some(goal) if !ResourceVersion::from(self.version.as_str()).precedes(goal) => {
                        Heard::Silence
                    }
                    Some(_) => events.next(Some(CAUGHT_UP)).await?,
                    None => events.next(None).await?,
                };
                match heard {
                    Heard::Event(event) => return self.take(event),
                    Heard::End if behind.is_some() => self.phase = Phase::Resuming { grace_ends: None },
                    Heard::End => self.phase = Phase::Renewing,
                    Heard::Silence => {
                        *behind = None;
                        self.backoff.note_well();
                        return Ok(std::mem::take(&mut self.is_down).then_some(Watched::Listed));
                    }
                }
            }
        }
        Ok(None)
    }

    async fn open(&mut self) -> Result<Events, Error> {
        if let Some(opened) = self.opened {
            sleep_until(opened + SHORTEST_WATCH).await;
        }
        (self.opened, self.has_delivered) = (Some(Instant::now()), false);
        self.source.watch(&self.version).await
    }

    /// A server whose etcd was restored takes a watch from a version that it has yet to reach, and says nothing.
    async fn resume(&mut self) -> Result<Phase<M>, Error> {
        let events = self.open().await?;
        let current = ResourceVersion::from(self.source.current_version().await?.as_str());
        if current.precedes(&self.version.as_str().into()) {
            return Err(Failure::Expired.into());
        }
        Ok(Phase::Watching { events, behind: Some(current) })
    }

    fn take(&mut self, event: WatchEvent<Raw<M>>) -> Result<Option<Watched<T>>, Error> {
        let (seen, event): (_, fn(_) -> _) = match event {
            WatchEvent::Added(raw) | WatchEvent::Modified(raw) => {
                (raw.seen((self.decode)(&raw)), Watched::Put)
            }
            WatchEvent::Deleted(raw) => (raw.seen(None), Watched::Deleted),
            WatchEvent::Bookmark(bookmark) => {
                self.version = checked_version(Some(bookmark.metadata.resource_version))?;
                return Ok(None);
            }
            WatchEvent::Error(status) => {
                let error = error_of(status);
                // It may be about the next event, and then a watch from here would never get past it.
                self.phase =
                    if error.failure == Failure::Throttled { Phase::Renewing } else { Phase::Unlisted };
                return Err(error);
            }
        };
        seen.resource_version.as_str().clone_into(&mut self.version);
        self.has_delivered = true;
        Ok(Some(event(seen)))
    }

    /// A server ends a watch that falls behind, as one does again and again amid a large edit. Such a watch
    /// delivers, and counts as down only if it keeps failing to catch up.
    fn is_a_mere_break(&self) -> bool {
        let Phase::Watching { behind, .. } = &self.phase else { return false };
        match (behind, self.has_delivered) {
            (None, true) => true,
            (None, false) | (Some(_), true) => !self.is_down && !self.backoff.is_at_last(),
            (Some(_), false) => false,
        }
    }

    /// Arranges the next try, after a step that `began` then. False when that is routine, and not worth telling.
    fn failed(&mut self, failure: Failure, began: Instant) -> bool {
        let was_listing = matches!(self.phase, Phase::Listing { .. });
        if self.is_down && failure == Failure::Expired && !was_listing {
            // The server is back, as after a restart, and there is nothing to wait for.
            self.phase = Phase::Unlisted;
            return false;
        }
        let is_refusal = matches!(failure, Failure::Forbidden | Failure::NotFound);
        let pause = self.backoff.next(is_refusal && self.recovery.slows);
        // A request that timed out has had its pause.
        self.not_before = if failure == Failure::TimedOut { began } else { Instant::now() } + pause;

        let may_shrink = was_listing && failure == Failure::TooLarge && self.page + 1 < PAGE_SIZES.len();
        self.page = if may_shrink { self.page + 1 } else { 0 };
        let is_routine = may_shrink
            || (may_pass(failure) && self.is_a_mere_break())
            || (failure == Failure::Expired && !self.backoff.is_at_last());
        self.is_down |= !is_routine;

        let has_place = !was_listing && !matches!(self.phase, Phase::Unlisted) && may_pass(failure);
        self.phase = match self.recovery.crd {
            _ if has_place && is_routine => {
                Phase::Resuming { grace_ends: Some(self.not_before.max(Instant::now()) + GRACE) }
            }
            _ if has_place && self.recovery.resumes => Phase::Resuming { grace_ends: None },
            Some(crd) if failure == Failure::NotFound => Phase::AwaitingCrd(crd),
            _ => Phase::Unlisted,
        };
        !is_routine
    }
}

async fn until_it_exists(mut object: Source<true>) -> Result<(), Error> {
    // A watch could begin with what there is, but some servers refuse that with an older etcd.
    let Page { items, mut version, .. } = object.page(1, String::new()).await?;
    if !items.is_empty() {
        return Ok(());
    }
    let mut events = object.watch(&version).await?;
    loop {
        match events.next::<true>(None).await? {
            Heard::Event(WatchEvent::Bookmark(bookmark)) => {
                version = checked_version(Some(bookmark.metadata.resource_version))?;
            }
            Heard::Event(WatchEvent::Error(status)) => return Err(error_of(status)),
            Heard::Event(_) => return Ok(()),
            Heard::Silence | Heard::End => events = object.watch(&version).await?,
        }
    }
}

pub(crate) fn watch<const M: bool, T: Send + 'static>(
    source: Source<M>,
    recovery: Recovery,
    decode: impl Fn(&Raw<M>) -> Option<T> + Send + Sync + 'static,
) -> Watch<T> {
    let watcher = Watcher {
        source,
        decode,
        recovery,
        phase: Phase::Unlisted,
        version: String::new(),
        page: 0,
        backoff: Backoff::default(),
        not_before: Instant::now(),
        opened: None,
        is_down: false,
        has_delivered: false,
    };
    futures::stream::unfold(watcher, |mut watcher| async move { Some((watcher.next().await, watcher)) })
        .boxed()
}
