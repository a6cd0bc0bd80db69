//! Follows one Node from plan to plan: what has happened to its keys, and why.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_api::Uid;
use capi_label_sync_api::record::Record;
use jiff::Timestamp;

use super::holdings::{Holding, Holdings, wanted};
use crate::{Attribution, Edit, GroupPlan, Issue, KeyChange, NodeKey, Source, after};

/// How long a change that is no longer wanted can still arrive, by a write under way or from core's cache.
const LATE_ARRIVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// A source has something else than the Node last had.
    Edit,
    /// The Node moved by itself.
    Drift,
    FirstSync,
}

#[derive(Debug)]
struct Expected {
    change: KeyChange,
    cause: Cause,
    unwanted_since: Option<Timestamp>,
}

impl Expected {
    fn is_for(&self, change: &KeyChange) -> bool {
        self.change.key == change.key && self.change.new == change.new
    }
}

#[derive(Debug)]
pub(super) struct NodeStory {
    node: Uid,
    /// Until the Node has first been in sync, or its group is edited.
    is_new: bool,
    /// The digests of the group's inputs at the last plan. `None` counts as edited since.
    inputs: Option<(u64, u64)>,
    holdings: Arc<Holdings>,
    expected: Vec<Expected>,
}

fn is_recorded(record: &Record, key: &NodeKey) -> bool {
    match key {
        NodeKey::Label(key) => record.labels.contains_key(key),
        NodeKey::Annotation(key) => record.annotations.contains_key(key),
        NodeKey::Taint(id) => record.taints.contains_key(id),
        NodeKey::RestartTaint(id) => record.restart_taints.contains_key(id),
        NodeKey::InitialLabel(_) | NodeKey::InitialTaint(_) | NodeKey::AbsentTaint(_) => false,
    }
}

/// All that the Node is still to get or lose, from us or from core.
fn outstanding(view: Attribution<'_>) -> Vec<KeyChange> {
    // Core may reach the Node before we see the Machine, and the old value would be lost.
    let from_template = view.plan.outcome.issues.iter().filter_map(|issue| match issue {
        Issue::Undelivered(key) => {
            Some(Edit::Label(key.clone(), Some(view.group.template().get(key)?.clone())))
        }
        _ => None,
    });
    let edits = view.plan.goal.iter().cloned().chain(from_template);
    let changes = edits.filter_map(|edit| view.change(&edit));
    let is_for_a_start = |key: &NodeKey| matches!(key, NodeKey::RestartTaint(_) | NodeKey::InitialTaint(_));
    changes.filter(|it| it.old != it.new && !is_for_a_start(&it.key)).collect()
}

impl NodeStory {
    pub(super) fn of_new_node(view: Attribution<'_>) -> Self {
        Self { is_new: true, ..Self::of_old_node(view, Holdings::new(), false) }
    }

    pub(super) fn of_old_node(view: Attribution<'_>, holdings: Holdings, was_edited: bool) -> Self {
        Self {
            node: view.node.uid.clone(),
            is_new: false,
            inputs: (!was_edited).then(|| view.group.report_digests()),
            holdings: Arc::new(holdings),
            expected: Vec::new(),
        }
    }

    pub(super) fn is_of(&self, node: &Uid) -> bool {
        self.node == *node
    }

    /// Most Nodes of a group hold the same, and so need only one copy.
    pub(super) fn share_holdings(&mut self, shared: &mut Arc<Holdings>) {
        if self.holdings == *shared {
            self.holdings = shared.clone();
        } else {
            *shared = self.holdings.clone();
        }
    }

    /// What has happened to the Node since the last plan.
    pub(super) fn advance(&mut self, view: Attribution<'_>, now: Timestamp) -> Vec<(KeyChange, Cause)> {
        let inputs = Some(view.group.report_digests());
        let is_edited = self.inputs != inputs;
        self.inputs = inputs;

        let mut happened = self.take_arrivals(view, now);
        let cause = if self.is_new { Cause::FirstSync } else { Cause::Edit };
        happened.extend(self.take_in_gains(view).into_iter().map(|change| (change, cause)));
        happened.extend(self.take_in_losses(view).into_iter().map(|change| (change, cause)));
        if is_edited || view.plan.outcome.in_sync {
            self.is_new = false;
        }
        self.expect(view, is_edited, now);
        happened
    }

    fn hold(&mut self, key: &NodeKey, value: Option<&str>, source: &Source) {
        let held = self.holdings.get(key).map(|held| (held.value.as_str(), &held.source));
        if held == value.map(|value| (value, source)) {
            return;
        }
        let holdings = Arc::make_mut(&mut self.holdings);
        match value {
            Some(value) => {
                holdings.insert(key.clone(), Holding { value: value.into(), source: source.clone() })
            }
            None => holdings.remove(key),
        };
    }

    fn take_arrivals(&mut self, view: Attribution<'_>, now: Timestamp) -> Vec<(KeyChange, Cause)> {
        let mut arrivals = Vec::new();
        for mut expected in std::mem::take(&mut self.expected) {
            if expected.unwanted_since.is_some_and(|since| after(since, LATE_ARRIVAL) <= now) {
                continue;
            }
            let KeyChange { key, old, new, source } = &expected.change;
            let value = key.on(view.node);
            if value == new.as_deref() {
                self.hold(key, value, source);
                arrivals.push((expected.change, expected.cause));
            } else if value == old.as_deref() {
                self.expected.push(expected);
            } else if new.is_none() && expected.unwanted_since.is_none() {
                // It is still to go, for the same cause, whatever value it has by now.
                expected.change.old = value.map(str::to_owned);
                self.expected.push(expected);
            }
        }
        arrivals
    }

    /// Notes the wanted values that the Node has, and returns those that core brought unforeseen.
    fn take_in_gains(&mut self, view: Attribution<'_>) -> Vec<KeyChange> {
        let mut gains = Vec::new();
        for (key, value) in wanted(view).filter(|(key, value)| key.on(view.node) == Some(value)) {
            let source = view.source(&key);
            let old = self.holdings.get(&key).map(|held| held.value.as_str());
            // Otherwise a source has only taken over what someone had put there.
            let is_from_core = matches!(&key, NodeKey::Label(label)
                if label.in_default_domain() && view.node.core_list.contains(label));
            if is_from_core && old != Some(value) {
                let old = old.map(str::to_owned);
                gains.push(KeyChange {
                    key: key.clone(),
                    old,
                    new: Some(value.into()),
                    source: source.clone(),
                });
            }
            self.hold(&key, Some(value), &source);
        }
        gains
    }

    /// Forgets the keys that the plan is done with, and returns those that core took away unforeseen.
    fn take_in_losses(&mut self, view: Attribution<'_>) -> Vec<KeyChange> {
        let is_planned = |key: &NodeKey| {
            is_recorded(&view.plan.record, key)
                || matches!(key, NodeKey::Label(label) if view.plan.labels.contains_key(label))
        };
        let mut losses = Vec::new();
        for (key, held) in self.holdings.clone().iter().filter(|(key, _)| !is_planned(key)) {
            let is_cores = matches!(key, NodeKey::Label(label) if label.in_default_domain());
            if is_cores && key.on(view.node).is_none() {
                let old = Some(held.value.clone());
                losses.push(KeyChange { key: key.clone(), old, new: None, source: held.source.clone() });
            }
            self.hold(key, None, &held.source);
        }
        losses
    }

    fn expect(&mut self, view: Attribution<'_>, is_edited: bool, now: Timestamp) {
        let outstanding = outstanding(view);
        self.expected.retain_mut(|expected| {
            if outstanding.iter().any(|change| expected.is_for(change)) {
                return expected.unwanted_since.is_none();
            }
            expected.unwanted_since.get_or_insert(now);
            expected.cause == Cause::Edit
        });
        for mut change in outstanding {
            if self.expected.iter().any(|expected| expected.is_for(&change)) {
                continue;
            }
            let cause = self.cause_of((&change.key, change.new.as_deref()), view.whole_record(), is_edited);
            // With no record of a key, only we remember that it was the Machine's own.
            if change.new.is_none()
                && change.source == Source::Template
                && let Some(held) = self.holdings.get(&change.key)
            {
                change.source = held.source.clone();
            }
            self.expected.push(Expected { change, cause, unwanted_since: None });
        }
    }

    /// Why the Node is to get this value, asked before the plan that wants it has been observed.
    pub(super) fn cause(
        &self,
        (key, new): (&NodeKey, Option<&str>),
        group: &GroupPlan,
        record: &Record,
    ) -> Cause {
        let is_wanted = |it: &&Expected| {
            it.unwanted_since.is_none() && it.change.key == *key && it.change.new.as_deref() == new
        };
        let is_edited = self.inputs != Some(group.report_digests());
        let known = self.expected.iter().find(is_wanted);
        known.map_or_else(|| self.cause_of((key, new), record, is_edited), |expected| expected.cause)
    }

    fn cause_of(&self, (key, new): (&NodeKey, Option<&str>), record: &Record, is_edited: bool) -> Cause {
        match (self.holdings.get(key), new) {
            _ if self.is_new && !is_edited => Cause::FirstSync,
            (Some(held), Some(new)) if held.value == new => Cause::Drift,
            // A label that was pruned before, or a taint that is kept off, has come back.
            (None, None) if !is_edited && !is_recorded(record, key) => Cause::Drift,
            _ => Cause::Edit,
        }
    }
}
