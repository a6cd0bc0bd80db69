//! An edit in manifests, laid over the objects that the controller reads. It is what `preview` starts from.
//!
//! ```text
//! OLD, NEW + the cluster ─merge→ the cluster afterwards ─amendment→ the same edit of an Inventory
//! ```

mod amendment;
mod authors;
mod merge;
mod remarks;

use std::collections::BTreeSet;

use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::Inventory;
use jiff::Timestamp;

use self::amendment::Amendment;
pub use self::authors::note_authors;
use crate::{
    comparison::Comparison,
    error::Result,
    group::{Group, Sort},
    json,
    live::Live,
    object::{Id, Kind, Object, Objects},
    references::{CONTROL_PLANE, Link},
    sides::Sides,
    topology::{self, Workshop},
};

pub struct Edit<'a> {
    /// What `old` has and `new` lacks is deleted.
    pub files: Sides<&'a Objects>,
    /// The cluster's objects, in the API versions of the files.
    pub cluster: &'a Objects,
    /// The same objects, in the versions that their controllers have been reading.
    pub as_stored: &'a Objects,
    pub global_policy_namespace: &'a str,
    pub now: Timestamp,
}

/// What an edit names, whether or not it changes it.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub clusters: BTreeSet<(Namespace, Name)>,
    pub policies: BTreeSet<(Namespace, Name)>,
}

/// Something to say of one object.
#[derive(Debug)]
pub struct Remark {
    pub subject: String,
    pub message: String,
}

#[derive(Default)]
pub struct Overlay {
    amendments: Vec<Amendment>,
    pub reach: Reach,
    pub remarks: Vec<Remark>,
    /// What could not be worked out.
    pub gaps: Vec<Remark>,
}

impl Remark {
    fn new(subject: &impl ToString, message: impl Into<String>) -> Self {
        Self { subject: subject.to_string(), message: message.into() }
    }
}

impl Edit<'_> {
    pub fn overlay(&self) -> Result<Overlay> {
        let mut overlay = Overlay::default();
        let after = merge::edited(self.files, self.cluster, &mut overlay.remarks)?;
        let control_planes = self.control_planes()?;
        let named: BTreeSet<_> = self.files.into_iter().flat_map(Objects::iter).map(|it| &it.id).collect();
        for id in named {
            let objects = Sides { old: self.cluster.get(id), new: after.get(id) };
            let controlled = control_planes.iter().find(|(link, _)| link == id).map(|(_, cluster)| *cluster);
            overlay.amend(objects, controlled)?;
        }
        if self.files.into_iter().flat_map(Objects::iter).all(|it| !it.kind.always_counts())
            && overlay.amendments.is_empty()
        {
            let message =
                "no policy, group, Machine, Cluster or class is in it, and nothing else gives a Node keys.";
            overlay.remarks.push(Remark::new(&"The input", message));
        }
        let mut workshop = Workshop::new();
        for cluster in self.as_stored.of_kind(Kind::Cluster) {
            if let Some(edited) = after.get(&cluster.id) {
                let sides = Sides { old: (cluster, self.as_stored), new: (edited, &after) };
                overlay.reshape(
                    &cluster.id,
                    sides.try_map(|(it, all)| topology::shape(&mut workshop, it, all))?,
                );
            }
        }
        let live = Live::new(self.files.new.clone(), self.cluster, false, Vec::new());
        let comparison = Comparison {
            objects: Sides { old: self.as_stored, new: &after },
            live: Some(&live),
            global_policy_namespace: self.global_policy_namespace,
            now: self.now,
        };
        overlay.remarks.extend(remarks::of(&comparison.report()?));
        Ok(overlay)
    }

    /// Each with its Cluster's name. Only that reference tells a control plane of any provider.
    fn control_planes(&self) -> Result<Vec<(Id, &str)>> {
        let mut all = Vec::new();
        for cluster in self.cluster.of_kind(Kind::Cluster) {
            let link = Link::read(json::at(&cluster.json()?, CONTROL_PLANE), &cluster.id.namespace);
            all.extend(link.map(|link| (link.id, cluster.id.name.as_str())));
        }
        Ok(all)
    }
}

impl Overlay {
    /// Makes the edit in an inventory of the live fleet.
    pub fn apply(&self, inventory: &mut Inventory) {
        for amendment in &self.amendments {
            amendment.apply(inventory);
        }
    }

    /// `controlled` is the Cluster whose control plane it is.
    fn amend(&mut self, objects: Sides<Option<&Object>>, controlled: Option<&str>) -> Result<()> {
        let Some(object) = objects.latest() else { return Ok(()) };
        let id = &object.id;
        let cluster = match object.kind {
            Kind::Cluster => Some(id.name.as_str()),
            Kind::Policy | Kind::ClusterClass | Kind::Template => None,
            _ => controlled.or(objects.old.unwrap_or(object).cluster.as_deref()),
        };
        let sort = controlled.map(|_| Sort::of_control_plane(&id.kind)).or(Sort::of_worker(object.kind));
        let Some(kind) = amendment::kind_of(object, sort) else { return Ok(()) };
        let namespace = Namespace::from(id.namespace.as_str());
        self.reach.clusters.extend(cluster.map(|cluster| (namespace.clone(), cluster.into())));
        if object.kind == Kind::Policy {
            self.reach.policies.insert((namespace.clone(), id.name.as_str().into()));
        }
        let amendment = match (objects.both(), objects.new, object.kind, sort) {
            (_, None, ..) => Amendment::Delete(kind, namespace, id.name.as_str().into()),
            (_, Some(new), Kind::Policy, _) => Amendment::Policy(decode(new)?),
            (_, Some(new), Kind::HealthCheck, _) => Amendment::HealthCheck(decode(new)?),
            (None, ..) => {
                self.remarks.push(Remark::new(id, "not in the cluster, so there is no Node to change yet."));
                return Ok(());
            }
            (Some(both), _, _, Some(sort)) => {
                let read = |object| Ok(Group::read(object, sort, cluster.unwrap_or_default())?.view);
                Amendment::Group(kind, Box::new(both.try_map(read)?))
            }
            (Some(both), _, Kind::Cluster, None) => Amendment::Cluster(Box::new(both.try_map(decode)?)),
            (Some(both), ..) => Amendment::Machine(Box::new(both.try_map(decode)?)),
        };
        self.amendments.push(amendment);
        Ok(())
    }

    fn reshape(&mut self, cluster: &Id, shapes: Sides<Option<topology::Shape>>) {
        let Some(Sides { old, mut new }) = shapes.both() else { return };
        let key: (Namespace, Name) = (cluster.namespace.as_str().into(), cluster.name.as_str().into());
        let amendments = self.amendments.len();
        for (slot, old) in old.groups {
            let new = new.groups.remove(&slot);
            if new.as_ref() != Some(&old) {
                let groups = new.map(|new| Box::new(Sides { old, new }));
                self.amendments.push(Amendment::Topology { cluster: key.clone(), slot, groups });
            }
        }
        if self.amendments.len() == amendments {
            return;
        }
        if let Some(class) = new.missing_class.or(old.missing_class) {
            let message =
                format!("{class} is missing or can't be read, so the labels that it gives are left out.");
            self.gaps.push(Remark::new(cluster, message));
        }
        self.reach.clusters.insert(key);
    }
}

fn decode<T: serde::de::DeserializeOwned>(object: &Object) -> Result<T> {
    json::decode(&object.json()?).map_err(|cause| object.unreadable(cause))
}
