//! What the budget scenarios count: Nodes that changed, and pods that are left.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{ApiServer, Group, Node, consistently, eventually};

use crate::manifests::text;
use crate::preview::trial::list;

/// Core doesn't copy this key.
pub const CSI: &str = "example.com/csi";
/// An interval or a delay that outlasts any scenario.
pub const FOREVER: u32 = 3600;
/// Several intervals of 1 s, and longer than core's head start.
const A_WHILE: Duration = Duration::from_secs(4);

/// The Nodes on which a label has ever gone or got another value.
pub async fn changed(group: &Group, key: &str) -> Result<Vec<Node>> {
    let mut changed = Vec::new();
    for node in group.nodes().await? {
        let history = node.caught_up().await?;
        if history.values(|state| state.label(key)).into_iter().skip_while(Option::is_none).count() > 1 {
            changed.push(node);
        }
    }
    Ok(changed)
}

async fn have_changed(groups: &[(&Group, usize)], key: &str) -> Result<()> {
    for (group, expected) in groups {
        let count = changed(group, key).await?.len();
        ensure!(count == *expected, "{key} has changed on {count} Nodes of {}, not {expected}", group.name());
    }
    Ok(())
}

/// The change reaches this many Nodes of each group, and goes no further.
pub async fn stops_at(groups: &[(&Group, usize)], key: &str) -> Result<()> {
    eventually("the change has come so far", async || have_changed(groups, key).await).await?;
    consistently(A_WHILE, "it goes no further", async || have_changed(groups, key).await).await
}

/// The pods' UIDs, once there are this many and each has its Node.
pub async fn until_pods(server: &ApiServer, count: usize) -> Result<BTreeSet<String>> {
    eventually(&format!("there are {count} pods"), async || {
        let pods = list(server, "pods").await?;
        ensure!(pods.len() == count, "there are {}", pods.len());
        ensure!(pods.iter().all(|pod| pod["spec"]["nodeName"].is_string()), "one is not scheduled");
        Ok(pods.iter().map(|pod| text(pod, "/metadata/uid").to_owned()).collect())
    })
    .await
}
