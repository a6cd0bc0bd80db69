//! What becomes of one Cluster's Nodes.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Node, Report};
use capi_label_sync_api::{GroupKind, Name};
use capi_label_sync_plan::budget::{Budget, BudgetId, Load};
use capi_label_sync_plan::forecast::{Forecaster, Foreseen};
use capi_label_sync_plan::{
    Class, Context, GroupPlan, Issue, KeyChange, Listings, Member, Membership, NodeKey, NodeLookup, Nodes,
    Paused, Reason, Source,
};

use crate::case::{ClusterCase, Fleets, GroupCase};
use crate::pacing::{self, ClusterPacing};
use crate::shift::Shift;

/// Its kind and its object's name. `None` stands for the Machines that are in no group.
pub(crate) type GroupName = Option<(GroupKind, Name)>;

/// One change that some Nodes of a group share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SharedChange {
    pub group: GroupName,
    pub key: NodeKey,
    pub old: Option<String>,
    pub new: Option<String>,
    pub source: Source,
    pub is_disruptive: bool,
    pub is_pending: bool,
    /// It is disruptive, and core doesn't bring it by itself.
    pub is_holdable: bool,
    /// Those that hold it, the stopped ones first and the hidden ones last.
    pub budgets: Vec<BudgetId>,
}

#[derive(Debug, Default)]
pub struct NodeOutlook {
    /// How many Nodes were judged.
    pub(crate) judged: usize,
    pub(crate) changes: BTreeMap<SharedChange, Vec<Name>>,
    /// The Nodes that go with their Machines.
    pub(crate) removals: BTreeMap<GroupName, Vec<Name>>,
    /// What keeps Nodes from being judged.
    pub(crate) gaps: BTreeSet<(GroupName, Issue)>,
    /// Why a Node doesn't get what one might expect.
    pub(crate) remarks: BTreeSet<(GroupName, Issue)>,
    /// What puts changes off.
    pub(crate) pauses: BTreeSet<(Paused, GroupName)>,
    pub(crate) pacing: ClusterPacing,
    after: Vec<(Name, Option<Node>)>,
}

impl Fleets {
    pub fn outlook(&self, case: &ClusterCase, nodes: Nodes) -> (NodeOutlook, Shift) {
        let mut outlook = NodeOutlook::default();
        for group in &case.groups {
            self.look_at_group(group, &nodes, &mut outlook);
        }
        let mut machines = self.live.machines(&case.namespace, &case.name);
        if machines.any(|it| !it.meta.deleting && self.live.membership(it) == Membership::Unknown) {
            outlook.gaps.insert((None, Issue::UnknownOwner));
        }
        let shift = Shift::new(nodes, std::mem::take(&mut outlook.after));
        (outlook, shift)
    }

    fn look_at_group(&self, case: &GroupCase, nodes: &Nodes, outlook: &mut NodeOutlook) {
        let report = self.report_of(&case.live);
        let record = report.map_or_else(|| Ok(Record::default()), Report::record);
        let mut context = Context::at(self.now);
        context.pool_record = record.as_ref().map_err(|cause| *cause);
        context.pool_record_written = report.and_then(Report::written);
        context.deletions = Some(&self.deletions);
        let ahead = self.live.leads(&case.live, report, Ok(nodes));
        context.leads = &ahead;
        // An initial taint that only the edit lists goes on none of today's Nodes.
        let listings = Listings::new(&case.live, report.and_then(|report| report.status.as_ref()), self.now);
        context.listings = Some(&listings);

        let name = name_of(&case.live);
        let unedited = Forecaster::new(&case.live, &case.live, self.older_sets);
        let edited = case.edited.as_ref().map(|it| (it, Forecaster::new(&case.live, it, self.older_sets)));
        let budgets = case.cover.new.budgets();
        let hidden = self.budgets.new.hidden_in(report);
        let mut loads = vec![Load::default(); budgets.len()];
        for member in self.live.members(&case.live) {
            let Some(node) = self.node_of(&case.live, member, nodes, outlook) else { continue };
            outlook.judged += 1;
            let Some(((plan, forecaster), edited_member)) = edited.as_ref().zip(self.edited_member(member))
            else {
                outlook.removals.entry(name.clone()).or_default().push(node.name.clone());
                outlook.after.push((node.name.clone(), None));
                continue;
            };
            let forecast = forecaster.member(member, edited_member, node, &context);
            let baseline = self.reach.as_ref().map(|_| unedited.member(member, member, node, &context));
            for issue in forecast.issues {
                let is_news = baseline.as_ref().is_none_or(|it| !it.issues.contains(&issue));
                outlook.note(&name, issue, is_news);
            }
            if !forecast.changes.is_empty() {
                outlook.note_pause(&name, plan, edited_member);
            }
            let beyond_budgets =
                LazyCell::new(|| forecaster.beyond_budgets((member, edited_member), node, &context));
            let mut holding = BTreeSet::new();
            for mut foreseen in forecast.changes {
                let is_pending = baseline.as_ref().is_none_or(|it| it.changes.contains(&foreseen));
                foreseen.is_disruptive |= is_reported_held(report, &foreseen.change);
                let is_holdable = foreseen.is_disruptive && !beyond_budgets.contains(&foreseen.change.key);
                let mut shared =
                    SharedChange::new(&name, foreseen, is_pending, is_holdable.then_some(budgets));
                if is_holdable {
                    let hidden = Budget::reported_holding(&hidden, shared.key.parts().1);
                    shared.budgets.extend(hidden.iter().map(|budget| BudgetId::from(*budget)));
                    outlook.pacing.add_change(!shared.budgets.is_empty(), &hidden);
                }
                holding.extend(shared.budgets.clone());
                outlook.changes.entry(shared).or_default().push(node.name.clone());
            }
            for (budget, load) in budgets.iter().zip(&mut loads) {
                pacing::count(load, budget, node, holding.contains(budget.id()));
            }
            outlook.after.push((node.name.clone(), Some(forecast.node)));
        }
        for (budget, load) in budgets.iter().zip(loads) {
            outlook.pacing.add_group(budget, self.budgets.old.differs_from(budget), load);
        }
    }

    fn node_of<'a>(
        &self,
        group: &GroupPlan,
        member: Member<'_>,
        nodes: &'a Nodes,
        outlook: &mut NodeOutlook,
    ) -> Option<&'a Node> {
        let gap = match self.live.node_of(group, member, Ok(nodes)) {
            NodeLookup::Found(node) => return Some(node),
            NodeLookup::Absent => {
                let on_node = self.live.near_miss(group, member, nodes)?.as_str().chars().take(512).collect();
                Issue::ProviderIdMismatch { listed: member.provider_id()?.clone(), on_node }
            }
            NodeLookup::Ambiguous => Issue::AmbiguousProviderId,
            NodeLookup::Unknown(fault) => Issue::Unreachable(fault.clone()),
        };
        outlook.gaps.insert((name_of(group), gap));
        None
    }

    /// `None` if the edit deletes its Machine, or the MachineSet that owns that.
    fn edited_member<'a>(&'a self, member: Member<'a>) -> Option<Member<'a>> {
        let Member::Machine(live) = member else { return Some(member) };
        let edited = self.edited.machine(&live.meta.namespace, &live.meta.name)?;
        (self.edited.membership(edited) != Membership::Unknown).then_some(Member::Machine(edited))
    }
}

/// A label that is held between its Machine and its Node looks like drift. Only the controller knows better.
fn is_reported_held(report: Option<&Report>, change: &KeyChange) -> bool {
    let mut obstacles =
        report.and_then(|report| report.status.as_ref()).into_iter().flat_map(|it| &it.obstacles);
    let (_, key, _) = change.key.parts();
    change.is_disruptive()
        && obstacles
            .any(|it| it.reason == Reason::HeldByBudget.as_str() && it.key.as_deref() == Some(key.as_str()))
}

impl SharedChange {
    /// `budgets` are those over its group, if any could hold it.
    fn new(group: &GroupName, foreseen: Foreseen, is_pending: bool, budgets: Option<&[Budget]>) -> Self {
        let Foreseen { change, is_disruptive } = foreseen;
        let holding = Budget::holding(budgets.unwrap_or_default(), change.key.parts().1);
        Self {
            group: group.clone(),
            budgets: holding.into_iter().map(|budget| budget.id().clone()).collect(),
            key: change.key,
            old: change.old,
            new: change.new,
            source: change.source,
            is_disruptive,
            is_pending,
            is_holdable: budgets.is_some(),
        }
    }
}

impl NodeOutlook {
    fn note(&mut self, group: &GroupName, issue: Issue, is_news: bool) {
        let list = match issue {
            // The controller stops at these. What it does once they are mended is anyone's guess.
            Issue::UnreadableInput { .. } | Issue::UnreadableRecord(_) | Issue::Syncing => &mut self.gaps,
            _ if is_news && issue.class() != Class::Stray => &mut self.remarks,
            _ => return,
        };
        list.insert((group.clone(), issue));
    }

    fn note_pause(&mut self, group: &GroupName, plan: &GroupPlan, member: Member<'_>) {
        let by_machine = member.machine().is_some_and(|machine| machine.paused).then_some(Paused::Machine);
        self.pauses.extend(plan.paused().or(by_machine).map(|what| match what {
            Paused::Cluster => (what, None),
            Paused::Group | Paused::Machine => (what, group.clone()),
        }));
    }
}

fn name_of(plan: &GroupPlan) -> GroupName {
    plan.kind().zip(plan.group().map(|group| group.meta.name.clone()))
}
