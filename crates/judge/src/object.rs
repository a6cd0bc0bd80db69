//! The objects of one side, by identity.

use std::{collections::BTreeMap, fmt, rc::Rc};

use capi_label_sync_api::names::{self, CORE_API_GROUP};
use serde_json::Value as Json;

use crate::{
    error::{Error, Result},
    json,
    schema::nearest,
    sides::Sides,
};

pub const POLICY_GROUP: &str = "addons.cluster.x-k8s.io";
pub const POLICY_VERSION: &str = "addons.cluster.x-k8s.io/v1alpha1";

/// The kinds that are told by their whole names, with their API groups.
const NAMED_KINDS: [(&str, &str, Kind); 10] = [
    (CORE_API_GROUP, "Cluster", Kind::Cluster),
    (CORE_API_GROUP, "ClusterClass", Kind::ClusterClass),
    (CORE_API_GROUP, "MachineDeployment", Kind::MachineDeployment),
    (CORE_API_GROUP, "MachineSet", Kind::MachineSet),
    (CORE_API_GROUP, "MachinePool", Kind::MachinePool),
    (CORE_API_GROUP, "Machine", Kind::Machine),
    (CORE_API_GROUP, "MachineHealthCheck", Kind::HealthCheck),
    ("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", Kind::ControlPlane),
    (POLICY_GROUP, "NodeLabelPolicy", Kind::Policy),
    (POLICY_GROUP, "NodeLabelBudget", Kind::Budget),
];

/// What an object's kind alone says of the part that it plays. A reference can give it another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Cluster,
    ClusterClass,
    MachineDeployment,
    MachineSet,
    MachinePool,
    Machine,
    HealthCheck,
    Policy,
    Budget,
    ControlPlane,
    Template,
    /// Any other kind in one of Cluster API's groups.
    Provided,
    /// Any other custom resource. It counts only if something refers to it.
    Foreign,
}

impl Kind {
    /// `None` for the kinds that are built into Kubernetes, which Cluster API makes no Machine from.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let group = api_group(api_version);
        if let Some((.., named)) = NAMED_KINDS.into_iter().find(|it| (it.0, it.1) == (group, kind)) {
            return Some(named);
        }
        let is_providers = group.strip_suffix(CORE_API_GROUP).is_some_and(|rest| rest.ends_with('.'));
        Some(match group {
            CORE_API_GROUP => Self::Provided,
            _ if is_providers && kind.ends_with("Template") => Self::Template,
            _ if is_providers && kind.ends_with("ControlPlane") => Self::ControlPlane,
            _ if is_providers => Self::Provided,
            _ if group.contains('.') && !group.ends_with(".k8s.io") => Self::Foreign,
            _ => return None,
        })
    }

    /// The kind that this one is a misspelling of. Taken for another object, it would look like a removal.
    pub fn meant_by(api_version: &str, kind: &str) -> Option<&'static str> {
        let in_group = NAMED_KINDS.into_iter().filter(|(group, ..)| *group == api_group(api_version));
        let names = in_group.map(|(_, name, _)| name);
        if names.clone().any(|name| name == kind) { None } else { nearest(kind, names) }
    }

    /// Whether it is one of the kinds that users write for capi-label-sync.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Policy | Self::Budget)
    }

    /// Whether it bears on some verdict even if nothing refers to it.
    pub fn always_counts(self) -> bool {
        !matches!(self, Self::Provided | Self::Foreign)
    }
}

pub(crate) fn api_group(api_version: &str) -> &str {
    api_version.split('/').next().unwrap_or_default()
}

/// What makes two objects the same one, whatever their API versions.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    /// Empty if the manifest names none, until [`Objects::new`] gives it one.
    pub namespace: String,
    pub name: String,
    pub kind: String,
    pub group: String,
}

impl Id {
    pub(crate) fn core(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            kind: kind.into(),
            group: CORE_API_GROUP.into(),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// An object is kept as JSON text and parsed when it is wanted, since parsed it takes ten times the memory.
#[derive(Debug, Clone)]
pub struct Object {
    pub id: Id,
    pub kind: Kind,
    pub api_version: String,
    /// Its file and line, or the cluster.
    pub origin: String,
    /// It is there for the others' sake, and is listed only if the edit reaches it.
    pub is_context: bool,
    /// The name of the Cluster that it says it belongs to.
    pub(crate) cluster: Option<String>,
    /// The name of the object that controls it.
    pub(crate) owner: Option<String>,
    /// A flaw is an error only once the object turns out to matter.
    text: Result<Rc<str>, Rc<Error>>,
}

impl Object {
    /// `None` for a built-in kind, or with no name.
    pub fn new(mut json: Json, origin: String) -> Option<Self> {
        json::take(&mut json, "status");
        json::take(&mut json, "metadata.managedFields");
        let namespace = json::take(&mut json, "metadata.namespace");
        let metadata = &json["metadata"];
        let api_version = json["apiVersion"].as_str()?;
        let id = Id {
            namespace: namespace.as_str().unwrap_or_default().to_owned(),
            name: metadata["name"].as_str()?.to_owned(),
            kind: json["kind"].as_str()?.to_owned(),
            group: api_group(api_version).to_owned(),
        };
        let kind = Kind::of(api_version, &id.kind)?;
        let labelled = metadata["labels"][names::CLUSTER_NAME.as_str()].as_str();
        // A managed control plane's `spec.clusterName` is its name in the cloud.
        let named = json["spec"]["clusterName"].as_str().filter(|_| id.group == CORE_API_GROUP);
        let owner = json::items(&metadata["ownerReferences"]).find(|owner| owner["controller"] == true);
        Some(Self {
            kind,
            api_version: api_version.to_owned(),
            origin,
            is_context: false,
            cluster: named.or(labelled).map(str::to_owned),
            owner: owner.and_then(|owner| owner["name"].as_str()).map(str::to_owned),
            text: Ok(json.to_string().into()),
            id,
        })
    }

    #[must_use]
    pub fn flawed(self, flaw: Error) -> Self {
        Self { text: Err(Rc::new(flaw)), ..self }
    }

    /// Where it is and what it is, to start a message with.
    pub fn place(&self) -> String {
        format!("{}: {}", self.origin, self.id)
    }

    /// Roughly how many bytes it keeps, beyond what every object does.
    pub fn weight(&self) -> usize {
        let Id { namespace, name, kind, group } = &self.id;
        let names = [namespace, name, kind, group, &self.api_version, &self.origin].map(String::len);
        let relatives = [&self.cluster, &self.owner].into_iter().flatten().map(String::len);
        let text = self.text.as_ref().map_or_else(|flaw| flaw.to_string().len(), |text| text.len());
        names.into_iter().chain(relatives).sum::<usize>() + text
    }

    pub fn flaw(&self) -> Option<&Error> {
        self.text.as_ref().err().map(AsRef::as_ref)
    }

    /// With every `null` that was written, which is how `kubectl apply` is told to remove a field.
    pub(crate) fn written(&self) -> Result<Json> {
        let text = self.text.as_ref().map_err(|flaw| Error::clone(flaw))?;
        let mut json = serde_json::from_str(text).map_err(|cause| self.unreadable(cause))?;
        json::put(&mut json, "metadata.namespace", self.id.namespace.as_str());
        Ok(json)
    }

    pub fn json(&self) -> Result<Json> {
        let mut json = self.written()?;
        json::tidy(&mut json);
        Ok(json)
    }

    /// Whether two are written alike. That needs no parsing.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        matches!((&self.text, &other.text), (Ok(own), Ok(others)) if own == others)
    }

    pub(crate) fn unreadable(&self, cause: impl fmt::Display) -> Error {
        Error::unreadable(self.place(), cause)
    }
}

impl Sides<Option<&Object>> {
    pub(crate) fn is_context(self) -> bool {
        self.into_iter().flatten().all(|object| object.is_context)
    }

    /// Whether both sides have it written alike, or neither has it.
    pub(crate) fn is_untouched(self) -> bool {
        self.both().map_or(self.latest().is_none(), |both| both.old.is_same(both.new))
    }

    /// Whether both have one spec in one API version, or neither side has it. One with a flaw is taken to differ.
    pub(crate) fn has_same_spec(self) -> bool {
        let spec =
            |object: &Object| object.json().map(|mut json| (object.api_version.clone(), json["spec"].take()));
        self.is_untouched()
            || self.both().is_some_and(|both| both.try_map(spec).is_ok_and(|specs| !specs.differ()))
    }
}

/// One side of a comparison.
#[derive(Debug, Clone, Default)]
pub struct Objects(BTreeMap<Rc<Id>, Rc<Object>>);

impl Objects {
    /// Puts objects with no namespace in `namespace`. An object may be given twice only if both agree.
    pub fn new(objects: Vec<Object>, namespace: &str) -> Self {
        let mut all = Self::default();
        for mut object in objects {
            if object.id.namespace.is_empty() {
                namespace.clone_into(&mut object.id.namespace);
            }
            match all.get(&object.id) {
                None => all.insert(object),
                Some(first) if first.text.is_err() || first.is_same(&object) => {}
                Some(_) if object.text.is_err() => all.insert(object),
                Some(first) => {
                    let twice = Error::Twice { place: object.place(), other: first.origin.clone() };
                    all.insert(object.flawed(twice));
                }
            }
        }
        all
    }

    pub fn insert(&mut self, object: Object) {
        self.0.insert(Rc::new(object.id.clone()), Rc::new(object));
    }

    pub(crate) fn remove(&mut self, id: &Id) {
        self.0.remove(id);
    }

    /// Adds those of `shared` that this side lacks.
    pub fn fill_from(&mut self, shared: &Self) {
        for (id, object) in &shared.0 {
            self.0.entry(id.clone()).or_insert_with(|| object.clone());
        }
    }

    /// Gives both sides what they lack of `shared`. A Cluster, group or policy that one side has just as it is shared
    /// is still added or removed: `shared` may be a directory that has the edit in it.
    pub fn share(sides: Sides<&mut Self>, shared: &Self) {
        let Sides { old, new } = sides;
        for (id, object) in &shared.0 {
            let is_only_referred_to =
                matches!(object.kind, Kind::ClusterClass | Kind::Template | Kind::Provided | Kind::Foreign);
            let is_written =
                [&old, &new].iter().any(|side| side.get(id).is_some_and(|own| own.is_same(object)));
            if is_only_referred_to || !is_written {
                for side in [&mut *old, &mut *new] {
                    side.0.entry(id.clone()).or_insert_with(|| object.clone());
                }
            }
        }
    }

    pub fn get(&self, id: &Id) -> Option<&Object> {
        self.0.get(id).map(AsRef::as_ref)
    }

    /// By namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.values().map(AsRef::as_ref)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.iter().filter(move |object| object.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }
}
