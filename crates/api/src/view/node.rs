//! Nodes. A tenant or a kubelet wrote everything here.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Annotations;
use crate::wire::{if_readable, or_default};
use crate::{
    BootId, Effect, LabelKey, LabelValue, Labels, Name, ProviderId, ResourceVersion, Taint, TaintId, Uid,
    names,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
#[non_exhaustive]
pub struct Node {
    pub name: Name,
    pub uid: Uid,
    pub resource_version: ResourceVersion,
    pub labels: Labels,
    /// Without core's list.
    pub annotations: Annotations,
    /// The labels that core would remove if the Machine lacked them.
    pub core_list: BTreeSet<LabelKey>,
    pub taints: Vec<NodeTaint>,
    pub provider_id: Option<ProviderId>,
    pub boot_id: Option<BootId>,
    pub created: Option<Timestamp>,
    /// Its `Ready` condition is true.
    pub ready: bool,
    /// It would not decode, and only its identity is known.
    pub unreadable: bool,
    /// Core's list as it was read, where that is not how `core_list` would be written.
    odd_core_list: Option<SmolStr>,
}

fn parse_list(text: &str) -> BTreeSet<LabelKey> {
    text.split(',').filter_map(|key| key.parse().ok()).collect()
}

fn write_list(keys: &BTreeSet<LabelKey>) -> Option<SmolStr> {
    let keys: Vec<_> = keys.iter().map(LabelKey::as_str).collect();
    (!keys.is_empty()).then(|| keys.join(",").into())
}

/// A taint with every field, because a patch replaces the whole list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeTaint {
    pub key: LabelKey,
    #[serde(default, skip_serializing_if = "crate::taint::is_blank")]
    pub value: LabelValue,
    pub effect: Effect,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

impl NodeTaint {
    pub fn new(taint: &Taint, time_added: Option<Timestamp>) -> Self {
        Self { key: taint.key.clone(), value: taint.value.clone(), effect: taint.effect, time_added }
    }

    pub fn is(&self, id: &TaintId) -> bool {
        self.key == id.key && self.effect == id.effect
    }
}

impl Node {
    /// Reads only which Node this is, so that one that won't decode is neither lost nor taken for clean.
    pub fn unreadable<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Name,
            uid: Uid,
            resource_version: ResourceVersion,
        }
        #[derive(Deserialize)]
        struct Provided {
            #[serde(rename = "providerID")]
            id: Option<ProviderId>,
        }
        #[derive(Deserialize)]
        struct Wire {
            metadata: Identity,
            spec: Option<Provided>,
        }
        let Wire { metadata: Identity { name, uid, resource_version }, spec } =
            Wire::deserialize(deserializer)?;
        let provider_id = spec.and_then(|spec| spec.id);
        Ok(Self { name, uid, resource_version, provider_id, unreadable: true, ..Self::default() })
    }

    pub fn label(&self, key: &LabelKey) -> Option<&str> {
        self.labels.get(key).map(LabelValue::as_str)
    }

    pub fn annotation(&self, key: &LabelKey) -> Option<&str> {
        self.annotations.get(key.as_str()).map(SmolStr::as_str)
    }

    pub fn taint(&self, id: &TaintId) -> Option<&NodeTaint> {
        self.taints.iter().find(|taint| taint.is(id))
    }

    /// The annotation that holds `core_list`, to the letter.
    #[doc(hidden)]
    pub fn core_list_text(&self) -> Option<SmolStr> {
        match &self.odd_core_list {
            Some(text) if parse_list(text) == self.core_list => Some(text.clone()),
            _ => write_list(&self.core_list),
        }
    }

    /// For a Node of which only the metadata was sent: the rest is taken from an earlier copy.
    #[doc(hidden)]
    #[must_use]
    pub fn completed_from(self, earlier: &Self) -> Self {
        let Self { taints, provider_id, boot_id, ready, unreadable, .. } = earlier.clone();
        Self { taints, provider_id, boot_id, ready, unreadable, ..self }
    }

    pub fn is_gated(&self) -> bool {
        self.taint(&TaintId::gate()).is_some()
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Meta {
    name: Name,
    uid: Uid,
    resource_version: ResourceVersion,
    #[serde(deserialize_with = "if_readable")]
    creation_timestamp: Option<Timestamp>,
    labels: Option<Labels>,
    annotations: Option<Annotations>,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<ProviderId>,
    taints: Option<Vec<NodeTaint>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node_info: Option<NodeInfo>,
    conditions: Option<Vec<NodeCondition>>,
}

#[derive(Deserialize)]
struct NodeCondition {
    #[serde(rename = "type")]
    kind: Option<SmolStr>,
    status: Option<SmolStr>,
}

impl NodeCondition {
    fn says_ready(&self) -> bool {
        self.kind.as_deref() == Some("Ready") && self.status.as_deref() == Some("True")
    }
}

#[derive(Deserialize)]
struct NodeInfo {
    #[serde(rename = "bootID")]
    boot_id: Option<BootId>,
}

impl From<Wire> for Node {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        let list = annotations.remove(names::CORE_LIST.as_str());
        let core_list = parse_list(list.as_deref().unwrap_or_default());
        let is_odd = list != write_list(&core_list);
        Self {
            odd_core_list: if is_odd { list } else { None },
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            labels: metadata.labels.unwrap_or_default(),
            annotations,
            core_list,
            taints: spec.taints.unwrap_or_default(),
            provider_id: spec.provider_id.filter(|id| !id.as_str().is_empty()),
            boot_id: status.node_info.and_then(|info| info.boot_id).filter(|id| !id.as_str().is_empty()),
            created: metadata.creation_timestamp,
            ready: status.conditions.iter().flatten().any(NodeCondition::says_ready),
            unreadable: false,
        }
    }
}
