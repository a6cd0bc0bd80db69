//! One budget: what it selects, and on what terms it lets a change go.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_api::budget::BudgetSpec;
use capi_label_sync_api::report::ReportedBudget;
use capi_label_sync_api::view::{self, Node};
use capi_label_sync_api::{KeyPattern, LabelKey};

use super::id::BudgetId;
use super::wait::{Ailment, Stop};
use crate::GroupPlan;
use crate::digest::{digest, hex};
use crate::group::is_named;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    id: BudgetId,
    spec: Arc<BudgetSpec>,
    stop: Option<Stop>,
}

fn is_among(key: &LabelKey, keys: &[KeyPattern]) -> bool {
    keys.is_empty() || keys.iter().any(|pattern| pattern.matches(key))
}

impl Budget {
    pub fn of(object: &view::Budget) -> Self {
        Self {
            id: BudgetId::new(&object.meta.namespace, &object.meta.name),
            spec: Arc::new(object.spec.clone()),
            stop: object.spec.paused.then_some(Stop::Paused),
        }
    }

    /// With its spec unknown, it selects every group and key within its reach.
    pub(super) fn unknown(id: BudgetId, why: Stop) -> Self {
        Self { id, spec: Arc::default(), stop: Some(why) }
    }

    /// It holds all that a budget can.
    pub(crate) fn over_everything() -> Self {
        Self::unknown(BudgetId::unlisted(), Stop::Unlisted)
    }

    pub(super) fn stopped(mut self, why: Stop) -> Self {
        self.stop.get_or_insert(why);
        self
    }

    pub fn id(&self) -> &BudgetId {
        &self.id
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    /// The group must be within its reach.
    pub(super) fn selects(&self, plan: &GroupPlan) -> bool {
        let Some((id, group)) = plan.id().zip(plan.group()) else { return false };
        is_named(&self.spec.group_names, id.kind, group)
            && self.spec.group_kinds.contains(&id.kind)
            && self.spec.cluster_selector.matches(&plan.cluster().meta.labels)
            && self.spec.group_selector.matches(&group.meta.labels)
    }

    /// Whether it selects every group within its reach.
    pub fn selects_all(&self) -> bool {
        let spec = &self.spec;
        spec.cluster_selector.is_empty()
            && spec.group_selector.is_empty()
            && spec.group_names.is_empty()
            && spec.group_kinds.len() == BudgetSpec::default().group_kinds.len()
    }

    pub(super) fn selection(&self) -> String {
        let spec = &self.spec;
        hex(digest(&(&spec.cluster_selector, &spec.group_selector, &spec.group_names, &spec.group_kinds)))
    }

    pub(super) fn holds_key(&self, key: &LabelKey) -> bool {
        is_among(key, self.keys())
    }

    pub(super) fn keys(&self) -> &[KeyPattern] {
        &self.spec.keys
    }

    /// Those of `budgets` that hold a key, the stopped ones first.
    pub fn holding<'a>(budgets: &'a [Self], key: &LabelKey) -> Vec<&'a Self> {
        let mut holding: Vec<_> = budgets.iter().filter(|budget| budget.holds_key(key)).collect();
        holding.sort_by_key(|budget| budget.stop.is_none());
        holding
    }

    /// The same, of budgets that are known only from a report.
    pub fn reported_holding<'a>(budgets: &'a [ReportedBudget], key: &LabelKey) -> Vec<&'a ReportedBudget> {
        budgets.iter().filter(|budget| is_among(key, &budget.keys)).collect()
    }

    /// `None` for a healthy Node.
    pub fn ailment(&self, node: &Node) -> Option<Ailment> {
        if !node.ready {
            return Some(Ailment::NotReady);
        }
        (!self.spec.healthy.matches(&node.labels)).then_some(Ailment::Unmatched)
    }

    /// In a Cluster where it covers this many Nodes.
    pub(super) fn max_nodes(&self, nodes: usize) -> usize {
        self.spec.max_nodes.of(nodes)
    }

    pub(super) fn max_clusters(&self) -> usize {
        self.spec.max_clusters.and_then(|max| max.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub(super) fn delay(&self) -> Duration {
        Duration::from_secs(self.spec.delay_seconds.into())
    }

    pub(super) fn interval(&self) -> Duration {
        Duration::from_secs(self.spec.interval_seconds.into())
    }

    /// Follows the budget's name in a sentence.
    pub fn terms(&self) -> String {
        let spec = &self.spec;
        let keys = match &spec.keys[..] {
            [] => String::new(),
            [only] => format!(" of {only}"),
            [first, others @ ..] => format!(" of {first} and {} more", others.len()),
        };
        let state = match self.stop {
            Some(Stop::Paused) => "is paused",
            Some(Stop::Deleted) => "has just been deleted",
            Some(Stop::Unlisted | Stop::Unreadable | Stop::Unwatched) => "can't be read",
            None => return format!("paces disruptive changes{keys}: {}", self.pace()),
        };
        format!("{state}, and holds every disruptive change{keys}")
    }

    fn pace(&self) -> String {
        let spec = &self.spec;
        let mut parts = Vec::new();
        if spec.delay_seconds > 0 {
            parts.push(format!("after {} s", spec.delay_seconds));
        }
        parts.push(format!("{} of a Cluster's Nodes every {} s", spec.max_nodes, spec.interval_seconds));
        parts.extend(spec.max_clusters.map(|max| format!("{max} Cluster(s) at a time")));
        parts.join(", ")
    }
}
