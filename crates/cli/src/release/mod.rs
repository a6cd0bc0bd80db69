//! `release`: takes back what the controller wrote, before it is uninstalled.
//!
//! It works in rounds. Each reads everything afresh and takes the one next step that `plan` gives for each
//! Machine, so a write that lost a race is simply planned again.

mod budgets;
mod cluster;
mod dry_run;
mod hints;
mod keys;
mod lease;
mod observer;
mod outcome;
mod policy;
mod round;
mod target;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_plan::{HeadStart, ReleaseMode};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use self::cluster::ClusterRelease;
use self::outcome::{ClusterOutcome, NO_REPORT_CRD, Outcome};
use self::round::{CLUSTERS_AT_ONCE, MAX_ROUNDS, Round};
use crate::answer::Answer;
use crate::cluster_args::ClusterArgs;
use crate::fleet::Scope;
use crate::output::OutputArgs;

const EXAMPLES: &str = "\
Examples:
  capi-label-sync release -A --dry-run
  kubectl -n capi-label-sync-system scale deployment capi-label-sync --replicas=0
  capi-label-sync release -A
  capi-label-sync release -n prod --cluster east --keep-labels
  capi-label-sync release --policy prod/gpu";

/// Take back the controller's labels, annotations and taints: all after stopping it, or a missing policy's
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Leave everything on the Machines and Nodes, and give up only the claims to it
    #[arg(long)]
    keep_labels: bool,

    /// Take back only the keys that are kept for this missing policy. The controller may go on running
    #[arg(long, value_name = "NAMESPACE/NAME", conflicts_with = "keep_labels", value_parser = policy::parse)]
    policy: Option<PolicyRef>,

    /// Only this Cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Write nothing, and say which keys the Nodes would lose or keep. The controller may go on running
    #[arg(long)]
    dry_run: bool,

    /// How long Cluster API gets to copy a Machine's change to its Node first
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    core_head_start: Duration,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connection: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    let mut scope = Scope::new(&args.connection, args.cluster.as_deref()).await?;
    let head_start = HeadStart::After(args.core_head_start);
    let mut notes = Vec::new();
    let clusters = if let Some(policy) = &args.policy {
        policy::widen(&mut scope, policy, &args.connection, &mut notes).await;
        policy::ensure_missing(&scope, policy).await?;
        if args.dry_run {
            policy::forecast(&scope, policy, &mut notes).await?
        } else {
            policy::release(&scope, policy, head_start, &mut notes).await?
        }
    } else {
        let mode = if args.keep_labels { ReleaseMode::KeepLabels } else { ReleaseMode::TakeBack };
        let round = Round::read(&scope, mode, head_start).await?;
        round.ensure_known(&scope)?;
        let catalog = budgets::read(&scope, round.reports.iter()).await?;
        if !args.keep_labels {
            notes.extend(budgets::check(&scope, &round, &catalog, args.dry_run)?);
        }
        if args.dry_run {
            forecast(&scope, &round, &mut notes).await?
        } else {
            let reports = round.reports.clone();
            let clusters = release(&scope, round).await?;
            // Afresh, since another installation may have written a status meanwhile.
            let catalog = budgets::read(&scope, reports.iter()).await.unwrap_or(catalog);
            notes.extend(budgets::free_places(&scope.management, &catalog, &clusters).await);
            clusters
        }
    };
    notes.extend((!scope.management.has_reports()).then(|| NO_REPORT_CRD.to_owned()));
    let Scope { namespace, cluster: only, .. } = scope;
    finish(args, &Outcome { namespace, only, dry_run: args.dry_run, clusters, notes })
}

async fn forecast(scope: &Scope, round: &Round<'_>, notes: &mut Vec<String>) -> Result<Vec<ClusterOutcome>> {
    let clusters = stream::iter(round.clusters(scope)?);
    notes.extend(lease::objections(scope, &round.telling_reports(scope)).await);
    let forecasts = clusters.map(|(namespace, name)| dry_run::forecast(round, namespace, name));
    Ok(forecasts.buffered(CLUSTERS_AT_ONCE).collect().await)
}

/// `first` is only for the Lease, which may take a while to run out.
async fn release(scope: &Scope, first: Round<'_>) -> Result<Vec<ClusterOutcome>> {
    lease::ensure_free(scope, &first.telling_reports(scope)).await?;
    let Round { mode, head_start, .. } = first;
    drop(first);

    let mut clusters = BTreeMap::new();
    for remaining in (0..MAX_ROUNDS).rev() {
        let round = Round::read(scope, mode, head_start).await?;
        for (namespace, name) in round.clusters(scope)? {
            clusters
                .entry((namespace.clone(), name.clone()))
                .or_insert_with(|| ClusterRelease::new(namespace, name));
        }
        let steps =
            stream::iter(clusters.values_mut()).map(|cluster| cluster.advance(&round, remaining == 0));
        let again: Vec<_> = steps.buffer_unordered(CLUSTERS_AT_ONCE).try_collect().await?;
        let Some(at) = again.into_iter().flatten().min() else { break };
        tokio::time::sleep(at.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
    }
    Ok(clusters.into_values().map(ClusterRelease::finish).collect())
}

fn finish(args: &Args, outcome: &Outcome) -> Result<Answer> {
    args.output.print(outcome)?;
    let unfinished = outcome.clusters.iter().filter(|cluster| !cluster.undone.is_empty()).count();
    ensure!(
        unfinished == 0 || !args.dry_run,
        "{unfinished} of {} Clusters would not be released in full, and what is blocked isn't counted. Mend the \
         cause first",
        outcome.clusters.len()
    );
    ensure!(
        unfinished == 0,
        "{unfinished} of {} Clusters not released in full. What is left keeps its record: mend the cause and \
         run release again{}",
        outcome.clusters.len(),
        if args.policy.is_none() { ", before you delete the CRDs" } else { "" }
    );
    Ok(Answer::Fine)
}
