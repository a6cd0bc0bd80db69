//! `release --policy --dry-run` for one Cluster. It reads the Nodes once, and nothing here writes.

use capi_label_sync_access::Management;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::{GroupKind, Name, Namespace};
use capi_label_sync_plan::budget::Catalog;
use capi_label_sync_plan::{Context, Issue, Member};
use jiff::Timestamp;

use super::holdings;
use crate::fleet::Fleet;
use crate::release::observer::Observer;
use crate::release::outcome::{ClusterOutcome, Note, name_of};

pub(super) async fn forecast(
    management: &Management,
    (fleet, catalog): (&Fleet, &Catalog),
    (namespace, name): (Namespace, Name),
    policy: &PolicyRef,
) -> ClusterOutcome {
    let inventory = &fleet.inventory;
    let nodes = Observer::default().list_nodes(management, &namespace, &name).await;
    let context = Context::at(Timestamp::now());
    let mut outcome = ClusterOutcome::forecast(namespace.clone(), name.clone());
    outcome.undone = holdings::lost(fleet, &namespace, &name, policy);
    for (group, report) in &holdings::groups(fleet, &namespace, &name) {
        let pool = report.and_then(|report| holdings::pool_record(group, report, policy));
        outcome.kept.extend(holdings::paced(fleet, (group, *report), policy, catalog));
        let leads = inventory.leads(group, *report, nodes.as_ref());
        for member in inventory.members(group) {
            let node = inventory.node_of(group, member, nodes.as_ref());
            let record = match member {
                Member::Machine(machine) => holdings::machine_record(group, (machine, node), &leads, policy),
                Member::Instance(_) => pool.clone(),
            };
            let Some(record) = record else { continue };
            match group.forecast_take_back(member, node, (&record, policy), &context) {
                Ok(forecast) => {
                    outcome.machines += usize::from(forecast.writes_machine);
                    outcome.nodes += usize::from(forecast.writes_node);
                    outcome.count_keys(forecast.loses, forecast.keeps);
                    outcome.kept.extend(holdings::left_in(forecast.record, group, policy));
                }
                Err(issue) => outcome.undone.extend([Note::of_issue(name_of(group), &issue)]),
            }
        }
        match (pool, group.paused()) {
            (Some(_), Some(paused)) => {
                outcome.undone.insert(Note::of_issue(name_of(group), &Issue::Paused(paused)));
            }
            (Some(record), None) if group.kind() == Some(GroupKind::MachinePool) => {
                let without_instances = inventory.pool_record(group, &record, &[], nodes.as_ref().ok());
                outcome.kept.extend(holdings::left_in(without_instances, group, policy));
            }
            _ => {}
        }
    }
    outcome
}
