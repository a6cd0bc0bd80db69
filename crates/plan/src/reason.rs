//! The one word for each cause that a report or a command gives for how a group or a key stands.

/// Programs match on the words, so none is ever respelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum Reason {
    // An issue.
    Paused,
    KubeconfigMissing,
    KubeconfigRefused,
    ClusterUnreachable,
    UnreadableNode,
    UnreadableInput,
    UnreadableRecord,
    #[strum(serialize = "AmbiguousProviderID")]
    AmbiguousProviderId,
    #[strum(serialize = "ProviderIDMismatch")]
    ProviderIdMismatch,
    NodeOverdue,
    PolicyMissing,
    Contested,
    Denied,
    MachineWriteFailed,
    NodeWriteFailed,
    ReadFailed,
    HeldByBudget,
    Stranded,
    WaitingForCore,
    Syncing,
    CoreHeadStart,
    DeletionGrace,
    AwaitsAnnotation,
    Outranked,
    SetByAnother,
    Ignored,
    NoFailureDomain,
    ControlPlaneNotSelected,
    AmbiguousRole,
    Stray,
    TooManyDryRuns,
    Kept,
    HeldForCurrentTemplate,
    CurrentTemplateOnlyIgnored,
    AutoscalerHint,
    HintContested,
    HintNotWritten,
    UnclaimedAtGate,

    // A refusal.
    Invalid,
    UsedBySelector,
    #[strum(serialize = "OwnedByClusterAPI")]
    OwnedByClusterApi,
    OwnedByKubernetes,
    ControlPlaneRoleOnWorker,
    TooLarge,
    RecordFull,

    // Why a key is absent.
    OutOfScope,
    PolicyIsDryRun,
    NotSelected,
    NoSource,

    // A group with no obstacle.
    Synced,
    SyncedWithRefusals,

    // Why a command can't believe a report.
    NoController,
    NoReport,
    ReportOutdated,

    // Why a Machine or a Node is not written.
    NoNode,
    NoMachine,
    UnknownOwner,
    Deleting,
}

impl Reason {
    /// `None` for a word that only another release knows.
    pub fn parse(word: &str) -> Option<Self> {
        word.parse().ok()
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
