//! One policy's part in what a group's Nodes get.

use std::collections::BTreeMap;

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::record::PolicyRef;

use crate::{Field, GroupPlan, Issue, KeyChange, NodeKey, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Given,
    /// Another source has the label, and the policy brings it in scope.
    Included(Source),
    /// A stronger source has the same value, so the key would stay without the policy.
    Shared(Source),
    Outranked {
        winner: Source,
        value: String,
    },
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyKey {
    pub key: NodeKey,
    pub value: String,
    pub standing: Standing,
}

/// The first field of a policy that rules a group out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Mismatch {
    GroupKinds,
    ClusterSelector,
    GroupSelector,
    GroupNames,
}

/// The keys that a policy spells out, with their values. Those of `roles` depend on the group.
pub fn keys_in(spec: &PolicySpec) -> BTreeMap<NodeKey, String> {
    let labels = spec.labels.iter().map(|(key, value)| (NodeKey::Label(key.clone()), value.to_string()));
    let annotations = spec.annotations.iter().map(|(key, it)| (NodeKey::Annotation(key.clone()), it.clone()));
    let taints = spec.taints.iter().map(|taint| (NodeKey::Taint(taint.id()), taint.value.to_string()));
    let restart_taints =
        spec.restart_taints.iter().map(|it| (NodeKey::RestartTaint(it.taint().id()), it.value.to_string()));
    let mut keys: BTreeMap<_, _> = labels.chain(annotations).chain(taints).chain(restart_taints).collect();
    keys.extend(
        spec.labels_from.iter().map(|(key, from)| (NodeKey::Label(key.clone()), format!("<{from:?}>"))),
    );
    keys.extend(
        spec.initial_labels.iter().map(|(key, it)| (NodeKey::InitialLabel(key.clone()), it.to_string())),
    );
    keys.extend(spec.initial_taints.iter().map(|it| (NodeKey::InitialTaint(it.id()), it.value.to_string())));
    keys.extend(spec.absent_taints.iter().map(|it| (NodeKey::AbsentTaint(it.id()), String::new())));
    keys
}

fn standing(key: &NodeKey, value: &str, own: &Source, given: &[KeyChange]) -> Standing {
    // A key that is kept in place, or off, outranks one that is given for a while.
    let rivals = |other: &&KeyChange| other.key.parts() == key.parts();
    match given.iter().find(|other| other.key == *key).or_else(|| given.iter().find(rivals)) {
        None => Standing::Refused,
        Some(winner) if winner.key != *key || winner.new.as_deref() != Some(value) => Standing::Outranked {
            winner: winner.source.clone(),
            value: winner.new.clone().unwrap_or_default(),
        },
        Some(winner) if winner.source == *own => Standing::Given,
        Some(winner) => Standing::Shared(winner.source.clone()),
    }
}

impl GroupPlan {
    /// What becomes of each of a policy's keys here, or would if its dry run ended. `None` when the policy
    /// doesn't select the group, or is one dry run too many.
    #[doc(hidden)]
    pub fn keys_of(&self, policy: &PolicyRef) -> Option<Vec<PolicyKey>> {
        let (_, object) = self.policies().find(|(id, _)| *id == policy)?;
        let plan =
            if object.spec.dry_run { &self.trials.iter().find(|(id, _)| id == policy)?.1 } else { self };
        let own = Source::Policy(policy.clone());
        let given = plan.changes_from(None, |_| false);

        let mut offered = keys_in(&object.spec);
        let named =
            object.spec.labels_from.iter().filter_map(|(key, from)| Some((key, self.name_for(*from)?)));
        offered.extend(named.map(|(key, name)| (NodeKey::Label(key.clone()), name.to_owned())));
        // The labels of `roles` show only in what they win or lose.
        for won in given.iter().filter(|it| it.source == own) {
            offered.entry(won.key.clone()).or_insert_with(|| won.new.clone().unwrap_or_default());
        }
        for issue in &plan.offers.issues {
            if let Issue::Conflict { field: Field::Label, key, loser, lost_value, .. } = issue
                && *loser == own
            {
                offered.entry(NodeKey::Label(key.clone())).or_insert_with(|| lost_value.clone());
            }
        }

        let is_included = |it: &&KeyChange| {
            let scoped_by = match &it.key {
                NodeKey::Label(key) => plan.scoped_by(key),
                NodeKey::Annotation(key) => plan.annotation_included_by(key),
                _ => None,
            };
            scoped_by == Some(policy) && it.source.policy().is_none() && !offered.contains_key(&it.key)
        };
        let included = given.iter().filter(is_included).map(|it| PolicyKey {
            key: it.key.clone(),
            value: it.new.clone().unwrap_or_default(),
            standing: Standing::Included(it.source.clone()),
        });
        let judged = offered.iter().map(|(key, value)| PolicyKey {
            standing: standing(key, value, &own, &given),
            key: key.clone(),
            value: value.clone(),
        });
        Some(judged.chain(included).collect())
    }

    /// The stronger policy whose `roles` counts here instead of this one's.
    #[doc(hidden)]
    pub fn roles_outranked_by(&self, policy: &PolicyRef) -> Option<&PolicyRef> {
        let with_roles = || self.policies().filter(|(_, it)| it.spec.roles.is_some());
        with_roles().find(|(id, _)| *id == policy)?;
        let (first, _) = with_roles().find(|(id, it)| !it.spec.dry_run || *id == policy)?;
        (first != policy).then_some(first)
    }

    /// Why a policy that is within reach doesn't select the group.
    #[doc(hidden)]
    pub fn mismatch(&self, spec: &PolicySpec) -> Mismatch {
        if !self.kind().is_some_and(|kind| spec.group_kinds.contains(&kind)) {
            Mismatch::GroupKinds
        } else if !spec.cluster_selector.matches(&self.cluster().meta.labels) {
            Mismatch::ClusterSelector
        } else if self.group().is_some_and(|group| spec.group_selector.matches(&group.meta.labels)) {
            Mismatch::GroupNames
        } else {
            Mismatch::GroupSelector
        }
    }
}
