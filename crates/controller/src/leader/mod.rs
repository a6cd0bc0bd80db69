//! Leader election on a Lease. Every write carries the resourceVersion, and no rule compares two clocks.

use std::time::Duration;

use capi_label_sync_access::{Error, Failure};
use capi_label_sync_api::{Name, Namespace, names};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::lease_timings::LeaseTimings;

/// Kubernetes kills a pod that is slow to stop.
const RESIGN_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held { holder: String },
    Free,
}

/// Whether a Lease is held, for a command that can't watch it. This one does compare clocks, with slack.
pub fn lease_state(lease: &Lease, now: Timestamp) -> LeaseState {
    let held = lease.spec.as_ref().and_then(|spec| {
        let lasts = SignedDuration::from_secs(i64::from(spec.lease_duration_seconds?) + 2);
        let holder = spec.holder_identity.clone().filter(|holder| !holder.is_empty())?;
        (now.duration_since(spec.renew_time.as_ref()?.0) < lasts).then_some(LeaseState::Held { holder })
    });
    held.unwrap_or(LeaseState::Free)
}

pub(crate) struct Candidate {
    leases: Api<Lease>,
    name: Name,
    identity: String,
    timings: LeaseTimings,
    /// The Lease as last read or written, and since when it has had that resourceVersion.
    seen: Option<(Lease, Instant)>,
    /// When our last successful write was sent.
    renewed: Instant,
}

impl Candidate {
    pub(crate) fn new(client: Client, namespace: &Namespace, name: Name, timings: LeaseTimings) -> Self {
        Self {
            leases: Api::namespaced(client, namespace.as_str()),
            name,
            identity: crate::settings::new_identity(),
            timings,
            seen: None,
            renewed: Instant::now(),
        }
    }

    fn holder(&self) -> Option<&str> {
        self.seen.as_ref()?.0.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
    }

    async fn ask<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        Ok(timeout(self.timings.request_deadline(), request).await.map_err(|_| Failure::TimedOut)??)
    }

    /// When the Lease runs out, unless it changes first.
    fn end(&self) -> Option<Instant> {
        let (lease, since) = self.seen.as_ref()?;
        let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
        Some(
            *since
                + Duration::from_secs(seconds.unwrap_or(self.timings.lease_seconds()).unsigned_abs().into()),
        )
    }

    async fn read(&mut self) -> Result<(), Error> {
        let lease = self.ask(self.leases.get_opt(self.name.as_str())).await?;
        let version = |lease: &Lease| lease.metadata.resource_version.clone();
        if lease.as_ref().map(version) != self.seen.as_ref().map(|(seen, _)| version(seen)) {
            self.seen = lease.map(|lease| (lease, Instant::now()));
        }
        Ok(())
    }

    async fn write(&mut self, holder: Option<String>) -> Result<(), Error> {
        let sent = Instant::now();
        let now = MicroTime(Timestamp::now());
        let changes_hands = holder.is_some() && holder.as_deref() != self.holder();
        let mut lease = self.seen.as_ref().map(|(lease, _)| lease.clone()).unwrap_or_default();
        lease.metadata.name = Some(self.name.to_string());
        let (label, value) = names::LEASE_LABEL;
        let labels = lease.metadata.labels.get_or_insert_default();
        labels.insert(label.to_owned(), value.to_owned());
        let spec = lease.spec.get_or_insert_default();
        if changes_hands {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = holder;
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.timings.lease_seconds());
        let params = PostParams { field_manager: Some(names::FIELD_MANAGER.to_owned()), dry_run: false };
        let written = match self.seen {
            Some(_) => self.ask(self.leases.replace(self.name.as_str(), &params, &lease)).await?,
            None => self.ask(self.leases.create(&params, &lease)).await?,
        };
        self.seen = Some((written, Instant::now()));
        self.renewed = sent;
        Ok(())
    }

    /// Says whether the Lease is ours afterwards.
    async fn try_to_take(&mut self) -> Result<bool, Error> {
        self.read().await?;
        let has_run_out = self.end().is_some_and(|end| end <= Instant::now());
        if self.holder().is_some_and(|holder| holder != self.identity) && !has_run_out {
            return Ok(false);
        }
        self.write(Some(self.identity.clone())).await.map(|()| true)
    }

    /// Returns once the Lease is ours. Calls `standing_by` whenever it is seen to be someone else's.
    pub(crate) async fn campaign(&mut self, standing_by: impl Fn()) {
        let mut said = String::new();
        loop {
            let state = match self.try_to_take().await {
                Ok(true) => return tracing::info!(lease = %self.name, identity = self.identity, "leading"),
                Ok(false) => {
                    standing_by();
                    format!("standing by: {} leads", self.holder().unwrap_or_default())
                }
                Err(error) if error.failure == Failure::Conflict => said.clone(),
                Err(error) => format!("waiting: the Lease can't be taken: {error}"),
            };
            if state != said {
                tracing::info!(lease = %self.name, "{state}");
                said = state;
            }
            let (now, period) = (Instant::now(), self.timings.retry_period());
            sleep_until(
                self.end().filter(|end| *end > now).map_or(now + period, |end| end.min(now + period)),
            )
            .await;
        }
    }

    /// Renews the Lease, and returns as soon as it may no longer be ours.
    pub(crate) async fn hold(&mut self) {
        let mut next = self.renewed + self.timings.retry_period();
        loop {
            let deadline = self.renewed + self.timings.renew_deadline();
            sleep_until(next.min(deadline)).await;
            if Instant::now() >= deadline {
                return;
            }
            next = Instant::now() + self.timings.retry_period();
            match timeout_at(deadline, self.renew()).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!(lease = %self.name, %error, "the Lease was not renewed"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Says whether the Lease is still ours.
    async fn renew(&mut self) -> Result<bool, Error> {
        match self.write(Some(self.identity.clone())).await {
            // Either it was taken, or a renewal that we gave up on was carried out after all.
            Err(error) if error.failure.is_race() => self.read().await?,
            written => return written.map(|()| true),
        }
        if self.holder() != Some(&self.identity) {
            return Ok(false);
        }
        self.write(Some(self.identity.clone())).await.map(|()| true)
    }

    /// Frees the Lease, so that a standby needn't wait for it to run out.
    pub(crate) async fn resign(&mut self) {
        if self.holder() != Some(&self.identity) {
            return;
        }
        let free = async {
            // A renewal that was cut short may have moved the resourceVersion on.
            self.read().await?;
            if self.holder() == Some(&self.identity) { self.write(None).await } else { Ok(()) }
        };
        if !matches!(timeout(RESIGN_DEADLINE, free).await, Ok(Ok(()))) {
            tracing::warn!("the Lease was not given up, and will run out by itself");
        }
    }
}

#[cfg(test)]
mod tests;
