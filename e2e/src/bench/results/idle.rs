//! The requests of a controller that has nothing to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Idle {
    pub seconds: f64,
    pub management: IdleServer,
    pub workload: IdleServer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct IdleServer {
    /// By path and selectors.
    pub watches: BTreeMap<String, IdleWatch>,
    pub lease: u32,
    /// By verb and path.
    pub other: BTreeMap<String, u32>,
}

/// The watches of the same objects: as a rule, one.
#[derive(Default, Serialize, Deserialize)]
pub struct IdleWatch {
    pub count: u32,
    pub requests: u32,
    /// The least `timeoutSeconds` that was asked for.
    pub timeout: Option<u32>,
}

impl Idle {
    pub fn servers(&self) -> [(&'static str, &IdleServer); 2] {
        [("Management", &self.management), ("Workload", &self.workload)]
    }

    pub fn a_minute(&self, requests: u32) -> f64 {
        f64::from(requests) * 60.0 / self.seconds
    }

    /// The requests a minute of the watch that makes most.
    pub fn busiest_watch(&self, server: &IdleServer) -> Option<f64> {
        server.watches.values().map(|it| self.a_minute(it.requests) / f64::from(it.count)).reduce(f64::max)
    }
}

impl IdleServer {
    pub fn watch_count(&self) -> u32 {
        self.watches.values().map(|it| it.count).sum()
    }

    pub fn watch_requests(&self) -> u32 {
        self.watches.values().map(|it| it.requests).sum()
    }

    pub fn other_requests(&self) -> u32 {
        self.other.values().sum()
    }
}
