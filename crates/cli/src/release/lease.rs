//! Whether a controller still runs, by its Lease.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use capi_label_sync_api::view::Report;
use capi_label_sync_controller::{LeaseState, lease_state};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::{Instant, sleep};

use crate::fleet::{Scope, all_leases};

const POLL: Duration = Duration::from_millis(250);
/// The Lease of an installation that serves every Cluster.
const UNSPLIT: &str = "capi-label-sync";

/// The Leases that have a holder, of the installations that may serve `scope`.
async fn held(scope: &Scope, reports: &[&Report]) -> Result<Vec<Lease>> {
    let leases = all_leases(&scope.management).await;
    let leases =
        leases.context("can't tell whether the controller is stopped, since its Lease can't be read")?;
    let matters =
        |lease: &Lease| scope.namespace.is_none() || lease.name_any() == UNSPLIT || is_named(lease, reports);
    Ok(leases.into_iter().filter(|lease| time_held(lease).is_some() && matters(lease)).collect())
}

fn stop_it(lease: &Lease) -> String {
    let namespace = lease.namespace().unwrap_or_default();
    format!(
        "a running controller holds the Lease {namespace}/{}, and would put everything back. Stop it first: \
         kubectl -n {namespace} scale deployment capi-label-sync --replicas=0",
        lease.name_any()
    )
}

/// For a dry run, which doesn't wait: why [`ensure_free`] would fail, going by this machine's clock.
pub(super) async fn objections(scope: &Scope, reports: &[&Report]) -> Vec<String> {
    let causes = match held(scope, reports).await {
        Ok(leases) => {
            let is_renewed = |lease: &&Lease| lease_state(lease, Timestamp::now()) != LeaseState::Free;
            leases.iter().filter(is_renewed).map(stop_it).collect()
        }
        Err(error) => vec![format!("it {error}.")],
    };
    causes.into_iter().map(|cause| format!("A real release would refuse: {cause}")).collect()
}

/// Fails if a Lease is renewed before it runs out. That takes no trust in this machine's clock.
pub(super) async fn ensure_free(scope: &Scope, reports: &[&Report]) -> Result<()> {
    let (first, since) = (held(scope, reports).await?, Instant::now());
    let mut leases = first.clone();
    while leases.iter().filter_map(time_held).any(|duration| since.elapsed() < duration) {
        sleep(POLL).await;
        leases = held(scope, reports).await?;
        if let Some(lease) = leases.iter().find(|lease| !first.iter().any(|old| old.spec == lease.spec)) {
            bail!(stop_it(lease));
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
fn is_named(lease: &Lease, reports: &[&Report]) -> bool {
    let mut reporters = reports.iter().filter_map(|report| Some(&report.status.as_ref()?.controller));
    reporters.any(|reporter| {
        reporter.lease_name.as_ref().map(ToString::to_string) == lease.metadata.name
            && reporter.lease_namespace.as_ref().map(ToString::to_string) == lease.metadata.namespace
    })
}
