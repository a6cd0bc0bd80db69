//! One group's plan on one side.

use std::collections::BTreeMap;

use capi_label_sync_api::{
    GroupId, GroupKind, LabelKey, LabelValue, Selector, Taint,
    record::PolicyRef,
    view::{self, Cluster, ObjectRef, Policy},
};
use capi_label_sync_plan::{
    Class, GroupPlan, HintEvidence, Inventory, Issue, KeyChange, Kind, NodeKey, Object, Source,
};

use super::budgets::Brakes;
use crate::{
    object::api_group,
    report::{Entry, LabelChange, NodeChange, NodeField, RightHint, Verdict, Warning, WarningCode},
};

const OUT_OF_SCOPE: &str = "it is outside the default domains. Move it under node.cluster.x-k8s.io, or list it \
                            in a NodeLabelPolicy's include.";

pub struct Planned {
    pub(super) plan: GroupPlan,
    /// A policy selects by the labels of a Cluster that we don't have.
    pub(super) cluster_unknown: bool,
}

/// What would keep one of the group's own labels off its Nodes.
pub enum Obstacle {
    OutOfScope,
    Refused(String),
}

impl Planned {
    /// Plans a group as one of `inventory`'s, and leaves the inventory as it was. A missing Cluster has no labels.
    pub(super) fn among(inventory: &mut Inventory, kind: GroupKind, group: view::Group) -> Option<Self> {
        let namespace = group.meta.namespace.clone();
        let name = group.meta.name.clone();
        let cluster_name = group.cluster.clone();
        let known = inventory.cluster(&namespace, &cluster_name).cloned();
        let mut cluster = known.clone().unwrap_or_else(Cluster::default);
        cluster.meta.namespace = namespace.clone();
        cluster.meta.name = cluster_name.clone();
        let api_group = api_group(&group.api_version).into();
        cluster.control_plane = Some(ObjectRef { api_group, kind: group.kind.clone(), name: name.clone() });

        let (object, id) = match kind {
            GroupKind::MachineDeployment => (Object::MachineDeployment(group), &name),
            GroupKind::MachineSet => (Object::MachineSet(group), &name),
            GroupKind::MachinePool => (Object::MachinePool(group), &name),
            GroupKind::ControlPlane => (Object::ControlPlane(group), &cluster_name),
        };
        let object_kind = object.kind();
        inventory.put(Object::Cluster(cluster));
        inventory.put(object);
        let plan = inventory.group_plan(&namespace, &GroupId::new(kind, id));
        inventory.remove(&object_kind, &namespace, &name);
        if known.is_none() {
            inventory.remove(&Kind::Cluster, &namespace, &cluster_name);
        }
        Some(Self { plan: plan?, cluster_unknown: false })
    }

    /// Plans a group under one policy and nothing else.
    pub(super) fn under(mut policy: Policy, kind: GroupKind, group: view::Group) -> Option<Self> {
        policy.spec.cluster_selector = Selector::default();
        policy.spec.group_selector = Selector::default();
        policy.spec.group_names.clear();
        policy.spec.group_kinds = vec![kind];
        let mut inventory = Inventory::default();
        inventory.put(Object::NodeLabelPolicy(policy));
        Self::among(&mut inventory, kind, group)
    }

    /// Lists how the Nodes differ from those of `before`. With none, they are all new and nothing disrupts them.
    pub(super) fn list_changes(
        &self,
        before: Option<&Self>,
        brakes: Brakes<'_>,
        leaves_keys: impl Fn(&PolicyRef) -> bool,
        entry: &mut Entry,
    ) {
        let before = before.map(|before| &before.plan);
        for change in self.plan.changes_from(before, &leaves_keys) {
            let field = match change.key {
                NodeKey::Label(_) => NodeField::Label,
                NodeKey::Annotation(_) => NodeField::Annotation,
                NodeKey::Taint(_) => NodeField::Taint,
                NodeKey::RestartTaint(_) => NodeField::RestartTaint,
                NodeKey::InitialLabel(_) => NodeField::InitialLabel,
                NodeKey::InitialTaint(_) => NodeField::InitialTaint,
                NodeKey::AbsentTaint(_) => NodeField::AbsentTaint,
            };
            if field == NodeField::Label {
                entry.node_labels.push(listed(&change));
            }
            let disruptive = before.is_some() && change.is_disruptive();
            let budget = if disruptive { brakes.holding(&change, entry) } else { None };
            entry.node_changes.push(NodeChange { field, change: listed(&change), disruptive, budget });
        }
        if let Some(before) = before {
            self.warn_of_machine_annotations(before, leaves_keys, entry);
        }
        let pruned = before.map(|before| self.plan.prunes_beyond(before)).unwrap_or_default();
        if !pruned.is_empty() {
            entry.disruptive = true;
            let message = format!(
                "Nodes lose any label under {} that no source gives. Manifests don't show which: a dry run of the \
                 policy counts the Nodes",
                Vec::from_iter(pruned).join(", ")
            );
            entry.warn(WarningCode::Prunes, message);
        }
    }

    /// Manifests don't have the annotations that people put on Machines.
    fn warn_of_machine_annotations(
        &self,
        before: &GroupPlan,
        leaves_keys: impl Fn(&PolicyRef) -> bool,
        entry: &mut Entry,
    ) {
        let gained = self.plan.includes_annotations_beyond(before);
        let mut lost = before.includes_annotations_beyond(&self.plan);
        lost.retain(|(_, policy)| !leaves_keys(policy));
        entry.disruptive |= !lost.is_empty();
        for (fate, patterns) in [("get", gained), ("lose", lost)] {
            if !patterns.is_empty() {
                let patterns: Vec<_> = patterns.into_iter().map(|(pattern, _)| pattern).collect();
                let message = format!(
                    "Nodes {fate} their Machines' own annotations under {}. Manifests don't show which: preview does",
                    patterns.join(", ")
                );
                entry.verdict = entry.verdict.max(Verdict::InPlace);
                entry.warn(WarningCode::MachineAnnotations, message);
            }
        }
    }

    /// Says what is newly in the way of the group's keys.
    pub(super) fn warn(&self, before: Option<&Self>, entry: &mut Entry) {
        let written_before = before.map(Self::written).unwrap_or_default();
        for (key, value) in self.written() {
            if written_before.get(key) == Some(&value) || !self.plan.stops_short(key) {
                continue;
            }
            let (code, why) = match self.plan.label_refusal(key) {
                Some(cause) => (WarningCode::LabelRefused, cause.to_string()),
                None => (WarningCode::LabelOutOfScope, OUT_OF_SCOPE.to_owned()),
            };
            entry.warn(code, format!("label \"{key}\" won't reach Nodes: {why}"));
        }
        let mut known = before.map(|before| before.plan.node_labels().issues).unwrap_or_default();
        known.sort();
        let evidence = before.map(|before| HintEvidence::after_plan(&before.plan)).unwrap_or_default();
        let mut issues = self.plan.node_labels().issues;
        issues.retain(|issue| issue.right_hint().is_none());
        issues.extend(self.plan.hint_issues(&evidence));
        entry.warnings.extend(issues.iter().filter(|issue| known.binary_search(issue).is_err()).map(warning));
        if self.cluster_unknown || before.is_some_and(|before| before.cluster_unknown) {
            let message = format!(
                "a policy selects by Cluster labels, and Cluster {} is not in the input: it is taken to have none",
                self.plan.cluster().meta.name
            );
            entry.warn(WarningCode::ClusterUnknown, message);
        }
    }

    /// For input with no policy, where one may be what carries a label to Nodes.
    pub(super) fn warn_of_dropped_labels(&self, before: &Self, entry: &mut Entry) {
        let written = self.written();
        for key in before
            .written()
            .into_keys()
            .filter(|key| !written.contains_key(key) && before.plan.stops_short(key))
        {
            let message = format!(
                "label \"{key}\" goes. A NodeLabelPolicy may carry it to Nodes or select by it, and the input has none: \
                 add any with --with"
            );
            entry.warn(WarningCode::OutsideInput, message);
        }
    }

    /// The group's own labels and its template's.
    fn written(&self) -> BTreeMap<&LabelKey, LabelValue> {
        let own = self.plan.group().into_iter().flat_map(|group| group.meta.labels.keys());
        let keys = own.chain(self.plan.template().keys());
        keys.filter_map(|key| Some((key, self.plan.strongest_source(key, None)?.value))).collect()
    }

    /// What would keep a label off the Nodes if it were one of the group's own.
    /// With no `value`, asks only whether the key is one that the controller may touch.
    pub fn obstacle(&self, key: &str, value: Option<&str>) -> Option<Obstacle> {
        let parsed = key.parse::<LabelKey>().and_then(|key| Ok((key, value.map(str::parse).transpose()?)));
        let (key, value): (_, Option<LabelValue>) = match parsed {
            Ok(label) => label,
            Err(cause) => return Some(Obstacle::Refused(cause.to_string())),
        };
        if let Some(cause) = self.plan.label_refusal(&key) {
            return Some(Obstacle::Refused(cause.to_string()));
        }
        let in_template = self.plan.template().get(&key);
        if value.is_some_and(|value| in_template.is_some_and(|it| *it != value)) {
            return Some(Obstacle::Refused("the template gives it another value, and wins.".to_owned()));
        }
        (!self.plan.in_scope(&key)).then_some(Obstacle::OutOfScope)
    }

    /// Why no policy could give the Nodes this taint.
    pub fn taint_refusal(&self, taint: &Taint) -> Option<String> {
        self.plan.taint_refusal(&taint.key).map(|cause| cause.to_string())
    }
}

/// As a report has it.
pub fn source_name(source: &Source) -> String {
    match source {
        Source::Template => "template".to_owned(),
        Source::Group => "group".to_owned(),
        Source::Policy(policy) => format!("policy {policy}"),
        Source::Machine => "machine".to_owned(),
    }
}

fn listed(change: &KeyChange) -> LabelChange {
    let source = source_name(&change.source);
    LabelChange { key: change.key.to_string(), old: change.old.clone(), new: change.new.clone(), source }
}

fn warning(issue: &Issue) -> Warning {
    let code = match issue.class() {
        Class::Refusal => WarningCode::LabelRefused,
        Class::Conflict => WarningCode::LabelConflict,
        _ if matches!(issue, Issue::MissesControlPlane(_)) => WarningCode::ControlPlaneNotSelected,
        _ => WarningCode::LabelAdvice,
    };
    let hint = issue
        .right_hint()
        .map(|(key, value)| RightHint { annotation: key.to_string(), value: value.to_owned() });
    Warning { code, message: issue.to_string(), hint }
}
