//! `cargo xtask test`.

use std::process::ExitCode;

use anyhow::Result;
use capi_label_sync_e2e::tools::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// More arguments for the test binaries, such as `--test-threads=4` or `--skip=older_core`
    #[arg(last = true)]
    harness: Vec<String>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut passed = true;
    for targets in ["--no-fail-fast", "--test=scenarios"] {
        let mut test = cargo();
        test.args(["test", "--workspace", targets, "--"]).args(&args.filter).args(&args.harness);
        passed &= test.status()?.success();
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
