//! Where in one Cluster the records name a policy.

use std::collections::BTreeSet;

use capi_label_sync_api::leads::Leads;
use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::view::{Machine, Report};
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::leads::with_leads;
use capi_label_sync_plan::{GroupPlan, Member, Membership, NodeLookup};

use crate::fleet::Fleet;
use crate::release::budgets;
use crate::release::outcome::{Note, name_of};
use capi_label_sync_plan::budget::Catalog;

pub(super) fn names(record: &Record, policy: &PolicyRef) -> bool {
    record.entries().any(|entry| entry.is_from(policy))
}

/// The Cluster's groups, and then its Machines that are in none.
pub(super) fn groups<'a>(
    fleet: &'a Fleet,
    namespace: &Namespace,
    cluster: &Name,
) -> Vec<(GroupPlan, Option<&'a Report>)> {
    let is_here = |plan: &GroupPlan| plan.namespace() == namespace && plan.cluster().meta.name == *cluster;
    let groups =
        fleet.groups.iter().filter(|it| is_here(&it.plan)).map(|it| (it.plan.clone(), it.report.as_ref()));
    groups.chain(fleet.inventory.ungrouped_plan(namespace, cluster).map(|plan| (plan, None))).collect()
}

/// The Machines that have the policy's keys, and that no plan can be made for.
pub(super) fn lost(
    fleet: &Fleet,
    namespace: &Namespace,
    cluster: &Name,
    policy: &PolicyRef,
) -> BTreeSet<Note> {
    let lost = fleet.inventory.machines(namespace, cluster).filter(|machine| {
        !machine.meta.deleting
            && machine.record.as_ref().is_ok_and(|record| names(record, policy))
            && fleet.inventory.membership(machine) == Membership::Unknown
    });
    lost.map(|machine| Note::group_unknown(&format!("Machine {}", machine.meta.name))).collect()
}

/// A Machine's record with the keys that its Node has ahead of it, if that names the policy.
pub(super) fn machine_record(
    group: &GroupPlan,
    (machine, node): (&Machine, NodeLookup<'_>),
    leads: &Leads,
    policy: &PolicyRef,
) -> Option<Record> {
    let own = group.dated(machine.record.as_ref().ok()?, machine.written);
    let record = with_leads(&own, machine, node.node(), leads).into_owned();
    // A Node that can't be read may have the key, and must be told of.
    let is_unknown = matches!(node, NodeLookup::Unknown(_) | NodeLookup::Ambiguous);
    let may_lead = is_unknown && leads.entries.values().any(|entry| entry.is_from(policy));
    (may_lead || names(&record, policy)).then_some(record)
}

/// The record on a report, if it names the policy.
pub(super) fn pool_record(group: &GroupPlan, report: &Report, policy: &PolicyRef) -> Option<Record> {
    // A write of ours would make an entry with no era look recent, whichever policy's it is.
    let record = group.dated(&report.record().ok()?, report.written()).into_owned();
    names(&record, policy).then_some(record)
}

/// A note for each key of the policy that stays in a record.
pub(super) fn left_in(mut record: Record, group: &GroupPlan, policy: &PolicyRef) -> Vec<Note> {
    record.retain(|entry| entry.is_from(policy));
    let taints = record.taints.keys().chain(record.restart_taints.keys()).map(|id| &id.key);
    let keys = record.labels.keys().chain(record.annotations.keys()).chain(taints);
    keys.map(|key| Note::left_to_controller(name_of(group), key)).collect()
}

/// What to say of a group that has keys of the policy under a budget.
pub(super) fn paced(
    fleet: &Fleet,
    (group, report): (&GroupPlan, Option<&Report>),
    policy: &PolicyRef,
    catalog: &Catalog,
) -> Option<Note> {
    let machines = fleet.inventory.members(group).into_iter().filter_map(Member::machine);
    let mut records = machines.map(|machine| machine.record.clone()).chain(report.map(Report::record));
    let budget = budgets::over(group, report, catalog).into_iter().min_by_key(|budget| !budget.stopped)?;
    let leads = report.and_then(|report| report.leads().ok()).unwrap_or_default();
    let has_keys = records.any(|record| record.is_ok_and(|record| names(&record, policy)))
        || leads.entries.values().any(|entry| entry.is_from(policy));
    has_keys.then(|| Note::left_to_budget(name_of(group), &budget))
}
