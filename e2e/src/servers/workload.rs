//! A workload cluster's API server, with the history of its Nodes.

use std::ops::Deref;

use super::ApiServer;
use crate::history::Recorder;

/// Several Clusters may share one: Node names and providerIDs hold the namespace.
pub struct Workload {
    pub(crate) nodes: Recorder,
    server: ApiServer,
}

impl Workload {
    pub(crate) fn new(server: ApiServer) -> Self {
        Self { nodes: Recorder::start(server.client()), server }
    }
}

impl Deref for Workload {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        &self.server
    }
}
