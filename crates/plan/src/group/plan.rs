//! A group's inputs with its offers settled, and what the other rules ask of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::{Cluster, Group, Machine, Policy};
use capi_label_sync_api::{GroupId, GroupKind, LabelKey, Labels, Name, Namespace, Uid, names};

use super::gather::Sources;
use super::inputs::{Inputs, Installation, Selected};
use super::offers::Offers;
use super::{roles, scope};
use crate::digest::digest;
use crate::refusal::is_cloud_label;
use crate::{Field, Kind, Paused, Refusal, Source};

#[derive(Clone, Debug)]
pub struct GroupPlan {
    pub(crate) inputs: Inputs,
    pub(crate) selected: Vec<Selected>,
    pub(crate) offers: Offers,
    pub(crate) selector_keys: BTreeMap<LabelKey, Refusal>,
    pub(crate) current_only: BTreeSet<LabelKey>,
    /// The fields in which each MachineSet's template differs from the group's.
    outdated: BTreeMap<Uid, Vec<capi_label_sync_template::Field>>,
    /// For each dry run, the plan that there would be if it were real.
    pub(crate) trials: Vec<(PolicyRef, GroupPlan)>,
    /// The dry runs that don't select the group, and the plan that there would be if they all were real.
    pub(crate) passed_by: Option<(Vec<PolicyRef>, Box<GroupPlan>)>,
    digests: Digests,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Digests {
    /// The group, its Cluster and its namespace's policies.
    sources: u64,
    global_policies: u64,
    /// Its MachineSets, the selectors and a pool's instances.
    surroundings: u64,
    /// Which policies exist, and their CRD. A command may not be able to read these, so no report has it.
    absences: u64,
}

/// Each dry run costs a second plan for every Node of the group.
pub(crate) const MAX_DRY_RUNS: usize = 16;

static NO_LABELS: Labels = Labels::new();

impl GroupPlan {
    pub(crate) fn new(mut inputs: Inputs) -> Self {
        let selected = inputs.selected();
        let dry_runs = std::mem::take(&mut inputs.policies).into_iter().filter(|policy| policy.spec.dry_run);
        inputs.dry_runs =
            dry_runs.map(|policy| (policy.meta.namespace.clone(), policy.meta.name.clone())).collect();
        let trial = |dry: &Selected| {
            let as_real = selected.iter().map(|s| Selected { live: s.live || s.id == dry.id, ..s.clone() });
            (dry.id.clone(), Self::with(inputs.clone(), as_real.collect()))
        };
        let trials = selected.iter().filter(|s| !s.live).take(MAX_DRY_RUNS).map(trial).collect();
        let passed_by = Self::passed_by(&inputs, &selected);
        let mut plan = Self { trials, passed_by, ..Self::with(inputs, selected) };
        plan.digests = plan.digest_inputs();
        plan
    }

    fn passed_by(inputs: &Inputs, selected: &[Selected]) -> Option<(Vec<PolicyRef>, Box<Self>)> {
        let dry_runs = inputs.dry_runs.iter().map(|(namespace, name)| inputs.policy_ref(namespace, name));
        let (selecting, others): (Vec<_>, Vec<_>) =
            dry_runs.partition(|id| selected.iter().any(|s| s.id == *id));
        if others.is_empty() || inputs.group.is_none() {
            return None;
        }
        let mut inputs = inputs.clone();
        inputs.dry_runs = selecting.into_iter().map(|id| (id.namespace, id.name)).collect();
        Some((others, Box::new(Self::with(inputs, selected.to_vec()))))
    }

    fn with(inputs: Inputs, selected: Vec<Selected>) -> Self {
        let group = inputs.group.as_ref();
        let listed = group.filter(|(id, _)| id.kind == GroupKind::MachineDeployment);
        let listed = listed.and_then(|(_, group)| group.meta.annotation(&names::CURRENT_TEMPLATE_ONLY));
        let differing = |set: &Arc<Group>| {
            let differences = set.template.differences(&group?.1.template);
            Some((set.meta.uid.clone(), differences.into_iter().map(|difference| difference.field).collect()))
        };
        let sources = group.map(|(id, group)| Sources {
            kind: id.kind,
            group,
            cluster: &inputs.cluster,
            selected: &selected,
            machine: None,
        });
        let mut offers = sources.map(Sources::gather).unwrap_or_default();
        let mut current_only = BTreeSet::new();
        for key in
            listed.into_iter().flat_map(|list| list.split(',')).map(str::trim).filter(|key| !key.is_empty())
        {
            match key.parse() {
                Ok(key) => current_only.extend([key]),
                Err(cause) => offers.refuse(Field::Label, key, Source::Group, Refusal::Invalid(cause)),
            }
        }
        Self {
            offers,
            current_only,
            selector_keys: inputs.selector_keys(),
            outdated: inputs.sets.iter().filter_map(differing).collect(),
            trials: Vec::new(),
            passed_by: None,
            digests: Digests::default(),
            inputs,
            selected,
        }
    }

    fn digest_inputs(&self) -> Digests {
        let policies = |global: bool| -> Vec<_> {
            let chosen = self.selected.iter().filter(|s| s.id.global.is_some() == global);
            chosen.map(|s| (&s.policy.meta.uid, s.policy.meta.generation, &s.policy.spec)).collect()
        };
        let holding = |global: bool| -> Vec<_> {
            let unreadable =
                self.inputs.unreadable.iter().filter(|(kind, ..)| *kind == Kind::NodeLabelPolicy);
            let unreadable = unreadable.map(|(_, namespace, name)| (namespace, name, "unreadable"));
            let dry_runs = self.inputs.dry_runs.iter().map(|(namespace, name)| (namespace, name, "dry run"));
            unreadable
                .chain(dry_runs)
                .filter(|(namespace, ..)| (*namespace != self.namespace()) == global)
                .collect()
        };
        let shape = |group: &Group| {
            let invalid: Vec<_> = group.template_labels.invalid.iter().map(|(key, _)| key).collect();
            let template = (&group.template_labels.valid, invalid, group.template.hash().to_string());
            digest(&(&group.meta.uid, &group.selector, template, &group.template_extras))
        };
        let own = self.group().map(|group| {
            let annotations = [
                &names::CURRENT_TEMPLATE_ONLY,
                &names::AUTOSCALER_MIN_SIZE,
                &names::AUTOSCALER_LABELS,
                &names::AUTOSCALER_TAINTS,
            ];
            let annotations = annotations.map(|key| (group.meta.annotation(key), group.topology_sets(key)));
            (shape(group), &group.meta.labels, annotations, group.meta.is_paused(), group.meta.deleting)
        });
        let cluster = (&self.cluster().meta.uid, self.cluster().paused);
        let sets: Vec<_> = self.inputs.sets.iter().map(|set| shape(set)).collect();
        let checks: Vec<_> =
            self.inputs.health_checks.iter().map(|check| (&check.meta.name, &check.selector)).collect();
        let instances = self.group().map(|group| &group.provider_ids);
        Digests {
            sources: digest(&(own, cluster, policies(false), holding(false))),
            global_policies: digest(&(policies(true), holding(true))),
            surroundings: digest(&(sets, checks, instances, self.is_frozen())),
            absences: digest(&(&self.inputs.policy_names, self.inputs.policy_crd)),
        }
    }

    pub fn installation(&self) -> &Installation {
        &self.inputs.installation
    }

    /// The kind of the group's object.
    pub fn object_kind(&self) -> Option<Kind> {
        self.inputs.group.as_ref().map(|(id, group)| match id.kind {
            GroupKind::MachineDeployment => Kind::MachineDeployment,
            GroupKind::MachinePool => Kind::MachinePool,
            GroupKind::MachineSet => Kind::MachineSet,
            GroupKind::ControlPlane => Kind::of_control_plane(group),
        })
    }

    pub fn namespace(&self) -> &Namespace {
        &self.cluster().meta.namespace
    }

    pub fn cluster(&self) -> &Cluster {
        &self.inputs.cluster
    }

    /// `None` for the Machines that are in no group.
    pub fn id(&self) -> Option<&GroupId> {
        self.inputs.group.as_ref().map(|(id, _)| id)
    }

    pub fn kind(&self) -> Option<GroupKind> {
        self.id().map(|id| id.kind)
    }

    pub fn group(&self) -> Option<&Group> {
        self.inputs.group.as_ref().map(|(_, group)| group.as_ref())
    }

    pub(crate) fn group_of_kind(&self, kind: GroupKind) -> Option<&Group> {
        if self.kind() == Some(kind) { self.group() } else { None }
    }

    /// The name that the group goes by in `roles`, and to the commands.
    pub fn node_group(&self) -> &str {
        self.inputs.group.as_ref().map_or("", |(id, group)| roles::node_group(id.kind, group))
    }

    /// The policies that select the group, dry runs included, the strongest first.
    pub fn policies(&self) -> impl Iterator<Item = (&PolicyRef, &Policy)> {
        self.selected.iter().map(|selected| (&selected.id, selected.policy.as_ref()))
    }

    /// The dry runs within reach that don't select the group. Each may still have keys on its Nodes.
    #[doc(hidden)]
    pub fn dry_runs_elsewhere(&self) -> &[PolicyRef] {
        self.passed_by.as_ref().map_or(&[], |(policies, _)| policies)
    }

    pub fn template(&self) -> &Labels {
        self.group().map_or(&NO_LABELS, |group| &group.template_labels.valid)
    }

    pub fn paused(&self) -> Option<Paused> {
        let group = self.group().is_some_and(|group| group.meta.is_paused());
        self.cluster().paused.then_some(Paused::Cluster).or(group.then_some(Paused::Group))
    }

    /// What stops writes to this Machine, or with `None` to a pool's instance.
    pub(crate) fn paused_for(&self, machine: Option<&Machine>) -> Option<Paused> {
        self.paused().or(machine.is_some_and(|machine| machine.paused).then_some(Paused::Machine))
    }

    pub fn in_scope(&self, key: &LabelKey) -> bool {
        scope::in_scope(&self.selected, key)
    }

    /// The policy that brings a key from outside the default domains in scope.
    pub(crate) fn scoped_by(&self, key: &LabelKey) -> Option<&PolicyRef> {
        if key.in_default_domain() { None } else { scope::scoped_by(&self.selected, key) }
    }

    /// Why no source may give the group this label.
    pub(crate) fn forbids_label(&self, key: &LabelKey) -> Option<Refusal> {
        scope::forbidden_label(&self.selected, key, self.is_control_plane())
    }

    /// Whether a source's label with this key gets to the Nodes.
    pub(crate) fn carries(&self, key: &LabelKey) -> bool {
        self.in_scope(key) && !(is_cloud_label(key) && self.forbids_label(key).is_some())
    }

    /// The policy whose `includeAnnotations` has this key.
    #[doc(hidden)]
    pub fn annotation_included_by(&self, key: &LabelKey) -> Option<&PolicyRef> {
        scope::annotation_included_by(&self.selected, key)
    }

    /// Those of a policy's `groupNames` that are not this group's.
    #[doc(hidden)]
    pub fn names_of_others(&self, names: &[Name]) -> BTreeSet<Name> {
        let is_ours = |name| self.inputs.group.iter().any(|(id, group)| roles::goes_by(name, id.kind, group));
        names.iter().filter(|name| !is_ours(name)).cloned().collect()
    }

    /// Roughly how many keys it takes to plan one of the group's Machines.
    pub fn effort(&self) -> usize {
        let Offers { labels, annotations, taints, initial_labels, .. } = &self.offers;
        let own = 20
            + self.template().len()
            + labels.len()
            + initial_labels.len()
            + annotations.len()
            + taints.len()
            + self.selected.len();
        own + self.trials.iter().map(|(_, trial)| trial.effort()).sum::<usize>()
    }

    /// Whether two plans were made from the same inputs.
    pub fn same_inputs(&self, other: &Self) -> bool {
        self.digests == other.digests
    }

    /// Whether two plans were made from the same group, Cluster and policies.
    pub(crate) fn same_sources(&self, other: &Self) -> bool {
        (self.digests.sources, self.digests.global_policies, self.inputs.policy_crd)
            == (other.digests.sources, other.digests.global_policies, other.inputs.policy_crd)
    }

    pub(crate) fn report_digests(&self) -> (u64, u64) {
        (digest(&(self.digests.sources, self.digests.surroundings)), self.digests.global_policies)
    }

    /// With a selector unknown, any write to a Machine might change what it selects.
    pub(crate) fn is_frozen(&self) -> bool {
        self.inputs.unreadable.iter().any(|(kind, ..)| *kind == Kind::MachineHealthCheck)
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        self.kind() == Some(GroupKind::ControlPlane)
    }

    /// Whether a Machine whose owner is missing says that it is this group's.
    #[doc(hidden)]
    pub fn is_named_by(&self, machine: &Machine) -> bool {
        let Some((id, group)) = &self.inputs.group else { return false };
        let name = group.meta.name.as_str();
        if id.kind == GroupKind::MachineDeployment {
            return machine.meta.labels.get(&names::DEPLOYMENT_NAME).is_some_and(|own| own.as_str() == name);
        }
        machine
            .meta
            .owner
            .as_ref()
            .is_some_and(|owner| owner.kind == group.kind && owner.name.as_str() == name)
    }

    /// The MachineSet that owns a Machine of this group.
    pub(crate) fn set_of(&self, machine: &Machine) -> Option<&Group> {
        if self.kind() == Some(GroupKind::MachineSet) {
            return self.group();
        }
        let owner = machine.meta.owner.as_ref()?;
        self.inputs.sets.iter().map(AsRef::as_ref).find(|set| set.meta.uid == owner.uid)
    }

    /// Core lags, so the template has a key until core has let go of it all the way down.
    pub(crate) fn template_has(&self, machine: Option<&Machine>, key: &LabelKey) -> bool {
        let is_on_its_way = |machine: &Machine| {
            self.set_of(machine).is_some_and(|set| set.template_labels.valid.contains_key(key))
                || (self.id().is_some() && machine.core_labels.contains(key))
        };
        self.template().contains_key(key) || machine.is_some_and(is_on_its_way)
    }

    /// Whether a Machine runs what the group's template describes.
    pub(crate) fn is_current(&self, machine: &Machine) -> bool {
        self.outdated_fields(machine).is_empty() && !machine.updating
    }

    /// The fields in which a Machine's template is behind the group's. Empty when it is current.
    pub fn outdated_fields(&self, machine: &Machine) -> &[capi_label_sync_template::Field] {
        machine.meta.owner.as_ref().and_then(|owner| self.outdated.get(&owner.uid)).map_or(&[], Vec::as_slice)
    }
}
