//! What is remembered of one group, and the live read that comes before a removal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::{PolicyRef, Record, RecordError};
use capi_label_sync_api::report::NodeCounts;
use capi_label_sync_api::view::Report;
use capi_label_sync_plan::{GroupPlan, Issue, LabelClock};
use jiff::Timestamp;

use super::cluster::{ClusterState, Timer};
use super::message::Expired;
use super::pace::Retry;
use super::report::{self, ReportState};
use super::{Action, Env, GroupKey, Request, later};
use crate::events::Notice;

/// Nodes that reboot together have their holds run out together, and share one Event.
const EXPIRY_BATCH: Duration = Duration::from_secs(1);

pub(super) struct GroupState {
    pub plan: Arc<GroupPlan>,
    /// What the authors of its policies have to correct.
    pub problems: Vec<(PolicyRef, Issue)>,
    pub template_clock: LabelClock,
    /// The record as the report last had it. It outlives a deleted report, and goes into the next.
    pub pool_record: Result<Record, RecordError>,
    /// A member waits for a live read.
    pub wants_confirmation: bool,
    /// When the last live read that agreed with `plan` began.
    confirmed: Option<Timestamp>,
    /// The live read under way: when it began, and of which plan.
    confirming: Option<(Timestamp, Arc<GroupPlan>)>,
    pub confirm_retry: Retry,
    pub report: ReportState,
    /// `None` until the members have been summed under `plan`.
    pub tally: Option<Tally>,
    pub expired: Expired,
    expired_due: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Tally {
    pub nodes: NodeCounts,
    pub synced: bool,
    /// How many Nodes each dry run would change.
    pub to_change: BTreeMap<PolicyRef, u32>,
    /// The policies' keys that its members were refused.
    pub refused: Vec<Issue>,
}

impl GroupState {
    pub(super) fn new(plan: Arc<GroupPlan>, env: &Env<'_>) -> Self {
        let stored = plan.id().and_then(|id| report::find(id, plan.namespace(), env));
        Self {
            problems: Vec::new(),
            template_clock: LabelClock::new(env.now),
            pool_record: stored.map_or_else(|| Ok(Record::default()), Report::record),
            wants_confirmation: false,
            confirmed: None,
            confirming: None,
            confirm_retry: Retry::default(),
            report: ReportState::new(stored),
            tally: None,
            expired: Expired::new(),
            expired_due: None,
            plan,
        }
    }

    pub(super) fn replace_plan(&mut self, plan: Arc<GroupPlan>, env: &mut Env<'_>) {
        self.template_clock.observe(self.plan.template(), plan.template(), env.now, env.settings.head_start);
        let problems = |(id, _): (&PolicyRef, _)| {
            plan.problems_of(id).into_iter().map(|issue| (id.clone(), issue)).collect::<Vec<_>>()
        };
        self.problems = plan.policies().flat_map(problems).collect();
        (self.plan, self.confirmed, self.confirm_retry, self.tally) = (plan, None, Retry::default(), None);
        self.report.inputs_changed();
        env.policies.touch();
    }

    pub(super) fn is_confirmed_since(&self, since: Timestamp) -> bool {
        self.confirmed.is_some_and(|began| began >= since)
    }
}

impl ClusterState {
    pub(super) fn attend(&mut self, key: &GroupKey, env: &mut Env<'_>) {
        let Some(group) = self.groups.get_mut(key) else { return };
        if group.wants_confirmation && group.confirming.is_none() {
            if let Some(at) = group.confirm_retry.waits_until(env.now) {
                self.timers.set(at, Timer::Group(key.clone()));
            } else {
                (group.wants_confirmation, group.confirming) = (false, Some((env.now, group.plan.clone())));
                self.lanes
                    .urgent
                    .push_front(Request::Confirm { group: key.clone(), plan: group.plan.clone() });
            }
        }
        if !group.expired.is_empty() {
            let due = *group.expired_due.get_or_insert(later(env.now, EXPIRY_BATCH));
            if due > env.now {
                self.timers.set(due, Timer::Group(key.clone()));
            } else {
                group.expired_due = None;
                for (taint, nodes) in std::mem::take(&mut group.expired) {
                    let event = group
                        .plan
                        .group()
                        .map(|object| Notice::hold_expired(&taint, nodes).on(object, env.now));
                    env.actions.extend(event.map(Box::new).map(Action::Event));
                }
            }
        }
        self.review(key, env);
    }

    pub(super) fn confirmed(&mut self, key: &GroupKey, result: Result<bool, Failure>, env: &Env<'_>) {
        self.lanes.urgent_in_flight = self.lanes.urgent_in_flight.saturating_sub(1);
        let Some(group) = self.groups.get_mut(key) else { return };
        let Some((began, plan)) = group.confirming.take() else { return };
        match result {
            _ if !Arc::ptr_eq(&plan, &group.plan) => {}
            Ok(true) => (group.confirmed, group.confirm_retry) = (Some(began), Retry::default()),
            // Our copy is behind, and its watch is about to say so.
            Ok(false) => group.confirm_retry.failed(Failure::Conflict, env.now),
            Err(failure) => group.confirm_retry.failed(failure, env.now),
        }
        // Those that still need a read ask again.
        group.wants_confirmation = false;
        let waiting = self.targets.iter().filter(|(_, target)| target.is_in(key) && target.is_removing());
        self.dirty.extend(waiting.map(|(member, _)| member.clone()));
    }
}
