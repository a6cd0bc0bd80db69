//! Clusters and their MachineHealthChecks.

use serde::Deserialize;
use smol_str::SmolStr;

use super::Meta;
use crate::wire::{api_group, or_default};
use crate::{Name, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WireCluster")]
#[non_exhaustive]
pub struct Cluster {
    pub meta: Meta,
    /// By `spec.paused` or by the annotation.
    pub paused: bool,
    pub control_plane: Option<ObjectRef>,
}

/// An object of any kind in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub api_group: SmolStr,
    pub kind: SmolStr,
    pub name: Name,
}

#[derive(Deserialize)]
struct WireCluster {
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    spec: ClusterSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSpec {
    paused: Option<bool>,
    control_plane_ref: Option<WireRef>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireRef {
    api_group: Option<SmolStr>,
    api_version: SmolStr,
    kind: SmolStr,
    name: Name,
}

impl From<WireCluster> for Cluster {
    fn from(WireCluster { metadata, spec }: WireCluster) -> Self {
        let control_plane = spec.control_plane_ref.map(|reference| ObjectRef {
            api_group: reference.api_group.unwrap_or_else(|| api_group(&reference.api_version).into()),
            kind: reference.kind,
            name: reference.name,
        });
        // A tenant writes this reference, and its group becomes part of a URL.
        let is_custom = |reference: &ObjectRef| {
            reference.api_group.contains('.') && crate::key::check_domain(&reference.api_group).is_ok()
        };
        Self {
            paused: spec.paused == Some(true) || metadata.is_paused(),
            control_plane: control_plane.filter(is_custom),
            meta: metadata,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "WireHealthCheck")]
#[non_exhaustive]
pub struct HealthCheck {
    pub meta: Meta,
    pub cluster: Name,
    pub selector: Selector,
}

#[derive(Deserialize)]
struct WireHealthCheck {
    metadata: Meta,
    spec: HealthCheckSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HealthCheckSpec {
    cluster_name: Name,
    #[serde(default, deserialize_with = "or_default")]
    selector: Selector,
}

impl From<WireHealthCheck> for HealthCheck {
    fn from(WireHealthCheck { metadata, spec }: WireHealthCheck) -> Self {
        Self { meta: metadata, cluster: spec.cluster_name, selector: spec.selector }
    }
}
