//! Which labels a group's Nodes gain, lose or change. The rules are the `plan` crate's; this only asks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use capi_label_sync_api::{
    GroupId, GroupKind, LabelKey, LabelValue, Namespace,
    view::{Cluster, Group, Policy},
};
use capi_label_sync_plan::{
    Class, GroupPlan, HintEvidence, Installation, Inventory, Issue, NodeLabels, Object, Source, Wanted,
};
use serde::Deserialize;

use super::report::{GroupReport, LabelChange, RightHint, Warning, WarningCode, changes};
use crate::input::{Kind, Objects};

const OUT_OF_SCOPE: &str = "it is outside the default domains. Move it under node.cluster.x-k8s.io, or list it \
                            in a NodeLabelPolicy's include.";

/// The policies and Clusters of one side.
pub struct Planner {
    inventory: Inventory,
    /// The namespaces that have a policy with a `clusterSelector`.
    selecting_clusters: BTreeSet<Namespace>,
}

/// One group on one side.
pub struct Planned {
    plan: GroupPlan,
    labels: NodeLabels,
    /// A policy selects by the labels of a Cluster that we don't have.
    cluster_unknown: bool,
}

/// What would keep one of the group's own labels off its Nodes.
pub enum Obstacle {
    OutOfScope,
    Refused(String),
}

impl Planner {
    /// A Cluster that only the `other` side has is taken to be unchanged.
    pub fn new(own: &Objects, other: &Objects, global_policy_namespace: &str) -> Result<Self> {
        let mut inventory = Inventory::new(Installation {
            global_policy_namespace: Some(global_policy_namespace.into()),
            ..Installation::default()
        });
        for object in other.of_kind(Kind::Cluster).chain(own.of_kind(Kind::Cluster)) {
            // Only its labels count, so its spec may have variables left in it.
            let mut cluster = Cluster::default();
            cluster.meta =
                Deserialize::deserialize(&object.json["metadata"]).with_context(|| object.place())?;
            inventory.put(Object::Cluster(cluster));
        }
        let mut selecting_clusters = BTreeSet::new();
        for object in own.of_kind(Kind::Policy) {
            let policy = Policy::deserialize(&object.json).with_context(|| object.place())?;
            if !policy.spec.cluster_selector.is_empty() {
                selecting_clusters.insert(policy.meta.namespace.clone());
            }
            inventory.put(Object::NodeLabelPolicy(policy));
        }
        Ok(Self { inventory, selecting_clusters })
    }

    pub fn plan(&mut self, group: &Group) -> Result<Planned> {
        let namespace = &group.meta.namespace;
        let cluster_missing = self.inventory.cluster(namespace, &group.cluster).is_none();
        if cluster_missing {
            let mut cluster = Cluster::default();
            cluster.meta.namespace = namespace.clone();
            cluster.meta.name = group.cluster.clone();
            self.inventory.put(Object::Cluster(cluster));
        }
        let plan = plan_in(&mut self.inventory, group.clone())?;
        let cluster_unknown = cluster_missing && self.selects_by_cluster(group);
        if cluster_missing {
            self.inventory.remove(&capi_label_sync_plan::Kind::Cluster, namespace, &group.cluster);
        }
        Ok(Planned { labels: plan.node_labels(), plan, cluster_unknown })
    }

    fn selects_by_cluster(&self, group: &Group) -> bool {
        let global = self.inventory.installation().global_policy_namespace.as_ref();
        self.selecting_clusters.iter().any(|it| *it == group.meta.namespace || Some(it) == global)
    }
}

fn plan_in(inventory: &mut Inventory, group: Group) -> Result<GroupPlan> {
    let namespace = group.meta.namespace.clone();
    let id = GroupId::new(GroupKind::MachineDeployment, &group.meta.name);
    inventory.put(Object::MachineDeployment(group));
    inventory.group_plan(&namespace, &id).with_context(|| format!("no plan for {namespace}/{}", id.name))
}

impl Planned {
    /// Reports how the Nodes' labels differ from `before`, and what is newly in their way.
    pub fn report(&self, before: Option<&Self>, report: &mut GroupReport) -> Result<()> {
        let none = NodeLabels::default();
        let old = before.map_or(&none, |before| &before.labels);
        let new = &self.labels;

        for (key, old_value, new_value) in changes(&values(&old.wanted), &values(&new.wanted)) {
            let wanted = new.wanted.get(key).or(old.wanted.get(key));
            report.node_labels.extend(wanted.map(|wanted| LabelChange {
                key: key.to_string(),
                old: old_value.map(ToString::to_string),
                new: new_value.map(ToString::to_string),
                source: source_name(&wanted.source),
            }));
        }

        let written_before = before.map(Self::written).unwrap_or_default();
        for (key, value) in self.written() {
            if written_before.get(key) == Some(&value) || !self.plan.stops_short(key) {
                continue;
            }
            let (code, why) = match self.obstacle(key.as_str(), None)? {
                Some(Obstacle::Refused(why)) => (WarningCode::LabelRefused, why),
                _ => (WarningCode::LabelOutOfScope, OUT_OF_SCOPE.to_owned()),
            };
            report.warn(code, format!("label \"{key}\" won't reach Nodes: {why}"));
        }
        let evidence = before.map(|before| HintEvidence::after_plan(&before.plan)).unwrap_or_default();
        let hints = self.plan.hint_issues(&evidence);
        let others = new.issues.iter().filter(|issue| !matches!(issue, Issue::AutoscalerHint { .. }));
        for issue in others.chain(&hints).filter(|issue| !old.issues.contains(issue)) {
            let code = match issue.class() {
                Class::Refusal => WarningCode::LabelRefused,
                Class::Conflict => WarningCode::LabelConflict,
                _ => WarningCode::LabelAdvice,
            };
            let hint = match issue {
                Issue::AutoscalerHint { annotation, value, .. } => {
                    Some(RightHint { annotation: annotation.to_string(), value: value.clone() })
                }
                _ => None,
            };
            report.warnings.push(Warning { code, message: issue.to_string(), hint });
        }
        if self.cluster_unknown || before.is_some_and(|before| before.cluster_unknown) {
            let message = format!(
                "a policy selects by Cluster labels, and Cluster {} is not in the input: it is taken to have none",
                self.plan.cluster().meta.name
            );
            report.warn(WarningCode::ClusterUnknown, message);
        }
        Ok(())
    }

    /// The group's own labels and its template's.
    fn written(&self) -> BTreeMap<&LabelKey, LabelValue> {
        let own = self.plan.group().into_iter().flat_map(|group| group.meta.labels.keys());
        let keys = own.chain(self.plan.template().keys());
        keys.filter_map(|key| Some((key, self.plan.strongest_source(key, None)?.value))).collect()
    }

    /// Plans the group again with one more label of its own, and a policy that brings it in scope.
    /// With no `value`, asks only whether the key is one that the controller may touch.
    pub fn obstacle(&self, key: &str, value: Option<&str>) -> Result<Option<Obstacle>> {
        let parsed = key
            .parse::<LabelKey>()
            .and_then(|key| Ok((key, value.unwrap_or_default().parse::<LabelValue>()?)));
        let (key, label) = match parsed {
            Ok(label) => label,
            Err(cause) => return Ok(Some(Obstacle::Refused(cause.to_string()))),
        };
        let mut group = self.plan.group().cloned().unwrap_or_default();
        group.meta.labels.insert(key.clone(), label);
        let mut policy = Policy::default();
        policy.meta.namespace = group.meta.namespace.clone();
        policy.spec.include.push(key.as_str().parse()?);
        let mut inventory = Inventory::default();
        inventory.put(Object::Cluster(self.plan.cluster().clone()));
        inventory.put(Object::NodeLabelPolicy(policy));

        let issues = plan_in(&mut inventory, group)?.node_labels().issues;
        let refusal =
            issues.iter().filter(|issue| issue.key() == Some(key.as_str())).find_map(|issue| match issue {
                Issue::Refused { cause, .. } => Some(cause.to_string()),
                Issue::Conflict { .. } if value.is_some() => Some(issue.to_string()),
                _ => None,
            });
        Ok(refusal.map(Obstacle::Refused).or((!self.plan.in_scope(&key)).then_some(Obstacle::OutOfScope)))
    }
}

/// A label that only moves between sources doesn't change on the Node.
fn values(labels: &BTreeMap<LabelKey, Wanted>) -> BTreeMap<LabelKey, &LabelValue> {
    labels.iter().map(|(key, wanted)| (key.clone(), &wanted.value)).collect()
}

fn source_name(source: &Source) -> String {
    match source {
        Source::Template => "template".to_owned(),
        Source::Group => "group".to_owned(),
        Source::Policy(policy) => format!("policy {policy}"),
        Source::Machine => "machine".to_owned(),
    }
}
