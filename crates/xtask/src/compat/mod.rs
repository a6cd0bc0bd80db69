//! `cargo xtask compat`: whether this checkout keeps all that the last release promised.

mod crates;
mod fleet;
mod interface;
mod samples;
mod upgrade;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::tools::{self, Release};
use capi_label_sync_e2e::{CoreVersion, Lab};

const LAST_RELEASE: &str = "812be7e";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// The public items of the library crates
    Crates,
    /// An upgrade in the lab, with the commands, CRDs and metrics on both sides of it
    Upgrade,
}

#[derive(clap::Args)]
pub struct Args {
    /// The released commit
    #[arg(long, value_name = "COMMIT", default_value = LAST_RELEASE)]
    release: String,

    /// Run only this part [default: both]
    #[arg(long, value_name = "PART")]
    only: Option<Part>,

    /// Keep what the released controller stored, under crates/api/tests/released
    #[arg(long)]
    save_samples: bool,
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(
        !args.save_samples || args.only != Some(Part::Crates),
        "the samples come from the upgrade, which --only=crates leaves out"
    );
    let release = Release::at(&args.release)?;
    if args.only != Some(Part::Upgrade) {
        crates::check(&release)?;
    }
    if args.only != Some(Part::Crates) {
        tools::product()?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let lab = Lab::start("prod", CoreVersion::Current).await?;
            lab.with_logs(Box::pin(upgrade::check(&lab, &release, args.save_samples)).await)
        })?;
    }
    Ok(())
}
