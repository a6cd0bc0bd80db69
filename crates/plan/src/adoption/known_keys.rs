//! Keys that give their owner away, for when `managedFields` don't.

use capi_label_sync_api::LabelKey;

use super::writers::Owner::{self, Agent, ClusterApi, Kubelet, Kubernetes, LabelSync};

const CLOUD: Owner = Agent("the cloud provider");
const AUTOSCALER: Owner = Agent("the autoscaler");
const CSI: Owner = Agent("a CSI driver");
const GPU: Owner = Agent("the GPU operator");

/// `domain/` is every key of that domain and its subdomains. Anything else is the beginning of a key.
type Table = [(&'static str, Owner)];

/// Their owner changes these whoever set them, and a policy would fight it.
const REWRITTEN: &Table = &[
    ("kubectl.kubernetes.io/last-applied-configuration", Agent("kubectl apply")),
    ("kubernetes.io/change-cause", Agent("kubectl --record")),
    ("label-sync.addons.cluster.x-k8s.io/", LabelSync),
    ("nvidia.com/gpu.deploy.", GPU),
];

const LABELS_AND_ANNOTATIONS: &Table = &[
    ("volumes.kubernetes.io/", Kubelet),
    ("csi.volume.kubernetes.io/", Kubelet),
    ("alpha.kubernetes.io/provided-node-ip", Kubelet),
    ("node.alpha.kubernetes.io/", Kubernetes),
    ("kubeadm.alpha.kubernetes.io/", Agent("kubeadm")),
    ("node-role.kubernetes.io/control-plane", Agent("kubeadm")),
    ("node-role.kubernetes.io/master", Agent("kubeadm")),
    ("node-role.kubernetes.io/etcd", Agent("k3s or RKE2")),
    ("k3s.io/", Agent("k3s")),
    ("rke2.io/", Agent("RKE2")),
    ("cattle.io/", Agent("Rancher")),
    ("k0sproject.io/", Agent("k0s")),
    ("talos.dev/", Agent("Talos")),
    ("k8s.io/cloud-provider-aws", CLOUD),
    ("k8s.aws/", CLOUD),
    ("amazonaws.com/", CLOUD),
    ("kubernetes.azure.com/", CLOUD),
    ("cloud.google.com/", CLOUD),
    ("gke.io/", CLOUD),
    ("googleapis.com/", CLOUD),
    ("hetzner.cloud/", CLOUD),
    ("antrea.io/", Agent("Antrea")),
    ("projectcalico.org/", Agent("Calico")),
    ("cilium.io/", Agent("Cilium")),
    ("io.cilium.", Agent("Cilium")),
    ("flannel.alpha.coreos.com/", Agent("Flannel")),
    ("k8s.ovn.org/", Agent("OVN-Kubernetes")),
    ("ovn.kubernetes.io/", Agent("Kube-OVN")),
    ("kube-vip.io/", Agent("kube-vip")),
    ("feature.node.kubernetes.io/", Agent("node-feature-discovery")),
    ("nfd.node.kubernetes.io/", Agent("node-feature-discovery")),
    ("nvidia.com/", GPU),
    ("kubevirt.io/", Agent("KubeVirt")),
    ("karpenter.sh/", Agent("Karpenter")),
    ("cluster-autoscaler.kubernetes.io/last-updated", AUTOSCALER),
    ("weave.works/kured-", Agent("kured")),
];

/// Narrower than the above: people do taint Nodes with `nvidia.com/gpu`.
const TAINTS: &Table = &[
    ("node-role.kubernetes.io/control-plane", Agent("kubeadm")),
    ("node-role.kubernetes.io/master", Agent("kubeadm")),
    ("node-role.kubernetes.io/etcd", Agent("k3s or RKE2")),
    ("ToBeDeletedByClusterAutoscaler", AUTOSCALER),
    ("DeletionCandidateOfClusterAutoscaler", AUTOSCALER),
    ("cluster-autoscaler.kubernetes.io/", AUTOSCALER),
    ("karpenter.sh/", Agent("Karpenter")),
    ("cilium.io/", Agent("Cilium")),
    ("feature.node.kubernetes.io/", Agent("node-feature-discovery")),
    ("weave.works/kured-", Agent("kured")),
    ("aws-node-termination-handler/", Agent("the termination handler")),
    ("amazonaws.com/", CLOUD),
    ("kubernetes.azure.com/", CLOUD),
    ("cloud.google.com/", CLOUD),
    ("gke.io/", CLOUD),
    ("medik8s.io/", Agent("medik8s")),
    ("kubevirt.io/drain", Agent("KubeVirt")),
    ("node.cluster.x-k8s.io/uninitialized", ClusterApi),
    ("node.cluster.x-k8s.io/outdated-revision", ClusterApi),
];

/// A taint named so is there for an agent to lift, and a policy would put it back for ever.
const STARTUP_WORDS: [&str; 6] =
    ["not-ready", "notready", "unready", "uninitialized", "unregistered", "startup"];

fn look_up(table: &Table, key: &LabelKey) -> Option<Owner> {
    let covers = |entry: &str| match entry.strip_suffix('/') {
        Some(domain) => key.is_under(domain),
        None => key.as_str().starts_with(entry),
    };
    table.iter().find(|(entry, _)| covers(entry)).map(|(_, owner)| owner.clone())
}

/// A driver's topology keys and taints are under its own name, such as `topology.cinder.csi.openstack.org`.
fn csi(key: &LabelKey) -> Option<Owner> {
    key.domain()?.split('.').any(|part| part == "csi").then_some(CSI)
}

pub(super) fn rewriter(key: &LabelKey) -> Option<Owner> {
    look_up(REWRITTEN, key)
}

pub(super) fn of_label_or_annotation(key: &LabelKey) -> Option<Owner> {
    look_up(LABELS_AND_ANNOTATIONS, key).or_else(|| csi(key))
}

pub(super) fn of_taint(key: &LabelKey) -> Option<Owner> {
    look_up(TAINTS, key).or_else(|| csi(key))
}

pub(super) fn is_startup_taint(key: &LabelKey) -> bool {
    let name = key.name().to_ascii_lowercase();
    STARTUP_WORDS.iter().any(|word| name.contains(word))
}
