//! What a Node's whole history must look like.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use capi_label_sync_e2e::Group;

pub const STEADY: &str = "steady";
/// On every group, and refused on a worker.
pub const REFUSED: &str = "node-role.kubernetes.io/control-plane";
/// A label in scope and a taint, which every Node registers with.
pub const FOREIGN: &str = "example.com/foreign";

/// A label and a taint from a policy that keeps going missing.
pub const AWAITED: &str = "example.com/awaited";
/// On every group, and denied on Nodes by an admission rule.
pub const DENIED: &str = "example.com/denied";
/// A taint that core keeps on the deployments' Nodes. Policies offer it that value, another, or none.
pub const CORES: &str = "example.com/cores";

/// Every value that each key has been given, in order. No value is given twice.
pub type Given = BTreeMap<&'static str, Vec<Option<String>>>;

/// Returns the number of Nodes.
pub async fn check(group: &Group, given: &Given) -> Result<usize> {
    let nodes = group.nodes().await?;
    for node in &nodes {
        let history = node.caught_up().await?;
        let name = node.name();
        for (key, given) in given {
            let seen = history.values(|node| node.label(key));
            ensure!(
                is_in_order(&seen, given),
                "no flap, and unknown is not empty: on {name}, {key} went {seen:?}, and was given {given:?}"
            );
        }
        let awaited = history.values(|node| (node.label(AWAITED), node.taint(AWAITED).is_some()));
        let was_lost = awaited.windows(2).any(|pair| pair[1].0 < pair[0].0 || (pair[0].1 && !pair[1].1));
        ensure!(!was_lost, "unknown is not empty: on {name}, a missing policy's keys went {awaited:?}");
        let cores = history.values(|node| node.taint(CORES));
        let steady = format!("{CORES}={STEADY}:NoSchedule");
        ensure!(
            cores == [None] || cores == [None, Some(steady.as_str())],
            "no fight: on {name}, core's taint went {cores:?}"
        );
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
        let a = Some("a");
        let b = Some("b");
        let c = Some("c");
        let given = [None, a, b, None, c].map(|value| value.map(str::to_owned));
        assert!(is_in_order(&[None, a, None, c], &given) && is_in_order(&[None, b, c], &given));
        for wrong in [&[None, b, a][..], &[None, a, None, b], &[None, c, None], &[Some("foreign")]] {
            assert!(!is_in_order(wrong, &given), "{wrong:?}");
        }
    }
}
