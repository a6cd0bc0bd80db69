//! Which API versions and kinds the management cluster serves.

use capi_label_sync_api::names::CORE_API_GROUP;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};

use crate::Error;
use crate::error::optional;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    #[error(
        "Cluster API is not installed: the cluster serves its CRDs in neither cluster.x-k8s.io/v1beta2 nor v1beta1. \
         Check that this is a management cluster, or run clusterctl init"
    )]
    CoreMissing,
    #[error("the management cluster can't be read: {0}")]
    Failed(#[from] Error),
}

/// The namespaced kinds of one API version. Empty when it isn't served.
pub(crate) async fn served(client: &Client, group: &str, version: &str) -> Result<Vec<ApiResource>, Error> {
    let list = optional(client.list_api_group_resources(&format!("{group}/{version}")).await)?;
    let resources = list.into_iter().flat_map(|list| list.resources);
    let kinds = resources.filter(|resource| resource.namespaced && !resource.name.contains('/'));
    Ok(kinds
        .map(|r| ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, &r.kind), &r.name))
        .collect())
}

/// Core's kinds, in the newest version that serves all those we can't do without.
pub(crate) async fn core(client: &Client) -> Result<Vec<ApiResource>, DiscoveryError> {
    for version in ["v1beta2", "v1beta1"] {
        let kinds = served(client, CORE_API_GROUP, version).await?;
        let has = |kind: &&str| kinds.iter().any(|resource| resource.kind == *kind);
        if ["Cluster", "Machine", "MachineSet", "MachineDeployment"].iter().all(has) {
            return Ok(kinds);
        }
    }
    Err(DiscoveryError::CoreMissing)
}

/// A provider's kind, in the first version that serves it. The server lists its preferred version first.
pub(crate) async fn kind(client: &Client, group: &str, kind: &str) -> Result<Option<ApiResource>, Error> {
    let request =
        http::Request::get(format!("/apis/{group}")).body(Vec::new()).map_err(kube::Error::HttpError)?;
    for version in
        optional(client.request::<APIGroup>(request).await)?.into_iter().flat_map(|group| group.versions)
    {
        if let Some(found) =
            served(client, group, &version.version).await?.into_iter().find(|r| r.kind == kind)
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
