//! A Node with the field managers of its labels, annotations and taints.
//!
//! Only `import` reads this. The controller keeps every Node in memory, and has no use for it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;
use smol_str::SmolStr;

use super::managers::MetadataFields;
use crate::wire::or_default;

/// The name of a field manager. A client chooses it, so it can be any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Manager(SmolStr);

impl Manager {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Manager {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a Node's `managedFields` say. It deserializes from the whole Node, and is empty if they were wiped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct Provenance {
    holdings: Vec<Holding>,
}

/// What one manager holds.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Holding {
    manager: Manager,
    labels: BTreeSet<SmolStr>,
    annotations: BTreeSet<SmolStr>,
    taints: bool,
}

impl Provenance {
    pub fn of_label(&self, key: &str) -> Vec<&Manager> {
        self.managers(|holding| holding.labels.contains(key))
    }

    pub fn of_annotation(&self, key: &str) -> Vec<&Manager> {
        self.managers(|holding| holding.annotations.contains(key))
    }

    /// `spec.taints` is one atomic list. It is held by whoever last changed any taint in it.
    pub fn of_taints(&self) -> Vec<&Manager> {
        self.managers(|holding| holding.taints)
    }

    fn managers(&self, holds: impl Fn(&Holding) -> bool) -> Vec<&Manager> {
        self.holdings.iter().filter(|holding| holds(holding)).map(|holding| &holding.manager).collect()
    }

    /// Every piece of text in it, for a reader with a memory budget.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.holdings.iter().flat_map(|holding| {
            let keys = holding.labels.iter().chain(&holding.annotations);
            keys.map(SmolStr::as_str).chain([holding.manager.as_str()])
        })
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "managedFields", default, deserialize_with = "or_default")]
    entries: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    manager: Manager,
    fields_v1: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:metadata")]
    metadata: MetadataFields,
    #[serde(rename = "f:spec")]
    spec: SpecFields,
}

#[derive(Default, Deserialize)]
struct SpecFields {
    #[serde(rename = "f:taints")]
    taints: Option<IgnoredAny>,
}

fn keys(fields: &[SmolStr]) -> BTreeSet<SmolStr> {
    fields.iter().filter_map(|field| field.strip_prefix("f:")).map(SmolStr::from).collect()
}

impl From<Wire> for Provenance {
    fn from(wire: Wire) -> Self {
        let holding = |Entry { manager, fields_v1: fields }| Holding {
            manager,
            labels: keys(&fields.metadata.labels),
            annotations: keys(&fields.metadata.annotations),
            taints: fields.spec.taints.is_some(),
        };
        Self { holdings: wire.metadata.entries.into_iter().map(holding).collect() }
    }
}
