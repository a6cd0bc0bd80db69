//! The verdict on each MachineDeployment.

use std::collections::BTreeSet;

use anyhow::Result;
use capi_label_sync_api::Selector;
use capi_label_sync_template::{MachineTemplate, Reference};
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    apply::last_applied,
    kubelet,
    live::Live,
    node_labels::{Planned, Planner},
    report::{FieldChange, GroupReport, Report, Unjudged, Verdict, WarningCode},
    settings::{self, Settings},
    unjudged::{self, trimmed},
};
use crate::input::{Deployment, Id, Kind, Object, Objects};

const ROLLOUT_AFTER: &str = "spec.rollout.after";

pub struct Comparison<'a> {
    pub old: &'a Objects,
    pub new: &'a Objects,
    /// Set when `old` is a cluster.
    pub live: Option<&'a Live>,
    pub global_policy_namespace: &'a str,
    pub now: Timestamp,
}

impl Comparison<'_> {
    pub fn report(&self) -> Result<Report> {
        let mut before = Planner::new(self.old, self.new, self.global_policy_namespace)?;
        let mut after = Planner::new(self.new, self.old, self.global_policy_namespace)?;
        let mut unjudged = unjudged::between(self.old, self.new);
        let both = self.old.of_kind(Kind::MachineDeployment).chain(self.new.of_kind(Kind::MachineDeployment));
        let mut groups = Vec::new();
        for id in both.map(|object| &object.id).collect::<BTreeSet<_>>() {
            let old = self.old.get(id).map(Deployment::read).transpose()?;
            let new = self.new.get(id).map(Deployment::read).transpose()?;
            let mut group =
                GroupReport::new(id, if new.is_some() { Verdict::Added } else { Verdict::Removed });
            group.old_hash = old.as_ref().map(|it| it.group.template.hash().to_string());
            group.new_hash = new.as_ref().map(|it| it.group.template.hash().to_string());
            if let Some(new) = &new {
                let planned = after.plan(&new.group)?;
                planned.report(
                    old.as_ref().map(|old| before.plan(&old.group)).transpose()?.as_ref(),
                    &mut group,
                )?;
                if let Some(reason) = rejection(old.as_ref(), new) {
                    group.verdict = Verdict::CannotJudge;
                    unjudged.push(Unjudged::new(id, format!("Cluster API would reject it: {reason}")));
                } else if let Some(old) = &old {
                    self.judge(old, new, &mut group);
                    self.look_at_templates(old, new, &planned, &mut group)?;
                }
            }
            if let Some(live) = self.live
                && live.file.get(id).is_none()
                && group.node_labels.is_empty()
            {
                if !new.is_some_and(|new| live.is_left_out(&new)) {
                    continue;
                }
                group.verdict = Verdict::OnlyInCluster;
            }
            groups.push(group);
        }
        Ok(Report::new(groups, unjudged, self.live.map(|live| live.warnings.clone()).unwrap_or_default()))
    }

    fn judge(&self, old: &Deployment, new: &Deployment, group: &mut GroupReport) {
        let settings = Settings::of(new);
        group.in_place_fields = Settings::of(old).changes_to(&settings);
        group.rollout_fields = (old.group.template.differences(&new.group.template).into_iter())
            .map(|it| FieldChange {
                field: format!("spec.template.spec.{}", it.field),
                old: it.old,
                new: it.new,
            })
            .collect();

        if old.rollout_after != new.rollout_after {
            let change = FieldChange::new(ROLLOUT_AFTER, old.rollout_after, new.rollout_after);
            match new.rollout_after {
                Some(after) if after > self.now => {
                    group.warn(
                        WarningCode::RolloutScheduled,
                        format!("every Machine will be replaced at {after}"),
                    );
                    group.in_place_fields.push(change);
                }
                Some(after) if !self.has_rolled_since(after, new) => group.rollout_fields.push(change),
                _ => group.in_place_fields.push(change),
            }
        }

        if old.group.selector != new.group.selector {
            let change = FieldChange::new(
                "spec.selector",
                Some(shown(&old.group.selector)),
                Some(shown(&new.group.selector)),
            );
            let strands = !old.machines_match(&new.group.selector);
            if strands { &mut group.rollout_fields } else { &mut group.in_place_fields }.push(change);
        }

        group.verdict = if !group.rollout_fields.is_empty() {
            Verdict::Rollout
        } else if group.in_place_fields.is_empty() && group.node_labels.is_empty() {
            Verdict::Unchanged
        } else {
            Verdict::InPlace
        };
        if old.group.template != new.group.template
            && let Some(hold) = hold(&settings)
        {
            group.warn(WarningCode::RolloutHeld, hold);
        }
        if new.group.is_topology_owned()
            && !(group.rollout_fields.is_empty() && group.in_place_fields.is_empty())
        {
            let message =
                "a ClusterClass owns this group and reverts edits to the fields it sets: edit the Cluster";
            group.warn(WarningCode::TopologyOwned, message);
        }
        self.warn_of_kept_fields(old, new, group);
    }

    /// Core rolls for `rollout.after` only if no MachineSet with this template was made since. Files can't tell.
    fn has_rolled_since(&self, after: Timestamp, deployment: &Deployment) -> bool {
        let sets = self.live.and_then(|live| live.machine_sets.get(&deployment.object.id));
        sets.into_iter()
            .flatten()
            .any(|set| set.template == deployment.group.template && set.created >= after)
    }

    /// Without kubectl's note of the last apply, we can't know whether the tool in use would drop a field.
    fn warn_of_kept_fields(&self, old: &Deployment, new: &Deployment, group: &mut GroupReport) {
        let Some(written) = self.live.and_then(|live| live.file.get(&new.object.id)) else { return };
        if last_applied(&old.object.json).is_some() {
            return;
        }
        let written =
            MachineTemplate::deserialize(&written.json["spec"]["template"]["spec"]).unwrap_or_default();
        for kept in new.group.template.differences(&written).into_iter().filter(|it| it.new.is_none()) {
            let message = format!(
                "the cluster has spec.template.spec.{} and the file doesn't. kubectl apply keeps it, but Helm or \
                 server-side apply may remove it, which replaces Machines: compare with the last manifests applied",
                kept.field
            );
            group.warn(WarningCode::FieldKept, message);
        }
    }

    fn look_at_templates(
        &self,
        old: &Deployment,
        new: &Deployment,
        planned: &Planned,
        group: &mut GroupReport,
    ) -> Result<()> {
        let namespace = &new.object.id.namespace;
        for reference in [MachineTemplate::bootstrap_ref, MachineTemplate::infrastructure_ref] {
            let before = find(namespace, reference(&old.group.template), [self.old, self.new]);
            let after = find(namespace, reference(&new.group.template), [self.new, self.old]);
            let Some((before, after)) = before.zip(after) else { continue };
            if before.id != after.id {
                kubelet::suggest_alternative(before, after, new, planned, group)?;
            } else if before.api_version == after.api_version
                && trimmed(before, "/spec", &[]) != trimmed(after, "/spec", &[])
            {
                let message = format!(
                    "{} changed under the same name. That replaces no Machine and reaches only later ones, if \
                     its provider allows the edit at all",
                    after.id
                );
                group.warn(WarningCode::TemplateEdited, message);
            }
        }
        Ok(())
    }
}

fn find<'a>(namespace: &str, reference: Option<&Reference>, sides: [&'a Objects; 2]) -> Option<&'a Object> {
    let Reference { api_group, kind, name } = reference?.clone();
    let id = Id { namespace: namespace.to_owned(), name, kind, group: api_group };
    sides.into_iter().find_map(|side| side.get(&id))
}

fn shown(selector: &Selector) -> String {
    let labels = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
    let expressions = selector.match_expressions.iter().map(|it| {
        let values: Vec<_> = it.values.iter().map(ToString::to_string).collect();
        format!("{} {:?} ({})", it.key, it.operator, values.join(","))
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

/// Why core's webhook would turn the object down, as far as that bears on the verdict.
fn rejection(old: Option<&Deployment>, new: &Deployment) -> Option<String> {
    if let Some(old) = old.filter(|old| old.group.cluster != new.group.cluster) {
        return Some(format!(
            "spec.clusterName can't change from {} to {}",
            old.group.cluster, new.group.cluster
        ));
    }
    // If OLD was turned down, it doesn't show what is running.
    let invalid = [Some(new), old]
        .into_iter()
        .flatten()
        .find(|it| !it.group.selector.matches(&it.group.template_labels.valid))?;
    Some(format!("at {}, spec.template.metadata.labels must match spec.selector", invalid.object.origin))
}

/// Why a template change wouldn't replace Machines at once.
fn hold(settings: &Settings) -> Option<&'static str> {
    [
        (settings::PAUSED, "true", "the group is paused: its Machines stay outdated until it is resumed"),
        (
            settings::STRATEGY,
            "OnDelete",
            "the strategy is OnDelete: each Machine stays outdated until it is deleted",
        ),
        (settings::REPLICAS, "0", "the group has no replicas: only later Machines get the new template"),
    ]
    .into_iter()
    .find_map(|(path, value, why)| (settings.get(path) == Some(value)).then_some(why))
}
