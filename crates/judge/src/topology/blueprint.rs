//! All that goes into one slot of a topology on one side.

use std::rc::Rc;

use capi_label_sync_api::names;
use serde_json::Value as Json;

use super::{
    builtins::{self, Own},
    class::{Part, Role},
    shape::{Metadata, Slot},
    side::Side,
    spec::{DEFER, HOLD, Member},
    variables::Variables,
};
use crate::{fields::changed_keys, json, object::Object, references::Link, schema::way_out, sides::Sides};

pub struct Blueprint<'a> {
    pub side: &'a Side<'a>,
    pub slot: &'a Slot,
    pub member: &'a Member,
    /// `None` without the class, or if that lacks the worker's class.
    pub role: Option<&'a Role>,
    /// Of the group, and of its Machines.
    pub metadata: Metadata,
    /// The Cluster's, each replaced whole by the slot's own.
    variables: Variables,
    /// `builtin`, less `cluster`.
    pub builtin: Json,
}

impl<'a> Blueprint<'a> {
    pub fn new(side: &'a Side<'a>, slot: &'a Slot) -> Option<Self> {
        let member = side.topology.members.get(slot)?;
        let role = side.class.as_ref().and_then(|class| class.roles.get(&slot.named(&member.class)));
        let cluster = &side.cluster.id.name;

        let mut metadata = role.map(|role| role.metadata.clone()).unwrap_or_default();
        metadata.overlay(&member.metadata);
        metadata.annotations.retain(|key, _| key != DEFER && key != HOLD);
        builtins::mark_as_owned(&mut metadata, cluster);
        metadata.labels.extend(match slot {
            Slot::Deployment(name) => Some((names::TOPOLOGY_DEPLOYMENT_NAME.to_string(), name.clone())),
            Slot::Pool(name) => Some((names::TOPOLOGY_POOL_NAME.to_string(), name.clone())),
            Slot::Infrastructure | Slot::ControlPlane => None,
        });

        let mut variables = side.topology.variables.clone();
        variables.extend(member.overrides.clone());
        let own = Own {
            cluster,
            version: &side.topology.version,
            class: &member.class,
            metadata: &metadata,
            replicas: &member.settings.0["replicas"],
        };
        let builtin = builtins::of_slot(slot, &own);
        Some(Self { side, slot, member, role, metadata, variables, builtin })
    }

    /// Each template that the class names, and the object if this side has it.
    pub fn templates(&self) -> impl Iterator<Item = (Part, &'a Link, Option<&'a Object>)> + use<'a> {
        let objects = self.side.objects;
        let links = self.role.into_iter().flat_map(|role| &role.templates);
        links.map(move |(part, link)| (*part, link, objects.get(&link.id)))
    }

    /// The topology's value, or else the class's.
    pub fn setting(&self, path: &str) -> &'a Json {
        match json::at(&self.member.settings.0, path) {
            Json::Null => self.role.map_or(&Json::Null, |role| json::at(&role.settings.0, path)),
            own => own,
        }
    }

    /// What a patch can read.
    pub fn data(&self) -> Variables {
        let mut data = self.variables.clone();
        let mut builtin = self.builtin.clone();
        json::put(&mut builtin, "cluster", self.side.builtin.clone());
        data.insert("builtin".to_owned(), Rc::new(builtin));
        data
    }

    /// What it can't be rendered without, and the way out.
    pub fn lacks(&self) -> Option<String> {
        let class = &self.side.class_id;
        if let Some(namespace) = self.side.namesake_in {
            return Some(format!(
                "{class} is not at hand, but one of that name is in {namespace}. If that names no namespace, pass -n {}",
                class.namespace
            ));
        }
        let Some(known) = &self.side.class else {
            return Some(format!("{class} is not at hand on both sides. Add it with --with"));
        };
        if self.role.is_none() {
            let names = known.roles.keys().filter_map(|role| match role {
                Slot::Deployment(name) | Slot::Pool(name) => Some(name.as_str()),
                Slot::Infrastructure | Slot::ControlPlane => None,
            });
            let name = &self.member.class;
            return Some(format!("{class} has no worker class {name:?}: {}", way_out(name, names)));
        }
        self.templates().find_map(|(_, link, object)| match object {
            None => Some(format!("{} of {class} is not at hand. Add it with --with", link.id)),
            // Core would have the API server convert it, which only its provider's webhook can do.
            Some(object) if Some(&object.api_version) != link.api_version.as_ref() => {
                Some(format!("{} is not in the API version that {class} names. Write it in that", link.id))
            }
            Some(_) => None,
        })
    }

    pub fn external_patches(&self) -> Vec<&'a str> {
        let patches = self.side.class.iter().flat_map(|class| &class.patches);
        patches.filter(|patch| patch.is_external()).map(|patch| patch.name.as_str()).collect()
    }
}

impl Sides<&Blueprint<'_>> {
    /// What patches are made to act on and has changed, by name. Metadata, replicas and the version are not that.
    pub fn changed_inputs(self) -> Vec<String> {
        let mut changed = Vec::new();
        let sides = self.map(|it| it.side);
        let class_objects = sides.map(|side| side.objects.get(&side.class_id));
        let patches_differ = match sides.map(|side| side.class.as_ref()).both() {
            Some(classes) => !Rc::ptr_eq(classes.old, classes.new) && classes.map(|it| &it.patches).differ(),
            None => !class_objects.is_untouched(),
        };
        if patches_differ || sides.map(|side| &side.class_id).differ() {
            changed.push("the ClusterClass".to_owned());
        }
        if self.map(|it| &it.member.class).differ() {
            changed
                .push(format!("a worker's class ({} to {})", self.old.member.class, self.new.member.class));
        }
        let templates = self.map(|it| it.templates().collect::<Vec<_>>());
        let is_kept = |(part, link, object): &(Part, &Link, Option<&Object>), others: &[_]| {
            others.iter().any(|(other_part, other_link, other)| {
                (part, link) == (other_part, other_link)
                    && Sides { old: *other, new: *object }.has_same_spec()
            })
        };
        let new_ones = templates.new.iter().filter(|it| !is_kept(it, &templates.old));
        let gone = templates.old.iter().filter(|(part, ..)| templates.new.iter().all(|(it, ..)| it != part));
        changed.extend(new_ones.chain(gone).map(|(_, link, _)| link.id.to_string()));
        if sides.map(|side| &side.builtin["network"]).differ() {
            changed.push("spec.clusterNetwork".to_owned());
        }
        changed.extend(
            changed_keys(self.map(|it| &it.variables)).map(|(name, _)| format!("the variable {name}")),
        );
        changed
    }

    /// Whether a patch can read anything else of the group or its Cluster than before.
    pub fn builtins_differ(self) -> bool {
        self.map(|it| (&it.builtin, &it.side.builtin)).differ()
    }
}
