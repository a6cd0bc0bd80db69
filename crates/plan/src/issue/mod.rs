//! Everything that the rules have to say, as values. `message` puts them in words.

mod exceptions;
mod hints;
mod message;
mod stray;

use std::sync::Arc;

use capi_label_sync_api::record::{PolicyRef, RecordError};
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::{LabelKey, LabelValue, Name, Namespace, ProviderId, TaintId};

pub use self::hints::{HintKeeper, HintTrouble};
pub use self::stray::Strays;
pub(crate) use self::stray::node_name;
use crate::budget::{BudgetId, Wait};
use crate::{Field, Kind, Reason, Refusal, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paused {
    Cluster,
    Group,
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Machine,
    Node,
}

/// Why a workload cluster can't be read. The detail is always our own wording, never the server's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkFault {
    pub kind: LinkFaultKind,
    pub detail: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LinkFaultKind {
    SecretMissing,
    SecretRefused,
    Unreachable,
    NodeUnreadable,
}

/// Why something that no source wants any more is left where it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kept {
    DryRun(PolicyRef),
    OtherInstallation(PolicyRef),
    UnknownInput,
    Orphaned,
    RoleUnsettled,
    UsedBySelector,
    ControlPlaneRole,
}

/// The list of a report that an issue belongs in. Only an obstacle keeps a group from being in sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Obstacle,
    Conflict,
    Refusal,
    Stray,
    Warning,
}

/// Obstacles come first, ordered so that the least is the one that an operator should hear about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Issue {
    Paused(Paused),
    Unreachable(LinkFault),
    UnreadableInput {
        kind: Kind,
        namespace: Namespace,
        name: Name,
    },
    UnreadableRecord(RecordError),
    #[doc(hidden)]
    UnreadableReceipt(RecordError),
    AmbiguousProviderId,
    /// A Machine is named for the group, and its owner is missing.
    UnknownOwner,
    /// A Node that nobody has is almost surely this member's.
    ProviderIdMismatch {
        listed: ProviderId,
        on_node: String,
    },
    /// It has long had a providerID, and no Node.
    NodeOverdue,
    /// The keys of a policy that may only be not here yet are kept.
    PolicyMissing {
        policy: PolicyRef,
        crd: CrdState,
    },
    Contested {
        field: Field,
        key: LabelKey,
    },
    /// An API server takes other writes to the object, but not this key.
    Denied {
        resource: Resource,
        field: Field,
        key: LabelKey,
        detail: Arc<str>,
    },
    WriteFailed {
        resource: Resource,
        detail: Arc<str>,
    },
    ReadFailed {
        detail: Arc<str>,
    },
    /// A budget has yet to let a disruptive change of this key go.
    #[doc(hidden)]
    HeldByBudget {
        wait: Wait,
        budget: BudgetId,
        field: Field,
        key: LabelKey,
    },
    /// The Machine no longer matches its MachineSet's selector, and a template label differs.
    StrandedWithout(LabelKey),
    /// The template and the Machine disagree, and it is core's to settle.
    Undelivered(LabelKey),
    /// Core has another value for an annotation or taint than the Node, and it is core's to settle.
    NotCopied {
        field: Field,
        key: LabelKey,
    },
    /// The keys of a policy that has just been deleted are kept for a moment.
    DeletionGrace(PolicyRef),
    Syncing,
    HeadStart,
    /// A label stays off the Node until this included annotation can go with it.
    #[doc(hidden)]
    AwaitsAnnotation {
        label: LabelKey,
        annotation: LabelKey,
    },

    Conflict {
        field: Field,
        key: LabelKey,
        winner: Source,
        loser: Source,
        lost_value: String,
    },
    /// Something else put a cloud label on the Node. `values` are that one's, and the one that is wanted.
    #[doc(hidden)]
    SetByAnother {
        key: LabelKey,
        loser: Source,
        values: Box<[LabelValue; 2]>,
    },
    /// An initial key loses to a source that keeps the key in place.
    #[doc(hidden)]
    KeptInPlace {
        field: Field,
        key: LabelKey,
        winner: Source,
        loser: Source,
    },
    /// A taint loses to a stronger policy's `absentTaints`.
    #[doc(hidden)]
    KeptOff {
        taint: TaintId,
        winner: Source,
        loser: Source,
    },
    /// `absentTaints` loses to a stronger source of the taint.
    #[doc(hidden)]
    NotKeptOff {
        taint: TaintId,
        winner: Source,
        loser: Source,
    },
    Refused {
        field: Field,
        key: String,
        source: Source,
        cause: Refusal,
    },
    AmbiguousRole {
        policy: PolicyRef,
        roles: Vec<LabelKey>,
    },
    #[doc(hidden)]
    NotAKeyToIgnore(String),
    /// How many keys of the `ignore` annotation count.
    #[doc(hidden)]
    TooManyIgnored(usize),
    Stray(LabelKey),

    /// The key is in the Machine's `ignore` annotation. `giver` would have it otherwise.
    #[doc(hidden)]
    Ignored {
        key: LabelKey,
        giver: Option<Source>,
    },
    /// `labelsFrom` gives this member nothing.
    #[doc(hidden)]
    NoFailureDomain {
        key: LabelKey,
        source: Source,
    },
    /// A policy keeps the control plane's taint off workers alone.
    #[doc(hidden)]
    MissesControlPlane(Source),
    Kept {
        field: Field,
        key: LabelKey,
        why: Kept,
    },
    /// Held back from an older Machine by `current-template-only`.
    Held(LabelKey),
    CurrentOnlyInTemplate(LabelKey),
    Stranded,
    TooManyDryRuns,
    AutoscalerHint {
        annotation: LabelKey,
        value: String,
        place: String,
    },
    /// As `AutoscalerHint`, where there is no place to correct it.
    #[doc(hidden)]
    MagnumsHint {
        annotation: LabelKey,
        value: String,
    },
    #[doc(hidden)]
    HintContested {
        annotation: LabelKey,
        keeper: HintKeeper,
    },
    #[doc(hidden)]
    HintNotWritten(HintTrouble),
    /// Nodes of the Cluster are held at the gate, and no Machine or pool has them.
    UnclaimedAtGate {
        count: u32,
        example: Name,
    },
}

impl Issue {
    /// The key may be any text, so it is cut short.
    pub(crate) fn refused(field: Field, key: &str, source: Source, cause: Refusal) -> Self {
        Self::Refused { field, key: key.chars().take(320).collect(), source, cause }
    }

    pub(crate) fn conflict(
        (field, key): (Field, &LabelKey),
        winner: &Source,
        loser: &Source,
        lost_value: &impl ToString,
    ) -> Self {
        let lost_value = lost_value.to_string().chars().take(63).collect();
        Self::Conflict { field, key: key.clone(), winner: winner.clone(), loser: loser.clone(), lost_value }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Conflict { .. }
            | Self::SetByAnother { .. }
            | Self::KeptInPlace { .. }
            | Self::KeptOff { .. }
            | Self::NotKeptOff { .. } => Class::Conflict,
            Self::Refused { .. }
            | Self::AmbiguousRole { .. }
            | Self::NotAKeyToIgnore(_)
            | Self::TooManyIgnored(_) => Class::Refusal,
            Self::Stray(_) => Class::Stray,
            Self::Kept { .. }
            | Self::Ignored { .. }
            | Self::NoFailureDomain { .. }
            | Self::MissesControlPlane(_)
            | Self::Held(_)
            | Self::CurrentOnlyInTemplate(_)
            | Self::Stranded
            | Self::TooManyDryRuns
            | Self::UnclaimedAtGate { .. }
            | Self::MagnumsHint { .. }
            | Self::HintContested { .. }
            | Self::HintNotWritten(_)
            | Self::AutoscalerHint { .. } => Class::Warning,
            _ => Class::Obstacle,
        }
    }

    /// One CamelCase word from a fixed set, for conditions, Events and JSON.
    pub fn reason(&self) -> &'static str {
        self.reason_code().as_str()
    }

    #[doc(hidden)]
    pub fn reason_code(&self) -> Reason {
        match self {
            Self::Paused(_) => Reason::Paused,
            Self::Unreachable(fault) => match fault.kind {
                LinkFaultKind::SecretMissing => Reason::KubeconfigMissing,
                LinkFaultKind::SecretRefused => Reason::KubeconfigRefused,
                LinkFaultKind::Unreachable => Reason::ClusterUnreachable,
                LinkFaultKind::NodeUnreadable => Reason::UnreadableNode,
            },
            Self::UnreadableInput { .. } => Reason::UnreadableInput,
            Self::UnreadableRecord(_) | Self::UnreadableReceipt(_) => Reason::UnreadableRecord,
            Self::AmbiguousProviderId => Reason::AmbiguousProviderId,
            Self::Contested { .. } => Reason::Contested,
            Self::WriteFailed { resource: Resource::Machine, .. } => Reason::MachineWriteFailed,
            Self::WriteFailed { resource: Resource::Node, .. } => Reason::NodeWriteFailed,
            Self::ReadFailed { .. } => Reason::ReadFailed,
            Self::HeldByBudget { .. } => Reason::HeldByBudget,
            Self::StrandedWithout(_) | Self::Stranded => Reason::Stranded,
            Self::Undelivered(_) | Self::NotCopied { .. } => Reason::WaitingForCore,
            Self::ProviderIdMismatch { .. } => Reason::ProviderIdMismatch,
            Self::UnknownOwner => Reason::UnknownOwner,
            Self::NodeOverdue => Reason::NodeOverdue,
            Self::PolicyMissing { .. } => Reason::PolicyMissing,
            Self::Denied { .. } => Reason::Denied,
            Self::DeletionGrace(_) => Reason::DeletionGrace,
            Self::UnclaimedAtGate { .. } => Reason::UnclaimedAtGate,
            Self::Syncing => Reason::Syncing,
            Self::HeadStart => Reason::CoreHeadStart,
            Self::AwaitsAnnotation { .. } => Reason::AwaitsAnnotation,
            Self::Conflict { .. }
            | Self::KeptInPlace { .. }
            | Self::KeptOff { .. }
            | Self::NotKeptOff { .. } => Reason::Outranked,
            Self::SetByAnother { .. } => Reason::SetByAnother,
            Self::NotAKeyToIgnore(_) | Self::TooManyIgnored(_) => Reason::Invalid,
            Self::Ignored { .. } => Reason::Ignored,
            Self::NoFailureDomain { .. } => Reason::NoFailureDomain,
            Self::MissesControlPlane(_) => Reason::ControlPlaneNotSelected,
            Self::Refused { cause, .. } => cause.reason_code(),
            Self::AmbiguousRole { .. } => Reason::AmbiguousRole,
            Self::Stray(_) => Reason::Stray,
            Self::TooManyDryRuns => Reason::TooManyDryRuns,
            Self::Kept { .. } => Reason::Kept,
            Self::Held(_) => Reason::HeldForCurrentTemplate,
            Self::CurrentOnlyInTemplate(_) => Reason::CurrentTemplateOnlyIgnored,
            Self::AutoscalerHint { .. } | Self::MagnumsHint { .. } => Reason::AutoscalerHint,
            Self::HintContested { .. } => Reason::HintContested,
            Self::HintNotWritten(_) => Reason::HintNotWritten,
        }
    }

    /// The key concerned. An issue with none concerns every key.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Refused { key, .. } => Some(key),
            Self::Contested { key, .. }
            | Self::Denied { key, .. }
            | Self::HeldByBudget { key, .. }
            | Self::NotCopied { key, .. }
            | Self::Conflict { key, .. }
            | Self::Kept { key, .. }
            | Self::AwaitsAnnotation { label: key, .. }
            | Self::SetByAnother { key, .. }
            | Self::KeptInPlace { key, .. }
            | Self::KeptOff { taint: TaintId { key, .. }, .. }
            | Self::NotKeptOff { taint: TaintId { key, .. }, .. }
            | Self::Ignored { key, .. }
            | Self::NoFailureDomain { key, .. }
            | Self::AutoscalerHint { annotation: key, .. }
            | Self::MagnumsHint { annotation: key, .. }
            | Self::HintContested { annotation: key, .. }
            | Self::StrandedWithout(key)
            | Self::Undelivered(key)
            | Self::Stray(key)
            | Self::Held(key)
            | Self::CurrentOnlyInTemplate(key) => Some(key.as_str()),
            _ => None,
        }
    }

    /// The sort of thing that [`Self::key`] names.
    #[doc(hidden)]
    pub fn field(&self) -> Field {
        match self {
            Self::Refused { field, .. }
            | Self::Contested { field, .. }
            | Self::Denied { field, .. }
            | Self::HeldByBudget { field, .. }
            | Self::NotCopied { field, .. }
            | Self::Conflict { field, .. }
            | Self::KeptInPlace { field, .. }
            | Self::Kept { field, .. } => *field,
            Self::KeptOff { .. } | Self::NotKeptOff { .. } => Field::Taint,
            _ => Field::Label,
        }
    }

    /// The annotation of an autoscaler hint that is wrong, and the value that it should have.
    #[doc(hidden)]
    pub fn right_hint(&self) -> Option<(&LabelKey, &str)> {
        match self {
            Self::AutoscalerHint { annotation, value, .. } | Self::MagnumsHint { annotation, value } => {
                Some((annotation, value))
            }
            _ => None,
        }
    }

    /// The policy whose author has something to correct.
    pub fn blames(&self) -> Option<&PolicyRef> {
        match self {
            Self::Refused { source, .. } => source.policy(),
            Self::AmbiguousRole { policy, .. } => Some(policy),
            _ => None,
        }
    }
}
