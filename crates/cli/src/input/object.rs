//! Objects of the kinds that matter here, by identity.

use std::{collections::BTreeMap, fmt};

use anyhow::{Result, bail};
use capi_label_sync_api::names::CORE_API_GROUP;
use serde_json::Value as Json;

/// The part that a kind plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    MachineDeployment,
    MachinePool,
    Cluster,
    ClusterClass,
    /// Of any provider.
    ControlPlane,
    /// A bootstrap, infrastructure or control plane template of any provider.
    Template,
    Policy,
}

impl Kind {
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Some(match (group(api_version), kind) {
            (CORE_API_GROUP, "MachineDeployment") => Self::MachineDeployment,
            (CORE_API_GROUP, "MachinePool") => Self::MachinePool,
            (CORE_API_GROUP, "Cluster") => Self::Cluster,
            (CORE_API_GROUP, "ClusterClass") => Self::ClusterClass,
            ("addons.cluster.x-k8s.io", "NodeLabelPolicy") => Self::Policy,
            (group, kind) if group.ends_with(CORE_API_GROUP) && kind.ends_with("Template") => Self::Template,
            ("controlplane.cluster.x-k8s.io", _) => Self::ControlPlane,
            _ => return None,
        })
    }
}

fn group(api_version: &str) -> &str {
    api_version.split('/').next().unwrap_or_default()
}

/// What makes two objects the same one, whatever their API versions.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    /// Empty if the manifest names none, until [`Objects::new`] gives it one.
    pub namespace: String,
    pub name: String,
    pub kind: String,
    pub group: String,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// An object stays JSON, since `kubectl apply` merges it as JSON and providers' kinds have no fixed shape.
#[derive(Debug, Clone)]
pub struct Object {
    pub id: Id,
    pub kind: Kind,
    pub api_version: String,
    /// Its file and line, or the cluster.
    pub origin: String,
    pub json: Json,
}

impl Object {
    /// Where it is and what it is, to start a message with.
    pub fn place(&self) -> String {
        format!("{}: {}", self.origin, self.id)
    }

    /// `None` for another kind, or with no name.
    pub fn new(mut json: Json, origin: String) -> Option<Self> {
        json.as_object_mut()?.remove("status");
        json.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
        let (api_version, kind) = (json["apiVersion"].as_str()?, json["kind"].as_str()?);
        let id = Id {
            namespace: json["metadata"]["namespace"].as_str().unwrap_or_default().to_owned(),
            name: json["metadata"]["name"].as_str()?.to_owned(),
            kind: kind.to_owned(),
            group: group(api_version).to_owned(),
        };
        Some(Self {
            id,
            kind: Kind::of(api_version, kind)?,
            api_version: api_version.to_owned(),
            origin,
            json,
        })
    }
}

/// One side of a comparison.
#[derive(Debug, Clone, Default)]
pub struct Objects(BTreeMap<Id, Object>);

impl Objects {
    /// Puts objects with no namespace in `namespace`. An object may be given twice only if both agree.
    pub fn new(objects: Vec<Object>, namespace: &str) -> Result<Self> {
        let mut all = Self::default();
        for mut object in objects {
            if object.id.namespace.is_empty() {
                namespace.clone_into(&mut object.id.namespace);
                object.json["metadata"]["namespace"] = namespace.into();
            }
            if let Some(first) = all.get(&object.id).filter(|first| first.json != object.json) {
                bail!(
                    "{} is also at {}, and they differ: keep one, or build the overlay first",
                    object.place(),
                    first.origin
                );
            }
            all.insert(object);
        }
        Ok(all)
    }

    pub fn insert(&mut self, object: Object) {
        self.0.insert(object.id.clone(), object);
    }

    pub fn get(&self, id: &Id) -> Option<&Object> {
        self.0.get(id)
    }

    /// By namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.values()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.iter().filter(move |object| object.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }
}
