//! Events on a group: one for each change that an operator would want to hear of, never one for each Node.

use capi_label_sync_api::report::{Finding, ReportStatus};
use capi_label_sync_api::view::Group;
use capi_label_sync_api::{TaintId, names};
use capi_label_sync_plan::Reason;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};

const MAX_MESSAGE: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    warning: bool,
    reason: &'static str,
    message: String,
}

impl Notice {
    pub fn hold_expired(taint: &TaintId, nodes: u32) -> Self {
        let message = format!(
            "restart taint {taint} was lifted from {nodes} Node(s) after its maxHoldSeconds. \
             Check the agent that should have removed it."
        );
        Self { warning: true, reason: "RestartTaintExpired", message }
    }

    /// What a new report says that the one before did not. `announced` is the last one said to be synced.
    pub fn between(before: Option<&ReportStatus>, after: &ReportStatus, announced: &Wants) -> Vec<Self> {
        let mut notices = Vec::new();
        let mut warn = |reason, list: fn(&ReportStatus) -> &Vec<Finding>, only: Option<Reason>| {
            let is_news = |finding: &&Finding| {
                only.is_none_or(|only| Reason::parse(&finding.reason) == Some(only))
                    && !before
                        .is_some_and(|before| list(before).iter().any(|old| old.message == finding.message))
            };
            let messages: Vec<_> =
                list(after).iter().filter(is_news).map(|finding| finding.message.as_str()).collect();
            if !messages.is_empty() {
                notices.push(Self { warning: true, reason, message: messages.join(" ") });
            }
        };
        warn("Refused", |status| &status.refusals, None);
        warn("Contested", |status| &status.obstacles, Some(Reason::Contested));
        warn("AutoscalerHint", |status| &status.warnings, Some(Reason::AutoscalerHint));
        if let Some(synced) =
            after.synced().filter(|synced| synced.is_true() && Wants::of(after) != *announced)
        {
            notices.push(Self { warning: false, reason: "Synced", message: synced.message.clone() });
        }
        notices
    }

    pub fn on(self, group: &Group, now: Timestamp) -> Event {
        let namespace = Some(group.meta.namespace.to_string());
        Event {
            metadata: ObjectMeta {
                generate_name: Some("capi-label-sync-".to_owned()),
                namespace: namespace.clone(),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(group.api_version.to_string()),
                kind: Some(group.kind.to_string()),
                name: Some(group.meta.name.to_string()),
                uid: Some(group.meta.uid.to_string()),
                namespace,
                ..ObjectReference::default()
            },
            type_: Some(if self.warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.reason.to_owned()),
            message: Some(self.message.chars().take(MAX_MESSAGE).collect()),
            source: Some(EventSource { component: Some(names::FIELD_MANAGER.to_owned()), host: None }),
            reporting_component: Some(names::FIELD_MANAGER.to_owned()),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_past_the_limit_is_cut_between_characters() {
        let notice = Notice { warning: true, reason: "Refused", message: "é".repeat(MAX_MESSAGE + 1) };
        let event = notice.on(&Group::default(), Timestamp::UNIX_EPOCH);
        assert_eq!(event.message, Some("é".repeat(MAX_MESSAGE)));
    }
}
