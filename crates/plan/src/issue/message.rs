//! Each issue in words: what happened, then the way out.

use std::fmt::{self, Display, Formatter};

use capi_label_sync_api::record::{PolicyRef, RecordError};
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::{LabelKey, names};

use super::exceptions::{
    awaits_annotation, ignored, kept_in_place, kept_off, misses_control_plane, no_failure_domain,
    not_a_key_to_ignore, not_kept_off, outranked, set_by_another, too_many_ignored, unreadable_receipt,
};
use super::{Issue, Kept, LinkFault, LinkFaultKind, Paused, Resource, hints};
use crate::{Field, Refusal};

impl Display for LinkFault {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let way_out = match self.kind {
            LinkFaultKind::NodeUnreadable => {
                return write!(f, "{}, so it is not written. Check its labels and taints.", self.detail);
            }
            LinkFaultKind::SecretMissing => "The control plane provider creates it once the cluster is up.",
            LinkFaultKind::SecretRefused => {
                "Give it an https server with an inline CA and an inline token or client certificate."
            }
            LinkFaultKind::Unreachable => {
                "Check the workload API server and the Cluster's kubeconfig Secret."
            }
        };
        write!(f, "the Nodes can't be read: {}. {way_out}", self.detail)
    }
}

impl Display for Kept {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::DryRun(policy) => write!(f, "policy {policy} is a dry run. Set its dryRun to false to go on."),
            Self::OtherInstallation(policy) => write!(
                f,
                "it came from another installation's global policy {policy}. Apply a policy here that claims it."
            ),
            Self::UnknownInput => f.write_str("a policy that might want it can't be read. Correct that policy."),
            Self::Orphaned => {
                f.write_str("the group that gave it no longer owns the Machine. Restore the group or replace the Machine.")
            }
            Self::RoleUnsettled => f.write_str("the group's new role is ambiguous or refused. Settle the role."),
            Self::UsedBySelector => f.write_str(
                "a selector now uses it, so removing it could replace Machines. Take it out of the selector first.",
            ),
            Self::ControlPlaneRole => f.write_str("a control plane Node never loses its role."),
        }
    }
}

const UNKNOWN_OWNER: &str = "the Machine's Cluster, MachineSet or group is missing or can't be read, so nothing \
                             is written or removed. Restore that object, or delete the Machine.";

const AMBIGUOUS: &str =
    "two Nodes or two Machines share a providerID, so neither Node is written. Delete the one that is stale.";

fn paused(what: Paused) -> String {
    let (object, also) = match what {
        Paused::Cluster => ("Cluster", "set spec.paused to false, and "),
        Paused::Group => ("group", ""),
        Paused::Machine => ("Machine", ""),
    };
    format!(
        "the {object} is paused, so nothing is written. To go on, {also}remove its {} annotation.",
        names::PAUSED
    )
}

fn unreadable_record(cause: RecordError) -> String {
    let way_out = match cause {
        RecordError::Corrupt => "Delete the annotation to start a new record.",
        RecordError::Newer(_) => "Upgrade the controller.",
    };
    format!(
        "the record in the annotation {} {cause}, so nothing is written or removed. {way_out}",
        names::RECORD
    )
}

fn write_failed(resource: Resource, detail: &str) -> String {
    let way_out = match resource {
        Resource::Machine => {
            "Writes to Machines pass Cluster API's webhooks: check that its manager is running."
        }
        Resource::Node => {
            "Check that the kubeconfig may patch Nodes, and the workload cluster's admission rules."
        }
    };
    format!("a write to the {resource:?} failed and is being retried: {detail}. {way_out}")
}

fn policy_missing(policy: &PolicyRef, crd: CrdState) -> String {
    let (cause, first) = match crd {
        CrdState::Missing => ("its CRD is not installed", "Install the CRD and apply the policy"),
        CrdState::Terminating => ("its CRD is being deleted", "Install the CRD again and apply the policy"),
        CrdState::Unreadable => ("the controller may not read its CRD", "Apply this release's manifests"),
        _ => ("the Cluster was restored or moved, or the CRD installed again", "Apply the policy"),
    };
    format!(
        "policy {policy} is missing, and may only be not here yet: {cause}. Its keys are kept, and the startup \
         gate holds. {first}, or take the keys back with: capi-label-sync release --policy {policy}"
    )
}

fn denied(resource: Resource, field: Field, key: &LabelKey, detail: &str) -> String {
    format!(
        "the change to {field} \"{key}\" is denied on the {resource:?}, though other writes pass: {detail}. The \
         rest goes on, and this is tried again every {} s. To read why, make the change with kubectl \
         --dry-run=server. Then allow it in that admission rule, or use another key.",
        crate::denial::RETRY.as_secs()
    )
}

impl Display for Issue {
    #[expect(clippy::too_many_lines, reason = "one arm for each issue")]
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Paused(what) => paused(*what),
            Self::Unreachable(fault) => fault.to_string(),
            Self::UnreadableInput { kind, namespace, name } => format!(
                "{kind} {namespace}/{name} can't be read, so nothing is removed and the startup gate holds. \
                 Correct or delete it."
            ),
            Self::UnreadableRecord(cause) => unreadable_record(*cause),
            Self::UnreadableReceipt(cause) => unreadable_receipt(*cause),
            Self::AwaitsAnnotation { label, annotation } => awaits_annotation(label, annotation),
            Self::SetByAnother { key, loser, values } => set_by_another(key, loser, values),
            Self::KeptInPlace { field, key, winner, loser } => kept_in_place(*field, key, winner, loser),
            Self::KeptOff { taint, winner, loser } => kept_off(taint, winner, loser),
            Self::NotKeptOff { taint, winner, loser } => not_kept_off(taint, winner, loser),
            Self::NoFailureDomain { key, source } => no_failure_domain(key, source),
            Self::MissesControlPlane(source) => misses_control_plane(source),
            Self::Ignored { key, giver } => ignored(key, giver.as_ref()),
            Self::NotAKeyToIgnore(text) => not_a_key_to_ignore(text),
            Self::TooManyIgnored(max) => too_many_ignored(*max),
            Self::AmbiguousProviderId => AMBIGUOUS.to_owned(),
            Self::ProviderIdMismatch { listed, on_node } => format!(
                "no Node has the providerID {:?}, but one that nobody has says {on_node:?}. They must match to the \
                 letter, so that Node is not written. Make the infrastructure provider and the kubelet or cloud \
                 controller agree.",
                listed.as_str()
            ),
            Self::UnknownOwner => UNKNOWN_OWNER.to_owned(),
            Self::NodeOverdue => format!(
                "a Machine or instance has had its providerID for over {} minutes, and no Node has it. Check that \
                 the kubelet has joined and that its Node has that providerID, or delete the Machine.",
                crate::nodes::OVERDUE.as_secs() / 60
            ),
            Self::UnclaimedAtGate { count, example } => format!(
                "{count} Node(s) of the Cluster, such as {example}, wait at the startup gate with no providerID of \
                 a Machine or pool. If this lasts, check that the cloud controller tolerates the taint {}.",
                names::GATE
            ),
            Self::PolicyMissing { policy, crd } => policy_missing(policy, *crd),
            Self::DeletionGrace(policy) => format!(
                "policy {policy} was deleted, and its keys stay for a moment in case it comes back (--deletion-grace)."
            ),
            Self::Denied { resource, field, key, detail } => denied(*resource, *field, key, detail),
            Self::HeldByBudget { wait, budget, field, key } => {
                format!("the change to {field} \"{key}\" is held by {}: {wait}", budget.in_words())
            }
            Self::NotCopied { field, key } => format!(
                "Cluster API has not yet given the Node its own value of {field} \"{key}\". If this lasts, check \
                 that its manager runs and can reach the workload cluster."
            ),
            Self::Contested { field, key } => format!(
                "{field} \"{key}\" was reverted five times in a minute by another writer, so it is backed off. \
                 Find the writer with kubectl get --show-managed-fields, and give the key to one of the two."
            ),
            Self::WriteFailed { resource, detail } => write_failed(*resource, detail),
            Self::ReadFailed { detail } => format!(
                "a change waits until its inputs have been read afresh, which failed: {detail}. \
                 Check the management API server."
            ),
            Self::StrandedWithout(key) => format!(
                "label \"{key}\" differs from the template, and Cluster API won't update it: the Machine no longer \
                 matches its MachineSet's selector. Restore the selector's labels on the Machine, or delete it."
            ),
            Self::Undelivered(key) => format!(
                "Cluster API has not yet made label \"{key}\" on the Machine match the template. If this lasts, check \
                 that its manager runs and that no paused rollout is pending. Before v1.12 it leaves older MachineSets \
                 alone. A label set on the group instead doesn't wait for it."
            ),
            Self::Syncing => "changes are being written.".to_owned(),
            Self::HeadStart => {
                "waiting for Cluster API to copy a change to the Node first (--core-head-start).".to_owned()
            }
            Self::Conflict { field, key, winner, loser, lost_value } => format!(
                "{field} \"{key}\": the value from {winner} wins over {lost_value:?} from {loser}. {}",
                outranked(winner)
            ),
            Self::Refused { field: Field::Taint, key, source, cause: Refusal::OwnedByKubernetes } => format!(
                "taint {key:?} from {source} is refused: the kubelet, a node controller or the cloud controller owns \
                 the key. Use another key."
            ),
            Self::Refused { field, key, source, cause } => {
                format!("{field} {key:?} from {source} is refused: {cause}")
            }
            Self::AmbiguousRole { policy, roles } => format!(
                "the role is ambiguous ({}), so Nodes keep the one they have. Name one in roles.byNodeGroup of \
                 policy {policy}.",
                roles.iter().map(LabelKey::name).collect::<Vec<_>>().join(", ")
            ),
            Self::Stray(key) => format!(
                "label \"{key}\" is on the Node, but no source wants it. Remove it there, or list it under a \
                 policy's prune."
            ),
            Self::Kept { field, key, why } => format!("{field} \"{key}\" is kept as it is: {why}"),
            Self::Held(key) => format!(
                "label \"{key}\" is listed in {}, and the Machine is on an older template, or still being updated. It gets \
                 the label once it is replaced or updated; to give it to all, take it off that list.",
                names::CURRENT_TEMPLATE_ONLY
            ),
            Self::CurrentOnlyInTemplate(key) => format!(
                "label \"{key}\" is listed in {} but is also in the template, from where Cluster API spreads it to \
                 older Machines. Remove it from the template.",
                names::CURRENT_TEMPLATE_ONLY
            ),
            Self::Stranded => {
                "the Machine no longer matches its MachineSet's selector, so template labels don't \
                               reach it. Restore the selector's labels on the Machine, or delete it."
                    .to_owned()
            }
            Self::TooManyDryRuns => format!(
                "this dry run is not counted: only the first {} that select a group are. End some of the others.",
                crate::group::MAX_DRY_RUNS
            ),
            Self::AutoscalerHint { annotation, value, place } => hints::wrong(annotation, value, place),
            Self::MagnumsHint { annotation, value } => hints::wrong_under_magnum(annotation, value),
            Self::HintContested { annotation, keeper } => hints::contested(annotation, *keeper),
            Self::HintNotWritten(trouble) => hints::not_written(trouble),
        };
        f.write_str(&text)
    }
}
