//! Sums a group's members, and writes its report when that changed and the rate allows.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::{NodeLabelReport, ReportSpec, ReportStatus};
use capi_label_sync_api::view::{Group, Report};
use capi_label_sync_api::{GroupId, GroupKind, LabelValue, Name, Namespace, ProviderId, names};
use capi_label_sync_plan::{GroupPlan, Kind, Summary};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::cluster::{ClusterState, Timer};
use super::group::Tally;
use super::pace::Retry;
use super::target::Target;
use super::{Action, Env, GroupKey, Member, Request, later};
use crate::events::{Notice, Wants};
use crate::settings::short_hash;

const PERIOD: Duration = Duration::from_secs(1);
/// Writes that start or end a change may run this far ahead of one a period. A reader who sees `Synced`
/// must not be looking at the change before.
const BURST: Duration = Duration::from_secs(2);
/// Summing takes time for each member, so a large group is summed less often.
const REVIEW_PER_MEMBER: Duration = Duration::from_micros(100);

#[derive(Debug, Default)]
pub(super) struct ReportState {
    is_stale: bool,
    next_review: Option<Timestamp>,
    /// When the writes so far would have ended at one a period.
    paid_until: Option<Timestamp>,
    /// While a write is under way, the Events to send if it succeeds.
    flight: Option<Vec<Notice>>,
    retry: Retry,
    announced: Wants,
}

impl ReportState {
    pub(super) fn new(stored: Option<&Report>) -> Self {
        let synced = stored.and_then(|report| report.status.as_ref()).filter(|status| status.is_synced());
        Self { announced: synced.map(Wants::of).unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn touch(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn inputs_changed(&mut self) {
        (self.is_stale, self.next_review) = (true, None);
    }
}

pub(super) fn name(id: &GroupId) -> Name {
    let prefix = match id.kind {
        GroupKind::MachineDeployment => "md",
        GroupKind::MachinePool => "mp",
        GroupKind::MachineSet => "ms",
        GroupKind::ControlPlane => "cp",
    };
    let name = format!("{prefix}-{}", id.name);
    match name.get(..240).filter(|_| name.len() > 253) {
        Some(start) => format!("{start}{}", short_hash(&name)).as_str().into(),
        None => name.as_str().into(),
    }
}

pub(super) fn find<'a>(id: &GroupId, namespace: &Namespace, env: &Env<'a>) -> Option<&'a Report> {
    env.reports.get(&(namespace.clone(), name(id)))
}

/// A deleted group's report goes by its ownerReference. One for a MachineSet that was adopted would stay.
pub(super) fn drop_if_adopted(id: &GroupId, namespace: &Namespace, env: &mut Env<'_>) {
    let set = env
        .inventory
        .group(&Kind::MachineSet, namespace, &id.name)
        .filter(|_| id.kind == GroupKind::MachineSet);
    if set.is_some_and(|set| set.meta.owner.is_some()) && !env.settings.dry_run {
        env.actions.extend(find(id, namespace, env).map(|report| Action::DeleteReport(report.meta.clone())));
    }
}

/// The union of what a pool's instances need recorded.
fn pool_record<'a>(stored: &Record, members: impl Iterator<Item = &'a Target> + Clone) -> Record {
    // A Node that looks clean may be about to get a key.
    let may_shrink = members.clone().all(|target| target.node.flight.is_none());
    let mut record = if may_shrink { Record::default() } else { stored.clone() };
    for share in members.filter_map(|target| target.record.as_deref()) {
        record.labels.extend(share.labels.clone());
        record.annotations.extend(share.annotations.clone());
        record.taints.extend(share.taints.clone());
        record.restart_taints.extend(share.restart_taints.clone());
    }
    record
}

fn spec(plan: &GroupPlan, id: &GroupId, group: &Group) -> ReportSpec {
    ReportSpec {
        cluster_name: plan.cluster().meta.name.clone(),
        group_kind: id.kind,
        group_name: group.meta.name.clone(),
    }
}

fn build(
    plan: &GroupPlan,
    stored: Option<&Report>,
    status: ReportStatus,
    record: Option<String>,
) -> Option<NodeLabelReport> {
    let (id, group) = (plan.id()?, plan.group()?);
    let mut report = NodeLabelReport::new(name(id).as_str(), spec(plan, id, group));
    let kept = stored.map(|stored| &stored.meta);
    let mut labels: BTreeMap<_, _> =
        kept.iter().flat_map(|meta| &meta.labels).map(|(k, v)| (k.to_string(), v.to_string())).collect();
    let cluster = plan.cluster().meta.name.as_str().parse::<LabelValue>();
    labels.extend(cluster.map(|cluster| (names::CLUSTER_NAME.to_string(), cluster.to_string())));
    let mut annotations: BTreeMap<_, _> =
        kept.iter().flat_map(|meta| &meta.annotations).map(|(k, v)| (k.to_string(), v.to_string())).collect();
    annotations.remove(names::RECORD.as_str());
    annotations.extend(record.map(|record| (names::RECORD.to_string(), record)));
    let meta = &mut report.metadata;
    (meta.labels, meta.annotations) = (Some(labels), Some(annotations));
    meta.namespace = Some(plan.namespace().to_string());
    meta.resource_version = kept.map(|meta| meta.resource_version.to_string());
    meta.owner_references = Some(vec![OwnerReference {
        api_version: group.api_version.to_string(),
        kind: group.kind.to_string(),
        name: group.meta.name.to_string(),
        uid: group.meta.uid.to_string(),
        controller: Some(true),
        block_owner_deletion: None,
    }]);
    report.status = Some(status);
    Some(report)
}

impl ClusterState {
    pub(super) fn touch_report(&mut self, key: GroupKey) {
        if let Some(group) = self.groups.get_mut(&key) {
            group.report.touch();
            self.attention.insert(key);
        }
    }

    /// An empty pool's record may have been waiting for a Node to go.
    pub(super) fn touch_empty_pools(&mut self) {
        for (key, group) in &mut self.groups {
            let is_empty = group.plan.group().is_some_and(|pool| pool.provider_ids.is_empty());
            if is_empty && group.pool_record.as_ref().is_ok_and(|record| *record != Record::default()) {
                group.report.touch();
                self.attention.insert(key.clone());
            }
        }
    }

    /// `None` when the report was deleted.
    pub(super) fn on_report(&mut self, id: &GroupId, report: Option<&Report>) {
        let key = Some(id.clone());
        let Some(group) = self.groups.get_mut(&key) else { return };
        let record = report.map_or_else(|| Ok(group.pool_record.clone().unwrap_or_default()), Report::record);
        if record != group.pool_record {
            group.pool_record = record;
            let instances = self
                .targets
                .iter()
                .filter(|(member, target)| matches!(member, Member::Instance(_)) && target.is_in(&key));
            self.dirty.extend(instances.map(|(member, _)| member.clone()));
        }
        self.touch_report(key);
    }

    pub(super) fn review(&mut self, key: &GroupKey, env: &mut Env<'_>) {
        let Some(group) = self.groups.get_mut(key).filter(|_| !self.connecting) else { return };
        let state = &mut group.report;
        if !state.is_stale || state.flight.is_some() {
            return;
        }
        if let Some(at) = state.next_review.filter(|at| *at > env.now).or(state.retry.waits_until(env.now)) {
            return self.timers.set(at, Timer::Group(key.clone()));
        }
        let members: Vec<_> = self.targets.iter().filter(|(_, target)| target.is_in(key)).collect();
        let size = u32::try_from(members.len()).unwrap_or(u32::MAX);
        (state.is_stale, state.next_review) =
            (false, Some(later(env.now, REVIEW_PER_MEMBER.saturating_mul(size.max(100)))));

        let (plan, mut to_change) = (&group.plan, BTreeMap::new());
        let mut summary = Summary::new(plan);
        for (member, target) in &members {
            summary.add(member.name(), &target.outcome);
            for policy in &target.would_change {
                *to_change.entry(policy.clone()).or_default() += 1;
            }
        }
        let (nodes, refused) = (summary.counts().clone(), summary.refused_to_policies().cloned().collect());
        let tally = Some(Tally { nodes, synced: summary.is_synced(), to_change, refused });
        if group.tally != tally {
            group.tally = tally;
            env.policies.touch();
        }

        let Some((id, object)) = plan.id().zip(plan.group()).filter(|_| !env.settings.dry_run) else {
            return;
        };
        let stored = find(id, plan.namespace(), env);
        // `clusterctl move` pauses a Cluster, and must not find reports appearing behind it.
        if stored.is_none()
            && (plan.paused().is_some() || object.meta.deleting || plan.cluster().meta.deleting)
        {
            return;
        }
        let old_record = stored.and_then(|report| report.meta.annotation(&names::RECORD)).map(str::to_owned);
        let record = match (&group.pool_record, &self.nodes) {
            _ if id.kind != GroupKind::MachinePool => old_record.clone(),
            (Err(_), _) => old_record.clone(),
            (Ok(record), _) if !object.provider_ids.is_empty() => {
                pool_record(record, members.iter().map(|(_, target)| target.as_ref())).to_annotation()
            }
            (Ok(record), Err(_)) => record.to_annotation(),
            (Ok(record), Ok(nodes)) => {
                let is_claimed = |id: &ProviderId| {
                    !env.inventory.machines_with(&self.key.namespace, &self.key.name, id).is_empty()
                        || self.targets.contains_key(&Member::Instance(id.clone()))
                };
                let unclaimed =
                    nodes.iter().filter(|node| node.provider_id.as_ref().is_some_and(|id| !is_claimed(id)));
                plan.record_without_instances(record, &unclaimed.collect::<Vec<_>>()).to_annotation()
            }
        };
        let before = stored.and_then(|report| report.status.as_ref());
        let mut status = summary.status(before, env.now);
        status.controller = env.reporter.clone();
        let is_placed = stored.is_some_and(|report| {
            report.spec == spec(plan, id, object)
                && report.meta.owner.as_ref().is_some_and(|owner| owner.uid == object.meta.uid)
        });
        if before == Some(&status) && record == old_record && is_placed {
            return;
        }
        let digests = |status: &ReportStatus| {
            (status.is_synced(), status.inputs.group.clone(), status.inputs.global_policies.clone())
        };
        let is_urgent = before.map(digests) != Some(digests(&status));
        let earliest = state
            .paid_until
            .map(|paid| if is_urgent { paid.checked_sub(BURST).unwrap_or(paid) } else { paid });
        // Labels wait for a pool's record, so that doesn't wait for the rate.
        if let Some(at) = earliest.filter(|at| *at > env.now && record == old_record) {
            state.is_stale = true;
            return self.timers.set(at, Timer::Group(key.clone()));
        }
        state.paid_until = Some(later(
            state.paid_until.map_or(env.now, |paid| paid.clamp(env.now, later(env.now, BURST))),
            PERIOD,
        ));
        state.flight = Some(Notice::between(before, &status, &state.announced));
        let request = build(plan, stored, status, record)
            .map(|report| Request::WriteReport { group: id.clone(), report: Box::new(report) });
        self.lanes.urgent.extend(request);
    }

    pub(super) fn report_written(
        &mut self,
        id: &GroupId,
        result: Result<&Report, Failure>,
        env: &mut Env<'_>,
    ) {
        self.lanes.urgent_in_flight = self.lanes.urgent_in_flight.saturating_sub(1);
        let key = Some(id.clone());
        let Some(group) = self.groups.get_mut(&key) else { return };
        let notices = group.report.flight.take().unwrap_or_default();
        match result {
            Ok(report) => {
                group.report.retry = Retry::default();
                if let Some(status) = report.status.as_ref().filter(|status| status.is_synced()) {
                    group.report.announced = Wants::of(status);
                }
                let events =
                    notices.into_iter().filter_map(|notice| Some(notice.on(group.plan.group()?, env.now)));
                env.actions.extend(events.map(Box::new).map(Action::Event));
            }
            Err(failure) => group.report.retry.failed(failure, env.now),
        }
        self.touch_report(key);
    }
}
