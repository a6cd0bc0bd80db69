//! The keys in the samples.

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const CILIUM: &str = "node.cilium.io/agent-not-ready";
pub const DRIVER: &str = "nvidia.com/gpu.deploy.driver";
pub const GPU: &str = "nvidia.com/gpu";
pub const DISKS: &str = "node.longhorn.io/default-disks-config";
pub const CREATE_DISK: &str = "node.longhorn.io/create-default-disk";
