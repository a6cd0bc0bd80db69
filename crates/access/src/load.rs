//! Reads objects live into an inventory.

use capi_label_sync_api::Namespace;
use capi_label_sync_plan::{Inventory, Kind, Object};
use futures::future::try_join_all;

use crate::{Error, Management, Seen};

#[derive(Debug, thiserror::Error)]
#[error("{kind} objects can't be read: {error}")]
pub struct LoadError {
    pub kind: Kind,
    pub error: Error,
}

pub(crate) fn fill(inventory: &mut Inventory, kind: &Kind, objects: impl IntoIterator<Item = Seen<Object>>) {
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
}
