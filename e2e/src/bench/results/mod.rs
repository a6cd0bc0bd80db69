//! What was measured. This is the JSON under `target/bench`. Times and CPU are in seconds, memory in MiB.

mod idle;
mod sample;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(super) use self::idle::{Idle, IdleServer, IdleWatch};
pub(super) use self::sample::{Cost, Requests, Sample, Sender, ServersCpu, Until, Usage};
use super::series::{Build, Operation, Series};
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
    #[serde(default)]
    pub idle: Option<Idle>,
    /// For each build, the smaller fleet and then the larger.
    #[serde(default)]
    pub groups: BTreeMap<Build, Vec<Groups>>,
}

pub(super) type Rounds = BTreeMap<Operation, Vec<Sample>>;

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

/// The removal of one policy label from every group.
#[derive(Serialize, Deserialize)]
pub(super) struct Groups {
    pub count: u32,
    pub policies: u32,
    pub remove: Sample,
    /// The size of the answers to lists of policies.
    pub listed_bytes: f64,
}

impl Groups {
    pub const POLICIES: &str = "nodelabelpolicies";

    pub fn policy_lists(&self) -> u32 {
        self.remove.cost.count(Sender::Controller, |it| it.verb == "list" && it.resource == Self::POLICIES)
    }

    pub fn other_reads(&self) -> u32 {
        self.remove.cost.count(Sender::Controller, |it| !it.is_write && it.verb != "watch")
            - self.policy_lists()
    }

    pub fn management_cpu(&self) -> f64 {
        self.remove.cost.servers_cpu.map_or(f64::NAN, |it| it.management)
    }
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

    /// The median of a time that every round has: of two, the longer.
    pub fn median_time(&self, nodes: u32, series: Series, operation: Operation, until: Until) -> Option<f64> {
        let times = self.rounds(nodes, series, operation).iter().map(|sample| sample.time(until));
        let mut times: Vec<_> = times.collect::<Option<_>>()?;
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 2).copied()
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

impl Clusters {
    pub fn memory_each(&self) -> f64 {
        (self.with_all.peak - self.with_one.peak) / f64::from(self.count - 1)
    }
}
