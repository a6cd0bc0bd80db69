//! The objects that a group's plan is made from, and which policies among them select it.

use std::collections::BTreeMap;
use std::sync::Arc;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::PolicyCrd;
use capi_label_sync_api::view::{Cluster, Group, HealthCheck, Policy};
use capi_label_sync_api::{GroupId, GroupKind, LabelKey, Name, Namespace, Uid};

use super::roles::is_named;
use crate::{Kind, Refusal, precedence};

/// The settings of a controller that decide which policies count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Installation {
    pub global_policy_namespace: Option<Namespace>,
    /// The UID of `kube-system`.
    pub management_cluster: Uid,
}

#[derive(Clone, Debug)]
pub(crate) struct Inputs {
    pub installation: Installation,
    pub cluster: Arc<Cluster>,
    pub group: Option<(GroupId, Arc<Group>)>,
    pub sets: Vec<Arc<Group>>,
    pub health_checks: Vec<HealthCheck>,
    /// All within reach, whether or not they select the group.
    pub policies: Vec<Arc<Policy>>,
    /// Those of `policies` that are dry runs. One keeps its keys even where it no longer selects the group.
    pub dry_runs: Vec<(Namespace, Name)>,
    /// Of all within reach, the unreadable ones too.
    pub policy_names: Vec<(Namespace, Name)>,
    pub policy_crd: PolicyCrd,
    pub unreadable: Vec<(Kind, Namespace, Name)>,
}

impl Inputs {
    pub(crate) fn ungrouped(installation: Installation, cluster: Arc<Cluster>) -> Self {
        Self {
            installation,
            cluster,
            group: None,
            sets: Vec::new(),
            health_checks: Vec::new(),
            policies: Vec::new(),
            dry_runs: Vec::new(),
            policy_names: Vec::new(),
            policy_crd: PolicyCrd::default(),
            unreadable: Vec::new(),
        }
    }

    /// How a record names a policy within reach.
    pub(super) fn policy_ref(&self, namespace: &Namespace, name: &Name) -> PolicyRef {
        let is_global = *namespace != self.cluster.meta.namespace;
        let global = is_global.then(|| self.installation.management_cluster.clone());
        PolicyRef { namespace: namespace.clone(), name: name.clone(), global }
    }

    /// The policies that select the group, the strongest first.
    pub(super) fn selected(&self) -> Vec<Selected> {
        let Some((id, group)) = &self.group else { return Vec::new() };
        let selects = |policy: &&Arc<Policy>| {
            policy.spec.group_kinds.contains(&id.kind)
                && policy.spec.cluster_selector.matches(&self.cluster.meta.labels)
                && policy.spec.group_selector.matches(&group.meta.labels)
                && is_named(&policy.spec.group_names, id.kind, group)
        };
        let select = |policy: &Arc<Policy>| Selected {
            id: self.policy_ref(&policy.meta.namespace, &policy.meta.name),
            live: !policy.spec.dry_run,
            policy: policy.clone(),
        };
        let mut selected: Vec<_> = self.policies.iter().filter(selects).map(select).collect();
        selected.sort_by_key(|selected| precedence::among_policies(&selected.id, &selected.policy.spec));
        selected
    }

    pub(super) fn selector_keys(&self) -> BTreeMap<LabelKey, Refusal> {
        let own = self.group.iter().filter_map(|(id, group)| match id.kind {
            GroupKind::MachineDeployment => Some((Kind::MachineDeployment, &group.meta, &group.selector)),
            GroupKind::MachineSet => Some((Kind::MachineSet, &group.meta, &group.selector)),
            GroupKind::MachinePool | GroupKind::ControlPlane => None,
        });
        let sets = self.sets.iter().map(|set| (Kind::MachineSet, &set.meta, &set.selector));
        let checks =
            self.health_checks.iter().map(|check| (Kind::MachineHealthCheck, &check.meta, &check.selector));
        let mut keys = BTreeMap::new();
        for (kind, meta, selector) in own.chain(sets).chain(checks) {
            for key in selector.keys() {
                keys.entry(key.clone()).or_insert_with(|| Refusal::UsedBySelector {
                    kind: kind.clone(),
                    name: meta.name.clone(),
                });
            }
        }
        keys
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Selected {
    pub id: PolicyRef,
    pub policy: Arc<Policy>,
    /// False for a dry run.
    pub live: bool,
}
