//! The one write that is ever made to a group: its autoscaler hints, and the list of our entries in them.

use capi_label_sync_api::ResourceVersion;
use capi_label_sync_api::view::{Group, Meta};
use capi_label_sync_plan::{HintWrite, Kind};
use kube::api::Patch;

use crate::error::of_tested_write;
use crate::{Error, Failure, Management, patch, tested};

impl Management {
    /// Returns the version of the group that has the write.
    #[doc(hidden)]
    pub async fn write_hints(
        &self,
        kind: &Kind,
        group: &Meta,
        write: &HintWrite,
    ) -> Result<ResourceVersion, Error> {
        let resource = self.resource(kind).await?.ok_or(Failure::NotFound)?;
        let api = self.api::<false>(&resource, Some(&group.namespace));
        let body = Patch::<()>::Json(tested::hints(group, write));
        let written =
            api.patch(group.name.as_str(), &patch::params(), &body).await.map_err(of_tested_write)?;
        Ok(written.decode::<Group>().ok_or(Failure::Undecodable)?.meta.resource_version)
    }
}
