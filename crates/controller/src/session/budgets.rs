//! The watch of NodeLabelBudgets. With no CRD there are none, and any other failure makes them hold.

use capi_label_sync_access::{Error, Failure, Watched};
use capi_label_sync_api::Namespace;
use futures::StreamExt;

use super::handle::{Handle, Message};
use crate::engine::Input;
use crate::metrics::Touched;

pub(super) async fn watch(handle: Handle, namespace: Option<Namespace>) {
    let mut events = handle.management.watch_budgets(namespace.as_ref());
    let mut said = None;
    while let Some(event) = events.next().await {
        let input = match event {
            Watched::Failed(error) => failed(&handle, namespace.clone(), error, &mut said).await,
            event => {
                if matches!(event, Watched::Listed) && said.take().is_some() {
                    tracing::info!("NodeLabelBudgets can be read");
                }
                Input::Budget(namespace.clone(), event)
            }
        };
        handle.send(Message::Input(input)).await;
    }
}

/// `said` is the failure that was last logged.
async fn failed(
    handle: &Handle,
    namespace: Option<Namespace>,
    error: Error,
    said: &mut Option<Failure>,
) -> Input {
    let has_no_crd = handle.management.has_no_budget_crd(error.failure).await;
    if matches!(has_no_crd, Ok(true)) {
        if said.replace(Failure::NotFound) != Some(Failure::NotFound) {
            tracing::info!("the CRD of NodeLabelBudget is not installed, so no change is held");
        }
        handle.send(Message::Input(Input::Budget(namespace.clone(), Watched::Listing))).await;
        return Input::Budget(namespace, Watched::Listed);
    }
    handle.shared.metrics.failed(Touched::Management, error.failure);
    let is_news = said.replace(error.failure) != Some(error.failure);
    if error.failure == Failure::Forbidden && has_no_crd.is_ok() {
        if is_news {
            tracing::warn!(
                "NodeLabelBudgets may not be listed, so every disruptive change is held. Apply what \
                 `capi-label-sync manifests` prints"
            );
        }
        return Input::BudgetsForbidden(namespace);
    }
    if is_news {
        tracing::warn!(%error, "the watch of NodeLabelBudgets failed, and is being retried. They hold until then");
    }
    Input::Budget(namespace, Watched::Failed(error))
}
