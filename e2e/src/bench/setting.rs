//! The machine and the versions that a run measured.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::tools::{self, CoreVersion, Program};

#[derive(Serialize, Deserialize)]
pub(super) struct Setting {
    pub started: String,
    pub machine: String,
    /// Over the minute before the run.
    pub load: String,
    pub versions: Vec<String>,
    pub optimised: bool,
}

/// The value of a `name: value` line in a file under `/proc`.
pub(super) fn proc_field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {path}, which needs Linux"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let field = fields.find(|(key, _)| key.trim() == name);
    Ok(field.with_context(|| format!("{path} has no {name}"))?.1.trim().into())
}

pub(super) fn proc_mebibytes(path: &str, name: &str) -> Result<f64> {
    Ok(proc_field(path, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn version(program: &Path) -> Result<String> {
    let printed = tools::run(Command::new(program).arg("--version"))?;
    Ok(printed.lines().next().unwrap_or_default().replace(" Version:", ""))
}

impl Setting {
    pub fn of_this_run(baseline: Option<&Path>) -> Result<Self> {
        let cores = std::thread::available_parallelism()?;
        let model =
            proc_field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into());
        let memory = proc_mebibytes("/proc/meminfo", "MemTotal")? / 1024.0;
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        let mut versions = vec![
            version(&tools::product()?)?,
            format!("Cluster API {}", CoreVersion::Current.tag()),
            version(&Program::ApiServer.path()?)?,
            version(&Program::Etcd.path()?)?,
        ];
        if let Some(baseline) = baseline {
            versions.push(format!("baseline {}", version(baseline).context("--baseline")?));
        }
        Ok(Self {
            started: jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC").to_string(),
            machine: format!("{cores} cores of {model}, {memory:.0} GiB, Linux {}", kernel.trim()),
            load: fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default().into(),
            versions,
            optimised: !cfg!(debug_assertions),
        })
    }
}
