//! Events on a group: one for each change that an operator would want to hear of, never one for each Node.

use capi_label_sync_api::TaintId;
use capi_label_sync_api::report::{Finding, ReportStatus};
use capi_label_sync_plan::Reason;

use crate::engine::event::Notice;

pub fn hold_expired(taint: &TaintId, nodes: u32) -> Notice {
    let message = format!(
        "restart taint {taint} was lifted from {nodes} Node(s) after its maxHoldSeconds. \
         Check the agent that should have removed it."
    );
    Notice::warning("RestartTaintExpired", message)
}

/// What a new report says that the one before did not. `announced` is the last one said to be synced.
pub fn between(before: Option<&ReportStatus>, after: &ReportStatus, announced: &Wants) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut warn = |list: fn(&ReportStatus) -> &Vec<Finding>, only: Option<Reason>| {
        let is_news = |finding: &&Finding| {
            only.is_none_or(|only| Reason::parse(&finding.reason) == Some(only))
                && !before.is_some_and(|before| list(before).iter().any(|old| old.message == finding.message))
        };
        let messages: Vec<_> =
            list(after).iter().filter(is_news).map(|finding| finding.message.as_str()).collect();
        if !messages.is_empty() {
            notices.push(Notice::warning(only.map_or("Refused", Reason::as_str), messages.join(" ")));
        }
    };
    warn(|status| &status.refusals, None);
    for reason in [Reason::Contested, Reason::Denied, Reason::PolicyMissing] {
        warn(|status| &status.obstacles, Some(reason));
    }
    warn(|status| &status.warnings, Some(Reason::AutoscalerHint));
    if let Some(synced) = after.synced().filter(|synced| synced.is_true() && Wants::of(after) != *announced) {
        notices.push(Notice::normal(Reason::Synced.as_str(), synced.message.clone()));
    }
    notices
}

/// What a group's Nodes should have. A new Machine or a mended Node doesn't change it, and so is no Event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wants(Vec<String>);

impl Wants {
    pub fn of(status: &ReportStatus) -> Self {
        let labels = status.labels.iter().map(|label| format!("{}={}", label.key, label.value));
        let annotations = status.annotations.iter().map(ToString::to_string);
        Self(labels.chain(annotations).chain(status.taints.iter().cloned()).collect())
    }
}
