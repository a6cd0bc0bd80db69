//! Whether a controller still runs, by its Lease.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use capi_label_sync_access::Management;
use capi_label_sync_api::Namespace;
use capi_label_sync_api::view::Report;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::{Instant, sleep};

use crate::fleet::all_leases;

const POLL: Duration = Duration::from_millis(250);
/// The Lease of an installation that serves every Cluster.
const UNSPLIT: &str = "capi-label-sync";

/// Fails if a Lease is renewed before it runs out. That takes no trust in this machine's clock.
pub(super) async fn ensure_free(
    management: &Management,
    namespace: Option<&Namespace>,
    reports: &[Report],
) -> Result<()> {
    let held = async || -> Result<Vec<Lease>> {
        let leases = all_leases(management).await;
        let leases =
            leases.context("can't tell whether the controller is stopped, since its Lease can't be read")?;
        let matters =
            |lease: &Lease| namespace.is_none() || lease.name_any() == UNSPLIT || is_named(lease, reports);
        Ok(leases.into_iter().filter(|lease| time_held(lease).is_some() && matters(lease)).collect())
    };
    let (first, since) = (held().await?, Instant::now());
    let mut leases = first.clone();
    while leases.iter().filter_map(time_held).any(|duration| since.elapsed() < duration) {
        sleep(POLL).await;
        leases = held().await?;
        if let Some(lease) = leases.iter().find(|lease| !first.iter().any(|old| old.spec == lease.spec)) {
            let (namespace, name) = (lease.namespace().unwrap_or_default(), lease.name_any());
            bail!(
                "a running controller holds the Lease {namespace}/{name}, and would put everything back. Stop it \
                 first: kubectl -n {namespace} scale deployment capi-label-sync --replicas=0"
            );
        }
    }
    Ok(())
}

/// How long it lasts without renewal, if it has a holder.
fn time_held(lease: &Lease) -> Option<Duration> {
    let spec = lease.spec.as_ref()?;
    spec.holder_identity.as_ref().filter(|holder| !holder.is_empty())?;
    // Anyone who can make a Lease can give it our label, and must not make us wait for ever.
    Some(Duration::from_secs(spec.lease_duration_seconds?.try_into().ok()?).min(Duration::from_mins(1)))
}

/// In a split fleet, the reports say which installation serves a namespace.
fn is_named(lease: &Lease, reports: &[Report]) -> bool {
    let mut reporters = reports.iter().filter_map(|report| Some(&report.status.as_ref()?.controller));
    reporters.any(|reporter| {
        reporter.lease_name.as_ref().map(ToString::to_string) == lease.metadata.name
            && reporter.lease_namespace.as_ref().map(ToString::to_string) == lease.metadata.namespace
    })
}
