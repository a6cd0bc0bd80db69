//! What earlier releases stored, on an API server with this release's CRDs.

use std::fs;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Kind, Lab, Scenario, scenario, tools};
use serde_json::{Value, json};

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(stored_policies_and_reports_pass_validation_and_lose_no_field).without_core()]
}

/// kubectl refuses a field that the CRD doesn't have, where the server alone would drop it in silence.
async fn stored_policies_and_reports_pass_validation_and_lose_no_field(lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let mut restored = 0;
    for release in fs::read_dir(tools::checkout().join("crates/api/tests/released"))? {
        let release = release?.path();
        for (kind, file) in
            [(Kind::POLICY, "nodelabelpolicies.json"), (Kind::REPORT, "nodelabelreports.json")]
        {
            for mut stored in serde_json::from_slice::<Vec<Value>>(&fs::read(release.join(file))?)? {
                restored += 1;
                let name = format!("sample-{restored}");
                stored["metadata"] = json!({"name": name});
                let send = async |args: &[&str]| {
                    let kubectl =
                        lab.kubectl(&[args, &["--validate=strict", "--output=json", "-f=-"]].concat());
                    kubectl.stdin(stored.to_string()).await?.exits(0)?.json()
                };
                let mut now = send(&["create"]).await.with_context(|| release.display().to_string())?;
                if kind == Kind::POLICY {
                    now = send(&["apply", "--server-side", "--subresource=status"]).await?;
                }
                ensure!(now["status"] == stored["status"], "the status of {stored} became {now}");
            }
        }
    }
    ensure!(restored > 0, "there are no samples");
    Ok(())
}
