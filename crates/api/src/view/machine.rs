//! Machines.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use smol_str::SmolStr;

use super::core_extras::MachineTaint;
use super::{CoreExtras, Meta};
use crate::record::{Record, RecordError};
use crate::{LabelKey, Name, ProviderId, names};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
#[non_exhaustive]
pub struct Machine {
    /// Without its annotations: the fields below are all that is needed of them.
    pub meta: Meta,
    pub cluster: Name,
    pub provider_id: Option<ProviderId>,
    /// Any text, and not always a label's value.
    pub failure_domain: Option<SmolStr>,
    /// From `status.nodeRef`. Good for looking a Machine up by hand, never for matching it to a Node.
    pub node_name: Option<Name>,
    pub paused: bool,
    pub record: Result<Record, RecordError>,
    /// The labels that core, or the control plane provider, holds by server-side apply.
    pub core_labels: BTreeSet<LabelKey>,
    /// The labels that this controller holds by server-side apply.
    pub claimed_labels: BTreeSet<LabelKey>,
    pub core_extras: CoreExtras,
    /// An in-place update has moved it to its new MachineSet, and has not finished.
    pub updating: bool,
    /// It has had its providerID at least since then, as far as the object shows.
    pub provided_since: Option<Timestamp>,
    /// When the controller last wrote it, unless `managedFields` has been wiped since.
    pub written: Option<Timestamp>,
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
    failure_domain: Option<SmolStr>,
    taints: Option<Vec<MachineTaint>>,
}

/// Core sets these one after the other, and clears the hook last.
fn is_updating(meta: &Meta) -> bool {
    let hooks = meta.annotation(&names::PENDING_HOOKS).unwrap_or_default();
    meta.annotation(&names::PENDING_MOVE).is_some()
        || meta.annotation(&names::UPDATE_IN_PROGRESS).is_some()
        || hooks.split(',').any(|hook| hook == "UpdateMachine")
}

impl Machine {
    /// Whether a plan made from the one holds for the other.
    #[doc(hidden)]
    pub fn same_but_for_status(&self, other: &Self) -> bool {
        let mut renewed = self.clone();
        renewed.meta.resource_version = other.meta.resource_version.clone();
        renewed.node_name.clone_from(&other.node_name);
        renewed == *other
    }
}

impl From<Wire> for Machine {
    fn from(Wire { metadata: mut meta, spec, status }: Wire) -> Self {
        let managers = std::mem::take(&mut meta.managers);
        let paused = meta.is_paused();
        let record = Record::parse(meta.annotation(&names::RECORD));
        let updating = is_updating(&meta);
        let annotations = std::mem::take(&mut meta.annotations);
        Self {
            core_extras: CoreExtras::new(annotations, spec.taints),
            updating,
            provided_since: managers.provided.or(meta.created),
            written: managers.we_wrote,
            cluster: spec.cluster_name,
            provider_id: spec.provider_id.filter(|id| !id.as_str().is_empty()),
            failure_domain: spec.failure_domain.filter(|domain| !domain.is_empty()),
            node_name: status.and_then(|status| status.node_ref?.name),
            paused,
            record,
            core_labels: managers.template_labels(&meta.labels),
            claimed_labels: managers.our_labels(&meta.labels),
            meta,
        }
    }
}
