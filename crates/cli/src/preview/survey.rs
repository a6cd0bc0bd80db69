//! Reads the Clusters' Nodes and pods, several Clusters at a time.

use std::cell::Cell;
use std::time::Duration;

use capi_label_sync_access::{Failure, Management, Workload};
use capi_label_sync_plan::LinkFault;
use capi_label_sync_preview::pods::Survey;
use capi_label_sync_preview::report::{PodOutlook, Report};
use capi_label_sync_preview::{ClusterCase, Fleets, NodeOutlook, Shift};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

/// Each has its Nodes and one page of pods in memory.
const CLUSTERS_AT_ONCE: usize = 8;
const TICK: Duration = Duration::from_millis(200);
const PODS_BETWEEN_UPDATES: usize = 250;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PodAccess {
    AsForNodes,
    AsAdmin,
}

struct Surveyor<'a> {
    management: &'a Management,
    fleets: &'a Fleets,
    access: PodAccess,
    /// It draws only on a terminal.
    bar: ProgressBar,
    pods_read: Cell<usize>,
}

pub async fn all(
    management: &Management,
    fleets: &Fleets,
    cases: &[ClusterCase],
    access: PodAccess,
    report: &mut Report,
) {
    let style = ProgressStyle::with_template("{elapsed:>3} [{bar:24}] {pos} of {len} Clusters{wide_msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(cases.len() as u64).with_style(style);
    bar.tick();
    bar.enable_steady_tick(TICK);
    let surveyor = &Surveyor { management, fleets, access, bar, pods_read: Cell::new(0) };

    // Unordered, so that a dead Cluster holds up no other.
    let surveys = stream::iter(cases).map(async |case| (case, surveyor.cluster(case).await));
    let mut surveys = surveys.buffer_unordered(CLUSTERS_AT_ONCE);
    while let Some((case, outcome)) = surveys.next().await {
        match outcome {
            Ok((nodes, pods)) => report.add_cluster(case, nodes, pods),
            Err(fault) => report.add_unreadable(case, &fault),
        }
        surveyor.bar.inc(1);
    }
    surveyor.bar.finish_and_clear();
}

impl Surveyor<'_> {
    async fn cluster(&self, case: &ClusterCase) -> Result<(NodeOutlook, PodOutlook), LinkFault> {
        // One that is still being made has no server to ask.
        if !self.fleets.may_have_nodes(case) {
            return Ok(Default::default());
        }
        let workload = self.management.workload(&case.namespace, &case.name).await?;
        let (nodes, shift) = self.fleets.outlook(case, workload.list_nodes().await?);
        if !shift.matters_to_pods() {
            return Ok((nodes, PodOutlook::default()));
        }
        let pods = self.pods(case, workload, &shift).await.unwrap_or_else(|cause| PodOutlook {
            gap: Some(format!("its pods can't be listed: {cause}")),
            ..PodOutlook::default()
        });
        Ok((nodes, pods))
    }

    async fn pods(
        &self,
        case: &ClusterCase,
        workload: Workload,
        shift: &Shift,
    ) -> Result<PodOutlook, String> {
        let workload = match self.access {
            PodAccess::AsForNodes => workload,
            PodAccess::AsAdmin => {
                let admin = self.management.workload_as_admin(&case.namespace, &case.name).await;
                admin.map_err(|fault| format!("{}.", fault.detail))?
            }
        };
        let mut survey = Survey::new(shift);
        let mut undecodable = 0_usize;
        let daemon_sets = workload.for_each_daemon_set(|set| match set {
            Some(set) => survey.add_daemon_set(set),
            None => undecodable += 1,
        });
        daemon_sets.await.map_err(|failure| self.explained(failure))?;
        let pods = workload.for_each_pod(|pod| {
            match pod {
                Some(pod) => survey.add_pod(&pod),
                None => undecodable += 1,
            }
            self.count_pod();
        });
        pods.await.map_err(|failure| self.explained(failure))?;
        let gap = format!(
            "{undecodable} of its pods and DaemonSets can't be decoded, and are not judged. Its Kubernetes may be \
             newer than this release."
        );
        Ok(PodOutlook { found: survey.finish(), gap: (undecodable > 0).then_some(gap) })
    }

    fn count_pod(&self) {
        self.pods_read.update(|read| read + 1);
        if self.pods_read.get().is_multiple_of(PODS_BETWEEN_UPDATES) {
            self.bar.set_message(format!(", {} pods", self.pods_read.get()));
        }
    }

    fn explained(&self, failure: Failure) -> String {
        let way_out = match failure {
            Failure::Forbidden if self.access == PodAccess::AsForNodes => {
                "Its kubeconfig may not list pods and DaemonSets. If that is a label-sync one, pass --pods-as-admin."
            }
            _ => "Check the workload API server, and try again.",
        };
        format!("{failure}. {way_out}")
    }
}
