//! Whether a controller runs, by its Lease.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_access::{Error, Management};
use capi_label_sync_api::report::Reporter;
use capi_label_sync_api::{Name, Namespace, names};
use capi_label_sync_controller::{LeaseState, lease_state};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::ListParams;

/// A leader renews its Lease every two seconds.
const RENEWAL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Liveness {
    Running,
    /// With the evidence.
    Stopped(String),
    /// With the cause.
    Unknown(String),
}

impl Liveness {
    pub fn note(&self) -> Option<String> {
        let Self::Unknown(cause) = self else { return None };
        Some(format!("Whether the controller is still running wasn't checked: {cause}."))
    }
}

/// Reads each installation's Lease once.
pub(super) struct Leases<'a> {
    management: &'a Management,
    known: BTreeMap<Option<(Namespace, Name)>, Liveness>,
}

/// The Lease of every installation, held or not.
pub async fn all_leases(management: &Management) -> Result<Vec<Lease>, kube::Error> {
    let (key, value) = names::LEASE_LABEL;
    let ours = ListParams::default().labels(&format!("{key}={value}"));
    Ok(Api::<Lease>::all(management.client()).list(&ours).await?.items)
}

fn is_held(lease: &Lease) -> bool {
    lease_state(lease, Timestamp::now()) != LeaseState::Free
}

impl<'a> Leases<'a> {
    pub(super) fn new(management: &'a Management) -> Self {
        Self { management, known: BTreeMap::new() }
    }

    /// `reporter` is `None` where no controller has left a report.
    pub(super) async fn liveness(&mut self, reporter: Option<&Reporter>) -> Liveness {
        if !self.management.has_reports() {
            return self.without_reports().await;
        }
        let lease = match reporter.map(|it| it.lease_namespace.clone().zip(it.lease_name.clone())) {
            Some(None) => return Liveness::Unknown("it has no Lease without --leader-elect".to_owned()),
            named => named.flatten(),
        };
        if let Some(known) = self.known.get(&lease) {
            return known.clone();
        }
        let read = match &lease {
            Some((namespace, name)) => self.named(namespace, name).await,
            None => self.any().await,
        };
        let liveness = read.unwrap_or_else(|error| {
            Liveness::Unknown(format!("its Lease can't be read, as {}", error.failure))
        });
        self.known.insert(lease, liveness.clone());
        liveness
    }

    async fn without_reports(&self) -> Liveness {
        match self.any().await {
            Ok(Liveness::Running) => Liveness::Running,
            _ => Liveness::Stopped("its CRDs are not installed".to_owned()),
        }
    }

    async fn named(&self, namespace: &Namespace, name: &Name) -> Result<Liveness, Error> {
        let leases = Api::<Lease>::namespaced(self.management.client(), namespace.as_str());
        let is_running = match leases.get_opt(name.as_str()).await? {
            Some(lease) if is_held(&lease) => true,
            // It only looks expired if this machine's clock is ahead, and then it goes on being renewed.
            Some(lease) if lease.spec.as_ref().is_some_and(|spec| spec.holder_identity.is_some()) => {
                tokio::time::sleep(RENEWAL).await;
                let later = leases.get_opt(name.as_str()).await?;
                later.is_some_and(|later| later.spec != lease.spec)
            }
            _ => false,
        };
        let stopped = || Liveness::Stopped(format!("nothing holds the Lease {namespace}/{name}"));
        Ok(if is_running { Liveness::Running } else { stopped() })
    }

    async fn any(&self) -> Result<Liveness, Error> {
        let leases = all_leases(self.management).await?;
        let stopped = || Liveness::Stopped("there is no report here, and nothing holds a Lease".to_owned());
        Ok(if leases.iter().any(is_held) { Liveness::Running } else { stopped() })
    }
}
