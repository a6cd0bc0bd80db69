//! One group's plan beside its report.

use capi_label_sync_api::report::ReportStatus;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{GroupId, LabelKey, Name, Namespace};
use capi_label_sync_plan::GroupPlan;

use super::controller::Liveness;

pub struct FleetGroup {
    pub id: GroupId,
    /// The name of its object.
    pub name: Name,
    pub plan: GroupPlan,
    pub report: Option<Report>,
    /// The namespace of the global policies, if the user may not read them. The plan then lacks them.
    pub hidden_policies: Option<Namespace>,
    pub controller: Liveness,
}

impl FleetGroup {
    pub fn status(&self) -> Option<&ReportStatus> {
        self.report.as_ref()?.status.as_ref()
    }

    /// The labels of the group and its template that nothing brings in scope.
    pub fn out_of_scope(&self) -> Vec<LabelKey> {
        // A policy that the user may not read may include one.
        let is_reported = |key: &LabelKey| {
            self.hidden_policies.is_some()
                && self.status().is_some_and(|status| status.labels.iter().any(|label| label.key == *key))
        };
        let keys = self.plan.node_labels().out_of_scope.into_keys();
        keys.filter(|key| self.plan.stops_short(key) && !is_reported(key)).collect()
    }

    /// What couldn't be checked, and the budgets over it.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let policies = self.hidden_policies.as_ref().map(|namespace| {
            format!(
                "You may not read the global policies in {namespace}, so their labels are taken from the report, \
                 and an edit of one may not show yet."
            )
        });
        policies.into_iter().chain(self.controller.note()).chain(self.budget_notes())
    }

    pub fn budget_notes(&self) -> impl Iterator<Item = String> {
        let budgets = self.status().into_iter().flat_map(|status| &status.budgets);
        budgets.map(|it| format!("Budget {}/{} {}.", it.namespace, it.name, it.terms))
    }
}
