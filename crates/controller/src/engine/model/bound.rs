//! A budget's promise, judged by the Nodes alone: how many lose or change a key in any interval.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, LabelValue, Labels, Name, Uid};
use jiff::Timestamp;

const CORES_LAG: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Bound {
    pub max_nodes: usize,
    pub interval: Duration,
    pub now: Timestamp,
    /// Core brings these to a Machine's Node by itself.
    pub from_template: BTreeSet<(LabelKey, LabelValue)>,
    /// What the template has now. Core changes these keys anyway, and may carry an earlier change on its way.
    pub template: Labels,
    /// From then on no write that was under way before the pause can land.
    pub frozen_from: Option<Timestamp>,
    pub counted: usize,
    changed: BTreeMap<Name, Timestamp>,
    last_gated: BTreeMap<Uid, Timestamp>,
    /// What core gave a Node from a cache that was behind, or may have been. It corrects that by itself.
    stale_copies: BTreeSet<(Uid, LabelKey, LabelValue)>,
}

pub(super) fn number(value: &LabelValue) -> Option<u32> {
    value.as_str().parse().ok()
}

impl Bound {
    pub(super) fn new(max_nodes: usize, interval: Duration) -> Self {
        Self { max_nodes, interval, ..Self::default() }
    }

    /// Core is about to copy `cached` to a Node whose Machine has `current` by now.
    pub(super) fn core_copies(&mut self, node: &Node, cached: &Labels, current: &Labels) {
        let added = cached.iter().filter(|(key, _)| !node.labels.contains_key(*key));
        let stale = added.filter(|(key, value)| current.get(*key) != Some(value));
        self.stale_copies.extend(stale.map(|(key, value)| (node.uid.clone(), key.clone(), value.clone())));
    }

    /// The labels are `old`'s and `new`'s keys.
    pub(super) fn node_written(&mut self, old: &Node, is_by_core: bool, before: &Labels, after: &Labels) {
        let node = &old.uid;
        let listed = &old.core_list;
        if is_by_core {
            println!("{} core wrote {} {after:?}", self.now, old.name);
        }
        let has_machine = !old.name.as_str().starts_with("pool");
        if old.is_gated() {
            self.last_gated.insert(node.clone(), self.now);
        }
        if is_by_core && self.last_gated.get(node).is_some_and(|at| *at + CORES_LAG > self.now) {
            let copied = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
            self.stale_copies.extend(copied.map(|(key, value)| (node.clone(), key.clone(), value.clone())));
        }
        if old.is_gated() {
            return;
        }
        let is_cores = |key: &LabelKey, value: &LabelValue| {
            let is_overtaken = is_by_core && self.template.contains_key(key);
            has_machine
                && key.in_default_domain()
                && (is_overtaken || self.from_template.contains(&(key.clone(), value.clone())))
        };
        let disrupted = before.iter().filter(|(key, old)| after.get(*key) != Some(old));
        let held: Vec<_> =
            disrupted.filter(|(key, old)| !is_cores(key, after.get(*key).unwrap_or(old))).collect();
        // A later value came and went with the template, and core took the key off the Machine with it.
        let went_with_template = |(key, old): &(&LabelKey, &LabelValue)| {
            let mut later =
                self.from_template.iter().filter(|(own, it)| own == *key && number(it) > number(old));
            !after.contains_key(*key) && listed.contains(*key) && later.next().is_some()
        };
        let is_stale = |(key, old): &(&LabelKey, &LabelValue)| {
            self.stale_copies.contains(&(node.clone(), (*key).clone(), (*old).clone()))
        };
        let held: Vec<_> = held.into_iter().filter(|it| !is_stale(it) && !went_with_template(it)).collect();
        if held.is_empty() {
            return;
        }
        if self.frozen_from.is_some_and(|from| from <= self.now) {
            let ours: Vec<_> =
                held.iter().filter(|(key, _)| !(has_machine && key.in_default_domain())).collect();
            assert!(ours.is_empty(), "the budget is paused, and {ours:?} changed on {node}");
        }
        self.counted += 1;
        self.changed.insert(old.name.clone(), self.now);
        self.changed.retain(|_, at| *at + self.interval > self.now);
        assert!(
            self.changed.len() <= self.max_nodes,
            "{held:?} on {node} is over the budget: {:?}",
            self.changed
        );
    }
}
