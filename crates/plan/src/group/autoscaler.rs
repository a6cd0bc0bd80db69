//! The autoscaler can't see the labels of Nodes that don't exist, so a group at zero needs hints.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::{AutoscalerHint, KeyUse, ReportStatus};
use capi_label_sync_api::view::{Group, Node};
use capi_label_sync_api::{GroupKind, LabelKey, LabelValue, Labels, names};

use super::GroupPlan;
use super::hint::{self, Hint, HintKey};
use crate::refusal::forbidden;
use crate::{Field, Issue, Wanted};

/// What tells a hint's stale entries from those that describe what a kubelet registers with.
#[derive(Clone, Debug, Default)]
pub struct HintEvidence {
    /// What the Nodes used to get from us.
    given_before: BTreeSet<HintKey>,
    /// The entries that some Node has from someone else. `None` until a Node has been looked at.
    from_others: Option<BTreeSet<HintKey>>,
    /// A policy that is not here may want any entry.
    is_suspended: bool,
}

impl HintEvidence {
    /// For an edit that leads from `before` to another plan.
    pub fn after_plan(before: &GroupPlan) -> Self {
        let labels =
            before.node_labels().wanted.into_keys().chain(before.offers.initial_labels.keys().cloned());
        let labels = labels.map(HintKey::Label);
        let taints = before.offers.taints.keys().cloned().map(HintKey::Taint);
        Self { given_before: labels.chain(taints).collect(), ..Self::default() }
    }

    pub(crate) fn remember(&mut self, before: &ReportStatus) {
        self.given_before.extend(before.labels.iter().map(|label| HintKey::Label(label.key.clone())));
        let initial =
            before.other_keys.iter().filter(|it| it.key_use == KeyUse::Initial && it.effect.is_none());
        self.given_before.extend(initial.map(|it| HintKey::Label(it.key.clone())));
        let stale = before.autoscaler_hints.iter().flat_map(|hint| &hint.stale);
        let stale = stale.chain(&before.autoscaler_keys_awaited);
        self.given_before.extend(before.taints.iter().chain(stale).filter_map(|entry| HintKey::of(entry)));
    }

    /// Takes no entry for stale. Returns what the next report must still know.
    pub(crate) fn suspend(&mut self, group: &GroupPlan) -> Vec<String> {
        self.is_suspended = true;
        if group.scaling_from_zero().is_none() {
            return Vec::new();
        }
        // The report lists these anyway.
        let now = Self::after_plan(group).given_before;
        self.given_before.difference(&now).map(ToString::to_string).collect()
    }

    pub(crate) fn look_at_node(&mut self, from_others: &[HintKey]) {
        self.from_others.get_or_insert_default().extend(from_others.iter().cloned());
    }
}

impl GroupPlan {
    /// magnum-cluster-api keeps every Cluster in this namespace.
    pub(super) fn is_magnums(&self) -> bool {
        self.namespace().as_str() == "magnum-system"
    }

    /// What a hint should list, given the `labels` that the group's Nodes get. An initial taint is lifted again,
    /// and so has no place there.
    pub(super) fn hinted(
        &self,
        hint: Hint,
        labels: &BTreeMap<LabelKey, Wanted>,
    ) -> Vec<(HintKey, LabelValue)> {
        let Some(group) = self.group() else { return Vec::new() };
        let offers = &self.offers;
        if hint == Hint::Taints {
            // The autoscaler reads a template's taints itself, so they need no entry, and may have one.
            let taints =
                offers.taints.iter().filter(|(id, _)| !group.template_extras.taints.contains_key(*id));
            return taints.map(|(id, offer)| (HintKey::Taint(id.clone()), offer.value.clone())).collect();
        }
        let mut all: Labels =
            offers.initial_labels.iter().map(|(key, it)| (key.clone(), it.value.clone())).collect();
        all.extend(labels.iter().map(|(key, wanted)| (key.clone(), wanted.value.clone())));
        if let Some(domain) = self.next_failure_domain() {
            all.extend(offers.from_failure_domain.keys().map(|key| (key.clone(), domain.clone())));
        }
        all.into_iter().map(|(key, value)| (HintKey::Label(key), value)).collect()
    }

    /// That of the group's next Machine, where it is known. A pool's provider places its instances itself.
    fn next_failure_domain(&self) -> Option<LabelValue> {
        if self.kind() == Some(GroupKind::MachinePool) {
            return None;
        }
        self.group()?.template.failure_domain()?.parse().ok()
    }

    pub(super) fn scaling_from_zero(&self) -> Option<&Group> {
        let group = self.group()?;
        let size = group.meta.annotation(&names::AUTOSCALER_MIN_SIZE)?;
        (size.trim() == "0").then_some(group)
    }

    /// The entries of the hints that this Node has, and not from us. `None` when the hints don't matter.
    pub(crate) fn hinted_by_others(&self, node: &Node, record: &Record) -> Option<Vec<HintKey>> {
        let group = self.scaling_from_zero()?;
        let listed =
            Hint::BOTH.into_iter().flat_map(|hint| hint.keys(group.meta.annotation(hint.annotation())));
        let is_from_others = |key: &HintKey| match key {
            HintKey::Label(key) => {
                node.labels.contains_key(key)
                    && !record.labels.contains_key(key)
                    && !node.core_list.contains(key)
            }
            HintKey::Taint(id) => node.taint(id).is_some() && !record.taints.contains_key(id),
        };
        Some(listed.filter(is_from_others).collect())
    }

    /// For a key that nothing here gives. A bootstrap template may, and that can be seen only on a Node.
    fn is_stale(&self, key: &HintKey, evidence: &HintEvidence) -> bool {
        if evidence.is_suspended || evidence.from_others.as_ref().is_some_and(|keys| keys.contains(key)) {
            return false;
        }
        let is_judged = match key {
            HintKey::Label(key) if self.offers.from_failure_domain.contains_key(key) => return false,
            HintKey::Label(key) => self.in_scope(key) && forbidden(Field::Label, key, false).is_none(),
            HintKey::Taint(id) if self.offers.absent_taints.contains_key(id) => true,
            HintKey::Taint(_) => evidence.from_others.is_some(),
        };
        is_judged || evidence.given_before.contains(key)
    }

    /// The hints that are wrong, each with what to say of it.
    pub(crate) fn wrong_hints(
        &self,
        labels: &BTreeMap<LabelKey, Wanted>,
        evidence: &HintEvidence,
    ) -> Vec<(AutoscalerHint, Issue)> {
        let Some(group) = self.scaling_from_zero() else { return Vec::new() };
        let cores = &group.template_extras.taints;
        let is_stale = |key: &HintKey| {
            !matches!(key, HintKey::Taint(id) if cores.contains_key(id)) && self.is_stale(key, evidence)
        };
        let judge = |hint: Hint| {
            let wanted = self.hinted(hint, labels);
            let annotation = hint.annotation();
            let written = group.meta.annotation(annotation).unwrap_or_default();
            let hint::Correction { value, stale } = hint.correct(written, &wanted, is_stale)?;
            let mut field = AutoscalerHint::default();
            field.annotation = annotation.to_string();
            field.value.clone_from(&value);
            field.stale = stale.iter().map(ToString::to_string).collect();
            if self.is_magnums() && group.topology_sets(annotation) {
                return Some((field, Issue::MagnumsHint { annotation: annotation.clone(), value }));
            }
            let place = place(self, group, annotation);
            Some((field, Issue::AutoscalerHint { annotation: annotation.clone(), value, place }))
        };
        Hint::BOTH.into_iter().filter_map(judge).collect()
    }

    /// What to say of the hints, given more than the group itself shows.
    #[doc(hidden)]
    pub fn hint_issues(&self, evidence: &HintEvidence) -> Vec<Issue> {
        self.wrong_hints(&self.node_labels().wanted, evidence).into_iter().map(|(_, issue)| issue).collect()
    }
}

fn place(plan: &GroupPlan, group: &Group, annotation: &LabelKey) -> String {
    let namespace = plan.namespace();
    let cluster = &plan.cluster().meta.name;
    let (list, name_label) = match plan.kind() {
        Some(GroupKind::MachinePool) => ("machinePools", &names::TOPOLOGY_POOL_NAME),
        _ => ("machineDeployments", &names::TOPOLOGY_DEPLOYMENT_NAME),
    };
    match group.meta.labels.get(name_label) {
        Some(name) if group.topology_sets(annotation) => format!(
            "in Cluster {namespace}/{cluster}, under spec.topology.workers.{list}[name={name}].metadata.annotations"
        ),
        _ => format!("on {} {namespace}/{}", group.kind, group.meta.name),
    }
}
