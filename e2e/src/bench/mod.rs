//! The benchmark: the controller beside core and the API servers' floor. `docs/performance.md` has its figures.
//!
//! ```text
//! fleet (with core), direct (without) ──► meter, watch ──► results ──► tables, targets, chart
//! ```

mod chart;
mod direct;
mod fleet;
mod floor;
mod meter;
mod options;
mod results;
mod series;
mod setting;
mod tables;
mod targets;
mod watch;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
pub use options::Options;

use self::options::{Part, USUAL_SIZES};
use self::results::Results;
use self::series::{Operation, Series};
use self::setting::Setting;
use crate::tools;

/// Requests under way at once, for the floor and for set-up.
const AT_A_TIME: usize = 16;

/// Measures what `options` asks for, and prints the tables. A part that fails doesn't stop the others.
pub async fn run(options: &Options) -> Result<()> {
    let mut journal = Journal::open(options)?;
    let mut outcomes = Vec::new();
    if !options.no_run {
        journal.results.runs.push(Setting::of_this_run()?);
        if [Part::Times, Part::Neighbour, Part::Steady].into_iter().any(|part| options.has(part)) {
            outcomes.push(Box::pin(fleet::run(options, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Large) {
            outcomes.push(Box::pin(direct::large(options.large, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Clusters) {
            let clusters = direct::clusters(options.clusters, &mut journal);
            outcomes.push(Box::pin(clusters).await.inspect_err(complain));
        }
    }
    journal.save()?;
    print!("{}", tables::markdown(&journal.results));
    journal.say(format!("Wrote {}.{{json,md,svg}}", journal.stem.display()));
    journal.publish_chart()?;
    ensure!(outcomes.iter().all(Result::is_ok), "a part of the benchmark failed, as told above the tables");
    Ok(())
}

fn complain(error: &anyhow::Error) {
    eprintln!("This part failed: {error:#}");
}

/// The results so far, kept on disk so that an interrupted run loses little.
struct Journal {
    results: Results,
    stem: PathBuf,
    started: Instant,
}

impl Journal {
    fn open(options: &Options) -> Result<Self> {
        let read = |path: &PathBuf| anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        let earlier = options.onto.as_ref().map(|path| {
            read(path).with_context(|| format!("--onto {}: give a run's JSON file", path.display()))
        });
        let directory = tools::checkout().canonicalize()?.join("target/bench");
        fs::create_dir_all(&directory)?;
        let stem = directory.join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string());
        Ok(Self { results: earlier.transpose()?.unwrap_or_default(), stem, started: Instant::now() })
    }

    fn say(&self, progress: impl std::fmt::Display) {
        eprintln!("[{:4} s] {progress}", self.started.elapsed().as_secs());
    }

    fn record(&mut self, add: impl FnOnce(&mut Results)) -> Result<()> {
        add(&mut self.results);
        self.save()
    }

    fn save(&self) -> Result<()> {
        fs::write(self.stem.with_extension("json"), serde_json::to_vec_pretty(&self.results)?)?;
        fs::write(self.stem.with_extension("md"), tables::markdown(&self.results))?;
        Ok(fs::write(self.stem.with_extension("svg"), chart::svg(&self.results))?)
    }

    /// A partial run must not spoil the chart in the docs.
    fn publish_chart(&self) -> Result<()> {
        let has = |size, series| self.results.median(size, series, Operation::Remove).is_some();
        if USUAL_SIZES.iter().all(|size| Series::USUAL.iter().all(|&series| has(size.nodes, series))) {
            fs::copy(self.stem.with_extension("svg"), tools::checkout().join("docs/performance.svg"))?;
            self.say("Drew docs/performance.svg");
        } else {
            self.say("Left docs/performance.svg alone: it needs every series at the usual sizes");
        }
        Ok(())
    }
}

async fn for_each<T>(items: impl IntoIterator<Item = T>, act: impl AsyncFn(T) -> Result<()>) -> Result<()> {
    stream::iter(items).map(|item| act(item)).buffer_unordered(AT_A_TIME).try_collect().await
}
