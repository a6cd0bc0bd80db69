//! The settings of the controller that serves each Cluster, or would.

use std::collections::BTreeSet;

use capi_label_sync_api::report::Reporter;
use capi_label_sync_api::{GroupId, GroupKind, Name, Namespace, Uid};
use capi_label_sync_plan::Installation;
use capi_label_sync_preview::Reports;

use crate::fleet::reporter;
use crate::manifests::SYSTEM_NAMESPACE;

pub struct Installations {
    /// From the command line. It outranks any report.
    pub global: Option<Namespace>,
    pub management_cluster: Uid,
    /// The namespaces of global policies that the user may not read.
    pub hidden: BTreeSet<Namespace>,
}

impl Installations {
    fn global_of(&self, reporter: Option<&Reporter>) -> Option<Namespace> {
        let as_told = || match reporter {
            Some(reporter) => reporter.global_policy_namespace.clone(),
            None => Some(SYSTEM_NAMESPACE.into()),
        };
        self.global.clone().or_else(as_told)
    }

    /// Every namespace whose policies reach some other.
    pub fn globals(&self, reports: &Reports) -> BTreeSet<Namespace> {
        let reporters = reports.values().filter_map(|report| Some(&report.status.as_ref()?.controller));
        let mut reporters: Vec<_> = reporters.map(Some).collect();
        if reporters.is_empty() {
            reporters.push(None);
        }
        reporters.into_iter().filter_map(|reporter| self.global_of(reporter)).collect()
    }

    pub fn of(&self, reports: &Reports, namespace: &Namespace, cluster: &Name) -> Installation {
        let key = (namespace.clone(), GroupId::new(GroupKind::ControlPlane, cluster));
        let reporter = reporter(reports, &key, cluster);
        let as_told = reporter.and_then(|it| it.management_cluster.clone());
        Installation {
            // Without it, a plan keeps what those policies gave instead of taking it back.
            global_policy_namespace: self.global_of(reporter).filter(|it| !self.hidden.contains(it)),
            management_cluster: as_told.unwrap_or_else(|| self.management_cluster.clone()),
        }
    }
}
