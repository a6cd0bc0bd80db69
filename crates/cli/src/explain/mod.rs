//! `explain`: where each label, annotation and taint of a group, Machine or Node comes from, how far it got, and what is in its way.

mod explanation;
mod extras;
mod findings;
mod history;
mod lookup;
mod policy;
mod survey;

use anyhow::Result;
use capi_label_sync_api::LabelKey;

use crate::answer::Answer;
use crate::cluster_args::ClusterArgs;
use crate::fleet::{Fleet, Query, Scope, Sort};
use crate::output::OutputArgs;

const EXAMPLES: &str = "\
Exits 0 whenever it has an explanation. To test whether labels have arrived, use status.

Examples:
  capi-label-sync explain gpu
  capi-label-sync explain gpu example.com/team --cluster prod
  capi-label-sync explain nlp/storage
  capi-label-sync explain node/worker-7 -o json";

/// Show where each label, annotation and taint comes from and how far it got, or why one is missing
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A group, Machine or Node, as NAME or KIND/NAME, or a policy as nlp/NAME
    name: Query,

    /// Only the label, annotation or taint with this key
    #[arg(value_parser = Query::key)]
    key: Option<LabelKey>,

    /// Look only in this Cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    connection: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    let scope = Scope::new(&args.connection, args.cluster.as_deref()).await?;
    let fleet = Fleet::read(&scope).await?;
    if args.name.sort == Some(Sort::Policy) {
        args.output.print(&policy::explain(&args.name, scope, &fleet, args.key.as_ref()).await?)?;
        return Ok(Answer::Fine);
    }
    let (topic, nodes) = lookup::find(&args.name, &scope, &fleet).await?;
    args.output.print(&survey::explain(&fleet, &topic, nodes.as_ref().as_ref(), args.key.as_ref()))?;
    Ok(Answer::Fine)
}
