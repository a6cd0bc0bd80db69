//! When a recorded key must stay as it is although no source, or a weaker one, now has it.

use capi_label_sync_api::record::{Entry, PolicyRef};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::{GroupKind, LabelKey, names};

use super::{GroupPlan, Offers};
use crate::refusal::is_control_plane_role;
use crate::{Field, Kept, Kind, Source};

impl GroupPlan {
    fn rank(&self, policy: &PolicyRef) -> Option<usize> {
        self.selected.iter().position(|selected| selected.id == *policy)
    }

    fn is_dry_run(&self, policy: &PolicyRef) -> bool {
        self.inputs
            .dry_runs
            .iter()
            .any(|(namespace, name)| (namespace, name) == (&policy.namespace, &policy.name))
            && !self.selected.iter().any(|selected| selected.live && selected.id == *policy)
    }

    pub(crate) fn is_from_elsewhere(&self, policy: &PolicyRef) -> bool {
        let here = &self.inputs.installation;
        policy.global.as_ref().is_some_and(|management_cluster| {
            *management_cluster != here.management_cluster
                || here.global_policy_namespace.as_ref() != Some(&policy.namespace)
        })
    }

    /// `kubectl delete --cascade=orphan`, often on the way to creating the group again.
    pub(crate) fn lost_its_deployment(&self, entry: &Entry) -> bool {
        self.kind() == Some(GroupKind::MachineSet) && entry.group == Some(GroupKind::MachineDeployment)
    }

    /// A source that is missing, can't be read or is a dry run doesn't lose its keys to a weaker policy.
    pub(crate) fn keeps_from(
        &self,
        place: (Field, &LabelKey),
        entry: &Entry,
        taker: &Source,
    ) -> Option<Kept> {
        if entry.leaving || entry.released {
            return None;
        }
        let taker = taker.policy()?;
        let holder = self.policy_behind(place, entry);
        if self.lost_its_deployment(entry) && holder != Some(taker) {
            return Some(Kept::Orphaned);
        }
        let holder = holder?;
        let identity = (Kind::NodeLabelPolicy, holder.namespace.clone(), holder.name.clone());
        if self.inputs.unreadable.contains(&identity) {
            return Some(Kept::UnknownInput);
        }
        let outranks = self.rank(holder).is_none_or(|rank| Some(rank) < self.rank(taker));
        (self.is_dry_run(holder) && outranks).then(|| Kept::DryRun(holder.clone()))
    }

    /// The policy without which a recorded key would not be wanted.
    pub(crate) fn policy_behind<'a>(
        &self,
        (field, key): (Field, &LabelKey),
        entry: &'a Entry,
    ) -> Option<&'a PolicyRef> {
        let depends_on_it = match field {
            _ if entry.from == SourceKind::Policy => true,
            Field::Annotation => self.annotation_included_by(key).is_none(),
            _ => !self.carries(key),
        };
        if depends_on_it { entry.policy.as_ref() } else { None }
    }

    /// Why a recorded key that no source wants is not removed.
    pub(crate) fn keeps(&self, field: Field, key: &LabelKey, entry: &Entry) -> Option<Kept> {
        if entry.leaving {
            return None;
        }
        if field != Field::Annotation && is_control_plane_role(key) {
            return Some(Kept::ControlPlaneRole);
        }
        if entry.released {
            return None;
        }
        if self.id().is_none() || self.lost_its_deployment(entry) {
            return Some(Kept::Orphaned);
        }
        let from_policy = entry.from == SourceKind::Policy;
        if let Some(policy) = self.policy_behind((field, key), entry) {
            if self.is_from_elsewhere(policy) {
                return Some(Kept::OtherInstallation(policy.clone()));
            }
            if self.is_dry_run(policy) {
                return Some(Kept::DryRun(policy.clone()));
            }
        }
        if !self.inputs.unreadable.is_empty() {
            return Some(Kept::UnknownInput);
        }
        (from_policy && field == Field::Label && self.is_unsettled_role(key)).then_some(Kept::RoleUnsettled)
    }

    pub(super) fn is_unsettled_role(&self, key: &LabelKey) -> bool {
        self.offers.role_unsettled && (key.domain() == Some(names::ROLE_DOMAIN) || *key == names::MAGNUM_ROLE)
    }

    /// The strongest policy whose `prune` has this key.
    pub(crate) fn pruned_by(&self, key: &LabelKey) -> Option<&PolicyRef> {
        let mut live = self.selected.iter().filter(|selected| selected.live);
        let pruner = live.find(|selected| selected.policy.spec.prune.iter().any(|it| it.matches(key)))?;
        Some(&pruner.id)
    }

    /// Whether a stray with this key is removed.
    pub(crate) fn prunes(&self, key: &LabelKey) -> bool {
        let would_give = |offers: &Offers| {
            offers.labels.contains_key(key)
                || offers.from_failure_domain.contains_key(key)
                || offers.initial_labels.contains_key(key)
        };
        self.inputs.unreadable.is_empty()
            && self.pruned_by(key).is_some()
            && !self.trials.iter().any(|(_, trial)| would_give(&trial.offers))
            && !self.is_unsettled_role(key)
    }
}
