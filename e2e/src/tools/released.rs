//! An earlier release of the product, built from this repository's history, and the tool that compares APIs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::cache::{Cache, run};
use super::product::{cargo, checkout};

const SEMVER_CHECKS_VERSION: &str = "0.51.0";

pub struct Release {
    commit: String,
    dir: PathBuf,
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(checkout());
    git
}

impl Release {
    /// Unpacks and builds a commit, unless the cache has it.
    pub fn at(revision: &str) -> Result<Self> {
        let resolve = ["rev-parse", "--verify", "--quiet", "--short=7", "--end-of-options"];
        let commit = run(git().args(resolve).arg(format!("{revision}^{{commit}}"))).ok();
        let commit = commit.with_context(|| {
            format!("this clone has no commit {revision}. If it is shallow, run `git fetch --unshallow`")
        })?;
        let commit = commit.trim().to_owned();
        let dir = Cache::locate()?.entry(&format!("release-{commit}"), |dir| build(&commit, dir))?;
        Ok(Self { commit, dir })
    }

    /// Abbreviated.
    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// The root of its workspace.
    pub fn source(&self) -> PathBuf {
        self.dir.join("source")
    }

    pub fn product(&self) -> PathBuf {
        self.dir.join("capi-label-sync")
    }
}

fn build(commit: &str, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    let scratch = tempfile::tempdir_in(dir)?;
    let archive = scratch.path().join("source.tar");
    run(git().args(["archive", "--prefix=source/", "--output"]).arg(&archive).arg(commit))?;
    run(Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(dir))?;
    let build = ["build", "--locked", "--package=capi-label-sync", "--target-dir"];
    run(cargo().current_dir(dir.join("source")).args(build).arg(scratch.path()))?;
    Ok(fs::rename(scratch.path().join("debug/capi-label-sync"), dir.join("capi-label-sync"))?)
}

/// The pinned `cargo-semver-checks`.
pub fn semver_checks() -> Result<PathBuf> {
    let dir = Cache::locate()?.entry(&format!("cargo-semver-checks-{SEMVER_CHECKS_VERSION}"), |dir| {
        // Optimising it takes far longer than it saves.
        let install = ["install", "--locked", "--debug", "cargo-semver-checks", "--version"];
        let mut cargo = cargo();
        cargo.args(install).arg(SEMVER_CHECKS_VERSION).arg("--root").arg(dir);
        run(cargo.env("CARGO_PROFILE_DEV_DEBUG", "false")).map(drop)
    })?;
    Ok(dir.join("bin/cargo-semver-checks"))
}
