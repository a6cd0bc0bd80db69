//! Gathers what the plan says from here, and fills in from the report what only the controller can know.

use std::fmt::Display;

use capi_label_sync_api::report::{Finding, ReportStatus};
use capi_label_sync_plan::{Issue, Kept, LinkFault, LinkFaultKind, Member, Reason};

/// These come from what the controller remembers, or from its own connection.
fn is_controllers_own(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Contested
            | Reason::Denied
            | Reason::DeletionGrace
            | Reason::HeldByBudget
            | Reason::MachineWriteFailed
            | Reason::NodeWriteFailed
            | Reason::ReadFailed
            | Reason::CoreHeadStart
            | Reason::HintContested
            | Reason::HintNotWritten
            | Reason::ClusterUnreachable
            | Reason::KubeconfigMissing
            | Reason::KubeconfigRefused
    )
}

/// No one member's plan shows these.
fn is_of_the_whole_group(reason: Reason) -> bool {
    matches!(reason, Reason::UnclaimedAtGate | Reason::UnknownOwner | Reason::PolicyMissing)
}

fn needs_nodes(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Stray
            | Reason::SetByAnother
            | Reason::AmbiguousProviderId
            | Reason::UnreadableNode
            | Reason::ProviderIdMismatch
            | Reason::NodeOverdue
    )
}

fn stops_writes(reason: Reason) -> bool {
    let is_about_hints = matches!(reason, Reason::HintContested | Reason::HintNotWritten);
    (is_controllers_own(reason) && !is_about_hints)
        || matches!(reason, Reason::NoController | Reason::NoReport)
}

/// What the user may not read, or can't reach.
#[derive(Clone, Copy)]
pub struct Blind {
    pub to_global_policies: bool,
    pub to_nodes: bool,
    /// Which entries of a hint are stale depends on earlier reports, so a current one knows better.
    pub to_hints: bool,
}

pub struct Findings {
    pub all: Vec<Finding>,
    blind: Blind,
}

impl Findings {
    pub fn new(blind: Blind) -> Self {
        Self { all: Vec::new(), blind }
    }

    /// `member` is `None` for what concerns the group as a whole.
    pub fn add(
        &mut self,
        reason: Reason,
        key: Option<&str>,
        message: &impl Display,
        member: Option<Member<'_>>,
    ) {
        let message = message.to_string();
        let count = u32::from(member.is_some());
        match self.all.iter_mut().find(|old| old.key.as_deref() == key && old.message == message) {
            Some(old) if old.count > 0 => old.count += count,
            Some(_) => {}
            None => self.all.push(Finding {
                reason: reason.as_str().to_owned(),
                key: key.map(str::to_owned),
                message,
                count,
                example: member.map(|member| member.name().to_owned()),
            }),
        }
    }

    pub fn add_strays(&mut self, strays: Vec<Finding>) {
        if !self.blind.to_global_policies {
            self.all.extend(strays);
        }
    }

    pub fn add_issue(&mut self, issue: &Issue, member: Option<Member<'_>>) {
        let is_sure = match issue {
            // That a laptop can't reach a cluster says nothing about the controller.
            Issue::Unreachable(LinkFault { kind: LinkFaultKind::Unreachable, .. }) => false,
            _ if issue.right_hint().is_some() => !self.blind.to_hints && !self.blind.to_global_policies,
            Issue::Syncing
            | Issue::Conflict { .. }
            | Issue::Ignored { .. }
            | Issue::NoFailureDomain { .. }
            | Issue::Kept { why: Kept::OtherInstallation(_), .. } => !self.blind.to_global_policies,
            _ => true,
        };
        if is_sure {
            self.add(issue.reason_code(), issue.key(), issue, member);
        }
    }

    /// With `only`, leaves out what the report shows to be about some other Machine.
    pub fn add_reported(&mut self, report: &ReportStatus, only: Option<Member<'_>>) {
        let lists =
            [&report.obstacles, &report.refusals, &report.conflicts, &report.strays, &report.warnings];
        let own = self.all.len();
        for finding in lists.into_iter().flatten() {
            let reason = Reason::parse(&finding.reason);
            let is_needed = reason.is_some_and(is_controllers_own)
                || self.blind.to_global_policies
                || reason.is_some_and(is_of_the_whole_group)
                || (self.blind.to_hints && reason == Some(Reason::AutoscalerHint))
                || (self.blind.to_nodes && reason.is_some_and(needs_nodes));
            let is_anothers =
                only.is_some_and(|it| finding.count == 1 && finding.example.as_deref() != Some(it.name()));
            let is_known =
                self.all.iter().take(own).any(|old| old.reason == finding.reason && old.key == finding.key);
            if is_needed && !is_anothers && !is_known {
                self.all.push(finding.clone());
            }
        }
    }

    /// With `key`, only those about it or about every key.
    pub fn finish(mut self, key: Option<&str>) -> Vec<Finding> {
        self.all.retain(|finding| key.is_none() || finding.key.is_none() || finding.key.as_deref() == key);
        // The plan calls whatever it would write "being written", which is untrue while something is in the way.
        if self.all.iter().filter_map(|finding| Reason::parse(&finding.reason)).any(stops_writes) {
            self.all.retain(|finding| Reason::parse(&finding.reason) != Some(Reason::Syncing));
        }
        self.all
    }
}
