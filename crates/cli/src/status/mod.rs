//! `status`: whether each group's Nodes have their labels, by reports that are checked against the live objects.

mod judge;
mod key;
mod progress;
mod summary;
mod totals;

use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_api::LabelKey;
use tokio::time::{Instant, sleep, timeout};

use self::judge::Judge;
use self::progress::Progress;
use self::summary::Summary;
use crate::answer::Answer;
use crate::cluster_args::ClusterArgs;
use crate::fleet::{Fleet, Query, Scope};
use crate::output::{self, OutputArgs};

const REPORTS_EVERY: Duration = Duration::from_millis(200);
const OBJECTS_EVERY: Duration = Duration::from_secs(1);
/// A slow read is repeated that much less often, so that waiting on a large fleet doesn't load its server.
const REST_FACTOR: u32 = 4;

const EXAMPLES: &str = "\
Exits 1 if a group is out of sync, or still is at the timeout. With --key, also if the key is refused or out of
scope, or if no group gives it.

Examples:
  capi-label-sync status -A --problems
  capi-label-sync status --key example.com/team
  kubectl label machinedeployment gpu node-role.kubernetes.io/gpu= && capi-label-sync status gpu --wait";

/// Show whether each group's Nodes have their labels
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A group's name or nodegroup name, or KIND/NAME [default: every group]
    group: Option<Query>,

    /// Only the groups of this Cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Only the groups that have a label, annotation or taint with this key
    #[arg(long, value_name = "KEY", value_parser = Query::key)]
    key: Option<LabelKey>,

    /// List only the groups that are out of sync or have a finding. The totals still count all
    #[arg(long)]
    problems: bool,

    /// Wait until every edit made so far has reached the Nodes
    #[arg(short, long)]
    wait: bool,

    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", requires = "wait")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connection: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    let started = Instant::now();
    let scope = Scope::new(&args.connection, args.cluster.as_deref()).await?;
    ensure!(
        scope.management.has_reports(),
        "no controller is running, or it can't report: the CRD of NodeLabelReport is not installed. Apply what \
         `capi-label-sync manifests` prints"
    );
    let mut judge = Judge::new(&scope, args.group.as_ref(), args.key.as_ref());
    let fleet = Fleet::read(&scope).await?;
    let mut summary = judge.objects(&fleet)?;
    if args.wait && !summary.is_settled() {
        let mut waiter = Waiter { scope: &scope, judge, summary, failure: None, progress: Progress::new() };
        let outcome =
            timeout(args.timeout.saturating_sub(started.elapsed()), waiter.until_synced(fleet)).await;
        drop(waiter.progress);
        match (outcome, waiter.failure) {
            (Ok(ended), _) => ended?,
            (Err(_), Some(failure)) => return Err(failure),
            (Err(_), None) if waiter.summary.is_settled() => {}
            (Err(_), None) => {
                output::remark(&format!("Timed out after {}.", humantime::format_duration(args.timeout)));
            }
        }
        summary = waiter.summary;
    }
    if args.problems {
        summary.keep_problems();
    }
    args.output.print(&summary)?;
    Ok(if summary.synced { Answer::Fine } else { Answer::No })
}

struct Waiter<'a> {
    scope: &'a Scope,
    judge: Judge<'a>,
    summary: Summary,
    /// Why the last read failed. An API server that restarts is worth waiting for.
    failure: Option<anyhow::Error>,
    progress: Progress,
}

impl Waiter<'_> {
    async fn until_synced(&mut self, mut fleet: Fleet) -> Result<()> {
        let mut objects_due = Instant::now() + OBJECTS_EVERY;
        let mut pause = REPORTS_EVERY;
        loop {
            match &self.failure {
                Some(failure) => self.progress.say(&format!("Trying again: {failure:#}")),
                None => self.progress.show(&self.summary),
            }
            // The objects may have changed since they were read, so good news is checked against them anew.
            let is_good_news = self.summary.is_settled() && self.failure.is_none();
            if !is_good_news {
                sleep(pause).await;
            }
            let began = Instant::now();
            if is_good_news || self.failure.is_some() || began >= objects_due {
                self.failure = Fleet::read(self.scope).await.map(|read| fleet = read).err();
                objects_due = Instant::now() + OBJECTS_EVERY.max(began.elapsed() * REST_FACTOR);
                if self.failure.is_none() {
                    self.summary = self.judge.objects(&fleet)?;
                    if self.summary.is_settled() {
                        return Ok(());
                    }
                }
            } else {
                self.failure = fleet.refresh_reports(self.scope).await.err();
                pause = REPORTS_EVERY.max(began.elapsed() * REST_FACTOR);
                self.summary = self.judge.reports(&fleet)?;
            }
            if self.failure.is_some() {
                pause = OBJECTS_EVERY;
            }
        }
    }
}
