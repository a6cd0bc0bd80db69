//! In words, why a key loses to another source, or why one Node doesn't get it as the others do.

use capi_label_sync_api::record::RecordError;
use capi_label_sync_api::{LabelKey, LabelValue, TaintId, names};

use crate::{Field, Source};

pub(super) fn outranked(winner: &Source) -> &'static str {
    match winner {
        Source::Policy(_) => "Change it there, or give the other policy a higher priority.",
        _ => "Change it there, or remove it there.",
    }
}

pub(super) fn kept_in_place(field: Field, key: &LabelKey, winner: &Source, loser: &Source) -> String {
    format!(
        "{field} \"{key}\" is kept in place for {winner}, so it is put back though {loser} gives it only once. To let \
         an agent change it, remove it from {winner}."
    )
}

pub(super) fn kept_off(taint: &TaintId, winner: &Source, loser: &Source) -> String {
    format!(
        "taint {taint}: absentTaints of {winner} wins over {loser}, which gives it. {}",
        outranked(winner)
    )
}

pub(super) fn not_kept_off(taint: &TaintId, winner: &Source, loser: &Source) -> String {
    format!("taint {taint}: {winner} gives it, and wins over absentTaints of {loser}. {}", outranked(winner))
}

pub(super) fn set_by_another(key: &LabelKey, loser: &Source, [on_node, wanted]: &[LabelValue; 2]) -> String {
    format!(
        "label \"{key}\": something else put \"{on_node}\" on the Node, and that stays instead of \"{wanted}\" from \
         {loser}. If no cloud controller or kubelet sets it, remove it there: kubectl label node NAME {key}-"
    )
}

pub(super) fn no_failure_domain(key: &LabelKey, source: &Source) -> String {
    format!(
        "label \"{key}\" is not given: {source} takes it from a Machine's spec.failureDomain, and there is none. Put \
         the label on the group, or give the group a failure domain, which replaces its Machines."
    )
}

pub(super) fn misses_control_plane(source: &Source) -> String {
    format!(
        "absentTaints of {source} lists the control plane's taint, but the policy selects only workers, so no control \
         plane Node loses it. List ControlPlane under its groupKinds."
    )
}

pub(super) fn awaits_annotation(label: &LabelKey, annotation: &LabelKey) -> String {
    format!(
        "label \"{label}\" waits for the annotation \"{annotation}\", which may be meant to be read with it. It \
         follows as soon as that is on the Node."
    )
}

pub(super) fn ignored(key: &LabelKey, giver: Option<&Source>) -> String {
    let effect = match giver {
        Some(Source::Template) => {
            "the template has it, and Cluster API keeps that value on the Machine. To let one \
                                   Node differ, move the label from the template to the group"
                .to_owned()
        }
        Some(giver) => format!(
            "this Machine is an exception to {giver}. Edit a label on the Machine, and a taint or annotation on \
             the Node. To end it, take the key out of the annotation"
        ),
        None => {
            "no group or policy gives it. Check its spelling, or take it out of the annotation".to_owned()
        }
    };
    format!("\"{key}\" is in the Machine's annotation {}: {effect}.", names::IGNORE)
}

pub(super) fn not_a_key_to_ignore(text: &str) -> String {
    format!(
        "{text:?} in the Machine's annotation {} is no key, so nothing is ignored for it. List keys alone, with no \
         value or effect, and commas between them.",
        names::IGNORE
    )
}

pub(super) fn too_many_ignored(max: usize) -> String {
    format!(
        "only the first {max} keys in the Machine's annotation {} are ignored. Shorten it.",
        names::IGNORE
    )
}

pub(super) fn unreadable_receipt(cause: RecordError) -> String {
    let way_out = match cause {
        RecordError::Corrupt => "Delete the annotation, and the Node gets any initial label that it lacks.",
        RecordError::Newer(_) => "Upgrade the controller.",
    };
    format!(
        "the Node's annotation {} {cause}, so its initial keys and cloud labels are left as they are. {way_out}",
        names::RECEIPT
    )
}
