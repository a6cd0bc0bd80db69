//! `hash FILE`.

use std::{fmt, path::PathBuf};

use anyhow::{Result, ensure};
use capi_label_sync_api::names::CORE_API_GROUP;
use capi_label_sync_judge::{Kind, Objects, template_hash};
use serde::Serialize;

use crate::{
    answer::Answer,
    input,
    output::{OutputArgs, Printable},
};

const EXAMPLES: &str = "\
Examples:
  capi-label-sync hash cluster.yaml
  kubectl get machinedeployments -A -o yaml | capi-label-sync hash -";

/// Print a hash of each MachineDeployment's template that moves only when Machines would be replaced
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// YAML or JSON manifests: a file, a directory, or - for standard input
    file: PathBuf,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hashes<'a> {
    machine_deployments: Vec<Hashed<'a>>,
}

#[derive(Serialize)]
struct Hashed<'a> {
    namespace: &'a str,
    name: &'a str,
    hash: String,
}

impl fmt::Display for Hashes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.machine_deployments.iter().try_for_each(|Hashed { namespace, name, hash }| {
            writeln!(f, "{hash}  {}/{}", Printable(namespace), Printable(name))
        })
    }
}

pub fn run(args: &Args) -> Result<Answer> {
    let objects = Objects::new(input::read([&args.file], &mut input::Room::default())?, &args.namespace);
    ensure!(
        objects.has(Kind::MachineDeployment),
        "no MachineDeployment of {CORE_API_GROUP} in {}: check the path, or the command that wrote it",
        input::name(&args.file)
    );
    let hashed = objects.of_kind(Kind::MachineDeployment).map(|object| {
        let hash = template_hash(object)?.to_string();
        Ok(Hashed { namespace: &object.id.namespace, name: &object.id.name, hash })
    });
    args.output.print(&Hashes { machine_deployments: hashed.collect::<Result<_>>()? })?;
    Ok(Answer::Fine)
}
