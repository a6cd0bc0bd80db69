//! The two sides of `diff NEW`: the cluster as it is, and as `kubectl apply` would leave it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use capi_label_sync_template::MachineTemplate;
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
    core::GroupVersion,
};
use serde::Deserialize;

use super::{
    apply::apply,
    report::{Warning, WarningCode},
};
use crate::input::{Deployment, Id, Kind, Object, Objects};

const DEADLINE: Duration = Duration::from_mins(1);
const PAGE: u32 = 500;
const POLICY_VERSION: &str = "addons.cluster.x-k8s.io/v1alpha1";

/// What only a cluster can tell.
pub struct Live {
    /// The objects of the input, as written.
    pub file: Objects,
    /// Each MachineDeployment's MachineSets, for those whose `rollout.after` may need them.
    pub machine_sets: BTreeMap<Id, Vec<MachineSet>>,
    pub warnings: Vec<Warning>,
    /// The namespace and name of each Cluster that the input has groups of. `None` stands for all.
    clusters: Option<BTreeSet<(String, String)>>,
}

pub struct MachineSet {
    pub created: Timestamp,
    pub template: MachineTemplate,
}

/// One kind in one namespace, or in all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
}

impl Live {
    /// Returns the cluster's objects too. Each is read in the file's API version, as kubectl would merge it.
    pub async fn read(
        client: &Client,
        file: Objects,
        all_namespaces: bool,
        global_policy_namespace: &str,
    ) -> Result<(Self, Objects)> {
        let mut objects = Objects::default();
        let (mut machine_sets, mut warnings) = (BTreeMap::new(), Vec::new());
        for (listing, required) in listings(&file, all_namespaces, global_policy_namespace) {
            let items = match listing.fetch(client).await {
                Ok(items) => items,
                Err(error) if !required && status_code(&error) == Some(404) => continue,
                Err(error) if !required && status_code(&error) == Some(403) => {
                    let message =
                        format!("{}: what it holds is left out of this answer", listing.failure(&error));
                    warnings.push(Warning { code: WarningCode::Unreadable, message, hint: None });
                    continue;
                }
                Err(error) => return Err(anyhow!(listing.failure(&error))),
            };
            for item in items {
                if listing.kind == "MachineSet" {
                    if let Some((owner, set)) = MachineSet::with_owner(&item) {
                        machine_sets.entry(owner).or_insert_with(Vec::new).push(set);
                    }
                } else if let Some(object) =
                    Object::new(serde_json::to_value(item)?, "the cluster".to_owned())
                    && file.get(&object.id).is_none_or(|written| written.api_version == object.api_version)
                {
                    objects.insert(object);
                }
            }
        }
        let cluster_of = |written: &Object| {
            let name = objects.get(&written.id).unwrap_or(written).json["spec"]["clusterName"].as_str()?;
            Some((written.id.namespace.clone(), name.to_owned()))
        };
        let clusters =
            (!all_namespaces).then(|| file.of_kind(Kind::MachineDeployment).filter_map(cluster_of).collect());
        Ok((Self { file, machine_sets, warnings, clusters }, objects))
    }

    /// Whether one would expect the input to have this group, which it doesn't.
    pub fn is_left_out(&self, deployment: &Deployment) -> bool {
        let cluster = (deployment.object.id.namespace.clone(), deployment.group.cluster.to_string());
        self.clusters
            .as_ref()
            .is_none_or(|clusters| clusters.contains(&cluster) && !deployment.group.is_topology_owned())
    }

    /// `cluster` after `kubectl apply`, which deletes nothing.
    pub fn applied_to(&self, cluster: &Objects) -> Objects {
        let mut after = cluster.clone();
        for written in self.file.iter() {
            let mut object = written.clone();
            if let Some(live) = cluster.get(&written.id) {
                object.json = apply(&live.json, &written.json);
            }
            after.insert(object);
        }
        after
    }
}

/// What to list, and whether there can be no verdict without it.
fn listings<'a>(file: &'a Objects, all_namespaces: bool, global: &'a str) -> BTreeMap<Listing<'a>, bool> {
    let (mut required, mut optional) = (BTreeSet::new(), BTreeSet::new());
    let (has_classes, has_templates) = (file.has(Kind::ClusterClass), file.has(Kind::Template));
    for object in file.iter() {
        let (api_version, namespace) = (object.api_version.as_str(), Some(object.id.namespace.as_str()));
        let own = Listing { api_version, kind: &object.id.kind, namespace };
        match object.kind {
            Kind::MachineDeployment => {
                required.insert(Listing { namespace: namespace.filter(|_| !all_namespaces), ..own });
                optional.insert(Listing { kind: "Cluster", ..own });
                let policies = Listing { api_version: POLICY_VERSION, kind: "NodeLabelPolicy", namespace };
                optional.extend([policies, Listing { namespace: Some(global), ..policies }]);
                if has_templates {
                    optional.insert(Listing { kind: "ClusterClass", ..own });
                }
                let spec = &object.json["spec"];
                if spec["rolloutAfter"].is_string() || spec["rollout"]["after"].is_string() {
                    optional.insert(Listing { kind: "MachineSet", ..own });
                }
            }
            Kind::Policy => drop(optional.insert(own)),
            Kind::Template if !has_classes => drop(optional.insert(own)),
            _ => drop(required.insert(own)),
        }
    }
    (optional.into_iter().map(|it| (it, false))).chain(required.into_iter().map(|it| (it, true))).collect()
}

impl Listing<'_> {
    async fn fetch(self, client: &Client) -> Result<Vec<DynamicObject>> {
        let kind: GroupVersionKind = self.api_version.parse::<GroupVersion>()?.with_kind(self.kind);
        // Cluster API's contract requires the regular plural of every provider's kinds.
        let resource = ApiResource::from_gvk(&kind);
        let api: Api<DynamicObject> = match self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        let (mut items, mut params) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = tokio::time::timeout(DEADLINE, api.list(&params))
                .await
                .context("no answer in a minute")??;
            items.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(items);
            }
        }
    }

    fn failure(self, error: &anyhow::Error) -> String {
        let Self { api_version, kind, namespace } = self;
        let cause = match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == 404 => {
                format!("it doesn't serve that kind as {api_version}. Is it the management cluster?")
            }
            Some(kube::Error::Api(status)) => status.message.clone(),
            Some(_) => {
                format!("{}. Check --kubeconfig and --context, or compare two files", error.root_cause())
            }
            None => error.to_string(),
        };
        format!("can't list {kind} in {} of the cluster: {cause}", namespace.unwrap_or("all namespaces"))
    }
}

fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

impl MachineSet {
    fn with_owner(set: &DynamicObject) -> Option<(Id, Self)> {
        let metadata = &set.metadata;
        let owner =
            metadata.owner_references.as_ref()?.iter().find(|owner| owner.controller == Some(true))?;
        let owner = Id {
            namespace: metadata.namespace.clone()?,
            name: owner.name.clone(),
            kind: owner.kind.clone(),
            group: owner.api_version.split_once('/')?.0.to_owned(),
        };
        let template = MachineTemplate::deserialize(&set.data["spec"]["template"]["spec"]).ok()?;
        Some((owner, Self { created: metadata.creation_timestamp.as_ref()?.0, template }))
    }
}
