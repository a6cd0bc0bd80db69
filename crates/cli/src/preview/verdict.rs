//! The lines that a preview opens with. None gives a count or an all-clear for what wasn't looked at.

use std::collections::BTreeSet;

use capi_label_sync_preview::pods::PodEffect;
use capi_label_sync_preview::report::{GroupNodes, Report};

use super::pace;
use crate::output::counted;

const EFFECTS: [(PodEffect, &str); 4] = [
    (PodEffect::Deleted, "deleted"),
    (PodEffect::Evicted, "evicted"),
    (PodEffect::Drained, "drained"),
    (PodEffect::Stranded, "stranded"),
];

#[derive(Clone, Copy)]
pub enum Level {
    Harmful,
    Doubtful,
    Harmless,
}

pub struct Verdict {
    pub level: Level,
    pub headline: &'static str,
    pub lines: Vec<String>,
}

impl Verdict {
    pub fn of(report: &Report) -> Self {
        let (level, headline) = if !report.pods.is_empty() {
            (Level::Harmful, "Disruptive, and pods are hit.")
        } else if report.disruptive {
            (Level::Harmful, "Disruptive.")
        } else if !report.complete {
            (Level::Doubtful, "Incomplete: not everything could be looked at.")
        } else if !report.drains.is_empty() {
            (Level::Doubtful, "No key's change is disruptive, but Machines go.")
        } else if !report.no_node_left.is_empty() {
            (Level::Doubtful, "No pod is hit, but some could not be started again.")
        } else if report.changes.is_empty() {
            (Level::Harmless, "No Node changes.")
        } else {
            (Level::Harmless, "Not disruptive.")
        };
        let mut lines = vec![format!("Nodes: {}.", nodes(report)), format!("Pods: {}.", pods(report))];
        lines.extend(pace::summary(report).map(|pace| format!("Pace: {pace}.")));
        Self { level, headline, lines }
    }
}

fn distinct<'a>(groups: impl Iterator<Item = &'a GroupNodes>) -> usize {
    let nodes =
        groups.flat_map(|on| on.node_names.iter().map(move |name| (&on.namespace, &on.cluster, name)));
    nodes.collect::<BTreeSet<_>>().len()
}

fn nodes(report: &Report) -> String {
    let changed = distinct(report.changes.iter().map(|change| &change.on).chain(&report.removals));
    let disrupted = report.changes.iter().filter(|change| change.disruptive).map(|change| &change.on);
    let disrupted = distinct(disrupted.chain(&report.removals));
    let looked_at: usize = report.clusters.iter().filter_map(|cluster| cluster.nodes).sum();
    let read = report.clusters.iter().filter(|cluster| cluster.nodes.is_some()).count();
    let among = format!("of {looked_at} in {}", counted(read, "Cluster"));
    let unknown = report.clusters.iter().filter(|cluster| cluster.nodes_changed.is_none()).count();
    let known = match (changed, disrupted) {
        (0, _) if unknown > 0 => None,
        (0, _) if read == 0 => Some(all_clear(report, "the edit reaches no Cluster")),
        (0, _) => Some(all_clear(report, &format!("none {among} gains or loses a key"))),
        (_, 0) => Some(format!("{changed} {among} would change")),
        _ => Some(format!("{changed} {among} would change, {disrupted} disruptively")),
    };
    with_unknown(known, unknown)
}

fn pods(report: &Report) -> String {
    let mut parts = Vec::new();
    for (effect, word) in EFFECTS {
        let hit = report.pods.iter().filter(|pod| pod.item.effect == effect).count();
        parts.extend((hit > 0).then(|| format!("{hit} {word}")));
    }
    let unknown = report.clusters.iter().filter(|cluster| cluster.pods_hit.is_none()).count();
    if parts.is_empty() && unknown == 0 {
        parts.push(all_clear(report, "none deleted, evicted or stranded"));
    }
    let started: usize = report.starts.iter().map(|start| start.item.pods).sum();
    parts.extend((started > 0).then(|| format!("{started} started")));
    let homeless = report.no_node_left.len();
    parts.extend((homeless > 0).then(|| format!("{} with no Node left", counted(homeless, "workload"))));
    if !report.drains.is_empty() {
        parts.push("unknown on the Machines that go".to_owned());
    }
    with_unknown((!parts.is_empty()).then(|| parts.join(", ")), unknown)
}

/// Some gaps, such as an edit that isn't in the input, are in no one Cluster.
fn all_clear(report: &Report, text: &str) -> String {
    if report.complete { text.to_owned() } else { format!("{text}, as far as could be seen") }
}

fn with_unknown(known: Option<String>, clusters: usize) -> String {
    let unknown = (clusters > 0).then(|| format!("unknown in {}", counted(clusters, "Cluster")));
    [known, unknown].into_iter().flatten().collect::<Vec<_>>().join("; ")
}
