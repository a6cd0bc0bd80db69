//! How a controller is set up.

use std::net::SocketAddr;
use std::time::Duration;

use capi_label_sync_api::report::Reporter;
use capi_label_sync_api::{LabelValue, Name, Namespace, Uid};
use capi_label_sync_plan::{Deletions, HeadStart};
use sha2::{Digest, Sha256};

use crate::lease_timings::LeaseTimings;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Only Clusters in this namespace.
    pub namespace: Option<Namespace>,
    /// Only Clusters with this `cluster.x-k8s.io/watch-filter` label.
    pub watch_filter: Option<LabelValue>,
    pub global_policy_namespace: Option<Namespace>,
    pub head_start: HeadStart,
    /// How long a deleted policy's keys stay, in case it comes back.
    pub deletion_grace: Duration,
    /// Keep our entries in the autoscaler hints of the groups that can scale from zero.
    pub write_autoscaler_hints: bool,
    /// Write nothing, not even a Lease, and log what would change.
    pub dry_run: bool,
    /// Where the Lease is. `None` runs without leader election.
    pub lease_namespace: Option<Namespace>,
    pub lease_timings: LeaseTimings,
    pub health_address: Option<SocketAddr>,
    pub metrics_address: Option<SocketAddr>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: None,
            watch_filter: None,
            global_policy_namespace: None,
            head_start: HeadStart::default(),
            deletion_grace: Deletions::DEFAULT_GRACE,
            write_autoscaler_hints: false,
            dry_run: false,
            lease_namespace: None,
            lease_timings: LeaseTimings::default(),
            health_address: None,
            metrics_address: None,
        }
    }
}

impl Settings {
    /// Installations that split a fleet get different names, so each has a Lease of its own.
    pub(crate) fn installation_name(&self) -> Name {
        if self.namespace.is_none() && self.watch_filter.is_none() {
            return "capi-label-sync".into();
        }
        let namespace = self.namespace.as_ref().map_or("", Namespace::as_str);
        let filter = self.watch_filter.as_ref().map_or("", LabelValue::as_str);
        format!("capi-label-sync-{}", short_hash(&format!("{namespace}/{filter}"))).as_str().into()
    }

    pub(crate) fn lease(&self) -> Option<(Namespace, Name)> {
        if self.dry_run {
            return None;
        }
        Some((self.lease_namespace.clone()?, self.installation_name()))
    }

    pub(crate) fn reporter(&self, management_cluster: &Uid) -> Reporter {
        let mut reporter = Reporter::default();
        reporter.global_policy_namespace.clone_from(&self.global_policy_namespace);
        reporter.management_cluster = Some(management_cluster.clone());
        (reporter.lease_namespace, reporter.lease_name) = self.lease().unzip();
        reporter
    }
}

/// Tells a controller from any other, and says where to find it.
pub(crate) fn new_identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "capi-label-sync".to_owned());
    format!("{host}_{:016x}", fastrand::u64(..))
}

pub(crate) fn short_hash(text: &str) -> String {
    hex::encode(Sha256::digest(text).iter().take(5).copied().collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two releases that named it differently would both lead during an upgrade.
    #[test]
    fn the_lease_name_depends_only_on_the_share_of_the_fleet() {
        let mut settings = Settings::default();
        assert_eq!(settings.installation_name().as_str(), "capi-label-sync");
        settings.namespace = Some("prod".into());
        assert_eq!(settings.installation_name().as_str(), "capi-label-sync-df662be7d7");
    }
}
