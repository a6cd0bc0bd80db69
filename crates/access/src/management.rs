//! The management cluster.

use std::sync::Arc;

use capi_label_sync_api::policy::{NodeLabelPolicy, PolicyStatus};
use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::NodeLabelReport;
use capi_label_sync_api::view::{Machine, Meta, Policy, Report};
use capi_label_sync_api::{Name, Namespace, Uid, names};
use capi_label_sync_plan::{Kind, MachineChange, Object};
use k8s_openapi::api::core::v1::{Namespace as NamespaceObject, Secret};
use kube::api::{ApiResource, DeleteParams, Patch, PostParams, Preconditions};
use kube::{Api, Client, CustomResourceExt, Resource};
use serde_json::json;

use crate::error::optional;
use crate::list::list;
use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::{Connection, DiscoveryError, Error, Failure, Seen, Watch, discovery, patch};

/// What follows a Cluster's name in the names of its kubeconfig Secrets, the preferred one first.
pub const SECRET_SUFFIXES: [&str; 2] = ["-label-sync-kubeconfig", "-kubeconfig"];

#[derive(Clone)]
pub struct Management {
    client: Client,
    core: Arc<[ApiResource]>,
    has_policies: bool,
    has_reports: bool,
    is_resuming: bool,
}

fn decode(kind: &Kind, raw: &Raw) -> Option<Object> {
    match kind {
        Kind::Cluster => raw.decode().map(Object::Cluster),
        Kind::MachineDeployment => raw.decode().map(Object::MachineDeployment),
        Kind::MachineSet => raw.decode().map(Object::MachineSet),
        Kind::MachinePool => raw.decode().map(Object::MachinePool),
        Kind::ControlPlane { .. } => raw.decode().map(Object::ControlPlane),
        Kind::MachineHealthCheck => raw.decode().map(Object::MachineHealthCheck),
        Kind::NodeLabelPolicy => raw.decode().map(Object::NodeLabelPolicy),
        Kind::Machine => raw.decode().map(Object::Machine),
    }
}

fn decoded<T: serde::de::DeserializeOwned>(raw: &Raw) -> Result<T, Error> {
    raw.decode().ok_or_else(|| Failure::Undecodable.into())
}

impl Management {
    pub async fn discover(connection: &Connection) -> Result<Self, DiscoveryError> {
        let client = connection.client();
        let core = discovery::core(&client).await?.into();
        let own =
            discovery::served(&client, &NodeLabelPolicy::group(&()), &NodeLabelPolicy::version(&())).await?;
        let has = |kind: &str| own.iter().any(|resource| resource.kind == kind);
        let has_policies = has(&NodeLabelPolicy::kind(&()));
        let has_reports = has(&NodeLabelReport::kind(&()));
        Ok(Self { client, core, has_policies, has_reports, is_resuming: false })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// `v1beta2` or `v1beta1`.
    pub fn core_version(&self) -> &str {
        self.core.first().map_or("", |resource| &resource.version)
    }

    /// Whether the CRDs of policies and reports are installed.
    pub fn is_installed(&self) -> bool {
        self.has_policies && self.has_reports
    }

    /// Whether the CRD of NodeLabelReport was installed at discovery.
    pub fn has_reports(&self) -> bool {
        self.has_reports
    }

    /// For a caller that outlives a CRD: it asks for policies whether or not they were served at discovery.
    #[doc(hidden)]
    #[must_use]
    pub fn expecting_policies(self) -> Self {
        Self { has_policies: true, ..self }
    }

    /// For a caller that watches for good. A watch that has failed goes on where it was if it can: it gives what it
    /// had missed, and then a `Listed` that no `Listing` came before. One that is refused asks less and less often.
    #[doc(hidden)]
    #[must_use]
    pub fn resuming(self) -> Self {
        Self { is_resuming: true, ..self }
    }

    pub(crate) fn recovery(&self) -> Recovery {
        Recovery { resumes: self.is_resuming, slows: self.is_resuming, ..Recovery::default() }
    }

    /// For a kind of our own.
    pub(crate) fn recovery_of(&self, crd: &'static str) -> Recovery {
        Recovery { crd: self.is_resuming.then_some(crd), ..self.recovery() }
    }

    /// Where a kind is served. `None` when it isn't.
    pub async fn resource(&self, kind: &Kind) -> Result<Option<ApiResource>, Error> {
        match kind {
            Kind::ControlPlane { api_group, kind } => {
                discovery::kind(&self.client, api_group.as_str(), kind.as_str()).await
            }
            Kind::NodeLabelPolicy => {
                Ok(self.has_policies.then(|| ApiResource::erase::<NodeLabelPolicy>(&())))
            }
            _ => Ok(self.core.iter().find(|resource| resource.kind == kind.to_string()).cloned()),
        }
    }

    pub(crate) fn api<const M: bool>(
        &self,
        resource: &ApiResource,
        namespace: Option<&Namespace>,
    ) -> Api<Raw<M>> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client(), namespace.as_str(), resource),
            None => Api::all_with(self.client(), resource),
        }
    }

    fn reports(&self, namespace: Option<&Namespace>) -> Api<Raw> {
        self.api(&ApiResource::erase::<NodeLabelReport>(&()), namespace)
    }

    /// Identifies this management cluster. Our own namespace would not do: a reinstall can replace it.
    pub async fn identity(&self) -> Result<Uid, Error> {
        let namespace = Api::<NamespaceObject>::all(self.client()).get_metadata("kube-system").await?;
        Ok(namespace.metadata.uid.unwrap_or_default().as_str().into())
    }

    pub async fn get(
        &self,
        kind: &Kind,
        namespace: &Namespace,
        name: &Name,
    ) -> Result<Option<Seen<Object>>, Error> {
        let Some(resource) = self.resource(kind).await? else { return Ok(None) };
        let raw = optional(self.api(&resource, Some(namespace)).get(name.as_str()).await)?;
        Ok(raw.map(|raw| raw.seen(decode(kind, &raw))))
    }

    /// Empty for a kind that isn't served.
    pub async fn list(&self, kind: &Kind, namespace: Option<&Namespace>) -> Result<Vec<Seen<Object>>, Error> {
        let Some(resource) = self.resource(kind).await? else { return Ok(Vec::new()) };
        list(&self.api(&resource, namespace), None, |raw| decode(kind, raw)).await
    }

    /// `None` for a kind that isn't served.
    pub async fn watch(
        &self,
        kind: &Kind,
        namespace: Option<&Namespace>,
        selector: Option<&str>,
    ) -> Result<Option<Watch<Object>>, Error> {
        let (resource, kind) = (self.resource(kind).await?, kind.clone());
        let is_ours = kind == Kind::NodeLabelPolicy;
        let recovery = if is_ours { self.recovery_of(NodeLabelPolicy::crd_name()) } else { self.recovery() };
        let source = resource.map(|resource| Source::new(self.api(&resource, namespace), selector));
        Ok(source.map(|source| watch(source, recovery, move |raw| decode(&kind, raw))))
    }

    pub async fn list_reports(&self, namespace: Option<&Namespace>) -> Result<Vec<Seen<Report>>, Error> {
        list(&self.reports(namespace), None, Raw::decode).await
    }

    pub fn watch_reports(&self, namespace: Option<&Namespace>) -> Watch<Report> {
        let recovery = self.recovery_of(NodeLabelReport::crd_name());
        watch(Source::new(self.reports(namespace), None), recovery, Raw::decode)
    }

    /// Watches the names and versions of Secrets. Their data is never sent.
    pub fn watch_secrets(&self, namespace: Option<&Namespace>) -> Watch<()> {
        let secrets = self.api::<true>(&ApiResource::erase::<Secret>(&()), namespace);
        watch(Source::new(secrets, None), self.recovery(), |_| Some(()))
    }

    /// Returns the Machine as it is afterwards.
    pub async fn write_machine(&self, machine: &Meta, change: &MachineChange) -> Result<Machine, Error> {
        let resource = self.resource(&Kind::Machine).await?.ok_or(Failure::NotFound)?;
        let (params, patch) = patch::machine(&resource, machine, change);
        decoded(
            &self
                .api(&resource, Some(&machine.namespace))
                .patch(machine.name.as_str(), &params, &patch)
                .await?,
        )
    }

    /// Replaces the report if it has a resourceVersion, and creates it otherwise.
    pub async fn write_report(&self, report: &NodeLabelReport) -> Result<Report, Error> {
        let meta = &report.metadata;
        let request = kube::core::Request::new(NodeLabelReport::url_path(&(), meta.namespace.as_deref()));
        let params = PostParams { field_manager: Some(names::FIELD_MANAGER.to_owned()), dry_run: false };
        let body = serde_json::to_vec(report).map_err(kube::Error::SerdeError)?;
        let request = match (&meta.resource_version, &meta.name) {
            (Some(_), Some(name)) => request.replace(name, &params, body),
            _ => request.create(&params, body),
        };
        decoded(&self.client.request(request.map_err(kube::Error::BuildRequest)?).await?)
    }

    /// Changes nothing else of the report, and fails if that has changed since it was read.
    #[doc(hidden)]
    pub async fn write_pool_record(&self, report: &Meta, record: &Record) -> Result<(), Error> {
        let annotations = json!({names::RECORD.as_str(): record.to_annotation()});
        let body =
            json!({"metadata": {"resourceVersion": report.resource_version, "annotations": annotations}});
        let api = self.reports(Some(&report.namespace));
        Ok(api.patch(report.name.as_str(), &patch::params(), &Patch::Merge(body)).await.map(drop)?)
    }

    pub async fn delete_report(&self, report: &Meta) -> Result<(), Error> {
        let preconditions = Preconditions { uid: Some(report.uid.to_string()), resource_version: None };
        let params = DeleteParams::default().preconditions(preconditions);
        optional(self.reports(Some(&report.namespace)).delete(report.name.as_str(), &params).await).map(drop)
    }

    /// Returns the policy as it is afterwards.
    pub async fn write_policy_status(&self, policy: &Meta, status: &PolicyStatus) -> Result<Policy, Error> {
        let api = self.api(&ApiResource::erase::<NodeLabelPolicy>(&()), Some(&policy.namespace));
        let body = json!({"metadata": {"resourceVersion": policy.resource_version}, "status": status});
        decoded(&api.patch_status(policy.name.as_str(), &patch::params(), &Patch::Merge(body)).await?)
    }
}
