//! The Nodes that no plan reaches: nobody has their providerID, or their Machine's owner is missing.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, Namespace, ProviderId};

use super::Inventory;
use crate::{Gates, GroupPlan, Issue, Kind, Member, Nodes};

fn count<T>(items: &[T]) -> u32 {
    items.len().try_into().unwrap_or(u32::MAX)
}

impl Inventory {
    /// Whether a Machine or a pool of the Cluster has this providerID.
    pub(crate) fn is_claimed(&self, namespace: &Namespace, cluster: &Name, id: &ProviderId) -> bool {
        let Some(tenant) = self.namespaces.get(namespace) else { return false };
        let pools =
            tenant.groups_by_cluster.get(cluster).iter().filter(|(kind, _)| *kind == Kind::MachinePool);
        !self.machines_with(namespace, cluster, id).is_empty()
            || pools.filter_map(|key| tenant.groups.get(key)).any(|pool| pool.provider_ids.contains(id))
    }

    /// The providerID of a Node that nobody has, and that a member with no Node would have but for a slip.
    #[doc(hidden)]
    pub fn near_miss<'a>(
        &self,
        plan: &GroupPlan,
        member: Member<'_>,
        nodes: &'a Nodes,
    ) -> Option<&'a ProviderId> {
        let near = nodes.near(member.provider_id()?);
        near.into_iter().find(|id| !self.is_claimed(plan.namespace(), &plan.cluster().meta.name, id))
    }

    #[doc(hidden)]
    pub fn gates(&self, namespace: &Namespace, cluster: &Name, nodes: &Nodes) -> Gates {
        let gated: Vec<_> = nodes.gated().collect();
        let is_unclaimed = |node: &&&Node| {
            node.provider_id.as_ref().is_none_or(|id| !self.is_claimed(namespace, cluster, id))
        };
        let unclaimed: Vec<_> = gated.iter().filter(is_unclaimed).collect();
        let issue =
            |first: &&&Node| Issue::UnclaimedAtGate { count: count(&unclaimed), example: first.name.clone() };
        Gates { held: count(&gated), unclaimed: unclaimed.first().map(issue) }
    }
}
