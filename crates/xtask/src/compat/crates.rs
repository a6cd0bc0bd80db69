//! The library crates' public items, judged by cargo-semver-checks.

use std::process::Command;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::tools::{self, Release};

const LIBRARIES: [&str; 5] = ["api", "template", "plan", "access", "controller"];

pub fn check(release: &Release) -> Result<()> {
    let mut check = Command::new(tools::semver_checks()?);
    check.current_dir(tools::checkout());
    // Before 1.0 a higher version number would excuse any break, and no release may have one.
    check.args(["semver-checks", "--release-type=minor", "--baseline-root"]).arg(release.source());
    check.args(LIBRARIES.map(|name| format!("--package=capi-label-sync-{name}")));
    ensure!(
        check.status()?.success(),
        "cargo-semver-checks failed against {}: see above. Put a released item back, and add the new one \
         beside it",
        release.commit()
    );
    println!("ok: {} library crates keep the public items of {}", LIBRARIES.len(), release.commit());
    Ok(())
}
