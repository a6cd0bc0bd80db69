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
use super::series::{Build, Operation, RAISED, Series};
use super::watch::Watch;
use crate::audit::Client;
use crate::{Controller, CoreVersion, Group, Kind, Lab, NodeOptions};

/// Machines to add at a time. Core cuts a reconcile short after a minute, and that can orphan a Node.
const GROWTH: u32 = 150;
const NEIGHBOUR_NODES: u32 = 10;
const POLICY: &str = "bench";

struct Fleet<'a> {
    lab: &'a Lab,
    options: &'a Options,
    group: Group,
    nodes: Watch,
    size: u32,
    controller: Option<(Build, Controller)>,
}

/// What is made anew for each size.
struct Members {
    floor: Floor,
    machines: Watch,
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
    if !options.has(Part::Times) {
        sizes.drain(..sizes.len().saturating_sub(1));
    }
    lab.install_manifests().await?;
    let group =
        lab.deployment("fleet").replicas(0).nodes(NodeOptions::default().realistic_size()).create().await?;
    let nodes = Watch::nodes(group.cluster().workload());
    let mut fleet = Fleet { lab, options, group, nodes, size: 0, controller: None };

    for size in sizes {
        journal.say(format!("Growing the group to {} Nodes", size.nodes));
        fleet.run_controller(None).await?;
        // Growing ends with a wait until all is idle, so core needs none of its own.
        lab.core()?.restart(&RAISED).await?;
        fleet.grow(size.nodes).await?;
        let members = fleet.members().await?;
        for round in (0..size.rounds).filter(|_| options.times(Series::CoreRaised)) {
            fleet.time(Series::CoreRaised, round, &members, journal).await?;
        }
        journal.say("Restarting core at its defaults");
        fleet.restart_core().await?;
        // The series take turns, because a shared machine's speed drifts over minutes.
        for round in 0..size.rounds {
            for series in Series::TURNS.into_iter().filter(|&it| options.times(it)) {
                fleet.run_controller(series.build()).await?;
                fleet.time(series, round, &members, journal).await?;
            }
        }
    }
    if options.has(Part::Neighbour) || options.has(Part::Steady) {
        // Before the neighbour's Machines are there.
        let members = fleet.members().await?;
        fleet.run_controller(Some(Build::Ours)).await?;
        if options.has(Part::Neighbour) {
            journal.say("A small group in another cluster");
            let neighbour = Box::pin(fleet.neighbour()).await?;
            journal.record(|results| results.neighbour = Some(neighbour))?;
        } else {
            fleet.edit(Series::Group, &Series::Group.new_key(), Operation::Add, &members).await?;
        }
        // Either way the group now has a label, so there is something to keep in sync.
        if options.has(Part::Steady) {
            journal.say("Node status updates, and a restart");
            let steady = fleet.steady(members.floor.node_names()).await?;
            journal.record(|results| results.steady = Some(steady))?;
        }
    }
    Ok(())
}

fn both_times(sample: &Sample) -> String {
    let machines = sample.seconds_with_machines.map(|it| format!(" (Machines {it:.2} s)"));
    format!("{:.2} s{}", sample.seconds, machines.unwrap_or_default())
}

impl Fleet<'_> {
    fn meter(&self) -> Result<Meter<'_>> {
        Ok(Meter {
            lab: self.lab,
            workloads: vec![self.group.cluster().workload()],
            core: Some(self.lab.core()?.process().id()),
            controller: self.controller.as_ref().map(|(_, controller)| controller.id()),
        })
    }

    async fn restart_core(&self) -> Result<()> {
        let mark = self.meter()?.mark();
        self.lab.core()?.restart(&[]).await?;
        self.meter()?.until_warm(Client::Core, &mark).await
    }

    /// Leaves this build running, and no other.
    async fn run_controller(&mut self, build: Option<Build>) -> Result<()> {
        if self.controller.as_ref().map(|&(running, _)| running) == build {
            return Ok(());
        }
        self.controller = None;
        let Some(build) = build else { return Ok(()) };
        let mark = self.meter()?.mark();
        let builder = self.lab.controller().everywhere().program(self.options.program(build)?);
        self.controller = Some((build, builder.start().await?));
        self.meter()?.until_warm(Client::Controller, &mark).await
    }

    async fn members(&self) -> Result<Members> {
        let floor = Floor::new(self.lab, self.group.cluster().workload()).await?;
        ensure!(floor.node_names().count() == self.size as usize, "the group has stray Machines");
        Ok(Members { floor, machines: Watch::machines(self.lab, self.size).await? })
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

    /// One round of a series. The first replaces what an earlier run measured.
    async fn time(&self, series: Series, round: u32, members: &Members, journal: &mut Journal) -> Result<()> {
        // Only for its own series, or the others would pay for its status.
        let has_policy = matches!(series, Series::Policy | Series::BaselinePolicy);
        if has_policy {
            self.lab.policy(POLICY, json!({})).await?;
            self.meter()?.until_idle(SHORT_QUIET).await?;
        }
        let key = series.new_key();
        let mut samples = Vec::new();
        for &operation in self.options.operations(series, self.size) {
            samples.push((operation, self.edit(series, &key, operation, members).await?));
        }
        let times: Vec<_> =
            samples.iter().map(|(it, sample)| format!("{it} {}", both_times(sample))).collect();
        journal.say(format!("{} Nodes, {series}: {}", self.size, times.join(", ")));
        if has_policy {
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
        })
    }

    async fn edit(
        &self,
        series: Series,
        key: &str,
        operation: Operation,
        members: &Members,
    ) -> Result<Sample> {
        // A removal's writes to each Machine are judged, so one that was put off must be counted.
        let may_trail = series.build().is_some() && operation == Operation::Remove;
        let quiet = if series.involves_core() || may_trail { LONG_QUIET } else { SHORT_QUIET };
        let (_, value) = operation.values();
        let edit = async {
            match series {
                Series::Core | Series::CoreRaised | Series::Template => {
                    self.group.patch(self.group.template_label_patch(key, value)).await
                }
                Series::Group | Series::BaselineGroup => {
                    self.group.patch(json!({"metadata": {"labels": {key: value}}})).await
                }
                Series::Policy | Series::BaselinePolicy => {
                    let policy = self.lab.object(Kind::POLICY, POLICY);
                    policy.patch(json!({"spec": {"labels": {key: value}}})).await
                }
                Series::FloorNodes | Series::Floor | Series::FloorApply => {
                    members.floor.label(series, key, value).await
                }
            }
        };
        let machines = (series != Series::FloorNodes).then_some(&members.machines);
        self.meter()?.sample((&self.nodes, machines), (key, operation), quiet, edit).await
    }

    /// Adds a label to a small group when all is idle, and again a tenth of the way into adding one here.
    async fn neighbour(&self) -> Result<Neighbour> {
        self.lab.management.provider()?.serve_afresh();
        let cluster = self.lab.cluster("neighbour").own_server().ready().await?;
        let small_nodes = Watch::nodes(cluster.workload());
        let small = self.lab.deployment("small").in_cluster(&cluster).replicas(NEIGHBOUR_NODES);
        let small = small.nodes(NodeOptions::default().realistic_size()).create().await?;
        small_nodes.until_known_to_core(NEIGHBOUR_NODES).await?;
        let mut meter = self.meter()?;
        meter.workloads.push(cluster.workload());
        meter.until_idle(LONG_QUIET).await?;
        self.lab.management.provider()?.stop();

        let add = async |group: &Group, nodes: &Watch| {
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
        self.controller = Some((Build::Ours, self.lab.controller().everywhere().start().await?));
        let restart = self.meter()?.cost_of_start_up(&mark).await?;
        Ok(Steady { nodes: self.size, status_updates, restart })
    }
}
