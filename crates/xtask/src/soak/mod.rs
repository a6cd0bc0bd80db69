//! `cargo xtask soak`: rounds of random edits and faults against the lab, each followed by a check of the promises.

mod budget;
mod counts;
mod fleet;
mod history;
mod promises;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use capi_label_sync_e2e::{CoreVersion, Lab, tools};
use fastrand::Rng;

use self::counts::Counts;
use self::fleet::Fleet;

const STEPS_A_ROUND: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// How long to go on starting rounds
    #[arg(long, value_name = "N", default_value_t = 10)]
    minutes: u64,

    /// Repeats the steps of an earlier run, though not their timing [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// For the controller. Raise it where the machine is so busy that core lags by more
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    core_head_start: String,
}

pub fn run(args: &Args) -> Result<()> {
    tools::product()?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Seed {seed}. Starting the lab");
    tokio::runtime::Runtime::new()?.block_on(async {
        let lab = Lab::start("soak", CoreVersion::Current).await?;
        let mut counts = Counts::default();
        let outcome = Box::pin(soak(&lab, args, Rng::with_seed(seed), &mut counts)).await;
        counts.print();
        lab.with_logs(outcome.with_context(|| format!("with --seed {seed}")))
    })
}

async fn soak(lab: &Lab, args: &Args, mut random: Rng, counts: &mut Counts) -> Result<()> {
    let mut fleet = Box::pin(Fleet::start(lab, &args.core_head_start)).await?;
    let started = Instant::now();
    let mut round = 0;
    while started.elapsed().as_secs() < args.minutes.saturating_mul(60) {
        round += 1;
        let (mark, began) = (lab.mark(), Instant::now());
        for _ in 0..STEPS_A_ROUND {
            let step = Box::pin(fleet.step(&mut random)).await;
            counts.add(step.with_context(|| format!("in round {round}"))?, 1);
            tokio::time::sleep(Duration::from_millis(random.u64(..800))).await;
        }
        fleet.mend();
        budget::set_paused(lab, false).await?;
        let took = promises::check(&fleet, (&mark, began), counts).await;
        let took = took.with_context(|| format!("after round {round}"))?;
        counts.add("rounds", 1);
        println!("Round {round}: every Node was right {:.1} s after the faults ended", took.as_secs_f64());
    }
    println!("The seven promises and the budget's bound held for {} s", started.elapsed().as_secs());
    Ok(())
}
