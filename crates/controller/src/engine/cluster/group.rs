//! One group: its plan, and the requests that are made for it as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::{PolicyRef, Record, RecordError};
use capi_label_sync_api::report::ReportStatus;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupKind, TaintId};
use capi_label_sync_plan::trail::Witness;
use capi_label_sync_plan::{GroupPlan, Issue, LabelClock, Member, NodeLookup, Plan, Summary};
use jiff::Timestamp;

use super::agenda::{Agenda, Due};
use super::awaited::Awaited;
use super::confirm::Confirmation;
use super::env::Env;
use super::expiries::Expiries;
use super::link::Link;
use super::member::{GroupView, MemberState, stored_record};
use super::notice;
use super::pool_record::PoolRecord;
use super::report::ReportObject;
use super::reporter::{GroupReporter, Urgency};
use super::tally::Tally;
use super::trail::Trail;
use crate::engine::event::Notice;
use crate::engine::ids::{GroupKey, MemberId};
use crate::engine::message::{Action, Request};
use crate::engine::policy_status::PolicyShare;

pub struct GroupState {
    plan: Arc<GroupPlan>,
    /// What the author of each of its policies has to correct.
    problems: BTreeMap<PolicyRef, Vec<Issue>>,
    template_clock: LabelClock,
    pool_record: PoolRecord,
    confirmation: Confirmation,
    reporter: GroupReporter,
    expiries: Expiries,
    trail: Trail,
    /// `None` until the members have been summed under `plan`.
    tally: Option<Tally>,
    awaited: Awaited,
    /// The policies that selected it under an earlier plan, until it has been summed under this one.
    selected_before: Vec<PolicyRef>,
    /// What `--dry-run` last logged of it.
    logged_caveat: Option<Issue>,
}

fn problems(plan: &GroupPlan) -> BTreeMap<PolicyRef, Vec<Issue>> {
    let all = plan.policies().map(|(id, _)| (id.clone(), plan.problems_of(id)));
    all.filter(|(_, problems)| !problems.is_empty()).collect()
}

fn stored_report<'a>(plan: &GroupPlan, env: &Env<'a>) -> Option<&'a Report> {
    env.reports.of(plan.namespace(), plan.id()?)
}

impl GroupState {
    pub fn new(plan: GroupPlan, env: &Env<'_>) -> Self {
        let stored = stored_report(&plan, env);
        let mut reporter = GroupReporter::new(stored.and_then(|report| report.status.as_ref()));
        reporter.touch();
        let mut state = Self {
            problems: problems(&plan),
            template_clock: LabelClock::new(env.now),
            pool_record: PoolRecord::new(stored.map_or_else(|| Ok(Record::default()), Report::record)),
            confirmation: Confirmation::default(),
            reporter,
            expiries: Expiries::default(),
            trail: Trail::new(&plan, stored.and_then(|report| report.status.as_ref())),
            tally: None,
            awaited: Awaited::default(),
            selected_before: Vec::new(),
            logged_caveat: None,
            plan: Arc::new(plan),
        };
        state.recall_awaited(env);
        state
    }

    pub fn replace_plan(&mut self, plan: GroupPlan, env: &Env<'_>) {
        self.template_clock.observe(self.plan.template(), plan.template(), env.now, env.settings.head_start);
        self.problems = problems(&plan);
        let lingering = self.tally.take().into_iter().flat_map(Tally::into_policies);
        self.selected_before.extend(self.plan.policies().map(|(id, _)| id.clone()).chain(lingering));
        self.selected_before.sort();
        self.selected_before.dedup();
        self.plan = Arc::new(plan);
        self.recall_awaited(env);
        self.confirmation.plan_changed();
        self.reporter.plan_changed();
    }

    pub fn plan(&self) -> &GroupPlan {
        &self.plan
    }

    pub fn view(&self, env: &Env<'_>) -> GroupView<'_> {
        GroupView {
            plan: &self.plan,
            template_clock: &self.template_clock,
            pool_record: self.pool_record.reliable(),
            pool_record_written: self.pool_report(env).and_then(Report::written),
            confirmation: &self.confirmation,
            awaits: self.awaited.first(),
        }
    }

    fn pool_report<'a>(&self, env: &Env<'a>) -> Option<&'a Report> {
        if self.plan.kind() == Some(GroupKind::MachinePool) { stored_report(&self.plan, env) } else { None }
    }

    /// Says whether what holds the group's gates has changed.
    pub fn note_awaiting(&mut self, id: &MemberId, why: Option<&Issue>) -> bool {
        self.awaited.note_member(id, why)
    }

    pub fn out_of_sync(&self) -> u32 {
        self.tally.as_ref().map_or(0, Tally::out_of_sync)
    }

    pub fn awaits_nodes(&self) -> bool {
        self.tally.as_ref().is_some_and(|tally| tally.nodes().awaited > 0)
    }

    pub fn policy_shares(&self) -> impl Iterator<Item = PolicyShare<'_>> {
        let selecting = self.plan.policies().map(|(id, _)| {
            let foreseen = self.problems.get(id).map_or(&[][..], Vec::as_slice);
            let summed = self.tally.as_ref().zip(self.plan.group());
            (id, summed.map(|(tally, group)| tally.share_of(id, group, foreseen)))
        });
        let unsummed = self.plan.dry_runs_elsewhere().iter().chain(&self.selected_before);
        let unsummed = if self.tally.is_none() { Some(unsummed.map(|id| (id, None))) } else { None };
        let others = self.tally.iter().flat_map(Tally::shares_by_trial);
        let others = others.filter(|(other, _)| self.plan.policies().all(|(id, _)| id != *other));
        selecting.chain(unsummed.into_iter().flatten()).chain(others)
    }

    /// An empty pool's record may be waiting for a Node to go.
    pub fn has_record_without_instances(&self) -> bool {
        self.plan.group().is_some_and(|pool| pool.provider_ids.is_empty())
            && self.pool_record.reliable().is_ok_and(|record| !record.is_empty())
    }

    /// `stored` is `None` when the report was deleted. Says whether the members must be planned again.
    pub fn take_record(&mut self, stored: Option<Result<Record, RecordError>>, env: &Env<'_>) -> bool {
        let is_news = self.pool_record.take(stored);
        if is_news {
            self.recall_awaited(env);
        }
        is_news
    }

    fn recall_awaited(&mut self, env: &Env<'_>) {
        if let Ok(stored) = self.pool_record.reliable() {
            self.awaited.recall(&self.plan, stored, stored_report(&self.plan, env).and_then(Report::written));
        }
    }

    pub fn touch_report(&mut self, agenda: &mut Agenda) {
        self.reporter.touch();
        agenda.mark_group(self.key());
    }

    pub fn want_confirmation(&mut self, agenda: &mut Agenda) {
        self.confirmation.want();
        agenda.mark_group(self.key());
    }

    pub fn hold_expired(&mut self, taint: TaintId, agenda: &mut Agenda, now: Timestamp) {
        self.expiries.add(taint, now);
        agenda.mark_group(self.key());
    }

    /// Shows a member's plan to its witness, and takes in what that has seen.
    pub fn follow(
        &mut self,
        witness: &mut Witness,
        (member, node): (Member<'_>, NodeLookup<'_>),
        plan: &Plan,
        agenda: &mut Agenda,
        now: Timestamp,
    ) {
        // With its record unreadable nothing is planned, which must not pass for keys that have gone.
        let Some(record) = stored_record(member, self.pool_record.reliable()) else { return };
        let sightings = witness.observe((&self.plan, self.trail.memory()), (node, record), plan, now);
        let Some(node) = node.node() else { return };
        for sighting in sightings {
            self.trail.add(sighting, node, now);
            self.touch_report(agenda);
        }
    }

    pub fn confirmed(&mut self, result: Result<bool, Failure>, now: Timestamp) {
        self.confirmation.finish(result, now);
    }

    /// Says whether the instances must be planned again.
    pub fn report_written(
        &mut self,
        result: Result<&Report, Failure>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> bool {
        let notices = self.reporter.finish_write(result.map(|report| report.status.as_ref()), env.now);
        self.announce(notices, env);
        self.touch_report(agenda);
        self.pool_record.end_write()
    }

    /// Does what is due, and returns the requests that it takes. `members` is read only for a review.
    pub fn attend<'a>(
        &mut self,
        members: impl Iterator<Item = (&'a MemberId, &'a MemberState)>,
        ownerless: &BTreeSet<MemberId>,
        link: &Link,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Vec<Request> {
        let mut requests = Vec::new();
        self.trail.memory().begin();
        if self.proceed_or_wake(self.confirmation.due(env.now), agenda) {
            self.confirmation.start(env.now);
            requests.push(Request::Confirm { group: self.key(), plan: self.plan.clone() });
        }
        if self.proceed_or_wake(self.expiries.due(env.now), agenda) {
            let notices = self.expiries.take_notices();
            self.announce(notices, env);
        }
        if !link.is_connecting() && self.proceed_or_wake(self.reporter.review_due(env.now), agenda) {
            requests.extend(self.review(&members.collect::<Vec<_>>(), ownerless, link, agenda, env));
        }
        let notices = self.trail.take_notices(env.now);
        self.announce(notices, env);
        if let Some(at) = self.trail.due_at() {
            agenda.wake_group_at(self.key(), at);
        }
        requests
    }

    fn key(&self) -> GroupKey {
        GroupKey::of_plan(&self.plan)
    }

    /// Whether it is due now. If it is due later, the group is woken then.
    fn proceed_or_wake(&self, due: Due, agenda: &mut Agenda) -> bool {
        if let Due::At(at) = due {
            agenda.wake_group_at(self.key(), at);
        }
        due == Due::Now
    }

    fn announce(&self, notices: Vec<Notice>, env: &mut Env<'_>) {
        let Some(group) = self.plan.group() else { return };
        for notice in notices {
            env.outbox.push(Action::Event(Box::new(notice.on(
                (&group.api_version, &group.kind),
                &group.meta,
                env.now,
            ))));
        }
    }

    /// Sums the members, and starts a write of the report if it has changed and the rate allows.
    fn review(
        &mut self,
        members: &[(&MemberId, &MemberState)],
        ownerless: &BTreeSet<MemberId>,
        link: &Link,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Request> {
        self.reporter.reviewed(members.len(), env.now);
        let plan = self.plan.clone();
        let mut summary = Summary::new(&plan);
        for (id, member) in members {
            summary.add(id.name(), member.outcome());
        }
        for machine in
            ownerless.iter().filter_map(|id| env.inventory.machine(plan.namespace(), &id.name().into()))
        {
            summary.add_ownerless(machine);
        }
        self.awaited.issues().for_each(|issue| summary.add_for_group(issue));
        self.selected_before.clear();
        summary.add_unclaimed(link.gates(env.inventory).unclaimed.as_ref());
        let tally = Tally::new(&summary, members.iter().flat_map(|(_, member)| member.trials()));
        if self.tally.as_ref() != Some(&tally) {
            self.tally = Some(tally);
            env.outbox.note_tally_change();
        }
        if env.settings.dry_run {
            self.log_caveat(summary.caveat());
            return None;
        }
        if !env.reports.is_served() {
            self.keep_record_in_memory(members, link, agenda, env);
            return None;
        }
        let report = ReportObject::of(&plan, stored_report(&plan, env), env.signature.writer())?;
        let mut status = summary.status(report.stored_status(), env.now);
        status.controller = env.signature.reporter().clone();
        status.changes = self.trail.carry_on_from(report.stored_status());
        let Some(record) = self.next_record(members, link, env) else {
            let unchanged = report.stored_record().map(str::to_owned);
            return self.write_report(&report, status, unchanged, agenda, env);
        };
        let request = self.write_report(&report, status, record.to_annotation(), agenda, env)?;
        self.pool_record.start_write(&record);
        Some(request)
    }

    /// A dry run writes no report, and its silence must not pass for "nothing to change".
    fn log_caveat(&mut self, caveat: Option<&Issue>) {
        if caveat == self.logged_caveat.as_ref() {
            return;
        }
        self.logged_caveat = caveat.cloned();
        if let Some(issue) = caveat {
            let cluster = format!("{}/{}", self.plan.namespace(), self.plan.cluster().meta.name);
            let group = self.plan.id().map(|id| id.name.as_str());
            tracing::warn!(cluster, group, reason = issue.reason(), "dry run: {issue}");
        }
    }

    /// The record for the group's report. `None` when the stored one can't be read.
    fn next_record(
        &self,
        members: &[(&MemberId, &MemberState)],
        link: &Link,
        env: &Env<'_>,
    ) -> Option<Record> {
        let stored = self.pool_record.reliable().ok()?;
        let mut record = Record::default();
        if self.plan.kind() == Some(GroupKind::MachinePool) {
            let shares: Vec<_> = members.iter().map(|(_, member)| member.pool_share()).collect();
            let stored = self.plan.dated(stored, self.pool_report(env).and_then(Report::written));
            record = env.inventory.pool_record(&self.plan, &stored, &shares, link.nodes().ok());
        }
        let mut all = self.awaited.entries(&self.plan, env.inventory);
        all.extend(record);
        Some(all)
    }

    /// With no CRD for reports, a pool's labels go on all the same. Its next report gets the record.
    fn keep_record_in_memory(
        &mut self,
        members: &[(&MemberId, &MemberState)],
        link: &Link,
        agenda: &mut Agenda,
        env: &Env<'_>,
    ) {
        let Some(record) = self.next_record(members, link, env) else { return };
        if self.take_record(Some(Ok(record)), env) {
            agenda.mark_members(members.iter().map(|(id, _)| (*id).clone()));
        }
    }

    fn write_report(
        &mut self,
        report: &ReportObject<'_>,
        status: ReportStatus,
        record: Option<String>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Request> {
        let now = env.now;
        if report.is_stored_with(&status, record.as_deref()) {
            let ended = self.trail.end_change_with(&status);
            self.announce(ended.iter().map(notice::changed).collect(), env);
            return None;
        }
        let urgency = if record.as_deref() == report.stored_record() {
            Urgency::of_status(report.stored_status(), &status)
        } else {
            Urgency::Record
        };
        if !self.proceed_or_wake(self.reporter.write_due(urgency, now), agenda) {
            self.reporter.touch();
            return None;
        }
        let group = self.plan.id()?.clone();
        let ended = self.trail.end_change_with(&status);
        self.reporter.start_write(report.stored_status(), &status, ended.as_ref(), now);
        Some(Request::WriteReport { group, report: Box::new(report.with(status, record)) })
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_access::NodeEvent;
    use capi_label_sync_plan::Nodes;
    use serde_json::json;

    use super::*;
    use crate::engine::cluster::bench::Bench;
    use crate::engine::fixtures::{cluster_key, policy, pool_plan};
    use crate::engine::ids::Epoch;

    fn plan() -> GroupPlan {
        pool_plan(&json!({}), [policy("p", &json!({}))])
    }

    #[test]
    fn nothing_is_reported_before_the_link_has_answered_nor_shared_from_an_earlier_plan() {
        let mut bench = Bench::new([]);
        let mut group = GroupState::new(plan(), &bench.at(0));
        let mut link = Link::new(cluster_key("c"), Epoch::default());
        let mut attend = |group: &mut GroupState, link: &Link| {
            group.attend(std::iter::empty(), &BTreeSet::new(), link, &mut Agenda::default(), &mut bench.at(0))
        };
        let is_shared = |group: &GroupState| group.policy_shares().next().unwrap().1.is_some();
        assert!(attend(&mut group, &link).is_empty() && !is_shared(&group));

        link.take_event(Epoch::default(), NodeEvent::Listed(Nodes::default()));
        assert!(matches!(attend(&mut group, &link)[..], [Request::WriteReport { .. }]));
        assert!(is_shared(&group));
        group.replace_plan(plan(), &bench.at(0));
        assert!(!is_shared(&group));
    }
}
