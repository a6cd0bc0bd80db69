//! The benchmark: the controller beside core and the API servers' floor. `docs/performance.md` has its figures.
//!
//! ```text
//! fleet (with core), direct, idle, groups (without) ──► meter, watch ──► results ──► tables, targets, chart
//! ```

mod bare;
mod chart;
mod command;
mod diff;
mod direct;
mod fleet;
mod floor;
mod groups;
mod idle;
mod journal;
mod meter;
mod numbers;
mod options;
mod paced;
mod parallel;
mod preview;
mod results;
mod series;
mod setting;
mod tables;
mod targets;
mod watch;

use anyhow::{Result, ensure};
pub use options::Options;

use self::journal::Journal;
use self::options::Part;
use self::setting::Setting;

/// Measures what `options` asks for, and prints the tables. A part that fails doesn't stop the others.
pub async fn run(options: &Options) -> Result<()> {
    let mut journal = Journal::open(options)?;
    let mut outcomes = Vec::new();
    if !options.no_run {
        journal.results.runs.push(Setting::of_this_run(options.baseline.as_deref())?);
        if [Part::Times, Part::Neighbour, Part::Steady].into_iter().any(|part| options.has(part)) {
            outcomes.push(Box::pin(fleet::run(options, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Idle) {
            outcomes
                .push(Box::pin(idle::run(options.idle_seconds, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Groups) {
            outcomes.push(Box::pin(groups::run(options, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Large) {
            outcomes.push(Box::pin(direct::large(options.large, &mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Clusters) {
            let clusters = direct::clusters(options.clusters, &mut journal);
            outcomes.push(Box::pin(clusters).await.inspect_err(complain));
        }
        if options.has(Part::Paced) {
            outcomes.push(Box::pin(paced::run(&mut journal)).await.inspect_err(complain));
        }
        if options.has(Part::Diff) {
            outcomes.push(diff::run(&mut journal).inspect_err(complain));
        }
        if options.has(Part::Preview) {
            outcomes.push(Box::pin(preview::run(&mut journal)).await.inspect_err(complain));
        }
    }
    journal.save()?;
    print!("{}", tables::markdown(&journal.results));
    journal.say(format!("Wrote {}.{{json,md,svg}}", journal.stem.display()));
    journal.publish_chart(options)?;
    ensure!(outcomes.iter().all(Result::is_ok), "a part of the benchmark failed, as told above the tables");
    Ok(())
}

fn complain(error: &anyhow::Error) {
    eprintln!("This part failed: {error:#}");
}
