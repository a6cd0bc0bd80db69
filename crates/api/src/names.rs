//! Well-known names: ours, core's and Magnum's.

use crate::LabelKey;

pub const FIELD_MANAGER: &str = "capi-label-sync";
pub const CORE_API_GROUP: &str = "cluster.x-k8s.io";
/// With its subdomains, the domain whose labels and annotations core copies from Machines to Nodes.
pub const NODE_DOMAIN: &str = crate::key::NODE_DOMAIN;
pub const ROLE_DOMAIN: &str = crate::key::ROLE_DOMAIN;
/// The label, and its value, on the Lease of every installation.
pub const LEASE_LABEL: (&str, &str) = ("app.kubernetes.io/name", "capi-label-sync");

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident = $text:literal;)*) => {
        $($(#[$doc])* pub static $name: LabelKey = LabelKey::known($text);)*

        #[test]
        fn every_known_key_is_valid() {
            $(assert_eq!($text.parse::<LabelKey>().as_ref(), Ok(&$name));)*
        }
    };
}

keys! {
    /// The annotation that holds the [`Record`](crate::record::Record).
    RECORD = "label-sync.addons.cluster.x-k8s.io/record";
    /// The annotation on a report that lists what the group's Nodes may have before their Machines do.
    LEADS = "label-sync.addons.cluster.x-k8s.io/leads";
    CURRENT_TEMPLATE_ONLY = "label-sync.addons.cluster.x-k8s.io/current-template-only";
    /// On a Machine: the keys that groups and policies let go of there.
    IGNORE = "label-sync.addons.cluster.x-k8s.io/ignore";
    /// The annotation on a Node that holds its receipt.
    RECEIPT = "label-sync.addons.cluster.x-k8s.io/receipt";
    /// The annotation on a group that lists our entries in its autoscaler hints.
    HINT_ENTRIES = "label-sync.addons.cluster.x-k8s.io/hint-entries";
    /// The annotation on a report that tells the process that last wrote it from any other.
    WRITER = "label-sync.addons.cluster.x-k8s.io/writer";
    /// The startup gate's taint.
    GATE = "cluster.x-k8s.io/label-sync-pending";

    /// The annotation in which core lists the labels that it may remove from a Node.
    CORE_LIST = "cluster.x-k8s.io/labels-from-machine";
    CORE_ANNOTATION_LIST = "cluster.x-k8s.io/annotations-from-machine";
    CORE_TAINT_LIST = "cluster.x-k8s.io/taints-from-machine";
    UPDATE_IN_PROGRESS = "in-place-updates.internal.cluster.x-k8s.io/update-in-progress";
    PENDING_MOVE = "in-place-updates.internal.cluster.x-k8s.io/pending-acknowledge-move";
    PENDING_HOOKS = "runtime.cluster.x-k8s.io/pending-hooks";
    PAUSED = "cluster.x-k8s.io/paused";
    CLUSTER_NAME = "cluster.x-k8s.io/cluster-name";
    DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name";
    CONTROL_PLANE = "cluster.x-k8s.io/control-plane";
    WATCH_FILTER = "cluster.x-k8s.io/watch-filter";
    TOPOLOGY_OWNED = "topology.cluster.x-k8s.io/owned";
    TOPOLOGY_DEPLOYMENT_NAME = "topology.cluster.x-k8s.io/deployment-name";
    TOPOLOGY_POOL_NAME = "topology.cluster.x-k8s.io/pool-name";

    NODE_GROUP = "node.cluster.x-k8s.io/nodegroup";
    MAGNUM_NODE_GROUP = "magnum.openstack.org/nodegroup";
    MAGNUM_ROLE = "magnum.openstack.org/role";
    MAGNUM_HELM_NODE_GROUP = "capi.stackhpc.com/node-group";

    AUTOSCALER_MIN_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
    AUTOSCALER_LABELS = "capacity.cluster-autoscaler.kubernetes.io/labels";
    AUTOSCALER_TAINTS = "capacity.cluster-autoscaler.kubernetes.io/taints";
}
