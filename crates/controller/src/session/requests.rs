//! Carries out the engine's requests, counts them, and hands back their results.

use capi_label_sync_access::tested::Disown;
use capi_label_sync_access::{Error, Failure, Seen, Workload};
use capi_label_sync_api::budget::BudgetStatus;
use capi_label_sync_api::policy::PolicyStatus;
use capi_label_sync_api::view::Meta;
use capi_label_sync_plan::{HintTrouble, Issue, Kind, Object};
use k8s_openapi::api::core::v1::Event;
use kube::Api;
use kube::api::PostParams;

use super::handle::{Handle, Message};
use crate::engine::{ClusterKey, Done, Epoch, Input, Manner, Reply, Request};
use crate::metrics::Touched;

impl Handle {
    /// Counts and logs a result. Only the failure's category goes further, to reports.
    fn observe<T>(
        &self,
        touched: Touched,
        object: (&impl std::fmt::Display, &str),
        result: Result<T, Error>,
    ) -> Result<T, Failure> {
        let (scope, name) = object;
        match &result {
            Ok(_) if matches!(touched, Touched::Management) => {}
            Ok(_) => self.shared.metrics.wrote(touched),
            Err(error) => {
                self.shared.metrics.failed(touched, error.failure);
                if error.failure.is_race() {
                    tracing::debug!(request = ?touched, %scope, name, %error, "a request lost a race");
                } else if self.shared.warnings.note(format!("{touched:?} {scope} {}", error.failure)) {
                    tracing::warn!(request = ?touched, %scope, name, %error, "a request failed. Repeats are logged at debug level");
                } else {
                    tracing::debug!(request = ?touched, %scope, name, %error, "a request failed again");
                }
            }
        }
        result.map_err(|error| error.failure)
    }

    /// A missing right is the installation's, and so is said once for all groups.
    fn observe_hints<T>(&self, group: (&ClusterKey, &str), result: Result<T, Error>) -> Result<T, Failure> {
        if !result.as_ref().is_err_and(|error| error.failure == Failure::Forbidden) {
            return self.observe(Touched::Hints, group, result);
        }
        self.shared.metrics.failed(Touched::Hints, Failure::Forbidden);
        let issue = Issue::HintNotWritten(HintTrouble::Forbidden);
        if self.shared.warnings.note(issue.reason().to_owned()) {
            tracing::warn!("{issue} Everything else goes on");
        }
        Err(Failure::Forbidden)
    }
}

pub(super) async fn perform(
    handle: Handle,
    workload: Option<Workload>,
    (cluster, epoch): (ClusterKey, Epoch),
    request: Request,
) {
    let management = &handle.management;
    let done = match request {
        Request::WriteMachine { member, machine, change, manner } => {
            let result = match &manner {
                Manner::Versioned => management.write_machine(&machine.meta, &change).await,
                Manner::Checked { disown } => {
                    management.write_machine_checked(&machine, &change, Disown::Labels(disown)).await
                }
            };
            Done::WriteMachine(
                member,
                handle.observe(Touched::Machine, (&cluster, machine.meta.name.as_str()), result),
            )
        }
        Request::WriteNode { member, node, change, precondition, reply } => {
            let result = match (&workload, &precondition) {
                (Some(workload), Some(precondition)) if reply == Reply::Metadata => {
                    workload.write_node_briefly(&node, &change, precondition).await
                }
                (Some(workload), Some(precondition)) => {
                    workload.write_node_tested(&node, &change, precondition).await
                }
                (Some(workload), None) => workload.write_node(&node, &change, false).await,
                (None, _) => Err(Failure::Unreachable),
            };
            Done::WriteNode(
                member,
                reply,
                handle.observe(Touched::Node, (&cluster, node.name.as_str()), result.map_err(Error::from)),
            )
        }
        Request::ReadMachine { member, name } => {
            let result =
                management.get(&Kind::Machine, cluster.namespace(), &name).await.and_then(
                    |seen| match seen {
                        Some(Seen { view: Some(Object::Machine(machine)), .. }) => Ok(machine),
                        Some(_) => Err(Failure::Undecodable.into()),
                        None => Err(Failure::NotFound.into()),
                    },
                );
            Done::ReadMachine(member, handle.observe(Touched::Management, (&cluster, name.as_str()), result))
        }
        Request::Confirm { group, plan, asked } => {
            let result = handle.live_reads.confirm(management, &plan, asked).await;
            let result = handle.observe(
                Touched::Management,
                (&cluster, group.id().map_or("", |id| id.name.as_str())),
                result,
            );
            Done::Confirm(group, result)
        }
        Request::WriteReport { group, report } => {
            let result = handle.observe(
                Touched::Report,
                (&cluster, group.name.as_str()),
                management.write_report(&report).await,
            );
            Done::WriteReport(group, result)
        }
        Request::WriteHints { group, kind, object, write } => {
            let result = management.write_hints(&kind, &object, &write).await;
            Done::WriteHints(group, handle.observe_hints((&cluster, object.name.as_str()), result))
        }
    };
    handle.send(Message::Input(Input::Done(cluster, epoch, done))).await;
}

pub(super) async fn delete_report(handle: Handle, report: Meta) {
    let result = handle.management.delete_report(&report).await;
    handle.observe(Touched::Report, (&report.namespace, report.name.as_str()), result).ok();
}

pub(super) async fn policy_status(handle: Handle, policy: Meta, status: PolicyStatus) {
    let result = handle.management.write_policy_status(&policy, &status).await;
    let result = handle.observe(Touched::PolicyStatus, (&policy.namespace, policy.name.as_str()), result);
    handle.send(Message::Input(Input::PolicyStatusWritten(policy.namespace, policy.name, result))).await;
}

pub(super) async fn budget_status(handle: Handle, budget: Meta, status: BudgetStatus) {
    let result = handle.management.write_budget_status(&budget, &status).await;
    let result = handle.observe(Touched::BudgetStatus, (&budget.namespace, budget.name.as_str()), result);
    handle.send(Message::Input(Input::BudgetStatusWritten(budget, result))).await;
}

/// An Event that fails is not retried: the report says the same.
pub(super) async fn event(handle: Handle, event: Box<Event>) {
    let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
    let result = Api::<Event>::namespaced(handle.management.client(), namespace)
        .create(&PostParams::default(), &event)
        .await;
    let subject = event.involved_object.name.as_deref().unwrap_or_default();
    handle.observe(Touched::Event, (&namespace, subject), result.map_err(Error::from)).ok();
}
