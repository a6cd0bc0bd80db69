//! NodeLabelBudgets. Their CRD may be missing, and then there are none.

use capi_label_sync_api::Namespace;
use capi_label_sync_api::budget::{BudgetStatus, NodeLabelBudget};
use capi_label_sync_api::view::{Budget, Meta};
use capi_label_sync_plan::budget::{BudgetId, Catalog, Listing};
use kube::api::{ApiResource, Patch};
use kube::{Api, CustomResourceExt, Resource};
use serde_json::json;

use crate::list::list;
use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::{Error, Failure, Management, Watch, discovery, patch};

impl Management {
    fn budgets(&self, namespace: Option<&Namespace>) -> Api<Raw> {
        self.api(&ApiResource::erase::<NodeLabelBudget>(&()), namespace)
    }

    /// Whether a list that failed so shows that there is no CRD. A server refuses before it looks for one.
    #[doc(hidden)]
    pub async fn has_no_budget_crd(&self, failure: Failure) -> Result<bool, Error> {
        if failure != Failure::Forbidden {
            return Ok(failure == Failure::NotFound);
        }
        let (group, version) = (NodeLabelBudget::group(&()), NodeLabelBudget::version(&()));
        let served = discovery::served(&self.client(), &group, &version).await?;
        Ok(served.iter().all(|resource| resource.kind != NodeLabelBudget::kind(&())))
    }

    #[doc(hidden)]
    pub fn watch_budgets(&self, namespace: Option<&Namespace>) -> Watch<Budget> {
        // It never slows: a budget that was just installed holds nothing until this has seen it.
        let recovery = Recovery { slows: false, ..self.recovery_of(NodeLabelBudget::crd_name()) };
        watch(Source::new(self.budgets(namespace), None), recovery, Raw::decode)
    }

    /// Adds those of one namespace, or of all. Where the user may not list them, they are marked as hidden.
    #[doc(hidden)]
    pub async fn load_budgets(
        &self,
        catalog: &mut Catalog,
        namespace: Option<&Namespace>,
    ) -> Result<(), Error> {
        let listed = match list(&self.budgets(namespace), None, Raw::decode).await {
            Ok(listed) => listed,
            Err(error) if self.has_no_budget_crd(error.failure).await? => Vec::new(),
            Err(error) if error.failure == Failure::Forbidden => {
                catalog.set_listing(namespace.cloned(), Listing::Hidden);
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        for seen in listed {
            match seen.view {
                Some(budget) => catalog.put(budget),
                None => catalog.put_unreadable(BudgetId::new(&seen.namespace, &seen.name)),
            };
        }
        catalog.set_listing(namespace.cloned(), Listing::Current);
        Ok(())
    }

    /// Fails if the budget has changed since it was read. Returns it as it is afterwards.
    #[doc(hidden)]
    pub async fn write_budget_status(&self, budget: &Meta, status: &BudgetStatus) -> Result<Budget, Error> {
        let body = json!({"metadata": {"resourceVersion": budget.resource_version}, "status": status});
        let api = self.budgets(Some(&budget.namespace));
        let written = api.patch_status(budget.name.as_str(), &patch::params(), &Patch::Merge(body)).await?;
        written.decode().ok_or_else(|| Failure::Undecodable.into())
    }
}
