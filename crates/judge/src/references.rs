//! The references by which objects hang together, in either API version.

use serde_json::Value as Json;

use crate::{
    error::Result,
    json,
    object::{Id, Kind, Object, api_group},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub id: Id,
    /// `v1beta2` names none, but in a ClusterClass.
    pub api_version: Option<String>,
}

impl Link {
    /// `None` unless `json` is a reference to a custom resource, from an object in `namespace`.
    pub(crate) fn read(json: &Json, namespace: &str) -> Option<Self> {
        let api_version = json["apiVersion"].as_str();
        let group = json["apiGroup"].as_str().or(api_version.map(api_group))?;
        let kind = json["kind"].as_str()?;
        Kind::of(group, kind)?;
        let id = Id {
            // Core's webhooks let no reference leave its namespace.
            namespace: namespace.to_owned(),
            name: json["name"].as_str()?.to_owned(),
            kind: kind.to_owned(),
            group: group.to_owned(),
        };
        Some(Self { id, api_version: api_version.map(str::to_owned) })
    }
}

/// All that an object refers to, but a Cluster's class.
pub fn links(object: &Object) -> Result<Vec<Link>> {
    Ok(links_under(&object.json()?["spec"], &object.id.namespace))
}

/// What an object can't be judged without, even if that doesn't change: a Cluster's control plane and class, and
/// a class's templates.
pub fn needs(object: &Object) -> Result<Vec<Link>> {
    match object.kind {
        Kind::ClusterClass => links(object),
        Kind::Cluster => {
            let cluster = object.json()?;
            let control_plane = Link::read(json::at(&cluster, CONTROL_PLANE), &object.id.namespace);
            let ids = control_plane.map(|link| link.id).into_iter().chain(class_of(&cluster));
            Ok(ids.map(|id| Link { id, api_version: None }).collect())
        }
        _ => Ok(Vec::new()),
    }
}

pub(crate) const CONTROL_PLANE: &str = "spec.controlPlaneRef";
pub(crate) const INFRASTRUCTURE: &str = "spec.infrastructureRef";

/// Providers put references wherever they like, so this goes by their shape.
pub(crate) fn links_under(json: &Json, namespace: &str) -> Vec<Link> {
    if let Some(link) = Link::read(json, namespace) {
        return vec![link];
    }
    json::children(json).flat_map(|child| links_under(child, namespace)).collect()
}

/// Writes the reference at `path` as text, with no more than counts: its group, kind and name.
pub(crate) fn flatten(json: &mut Json, path: &str) {
    if let Some(Link { id, .. }) = Link::read(json::at(json, path), "") {
        json::put(json, path, format!("{}.{}/{}", id.kind, id.group, id.name));
    }
}

/// The ClusterClass of a Cluster that has a topology.
pub(crate) fn class_of(cluster: &Json) -> Option<Id> {
    let topology = json::at(cluster, "spec.topology");
    let either = |v1beta2, v1beta1| topology["classRef"][v1beta2].as_str().or(topology[v1beta1].as_str());
    let namespace = either("namespace", "classNamespace").filter(|it| !it.is_empty());
    let namespace = namespace.or(cluster["metadata"]["namespace"].as_str())?;
    (!json::is_empty(topology))
        .then(|| Id::core("ClusterClass", namespace, either("name", "class").unwrap_or_default()))
}
