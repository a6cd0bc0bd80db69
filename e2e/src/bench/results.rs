//! What was measured. This is the JSON under `target/bench`. Times and CPU are in seconds, memory in MiB.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::series::{Operation, Series};
use super::setting::Setting;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Results {
    /// More than one after `--onto`.
    pub runs: Vec<Setting>,
    /// By Nodes. Each list has a sample for each round.
    pub times: BTreeMap<u32, BTreeMap<Series, Rounds>>,
    pub neighbour: Option<Neighbour>,
    pub steady: Option<Steady>,
    /// The smaller fleet, then the larger.
    pub large: Vec<Large>,
    pub clusters: Option<Clusters>,
    #[serde(default)]
    pub diff: Vec<Diff>,
    #[serde(default)]
    pub preview: Vec<Preview>,
    #[serde(default)]
    pub paced: Option<Paced>,
}

pub(super) type Rounds = BTreeMap<Operation, Vec<Sample>>;

/// One edit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sample {
    /// From just before the edit until the last Node followed for good.
    pub seconds: f64,
    /// Nodes that went back, or through a third value.
    pub flaps: u32,
    /// Writes of reports within `seconds`.
    pub report_writes: u32,
    /// The controller's writes of Machines within `seconds`. The rest of them held no label up.
    pub machine_writes: u32,
    pub cost: Cost,
}

/// What something cost, until the servers were idle again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    pub core: Option<Usage>,
    pub controller: Option<Usage>,
    pub api_servers_cpu: f64,
    /// The benchmark's own, which includes the floor's client.
    pub harness_cpu: f64,
    pub requests: Vec<Requests>,
    /// The controller's most successful writes to any one Machine, and to any one Node.
    pub most_writes: (u32, u32),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub cpu: f64,
    /// `VmHWM`, so since the process started.
    pub peak: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Sender {
    Core,
    Controller,
    Floor,
}

/// Requests that are alike.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Requests {
    pub sender: Sender,
    pub verb: String,
    pub resource: String,
    pub code: u16,
    pub is_write: bool,
    pub count: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Neighbour {
    pub nodes: u32,
    pub large_nodes: u32,
    pub seconds_alone: f64,
    pub seconds_during: f64,
    /// How long the large change still had to run when the small group was edited.
    pub large_seconds_left: f64,
    pub flaps: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Steady {
    pub nodes: u32,
    pub status_updates: Cost,
    pub restart: Cost,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Large {
    pub nodes: u32,
    pub start_up: Usage,
    pub add: Sample,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Paced {
    pub without: Vec<PacedRound>,
    pub with: Vec<PacedRound>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PacedRound {
    pub change: Sample,
    pub remove: Sample,
    /// What `preview` said that the change would take.
    pub foreseen: Option<f64>,
}

impl Paced {
    pub const NODES: u32 = 1000;

    /// For a change and a removal: the rounds of median CPU without the budget, and with it.
    pub fn medians(&self) -> impl Iterator<Item = (Operation, [&Sample; 2])> {
        [Operation::Change, Operation::Remove].into_iter().filter_map(|operation| {
            let [without, with] = [&self.without, &self.with].map(|rounds| {
                let is_change = operation == Operation::Change;
                let mut all: Vec<_> =
                    rounds.iter().map(|it| if is_change { &it.change } else { &it.remove }).collect();
                all.sort_by(|a, b| a.controller_cpu().total_cmp(&b.controller_cpu()));
                all.get(all.len() / 2).copied()
            });
            Some((operation, [without?, with?]))
        })
    }
}

impl Sample {
    pub fn controller_cpu(&self) -> f64 {
        self.cost.controller.map_or(f64::NAN, |usage| usage.cpu)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Clusters {
    pub count: u32,
    pub nodes_each: u32,
    pub with_one: Usage,
    pub with_all: Usage,
}

/// The median of three runs in which every group rolls.
#[derive(Serialize, Deserialize)]
pub(super) struct Diff {
    pub input: String,
    pub seconds: f64,
    pub peak: f64,
}

impl Diff {
    pub const GROUPS: u32 = 5000;
}

/// One run, in which every pod is evicted.
#[derive(Serialize, Deserialize)]
pub(super) struct Preview {
    pub fleet: String,
    pub seconds: f64,
    pub peak: f64,
}

impl Results {
    pub fn rounds(&self, nodes: u32, series: Series, operation: Operation) -> &[Sample] {
        let rounds = self.times.get(&nodes).and_then(|all| all.get(&series)?.get(&operation));
        rounds.map_or(&[], Vec::as_slice)
    }

    /// The round with the median time: of two, the slower.
    pub fn median(&self, nodes: u32, series: Series, operation: Operation) -> Option<&Sample> {
        let mut rounds: Vec<_> = self.rounds(nodes, series, operation).iter().collect();
        rounds.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        rounds.get(rounds.len() / 2).copied()
    }

    /// Each operation's median round.
    pub fn medians(&self, nodes: u32, series: Series) -> impl Iterator<Item = (Operation, &Sample)> {
        Operation::ALL.into_iter().filter_map(move |it| Some((it, self.median(nodes, series, it)?)))
    }

    pub fn series(&self) -> BTreeSet<Series> {
        self.times.values().flat_map(BTreeMap::keys).copied().collect()
    }

    pub fn largest_size(&self) -> Option<u32> {
        self.times.keys().next_back().copied()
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

impl Clusters {
    pub fn memory_each(&self) -> f64 {
        (self.with_all.peak - self.with_one.peak) / f64::from(self.count - 1)
    }
}
