//! Where a Node ends up after an edit: [`plan`] and core take turns until neither has anything left to write.

mod by_core;
mod difference;

use std::borrow::Cow;
use std::sync::Arc;

use capi_label_sync_api::names;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node};

pub use self::by_core::{OlderSets, follow};
use self::difference::Difference;
pub use self::difference::Foreseen;
use crate::budget::{Brakes, Budget};
use crate::{Attribution, Context, GroupPlan, Issue, Member, NodeKey, NodeLookup, plan};

/// An ordinary edit takes four. Pruning takes one for each hundred keys.
const MAX_STEPS: usize = 64;

/// One group, as it is and as it would be.
pub struct Forecaster<'a> {
    live: &'a GroupPlan,
    /// Resumed, since a pause only puts a change off, and with its template passed on to its MachineSets.
    edited: GroupPlan,
    older_sets: OlderSets,
}

#[derive(Clone, Debug)]
pub struct Forecast {
    pub node: Node,
    pub changes: Vec<Foreseen>,
    /// What would still be said of the member in the end. `Syncing` means that it didn't come to rest.
    pub issues: Vec<Issue>,
}

impl<'a> Forecaster<'a> {
    /// With `live` for `edited` too, it tells what is already on its way.
    pub fn new(live: &'a GroupPlan, edited: &GroupPlan, older_sets: OlderSets) -> Self {
        let mut edited = edited.clone();
        Arc::make_mut(&mut edited.inputs.cluster).paused = false;
        if let Some((_, group)) = &mut edited.inputs.group {
            Arc::make_mut(group).meta.annotations.remove(names::PAUSED.as_str());
        }
        by_core::update_sets(&mut edited, older_sets);
        Self { live, edited, older_sets }
    }

    /// `live` and `edited` are one member. They differ only if the edit is of its Machine.
    pub fn member(
        &self,
        live: Member<'_>,
        edited: Member<'_>,
        node: &Node,
        context: &Context<'_>,
    ) -> Forecast {
        let mut machine = edited.machine().map(|machine| self.delivered(machine));
        let mut after = node.clone();
        let mut pool_record = context.pool_record.map(Cow::Borrowed);
        let mut copied = live.machine().cloned();
        let mut first = None;
        let mut issues = Vec::new();
        for _ in 0..MAX_STEPS {
            if let Some((old, new)) = copied.as_ref().zip(machine.as_ref()) {
                by_core::update_node(old, new, &mut after);
            }
            copied.clone_from(&machine);

            let mut context = *context;
            context.pool_record = pool_record.as_deref().map_err(|cause| *cause);
            let member = machine.as_ref().map_or(edited, Member::Machine);
            let step = plan(&self.edited, member, NodeLookup::Found(&after), &context);
            let grows_pool_record =
                machine.is_none() && context.pool_record.is_ok_and(|it| *it != step.record);
            let is_at_rest = step.machine.is_none() && step.node.is_none() && !grows_pool_record;

            if let Some((change, machine)) = step.machine.as_ref().zip(machine.as_mut()) {
                *machine = change.applied_to(machine);
                machine.claimed_labels.retain(|key| !step.disowned.contains(key));
            }
            if let Some(change) = &step.node {
                after = change.applied_to(&after);
            }
            if grows_pool_record {
                pool_record = Ok(Cow::Owned(step.record.clone()));
            }
            issues.clone_from(&step.outcome.issues);
            first.get_or_insert(step);
            if is_at_rest {
                break;
            }
        }

        let no_record = Record::default();
        let record = context.record_of(live.machine()).unwrap_or(&no_record);
        let first = first.unwrap_or_default();
        let difference = Difference {
            attribution: Attribution { group: &self.edited, node, record, plan: &first },
            machine_before: live.machine(),
            machine_after: machine.as_ref(),
            after: &after,
        };
        Forecast { changes: difference.changes(), node: after, issues }
    }

    /// The keys that would change on the Node even under a paused budget, since core brings them.
    pub fn beyond_budgets(
        &self,
        (live, edited): (Member<'_>, Member<'_>),
        node: &Node,
        context: &Context<'_>,
    ) -> Vec<NodeKey> {
        let budgets = [Budget::over_everything()];
        let mut context = *context;
        let brakes = Brakes { budgets: &budgets, permits: &[], past: None };
        context.brakes = Some(&brakes);
        self.member(live, edited, node, &context).changes.into_iter().map(|it| it.change.key).collect()
    }

    fn delivered(&self, machine: &Machine) -> Machine {
        let mut machine = machine.clone();
        machine.paused = false;
        by_core::update_machine(self.live, &self.edited, self.older_sets, &mut machine);
        machine
    }
}
