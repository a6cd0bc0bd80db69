//! Label a Cluster API group and its Machines and Nodes follow, with no rollout.
//!
//! Each subcommand is a module with an `Args` and a `run` that returns an [`Answer`]. An error that
//! reaches `main` means that the job couldn't be done: its cause goes to stderr and the exit status is 2.

mod answer;
mod cluster_args;
mod completions;
mod diff;
mod explain;
mod fleet;
mod hash;
mod import;
mod input;
mod manifests;
mod markdown;
mod output;
mod plugin;
mod preview;
mod release;
mod run;
mod status;
mod table;

use std::{io, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

use crate::answer::Answer;

const AFTER_HELP: &str = "\
Exit status:
  0  fine
  1  the answer is no
  2  couldn't do the job; the cause is on stderr

Each command's --help has examples.";

/// Label a Cluster API group and its Machines and Nodes follow, with no rollout
#[derive(Debug, Parser)]
#[command(name = "capi-label-sync", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Status(status::Args),
    Explain(explain::Args),
    Import(import::Args),
    Release(release::Args),
    Manifests(manifests::Args),
    Diff(diff::Args),
    Preview(preview::Args),
    Hash(hash::Args),
    Completions(completions::Args),
}

impl Command {
    fn runtime(&self) -> io::Result<Runtime> {
        if matches!(self, Self::Diff(_) | Self::Hash(_)) {
            // Each thread reserves 64 MiB of address space, which counts under a memory cap.
            return Builder::new_current_thread().enable_all().build();
        }
        // The work is waiting on servers, and a thread for each core of a large host would only cost memory.
        Builder::new_multi_thread().worker_threads(2).enable_all().build()
    }

    async fn run(self) -> Result<Answer> {
        match self {
            Self::Run(args) => run::run(&args).await,
            Self::Import(args) => import::run(&args).await,
            Self::Release(args) => release::run(&args).await,
            Self::Status(args) => status::run(&args).await,
            Self::Explain(args) => explain::run(&args).await,
            Self::Manifests(args) => manifests::run(&args),
            Self::Diff(args) => diff::run(&args).await,
            Self::Preview(args) => preview::run(&args).await,
            Self::Hash(args) => hash::run(&args),
            Self::Completions(args) => completions::run(&args, Cli::command()),
        }
    }
}

fn main() -> ExitCode {
    let command = plugin::parse::<Cli>().command;
    let answer = command.runtime().context("can't start").and_then(|runtime| runtime.block_on(command.run()));
    match answer {
        Ok(Answer::Fine) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            output::error(&error);
            ExitCode::from(2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_in_its_help() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let name = command.get_name();
            assert!(help.contains(&format!("capi-label-sync {name}")), "{name} has no example");
        }
    }
}
