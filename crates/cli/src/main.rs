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
mod input;
mod manifests;
mod output;
mod plugin;
mod release;
mod run;
mod status;
mod table;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    Release(release::Args),
    Manifests(manifests::Args),
    Diff(diff::Args),
    Hash(hash::Args),
    Completions(completions::Args),
}

// The work is waiting on servers, and a thread for each core of a large host would only cost memory.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let answer = match plugin::parse::<Cli>().command {
        Command::Run(args) => run::run(&args).await,
        Command::Release(args) => release::run(&args).await,
        Command::Status(args) => status::run(&args).await,
        Command::Explain(args) => explain::run(&args).await,
        Command::Manifests(args) => manifests::run(&args),
        Command::Diff(args) => diff::run(&args).await,
        Command::Hash(args) => hash::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    };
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
