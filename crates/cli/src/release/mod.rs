//! `release`: takes back what the controller wrote, before it is uninstalled.
//!
//! It works in rounds. Each reads everything afresh and takes the one next step that `plan` gives for each
//! Machine, so a write that lost a race is simply planned again.

mod cluster;
mod lease;
mod observer;
mod outcome;
mod policy;
mod round;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_api::Namespace;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_plan::{HeadStart, ReleaseMode};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use self::cluster::ClusterRelease;
use self::outcome::{NO_REPORT_CRD, Outcome};
use self::round::{MAX_ROUNDS, Round};
use crate::answer::Answer;
use crate::cluster_args::ClusterArgs;
use crate::output::OutputArgs;

const CLUSTERS_AT_ONCE: usize = 8;

const EXAMPLES: &str = "\
Examples:
  kubectl -n capi-label-sync-system scale deployment capi-label-sync --replicas=0
  capi-label-sync release -A
  capi-label-sync release -n prod --keep-labels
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

    /// How long Cluster API gets to copy a Machine's change to its Node first
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    core_head_start: Duration,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    if let Some(policy) = &args.policy {
        let outcome = policy::release(policy, &args.cluster, HeadStart::After(args.core_head_start)).await?;
        return finish(args, &outcome);
    }
    let management = args.cluster.management().await?;
    let namespace = args.cluster.scope(&management.client()).map(Namespace::from);
    let mode = if args.keep_labels { ReleaseMode::KeepLabels } else { ReleaseMode::TakeBack };
    let read = || Round::read(&management, mode, HeadStart::After(args.core_head_start), namespace.as_ref());
    lease::ensure_free(&management, namespace.as_ref(), &read().await?.reports).await?;

    let mut clusters = BTreeMap::new();
    for remaining in (0..MAX_ROUNDS).rev() {
        let round = read().await?;
        for (namespace, name) in round.served_clusters() {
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

    let clusters = clusters.into_values().map(ClusterRelease::finish).collect();
    let notes = Vec::from_iter((!management.has_reports()).then(|| NO_REPORT_CRD.to_owned()));
    finish(args, &Outcome { namespace, clusters, notes })
}

fn finish(args: &Args, outcome: &Outcome) -> Result<Answer> {
    args.output.print(outcome)?;
    let unfinished = outcome.clusters.iter().filter(|cluster| !cluster.undone.is_empty()).count();
    ensure!(
        unfinished == 0,
        "{unfinished} of {} Clusters not released in full. What is left keeps its record: mend the cause and \
         run release again{}",
        outcome.clusters.len(),
        if args.policy.is_none() { ", before you delete the CRDs" } else { "" }
    );
    Ok(Answer::Fine)
}
