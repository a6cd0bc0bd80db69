//! Keys that are not written, whatever a source says.

use std::fmt;

use capi_label_sync_api::policy::ValueFrom;
use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::view::Node;
use capi_label_sync_api::{InvalidLabel, LabelKey, Name, names};

use crate::{Field, Kind, Reason};

/// Policies may use half of the 256 KiB of annotations that a Node can hold. A patch past the limit would
/// fail whole, and take the Node's labels with it.
pub(crate) const ANNOTATION_BUDGET: usize = 128 * 1024;
/// The record shares 256 KiB with the Machine's other annotations. Policies stop short of that, or the write that
/// fails would be the one with the group's own labels in it.
pub(crate) const RECORD_BUDGET: usize = 192 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Refusal {
    Invalid(InvalidLabel),
    UsedBySelector {
        kind: Kind,
        name: Name,
    },
    OwnedByClusterApi,
    OwnedByKubernetes,
    ControlPlaneRoleOnWorker,
    TooLarge,
    RecordFull,
    /// What `labelsFrom` reads can't be a label's value.
    UnfitValue {
        from: ValueFrom,
        value: String,
    },
}

impl Refusal {
    /// The value may be any text, so it is cut short.
    pub(crate) fn unfit(from: ValueFrom, value: &str) -> Self {
        Self::UnfitValue { from, value: value.chars().take(256).collect() }
    }

    pub fn reason(&self) -> &'static str {
        self.reason_code().as_str()
    }

    #[doc(hidden)]
    pub fn reason_code(&self) -> Reason {
        match self {
            Self::Invalid(_) | Self::UnfitValue { .. } => Reason::Invalid,
            Self::UsedBySelector { .. } => Reason::UsedBySelector,
            Self::OwnedByClusterApi => Reason::OwnedByClusterApi,
            Self::OwnedByKubernetes => Reason::OwnedByKubernetes,
            Self::ControlPlaneRoleOnWorker => Reason::ControlPlaneRoleOnWorker,
            Self::TooLarge => Reason::TooLarge,
            Self::RecordFull => Reason::RecordFull,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(cause) => write!(f, "{cause}. Correct it."),
            Self::UsedBySelector { kind, name } => write!(
                f,
                "the selector of {kind} {name} uses it, so changing it could replace Machines. Use another key."
            ),
            Self::OwnedByClusterApi => f.write_str(
                "the key is Cluster API's own. Use another, such as one under node.cluster.x-k8s.io.",
            ),
            Self::OwnedByKubernetes => f.write_str(
                "the kubelet, a node controller or the cloud controller owns the key. Use another key. Where no \
                 cloud controller runs, a policy with allowCloudLabels may set the zone, region and instance type.",
            ),
            Self::UnfitValue { from, value } => write!(
                f,
                "its {from:?} is {value:?}, and {}. Rename that, or give the label from another source.",
                InvalidLabel::Value
            ),
            Self::ControlPlaneRoleOnWorker => {
                f.write_str("it would make a worker pass for a control plane Node. Use another role.")
            }
            Self::TooLarge => {
                write!(
                    f,
                    "policies may give a Node {} KiB of annotations in all. Shorten some.",
                    ANNOTATION_BUDGET / 1024
                )
            }
            Self::RecordFull => write!(
                f,
                "the record of what was written has no room for it within {} KiB. Give the group fewer keys.",
                RECORD_BUDGET / 1024
            ),
        }
    }
}

pub(crate) fn is_control_plane_role(key: &LabelKey) -> bool {
    key.domain() == Some(names::ROLE_DOMAIN) && matches!(key.name(), "control-plane" | "master")
}

/// The labels that `allowCloudLabels` is about.
pub(crate) fn is_cloud_label(key: &LabelKey) -> bool {
    matches!(
        key.as_str(),
        "topology.kubernetes.io/zone"
            | "topology.kubernetes.io/region"
            | "node.kubernetes.io/instance-type"
            | "failure-domain.beta.kubernetes.io/zone"
            | "failure-domain.beta.kubernetes.io/region"
            | "beta.kubernetes.io/instance-type"
    )
}

/// Whether a Node has a cloud label that neither we nor core put there. Such a value is never touched.
pub(crate) fn is_anothers_cloud_label(node: &Node, receipt: Option<&Receipt>, key: &LabelKey) -> bool {
    is_cloud_label(key)
        && !node.core_list.contains(key)
        && node
            .labels
            .get(key)
            .is_some_and(|value| receipt.and_then(|it| it.cloud_labels.get(key)) != Some(value))
}

fn is_cluster_apis(field: Field, key: &LabelKey) -> bool {
    // Core puts these two taints on Nodes and lifts them again.
    let is_core_taint = field == Field::Taint
        && matches!(
            key.as_str(),
            "node.cluster.x-k8s.io/uninitialized" | "node.cluster.x-k8s.io/outdated-revision"
        );
    (key.is_under(names::CORE_API_GROUP) && !key.in_default_domain())
        || key.as_str() == "machine-template-hash"
        || is_core_taint
}

fn is_kubernetes(field: Field, key: &LabelKey) -> bool {
    match field {
        Field::Label => matches!(
            (key.domain().unwrap_or_default(), key.name()),
            ("kubernetes.io", "hostname" | "os" | "arch")
                | ("beta.kubernetes.io", "os" | "arch" | "instance-type")
                | ("node.kubernetes.io", "instance-type" | "windows-build")
                | ("topology.kubernetes.io" | "failure-domain.beta.kubernetes.io", _)
        ),
        Field::Taint => {
            key.is_under("node.kubernetes.io") || key.is_under("node.cloudprovider.kubernetes.io")
        }
        Field::Annotation | Field::Role => false,
    }
}

/// Why a key may be neither written nor removed on a Node of this sort. Only `allowCloudLabels` overrules it.
pub(crate) fn forbidden(field: Field, key: &LabelKey, control_plane: bool) -> Option<Refusal> {
    if is_cluster_apis(field, key) {
        Some(Refusal::OwnedByClusterApi)
    } else if is_kubernetes(field, key) {
        Some(Refusal::OwnedByKubernetes)
    } else {
        (field != Field::Annotation && !control_plane && is_control_plane_role(key))
            .then_some(Refusal::ControlPlaneRoleOnWorker)
    }
}

#[cfg(test)]
mod tests {
    use super::Refusal::{ControlPlaneRoleOnWorker, OwnedByClusterApi, OwnedByKubernetes};
    use super::*;
    use crate::Field::{Annotation, Label, Taint};

    #[test]
    fn other_peoples_keys_are_refused_on_a_worker() {
        for (field, key, refusal) in [
            (Label, "cluster.x-k8s.io/cluster-name", Some(OwnedByClusterApi)),
            (Label, "topology.cluster.x-k8s.io/owned", Some(OwnedByClusterApi)),
            (Label, "machine-template-hash", Some(OwnedByClusterApi)),
            (Label, "node.cluster.x-k8s.io/tier", None),
            (Label, "kubernetes.io/hostname", Some(OwnedByKubernetes)),
            (Label, "beta.kubernetes.io/arch", Some(OwnedByKubernetes)),
            (Label, "topology.kubernetes.io/zone", Some(OwnedByKubernetes)),
            (Label, "failure-domain.beta.kubernetes.io/region", Some(OwnedByKubernetes)),
            (Label, "node.kubernetes.io/instance-type", Some(OwnedByKubernetes)),
            (Label, "node.kubernetes.io/exclude-from-external-load-balancers", None),
            (Label, "node-role.kubernetes.io/master", Some(ControlPlaneRoleOnWorker)),
            (Annotation, "cluster.x-k8s.io/labels-from-machine", Some(OwnedByClusterApi)),
            (Annotation, "kwasm.sh/kwasm-node", None),
            (Taint, "cluster.x-k8s.io/label-sync-pending", Some(OwnedByClusterApi)),
            (Taint, "node.cluster.x-k8s.io/uninitialized", Some(OwnedByClusterApi)),
            (Taint, "node.kubernetes.io/not-ready", Some(OwnedByKubernetes)),
            (Taint, "node.cloudprovider.kubernetes.io/uninitialized", Some(OwnedByKubernetes)),
            (Taint, "node-role.kubernetes.io/control-plane", Some(ControlPlaneRoleOnWorker)),
        ] {
            assert_eq!(forbidden(field, &key.parse().unwrap(), false), refusal, "{field} {key}");
        }
    }

    #[test]
    fn a_control_plane_may_have_its_role() {
        assert_eq!(forbidden(Label, &"node-role.kubernetes.io/master".parse().unwrap(), true), None);
    }
}
