//! Why a key that someone asks about is not among those that a group's Nodes should have.

use std::fmt;

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::{LabelKey, Name, Namespace};

use crate::policy_keys::keys_in;
use crate::{GroupPlan, Inventory, Kind, Reason, Refusal, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absence {
    Refused(Refusal),
    /// A source has it, but nothing brings it in scope.
    OutOfScope,
    /// This policy would give it, but is a dry run.
    DryRun(Namespace, Name),
    /// This policy sets it for other groups.
    NotSelected(Namespace, Name),
    /// This policy gives it from a failure domain, and there is none.
    NoFailureDomain(Namespace, Name),
    NoSource {
        in_scope: bool,
    },
}

impl Absence {
    /// One CamelCase word, like [`Issue::reason`](crate::Issue::reason).
    pub fn reason(&self) -> &'static str {
        self.reason_code().as_str()
    }

    #[doc(hidden)]
    pub fn reason_code(&self) -> Reason {
        match self {
            Self::Refused(cause) => cause.reason_code(),
            Self::OutOfScope => Reason::OutOfScope,
            Self::DryRun(..) => Reason::PolicyIsDryRun,
            Self::NotSelected(..) => Reason::NotSelected,
            Self::NoFailureDomain(..) => Reason::NoFailureDomain,
            Self::NoSource { .. } => Reason::NoSource,
        }
    }
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(cause) => write!(f, "the label is refused: {cause}"),
            Self::OutOfScope => f.write_str(
                "the key is out of scope: it is not under node-role.kubernetes.io, node-restriction.kubernetes.io \
                 or node.cluster.x-k8s.io, and no policy includes it. Use one of those domains, or list it under \
                 include in a NodeLabelPolicy.",
            ),
            Self::DryRun(namespace, name) => {
                write!(f, "policy {namespace}/{name} would give it, but is a dry run. Set its dryRun to false.")
            }
            Self::NotSelected(namespace, name) => write!(
                f,
                "policy {namespace}/{name} sets it, but doesn't select this group. Check its clusterSelector, \
                 groupSelector, groupNames and groupKinds."
            ),
            Self::NoFailureDomain(namespace, name) => write!(
                f,
                "policy {namespace}/{name} gives it from a Machine's spec.failureDomain, and there is none here. Give \
                 the group a failure domain, which replaces its Machines, or put the label on the group."
            ),
            Self::NoSource { in_scope: true } => {
                f.write_str("no source has the key. Put it on the group with kubectl label, or in a policy.")
            }
            Self::NoSource { in_scope: false } => f.write_str(
                "no source has the key, and it is out of scope. Set it under labels in a NodeLabelPolicy, or put \
                 it on the group and list it under a policy's include.",
            ),
        }
    }
}

fn lists(spec: &PolicySpec, key: &LabelKey) -> bool {
    keys_in(spec).keys().any(|listed| listed.parts().1 == key)
}

impl Inventory {
    /// For a key that `group` doesn't want. `has_source` says that the group, its template or a Machine has it.
    pub fn absence(&self, group: &GroupPlan, key: &LabelKey, has_source: bool) -> Absence {
        let is_allowed_in_trial = group.trials.iter().any(|(_, trial)| trial.forbids_label(key).is_none());
        if let Some(cause) = group.forbids_label(key).filter(|_| !is_allowed_in_trial) {
            return Absence::Refused(cause);
        }
        let mut trials = group.trials.iter();
        let by_label =
            trials.find(|(_, trial)| trial.node_labels().wanted.contains_key(key)).map(|(id, _)| id);
        let by_name = group.policies().find(|(_, policy)| policy.spec.dry_run && lists(&policy.spec, key));
        if let Some(policy) = by_label.or(by_name.map(|(id, _)| id)) {
            return Absence::DryRun(policy.namespace.clone(), policy.name.clone());
        }
        if let Some(policy) = group.offers.from_failure_domain.get(key).and_then(Source::policy) {
            return Absence::NoFailureDomain(policy.namespace.clone(), policy.name.clone());
        }
        let in_scope = group.in_scope(key);
        if has_source && !in_scope {
            return Absence::OutOfScope;
        }
        let global = group.installation().global_policy_namespace.as_ref();
        let passes_it_by = |(namespace, name): &(Namespace, Name)| {
            (namespace == group.namespace() || Some(namespace) == global)
                && self.policy(namespace, name).is_some_and(|policy| lists(&policy.spec, key))
                && group.policies().all(|(id, _)| (&id.namespace, &id.name) != (namespace, name))
        };
        match self.names(&Kind::NodeLabelPolicy).into_iter().find(passes_it_by) {
            Some((namespace, name)) => Absence::NotSelected(namespace, name),
            None => Absence::NoSource { in_scope },
        }
    }
}
