//! What `release` remembers of one Cluster from round to round.

use std::collections::HashMap;

use capi_label_sync_access::{Management, Workload};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{Labels, Name, Namespace, Uid};
use capi_label_sync_plan::{HeadStart, LabelClock, LinkFault, Nodes};
use jiff::Timestamp;

#[derive(Default)]
pub(super) struct Observer {
    /// A fault is final: each try at a dead cluster would hold up the round.
    workload: Option<Result<Workload, LinkFault>>,
    clocks: HashMap<Uid, (Labels, LabelClock)>,
}

impl Observer {
    pub(super) fn observe(&mut self, machine: &Machine, head_start: HeadStart) {
        let labels = &machine.meta.labels;
        let now = Timestamp::now();
        let first_sight = || (labels.clone(), LabelClock::new(now));
        let (old, clock) = self.clocks.entry(machine.meta.uid.clone()).or_insert_with(first_sight);
        clock.observe(old, labels, now, head_start);
        old.clone_from(labels);
    }

    pub(super) fn clock(&self, machine: &Machine) -> Option<&LabelClock> {
        self.clocks.get(&machine.meta.uid).map(|(_, clock)| clock)
    }

    pub(super) fn workload(&self) -> Option<&Workload> {
        self.workload.as_ref()?.as_ref().ok()
    }

    pub(super) async fn list_nodes(
        &mut self,
        management: &Management,
        namespace: &Namespace,
        cluster: &Name,
    ) -> Result<Nodes, LinkFault> {
        let workload = match &self.workload {
            Some(known) => known.clone(),
            None => management.workload(namespace, cluster).await,
        };
        let nodes = async { workload.clone()?.list_nodes().await }.await;
        self.workload = Some(nodes.as_ref().map_err(Clone::clone).and(workload));
        nodes
    }
}
