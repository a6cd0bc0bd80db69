//! `release --dry-run` for one Cluster. It reads the Nodes once, and nothing here writes.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::Context;
use jiff::Timestamp;

use super::hints;
use super::observer::Observer;
use super::outcome::{ClusterOutcome, Note, name_of};
use super::round::Round;

pub(super) async fn forecast(round: &Round<'_>, namespace: Namespace, name: Name) -> ClusterOutcome {
    let nodes = Observer::default().list_nodes(round.management, &namespace, &name).await;
    let holdings = round.holdings(&namespace, &name);
    let mut outcome = ClusterOutcome::forecast(namespace, name);
    outcome.undone = holdings.lost;
    for (group, report) in &holdings.groups {
        match hints::plan(group) {
            Ok(write) => outcome.hints.extend(write.and(name_of(group))),
            Err(note) => outcome.undone.extend([note]),
        }
        let pool_record = report.map_or_else(|| Ok(Record::default()), Report::record);
        let mut context = Context::at(Timestamp::now());
        context.pool_record = pool_record.as_ref().map_err(|cause| *cause);
        let leads = round.inventory.leads(group, *report, nodes.as_ref());
        context.leads = &leads;
        for member in round.inventory.members(group) {
            let node = round.inventory.node_of(group, member, nodes.as_ref());
            match group.forecast_release(member, node, &context, round.mode) {
                Ok(forecast) => {
                    outcome.machines += usize::from(forecast.writes_machine);
                    outcome.nodes += usize::from(forecast.writes_node);
                    outcome.count_keys(forecast.loses, forecast.keeps);
                    outcome
                        .kept
                        .extend(forecast.leftovers.iter().map(|it| Note::of_leftover(name_of(group), it)));
                }
                Err(issue) => outcome.undone.extend([Note::of_issue(name_of(group), &issue)]),
            }
        }
    }
    outcome
}
