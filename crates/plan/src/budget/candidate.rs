//! One Node, as the budgets over it see it.

use capi_label_sync_api::{GroupId, Name};
use jiff::Timestamp;

use super::held::Held;
use super::id::BudgetId;
use super::terms::Budget;
use super::wait::Ailment;
use crate::{Issue, Member, NodeLookup, Plan};

/// A member's plan, with what it was made from.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub group: &'a GroupId,
    pub budgets: &'a [Budget],
    pub member: Member<'a>,
    pub node: NodeLookup<'a>,
    pub plan: &'a Plan,
    /// Its Node was seen to go.
    pub has_lost_node: bool,
    /// A write for it is under way, or may yet land.
    pub is_writing: bool,
}

impl Observation<'_> {
    fn name(&self) -> Name {
        let known = self.node.node().map(|node| &node.name);
        let known = known.or(self.member.machine().and_then(|machine| machine.node_name.as_ref()));
        known.cloned().unwrap_or_else(|| self.member.name().into())
    }

    fn ailment(&self, budget: &Budget) -> Option<Ailment> {
        match self.node {
            NodeLookup::Found(node) => budget.ailment(node),
            NodeLookup::Absent => Some(Ailment::Gone),
            NodeLookup::Ambiguous | NodeLookup::Unknown(_) => Some(Ailment::Unreadable),
        }
    }

    /// One that is only starting has no Node to count.
    pub(super) fn counts(&self) -> bool {
        let had_node = self.has_lost_node || self.member.machine().is_some_and(|it| it.node_name.is_some());
        !self.budgets.is_empty() && (had_node || !matches!(self.node, NodeLookup::Absent))
    }

    /// The changes that are on their way to the Node. While that can't be told, the permits from before stand.
    fn permits(&self, before: &[Held]) -> Vec<Held> {
        let is_unseen = matches!(self.node, NodeLookup::Ambiguous | NodeLookup::Unknown(_));
        let has = |list: &[Held], permit: &Held| list.iter().any(|other| other.edit == permit.edit);
        let may_yet_land = |permit: &&Held| self.is_writing || (is_unseen && !has(&self.plan.held, permit));
        let mut permits = self.plan.passing.clone();
        permits.extend(before.iter().filter(may_yet_land).filter(|it| !has(&self.plan.passing, it)).cloned());
        permits
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Candidate {
    pub group: GroupId,
    pub name: Name,
    pub is_paused: bool,
    /// Under each budget over it.
    pub health: Vec<(BudgetId, Option<Ailment>)>,
    /// Each with when it was first wanted.
    pub held: Vec<(Held, Timestamp)>,
    pub permits: Vec<Held>,
    /// Since when it has had a permit, or got its last one.
    pub permitted: Option<Timestamp>,
}

impl Candidate {
    pub(super) fn after(before: Option<&Self>, seen: &Observation<'_>, now: Timestamp) -> Self {
        let since = |held: &Held| {
            let known = before?.held.iter().find(|(old, _)| old.edit == held.edit);
            known.map(|(_, since)| *since)
        };
        let permits = seen.permits(before.map_or(&[], |before| &before.permits));
        let permitted = before.and_then(|before| before.permitted).unwrap_or(now);
        Self {
            group: seen.group.clone(),
            name: seen.name(),
            is_paused: seen.plan.outcome.issues.iter().any(|issue| matches!(issue, Issue::Paused(_))),
            health: seen.budgets.iter().map(|budget| (budget.id().clone(), seen.ailment(budget))).collect(),
            held: seen.plan.held.iter().map(|held| (held.clone(), since(held).unwrap_or(now))).collect(),
            permitted: (!permits.is_empty()).then_some(permitted),
            permits,
        }
    }

    pub(super) fn is_under(&self, budget: &BudgetId) -> bool {
        self.health.iter().any(|(id, _)| id == budget)
    }

    pub(super) fn ailment(&self, budget: &BudgetId) -> Option<Ailment> {
        self.health.iter().find(|(id, _)| id == budget)?.1
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.health.iter().all(|(_, ailment)| ailment.is_none())
    }

    pub(super) fn is_changing(&self, budget: &BudgetId) -> bool {
        self.permits.iter().any(|permit| permit.budgets.contains(budget))
    }

    pub(super) fn permit(&mut self, change: Held, now: Timestamp) {
        self.held.retain(|(held, _)| held.edit != change.edit);
        self.permits.retain(|permit| permit.edit != change.edit);
        self.permits.push(change);
        self.permitted = Some(now);
    }
}
