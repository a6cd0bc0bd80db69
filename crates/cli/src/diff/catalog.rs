//! Lists objects of any kind in the management cluster.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use capi_label_sync_judge::{Id, Object};
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams},
    core::GroupVersion,
    discovery::{self, ApiCapabilities, ApiGroup, ApiResource, Scope},
};

const DEADLINE: Duration = Duration::from_mins(1);
const PAGE: u32 = 500;

/// One kind in one namespace, or in all.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listing {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// A label selector.
    pub selector: Option<&'static str>,
    /// `None` takes whichever the server has.
    pub api_version: Option<String>,
}

/// Why a listing has no objects to give.
pub enum Failure {
    NotServed,
    Forbidden(String),
    Other(anyhow::Error),
}

/// Sees each object whole, before its status and `managedFields` are dropped.
pub type Prepare = fn(&mut serde_json::Value);

pub struct Catalog<'a> {
    client: &'a Client,
    prepare: Prepare,
    groups: BTreeMap<String, Option<ApiGroup>>,
}

impl<'a> Catalog<'a> {
    pub fn new(client: &'a Client, prepare: Prepare) -> Self {
        Self { client, prepare, groups: BTreeMap::new() }
    }

    pub async fn list(&mut self, listing: &Listing, mut each: impl FnMut(Object)) -> Result<(), Failure> {
        let discovered = self.resource(listing).await?.map(|(resource, it)| (resource, it.scope));
        let (resource, scope) = discovered.or_else(|| listing.as_named()).ok_or(Failure::NotServed)?;
        let client = self.client.clone();
        let api: Api<DynamicObject> = match &listing.namespace {
            Some(namespace) if scope == Scope::Namespaced => {
                Api::namespaced_with(client, namespace, &resource)
            }
            _ => Api::all_with(client, &resource),
        };
        let mut params = ListParams::default().limit(PAGE);
        params.label_selector = listing.selector.map(str::to_owned);
        loop {
            let page = in_time(api.list(&params)).await?;
            for mut item in page.items {
                // A file puts one of a kind that has no namespace in that of its other objects.
                item.metadata.namespace = item.metadata.namespace.or_else(|| listing.namespace.clone());
                let mut json = serde_json::to_value(item).map_err(anyhow::Error::from)?;
                (self.prepare)(&mut json);
                Object::new(json, "the cluster".to_owned()).into_iter().for_each(&mut each);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    async fn resource(&mut self, listing: &Listing) -> Result<Option<(ApiResource, ApiCapabilities)>> {
        if !self.groups.contains_key(&listing.group) {
            let group = match in_time(discovery::group(self.client, &listing.group)).await {
                Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Discovery(_))) => None,
                found => Some(found?),
            };
            self.groups.insert(listing.group.clone(), group);
        }
        let Some(Some(group)) = self.groups.get(&listing.group) else { return Ok(None) };
        let resources = match listing.api_version.as_ref().and_then(|it| it.split_once('/')) {
            Some((_, version)) => group.versioned_resources(version),
            None => group.resources_by_stability(),
        };
        Ok(resources.into_iter().find(|(resource, _)| resource.kind == listing.kind))
    }
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(DEADLINE, request).await.context("no answer in a minute")??)
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == 404 => Self::NotServed,
            Some(kube::Error::Api(status)) if status.code == 403 => Self::Forbidden(status.message.clone()),
            _ => Self::Other(error),
        }
    }
}

impl Listing {
    pub fn any(group: &str, kind: &str, namespace: Option<&str>) -> Self {
        let namespace = namespace.map(str::to_owned);
        Self { group: group.to_owned(), kind: kind.to_owned(), namespace, selector: None, api_version: None }
    }

    /// The one that has this object.
    pub fn of(id: &Id, api_version: Option<&String>) -> Self {
        Self { api_version: api_version.cloned(), ..Self::any(&id.group, &id.kind, Some(&id.namespace)) }
    }

    /// Discovery lags behind a new CRD, so a kind in a known version is asked for all the same.
    fn as_named(&self) -> Option<(ApiResource, Scope)> {
        let version: GroupVersion = self.api_version.as_ref()?.parse().ok()?;
        Some((ApiResource::from_gvk(&version.with_kind(&self.kind)), Scope::Namespaced))
    }

    pub fn failure(&self, failure: &Failure) -> String {
        let cause = match failure {
            Failure::NotServed => {
                let api = self.api_version.as_ref().unwrap_or(&self.group);
                format!("it doesn't serve that kind as {api}. Is it the management cluster?")
            }
            Failure::Forbidden(message) => message.clone(),
            Failure::Other(error) => match error.downcast_ref() {
                Some(kube::Error::Api(status)) => status.message.clone(),
                Some(_) => {
                    format!("{}. Check --kubeconfig and --context, or compare two files", error.root_cause())
                }
                None => error.to_string(),
            },
        };
        let namespace = self.namespace.as_deref().unwrap_or("all namespaces");
        format!("can't list {} in {namespace} of the cluster: {cause}", self.kind)
    }
}
