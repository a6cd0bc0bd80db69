//! What there is to say of an autoscaler hint.

use std::sync::Arc;

use capi_label_sync_api::record::RecordError;
use capi_label_sync_api::{LabelKey, names};

/// Who keeps a hint at a value of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HintKeeper {
    Topology,
    /// A topology that Magnum's driver writes.
    Magnum,
    Another,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HintTrouble {
    Forbidden,
    Failed(Arc<str>),
    UnreadableEntries(RecordError),
}

const MISREAD: &str =
    "the group can scale from zero, and the autoscaler doesn't read its hint as what the Nodes get";

pub(super) fn wrong(annotation: &LabelKey, value: &str, place: &str) -> String {
    format!("{MISREAD}. Set the annotation {annotation}={value:?} {place}.")
}

pub(super) fn wrong_under_magnum(annotation: &LabelKey, value: &str) -> String {
    format!(
        "{MISREAD}: that would take {annotation}={value:?}. No edit lasts, since Magnum's driver rewrites the \
         annotation in the Cluster's topology at each resize, update and upgrade. Give the nodegroup a minimum of \
         one Node, or have pods select only what the hint has."
    )
}

pub(super) fn contested(annotation: &LabelKey, keeper: HintKeeper) -> String {
    let (who, way_out) = match keeper {
        HintKeeper::Topology => {
            ("the Cluster's topology, which sets it", "Keep it right there, or remove it from the topology.")
        }
        HintKeeper::Magnum => {
            ("Magnum's driver, which sets it", "Pods can rely only on what the driver lists.")
        }
        HintKeeper::Another => (
            "another field manager, which has put its own value back three times",
            "Find it with kubectl get --show-managed-fields, and take the annotation out of what it applies. \
             Writing resumes when the annotation next changes, or the controller restarts.",
        ),
    };
    format!("the autoscaler hint {annotation} is left to {who}. {way_out}")
}

pub(super) fn not_written(trouble: &HintTrouble) -> String {
    let cause = match trouble {
        HintTrouble::Forbidden => {
            "the right to patch groups is missing. Apply config/autoscaler-hints/rights.yaml, \
                                   or run without --write-autoscaler-hints"
                .to_owned()
        }
        HintTrouble::Failed(detail) => {
            format!(
                "{detail}. It is tried again. Writes to groups pass Cluster API's webhooks: check that it runs"
            )
        }
        HintTrouble::UnreadableEntries(cause) => format!(
            "the annotation {} {cause}. Delete it, and the entries that it listed become yours",
            names::HINT_ENTRIES
        ),
    };
    format!("the autoscaler hints are not written: {cause}.")
}
