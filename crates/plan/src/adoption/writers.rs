//! What the name of a field manager says about who is behind it.

use capi_label_sync_api::names;
use capi_label_sync_api::view::{Manager, Provenance};

/// Something other than a person that looks after a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Kubelet,
    Kubernetes,
    ClusterApi,
    /// It wrote the key, or a source gives it already.
    LabelSync,
    Agent(&'static str),
    /// Not one that we know, but named like a program that keeps running.
    Program(Manager),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Writer {
    Person,
    /// A script as likely as a controller.
    Unfamiliar(Manager),
    Other(Owner),
}

/// The API server puts fields under these names when it has lost track of their writers.
const NOBODY: [&str; 3] = ["before-first-apply", "ancient-changes", ""];

/// The beginnings of names. Client libraries are here for the scripts that use them: Ansible's is the first.
const TOOLS: [&str; 24] = [
    "openapi-generator",
    "swagger-codegen",
    "ansible",
    "argocd",
    "curl",
    "freelens",
    "hashicorp",
    "headlamp",
    "helm",
    "k9s",
    "kubectl",
    "kubernetes-dashboard",
    "kustomize",
    "lens",
    "mozilla",
    "node-fetch",
    "openlens",
    "opentofu",
    "powershell",
    "pulumi",
    "python",
    "terraform",
    "tofu",
    "wget",
];

/// A word of a manager's name, or several in a row, and the agent that it gives away.
const AGENTS: [(&str, &str); 37] = [
    ("k3s", "k3s"),
    ("rke2", "RKE2"),
    ("k0s", "k0s"),
    ("machined", "Talos"),
    ("talos", "Talos"),
    ("kubeadm", "kubeadm"),
    ("cloud-controller", "the cloud controller"),
    ("cloud-node", "the cloud controller"),
    ("cloud-provider", "the cloud controller"),
    ("ccm", "the cloud controller"),
    ("antrea", "Antrea"),
    ("calico", "Calico"),
    ("cilium", "Cilium"),
    ("flannel", "Flannel"),
    ("flanneld", "Flannel"),
    ("kube-ovn", "Kube-OVN"),
    ("kube-router", "kube-router"),
    ("kube-utils", "Weave Net"),
    ("kube-vip", "kube-vip"),
    ("ovnkube", "OVN-Kubernetes"),
    ("csi", "a CSI driver"),
    ("longhorn", "Longhorn"),
    ("rook", "Rook"),
    ("nfd", "node-feature-discovery"),
    ("node-feature-discovery", "node-feature-discovery"),
    ("gpu-feature-discovery", "the GPU operator"),
    ("gpu-operator", "the GPU operator"),
    ("nvidia", "the GPU operator"),
    ("k8s-driver-manager", "the GPU operator"),
    ("autoscaler", "the autoscaler"),
    ("karpenter", "Karpenter"),
    ("kured", "kured"),
    ("node-problem-detector", "node-problem-detector"),
    ("node-termination-handler", "the termination handler"),
    ("virt-handler", "KubeVirt"),
    ("rancher", "Rancher"),
    ("sriov", "the SR-IOV operator"),
];

/// The ends of the words by which programs are named.
const PROGRAMS: [&str; 10] = [
    "agent",
    "controller",
    "daemon",
    "driver",
    "labeler",
    "labeller",
    "manager",
    "operator",
    "plugin",
    "provisioner",
];

fn is_tool(name: &str) -> bool {
    name == "oc" || TOOLS.iter().any(|tool| name.starts_with(tool))
}

fn known_owner(name: &str) -> Option<Owner> {
    let has = |words: &str| format!("-{name}-").contains(&format!("-{words}-"));
    if name == names::FIELD_MANAGER {
        Some(Owner::LabelSync)
    } else if has("kubelet") {
        Some(Owner::Kubelet)
    } else if ["kube-controller-manager", "kube-scheduler", "kube-apiserver", "kube-proxy"].contains(&name) {
        Some(Owner::Kubernetes)
    } else if name.starts_with("capi-") || name.starts_with("cluster-api") {
        Some(Owner::ClusterApi)
    } else {
        AGENTS.iter().find(|(words, _)| has(words)).map(|(_, agent)| Owner::Agent(agent))
    }
}

/// `None` for a name that says nothing. `node` is the provenance of the Node that it wrote to.
pub(super) fn writer(manager: &Manager, node: &Provenance) -> Option<Writer> {
    let name = manager.as_str().to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    if NOBODY.contains(&name.as_str()) {
        return None;
    }
    if is_tool(&name) {
        return Some(Writer::Person);
    }
    if let Some(owner) = known_owner(&name) {
        return Some(Writer::Other(owner));
    }
    // A distribution can build the kubelet into a program of any name.
    if node.of_label("kubernetes.io/hostname").contains(&manager) {
        return Some(Writer::Other(Owner::Kubelet));
    }
    let is_program = name.split('-').any(|word| PROGRAMS.iter().any(|end| word.ends_with(end)));
    Some(if is_program {
        Writer::Other(Owner::Program(manager.clone()))
    } else {
        Writer::Unfamiliar(manager.clone())
    })
}
