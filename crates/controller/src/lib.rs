//! The controller of capi-label-sync.
//!
//! ```text
//! watches ──► Input ──► engine (indexes, plan, queues, timers) ──► Action ──► requests
//!               ▲                                                                │
//!               └────────────────────────── results ─────────────────────────────┘
//! ```
//!
//! The engine is synchronous and is told the time, so it is tested with no server. A session runs one engine
//! and all its watches and requests, and is dropped whole when the Lease is lost.

mod engine;
mod leader;
mod lease_timings;
mod metrics;
mod repeats;
mod serve;
mod session;
mod settings;
mod shared;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use capi_label_sync_access::{Connection, DiscoveryError, Management};
use capi_label_sync_api::Uid;
pub use leader::{LeaseState, lease_state};
pub use lease_timings::{LeaseTimings, UnsafeTimings};
pub use serve::Error;
pub use settings::Settings;
use tokio::task::JoinSet;

use crate::leader::Candidate;
use crate::shared::{RETRY, Shared};

/// Runs until `stop` completes, then gives up the Lease.
pub async fn run(
    connection: Connection,
    settings: Settings,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let shared = Arc::new(Shared::default());
    let mut servers = JoinSet::new();
    serve::start(&settings, &shared, &mut servers).await?;
    let mut candidate = settings.lease().map(|(namespace, name)| {
        Candidate::new(
            connection.urgent_client(settings.lease_timings.request_deadline()),
            &namespace,
            name,
            settings.lease_timings,
        )
    });
    tokio::select! {
        () = stop => tracing::info!("stopping"),
        () = control(&connection, &settings, &shared, candidate.as_mut()) => {}
    }
    if let Some(candidate) = &mut candidate {
        candidate.resign().await;
    }
    Ok(())
}

async fn control(
    connection: &Connection,
    settings: &Settings,
    shared: &Arc<Shared>,
    mut candidate: Option<&mut Candidate>,
) {
    loop {
        let (management, identity) = wait_for_core(connection, shared).await;
        let session = session::run(management, identity, settings, shared);
        match candidate.as_deref_mut() {
            None => {
                shared.metrics.set_leader(!settings.dry_run);
                session.await;
            }
            Some(candidate) => {
                // A standby has nothing to sync, and a rolling update would wait for it for ever.
                candidate.campaign(|| shared.ready.store(true, Ordering::Relaxed)).await;
                shared.metrics.set_leader(true);
                tokio::select! {
                    biased;
                    () = candidate.hold() => tracing::warn!("the Lease was lost, so writing stops"),
                    () = session => {}
                }
            }
        }
        shared.metrics.set_leader(false);
        shared.metrics.forget_clusters();
    }
}

async fn wait_for_core(connection: &Connection, shared: &Shared) -> (Management, Uid) {
    let mut said = String::new();
    loop {
        let problem = match Management::discover(connection).await {
            Ok(management) => match management.identity().await {
                Ok(identity) => {
                    tracing::info!(version = management.core_version(), "found Cluster API");
                    return (management.expecting_policies().resuming(), identity);
                }
                Err(error) => format!("the kube-system Namespace can't be read: {error}"),
            },
            Err(error) => {
                if matches!(error, DiscoveryError::CoreMissing) {
                    shared.ready.store(false, Ordering::Relaxed);
                }
                error.to_string()
            }
        };
        if problem != said {
            tracing::warn!("waiting: {problem}");
            said = problem;
        }
        tokio::time::sleep(RETRY).await;
    }
}
