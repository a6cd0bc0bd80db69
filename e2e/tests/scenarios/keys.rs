//! Label keys that several topics use. All are in the default domains.

pub const ROLE: &str = "node-role.kubernetes.io/gpu";
pub const TIER: &str = "node.cluster.x-k8s.io/tier";
pub const RESTRICTED: &str = "node-restriction.kubernetes.io/team";
