//! A group of any kind on one side, spelt as `v1beta2` and as core's webhooks would store it.

use capi_label_sync_api::{GroupKind, LabelValue, Selector, names, view};
use capi_label_sync_template::TemplateHash;
use serde_json::{Value as Json, json};

use crate::{
    apply::LAST_APPLIED,
    error::{Error, Result},
    json,
    object::{Id, Kind, Object},
    sides::Sides,
};

/// Where `v1beta2` has the fields of a MachineDeployment, MachineSet or MachinePool.
const WORKER_MOVES: [(&str, &str); 10] = [
    ("spec.strategy.rollingUpdate.deletePolicy", "spec.deletion.order"),
    ("spec.strategy.remediation", "spec.remediation"),
    ("spec.strategy", "spec.rollout.strategy"),
    ("spec.deletePolicy", "spec.deletion.order"),
    ("spec.rolloutAfter", "spec.rollout.after"),
    ("spec.minReadySeconds", "spec.template.spec.minReadySeconds"),
    ("spec.machineNamingStrategy", "spec.machineNaming"),
    ("spec.template.spec.nodeDrainTimeout", "spec.template.spec.deletion.nodeDrainTimeoutSeconds"),
    ("spec.template.spec.nodeDeletionTimeout", "spec.template.spec.deletion.nodeDeletionTimeoutSeconds"),
    (
        "spec.template.spec.nodeVolumeDetachTimeout",
        "spec.template.spec.deletion.nodeVolumeDetachTimeoutSeconds",
    ),
];

/// The same under a control plane's `spec.machineTemplate`, by Cluster API's contract with its providers.
const MACHINE_TEMPLATE_MOVES: [(&str, &str); 6] = [
    ("infrastructureRef", "spec.infrastructureRef"),
    ("readinessGates", "spec.readinessGates"),
    ("taints", "spec.taints"),
    ("nodeDrainTimeout", "spec.deletion.nodeDrainTimeoutSeconds"),
    ("nodeDeletionTimeout", "spec.deletion.nodeDeletionTimeoutSeconds"),
    ("nodeVolumeDetachTimeout", "spec.deletion.nodeVolumeDetachTimeoutSeconds"),
];

/// Labels and annotations that core and the tools that apply manifests keep for themselves.
const BOOKKEEPING: [&str; 7] = [
    LAST_APPLIED,
    "machinedeployment.clusters.x-k8s.io/",
    "cluster.x-k8s.io/cloned-from-",
    "cluster.x-k8s.io/cluster-name",
    "cluster.x-k8s.io/conversion-data",
    "meta.helm.sh/",
    "topology.internal.cluster.x-k8s.io/",
];

/// Whose rules decide about its Machines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Deployment,
    Set,
    Pool,
    Kubeadm,
    OtherControlPlane,
}

impl Sort {
    pub fn of_worker(kind: Kind) -> Option<Self> {
        match kind {
            Kind::MachineDeployment => Some(Self::Deployment),
            Kind::MachineSet => Some(Self::Set),
            Kind::MachinePool => Some(Self::Pool),
            _ => None,
        }
    }

    pub fn of_control_plane(kind: &str) -> Self {
        if kind == "KubeadmControlPlane" { Self::Kubeadm } else { Self::OtherControlPlane }
    }

    pub fn group_kind(self) -> GroupKind {
        match self {
            Self::Deployment => GroupKind::MachineDeployment,
            Self::Set => GroupKind::MachineSet,
            Self::Pool => GroupKind::MachinePool,
            Self::Kubeadm | Self::OtherControlPlane => GroupKind::ControlPlane,
        }
    }

    pub fn is_control_plane(self) -> bool {
        self.group_kind() == GroupKind::ControlPlane
    }
}

pub struct Group {
    pub sort: Sort,
    pub origin: String,
    /// It comes from a topology, and has no references: its templates are compared by their contents.
    pub is_rendered: bool,
    pub json: Json,
    /// What the controller reads of it. A control plane's `cluster` is set too.
    pub view: view::Group,
}

impl Group {
    /// `cluster` is that of a control plane, which doesn't name its own.
    pub fn read(object: &Object, sort: Sort, cluster: &str) -> Result<Self> {
        let group = Self::new(object.json()?, sort, object.origin.clone(), cluster);
        let mut group = group.map_err(|cause| object.unreadable(cause))?;
        group.default_selector().map_err(|cause| object.unreadable(cause))?;
        Ok(group)
    }

    pub fn rendered(json: Json, sort: Sort, cluster: &Object) -> Result<Self> {
        let group = Self::new(json, sort, cluster.origin.clone(), &cluster.id.name);
        Ok(Self { is_rendered: true, ..group.map_err(|cause| cluster.unreadable(cause))? })
    }

    fn new(mut json: Json, sort: Sort, origin: String, cluster: &str) -> Result<Self, String> {
        let view = if sort.is_control_plane() {
            if let Some(template) = json::at_mut(&mut json, "spec.machineTemplate") {
                json::respell(template, &MACHINE_TEMPLATE_MOVES);
            }
            // The rest of its spec is its provider's, and may use the same names for other things.
            json::decode(&json!({
                "apiVersion": json["apiVersion"],
                "kind": json["kind"],
                "metadata": json["metadata"],
                "spec": {"clusterName": cluster, "machineTemplate": json["spec"]["machineTemplate"]},
            }))?
        } else {
            json::respell(&mut json, &WORKER_MOVES);
            json::decode(&json)?
        };
        Ok(Self { sort, origin, is_rendered: false, json, view })
    }

    fn default_selector(&mut self) -> Result<(), String> {
        if self.sort.is_control_plane() {
            return Ok(());
        }
        let view = &mut self.view;
        for (field, present) in [
            ("spec.clusterName", !view.cluster.as_str().is_empty()),
            ("spec.template.spec.infrastructureRef", view.template.infrastructure_ref().is_some()),
        ] {
            if !present && self.sort == Sort::Deployment {
                return Err(format!(
                    "{field} is missing: give the whole object, not a patch or a file cut short"
                ));
            }
        }
        let cluster = label_value("spec.clusterName", view.cluster.as_str())?;
        let template_labels = &mut view.template_labels.valid;
        if self.sort == Sort::Deployment {
            let name = label_value("metadata.name", view.meta.name.as_str())?;
            if view.selector.is_empty() {
                view.selector.match_labels.insert(names::DEPLOYMENT_NAME.clone(), name.clone());
                template_labels.insert(names::DEPLOYMENT_NAME.clone(), name);
            }
        }
        for labels in [&mut view.meta.labels, template_labels, &mut view.selector.match_labels] {
            labels.insert(names::CLUSTER_NAME.clone(), cluster.clone());
        }
        Ok(())
    }

    pub fn cluster(&self) -> Id {
        Id::core("Cluster", self.view.meta.namespace.as_str(), self.view.cluster.as_str())
    }

    /// Whether the Machines that this made would still be found by `selector`.
    pub fn machines_match(&self, selector: &Selector) -> bool {
        let mut labels = self.view.template_labels.valid.clone();
        if self.sort == Sort::Deployment {
            labels.extend(
                self.view.meta.name.as_str().parse().map(|name| (names::DEPLOYMENT_NAME.clone(), name)),
            );
        }
        selector.matches(&labels)
    }

    /// Its spec, and the labels and annotations that people set.
    pub fn editable(&self) -> Json {
        let mut tree = editable(&self.json);
        let has_template =
            !self.sort.is_control_plane() || json::at(&tree, "spec.machineTemplate.metadata").is_object();
        if self.is_rendered && has_template {
            // A topology writes one map to both the group and its template.
            json::take(&mut tree, "metadata");
        }
        if !self.sort.is_control_plane() {
            json::put(&mut tree, "spec.template.metadata.labels", json!(self.view.template_labels.valid));
        }
        for path in ["spec.template.metadata", "spec.machineTemplate.metadata"] {
            let metadata = metadata(&json::take(&mut tree, path));
            json::put(&mut tree, path, metadata);
        }
        tree
    }
}

fn label_value(field: &str, text: &str) -> Result<LabelValue, String> {
    text.parse().map_err(|cause| format!("{field} must be a label value: {cause}"))
}

/// Any object's spec, and the labels and annotations that people set.
pub fn editable(object: &Json) -> Json {
    let mut tree = Json::Null;
    json::put(&mut tree, "metadata", metadata(&object["metadata"]));
    json::put(&mut tree, "spec", object["spec"].clone());
    tree
}

pub fn editable_trees(objects: Sides<&Object>) -> Result<Sides<Json>> {
    objects.try_map(|object| Ok(editable(&object.json()?)))
}

fn metadata(written: &Json) -> Json {
    let mut metadata = Json::Null;
    for field in ["labels", "annotations"] {
        let mut entries = written[field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)));
        if !entries.is_empty() {
            json::put(&mut metadata, field, entries);
        }
    }
    metadata
}

/// Of a MachineDeployment.
pub fn template_hash(object: &Object) -> Result<TemplateHash, Error> {
    Ok(Group::read(object, Sort::Deployment, "")?.view.template.hash())
}
