//! Who belongs to whom: Machines to groups, groups to Clusters, Nodes to Machines.

use std::sync::Arc;

use capi_label_sync_api::view::{Cluster, Group, Machine, Owner};
use capi_label_sync_api::{GroupId, GroupKind, Name, Namespace, ProviderId, names};

use super::{Inventory, Tenant};
use crate::group::Inputs;
use crate::{GroupPlan, Kind, LinkFault, Member, Membership, NodeLookup, Nodes};

impl Tenant {
    fn owned(&self, kind: Kind, owner: &Owner) -> Option<&Arc<Group>> {
        self.groups.get(&(kind, owner.name.clone())).filter(|group| group.meta.uid == owner.uid)
    }

    fn set_membership(&self, set: &Group) -> Membership {
        if let Some(owner) = set.meta.owner.as_ref().filter(|owner| owner.is_core("MachineDeployment")) {
            return self.owned(Kind::MachineDeployment, owner).map_or(Membership::Unknown, |_| {
                Membership::Group(GroupId::new(GroupKind::MachineDeployment, &owner.name))
            });
        }
        // After a restore, a MachineSet has no owner until its MachineDeployment adopts it again.
        let adopter = set.meta.labels.get(&names::DEPLOYMENT_NAME);
        let adopter =
            adopter.and_then(|name| self.groups.get(&(Kind::MachineDeployment, name.as_str().into())));
        if adopter.is_some_and(|it| it.cluster == set.cluster && it.selector.matches(&set.meta.labels)) {
            return Membership::Unknown;
        }
        Membership::Group(GroupId::new(GroupKind::MachineSet, &set.meta.name))
    }

    fn control_plane(&self, cluster: &Cluster) -> Option<&Arc<Group>> {
        let reference = cluster.control_plane.as_ref()?;
        self.groups.get(&(Kind::control_plane(&reference.api_group, &reference.kind), reference.name.clone()))
    }

    fn group_and_cluster(&self, id: &GroupId) -> Option<(&Arc<Group>, &Arc<Cluster>)> {
        let kind = match id.kind {
            GroupKind::ControlPlane => {
                let cluster = self.clusters.get(&id.name)?;
                return Some((self.control_plane(cluster)?, cluster));
            }
            GroupKind::MachineDeployment => Kind::MachineDeployment,
            GroupKind::MachinePool => Kind::MachinePool,
            GroupKind::MachineSet => Kind::MachineSet,
        };
        let group = self.groups.get(&(kind, id.name.clone()))?;
        if id.kind == GroupKind::MachineSet && self.set_membership(group) != Membership::Group(id.clone()) {
            return None;
        }
        Some((group, self.clusters.get(&group.cluster)?))
    }

    fn membership(&self, machine: &Machine) -> Option<Membership> {
        let cluster = self.clusters.get(&machine.cluster)?;
        let Some(owner) = &machine.meta.owner else { return Some(Membership::Ungrouped) };
        let membership = if owner.is_core("MachineSet") {
            self.set_membership(self.owned(Kind::MachineSet, owner)?)
        } else if owner.is_core("MachinePool") {
            self.owned(Kind::MachinePool, owner)?;
            Membership::Group(GroupId::new(GroupKind::MachinePool, &owner.name))
        } else if cluster.control_plane.as_ref().is_some_and(|reference| {
            (&reference.api_group, &reference.kind, &reference.name)
                == (&owner.api_group, &owner.kind, &owner.name)
        }) {
            self.control_plane(cluster).filter(|group| group.meta.uid == owner.uid)?;
            Membership::Group(GroupId::new(GroupKind::ControlPlane, &cluster.meta.name))
        } else {
            Membership::Ungrouped
        };
        match &membership {
            // An owner in another Cluster is a mistake, or a way to reach that Cluster's Nodes.
            Membership::Group(id) if self.group_and_cluster(id)?.1.meta.name != machine.cluster => None,
            _ => Some(membership),
        }
    }
}

impl Inventory {
    /// Follows ownerReferences afresh: name labels may be hashed, and Machines can change sets.
    pub fn membership(&self, machine: &Machine) -> Membership {
        let tenant = self.namespaces.get(&machine.meta.namespace);
        tenant.and_then(|tenant| tenant.membership(machine)).unwrap_or(Membership::Unknown)
    }

    /// The groups of a Cluster.
    pub fn groups(&self, namespace: &Namespace, cluster: &Name) -> Vec<GroupId> {
        let Some(tenant) = self.namespaces.get(namespace) else { return Vec::new() };
        let workers = tenant.groups_by_cluster.get(cluster).iter().filter_map(|(kind, name)| match kind {
            Kind::MachineDeployment => Some(GroupId::new(GroupKind::MachineDeployment, name)),
            Kind::MachinePool => Some(GroupId::new(GroupKind::MachinePool, name)),
            Kind::MachineSet => Some(GroupId::new(GroupKind::MachineSet, name)),
            _ => None,
        });
        let all = workers.chain([GroupId::new(GroupKind::ControlPlane, cluster)]);
        all.filter(|id| tenant.group_and_cluster(id).is_some()).collect()
    }

    /// A Cluster's MachineSets that a MachineDeployment owns, and that so are no groups of their own.
    #[doc(hidden)]
    pub fn adopted_sets(&self, namespace: &Namespace, cluster: &Name) -> Vec<GroupId> {
        let Some(tenant) = self.namespaces.get(namespace) else { return Vec::new() };
        let is_adopted = |key: &&(Kind, Name)| {
            tenant.groups.get(*key).is_some_and(|set| super::deployment_of(&key.0, set).is_some())
        };
        let sets = tenant.groups_by_cluster.get(cluster).iter().filter(is_adopted);
        sets.map(|(_, name)| GroupId::new(GroupKind::MachineSet, name)).collect()
    }

    /// What a group's Nodes should have. `None` when the group or its Cluster is missing.
    pub fn group_plan(&self, namespace: &Namespace, id: &GroupId) -> Option<GroupPlan> {
        let tenant = self.namespaces.get(namespace)?;
        let (group, cluster) = tenant.group_and_cluster(id)?;
        let mut inputs = Inputs::ungrouped(self.installation.clone(), cluster.clone());
        inputs.policy_crd = self.policy_crd;
        inputs.group = Some((id.clone(), group.clone()));
        if id.kind == GroupKind::MachineDeployment {
            let sets = tenant.sets_by_deployment.get(&id.name).iter();
            let sets = sets.filter_map(|name| tenant.groups.get(&(Kind::MachineSet, name.clone())));
            let is_ours =
                |set: &&Arc<Group>| set.meta.owner.as_ref().is_some_and(|o| o.uid == group.meta.uid);
            inputs.sets = sets.filter(is_ours).cloned().collect();
        }
        let checks = tenant.health_checks_by_cluster.get(&cluster.meta.name).iter();
        inputs.health_checks = checks.filter_map(|name| tenant.health_checks.get(name).cloned()).collect();

        let global = self.installation.global_policy_namespace.as_ref().filter(|global| *global != namespace);
        for (reach, source) in
            [Some(namespace), global].into_iter().filter_map(|n| self.namespaces.get_key_value(n?))
        {
            inputs.policies.extend(source.policies.values().cloned());
            let names = source.names(&Kind::NodeLabelPolicy).into_iter();
            inputs.policy_names.extend(names.map(|name| (reach.clone(), name)));
            let matters = |kind: &Kind| {
                *kind == Kind::NodeLabelPolicy || (*kind == Kind::MachineHealthCheck && reach == namespace)
            };
            let unreadable = source.unreadable.iter().filter(|(kind, _)| matters(kind));
            inputs
                .unreadable
                .extend(unreadable.map(|(kind, name)| (kind.clone(), reach.clone(), name.clone())));
        }
        Some(GroupPlan::new(inputs))
    }

    /// The plan for a Cluster's Machines that are in no group.
    pub fn ungrouped_plan(&self, namespace: &Namespace, cluster: &Name) -> Option<GroupPlan> {
        let cluster = self.namespaces.get(namespace)?.clusters.get(cluster)?;
        Some(GroupPlan::new(Inputs::ungrouped(self.installation.clone(), cluster.clone())))
    }

    /// Whether a plan's group, Cluster and policies are the ones here. A removal needs that of a live read.
    pub fn confirms(&self, plan: &GroupPlan) -> bool {
        let own = match plan.id() {
            Some(id) => self.group_plan(plan.namespace(), id),
            None => self.ungrouped_plan(plan.namespace(), &plan.cluster().meta.name),
        };
        own.is_some_and(|own| own.same_sources(plan))
    }

    /// The Machines of a group, then a pool's instances that have none. Those being deleted are left out.
    pub fn members<'a>(&'a self, plan: &'a GroupPlan) -> Vec<Member<'a>> {
        let membership = plan.id().cloned().map_or(Membership::Ungrouped, Membership::Group);
        let machines = self.machines(plan.namespace(), &plan.cluster().meta.name);
        let machines =
            machines.filter(|machine| !machine.meta.deleting && self.membership(machine) == membership);
        machines.map(Member::Machine).chain(self.instances(plan).map(Member::Instance)).collect()
    }

    /// Another name for [`Self::members`].
    pub fn subjects<'a>(&'a self, plan: &'a GroupPlan) -> Vec<Member<'a>> {
        self.members(plan)
    }

    /// A pool's instances that have no Machine.
    pub fn instances<'a>(&'a self, plan: &'a GroupPlan) -> impl Iterator<Item = &'a ProviderId> {
        let pool = plan.group_of_kind(GroupKind::MachinePool);
        let ids = pool.into_iter().flat_map(|pool| &pool.provider_ids);
        ids.filter(|id| self.machines_with(plan.namespace(), &plan.cluster().meta.name, id).is_empty())
    }

    /// Finds a member's Node, by providerID alone: `status.nodeRef` holds only a name, which can be reused.
    pub fn node_of<'a>(
        &self,
        plan: &GroupPlan,
        member: Member<'_>,
        nodes: Result<&'a Nodes, &'a LinkFault>,
    ) -> NodeLookup<'a> {
        let Some(id) = member.provider_id() else { return NodeLookup::Absent };
        let namesakes = self.machines_with(plan.namespace(), &plan.cluster().meta.name, id).iter();
        let staying =
            namesakes.filter(|name| self.machine(plan.namespace(), name).is_some_and(|m| !m.meta.deleting));
        match nodes {
            _ if staying.count() > 1 => NodeLookup::Ambiguous,
            Ok(nodes) => nodes.find(id),
            Err(fault) => NodeLookup::Unknown(fault),
        }
    }
}
