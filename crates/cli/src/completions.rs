//! `completions SHELL`.

use anyhow::Result;
use clap_complete::Shell;

use crate::answer::Answer;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  source <(capi-label-sync completions bash)
  capi-label-sync completions fish > ~/.config/fish/completions/capi-label-sync.fish";

/// Print a script that completes commands and flags in your shell
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Result<Answer> {
    let name = command.get_name().to_owned();
    // clap_complete panics when a write fails, so it doesn't get to see the pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    output::text(&String::from_utf8(script)?)?;
    Ok(Answer::Fine)
}
