//! Whether a group's report can be believed.

use std::fmt;

use capi_label_sync_api::report::{Digests, ReportStatus};
use capi_label_sync_plan::{Issue, Paused, Reason};

use super::{FleetGroup, Liveness};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    NoController(String),
    /// A paused group gets no report.
    Paused(Paused),
    NoReport,
    Outdated,
}

impl Doubt {
    pub fn reason(&self) -> Reason {
        match self {
            Self::NoController(_) => Reason::NoController,
            Self::Paused(what) => Issue::Paused(*what).reason_code(),
            Self::NoReport => Reason::NoReport,
            Self::Outdated => Reason::ReportOutdated,
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoController(evidence) => write!(
                f,
                "no controller is running: {evidence}. Install or start capi-label-sync, or read its pod's log."
            ),
            Self::Paused(what) => Issue::Paused(*what).fmt(f),
            Self::NoReport => f.write_str(
                "the group has no report yet. If this lasts, no controller is running for it: check that one is \
                 up, without --dry-run, and that its --namespace and --watch-filter cover the Cluster.",
            ),
            Self::Outdated => f.write_str(
                "the report is from before the latest edit. If this lasts, no controller is running for the \
                 group, or it is another release than this command.",
            ),
        }
    }
}

/// Whether a group is in sync, and why.
pub struct Verdict {
    pub is_synced: bool,
    pub reason: String,
    pub message: String,
}

impl FleetGroup {
    /// `report` is what [`Self::believable`] gave.
    pub fn verdict(report: Result<&ReportStatus, Doubt>) -> Verdict {
        match report.and_then(|status| status.synced().ok_or(Doubt::NoReport)) {
            Ok(it) => {
                Verdict { is_synced: it.is_true(), reason: it.reason.clone(), message: it.message.clone() }
            }
            Err(doubt) => Verdict {
                is_synced: false,
                reason: doubt.reason().as_str().to_owned(),
                message: doubt.to_string(),
            },
        }
    }

    /// `live` are the digests of the objects as read. `knows_machines` says that the controller is known to
    /// have seen the Machines as they were at some time since the command began.
    pub fn believable(&self, live: &Digests, knows_machines: bool) -> Result<&ReportStatus, Doubt> {
        if let Liveness::Stopped(evidence) = &self.controller {
            return Err(Doubt::NoController(evidence.clone()));
        }
        let status =
            self.status().ok_or_else(|| self.plan.paused().map_or(Doubt::NoReport, Doubt::Paused))?;
        let is_current = status.inputs.group == live.group
            && (self.hidden_policies.is_some() || status.inputs.global_policies == live.global_policies)
            // Machines never hold still while they are being written, and a "not yet" needs no proof.
            && (knows_machines || status.inputs.machines == live.machines || !status.is_synced());
        if is_current { Ok(status) } else { Err(Doubt::Outdated) }
    }
}
