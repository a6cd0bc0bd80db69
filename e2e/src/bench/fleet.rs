//! The parts that run beside core, on one MachineDeployment that grows from each size to the next.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::floor::Floor;
use super::journal::Journal;
use super::meter::{LONG_QUIET, Meter, SHORT_QUIET};
use super::options::{Options, Part};
use super::parallel::for_each;
use super::results::{Neighbour, Sample, Steady};
use super::series::{Operation, RAISED, Series};
use super::watch::NodeWatch;
use crate::audit::Client;
use crate::{Controller, CoreVersion, Group, Kind, Lab, NodeOptions};

/// Machines to add at a time. Core cuts a reconcile short after a minute, and that can orphan a Node.
const GROWTH: u32 = 150;
const NEIGHBOUR_NODES: u32 = 10;
const POLICY: &str = "bench";

struct Fleet<'a> {
    lab: &'a Lab,
    group: Group,
    nodes: NodeWatch,
    size: u32,
    controller: Option<Controller>,
}

pub(super) async fn run(options: &Options, journal: &mut Journal) -> Result<()> {
    journal.say("Starting the servers and core");
    let lab = Lab::start("bench", CoreVersion::Current).await?;
    lab.with_logs(Box::pin(measure(&lab, options, journal)).await)
}

async fn measure(lab: &Lab, options: &Options, journal: &mut Journal) -> Result<()> {
    let mut sizes = options.sizes.clone();
    sizes.sort_by_key(|size| size.nodes);
    sizes.dedup_by_key(|size| size.nodes);
    let (series, sizes) = if options.has(Part::Times) {
        (&options.series[..], &sizes[..])
    } else {
        (&[][..], &sizes[sizes.len().saturating_sub(1)..])
    };
    lab.install_manifests().await?;
    let group =
        lab.deployment("fleet").replicas(0).nodes(NodeOptions::default().realistic_size()).create().await?;
    let nodes = NodeWatch::start(group.cluster().workload());
    let mut fleet = Fleet { lab, group, nodes, size: 0, controller: None };

    for &size in sizes {
        let wanted =
            |some: &[Series]| -> Vec<_> { some.iter().copied().filter(|it| series.contains(it)).collect() };
        journal.say(format!("Growing the group to {} Nodes", size.nodes));
        fleet.controller = None;
        fleet.restart_core(&RAISED).await?;
        fleet.grow(size.nodes).await?;
        for round in 0..size.rounds {
            fleet.time(&wanted(&[Series::CoreRaised]), round, journal).await?;
        }
        journal.say("Restarting core at its defaults");
        fleet.restart_core(&[]).await?;
        // The series take turns, because a shared machine's speed drifts over minutes.
        for round in 0..size.rounds {
            fleet.controller = None;
            fleet.time(&wanted(&[Series::Core, Series::Floor, Series::FloorApply]), round, journal).await?;
            if !wanted(&Series::OURS).is_empty() {
                fleet.start_controller().await?;
                fleet.time(&wanted(&Series::OURS), round, journal).await?;
            }
        }
    }
    if options.has(Part::Neighbour) || options.has(Part::Steady) {
        fleet.start_controller().await?;
        // Before the neighbour's Machines are there.
        let floor = Floor::new(lab, fleet.group.cluster().workload()).await?;
        if options.has(Part::Neighbour) {
            journal.say("A small group in another cluster");
            let neighbour = Box::pin(fleet.neighbour()).await?;
            journal.record(|results| results.neighbour = Some(neighbour))?;
        } else {
            fleet.edit(Series::Group, &Series::Group.new_key(), Operation::Add, &floor).await?;
        }
        // Either way the group now has a label, so there is something to keep in sync.
        if options.has(Part::Steady) {
            journal.say("Node status updates, and a restart");
            let steady = fleet.steady(floor.node_names()).await?;
            journal.record(|results| results.steady = Some(steady))?;
        }
    }
    Ok(())
}

impl Fleet<'_> {
    fn meter(&self) -> Result<Meter<'_>> {
        Ok(Meter {
            servers: vec![self.lab.management(), self.group.cluster().workload()],
            core: Some(self.lab.core()?.process().id()),
            controller: self.controller.as_ref().map(|controller| controller.id()),
        })
    }

    async fn restart_core(&self, flags: &[&str]) -> Result<()> {
        let mark = self.meter()?.mark();
        self.lab.core()?.restart(flags).await?;
        // Core watches no Nodes until there is a Machine.
        if self.size > 0 {
            self.meter()?.until_warm(Client::Core, &mark).await?;
        }
        Ok(())
    }

    async fn start_controller(&mut self) -> Result<()> {
        if self.controller.is_none() {
            let mark = self.meter()?.mark();
            self.controller = Some(self.lab.controller().everywhere().start().await?);
            self.meter()?.until_warm(Client::Controller, &mark).await?;
        }
        Ok(())
    }

    async fn grow(&mut self, size: u32) -> Result<()> {
        self.lab.management.provider()?.serve_afresh();
        while self.size < size {
            self.size = size.min(self.size + GROWTH);
            self.group.set_replicas(self.size).await?;
            self.nodes.until_known_to_core(self.size).await?;
        }
        self.meter()?.until_idle(LONG_QUIET).await?;
        // Core may have made a Machine too many, and deleted it again.
        self.nodes.until_registered(size).await?;
        self.lab.management.provider()?.stop();
        Ok(())
    }

    /// One round of each series. The first replaces what an earlier run measured.
    async fn time(&self, all: &[Series], round: u32, journal: &mut Journal) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let floor = Floor::new(self.lab, self.group.cluster().workload()).await?;
        ensure!(floor.node_names().count() == self.size as usize, "the group has stray Machines");
        for &series in all {
            // Only for its own series, or the others would pay for its status.
            if series == Series::Policy {
                self.lab.policy(POLICY, json!({})).await?;
                self.meter()?.until_idle(SHORT_QUIET).await?;
            }
            let key = series.new_key();
            let mut samples = Vec::new();
            for operation in Operation::ALL {
                samples.push((operation, self.edit(series, &key, operation, &floor).await?));
            }
            let times: Vec<_> =
                samples.iter().map(|(it, sample)| format!("{it} {:.2} s", sample.seconds)).collect();
            journal.say(format!("{} Nodes, {series}: {}", self.size, times.join(", ")));
            if series == Series::Policy {
                self.lab.object(Kind::POLICY, POLICY).delete().await?;
                self.meter()?.until_idle(SHORT_QUIET).await?;
            }
            journal.record(|results| {
                let rounds = results.times.entry(self.size).or_default().entry(series).or_default();
                if round == 0 {
                    rounds.clear();
                }
                for (operation, sample) in samples {
                    rounds.entry(operation).or_default().push(sample);
                }
            })?;
        }
        Ok(())
    }

    async fn edit(&self, series: Series, key: &str, operation: Operation, floor: &Floor) -> Result<Sample> {
        let quiet = if series.involves_core() { LONG_QUIET } else { SHORT_QUIET };
        let (_, value) = operation.values();
        let edit = async {
            match series {
                Series::Core | Series::CoreRaised | Series::Template => {
                    self.group.patch(self.group.template_label_patch(key, value)).await
                }
                Series::Group => self.group.patch(json!({"metadata": {"labels": {key: value}}})).await,
                Series::Policy => {
                    let policy = self.lab.object(Kind::POLICY, POLICY);
                    policy.patch(json!({"spec": {"labels": {key: value}}})).await
                }
                Series::Floor | Series::FloorApply => floor.label(series, key, value).await,
            }
        };
        self.meter()?.sample(&self.nodes, (key, operation), quiet, edit).await
    }

    /// Adds a label to a small group when all is idle, and again a tenth of the way into adding one here.
    async fn neighbour(&self) -> Result<Neighbour> {
        self.lab.management.provider()?.serve_afresh();
        let cluster = self.lab.cluster("neighbour").own_server().ready().await?;
        let small_nodes = NodeWatch::start(cluster.workload());
        let small = self.lab.deployment("small").in_cluster(&cluster).replicas(NEIGHBOUR_NODES);
        let small = small.nodes(NodeOptions::default().realistic_size()).create().await?;
        small_nodes.until_known_to_core(NEIGHBOUR_NODES).await?;
        let mut meter = self.meter()?;
        meter.servers.push(cluster.workload());
        meter.until_idle(LONG_QUIET).await?;
        self.lab.management.provider()?.stop();

        let add = async |group: &Group, nodes: &NodeWatch| {
            let key = Series::Group.new_key();
            nodes.expect(&key, Operation::Add);
            let started = Instant::now();
            group.patch(json!({"metadata": {"labels": {key: Operation::Add.values().1}}})).await?;
            anyhow::Ok(started)
        };
        let started = add(&small, &small_nodes).await?;
        small_nodes.until_left(0).await?;
        meter.until_idle(LONG_QUIET).await?;
        let (alone, flaps_alone) = small_nodes.verdict()?;
        let seconds_alone = (alone - started).as_secs_f64();

        add(&self.group, &self.nodes).await?;
        self.nodes.until_left(self.size * 9 / 10).await?;
        let started = add(&small, &small_nodes).await?;
        tokio::try_join!(small_nodes.until_left(0), self.nodes.until_left(0))?;
        meter.until_idle(LONG_QUIET).await?;
        let ((during, flaps_during), (large, flaps_large)) = (small_nodes.verdict()?, self.nodes.verdict()?);
        Ok(Neighbour {
            nodes: NEIGHBOUR_NODES,
            large_nodes: self.size,
            seconds_alone,
            seconds_during: (during - started).as_secs_f64(),
            large_seconds_left: (large - started).as_secs_f64(),
            flaps: flaps_alone + flaps_during + flaps_large,
        })
    }

    async fn steady(&mut self, nodes: impl Iterator<Item = &str>) -> Result<Steady> {
        let heartbeats = for_each(nodes, async |node| self.group.cluster().node(node).heartbeat(true).await);
        let status_updates = self.meter()?.cost_of(LONG_QUIET, heartbeats).await?;
        self.controller = None;
        let mark = self.meter()?.mark();
        self.controller = Some(self.lab.controller().everywhere().start().await?);
        let restart = self.meter()?.cost_of_start_up(&mark).await?;
        Ok(Steady { nodes: self.size, status_updates, restart })
    }
}
