//! The time and memory of a command that prints a long report.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

use super::meter::usage;

pub(super) struct Ended {
    pub code: Option<i32>,
    pub printed: String,
    pub seconds: f64,
    /// In MiB.
    pub peak: f64,
}

pub(super) fn measure_command(command: &mut Command) -> Result<Ended> {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut stdout = child.stdout.take().context("the command has no output")?;
    // The report is whole before any of it is printed, and a full pipe keeps the process there to be looked at.
    let mut first = [0];
    let used = stdout.read_exact(&mut first).map_err(anyhow::Error::from).and_then(|()| usage(child.id()));
    let printed = io::read_to_string(first.chain(stdout));
    let status = child.wait()?;
    Ok(Ended {
        code: status.code(),
        printed: printed?,
        seconds: started.elapsed().as_secs_f64(),
        peak: used?.peak,
    })
}
