//! Selectors for one group and no other.
//!
//! A policy that stops selecting its group takes the keys off the Nodes. So it goes by name. Other labels are
//! used only where they must be, and those that change with each release are never used.

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::view::{Cluster, Group};
use capi_label_sync_api::{
    GroupKind, LabelKey, Labels, Name, Namespace, Operator, Requirement, Selector, names,
};

use super::finding::NoPolicy;
use super::limits::EXPRESSIONS;
use crate::group::{is_named, node_group};
use crate::{Inventory, Kind};

/// In a key, these mark a label that an upgrade or a pause changes.
const PASSING: [&str; 8] =
    ["chart", "checksum", "generation", "hash", "paused", "revision", "timestamp", "version"];

static NO_LABELS: Labels = Labels::new();

/// A group as selectors see it.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub kind: GroupKind,
    pub group: &'a Group,
    /// `None` while it is missing. The group counts all the same, since it may come.
    pub cluster: Option<&'a Cluster>,
}

#[derive(Clone, Copy)]
enum Side {
    Group,
    Cluster,
}

impl<'a> Target<'a> {
    fn labels(self, side: Side) -> &'a Labels {
        match side {
            Side::Group => &self.group.meta.labels,
            Side::Cluster => self.cluster.map_or(&NO_LABELS, |cluster| &cluster.meta.labels),
        }
    }

    fn passes(self, spec: &PolicySpec) -> bool {
        is_named(&spec.group_names, self.kind, self.group)
            && spec.group_selector.matches(self.labels(Side::Group))
            && spec.cluster_selector.matches(self.labels(Side::Cluster))
    }

    /// A topology makes up its objects' names, and would make up others if the Cluster were created again.
    fn lasting_name(self) -> Name {
        let is_labelled = self.group.meta.labels.contains_key(&names::CLUSTER_NAME);
        if self.group.is_topology_owned() && is_labelled {
            return node_group(self.kind, self.group).into();
        }
        self.group.meta.name.clone()
    }
}

/// Every group in the inventory.
pub(super) fn targets(inventory: &Inventory) -> Vec<Target<'_>> {
    let mut targets = Vec::new();
    for (kind, object_kind) in [
        (GroupKind::MachineDeployment, Kind::MachineDeployment),
        (GroupKind::MachinePool, Kind::MachinePool),
        (GroupKind::MachineSet, Kind::MachineSet),
    ] {
        for (namespace, name) in inventory.names(&object_kind) {
            let Some(group) = inventory.group(&object_kind, &namespace, &name) else { continue };
            let is_adopted =
                group.meta.owner.as_ref().is_some_and(|owner| owner.is_core("MachineDeployment"));
            if kind != GroupKind::MachineSet || !is_adopted {
                targets.push(Target { kind, group, cluster: inventory.cluster(&namespace, &group.cluster) });
            }
        }
    }
    for cluster in inventory.clusters() {
        let group = cluster.control_plane.as_ref().and_then(|it| {
            inventory.group(&Kind::control_plane(&it.api_group, &it.kind), &cluster.meta.namespace, &it.name)
        });
        let target = |group| Target { kind: GroupKind::ControlPlane, group, cluster: Some(cluster) };
        targets.extend(group.map(target));
    }
    targets
}

pub(super) struct Selection {
    /// It has selectors, and nothing to give yet.
    pub spec: PolicySpec,
    /// It goes by names alone.
    pub is_pinned: bool,
}

fn is_lasting(key: &LabelKey) -> bool {
    let key = key.as_str().to_ascii_lowercase();
    !PASSING.iter().any(|word| key.contains(word))
}

struct Search<'a> {
    own: Target<'a>,
    spec: PolicySpec,
    /// The other groups that `spec` still selects.
    rivals: Vec<Target<'a>>,
}

impl Search<'_> {
    fn selector(&mut self, side: Side) -> &mut Selector {
        match side {
            Side::Group => &mut self.spec.group_selector,
            Side::Cluster => &mut self.spec.cluster_selector,
        }
    }

    fn narrow(&mut self) {
        self.rivals.retain(|rival| rival.passes(&self.spec));
    }

    /// Says whether we have such a label.
    fn require(&mut self, side: Side, key: &str) -> bool {
        let Some((key, value)) = self.own.labels(side).get_key_value(key) else { return false };
        self.selector(side).match_labels.insert(key.clone(), value.clone());
        self.narrow();
        true
    }

    fn require_what_differs(&mut self, side: Side) {
        for (key, value) in self.own.labels(side).iter().filter(|(key, _)| is_lasting(key)) {
            let has_room = self.selector(side).match_labels.len() < EXPRESSIONS;
            if has_room && self.rivals.iter().any(|rival| rival.labels(side).get(key) != Some(value)) {
                self.require(side, key.as_str());
            }
        }
    }

    fn forbid_what_only_rivals_have(&mut self, side: Side) {
        while self.selector(side).match_expressions.len() < EXPRESSIONS {
            let mut theirs = self.rivals.iter().flat_map(|rival| rival.labels(side).keys());
            let Some(key) = theirs.find(|key| is_lasting(key) && !self.own.labels(side).contains_key(*key))
            else {
                return;
            };
            let absent =
                Requirement { key: key.clone(), operator: Operator::DoesNotExist, values: Vec::new() };
            self.selector(side).match_expressions.push(absent);
            self.narrow();
        }
    }
}

/// `reach` is the one namespace that the policy reaches, or `None` for all.
pub(super) fn select(
    own: Target<'_>,
    all: &[Target<'_>],
    reach: Option<&Namespace>,
) -> Result<Selection, NoPolicy> {
    let is_rival = |other: &&Target<'_>| {
        let theirs = &other.group.meta;
        let is_own = theirs.namespace == own.group.meta.namespace
            && theirs.name == own.group.meta.name
            && other.cluster.map(|it| &it.meta.name) == own.cluster.map(|it| &it.meta.name);
        other.kind == own.kind && !is_own && reach.is_none_or(|namespace| theirs.namespace == *namespace)
    };
    let mut spec = PolicySpec::default();
    spec.group_kinds = vec![own.kind];
    let mut search = Search { own, spec, rivals: all.iter().filter(is_rival).copied().collect() };

    let cluster_name = names::CLUSTER_NAME.as_str();
    let has_cluster =
        search.require(Side::Group, cluster_name) || search.require(Side::Cluster, cluster_name);
    // A Cluster has only one control plane.
    if !has_cluster || own.kind != GroupKind::ControlPlane {
        search.spec.group_names = vec![own.lasting_name()];
        search.narrow();
    }
    let is_pinned = search.rivals.is_empty();

    search.require_what_differs(Side::Group);
    search.require_what_differs(Side::Cluster);
    search.forbid_what_only_rivals_have(Side::Group);
    search.forbid_what_only_rivals_have(Side::Cluster);
    match search.rivals.first().map(|rival| &rival.group.meta) {
        None => Ok(Selection { spec: search.spec, is_pinned }),
        Some(twin) => Err(NoPolicy::LooksLike { namespace: twin.namespace.clone(), name: twin.name.clone() }),
    }
}
