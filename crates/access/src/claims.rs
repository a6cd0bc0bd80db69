//! Giving up every claim on a Machine at once.

use capi_label_sync_api::names;
use capi_label_sync_api::view::Meta;
use capi_label_sync_plan::Kind;
use kube::Api;
use kube::api::{DynamicObject, Patch};
use serde_json::json;

use crate::{Error, Failure, Management, patch};

impl Management {
    /// Removes the record and our entries in `managedFields`, and leaves every label. An apply that left a
    /// label out would delete it.
    pub async fn disown_machine(&self, machine: &Meta) -> Result<(), Error> {
        let resource = self.resource(&Kind::Machine).await?.ok_or(Failure::NotFound)?;
        let api = Api::<DynamicObject>::namespaced_with(self.client(), machine.namespace.as_str(), &resource);
        let live = api.get_metadata(machine.name.as_str()).await?;
        let mut others = live.metadata.managed_fields.unwrap_or_default();
        others.retain(|entry| entry.manager.as_deref() != Some(names::FIELD_MANAGER));
        let metadata = json!({
            "uid": machine.uid,
            "resourceVersion": machine.resource_version,
            "annotations": {names::RECORD.as_str(): null},
            // The API server takes an empty list for "unchanged", and one empty entry for "none".
            "managedFields": if others.is_empty() { json!([{}]) } else { json!(others) },
        });
        api.patch(machine.name.as_str(), &patch::params(), &Patch::Merge(json!({"metadata": metadata})))
            .await?;
        Ok(())
    }
}
