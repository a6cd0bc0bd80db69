//! A group's part in `--write-autoscaler-hints`.

use capi_label_sync_access::Failure;
use capi_label_sync_api::ResourceVersion;
use capi_label_sync_plan::{GroupPlan, HintWrite, Summary};
use jiff::Timestamp;

use super::GroupState;
use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::env::Env;
use crate::engine::message::Request;

fn log(plan: &GroupPlan, write: &HintWrite, what: &str) {
    let cluster = format!("{}/{}", plan.namespace(), plan.cluster().meta.name);
    let group = plan.id().map(|id| id.name.as_str());
    for hint in write.hints() {
        tracing::info!(cluster, group, annotation = %hint.key, old = hint.old, new = hint.new, "{what}");
    }
}

impl GroupState {
    /// Tells the summary how the hints stand, and returns their write if one is due.
    pub(super) fn see_to_hints(
        &mut self,
        summary: &mut Summary<'_>,
        agenda: &mut Agenda,
        env: &Env<'_>,
    ) -> Option<Request> {
        if !env.settings.write_autoscaler_hints || self.plan.paused().is_some() {
            return None;
        }
        let kind = self.plan.object_kind()?;
        let group = env.inventory.group(&kind, self.plan.namespace(), &self.plan.group()?.meta.name)?;
        // A group at zero has no record to tell whose an entry was, so any policy that has just gone counts.
        let removals_from =
            if summary.awaits_policy() { Timestamp::MAX } else { env.deletions.graces_end(&self.plan) };
        let step = self.hints.step(&self.plan, group, removals_from, env.now);
        step.issues.iter().for_each(|issue| summary.add_for_group(issue));
        if step.is_writing {
            summary.add_hint_write();
        }
        if let Some(at) = step.wake_at {
            self.reporter.touch_at(at);
            agenda.wake_group_at(self.key(), at);
        }
        let write = step.write?;
        if env.settings.dry_run {
            if self.hints.note_logged(&write) {
                log(&self.plan, &write, "dry run: would change autoscaler hint");
            }
            return None;
        }
        self.hints.start(write.clone());
        Some(Request::WriteHints { group: self.key(), kind, object: Box::new(group.meta.clone()), write })
    }

    pub fn hints_written(
        &mut self,
        result: Result<ResourceVersion, Failure>,
        agenda: &mut Agenda,
        now: Timestamp,
    ) {
        if let Some(write) = self.hints.finish(result, now) {
            log(&self.plan, &write, "wrote autoscaler hint");
        }
        self.touch_report(agenda);
    }
}
