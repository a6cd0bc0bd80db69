//! When a group's autoscaler hints are written. What goes in them is `plan`'s.

use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::ResourceVersion;
use capi_label_sync_api::view::Group;
use capi_label_sync_plan::{GroupPlan, HintGoal, HintReverts, HintTrouble, HintWrite, Issue, after};
use jiff::Timestamp;

use crate::engine::failures::Failures;

/// A missing right or a rejection doesn't pass by itself.
const RETRY_WHEN_REJECTED: Duration = Duration::from_secs(30);
/// A write that is reverted at once may leave the group's plan as it was, so nothing else would wake us.
const LOOK_FOR_OWN_WRITE: Duration = Duration::from_millis(250);
/// After a restore of etcd, the watch may never get that far.
const PATIENCE_WITH_WATCH: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    InFlight(HintWrite),
    /// Until our copy of the group has the write.
    Written {
        version: ResourceVersion,
        at: Timestamp,
    },
    Backoff {
        until: Timestamp,
    },
}

#[derive(Debug, Default)]
pub struct Hints {
    state: State,
    failures: Failures,
    reverts: HintReverts,
    /// What `--dry-run` last logged.
    logged: Option<HintWrite>,
}

/// What is to be done about the hints, and said of them.
#[derive(Debug, Default)]
pub struct Step {
    pub write: Option<HintWrite>,
    /// A write is under way or about to be, and nothing is known to be in its way.
    pub is_writing: bool,
    pub issues: Vec<Issue>,
    pub wake_at: Option<Timestamp>,
}

impl Hints {
    /// `group` is the latest version of the plan's group. No entry is removed before `removals_from`.
    pub fn step(
        &mut self,
        plan: &GroupPlan,
        group: &Group,
        removals_from: Timestamp,
        now: Timestamp,
    ) -> Step {
        if let State::Written { version, at } = &self.state {
            if group.meta.resource_version.precedes(version) && after(*at, PATIENCE_WITH_WATCH) > now {
                return Step {
                    is_writing: true,
                    wake_at: Some(after(now, LOOK_FOR_OWN_WRITE)),
                    ..Step::default()
                };
            }
            self.state = State::Idle;
        }
        let mut hints = plan.plan_hints(group, HintGoal::Keep, &self.reverts);
        let mut step = Step { issues: std::mem::take(&mut hints.issues), ..Step::default() };
        if hints.write.is_none() && !matches!(self.state, State::InFlight(_)) {
            self.failures = Failures::default();
            return step;
        }
        let trouble = self.failures.worth_telling().map(|failure| match failure {
            Failure::Forbidden => HintTrouble::Forbidden,
            other => HintTrouble::Failed(other.to_string().into()),
        });
        step.is_writing = trouble.is_none();
        step.issues.extend(trouble.map(Issue::HintNotWritten));
        match self.state {
            State::InFlight(_) => {}
            State::Backoff { until } if until > now => step.wake_at = Some(until),
            _ if removals_from > now => {
                step.write = plan.plan_hints(group, HintGoal::KeepAndRemoveNone, &self.reverts).write;
                step.wake_at = Some(removals_from).filter(|at| *at != Timestamp::MAX);
            }
            _ => step.write = hints.write,
        }
        step
    }

    pub fn start(&mut self, write: HintWrite) {
        self.state = State::InFlight(write);
    }

    /// Returns the write if it has landed.
    pub fn finish(&mut self, result: Result<ResourceVersion, Failure>, now: Timestamp) -> Option<HintWrite> {
        let State::InFlight(write) = std::mem::take(&mut self.state) else { return None };
        match result {
            Ok(version) => {
                write.hints().for_each(|hint| self.reverts.wrote(hint, now));
                self.failures = Failures::default();
                self.state = State::Written { version, at: now };
                Some(write)
            }
            Err(failure) => {
                let soon = self.failures.add(failure, now);
                let until = if failure.is_rejection() { after(now, RETRY_WHEN_REJECTED) } else { soon };
                self.state = State::Backoff { until };
                None
            }
        }
    }

    /// Says whether a dry run has yet to log this write.
    pub fn note_logged(&mut self, write: &HintWrite) -> bool {
        self.logged.replace(write.clone()).as_ref() != Some(write)
    }
}

#[cfg(test)]
mod tests {
    use capi_label_sync_api::names;
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{at, policy, pool_plan};

    fn plan(annotations: &serde_json::Value) -> GroupPlan {
        let mut metadata = json!({"resourceVersion": "1", "annotations": annotations});
        metadata["annotations"][names::AUTOSCALER_MIN_SIZE.as_str()] = "0".into();
        pool_plan(&metadata, [policy("p", &json!({"labels": {"a": "1"}}))])
    }

    fn step(hints: &mut Hints, plan: &GroupPlan, removals_from: i64, now: i64) -> Step {
        let step = hints.step(plan, plan.group().unwrap(), at(removals_from), at(now));
        if let Some(write) = &step.write {
            hints.start(write.clone());
        }
        step
    }

    #[test]
    fn a_copy_that_lacks_our_write_is_not_written_again() {
        let (plan, mut hints) = (plan(&json!({})), Hints::default());
        assert!(step(&mut hints, &plan, 0, 0).write.is_some());
        assert!(step(&mut hints, &plan, 0, 1).write.is_none(), "one at a time");
        hints.finish(Ok("2".into()), at(2));
        let behind = step(&mut hints, &plan, 0, 3);
        assert!(behind.write.is_none() && behind.is_writing && behind.wake_at.is_some());
    }

    #[test]
    fn a_missing_right_is_a_warning_and_keeps_no_group_from_being_in_sync() {
        let (plan, mut hints) = (plan(&json!({})), Hints::default());
        step(&mut hints, &plan, 0, 0);
        hints.finish(Err(Failure::Forbidden), at(0));
        for (now, is_tried) in [(29_999, false), (30_000, true)] {
            let step = step(&mut hints, &plan, 0, now);
            assert_eq!(step.issues, [Issue::HintNotWritten(HintTrouble::Forbidden)]);
            assert_eq!((step.write.is_some(), step.is_writing), (is_tried, false));
        }
    }

    #[test]
    fn an_entry_outlasts_the_grace_of_a_deleted_policy() {
        let plan = plan(&json!({
            names::AUTOSCALER_LABELS.as_str(): "a=1,old=1",
            names::HINT_ENTRIES.as_str(): r#"{"version":1,"labels":["a=1","old=1"]}"#,
        }));
        let mut hints = Hints::default();
        let early = step(&mut hints, &plan, 5000, 0);
        assert_eq!((early.write, early.wake_at), (None, Some(at(5000))));
        let write = step(&mut hints, &plan, 5000, 5000).write.unwrap();
        assert_eq!(write.hints().next().unwrap().new.as_deref(), Some("a=1"));
    }
}
