//! Sums a group's members into its report and its record, and writes them.

use capi_label_sync_api::GroupKind;
use capi_label_sync_api::leads::Leads;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::ReportStatus;
use capi_label_sync_api::view::Report;
use capi_label_sync_plan::{Issue, Summary};

use super::{GroupState, Surroundings, stored_report};
use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::env::Env;
use crate::engine::cluster::link::Link;
use crate::engine::cluster::member::MemberState;
use crate::engine::cluster::notice;
use crate::engine::cluster::report::{Records, ReportObject};
use crate::engine::cluster::reporter::Urgency;
use crate::engine::cluster::tally::Tally;
use crate::engine::ids::MemberId;
use crate::engine::message::Request;

impl GroupState {
    /// Sums the members, and starts the writes of the hints and the report that are due.
    pub(super) fn review(
        &mut self,
        members: &[(&MemberId, &MemberState)],
        around: Surroundings<'_>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Vec<Request> {
        let Surroundings { ownerless, link, pacer } = around;
        self.reporter.reviewed(members.len(), env.now);
        let plan = self.plan.clone();
        let listings = self.listings.clone();
        let mut summary = Summary::new(&plan);
        summary.set_listings(&listings);
        let progress = pacer.progress();
        summary.set_waits(progress.iter().filter_map(|(budget, it)| Some((budget, it.wait.as_ref()?))));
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
        let hints = self.see_to_hints(&mut summary, agenda, env);
        let tally = Tally::new(&summary, members.iter().flat_map(|(_, member)| member.trials()));
        if self.tally.as_ref() != Some(&tally) {
            self.tally = Some(tally);
            env.outbox.note_tally_change();
        }
        hints.into_iter().chain(self.report(&summary, members, around, agenda, env)).collect()
    }

    /// Starts a write of the report if it has changed and the rate allows.
    fn report(
        &mut self,
        summary: &Summary<'_>,
        members: &[(&MemberId, &MemberState)],
        Surroundings { link, pacer, ownerless }: Surroundings<'_>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Request> {
        let plan = self.plan.clone();
        if env.settings.dry_run {
            self.log_caveat(summary.caveat());
            return None;
        }
        if !env.reports.is_served() {
            self.keep_record_in_memory(members, link, agenda, env);
            self.do_without_report(agenda);
            return None;
        }
        let Some(report) = ReportObject::of(&plan, stored_report(&plan, env), env.signature.writer()) else {
            self.do_without_report(agenda);
            return None;
        };
        let mut machines =
            ownerless.iter().filter_map(|id| env.inventory.machine(plan.namespace(), &id.name().into()));
        let leads = self.next_leads(members, machines.any(|it| plan.is_named_by(it)), agenda);
        let mut status = summary.status(report.stored_status(), env.now);
        status.controller = env.signature.reporter().clone();
        status.changes = self.trail.carry_on_from(report.stored_status());
        status.budgets = self.cover.reported(|budget| pacer.under_way().any(|it| it == budget));
        let Some(record) = self.next_record(members, link, env) else {
            let unchanged = report.stored_record().map(str::to_owned);
            return self.write_report(&report, status, (unchanged, leads), agenda, env);
        };
        let request = self.write_report(&report, status, (record.to_annotation(), leads), agenda, env)?;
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
        (record, leads): (Option<String>, Leads),
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Request> {
        let now = env.now;
        let records = Records { record, leads: leads.to_annotation() };
        if report.is_stored_with(&status, &records) {
            // The answer to the last write was lost, and that write may have left out a lead.
            if self.vanguard.is_awaited(&leads) {
                self.do_without_report(agenda);
            }
            self.vanguard.settle_on(leads);
            let ended = self.trail.end_change_with(&status);
            self.announce(ended.iter().map(notice::changed).collect(), env);
            return None;
        }
        let urgency =
            if records.record.as_deref() == report.stored_record() && !self.vanguard.is_awaited(&leads) {
                Urgency::of_status(report.stored_status(), &status)
            } else {
                Urgency::Record
            };
        if !self.proceed_or_wake(self.reporter.write_due(urgency, now), agenda) {
            self.reporter.touch();
            return None;
        }
        let group = self.plan.id()?.clone();
        self.knows_report = true;
        let ended = self.trail.end_change_with(&status);
        self.reporter.start_write(report.stored_status(), &status, ended.as_ref(), now);
        self.vanguard.settle_on(leads);
        self.vanguard.start_write();
        Some(Request::WriteReport { group, report: Box::new(report.with(status, records)) })
    }
}
