//! What a policy does for single hosts, for Nodes with no cloud, and for keys that an agent takes over.

mod commands;
mod control_plane;
mod hosts;
mod initial;

use capi_label_sync_e2e::Scenario;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const CILIUM: &str = "node.cilium.io/agent-not-ready";
const DRIVER: &str = "nvidia.com/gpu.deploy.driver";
const GPU: &str = "nvidia.com/gpu";
const DISKS: &str = "node.longhorn.io/default-disks-config";
const CREATE_DISK: &str = "node.longhorn.io/create-default-disk";

pub fn scenarios() -> Vec<Scenario> {
    let topics =
        [commands::scenarios(), control_plane::scenarios(), hosts::scenarios(), initial::scenarios()];
    topics.into_iter().flatten().collect()
}
