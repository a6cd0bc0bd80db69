//! A Cluster with a topology on one side, with its class and the variables that core would store.

use std::rc::Rc;

use serde_json::Value as Json;

use super::{
    builtins,
    class::{Class, Patch},
    spec::Topology,
    variables::{Variables, fill_defaults},
};
use crate::{
    error::{Error, Result},
    object::{Id, Object, Objects},
    references::class_of,
    schema::{self, Patterns},
    sides::Sides,
};

/// For the defaults of one Cluster's variables.
const MAX_DEFAULTS: usize = 32 << 20;

pub struct Side<'a> {
    pub cluster: &'a Object,
    pub objects: &'a Objects,
    pub topology: Topology,
    pub class_id: Id,
    /// `None` unless both sides have theirs.
    pub class: Option<Rc<Class>>,
    /// For a class that is missing, the namespace of one with its name.
    pub namesake_in: Option<&'a str>,
    /// `builtin.cluster`.
    pub builtin: Json,
}

impl<'a> Side<'a> {
    pub fn read(cluster: &'a Object, json: &Json, objects: &'a Objects) -> Result<Self> {
        let topology = Topology::read(json).map_err(|cause| cluster.unreadable(cause))?;
        let class_id = class_of(json).unwrap_or_default();
        let builtin = builtins::of_cluster(json, &cluster.id, &class_id, &topology.version);
        Ok(Self { cluster, objects, topology, class_id, class: None, namesake_in: None, builtin })
    }

    /// What core's webhook does before it stores the Cluster.
    pub fn fill_defaults(&mut self) -> Result<()> {
        let Some(class) = &self.class else { return Ok(()) };
        let mut room = MAX_DEFAULTS;
        self.topology.variables =
            with_defaults(class, &self.topology.variables, &mut room).ok_or_else(|| self.too_large())?;
        let mut overrides = self.topology.members.values_mut().map(|member| &mut member.overrides);
        overrides
            .try_for_each(|overrides| fill_given(class, overrides, &mut room))
            .ok_or_else(|| self.too_large())
    }

    fn too_large(&self) -> Error {
        self.cluster.unreadable(format!("its variables' defaults come to over {} MiB", MAX_DEFAULTS >> 20))
    }

    fn defines(&self, variable: &str) -> bool {
        self.class.as_ref().is_some_and(|class| class.variables.contains_key(variable))
    }

    /// Whether applying this side replaces the list of variables that is stored.
    pub fn is_written_again(&self, old: &Self) -> bool {
        !self.is_shared_with(old) && (self.topology.lists_variables || old.topology.lists_variables)
    }

    fn is_shared_with(&self, old: &Self) -> bool {
        self.cluster.is_context && self.cluster.is_same(old.cluster)
    }

    /// Why core would turn this Cluster down, though it took the `old` one.
    pub fn rejection(&self, old: Option<&Self>) -> Option<String> {
        let class = self.class.as_ref()?;
        let none = Variables::new();
        let stored = old.map_or(&none, |old| &old.topology.variables);
        let is_missing = |side: &Self, name: &str| {
            let definition = side.class.as_ref().and_then(|class| class.variables.get(name));
            definition.is_some_and(|it| it.required) && !side.topology.variables.contains_key(name)
        };
        let mut names = class.variables.keys();
        if let Some(name) =
            names.find(|name| is_missing(self, name) && !old.is_some_and(|old| is_missing(old, name)))
        {
            return Some(format!("the variable {name} is required: give it a value"));
        }
        let overrides = self.topology.members.iter().map(|(slot, member)| {
            let before = old.and_then(|old| old.topology.members.get(slot));
            Sides { old: before.map_or(&none, |before| &before.overrides), new: &member.overrides }
        });
        let lists = [Sides { old: stored, new: &self.topology.variables }].into_iter().chain(overrides);
        let was_defined = |name: &str| {
            old.and_then(|old| old.class.as_ref()).is_none_or(|it| it.variables.contains_key(name))
        };
        let mut values = lists
            .flat_map(|list| list.new.iter().map(move |(name, value)| (name, value, list.old.get(name))));
        values.find_map(|(name, value, before)| match class.variables.get(name) {
            Some(_) if before == Some(value) => None,
            Some(definition) => {
                let fault = schema::check(definition.schema(), value, Patterns::Skip).err()?;
                Some(format!("the variable {}", fault.under(schema::Step::Key(name.clone()))))
            }
            None if class.patches.iter().any(Patch::defines_variables) => None,
            None if before == Some(value) && !was_defined(name) => None,
            None => {
                let way_out = schema::way_out(name, class.variables.keys().map(String::as_str));
                Some(format!("{} has no variable {name}: {way_out}", self.class_id))
            }
        })
    }
}

fn with_defaults(class: &Class, given: &Variables, room: &mut usize) -> Option<Variables> {
    let mut variables = given.clone();
    for name in
        class.variables.iter().filter(|(_, it)| !it.schema()["default"].is_null()).map(|(name, _)| name)
    {
        variables.entry(name.clone()).or_default();
    }
    fill_given(class, &mut variables, room).map(|()| variables)
}

fn fill_given(class: &Class, variables: &mut Variables, room: &mut usize) -> Option<()> {
    variables.iter_mut().try_for_each(|(name, value)| match class.variables.get(name) {
        Some(definition) => fill_defaults(definition.schema(), Rc::make_mut(value), room),
        None => Some(()),
    })
}

impl Sides<Side<'_>> {
    /// Fills in both sides' defaults. Core stores them in the Cluster, so a class's new default reaches it only
    /// when its variables are written again. Returns the variables for which that makes a difference.
    pub fn fill_defaults(&mut self) -> Result<Vec<String>> {
        let Self { old, new } = self;
        let mut room = MAX_DEFAULTS;
        let afresh =
            new.class.as_ref().and_then(|class| with_defaults(class, &old.topology.variables, &mut room));
        old.fill_defaults()?;
        let stored = &old.topology.variables;
        let kept = new.class.as_ref().and_then(|class| with_defaults(class, stored, &mut room));
        let shifted = afresh.zip(kept).map(|(afresh, kept)| {
            let is_shifted = |name: &&String| kept.get(*name) != afresh.get(*name) && new.defines(name);
            kept.keys().filter(is_shifted).cloned().collect()
        });

        if !new.is_written_again(old) {
            new.topology.variables.clone_from(stored);
        }
        if new.is_shared_with(old) {
            for (member, before) in new.topology.members.values_mut().zip(old.topology.members.values()) {
                member.overrides.clone_from(&before.overrides);
            }
        }
        new.fill_defaults()?;
        // Each group compares them, which is then a matter of addresses.
        for (name, value) in &mut new.topology.variables {
            if let Some(same) = stored.get(name).filter(|it| *it == value) {
                *value = same.clone();
            }
        }
        Ok(shifted.unwrap_or_default())
    }
}
