//! The policies, budgets, Clusters and MachineHealthChecks of both sides, which every group is planned among.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::{
    GroupKind, Name, Namespace,
    record::PolicyRef,
    view::{self, Cluster, Policy},
};
use capi_label_sync_plan::{
    self as plan, Installation, Inventory,
    budget::{Budget, Catalog, Cover},
    group_names::UnmatchedNames,
    policy_keys::keys_in,
};
use capi_label_sync_yaml::footprint;
use serde_json::{Value as Json, json};

use super::{Planned, budgets::Brakes};
use crate::{
    error::{Error, Result},
    group::Group,
    json,
    object::{Id, Kind, Object, Objects},
    report::Entry,
    sides::Sides,
};

/// In bytes, for each side. These are in memory all at once.
const MAX_POLICIES: usize = 32 << 20;
const MAX_OTHERS: usize = 48 << 20;
/// The keys of one namespace's policies. One group's plan may have them all, several times over.
const MAX_KEYS: usize = 30_000;

pub type PolicyId = (Namespace, Name);

fn id_of(policy: &PolicyRef) -> PolicyId {
    (policy.namespace.clone(), policy.name.clone())
}

pub struct Planner {
    sides: Sides<Side>,
    /// The policies that no longer give their keys, and don't take them back.
    leaving_keys: BTreeSet<PolicyId>,
    /// The policies that select a group which has been planned, on either side.
    reaching: BTreeSet<PolicyId>,
    /// Those that select one on this side alone.
    switching: Sides<BTreeSet<PolicyId>>,
    /// On the new side.
    unmatched_names: UnmatchedNames,
    /// The input has some, or the cluster has been asked for them.
    knows_policies: bool,
}

struct Side {
    /// With no dry runs, which give nothing.
    inventory: Inventory,
    budgets: Catalog,
    dry_runs: BTreeSet<PolicyId>,
    /// The namespaces that have a policy with a `clusterSelector`.
    selecting_clusters: BTreeSet<Namespace>,
}

impl Side {
    /// A Cluster that only the `other` side has is taken to be unchanged.
    fn new(own: &Objects, other: &Objects, global_policy_namespace: &str) -> Result<Self> {
        let installation = Installation {
            global_policy_namespace: Some(global_policy_namespace.into()),
            ..Installation::default()
        };
        let mut side = Self {
            inventory: Inventory::new(installation),
            budgets: Catalog::default(),
            dry_runs: BTreeSet::new(),
            selecting_clusters: BTreeSet::new(),
        };
        let mut room = MAX_OTHERS;
        let lacking = other.of_kind(Kind::Cluster).filter(|cluster| own.get(&cluster.id).is_none());
        for object in own.of_kind(Kind::Cluster).chain(lacking) {
            let cluster = part(object, &["metadata.labels"], &mut room)?;
            side.inventory.put(plan::Object::Cluster(cluster));
        }
        for object in own.of_kind(Kind::HealthCheck) {
            let check = part(object, &["spec.clusterName", "spec.selector"], &mut room)?;
            side.inventory.put(plan::Object::MachineHealthCheck(check));
        }
        for object in own.of_kind(Kind::Budget) {
            side.budgets.put(part(object, &["spec"], &mut room)?);
        }
        let mut room = MAX_POLICIES;
        let mut keys = BTreeMap::<_, usize>::new();
        for object in own.of_kind(Kind::Policy) {
            let policy: Policy = part(object, &["spec"], &mut room)?;
            let spec = &policy.spec;
            let count = keys.entry(&object.id.namespace).or_default();
            *count += keys_in(spec).len();
            if *count > MAX_KEYS {
                return Err(object.unreadable(format!(
                    "the policies of its namespace have over {MAX_KEYS} keys: give diff some of them at a time"
                )));
            }
            side.add_policy(policy);
        }
        Ok(side)
    }

    fn add_policy(&mut self, policy: Policy) {
        if policy.spec.dry_run {
            self.dry_runs.insert((policy.meta.namespace, policy.meta.name));
            return;
        }
        if !policy.spec.cluster_selector.is_empty() {
            self.selecting_clusters.insert(policy.meta.namespace.clone());
        }
        self.inventory.put(plan::Object::NodeLabelPolicy(policy));
    }

    /// The namespaces whose policies reach a group in this one.
    fn reach(&self, namespace: &Namespace) -> BTreeSet<Namespace> {
        let global = self.inventory.installation().global_policy_namespace.iter();
        global.chain([namespace]).cloned().collect()
    }

    /// Those that are sure to be over a group of this namespace that is not at hand.
    fn budgets_over_all(&self, namespace: &Namespace) -> Vec<Budget> {
        let reach = self.reach(namespace);
        let ids = self.budgets.ids().filter(|id| reach.contains(&id.namespace));
        ids.filter_map(|id| self.budgets.get(id)).filter(Budget::selects_all).collect()
    }

    fn plan(&mut self, group: &Group) -> Option<Planned> {
        let view::Group { meta, cluster, .. } = &group.view;
        let cluster_unknown = self.inventory.cluster(&meta.namespace, cluster).is_none()
            && !self.selecting_clusters.is_disjoint(&self.reach(&meta.namespace));
        let planned = Planned::among(&mut self.inventory, group.sort.group_kind(), group.view.clone())?;
        Some(Planned { cluster_unknown, ..planned })
    }

    fn policy(&self, (namespace, name): &PolicyId) -> Option<&Policy> {
        self.inventory.policy(namespace, name)
    }
}

/// An object's name and these fields. The others may have variables left in them.
fn part<T: serde::de::DeserializeOwned>(object: &Object, paths: &[&str], room: &mut usize) -> Result<T> {
    let mut part: Json = json::split_off(&mut object.json()?, paths);
    *room = (room.checked_sub(footprint(&part) + size_of::<T>()))
        .ok_or(Error::TooLarge("the policies, Clusters and MachineHealthChecks"))?;
    json::put(&mut part, "metadata.name", object.id.name.as_str());
    json::put(&mut part, "metadata.namespace", object.id.namespace.as_str());
    json::put_default(&mut part, "spec", json!({}));
    json::decode(&part).map_err(|cause| object.unreadable(cause))
}

impl Planner {
    pub fn new(objects: Sides<&Objects>, global_policy_namespace: &str, is_live: bool) -> Result<Self> {
        let old = Side::new(objects.old, objects.new, global_policy_namespace)?;
        let new = Side::new(objects.new, objects.old, global_policy_namespace)?;
        let mut leaving_keys = new.dry_runs.clone();
        leaving_keys.extend(old.inventory.names(&plan::Kind::NodeLabelPolicy).into_iter().filter(|id| {
            new.policy(id).is_none() && old.policy(id).is_some_and(|policy| policy.spec.keep_on_delete)
        }));
        let knows_policies = is_live || objects.into_iter().any(|side| side.has(Kind::Policy));
        Ok(Self {
            sides: Sides { old, new },
            leaving_keys,
            reaching: BTreeSet::new(),
            switching: Sides::default(),
            unmatched_names: UnmatchedNames::default(),
            knows_policies,
        })
    }

    /// Lists what the Nodes of a group that stays, or is added, gain and lose. Returns its new plan.
    pub fn judge(&mut self, groups: Sides<Option<&Group>>, entry: &mut Entry) -> Option<Planned> {
        let plans = self.sides.as_mut().zip(groups).map(|(side, group)| side.plan(group?));
        let selecting = plans.each_ref().map(|planned| {
            planned.map(|it| it.plan.policies().map(|(policy, _)| id_of(policy)).collect::<BTreeSet<_>>())
        });
        if let Some(Sides { old, new }) = selecting.each_ref().both() {
            self.switching.old.extend(old.difference(new).cloned());
            self.switching.new.extend(new.difference(old).cloned());
        }
        self.reaching.extend(selecting.into_iter().flatten().flatten());
        let new = plans.new?;
        self.unmatched_names.add(&new.plan);
        let before =
            plans.old.as_ref().map(|old| Cover::as_reported(&old.plan, &self.sides.old.budgets, None));
        let cover = before.unwrap_or_default().edited(&new.plan, &self.sides.new.budgets);
        new.list_changes(
            plans.old.as_ref(),
            self.brakes(cover.budgets()),
            |policy| self.leaves_keys(&id_of(policy)),
            entry,
        );
        new.warn(plans.old.as_ref(), entry);
        if let Some(old) = plans.old.filter(|_| !self.knows_policies) {
            new.warn_of_dropped_labels(&old, entry);
        }
        Some(new)
    }

    fn brakes<'a>(&'a self, over: &'a [Budget]) -> Brakes<'a> {
        Brakes { over, before_edit: &self.sides.old.budgets }
    }

    pub fn leaves_keys(&self, id: &PolicyId) -> bool {
        self.leaving_keys.contains(id)
    }

    pub fn knows_policies(&self) -> bool {
        self.knows_policies
    }

    pub fn reaches_a_group(&self, id: &PolicyId) -> bool {
        self.reaching.contains(id)
    }

    /// Those of its `groupNames` that select no group which has been planned.
    pub fn unmatched_names(&self, id: &PolicyId) -> BTreeSet<Name> {
        self.sides.new.policy(id).map(|policy| self.unmatched_names.of(policy)).unwrap_or_default()
    }

    pub fn switches_a_group(&self, id: &PolicyId) -> bool {
        self.switching.as_ref().into_iter().any(|side| side.contains(id))
    }

    /// `None` on a side where it is missing or a dry run.
    pub fn policies(&self, id: &PolicyId) -> Sides<Option<&Policy>> {
        self.sides.as_ref().map(|side| side.policy(id))
    }

    /// The policies that start or stop selecting a Cluster and no group at hand, each on the side where it does.
    pub fn switched_by(&self, cluster: &Id) -> Vec<Sides<Option<&Policy>>> {
        let namespace = cluster.namespace.as_str().into();
        let clusters =
            self.sides.as_ref().map(|side| side.inventory.cluster(&namespace, &cluster.name.as_str().into()));
        let reach = self.sides.new.reach(&namespace);
        let ids = self.sides.new.inventory.names(&plan::Kind::NodeLabelPolicy);
        let selecting = |(policy, cluster): (Option<&Policy>, Option<&Cluster>)| {
            policy
                .zip(cluster)
                .is_some_and(|(policy, it)| policy.spec.cluster_selector.matches(&it.meta.labels))
        };
        let switched = ids.iter().filter(|(namespace, _)| reach.contains(namespace)).filter_map(|id| {
            let policies = self.policies(id);
            let selects = policies.zip(clusters).map(selecting);
            let shown = if selects.new { &self.switching.new } else { &self.switching.old };
            let is_news = selects.differ() && !shown.contains(id);
            is_news.then(|| policies.zip(selects).map(|(policy, selects)| policy.filter(|_| selects)))
        });
        switched.collect()
    }

    /// Lists what a policy alone does to the Nodes of any group that it selects on the sides where it is given.
    pub fn judge_alone(&self, policies: Sides<Option<&Policy>>, entry: &mut Entry) {
        let Some(latest) = policies.latest() else { return };
        // What a worker may be given, a control plane may too.
        let kind = match latest.spec.group_kinds.as_slice() {
            kinds if kinds.contains(&GroupKind::ControlPlane) => GroupKind::ControlPlane,
            _ => GroupKind::MachineDeployment,
        };
        let mut group = view::Group::default();
        group.meta.namespace = latest.meta.namespace.clone();
        group.meta.name = "NAME".into();
        let plans =
            policies.map(|policy| Planned::under(policy.cloned().unwrap_or_default(), kind, group.clone()));
        if let Some(Sides { old, new }) = plans.both() {
            new.list_changes(
                Some(&old),
                self.brakes(&self.sides.new.budgets_over_all(&latest.meta.namespace)),
                |policy| self.leaves_keys(&id_of(policy)),
                entry,
            );
            new.warn(Some(&old), entry);
        }
    }
}
