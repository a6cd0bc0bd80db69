//! Keys that several topics use. The labels are in the default domains.

pub const ROLE: &str = "node-role.kubernetes.io/gpu";
pub const TIER: &str = "node.cluster.x-k8s.io/tier";
pub const RESTRICTED: &str = "node-restriction.kubernetes.io/team";

/// The startup gate's taint.
pub const GATE: &str = "cluster.x-k8s.io/label-sync-pending";

pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The Node annotation that says which initial keys and cloud labels it was given.
pub const RECEIPT: &str = "label-sync.addons.cluster.x-k8s.io/receipt";
