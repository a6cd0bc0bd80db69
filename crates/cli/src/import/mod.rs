//! `import`: prints policies that take over what people put on Nodes by hand. It writes nothing.

mod comments;
mod manifest;
mod reading;
mod text;

use anyhow::{Result, ensure};
use capi_label_sync_api::KeyPattern;
use capi_label_sync_plan::adoption::{Adoption, Options, Outcome};
use jiff::Timestamp;

use self::reading::Reading;
use crate::answer::Answer;
use crate::cluster_args::ClusterArgs;
use crate::fleet::{Query, Scope};
use crate::manifests::SYSTEM_NAMESPACE;
use crate::output::{self, counted};

const EXAMPLES: &str = "\
It writes nothing, and needs no CRD and no controller. Applying what it prints changes no Node. Comments say what
was left out, and why. Exits 2 if a Cluster, a group or a Node can't be read.

Examples:
  capi-label-sync import -A > imported.yaml
  capi-label-sync import gpu --cluster prod --also 'example.com/*'";

/// Print policies that take over what people put on a group's Nodes by hand
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A group's name or nodegroup name, or KIND/NAME [default: every group]
    group: Option<Query>,

    /// Only the groups of this Cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,

    /// Take these keys for set by hand, whoever seems to have written them: KEY, DOMAIN/* or *.DOMAIN/*
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    also: Vec<KeyPattern>,

    /// The namespace whose NodeLabelPolicies reach every other, until a controller has reported its own
    #[arg(long, value_name = "NAMESPACE", default_value = SYSTEM_NAMESPACE)]
    global_policy_namespace: String,

    #[command(flatten)]
    connection: ClusterArgs,
}

pub async fn run(args: &Args) -> Result<Answer> {
    let scope = Scope::new(&args.connection, args.cluster.as_deref()).await?;
    let options = Options {
        also: args.also.clone(),
        global_policy_namespace: args.global_policy_namespace.as_str().into(),
        all_namespaces: scope.namespace.is_none(),
        now: Timestamp::now(),
    };
    let reading = Reading::new(&scope, args.group.as_ref(), &options).await?;
    output::text(&document(&reading)?)?;
    output::remark(&summary(&reading, &scope));

    let unread = unread(&reading);
    ensure!(
        unread.is_empty(),
        "some of the fleet can't be read, so the output may lack policies. Mend this and import again:\n  {}",
        unread.join("\n  ")
    );
    Ok(Answer::Fine)
}

fn document(reading: &Reading) -> Result<String> {
    let mut document = comments::preamble(reading);
    for adoption in &reading.adoptions {
        if !document.is_empty() {
            document.push('\n');
        }
        let policy = match adoption.survey.as_ref().map(|survey| &survey.outcome) {
            Ok(Outcome::Policy(policy)) => Some(manifest::yaml(&adoption.namespace, policy)?),
            _ => None,
        };
        // Comments alone would make an empty document, which not every tool takes.
        document.extend(policy.is_some().then_some("---\n"));
        document += &comments::of_group(adoption);
        document.extend(policy);
    }
    Ok(document)
}

/// For the terminal, while the policies go to a file.
fn summary(reading: &Reading, scope: &Scope) -> String {
    if reading.adoptions.is_empty() {
        let way_out = if scope.namespace.is_some() { " Check -n and --context, or use -A." } else { "" };
        return format!("No group was found in {scope}.{way_out}");
    }
    let surveys: Vec<_> = reading.adoptions.iter().filter_map(|it| it.survey.as_ref().ok()).collect();
    let groups_with = |is: fn(&Outcome) -> bool| surveys.iter().filter(|it| is(&it.outcome)).count();
    let policies = groups_with(|outcome| matches!(outcome, Outcome::Policy(_)));
    let unselectable = groups_with(|outcome| matches!(outcome, Outcome::NoPolicy(..)));
    let left_out = surveys.iter().map(|survey| survey.left_out.len()).sum();
    let without_node = surveys.iter().map(|survey| survey.without_node.len()).sum();

    let mut sentences = vec![format!(
        "Read {} in {} of {}, and printed {}.",
        counted(surveys.iter().map(|survey| survey.nodes).sum(), "Node"),
        surveys.len(),
        counted(reading.adoptions.len(), "group"),
        if policies == 1 { "1 policy".to_owned() } else { format!("{policies} policies") },
    )];
    let commented = [
        (unselectable, "group", "that no policy can select alone"),
        (left_out, "key", "left out"),
        (without_node, "Machine", "with no Node"),
    ];
    let commented = commented.into_iter().filter(|(count, ..)| *count > 0);
    let commented: Vec<_> =
        commented.map(|(count, noun, rest)| format!("{} {rest}", counted(count, noun))).collect();
    if !commented.is_empty() {
        sentences.push(format!("See the comments for {}.", commented.join(", ")));
    }
    sentences.join(" ")
}

/// Each cause once, though a Cluster that is down is the cause for all its groups.
fn unread(reading: &Reading) -> Vec<String> {
    let of_group = |adoption: &Adoption| {
        let first = adoption.survey.as_ref().err()?.first()?;
        let line = format!("Cluster {}/{}: {first}", adoption.namespace, adoption.cluster);
        Some(text::on_one_line(&line))
    };
    let mut lines: Vec<_> =
        reading.unread.iter().cloned().chain(reading.adoptions.iter().filter_map(of_group)).collect();
    lines.dedup();
    lines
}
