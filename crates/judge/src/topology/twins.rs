//! The objects that core has already made for a topology, where the old side has them.

use std::collections::BTreeMap;

use capi_label_sync_api::{Labels, names};
use serde_json::Value as Json;

use super::shape::Slot;
use crate::{
    error::Result,
    json,
    object::{Id, Kind, Object},
    references::{CONTROL_PLANE, Link},
    run::Run,
};

pub struct Twin<'a> {
    pub object: &'a Object,
    /// Some may have been put there by hand, which core lets be and a policy may select.
    pub labels: Labels,
    /// A worker's.
    pub version: Option<String>,
}

pub fn find<'a>(run: &Run<'a>, id: &Id, cluster: &Json) -> Result<BTreeMap<Slot, &'a Object>> {
    let mut twins = BTreeMap::new();
    let control_plane = Link::read(json::at(cluster, CONTROL_PLANE), &id.namespace);
    twins.extend(
        control_plane.and_then(|link| run.objects.old.get(&link.id)).map(|it| (Slot::ControlPlane, it)),
    );
    for member in run.family.members(id) {
        let (slot, label): (fn(_) -> _, _) = match member.kind {
            Kind::MachineDeployment => (Slot::Deployment, &names::TOPOLOGY_DEPLOYMENT_NAME),
            Kind::MachinePool => (Slot::Pool, &names::TOPOLOGY_POOL_NAME),
            _ => continue,
        };
        if let Some(name) = member.json()?["metadata"]["labels"][label.as_str()].as_str() {
            twins.insert(slot(name.to_owned()), member);
        }
    }
    Ok(twins)
}

impl<'a> Twin<'a> {
    pub fn read(object: &'a Object) -> Result<Self> {
        let json = object.json()?;
        Ok(Self {
            object,
            labels: json::decode(&json["metadata"]["labels"]).unwrap_or_default(),
            version: json::at(&json, "spec.template.spec.version").as_str().map(str::to_owned),
        })
    }
}
