//! What `explain` prints. The JSON form is an interface: fields are only ever added.

use std::fmt::{self, Display};

use anstyle::Style;
use capi_label_sync_api::report::{AutoscalerHint, Change, Finding, KeyUse, SourceKind};
use capi_label_sync_api::{Effect, GroupKind, LabelKey, LabelValue, Name, Namespace};
use capi_label_sync_plan::Reason;
use serde::Serialize;

use super::history;
use crate::fleet::Sort;
use crate::output::{BOLD, DIM, GOOD, Printable, WARN};
use crate::table::{Table, source_cell};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub kind: Sort,
    pub namespace: Namespace,
    pub name: Name,
    pub cluster: Name,
    pub group: Option<GroupName>,
    /// For a Machine or a Node.
    pub machine: Option<Name>,
    /// For a Machine or a Node: all that have its providerID.
    pub nodes: Vec<Name>,
    pub labels: Vec<Label>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub initial_labels: Vec<Extra>,
    pub annotations: Vec<Extra>,
    pub taints: Vec<Extra>,
    pub findings: Vec<Finding>,
    pub autoscaler_hints: Vec<AutoscalerHint>,
    /// The last changes to the whole group, the newest first.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct GroupName {
    pub kind: GroupKind,
    pub name: Name,
}

#[derive(Debug, Serialize)]
pub struct Label {
    #[serde(flatten)]
    pub origin: Origin,
    pub machines: Reach,
    /// `None` when the Nodes can't be read from here.
    pub nodes: Option<Reach>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    pub key: LabelKey,
    /// `None` where none is known or wanted. Any value then counts as having the label.
    pub value: Option<LabelValue>,
    pub source: Option<SourceKind>,
    /// As namespace/name.
    pub policy: Option<String>,
}

/// An annotation, a taint or an initial label.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Extra {
    pub key: LabelKey,
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_restart: bool,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub key_use: Option<KeyUse>,
    pub source: Option<SourceKind>,
    pub policy: Option<String>,
    pub nodes: Option<Reach>,
}

impl Display for Extra {
    /// An annotation's value can be long, and private.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.effect, &self.value) {
            (None, Some(value)) if self.key_use.is_some() => write!(f, "{}={value}", self.key),
            (None, _) => self.key.fmt(f),
            (Some(effect), None) => write!(f, "{}:{effect:?}", self.key),
            (Some(effect), Some(value)) => write!(f, "{}={value}:{effect:?}", self.key),
        }
    }
}

/// How many have a label, of those that it concerns.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Reach {
    pub have: u32,
    pub of: u32,
}

impl Reach {
    pub fn count(&mut self, has: bool) {
        self.have += u32::from(has);
        self.of += 1;
    }
}

impl Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.have, self.of)
    }
}

fn nodes_cell(nodes: Option<Reach>) -> String {
    nodes.map_or_else(|| "?".to_owned(), |nodes| nodes.to_string())
}

impl Explanation {
    fn state(
        &self,
        key: &LabelKey,
        has_source: bool,
        machines: Reach,
        nodes: Option<Reach>,
    ) -> (String, Style) {
        let is_about_it = |finding: &&Finding| finding.key.as_deref() == Some(key.as_str());
        let mut reasons: Vec<_> =
            self.findings.iter().filter(is_about_it).map(|it| it.reason.as_str()).collect();
        reasons.dedup();
        let is_kept = |reason: &Reason| self.findings.iter().any(|it| it.reason == reason.as_str());
        let kept_for = [Reason::PolicyMissing, Reason::DeletionGrace].into_iter().find(is_kept);
        match nodes {
            _ if !reasons.is_empty() => (reasons.join(", "), WARN),
            _ if !has_source => (kept_for.map_or("Leaving", Reason::as_str).to_owned(), WARN),
            None if machines.have == machines.of => ("Unknown".to_owned(), DIM),
            Some(nodes) if nodes.of == 0 => ("NoNode".to_owned(), DIM),
            Some(nodes) if nodes.have == nodes.of => ("Arrived".to_owned(), GOOD),
            _ => ("Pending".to_owned(), WARN),
        }
    }

    fn is_in_a_finding(&self, key: &LabelKey) -> bool {
        self.findings.iter().any(|finding| finding.key.as_deref() == Some(key.as_str()))
    }

    fn table(&self) -> Table {
        let mut table = Table::new(["LABEL", "SOURCE", "MACHINES", "NODES", "STATE"]);
        for Label { origin, machines, nodes } in &self.labels {
            let Origin { key, value, source, policy } = origin;
            let (state, style) = self.state(key, source.is_some(), *machines, *nodes);
            let label = value.as_ref().map_or_else(|| key.to_string(), |value| format!("{key}={value}"));
            let source = source_cell(*source, policy.as_ref());
            table.row([label, source, machines.to_string(), nodes_cell(*nodes), state], style);
        }
        table
    }

    fn extras_table(&self, heading: &str, extras: &[Extra]) -> Option<Table> {
        let mut table = Table::new([heading, "SOURCE", "NODES", "STATE"]);
        for extra in extras {
            let (state, style) =
                self.state(&extra.key, extra.source.is_some(), Reach::default(), extra.nodes);
            let (state, style) = match extra.key_use {
                None if extra.on_restart && extra.source.is_some() => ("OnRestart".to_owned(), DIM),
                Some(KeyUse::Initial) if extra.effect.is_some() && !self.is_in_a_finding(&extra.key) => {
                    ("OnNewNodes".to_owned(), DIM)
                }
                Some(KeyUse::Initial) if style == GOOD => ("GivenOnce".to_owned(), GOOD),
                Some(KeyUse::Absent) if style == GOOD => ("KeptOff".to_owned(), GOOD),
                Some(KeyUse::Absent) => (format!("ToKeepOff: {state}"), style),
                _ => (state, style),
            };
            let source = source_cell(extra.source, extra.policy.as_ref());
            table.row([extra.to_string(), source, nodes_cell(extra.nodes), state], style);
        }
        (!extras.is_empty()).then_some(table)
    }

    fn heading(&self) -> String {
        let mut around = vec![format!("Cluster {}/{}", self.namespace, self.cluster)];
        if !matches!(self.kind, Sort::Group(_)) {
            around.extend(self.group.iter().map(|group| format!("{} {}", group.kind, group.name)));
        }
        let machine = self.machine.iter().filter(|_| self.kind != Sort::Machine);
        around.extend(machine.map(|machine| format!("Machine {machine}")));
        let nodes = self.nodes.iter().filter(|node| self.kind != Sort::Node || **node != self.name);
        around.extend(nodes.map(|node| format!("Node {node}")));
        format!("{BOLD}{} {}{BOLD:#} ({})", self.kind, Printable(&self.name), Printable(around.join(", ")))
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.heading())?;
        let tables = [
            (!self.labels.is_empty()).then(|| self.table()),
            self.extras_table("INITIAL LABEL", &self.initial_labels),
            self.extras_table("ANNOTATION", &self.annotations),
            self.extras_table("TAINT", &self.taints),
        ];
        let tables: Vec<_> = tables.iter().flatten().map(ToString::to_string).collect();
        if tables.is_empty() {
            writeln!(f, "No label, annotation or taint to show.")?;
        }
        f.write_str(&tables.join("\n"))?;
        if !self.changes.is_empty() {
            write!(f, "\n{}", history::table(&self.changes))?;
        }
        if !self.findings.is_empty() || !self.notes.is_empty() {
            writeln!(f)?;
        }
        let mut said = Vec::new();
        for Finding { reason, message, count, example, .. } in &self.findings {
            if said.contains(&message) {
                continue;
            }
            said.push(message);
            write!(f, "{WARN}{}{WARN:#}", Printable(reason))?;
            match example {
                // Its message names the Nodes.
                _ if Reason::parse(reason) == Some(Reason::Stray) => {}
                Some(example) if *count > 1 => {
                    write!(f, " on {} and {} more", Printable(example), count - 1)?;
                }
                Some(example) if self.machine.is_none() => write!(f, " on {}", Printable(example))?,
                _ => {}
            }
            writeln!(f, ": {}", Printable(message))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{DIM}{}{DIM:#}", Printable(note)))
    }
}
