//! The management cluster's objects, indexed.

mod relations;
mod unclaimed;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capi_label_sync_api::report::PolicyCrd;
use capi_label_sync_api::view::{Cluster, Group, HealthCheck, Machine, Meta, Policy};
use capi_label_sync_api::{Name, Namespace, ProviderId};

use crate::multimap::MultiMap;
use crate::{Installation, Kind, Object};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    installation: Installation,
    policy_crd: PolicyCrd,
    namespaces: BTreeMap<Namespace, Tenant>,
}

/// One namespace. No reference that the rules follow leaves it.
#[derive(Clone, Debug, Default)]
struct Tenant {
    clusters: BTreeMap<Name, Arc<Cluster>>,
    groups: BTreeMap<(Kind, Name), Arc<Group>>,
    health_checks: BTreeMap<Name, HealthCheck>,
    policies: BTreeMap<Name, Arc<Policy>>,
    /// Boxed, because a tree leaves half its slots empty.
    machines: BTreeMap<Name, Box<Machine>>,
    unreadable: BTreeSet<(Kind, Name)>,
    groups_by_cluster: MultiMap<Name, (Kind, Name)>,
    sets_by_deployment: MultiMap<Name, Name>,
    health_checks_by_cluster: MultiMap<Name, Name>,
    machines_by_cluster: MultiMap<Name, Name>,
    machines_by_provider: MultiMap<(Name, ProviderId), Name>,
}

fn deployment_of(kind: &Kind, set: &Group) -> Option<Name> {
    let owner = set.meta.owner.as_ref().filter(|owner| owner.is_core("MachineDeployment"))?;
    (*kind == Kind::MachineSet).then(|| owner.name.clone())
}

impl Tenant {
    fn insert(&mut self, object: Object) {
        let kind = object.kind();
        let name = object.meta().name.clone();
        self.remove(&kind, &name);
        match object {
            Object::Cluster(cluster) => self.clusters.extend([(name, Arc::new(cluster))]),
            Object::NodeLabelPolicy(policy) => self.policies.extend([(name, Arc::new(policy))]),
            Object::MachineHealthCheck(check) => {
                self.health_checks_by_cluster.insert(check.cluster.clone(), name.clone());
                self.health_checks.insert(name, check);
            }
            Object::Machine(machine) => {
                self.machines_by_cluster.insert(machine.cluster.clone(), name.clone());
                if let Some(id) = &machine.provider_id {
                    self.machines_by_provider.insert((machine.cluster.clone(), id.clone()), name.clone());
                }
                self.machines.insert(name, Box::new(machine));
            }
            Object::MachineDeployment(group)
            | Object::MachineSet(group)
            | Object::MachinePool(group)
            | Object::ControlPlane(group) => {
                if let Some(deployment) = deployment_of(&kind, &group) {
                    self.sets_by_deployment.insert(deployment, name.clone());
                }
                self.groups_by_cluster.insert(group.cluster.clone(), (kind.clone(), name.clone()));
                self.groups.insert((kind, name), Arc::new(group));
            }
        }
    }

    fn remove(&mut self, kind: &Kind, name: &Name) {
        let key = (kind.clone(), name.clone());
        self.unreadable.remove(&key);
        match kind {
            Kind::Cluster => drop(self.clusters.remove(name)),
            Kind::NodeLabelPolicy => drop(self.policies.remove(name)),
            Kind::MachineHealthCheck => {
                let Some(check) = self.health_checks.remove(name) else { return };
                self.health_checks_by_cluster.remove(&check.cluster, name);
            }
            Kind::Machine => {
                let Some(machine) = self.machines.remove(name) else { return };
                self.machines_by_cluster.remove(&machine.cluster, name);
                if let Some(id) = machine.provider_id {
                    self.machines_by_provider.remove(&(machine.cluster, id), name);
                }
            }
            Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool | Kind::ControlPlane { .. } => {
                let Some(group) = self.groups.remove(&key) else { return };
                self.groups_by_cluster.remove(&group.cluster, &key);
                if let Some(deployment) = deployment_of(kind, &group) {
                    self.sets_by_deployment.remove(&deployment, name);
                }
            }
        }
    }

    fn names(&self, kind: &Kind) -> Vec<Name> {
        let readable: Vec<&Name> = match kind {
            Kind::Cluster => self.clusters.keys().collect(),
            Kind::NodeLabelPolicy => self.policies.keys().collect(),
            Kind::MachineHealthCheck => self.health_checks.keys().collect(),
            Kind::Machine => self.machines.keys().collect(),
            _ => self.groups.keys().filter(|(own, _)| own == kind).map(|(_, name)| name).collect(),
        };
        let unreadable = self.unreadable.iter().filter(|(own, _)| own == kind).map(|(_, name)| name);
        readable.into_iter().chain(unreadable).cloned().collect()
    }

    fn is_empty(&self) -> bool {
        self.clusters.is_empty()
            && self.groups.is_empty()
            && self.health_checks.is_empty()
            && self.policies.is_empty()
            && self.machines.is_empty()
            && self.unreadable.is_empty()
    }
}

impl Inventory {
    pub fn new(installation: Installation) -> Self {
        Self { installation, ..Self::default() }
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }

    /// For a reader of a fleet that several installations share. Plans that were made before keep theirs.
    pub fn set_installation(&mut self, installation: Installation) {
        self.installation = installation;
    }

    pub fn policy_crd(&self) -> PolicyCrd {
        self.policy_crd
    }

    /// Unless this is called, the CRD is taken to have always been there.
    pub fn set_policy_crd(&mut self, crd: PolicyCrd) {
        self.policy_crd = crd;
    }

    /// Whether the object is here already, apart from its resourceVersion and status.
    pub fn knows(&self, object: &Object) -> bool {
        let Meta { namespace, name, .. } = object.meta();
        let renewed = |old: &Meta| {
            let mut meta = old.clone();
            meta.resource_version = object.meta().resource_version.clone();
            meta
        };
        match object {
            Object::Cluster(new) => self.cluster(namespace, name).is_some_and(|old| {
                (&renewed(&old.meta), old.paused, &old.control_plane)
                    == (&new.meta, new.paused, &new.control_plane)
            }),
            Object::MachineDeployment(new)
            | Object::MachineSet(new)
            | Object::MachinePool(new)
            | Object::ControlPlane(new) => self.group(&object.kind(), namespace, name).is_some_and(|old| {
                let mut old = old.clone();
                old.meta = renewed(&old.meta);
                old == *new
            }),
            Object::MachineHealthCheck(new) => self
                .health_check(namespace, name)
                .is_some_and(|old| (&old.cluster, &old.selector) == (&new.cluster, &new.selector)),
            Object::NodeLabelPolicy(new) => self.policy(namespace, name).is_some_and(|old| {
                (&old.meta.uid, old.meta.generation, &old.spec)
                    == (&new.meta.uid, new.meta.generation, &new.spec)
            }),
            Object::Machine(new) => self.machine(namespace, name) == Some(new),
        }
    }

    pub fn put(&mut self, object: Object) {
        self.namespaces.entry(object.meta().namespace.clone()).or_default().insert(object);
    }

    /// Notes an object that exists but would not decode, so that it is not taken for deleted.
    pub fn put_unreadable(&mut self, kind: &Kind, namespace: &Namespace, name: &Name) {
        let tenant = self.namespaces.entry(namespace.clone()).or_default();
        tenant.remove(kind, name);
        tenant.unreadable.insert((kind.clone(), name.clone()));
    }

    pub fn remove(&mut self, kind: &Kind, namespace: &Namespace, name: &Name) {
        let Some(tenant) = self.namespaces.get_mut(namespace) else { return };
        tenant.remove(kind, name);
        if tenant.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    /// Every object of a kind, the unreadable ones included.
    pub fn names(&self, kind: &Kind) -> Vec<(Namespace, Name)> {
        let in_namespace = |(namespace, tenant): (&Namespace, &Tenant)| {
            tenant.names(kind).into_iter().map(|name| (namespace.clone(), name)).collect::<Vec<_>>()
        };
        self.namespaces.iter().flat_map(in_namespace).collect()
    }

    pub fn is_unreadable(&self, kind: &Kind, namespace: &Namespace, name: &Name) -> bool {
        self.namespaces.get(namespace).is_some_and(|t| t.unreadable.contains(&(kind.clone(), name.clone())))
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.namespaces.values().flat_map(|tenant| tenant.clusters.values().map(AsRef::as_ref))
    }

    /// The kinds of control plane that the Clusters refer to.
    pub fn control_plane_kinds(&self) -> BTreeSet<Kind> {
        let references = self.clusters().filter_map(|cluster| cluster.control_plane.as_ref());
        references.map(|r| Kind::control_plane(&r.api_group, &r.kind)).collect()
    }

    pub fn cluster(&self, namespace: &Namespace, name: &Name) -> Option<&Cluster> {
        self.namespaces.get(namespace)?.clusters.get(name).map(AsRef::as_ref)
    }

    /// A MachineDeployment, MachineSet, MachinePool or control plane object.
    pub fn group(&self, kind: &Kind, namespace: &Namespace, name: &Name) -> Option<&Group> {
        self.namespaces.get(namespace)?.groups.get(&(kind.clone(), name.clone())).map(AsRef::as_ref)
    }

    pub fn health_check(&self, namespace: &Namespace, name: &Name) -> Option<&HealthCheck> {
        self.namespaces.get(namespace)?.health_checks.get(name)
    }

    pub fn policy(&self, namespace: &Namespace, name: &Name) -> Option<&Policy> {
        self.namespaces.get(namespace)?.policies.get(name).map(AsRef::as_ref)
    }

    pub fn machine(&self, namespace: &Namespace, name: &Name) -> Option<&Machine> {
        self.namespaces.get(namespace)?.machines.get(name).map(AsRef::as_ref)
    }

    /// A Cluster's Machines, by name.
    pub fn machines(&self, namespace: &Namespace, cluster: &Name) -> impl Iterator<Item = &Machine> {
        let tenant = self.namespaces.get(namespace);
        let names = tenant.map_or(&[][..], |tenant| tenant.machines_by_cluster.get(cluster));
        names.iter().filter_map(move |name| tenant?.machines.get(name).map(AsRef::as_ref))
    }

    /// The names of a Cluster's Machines that have this providerID.
    pub fn machines_with(&self, namespace: &Namespace, cluster: &Name, id: &ProviderId) -> &[Name] {
        let key = (cluster.clone(), id.clone());
        self.namespaces.get(namespace).map_or(&[], |tenant| tenant.machines_by_provider.get(&key))
    }
}
