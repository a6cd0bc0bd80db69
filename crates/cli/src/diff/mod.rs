//! `diff OLD NEW` and `diff NEW`.

mod apply;
mod judge;
mod kubelet;
mod live;
mod node_labels;
mod report;
mod settings;
mod text;
mod unjudged;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use self::{
    judge::Comparison,
    live::Live,
    report::{Report, Verdict},
};
use crate::{
    answer::Answer,
    cluster_args::ClusterArgs,
    input::{self, Kind, Object, Objects},
    output::OutputArgs,
};

const AFTER_HELP: &str = "\
Exit status:
  0  no Machine would be replaced
  1  Machines would be replaced or left outdated
  2  the input is bad, or has a change that can't be judged

Examples:
  capi-label-sync diff old.yaml new.yaml
  git show main:cluster.yaml | capi-label-sync diff - cluster.yaml
  helm template prod ./chart | capi-label-sync diff - -n prod -o json";

/// Tell whether an edit would replace Machines, why, and which labels Nodes would gain or lose
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "capi-label-sync diff [OPTIONS] [OLD] <NEW>")]
pub struct Args {
    /// OLD and NEW manifests in YAML or JSON, each a file, a directory, or - for standard input.
    /// NEW alone is compared with the cluster, as `kubectl apply` would merge it
    #[arg(value_name = "MANIFESTS", required = true)]
    manifests: Vec<PathBuf>,

    /// The namespace whose NodeLabelPolicies reach every other, as given to the controller
    #[arg(long, value_name = "NAMESPACE", default_value = "capi-label-sync-system")]
    global_policy_namespace: String,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    let report = match args.manifests.as_slice() {
        [new] => args.against_cluster(new).await?,
        [old, new] => args.between_files(old, new)?,
        _ => bail!("diff takes OLD and NEW, or NEW alone: to compare several files, give their directory"),
    };
    args.output.print(&report)?;
    match (report.verdict, report.unjudged.first()) {
        (Verdict::Rollout, _) => Ok(Answer::No),
        (_, Some(unjudged)) => bail!("can't judge {unjudged}"),
        _ => Ok(Answer::Fine),
    }
}

impl Args {
    fn between_files(&self, old_path: &Path, new_path: &Path) -> Result<Report> {
        ensure!(
            !(input::is_stdin(old_path) && input::is_stdin(new_path)),
            "only one of OLD and NEW can be standard input: give the other as a file, or as <(command)"
        );
        let old = input::read(old_path)?;
        let new = input::read(new_path)?;
        let namespace = match &self.cluster.namespace {
            Some(namespace) => namespace.clone(),
            None => implied_namespace(&old, &new)?,
        };
        let old = Objects::new(old, &namespace)?;
        let new = Objects::new(new, &namespace)?;
        let report = self.compare(&old, &new, None)?;
        require_deployment(&old, old_path, &report)?;
        require_deployment(&new, new_path, &report)?;
        Ok(report)
    }

    async fn against_cluster(&self, new_path: &Path) -> Result<Report> {
        let written = input::read(new_path)?;
        if !written.iter().any(|object| !matches!(object.kind, Kind::Template | Kind::Policy)) {
            return Err(input::no_deployment(new_path));
        }
        let client = self.cluster.connect().await?;
        let file = Objects::new(written, client.default_namespace())?;
        let all_namespaces = self.cluster.scope(&client).is_none();
        let (live, cluster) =
            Live::read(&client, file, all_namespaces, &self.global_policy_namespace).await?;
        let report = self.compare(&cluster, &live.applied_to(&cluster), Some(&live))?;
        require_deployment(&live.file, new_path, &report)?;
        Ok(report)
    }

    fn compare(&self, old: &Objects, new: &Objects, live: Option<&Live>) -> Result<Report> {
        let global_policy_namespace = &self.global_policy_namespace;
        Comparison { old, new, live, global_policy_namespace, now: Timestamp::now() }.report()
    }
}

/// A changed topology is the better thing to say of a file that has only a Cluster. The exit status is the same.
fn require_deployment(objects: &Objects, path: &Path, report: &Report) -> Result<()> {
    if objects.has(Kind::MachineDeployment) || report.verdict == Verdict::CannotJudge {
        return Ok(());
    }
    Err(input::no_deployment(path))
}

/// `kubectl get` writes a namespace and `helm template` often doesn't. Taking the two for different
/// groups would turn a rollout into one group removed and one added, which passes a gate.
fn implied_namespace(old: &[Object], new: &[Object]) -> Result<String> {
    let names_without = |objects: &[Object]| -> BTreeSet<String> {
        let without =
            objects.iter().filter(|it| it.kind == Kind::MachineDeployment && it.id.namespace.is_empty());
        without.map(|it| it.id.name.clone()).collect()
    };
    let in_old = names_without(old);
    let in_new = names_without(new);
    let mut namespaces = BTreeSet::new();
    for (objects, own, other) in [(old, &in_old, &in_new), (new, &in_new, &in_old)] {
        let namesakes = objects.iter().filter(|it| {
            it.kind == Kind::MachineDeployment && other.contains(&it.id.name) && !own.contains(&it.id.name)
        });
        namespaces.extend(namesakes.map(|it| it.id.namespace.as_str()));
    }
    match Vec::from_iter(namespaces).as_slice() {
        [] => Ok("default".to_owned()),
        [only] => Ok((*only).to_owned()),
        several => bail!(
            "some MachineDeployments name no namespace, and have namesakes in {}: say which with -n",
            several.join(" and ")
        ),
    }
}
