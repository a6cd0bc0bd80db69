//! Drift that keeps coming back. One repair is routine, however many Nodes need it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use capi_label_sync_api::Name;
use jiff::Timestamp;

use super::words::named;
use crate::issue::node_name;
use crate::{KeyChange, NodeKey, Source, after};

const REPAIRS: usize = 3;
/// Long enough to catch a configuration agent that runs every half hour.
const WINDOW: Duration = Duration::from_mins(65);
/// A kubelet can bring up new keys for ever.
const MAX_REMEMBERED: usize = 64;
const MAX_TOLD: usize = 10;
/// Nodes that one writer edits together share an Event.
const BATCH: Duration = Duration::from_secs(1);

/// The recent repairs of one Node.
#[derive(Debug, Default)]
pub(super) struct Repairs(Vec<(NodeKey, Timestamp)>);

impl Repairs {
    /// Says whether that makes it repeated.
    pub(super) fn count(&mut self, key: &NodeKey, now: Timestamp) -> bool {
        self.0.retain(|(_, at)| after(*at, WINDOW) > now);
        self.0.push((key.clone(), now));
        self.0.drain(..self.0.len().saturating_sub(MAX_REMEMBERED));
        self.0.iter().filter(|(repaired, _)| repaired == key).count() >= REPAIRS
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepeatedDrift {
    key: NodeKey,
    source: Source,
    is_pruned: bool,
    nodes: BTreeSet<Name>,
}

impl fmt::Display for RepeatedDrift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = self.nodes.first().map(node_name).unwrap_or_default();
        write!(f, "{} has drifted {REPAIRS} times in about an hour on Node {node}", named(&self.key))?;
        if self.nodes.len() > 1 {
            write!(f, " and {} more", self.nodes.len() - 1)?;
        }
        let repair = if self.is_pruned { "removed again" } else { "put back" };
        write!(
            f,
            ", and was {repair} each time (source: {}). Something else edits it there: stop that, or make the \
             edit in the source. The workload cluster's audit log shows who.",
            self.source
        )
    }
}

/// The repeated drift of one group. Each key is told of once in a window, and only so many keys.
#[derive(Debug, Default)]
pub struct Drifts {
    untold: BTreeMap<NodeKey, RepeatedDrift>,
    batch_ends: Option<Timestamp>,
    told: BTreeMap<NodeKey, Timestamp>,
}

impl Drifts {
    pub fn add(&mut self, repair: KeyChange, node: &Name, now: Timestamp) {
        self.told.retain(|_, at| after(*at, WINDOW) > now);
        let KeyChange { key, new, source, .. } = repair;
        if !self.told.contains_key(&key) && self.told.len() < MAX_TOLD {
            self.told.insert(key.clone(), now);
            self.batch_ends.get_or_insert(after(now, BATCH));
            let drift =
                RepeatedDrift { key: key.clone(), source, is_pruned: new.is_none(), nodes: [].into() };
            self.untold.insert(key.clone(), drift);
        }
        if let Some(drift) = self.untold.get_mut(&key) {
            drift.nodes.insert(node.clone());
        }
    }

    /// When to call [`Self::take`].
    pub fn due_at(&self) -> Option<Timestamp> {
        self.batch_ends
    }

    pub fn take(&mut self) -> Vec<RepeatedDrift> {
        self.batch_ends = None;
        std::mem::take(&mut self.untold).into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn label(key: &str) -> NodeKey {
        NodeKey::Label(key.parse().unwrap())
    }

    #[test]
    fn the_third_repair_of_one_key_in_about_an_hour_is_repeated_drift() {
        for (repairs, is_repeated) in [
            ([("a", 0), ("a", 30), ("a", 60)], true),
            ([("a", 0), ("a", 40), ("a", 80)], false),
            ([("a", 0), ("b", 0), ("a", 0)], false),
        ] {
            let mut known = Repairs::default();
            let verdicts = repairs.map(|(key, at)| known.count(&label(key), minute(at)));
            assert_eq!(verdicts, [false, false, is_repeated], "{repairs:?}");
        }
    }

    #[test]
    fn a_group_hears_of_a_key_once_in_the_window_and_of_only_so_many() {
        let mut drifts = Drifts::default();
        let mut told = |keys: &[String], at| {
            for key in keys {
                let repair =
                    KeyChange { key: label(key), old: None, new: Some("1".into()), source: Source::Group };
                drifts.add(repair.clone(), &"n1".into(), minute(at));
                drifts.add(repair, &"n2".into(), minute(at));
            }
            drifts.take()
        };
        let keys: Vec<_> = (0..30).map(|number| format!("k{number}")).collect();
        let first = told(&keys[..1], 0)[0].to_string();
        assert!(
            first.starts_with("label k0 has drifted 3 times in about an hour on Node n1 and 1 more"),
            "{first}"
        );
        assert_eq!(told(&keys[..1], 1), []);
        assert_eq!(told(&keys, 2).len(), MAX_TOLD - 1);
        assert_eq!(told(&keys[..1], 70).len(), 1);
    }
}
