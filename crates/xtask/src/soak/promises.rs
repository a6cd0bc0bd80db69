//! The six promises, judged from Node histories, UIDs and the audit log.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Mark, NodeState};

use super::Counts;
use super::fleet::{DRIFTING, FOREIGN, Fleet, Member, REFUSED, STEADY};

const WRITABLE: [&str; 5] = ["machines", "nodes", "nodelabelreports", "nodelabelpolicies", "events"];

/// Returns how long the Nodes took to be right.
pub async fn check(fleet: &Fleet<'_>, mark: &Mark, counts: &mut Counts) -> Result<Duration> {
    let started = Instant::now();
    for member in &fleet.members {
        let is_right = |node: &NodeState| {
            let has_last = |(key, given): (&&str, &Vec<Option<String>>)| {
                given.last().is_some_and(|last| node.label(key) == last.as_deref())
            };
            member.given.iter().all(has_last) && node.label(DRIFTING) == Some(STEADY)
        };
        let all_are_right = member.group.nodes_eventually("has the last of each value", is_right).await;
        all_are_right
            .with_context(|| format!("one bad thing stays one: the values were {:?}", member.given))?;
    }
    let took = started.elapsed();
    fleet.lab.until_quiet().await.context("no fight")?;
    for member in &fleet.members {
        member.group.assert_no_rollout().await.context("no rollout")?;
        counts.add("checks of a Node's whole history", histories(member).await?);
    }
    let writes = fleet.lab.writes_since(mark)?;
    for write in &writes {
        let is_allowed = WRITABLE.contains(&write.resource.as_str()) && write.verb != "delete";
        ensure!(is_allowed, "no rollout: the controller sent {write:?}");
    }
    counts.add("writes by the controller", writes.len());
    fleet.controller.assert_running()?;
    Ok(took)
}

/// Returns the number of Nodes.
pub async fn histories(member: &Member) -> Result<usize> {
    let nodes = member.group.nodes().await?;
    for node in &nodes {
        let (history, name) = (node.caught_up().await?, node.name());
        for (key, given) in &member.given {
            let seen = history.values(|node| node.label(key));
            ensure!(
                is_in_order(&seen, given),
                "no flap, and unknown is not empty: on {name}, {key} went {seen:?}, and was given {given:?}"
            );
        }
        let others =
            history.values(|node| (node.label(FOREIGN), node.taint(FOREIGN).is_some(), node.label(REFUSED)));
        ensure!(others == [(Some(STEADY), true, None)], "only its own: on {name}, the rest went {others:?}");
    }
    Ok(nodes.len())
}

/// A Node may skip values, but it never goes back, nor lacks a key that was wanted throughout.
fn is_in_order(seen: &[Option<&str>], given: &[Option<String>]) -> bool {
    let mut given = given.iter();
    seen.iter().all(|seen| given.any(|given| given.as_deref() == *seen))
}

#[cfg(test)]
mod tests {
    use super::is_in_order;

    #[test]
    fn skipping_a_value_is_in_order_and_a_return_or_a_gap_is_not() {
        let (a, b, c) = (Some("a"), Some("b"), Some("c"));
        let given = [None, a, b, None, c].map(|value| value.map(str::to_owned));
        assert!(is_in_order(&[None, a, None, c], &given) && is_in_order(&[None, b, c], &given));
        for wrong in [&[None, b, a][..], &[None, a, None, b], &[None, c, None], &[Some("foreign")]] {
            assert!(!is_in_order(wrong, &given), "{wrong:?}");
        }
    }
}
