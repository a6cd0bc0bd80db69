//! A report as a reviewer reads it: the verdict, the changes by key, and the pods by owner.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_judge::report::LabelChange;
use capi_label_sync_preview::pods::{Owner, PodEffect, Workload};
use capi_label_sync_preview::report::{BudgetOutlook, Change, GroupNodes, InCluster, Report, some_of};

use super::pace;
use super::verdict::{Level, Verdict};
use crate::diff::words;
use crate::output::counted;

const CLUSTERS_NAMED: usize = 5;
const NAMES_SHOWN: usize = 3;
const LINES_IN_SECTION: usize = 25;

const POD_SECTIONS: [(PodEffect, &str); 4] = [
    (PodEffect::Deleted, "Pods that their DaemonSet deletes"),
    (PodEffect::Evicted, "Pods that a taint evicts"),
    (PodEffect::Drained, "Pods on the Nodes that go"),
    (PodEffect::Stranded, "Pods that run on, no longer match their Node, and fail when its kubelet restarts"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    All,
}

pub struct Outline {
    pub verdict: Verdict,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: &'static str,
    pub level: Level,
    pub lines: Vec<Line>,
    /// How many more lines there would be.
    pub left_out: usize,
}

#[derive(Default)]
pub struct Line {
    /// A key or an owner, as it would be typed.
    pub subject: Option<String>,
    pub text: String,
    /// Of Nodes or pods.
    pub names: Option<String>,
}

/// The Nodes or pods that one line is about.
#[derive(Default)]
struct Spread<'a> {
    by_cluster: BTreeMap<(&'a Namespace, &'a Name), usize>,
    names: BTreeSet<(&'a Name, &'a Name)>,
}

impl Outline {
    pub fn new(report: &Report, detail: Detail, has_edit: bool) -> Self {
        let sentences = |all: &mut dyn Iterator<Item = &String>| -> Vec<_> {
            all.map(|text| Line { text: text.clone(), ..Line::default() }).collect()
        };
        let changes_that = |disruptive| changes(report, disruptive, detail, has_edit);
        let mut sections = vec![
            ("Disruptive changes", Level::Harmful, changes_that(true)),
            ("Budgets that hold them", Level::Harmless, budgets(report)),
            ("Nodes that go with their Machines", Level::Harmful, removals(report, detail)),
            (
                "Machines that go, whose pods are not listed",
                Level::Doubtful,
                sentences(&mut report.drains.iter()),
            ),
            ("Other changes", Level::Harmless, changes_that(false)),
            ("Not looked at", Level::Doubtful, sentences(&mut report.gaps.iter())),
        ];
        sections.extend(
            POD_SECTIONS.map(|(effect, heading)| (heading, Level::Harmful, pods(report, effect, detail))),
        );
        sections.extend([
            ("Workloads that have no Node left to start a pod on", Level::Harmful, homeless(report, detail)),
            ("Pods that a DaemonSet starts", Level::Harmless, starts(report, detail)),
            ("Notes", Level::Doubtful, sentences(&mut report.other_notes())),
        ]);
        let section = |(heading, level, mut lines): (_, _, Vec<Line>)| {
            let left_out = lines.len().saturating_sub(detail.limit(LINES_IN_SECTION));
            lines.truncate(lines.len() - left_out);
            Section { heading, level, lines, left_out }
        };
        let sections = sections.into_iter().filter(|(.., lines)| !lines.is_empty()).map(section).collect();
        Self { verdict: Verdict::of(report), sections }
    }
}

impl Detail {
    fn limit(self, brief: usize) -> usize {
        if self == Self::All { usize::MAX } else { brief }
    }
}

impl<'a> Spread<'a> {
    fn add(&mut self, cluster: (&'a Namespace, &'a Name), count: usize, names: &'a [Name]) {
        *self.by_cluster.entry(cluster).or_default() += count;
        self.names.extend(names.iter().map(|name| (cluster.1, name)));
    }

    fn add_nodes(&mut self, on: &'a GroupNodes) {
        self.add((&on.namespace, &on.cluster), on.nodes, &on.node_names);
    }

    fn total(&self) -> usize {
        self.by_cluster.values().sum()
    }

    /// `3 Nodes in prod/east`, or `5 Nodes in prod/east (3), prod/west (2)`.
    fn told(&self, noun: &str, detail: Detail) -> String {
        let is_one = self.by_cluster.len() == 1;
        let clusters = self.by_cluster.iter().map(|((namespace, name), count)| {
            if is_one { format!("{namespace}/{name}") } else { format!("{namespace}/{name} ({count})") }
        });
        format!("{} in {}", counted(self.total(), noun), some_of(clusters, detail.limit(CLUSTERS_NAMED)))
    }

    fn line(&self, subject: String, text: String, detail: Detail) -> Line {
        let names = some_of(self.names.iter().map(|(_, name)| name), detail.limit(NAMES_SHOWN));
        Line { subject: Some(subject), text, names: (!names.is_empty()).then_some(names) }
    }
}

/// The widest first, so that it is never among those left out.
fn widest_first<K>(spreads: BTreeMap<K, Spread<'_>>) -> impl Iterator<Item = (K, Spread<'_>)> {
    let mut spreads = Vec::from_iter(spreads);
    spreads.sort_by_key(|(_, spread)| std::cmp::Reverse(spread.total()));
    spreads.into_iter()
}

fn changes(report: &Report, disruptive: bool, detail: Detail, has_edit: bool) -> Vec<Line> {
    let mut by_key = BTreeMap::<_, Spread<'_>>::new();
    for change in report.changes.iter().filter(|change| change.disruptive == disruptive) {
        let Change { on, field, key, old, new, source, pending, .. } = change;
        by_key
            .entry((*field, key, old, new, source, *pending, pace::of_change(change)))
            .or_default()
            .add_nodes(on);
    }
    let line = |((field, key, old, new, source, pending, held), spread): (
        (_, &String, &Option<_>, &Option<_>, _, _, _),
        Spread<'_>,
    )| {
        let change =
            LabelChange { key: key.clone(), old: old.clone(), new: new.clone(), source: String::new() };
        let besides = if pending && has_edit { ", with or without this edit" } else { "" };
        let text = format!("{field} from {source}, on {}{besides}{held}", spread.told("Node", detail));
        spread.line(words::key(&change), text, detail)
    };
    widest_first(by_key).map(line).collect()
}

fn budgets(report: &Report) -> Vec<Line> {
    let line = |budget: &BudgetOutlook| Line {
        subject: Some(format!("{}/{}", budget.namespace, budget.name)),
        text: pace::of_budget(budget),
        names: None,
    };
    report.budgets.iter().map(line).collect()
}

fn removals(report: &Report, detail: Detail) -> Vec<Line> {
    let line = |on: &GroupNodes| {
        let mut spread = Spread::default();
        spread.add_nodes(on);
        let group = on.group_kind.zip(on.group.as_ref()).map(|(kind, name)| format!("{kind}/{name}"));
        spread.line(group.unwrap_or_else(|| "(no group)".to_owned()), spread.told("Node", detail), detail)
    };
    report.removals.iter().map(line).collect()
}

fn cluster_of<T>(item: &InCluster<T>) -> (&Namespace, &Name) {
    (&item.cluster_namespace, &item.cluster)
}

fn owned(owner: &Owner, namespace: &impl Display) -> String {
    format!("{owner} -n {namespace}")
}

fn pods(report: &Report, effect: PodEffect, detail: Detail) -> Vec<Line> {
    let mut by_owner = BTreeMap::<_, Spread<'_>>::new();
    for pod in report.pods.iter().filter(|pod| pod.item.effect == effect) {
        let hit = &pod.item;
        let spread = by_owner.entry((&hit.namespace, &hit.owner, hit.toleration_seconds)).or_default();
        spread.add(cluster_of(pod), 1, std::slice::from_ref(&hit.name));
    }
    let lines = widest_first(by_owner).map(|((namespace, owner, seconds), spread)| {
        let wait =
            seconds.map(|seconds| format!(", after {seconds} s (tolerationSeconds)")).unwrap_or_default();
        spread.line(owned(owner, namespace), spread.told("pod", detail) + &wait, detail)
    });
    lines.collect()
}

fn starts(report: &Report, detail: Detail) -> Vec<Line> {
    let mut by_owner = BTreeMap::<_, Spread<'_>>::new();
    for start in &report.starts {
        by_owner.entry(&start.item.daemon_set).or_default().add(cluster_of(start), start.item.pods, &[]);
    }
    let lines = widest_first(by_owner).map(|(Workload { namespace, owner }, spread)| {
        spread.line(owned(owner, namespace), spread.told("pod", detail), detail)
    });
    lines.collect()
}

fn homeless(report: &Report, detail: Detail) -> Vec<Line> {
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for workload in &report.no_node_left {
        let (namespace, cluster) = cluster_of(workload);
        by_owner.entry(&workload.item).or_default().push(format!("{namespace}/{cluster}"));
    }
    let lines = by_owner.into_iter().map(|(Workload { namespace, owner }, clusters)| Line {
        subject: Some(owned(owner, namespace)),
        text: format!("in {}", some_of(clusters.iter(), detail.limit(CLUSTERS_NAMED))),
        names: None,
    });
    lines.collect()
}
