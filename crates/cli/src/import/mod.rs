//! `import`.

use anyhow::{Result, bail};

use crate::answer::Answer;

/// Print policies that take over what people put on a group's Nodes by hand
#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_: &Args) -> Result<Answer> {
    bail!("import is not built yet")
}
