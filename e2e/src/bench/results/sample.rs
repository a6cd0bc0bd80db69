//! The time and cost of one edit.

use serde::{Deserialize, Serialize};

/// One edit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// From just before the edit until the last Node followed for good.
    pub seconds: f64,
    /// Until the last Machine had followed too, so never less than `seconds`. None if no Machine was to.
    #[serde(default)]
    pub seconds_with_machines: Option<f64>,
    /// Nodes that went back, or through a third value.
    pub flaps: u32,
    /// Writes of reports within `seconds`.
    pub report_writes: u32,
    /// The controller's writes of Machines within `seconds`. The rest of them held no label up.
    pub machine_writes: u32,
    pub cost: Cost,
}

/// Which of a sample's two times.
#[derive(Clone, Copy)]
pub enum Until {
    Nodes,
    Machines,
}

/// What something cost, until the servers were idle again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cost {
    pub core: Option<Usage>,
    pub controller: Option<Usage>,
    pub api_servers_cpu: f64,
    #[serde(default)]
    pub servers_cpu: Option<ServersCpu>,
    /// The benchmark's own, which includes the floor's client.
    pub harness_cpu: f64,
    pub requests: Vec<Requests>,
    /// The controller's most successful writes to any one Machine, and to any one Node.
    pub most_writes: (u32, u32),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ServersCpu {
    pub management: f64,
    pub workload: f64,
    pub etcd: f64,
}

impl ServersCpu {
    pub fn api_servers(&self) -> f64 {
        self.management + self.workload
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: f64,
    /// `VmHWM`, so since the process started.
    pub peak: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sender {
    Core,
    Controller,
    Floor,
}

/// Requests that are alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct Requests {
    pub sender: Sender,
    pub verb: String,
    pub resource: String,
    pub code: u16,
    pub is_write: bool,
    pub count: u32,
}

impl Sample {
    pub fn time(&self, until: Until) -> Option<f64> {
        match until {
            Until::Nodes => Some(self.seconds),
            Until::Machines => self.seconds_with_machines,
        }
    }

    pub fn controller_cpu(&self) -> f64 {
        self.cost.controller.map_or(f64::NAN, |usage| usage.cpu)
    }
}

impl Cost {
    pub fn count(&self, sender: Sender, wanted: impl Fn(&Requests) -> bool) -> u32 {
        self.requests.iter().filter(|it| it.sender == sender && wanted(it)).map(|it| it.count).sum()
    }

    /// Failed ones included.
    pub fn controller_writes(&self) -> u32 {
        self.count(Sender::Controller, |it| it.is_write)
    }
}

impl Requests {
    pub fn is_for_a_machine_or_node(&self) -> bool {
        matches!(self.resource.as_str(), "machines" | "nodes")
    }
}
