//! The kinds that scenarios name, and how each release of core spells a reference to them.

use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::tools::CoreVersion;

pub(crate) const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    group: &'static str,
    /// `None` for Cluster API's own kinds, whose version depends on the release.
    version: Option<&'static str>,
    pub name: &'static str,
}

impl Kind {
    pub const CLUSTER: Self = Self::core("Cluster");
    pub const CLUSTER_CLASS: Self = Self::core("ClusterClass");
    pub const MACHINE: Self = Self::core("Machine");
    pub const MACHINE_DEPLOYMENT: Self = Self::core("MachineDeployment");
    pub const MACHINE_HEALTH_CHECK: Self = Self::core("MachineHealthCheck");
    pub const MACHINE_POOL: Self = Self::core("MachinePool");
    pub const MACHINE_SET: Self = Self::core("MachineSet");

    pub const POLICY: Self = Self::new("addons.cluster.x-k8s.io", "v1alpha1", "NodeLabelPolicy");
    pub const BUDGET: Self = Self::new("addons.cluster.x-k8s.io", "v1alpha1", "NodeLabelBudget");
    pub const REPORT: Self = Self::new("addons.cluster.x-k8s.io", "v1alpha1", "NodeLabelReport");

    pub const KUBEADM_CONFIG: Self = Self::versioned("bootstrap.cluster.x-k8s.io", "KubeadmConfig");
    pub const KUBEADM_CONFIG_TEMPLATE: Self =
        Self::versioned("bootstrap.cluster.x-k8s.io", "KubeadmConfigTemplate");
    pub const KUBEADM_CONTROL_PLANE: Self =
        Self::versioned("controlplane.cluster.x-k8s.io", "KubeadmControlPlane");
    pub const KUBEADM_CONTROL_PLANE_TEMPLATE: Self =
        Self::versioned("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate");

    pub const EVENT: Self = Self::new("", "v1", "Event");
    pub const LEASE: Self = Self::new("coordination.k8s.io", "v1", "Lease");
    pub const NODE: Self = Self::new("", "v1", "Node");
    pub const SECRET: Self = Self::new("", "v1", "Secret");

    pub const LAB_CLUSTER: Self = Self::infrastructure("LabCluster");
    pub const LAB_CLUSTER_TEMPLATE: Self = Self::infrastructure("LabClusterTemplate");
    pub const LAB_MACHINE: Self = Self::infrastructure("LabMachine");
    pub const LAB_MACHINE_TEMPLATE: Self = Self::infrastructure("LabMachineTemplate");
    pub const LAB_MACHINE_POOL: Self = Self::infrastructure("LabMachinePool");
    pub const LAB_CONFIG: Self = Self::stand_in("bootstrap.cluster.x-k8s.io", "LabConfig");
    pub const LAB_CONFIG_TEMPLATE: Self = Self::stand_in("bootstrap.cluster.x-k8s.io", "LabConfigTemplate");
    pub const LAB_CONTROL_PLANE: Self = Self::control_plane("LabControlPlane");
    pub const LAB_CONTROL_PLANE_TEMPLATE: Self = Self::control_plane("LabControlPlaneTemplate");

    pub const fn new(group: &'static str, version: &'static str, name: &'static str) -> Self {
        Self { group, version: Some(version), name }
    }

    /// A control plane kind for [`crate::Lab::install_control_plane_kind`].
    pub const fn control_plane(name: &'static str) -> Self {
        Self::stand_in("controlplane.cluster.x-k8s.io", name)
    }

    const fn core(name: &'static str) -> Self {
        Self::versioned("cluster.x-k8s.io", name)
    }

    const fn versioned(group: &'static str, name: &'static str) -> Self {
        Self { group, version: None, name }
    }

    const fn infrastructure(name: &'static str) -> Self {
        Self::stand_in("infrastructure.cluster.x-k8s.io", name)
    }

    const fn stand_in(group: &'static str, name: &'static str) -> Self {
        Self::new(group, "v1alpha1", name)
    }

    pub fn resource(self, core: CoreVersion) -> ApiResource {
        let version = self.version.unwrap_or(core.api_version());
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, version, self.name))
    }

    /// `body` with its `apiVersion`, `kind` and name filled in.
    pub fn manifest(self, core: CoreVersion, name: &str, mut body: Value) -> Value {
        body["apiVersion"] = self.resource(core).api_version.into();
        body["kind"] = self.name.into();
        body["metadata"]["name"] = name.into();
        body
    }

    /// A reference, as in `infrastructureRef`.
    pub fn reference(self, core: CoreVersion, name: &str) -> Value {
        match core {
            CoreVersion::Current => json!({"apiGroup": self.group, "kind": self.name, "name": name}),
            CoreVersion::Older => self.versioned_reference(core, name),
        }
    }

    /// A reference as a ClusterClass has them, in either release.
    pub fn versioned_reference(self, core: CoreVersion, name: &str) -> Value {
        json!({"apiVersion": self.resource(core).api_version, "kind": self.name, "name": name})
    }
}
