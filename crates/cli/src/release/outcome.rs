//! What `release` prints.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use capi_label_sync_access::Error;
use capi_label_sync_api::{LabelKey, Name, Namespace};
use capi_label_sync_plan::{Issue, Leftover};
use serde::Serialize;

use crate::output::{BAD, GOOD, Printable, WARN};

#[derive(Serialize)]
pub(super) struct Outcome {
    /// `None` for all.
    #[serde(skip)]
    pub namespace: Option<Namespace>,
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
    pub kept: BTreeSet<Note>,
    pub undone: BTreeSet<Note>,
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

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            _ if !self.clusters.is_empty() => {}
            Some(namespace) => {
                writeln!(f, "Nothing to release in namespace {namespace}. For all of them, add -A.")?;
            }
            None => writeln!(f, "Nothing to release.")?,
        }
        let count = |count: usize, kind: &str| format!("{count} {kind}{}", if count == 1 { "" } else { "s" });
        for ClusterOutcome { namespace, name, machines, nodes, kept, undone } in &self.clusters {
            let (style, verdict) = if undone.is_empty() { (GOOD, "released") } else { (BAD, "unfinished") };
            let (machines, nodes) = (count(*machines, "Machine"), count(*nodes, "Node"));
            writeln!(
                f,
                "Cluster {namespace}/{name}: {style}{verdict}{style:#}, {machines} and {nodes} written"
            )?;
            kept.iter().try_for_each(|note| writeln!(f, "  {WARN}kept{WARN:#}    {note}"))?;
            undone.iter().try_for_each(|note| writeln!(f, "  {BAD}undone{BAD:#}  {note}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", Printable(note)))
    }
}

/// What either form of `release` can't see without reports.
pub(super) const NO_REPORT_CRD: &str = "Not checked: the Nodes of pools without Machines. Their record is on a \
                                        NodeLabelReport, and that CRD is not installed.";
