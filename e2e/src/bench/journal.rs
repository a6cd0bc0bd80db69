//! A run's progress and its files.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::options::{Options, USUAL_SIZES};
use super::results::Results;
use super::series::{Operation, Series};
use super::{chart, tables};
use crate::tools;

/// The results so far, kept on disk so that an interrupted run loses little.
pub(super) struct Journal {
    pub results: Results,
    pub stem: PathBuf,
    started: Instant,
}

impl Journal {
    pub(super) fn open(options: &Options) -> Result<Self> {
        let read = |path: &PathBuf| anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        let earlier = options.onto.as_ref().map(|path| {
            read(path).with_context(|| format!("--onto {}: give a run's JSON file", path.display()))
        });
        let directory = tools::checkout().canonicalize()?.join("target/bench");
        fs::create_dir_all(&directory)?;
        let stem = directory.join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string());
        Ok(Self { results: earlier.transpose()?.unwrap_or_default(), stem, started: Instant::now() })
    }

    pub(super) fn say(&self, progress: impl std::fmt::Display) {
        eprintln!("[{:4} s] {progress}", self.started.elapsed().as_secs());
    }

    pub(super) fn record(&mut self, add: impl FnOnce(&mut Results)) -> Result<()> {
        add(&mut self.results);
        self.save()
    }

    pub(super) fn save(&self) -> Result<()> {
        fs::write(self.stem.with_extension("json"), serde_json::to_vec_pretty(&self.results)?)?;
        fs::write(self.stem.with_extension("md"), tables::markdown(&self.results))?;
        Ok(fs::write(self.stem.with_extension("svg"), chart::svg(&self.results))?)
    }

    /// A partial run must not spoil the chart in the docs, unless that is asked for.
    pub(super) fn publish_chart(&self, options: &Options) -> Result<()> {
        let has = |size, series| self.results.median(size, series, Operation::Remove).is_some();
        let is_whole = USUAL_SIZES.iter().all(|size| Series::USUAL.iter().all(|&it| has(size.nodes, it)));
        ensure!(!options.chart || !self.results.times.is_empty(), "--chart: there are no times to draw");
        if options.chart || (is_whole && !options.quick) {
            fs::copy(self.stem.with_extension("svg"), tools::checkout().join("docs/performance.svg"))?;
            self.say("Drew docs/performance.svg");
        } else {
            self.say("Left docs/performance.svg alone: it needs a whole run, or --chart");
        }
        Ok(())
    }
}
