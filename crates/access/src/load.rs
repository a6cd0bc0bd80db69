//! Reads objects live into an inventory, for the commands and for the check before a removal.

use capi_label_sync_api::Namespace;
use capi_label_sync_api::report::CrdState;
use capi_label_sync_plan::{GroupPlan, Inventory, Kind, Object};
use futures::future::try_join_all;

use crate::error::optional;
use crate::{Error, Failure, Management, Seen};

#[derive(Debug, thiserror::Error)]
#[error("{kind} objects can't be read: {error}")]
pub struct LoadError {
    pub kind: Kind,
    pub error: Error,
}

fn fill(inventory: &mut Inventory, kind: &Kind, objects: impl IntoIterator<Item = Seen<Object>>) {
    for seen in objects {
        match seen.view {
            Some(object) => inventory.put(object),
            None => inventory.put_unreadable(kind, &seen.namespace, &seen.name),
        }
    }
}

impl Management {
    /// Adds every object of these kinds, from one namespace or from all.
    pub async fn load(
        &self,
        inventory: &mut Inventory,
        kinds: &[Kind],
        namespace: Option<&Namespace>,
    ) -> Result<(), LoadError> {
        let lists = kinds.iter().map(|kind| async move {
            self.list(kind, namespace).await.map_err(|error| LoadError { kind: kind.clone(), error })
        });
        for (kind, objects) in kinds.iter().zip(try_join_all(lists).await?) {
            fill(inventory, kind, objects);
        }
        Ok(())
    }

    /// Adds the control planes of the kinds that the inventory's Clusters refer to.
    pub async fn load_control_planes(
        &self,
        inventory: &mut Inventory,
        namespace: Option<&Namespace>,
    ) -> Result<(), LoadError> {
        self.load(inventory, &Vec::from_iter(inventory.control_plane_kinds()), namespace).await
    }

    /// Whether a plan's group, Cluster and policies are still as it saw them.
    pub async fn confirm(&self, plan: &GroupPlan) -> Result<bool, Error> {
        let (namespace, installation) = (plan.namespace(), plan.installation());
        let global = installation.global_policy_namespace.as_ref().filter(|global| *global != namespace);
        let reach = [Some(namespace), global].into_iter().flatten();
        let group = async {
            let Some((kind, group)) = plan.object_kind().zip(plan.group()) else { return Ok(None) };
            Ok(Some((self.get(&kind, namespace, &group.meta.name).await?, kind)))
        };
        let (group, cluster, policies) =
            futures::try_join!(
                group,
                self.get(&Kind::Cluster, namespace, &plan.cluster().meta.name),
                try_join_all(reach.map(async |namespace| optional(
                    self.list(&Kind::NodeLabelPolicy, Some(namespace)).await
                ))),
            )?;
        // After the policies: if they went with their CRD, this shows it.
        let crd = self.policy_crd().await?;
        if crd.state == CrdState::Installed && policies.iter().any(Option::is_none) {
            return Err(Failure::NotFound.into());
        }
        let mut live = Inventory::new(installation.clone());
        live.set_policy_crd(crd);
        if let Some((group, kind)) = group {
            fill(&mut live, &kind, group);
        }
        fill(&mut live, &Kind::Cluster, cluster);
        fill(&mut live, &Kind::NodeLabelPolicy, policies.into_iter().flatten().flatten());
        Ok(live.confirms(plan))
    }
}
