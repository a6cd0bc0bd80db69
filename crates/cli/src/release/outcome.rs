//! What `release` prints.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use capi_label_sync_access::Error;
use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::{LabelKey, Name, Namespace};
use capi_label_sync_plan::{GroupPlan, Issue, Leftover, NodeKey, Reason};
use serde::Serialize;

use super::keys::Keys;
use crate::output::{BAD, GOOD, Printable, WARN, counted};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    /// `None` for all.
    #[serde(skip)]
    pub namespace: Option<Namespace>,
    /// `--cluster`.
    #[serde(skip)]
    pub only: Option<Name>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    pub clusters: Vec<ClusterOutcome>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ClusterOutcome {
    pub namespace: Namespace,
    pub name: Name,
    /// How many were written.
    pub machines: usize,
    pub nodes: usize,
    /// The groups whose autoscaler hints lose our entries.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hints: BTreeSet<String>,
    pub kept: BTreeSet<Note>,
    pub undone: BTreeSet<Note>,
    /// Only for a dry run, whose other fields say what would be.
    #[serde(flatten)]
    pub keys: Option<Keys>,
}

impl ClusterOutcome {
    /// A dry run's, with nothing counted yet.
    pub(super) fn forecast(namespace: Namespace, name: Name) -> Self {
        let keys = Some(Keys::default());
        Self {
            namespace,
            name,
            machines: 0,
            nodes: 0,
            hints: BTreeSet::new(),
            kept: BTreeSet::new(),
            undone: BTreeSet::new(),
            keys,
        }
    }

    /// Adds one Node's.
    pub(super) fn count_keys(&mut self, loses: BTreeSet<NodeKey>, keeps: BTreeSet<NodeKey>) {
        let keys = self.keys.get_or_insert_default();
        keys.loses.add_node(loses);
        keys.keeps.add_node(keeps);
    }
}

pub(super) fn name_of(group: &GroupPlan) -> Option<String> {
    group.id().map(|id| format!("{} {}", id.kind, id.name))
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Note {
    /// Absent for Machines in no group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub reason: &'static str,
    pub message: String,
}

impl Note {
    pub(super) fn of_issue(group: Option<String>, issue: &Issue) -> Self {
        Self { group, reason: issue.reason(), message: issue.to_string() }
    }

    pub(super) fn of_leftover(group: Option<String>, leftover: &Leftover) -> Self {
        let (reason, message) = match leftover {
            Leftover::TemplateLabel(key) => (
                "InTemplate",
                format!(
                    "label \"{key}\" stays, since the template gives it. Cluster API won't update it on the Nodes."
                ),
            ),
            Leftover::SelectorLabel(key) => {
                ("UsedBySelector", format!("label \"{key}\" stays, since a selector uses it."))
            }
            Leftover::Hold(id) => (
                "TaintNotLifted",
                format!(
                    "taint {id} stays, and nothing will lift it now. To do so: kubectl taint node NAME {id}-"
                ),
            ),
        };
        Self { group, reason, message }
    }

    pub(super) fn left_to_controller(group: Option<String>, key: &LabelKey) -> Self {
        let message = format!(
            "\"{key}\" is left to the controller: another source gives it, a selector uses it, or its pool lists no \
             instance. explain says which."
        );
        Self { group, reason: "LeftToController", message }
    }

    pub(super) fn left_to_budget(group: Option<String>, budget: &ReportedBudget) -> Self {
        let message = format!(
            "the keys are only marked, and the controller takes them back: budget {}/{} {}. To follow it: \
             capi-label-sync status --wait",
            budget.namespace, budget.name, budget.terms
        );
        Self { group, reason: Reason::HeldByBudget.as_str(), message }
    }

    pub(super) fn group_unknown(object: &str) -> Self {
        let message = format!(
            "the group or Cluster of {object} is missing or can't be read. Restore it, or delete {object}."
        );
        Self { group: None, reason: "GroupUnknown", message }
    }

    pub(super) fn write_failed(group: Option<String>, kind: &str, error: &Error) -> Self {
        // The server's own words name the object, and would make a note for each.
        Self {
            group,
            reason: "WriteFailed",
            message: format!("a write to a {kind} failed: {}.", error.failure),
        }
    }

    pub(super) fn unsettled(group: Option<String>) -> Self {
        Self {
            group,
            reason: "Unsettled",
            message: "others kept writing its Machines or Nodes first.".to_owned(),
        }
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(group) = &self.group {
            write!(f, "{group}: ")?;
        }
        Printable(&self.message).fmt(f)
    }
}

impl Display for ClusterOutcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { namespace, name, kept, undone, .. } = self;
        let (style, verdict) = if undone.is_empty() { (GOOD, "released") } else { (BAD, "unfinished") };
        let written = format!("{} and {}", counted(self.machines, "Machine"), counted(self.nodes, "Node"));
        let Some(keys) = &self.keys else {
            writeln!(f, "Cluster {namespace}/{name}: {style}{verdict}{style:#}, {written} written")?;
            self.hints
                .iter()
                .try_for_each(|group| writeln!(f, "  hints   {group}: our entries are taken back"))?;
            kept.iter().try_for_each(|note| writeln!(f, "  {WARN}kept{WARN:#}    {note}"))?;
            return undone.iter().try_for_each(|note| writeln!(f, "  {BAD}undone{BAD:#}  {note}"));
        };
        let rest = if undone.is_empty() { "" } else { " besides what is blocked" };
        writeln!(
            f,
            "Cluster {namespace}/{name}: {style}would be {verdict}{style:#}, with {written} to write{rest}"
        )?;
        for (style, fate, counts) in [(WARN, "loses", &keys.loses), (GOOD, "keeps", &keys.keeps)] {
            for row in counts.rows() {
                writeln!(
                    f,
                    "  {style}{fate}{style:#}    {} {} on {}",
                    row.field,
                    row.key,
                    counted(row.nodes, "Node")
                )?;
            }
        }
        self.hints
            .iter()
            .try_for_each(|group| writeln!(f, "  hints    {group}: our entries would be taken back"))?;
        kept.iter().try_for_each(|note| writeln!(f, "  {WARN}note{WARN:#}     {note}"))?;
        undone.iter().try_for_each(|note| writeln!(f, "  {BAD}blocked{BAD:#}  {note}"))
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.only, &self.namespace) {
            _ if !self.clusters.is_empty() => {}
            (Some(cluster), _) => writeln!(f, "Nothing to release in Cluster {cluster}.")?,
            (None, Some(namespace)) => {
                writeln!(f, "Nothing to release in namespace {namespace}. For all of them, add -A.")?;
            }
            (None, None) => writeln!(f, "Nothing to release.")?,
        }
        self.clusters.iter().try_for_each(|cluster| cluster.fmt(f))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", Printable(note)))?;
        if self.dry_run {
            writeln!(f, "This was a dry run, and nothing was written. A server can still deny a write.")?;
        }
        Ok(())
    }
}

/// What either form of `release` can't see without reports.
pub(super) const NO_REPORT_CRD: &str = "Not checked: the Nodes of pools without Machines. Their record is on a \
                                        NodeLabelReport, and that CRD is not installed.";
