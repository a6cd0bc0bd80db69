//! `cargo xtask bench`.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use capi_label_sync_e2e::bench::{self, Options};
use capi_label_sync_e2e::tools;
use serde_json::Value;

const PRODUCT: &str = "CAPI_LABEL_SYNC_BIN";

pub fn run(options: &Options) -> Result<()> {
    if options.no_run || env::var_os(PRODUCT).is_some_and(|path| !path.is_empty()) {
        return tokio::runtime::Runtime::new()?.block_on(bench::run(options));
    }
    // The benchmark shares the cores with what it measures, so it hands over to an optimised build of itself.
    let build = ["build", "--release", "--workspace", "--bin=capi-label-sync", "--bin=xtask"];
    let messages = tools::run(tools::cargo().args(build).arg("--message-format=json-render-diagnostics"))?;
    let program = |name: &str| {
        let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut programs = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from));
        programs.find(|path| path.ends_with(name)).with_context(|| format!("cargo built no {name}"))
    };
    let mut optimised = Command::new(program("xtask")?);
    optimised.args(env::args_os().skip(1)).env(PRODUCT, program("capi-label-sync")?);
    Err(optimised.exec()).context("starting the optimised benchmark")
}
