//! The promises, judged from Node histories, UIDs and the audit log.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Mark, NodeState, eventually};

use super::budget;
use super::counts::Counts;
use super::fleet::{DRIFTING, Fleet, Tracked};
use super::history::{self, AWAITED, DENIED, STEADY};

const WRITABLE: [&str; 6] =
    ["machines", "nodes", "nodelabelbudgets", "nodelabelreports", "nodelabelpolicies", "events"];

/// `status` exits 0 exactly when the group doesn't ask for the denied key, and names that key otherwise.
async fn tells_the_truth(fleet: &Fleet<'_>, tracked: &Tracked) -> Result<()> {
    let is_denied = !tracked.group.get().await?["metadata"]["labels"][DENIED].is_null();
    eventually("status gives its verdict", async || {
        let status = fleet.lab.cli(&["status", tracked.group.name()]).await?;
        assert!(!is_denied || status.code != Some(0), "a key is denied, and yet: {status}");
        if is_denied { status.says(DENIED) } else { status.exits(0) }.map(drop)
    })
    .await
}

/// The round began at `mark`. Returns how long the Nodes took to be right.
pub async fn check(
    fleet: &Fleet<'_>,
    (mark, began): (&Mark, Instant),
    counts: &mut Counts,
) -> Result<Duration> {
    let started = Instant::now();
    for tracked in &fleet.groups {
        let is_right = |node: &NodeState| {
            let has_last = |(key, given): (&&str, &Vec<Option<String>>)| {
                given.last().is_some_and(|last| node.label(key) == last.as_deref())
            };
            tracked.given.iter().all(has_last)
                && [node.label(DRIFTING), node.label(AWAITED)] == [Some(STEADY); 2]
        };
        let all_are_right = tracked.group.nodes_eventually("has the last of each value", is_right).await;
        all_are_right
            .with_context(|| format!("one bad thing stays one: the values were {:?}", tracked.given))?;
    }
    let took = started.elapsed();
    for tracked in &fleet.groups {
        tells_the_truth(fleet, tracked).await.context("no false all-clear")?;
    }
    fleet.lab.until_quiet().await.context("no fight")?;
    for tracked in &fleet.groups {
        tracked.group.assert_no_rollout().await.context("no rollout")?;
        counts.add("checks of a Node's whole history", history::check(&tracked.group, &tracked.given).await?);
    }
    let groups: Vec<_> = fleet.groups.iter().map(|tracked| (&tracked.group, &tracked.given)).collect();
    let counted = budget::check_bound(&groups, began).await.context("the budget's bound")?;
    counts.add("changes of a Node within the budget", counted);
    let writes = fleet.lab.writes_since(mark)?;
    for write in &writes {
        let is_allowed = WRITABLE.contains(&write.resource.as_str()) && write.verb != "delete";
        ensure!(is_allowed, "no rollout: the controller sent {write:?}");
    }
    counts.add("writes by the controller", writes.len());
    fleet.controller.assert_running()?;
    Ok(took)
}
