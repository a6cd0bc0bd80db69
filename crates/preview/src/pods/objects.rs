//! The fields of pods and DaemonSets that the rules need. A tenant wrote everything here.

use std::fmt;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, Namespace, Uid};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::scheduling::Placement;

const MAX_NAME: usize = 253;

#[derive(Clone, Debug, Deserialize)]
pub struct Pod {
    pub(super) metadata: Meta,
    pub(super) spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WireDaemonSet")]
pub struct DaemonSet {
    pub(super) metadata: Meta,
    template: PodSpec,
}

/// What people know a pod by: its controller, or the pod itself if it has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    kind: SmolStr,
    name: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Meta {
    pub name: Name,
    #[serde(deserialize_with = "short")]
    pub namespace: Namespace,
    pub uid: Uid,
    labels: TemplateHash,
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<Reference>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct TemplateHash {
    #[serde(rename = "pod-template-hash")]
    hash: Option<SmolStr>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(deserialize_with = "short")]
    kind: SmolStr,
    #[serde(deserialize_with = "short")]
    name: Name,
    uid: Uid,
    controller: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct PodSpec {
    pub node_name: Option<Name>,
    host_network: bool,
    #[serde(flatten)]
    pub placement: Placement,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct PodStatus {
    phase: Option<Phase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Phase {
    Succeeded,
    Failed,
    #[serde(other)]
    Unfinished,
}

#[derive(Deserialize)]
struct WireDaemonSet {
    metadata: Meta,
    spec: DaemonSetSpec,
}

#[derive(Deserialize)]
struct DaemonSetSpec {
    template: Template,
}

#[derive(Deserialize)]
struct Template {
    spec: PodSpec,
}

/// A report keeps these for each pod, so a tenant's server must not choose their size.
fn short<'de, D: Deserializer<'de>, T: for<'a> From<&'a str>>(deserializer: D) -> Result<T, D::Error> {
    let text = SmolStr::deserialize(deserializer)?;
    if text.len() > MAX_NAME {
        Err(D::Error::custom("too long for a name"))
    } else {
        Ok(text.as_str().into())
    }
}

impl Meta {
    pub(super) fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl Pod {
    fn controller(&self) -> Option<&Reference> {
        self.metadata.owner_references.iter().find(|reference| reference.controller)
    }

    pub(super) fn controller_uid(&self) -> Option<&Uid> {
        self.controller().map(|reference| &reference.uid)
    }

    pub(super) fn owner(&self) -> Owner {
        let Some(Reference { kind, name, .. }) = self.controller() else {
            return Owner { kind: "Pod".into(), name: self.metadata.name.clone() };
        };
        // A Deployment names its ReplicaSets after itself and this hash.
        let hash = self.metadata.labels.hash.as_deref();
        match hash.and_then(|hash| name.as_str().strip_suffix(hash)?.strip_suffix('-')) {
            Some(deployment) if kind == "ReplicaSet" => {
                Owner { kind: "Deployment".into(), name: deployment.into() }
            }
            _ => Owner { kind: kind.clone(), name: name.clone() },
        }
    }

    pub(super) fn has_finished(&self) -> bool {
        matches!(self.status.phase, Some(Phase::Succeeded | Phase::Failed))
    }

    /// Whether the scheduler may have to place it, or another like it. A Node owns its static pods.
    pub(super) fn may_need_a_node(&self) -> bool {
        self.spec.node_name.is_none() || self.controller().is_some_and(|owner| owner.kind != "Node")
    }
}

impl From<WireDaemonSet> for DaemonSet {
    fn from(WireDaemonSet { metadata, spec }: WireDaemonSet) -> Self {
        let mut template = spec.template.spec;
        template.placement.add_daemon_tolerations(template.host_network);
        Self { metadata, template }
    }
}

impl DaemonSet {
    pub(super) fn as_owner(&self) -> Owner {
        Owner { kind: "DaemonSet".into(), name: self.metadata.name.clone() }
    }

    pub(super) fn placement(&self) -> &Placement {
        &self.template.placement
    }

    fn selects(&self, node: &Node) -> bool {
        self.template.node_name.as_ref().is_none_or(|only| *only == node.name)
            && self.placement().selects(node)
    }

    /// Whether it makes a pod for a Node that has none.
    pub(super) fn starts_on(&self, node: &Node) -> bool {
        self.selects(node) && self.placement().passes(&node.taints)
    }

    /// Whether it lets a pod stay. That goes by its template, whatever the pod's own spec says.
    pub(super) fn stays_on(&self, node: &Node) -> bool {
        self.selects(node) && self.placement().tolerates_no_execute(node)
    }
}

/// `Kind/name`.
impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl Serialize for Owner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
