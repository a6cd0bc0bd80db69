//! Machines.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Meta;
use crate::record::{Record, RecordError};
use crate::{LabelKey, Name, ProviderId, names};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
#[non_exhaustive]
pub struct Machine {
    /// Without its annotations: `paused` and `record` are all that is needed of them.
    pub meta: Meta,
    pub cluster: Name,
    pub provider_id: Option<ProviderId>,
    /// From `status.nodeRef`. Good for looking a Machine up by hand, never for matching it to a Node.
    pub node_name: Option<Name>,
    pub paused: bool,
    pub record: Result<Record, RecordError>,
    /// The labels that core, or the control plane provider, holds by server-side apply.
    pub core_labels: BTreeSet<LabelKey>,
    /// The labels that this controller holds by server-side apply.
    pub claimed_labels: BTreeSet<LabelKey>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node_ref: Option<NodeRef>,
}

#[derive(Deserialize)]
struct NodeRef {
    name: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    cluster_name: Name,
    #[serde(rename = "providerID")]
    provider_id: Option<ProviderId>,
}

impl From<Wire> for Machine {
    fn from(Wire { metadata: mut meta, spec, status }: Wire) -> Self {
        let managers = std::mem::take(&mut meta.managers);
        let paused = meta.is_paused();
        let record = Record::parse(meta.annotation(&names::RECORD));
        meta.annotations.clear();
        Self {
            cluster: spec.cluster_name,
            provider_id: spec.provider_id.filter(|id| !id.as_str().is_empty()),
            node_name: status.and_then(|status| status.node_ref?.name),
            paused,
            record,
            core_labels: managers.template_labels(&meta.labels),
            claimed_labels: managers.our_labels(&meta.labels),
            meta,
        }
    }
}
