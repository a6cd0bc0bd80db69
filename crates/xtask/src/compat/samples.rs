//! Keeps what a release stored, as the API server gives it back, for the tests of every later one.

use std::fs;

use anyhow::{Context, Result};
use capi_label_sync_e2e::Lab;
use capi_label_sync_e2e::tools::{self, Release};

pub async fn save(lab: &Lab, release: &Release) -> Result<()> {
    let relative = format!("crates/api/tests/released/{}", release.commit());
    let dir = tools::checkout().join(&relative);
    fs::create_dir_all(&dir)?;
    for plural in ["nodelabelpolicies", "nodelabelreports", "machines", "machinedeployments"] {
        let get = lab.kubectl(&["get", plural, "--all-namespaces", "--output=json"]);
        let mut list = get.await?.exits(0)?.json()?;
        let items = list["items"].as_array_mut().context("kubectl printed no list")?;
        // Core's status is long, and none of it is ours.
        if plural.starts_with("machine") {
            for item in items.iter_mut().filter_map(|item| item.as_object_mut()) {
                item.remove("status");
            }
        }
        fs::write(dir.join(format!("{plural}.json")), serde_json::to_string_pretty(items)? + "\n")?;
    }
    println!("Saved the samples in {relative}");
    Ok(())
}
