//! Gathers what the plan says from here, and fills in from the report what only the controller can know.

use std::fmt::Display;

use capi_label_sync_api::report::{Finding, ReportStatus};
use capi_label_sync_plan::{Issue, Kept, LinkFault, LinkFaultKind, Subject};

/// These come from what the controller remembers, or from its own connection.
const CONTROLLERS_OWN: [&str; 8] = [
    "Contested",
    "MachineWriteFailed",
    "NodeWriteFailed",
    "ReadFailed",
    "CoreHeadStart",
    "ClusterUnreachable",
    "KubeconfigMissing",
    "KubeconfigRefused",
];
const NEED_NODES: [&str; 3] = ["Stray", "AmbiguousProviderID", "UnreadableNode"];

/// What the user may not read, or can't reach.
#[derive(Clone, Copy)]
pub struct Blind {
    pub to_global_policies: bool,
    pub to_nodes: bool,
}

pub struct Findings {
    pub all: Vec<Finding>,
    blind: Blind,
}

impl Findings {
    pub fn new(blind: Blind) -> Self {
        Self { all: Vec::new(), blind }
    }

    /// `subject` is `None` for what concerns the group as a whole.
    pub fn add(
        &mut self,
        reason: &str,
        key: Option<&str>,
        message: &impl Display,
        subject: Option<Subject<'_>>,
    ) {
        let (message, count) = (message.to_string(), u32::from(subject.is_some()));
        match self.all.iter_mut().find(|old| old.key.as_deref() == key && old.message == message) {
            Some(old) if old.count > 0 => old.count += count,
            Some(_) => {}
            None => self.all.push(Finding {
                reason: reason.to_owned(),
                key: key.map(str::to_owned),
                message,
                count,
                example: subject.map(|subject| subject.name().to_owned()),
            }),
        }
    }

    pub fn add_issue(&mut self, issue: &Issue, subject: Option<Subject<'_>>) {
        let is_sure = match issue {
            // That a laptop can't reach a cluster says nothing about the controller.
            Issue::Unreachable(LinkFault { kind: LinkFaultKind::Unreachable, .. }) => false,
            Issue::Syncing
            | Issue::Stray(_)
            | Issue::Conflict { .. }
            | Issue::AutoscalerHint { .. }
            | Issue::Kept { why: Kept::OtherInstallation(_), .. } => !self.blind.to_global_policies,
            _ => true,
        };
        if is_sure {
            self.add(issue.reason(), issue.key(), issue, subject);
        }
    }

    /// With `only`, leaves out what the report shows to be about some other Machine.
    pub fn add_reported(&mut self, report: &ReportStatus, only: Option<Subject<'_>>) {
        let lists =
            [&report.obstacles, &report.refusals, &report.conflicts, &report.strays, &report.warnings];
        let own = self.all.len();
        for finding in lists.into_iter().flatten() {
            let reason = finding.reason.as_str();
            let is_needed = CONTROLLERS_OWN.contains(&reason)
                || self.blind.to_global_policies
                || (self.blind.to_nodes && NEED_NODES.contains(&reason));
            let is_anothers =
                only.is_some_and(|it| finding.count == 1 && finding.example.as_deref() != Some(it.name()));
            let is_known =
                self.all.iter().take(own).any(|old| old.reason == reason && old.key == finding.key);
            if is_needed && !is_anothers && !is_known {
                self.all.push(finding.clone());
            }
        }
    }

    /// With `key`, only those about it or about every key.
    pub fn finish(mut self, key: Option<&str>) -> Vec<Finding> {
        self.all.retain(|finding| key.is_none() || finding.key.is_none() || finding.key.as_deref() == key);
        // The plan calls whatever it would write "being written", which is untrue while something is in the way.
        let stops_writes = |reason: &str| {
            CONTROLLERS_OWN.contains(&reason) || ["NoController", "NoReport"].contains(&reason)
        };
        if self.all.iter().any(|it| stops_writes(&it.reason)) {
            self.all.retain(|finding| finding.reason != Issue::Syncing.reason());
        }
        self.all
    }
}
