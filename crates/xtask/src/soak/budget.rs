//! The budget that is over the whole soak, and its bound on Nodes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Group, Kind, Lab, NodeHistory};
use serde_json::json;

use super::history::{AWAITED, Given};

const NAME: &str = "brake";
const MAX_NODES: usize = 3;
const INTERVAL: Duration = Duration::from_secs(3);
/// The lab's watch dates each change, and may be this much later for one than for the next.
const WATCH_LAG: Duration = Duration::from_millis(500);
/// After a Node has its first keys, core may still correct what it copied from an older Machine.
const FIRST_SYNC: Duration = Duration::from_secs(3);

pub async fn create(lab: &Lab) -> Result<()> {
    let spec = json!({"maxNodes": MAX_NODES, "intervalSeconds": INTERVAL.as_secs(), "maxClusters": 1});
    lab.create(Kind::BUDGET, NAME, json!({"spec": spec})).await.map(drop)
}

/// As by `kubectl replace --force`, which loses its status.
pub async fn replace(lab: &Lab, gap: Duration) -> Result<()> {
    lab.object(Kind::BUDGET, NAME).delete().await?;
    tokio::time::sleep(gap).await;
    create(lab).await
}

pub async fn set_paused(lab: &Lab, paused: bool) -> Result<()> {
    lab.object(Kind::BUDGET, NAME).set_spec(json!({"paused": paused})).await
}

/// When a Node in service lost one of the edited keys, or got another value of one.
fn disruptions(history: &NodeHistory, given: &Given) -> Vec<Instant> {
    let Some(first_synced) = history.states.iter().find(|state| state.taint(AWAITED).is_some()) else {
        return Vec::new();
    };
    let disrupted = history.states.windows(2).filter(|pair| {
        given.keys().any(|key| pair[0].label(key).is_some() && pair[0].label(key) != pair[1].label(key))
    });
    disrupted.map(|pair| pair[1].seen).filter(|seen| *seen > first_synced.seen + FIRST_SYNC).collect()
}

/// Returns how many changes since `since` it has counted. The groups are of one Cluster.
pub async fn check_bound(groups: &[(&Group, &Given)], since: Instant) -> Result<usize> {
    let mut changes = Vec::new();
    for (group, given) in groups {
        for node in group.nodes().await? {
            let times = disruptions(&node.caught_up().await?, given);
            changes.extend(times.into_iter().map(|time| (time, node.name().to_owned())));
        }
    }
    for (start, _) in &changes {
        let within =
            changes.iter().filter(|(time, _)| time >= start && *time + WATCH_LAG < *start + INTERVAL);
        let nodes: BTreeSet<_> = within.map(|(_, node)| node).collect();
        ensure!(
            nodes.len() <= MAX_NODES,
            "{nodes:?} all changed within {INTERVAL:?}, {:?} ago",
            start.elapsed()
        );
    }
    Ok(changes.iter().filter(|(time, _)| *time >= since).count())
}
