//! What the old side has of each Cluster, and so what a cluster tells of a group's Machines.

use std::collections::BTreeMap;

use capi_label_sync_api::names;
use capi_label_sync_template::MachineTemplate;
use jiff::Timestamp;
use serde_json::Value as Json;

use crate::{
    error::Result,
    json,
    object::{Id, Kind, Object, Objects},
    rules::History,
};

pub struct Family<'a> {
    /// By namespace and the Cluster's name.
    members: BTreeMap<(&'a str, &'a str), Vec<&'a Object>>,
    /// By namespace and their MachineDeployment's name.
    sets: BTreeMap<(&'a str, &'a str), Vec<&'a Object>>,
}

impl<'a> Family<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        let mut family = Self { members: BTreeMap::new(), sets: BTreeMap::new() };
        for object in objects.iter() {
            let (index, name) = match &object.owner {
                Some(owner) if object.kind == Kind::MachineSet => (&mut family.sets, Some(owner)),
                _ => (&mut family.members, object.cluster.as_ref()),
            };
            if let Some(name) = name {
                index.entry((&object.id.namespace, name)).or_default().push(object);
            }
        }
        family
    }

    pub fn members(&self, cluster: &Id) -> Vec<&'a Object> {
        self.members.get(&(&*cluster.namespace, &*cluster.name)).cloned().unwrap_or_default()
    }

    /// Core rolls a MachineDeployment for `rollout.after` only if no MachineSet with its template was made since.
    pub fn of_deployment(&self, id: &Id, template: &MachineTemplate, now: Timestamp) -> Result<History> {
        let mut history = History::unknown(now);
        for set in self.sets.get(&(&*id.namespace, &*id.name)).into_iter().flatten() {
            let set = set.json()?;
            if json::decode(json::at(&set, "spec.template.spec")).as_ref() == Ok(template) {
                history.rolled = history.rolled.max(created(&set));
            }
        }
        Ok(history)
    }

    /// Each Machine of a KubeadmControlPlane has a KubeadmConfig, which says whether it joined.
    pub fn of_control_plane(&self, cluster: &Id, now: Timestamp) -> Result<History> {
        let mut joined = Vec::new();
        let mut times = Vec::new();
        for config in self.members(cluster).into_iter().filter(|it| it.id.kind == "KubeadmConfig") {
            let config = config.json()?;
            if config["metadata"]["labels"][names::CONTROL_PLANE.as_str()].is_string() {
                joined.push(json::at(&config, "spec.joinConfiguration.controlPlane").is_object());
                times.push(created(&config));
            }
        }
        let has = |sort: bool| (!joined.is_empty()).then(|| joined.contains(&sort));
        Ok(History {
            now,
            rolled: times.into_iter().min().flatten(),
            has_first: has(false),
            has_joined: has(true),
        })
    }
}

fn created(object: &Json) -> Option<Timestamp> {
    object["metadata"]["creationTimestamp"].as_str()?.parse().ok()
}
