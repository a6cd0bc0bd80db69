//! Times an edit, and takes its cost from `/proc` and the audit logs.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::floor;
use super::results::{Cost, Requests, Sample, Sender, ServersCpu, Usage};
use super::series::Operation;
use super::setting::proc_mebibytes;
use super::watch::Watch;
use crate::audit::{Client, Mark, Request};
use crate::lab::Lab;
use crate::servers::ApiServer;
use crate::wait::eventually;

/// Outlasts the head start, so that a write which was put off is counted. It also outlasts core's second
/// between two reconciles of an object, twice, so that the next edit isn't held up by the last.
pub(super) const LONG_QUIET: Duration = Duration::from_millis(2300);
/// Enough when core has no part in the next edit, and had none in the last.
pub(super) const SHORT_QUIET: Duration = Duration::from_millis(1200);
const TICK: Duration = Duration::from_millis(250);
/// The share of one core that the processes stay under, together, when idle.
const IDLE_LOAD: f64 = 0.3;
const PATIENCE: Duration = Duration::from_mins(10);

/// The servers and processes that are running now.
pub(super) struct Meter<'a> {
    pub lab: &'a Lab,
    pub workloads: Vec<&'a ApiServer>,
    pub core: Option<u32>,
    pub controller: Option<u32>,
}

/// The CPU seconds used so far.
struct Clocks {
    core: f64,
    controller: f64,
    servers: ServersCpu,
    harness: f64,
}

impl Meter<'_> {
    fn servers(&self) -> impl Iterator<Item = &ApiServer> {
        self.workloads.iter().copied().chain([self.lab.management()])
    }

    pub fn mark(&self) -> Mark {
        Mark::now(self.servers().map(|server| &server.audit))
    }

    fn requests_since(&self, mark: &Mark) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        for server in self.servers() {
            requests.extend(server.requests_since(mark)?);
        }
        // Core probes each workload cluster on a timer.
        requests.retain(|request| !request.resource.is_empty());
        Ok(requests)
    }

    fn clocks(&self) -> Result<Clocks> {
        Ok(Clocks {
            core: self.core.map_or(Ok(0.0), cpu)?,
            controller: self.controller.map_or(Ok(0.0), cpu)?,
            servers: ServersCpu {
                management: cpu(self.lab.management().process().id())?,
                workload: self.workloads.iter().map(|it| cpu(it.process().id())).sum::<Result<_>>()?,
                etcd: cpu(self.lab.management.site.etcd.process.id())?,
            },
            harness: cpu(std::process::id())?,
        })
    }

    /// Waits until there has been no request but for watches and Leases for `quiet`, and the processes rest.
    pub async fn until_idle(&self, quiet: Duration) -> Result<()> {
        let used = || self.clocks().map(|it| it.core + it.controller + it.servers.api_servers());
        let started = Instant::now();
        let mut last_request = Instant::now();
        let mut mark = self.mark();
        loop {
            let before = used()?;
            tokio::time::sleep(TICK).await;
            let since = std::mem::replace(&mut mark, self.mark());
            if self.requests_since(&since)?.iter().any(|it| it.verb != "watch" && it.resource != "leases") {
                last_request = Instant::now();
            }
            if last_request.elapsed() >= quiet && used()? - before < IDLE_LOAD * TICK.as_secs_f64() {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "the servers were still busy after {PATIENCE:?}");
        }
    }

    /// Waits until a program that was started after `mark` has connected and done its first work.
    pub async fn until_warm(&self, client: Client, mark: &Mark) -> Result<()> {
        let watches_nodes =
            |it: &Request| it.client == client && it.verb == "watch" && it.resource == "nodes";
        eventually(&format!("{client:?} watches Nodes"), async || {
            ensure!(self.requests_since(mark)?.iter().any(watches_nodes), "it doesn't");
            Ok(())
        })
        .await?;
        self.until_idle(LONG_QUIET).await
    }

    /// The cost of `work` and of all that follows from it.
    pub async fn cost_of(&self, quiet: Duration, work: impl Future<Output = Result<()>>) -> Result<Cost> {
        let mark = self.mark();
        let before = self.clocks()?;
        work.await?;
        self.until_idle(quiet).await?;
        self.cost_since(&mark, &before)
    }

    /// The whole cost of a controller that was started after `mark`.
    pub async fn cost_of_start_up(&self, mark: &Mark) -> Result<Cost> {
        let before = Clocks { controller: 0.0, ..self.clocks()? };
        self.until_warm(Client::Controller, mark).await?;
        self.cost_since(mark, &before)
    }

    fn cost_since(&self, mark: &Mark, before: &Clocks) -> Result<Cost> {
        let after = self.clocks()?;
        let requests = self.requests_since(mark)?;
        let since = |id, cpu_before: f64| usage(id).map(|now| Usage { cpu: now.cpu - cpu_before, ..now });
        let servers = ServersCpu {
            management: after.servers.management - before.servers.management,
            workload: after.servers.workload - before.servers.workload,
            etcd: after.servers.etcd - before.servers.etcd,
        };
        Ok(Cost {
            core: self.core.map(|id| since(id, before.core)).transpose()?,
            controller: self.controller.map(|id| since(id, before.controller)).transpose()?,
            api_servers_cpu: servers.api_servers(),
            servers_cpu: Some(servers),
            harness_cpu: after.harness - before.harness,
            most_writes: (most_writes(&requests, "machines"), most_writes(&requests, "nodes")),
            requests: tally(requests),
        })
    }

    /// Makes an edit that all of `nodes` are to follow, and of `machines` if it is for them too.
    pub async fn sample(
        &self,
        (nodes, machines): (&Watch, Option<&Watch>),
        (key, operation): (&str, Operation),
        quiet: Duration,
        edit: impl Future<Output = Result<()>>,
    ) -> Result<Sample> {
        for watch in machines.into_iter().chain([nodes]) {
            watch.expect(key, operation);
        }
        let mut started = Instant::now();
        let mut followed = Mark::default();
        let work = async {
            started = Instant::now();
            edit.await?;
            nodes.until_left(0).await?;
            followed = self.mark();
            if let Some(machines) = machines {
                machines.until_left(0).await?;
            }
            Ok(())
        };
        let cost =
            self.cost_of(quiet, work).await.with_context(|| format!("timing the {operation} of {key}"))?;
        let (last_arrival, flaps) = nodes.verdict()?;
        let afterwards = Cost { requests: tally(self.requests_since(&followed)?), ..Cost::default() };
        let [report_writes, machine_writes] = ["nodelabelreports", "machines"].map(|resource| {
            let writes =
                |cost: &Cost| cost.count(Sender::Controller, |it| it.is_write && it.resource == resource);
            writes(&cost).saturating_sub(writes(&afterwards))
        });
        let seconds = (last_arrival - started).as_secs_f64();
        let last_machine = machines.map(Watch::verdict).transpose()?;
        let seconds_with_machines =
            last_machine.map(|(last, _)| (last.max(last_arrival) - started).as_secs_f64());
        Ok(Sample { seconds, seconds_with_machines, flaps, report_writes, machine_writes, cost })
    }
}

fn sender(request: &Request) -> Sender {
    match request.client {
        Client::Core => Sender::Core,
        Client::Controller if request.user == floor::USER => Sender::Floor,
        Client::Controller => Sender::Controller,
    }
}

fn tally(requests: Vec<Request>) -> Vec<Requests> {
    let mut counts = BTreeMap::new();
    for it in requests {
        *counts.entry((sender(&it), it.is_write(), it.verb, it.resource, it.code)).or_default() += 1;
    }
    let counts = counts.into_iter();
    counts
        .map(|((sender, is_write, verb, resource, code), count)| Requests {
            sender,
            verb,
            resource,
            code,
            is_write,
            count,
        })
        .collect()
}

fn most_writes(requests: &[Request], resource: &str) -> u32 {
    let mut counts = HashMap::new();
    for it in requests {
        if sender(it) == Sender::Controller && it.is_write() && it.resource == resource && it.code < 300 {
            *counts.entry(&it.name).or_default() += 1;
        }
    }
    counts.into_values().max().unwrap_or(0)
}

/// All that a process has used since it started.
pub(super) fn usage(process: u32) -> Result<Usage> {
    Ok(Usage { cpu: cpu(process)?, peak: proc_mebibytes(&format!("/proc/{process}/status"), "VmHWM")? })
}

/// User and system time, over all threads.
fn cpu(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    // The name comes second and may hold anything. `utime` and `stime` are the 14th and 15th fields.
    let fields = stat.rsplit_once(')').context("a stat file has no name")?.1.split_whitespace();
    let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / f64::from(u32::try_from(rustix::param::clock_ticks_per_second())?))
}
