//! Object metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

use super::managers::Managers;
use crate::wire::{api_group, if_readable, or_default};
use crate::{LabelKey, Labels, Name, Namespace, ResourceVersion, Uid, names};

/// Annotation keys follow looser rules than label keys, so they stay text.
pub type Annotations = BTreeMap<SmolStr, SmolStr>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Meta {
    pub name: Name,
    pub namespace: Namespace,
    pub uid: Uid,
    pub resource_version: ResourceVersion,
    pub generation: i64,
    #[serde(rename = "creationTimestamp", deserialize_with = "if_readable")]
    pub created: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub labels: Labels,
    #[serde(deserialize_with = "annotations")]
    pub annotations: Annotations,
    #[serde(rename = "deletionTimestamp", deserialize_with = "is_set")]
    pub deleting: bool,
    /// The owner that is this object's controller.
    #[serde(rename = "ownerReferences", deserialize_with = "controller")]
    pub owner: Option<Owner>,
    #[serde(rename = "managedFields")]
    pub(super) managers: Managers,
}

impl Meta {
    pub fn annotation(&self, key: &LabelKey) -> Option<&str> {
        self.annotations.get(key.as_str()).map(SmolStr::as_str)
    }

    /// The annotation counts with any value.
    pub fn is_paused(&self) -> bool {
        self.annotation(&names::PAUSED).is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub api_group: SmolStr,
    pub kind: SmolStr,
    pub name: Name,
    pub uid: Uid,
}

impl Owner {
    pub fn is_core(&self, kind: &str) -> bool {
        self.api_group == names::CORE_API_GROUP && self.kind == kind
    }
}

fn annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Annotations, D::Error> {
    let mut annotations: Annotations = or_default(deserializer)?;
    // A copy of the whole object, which no rule reads.
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    annotations.remove("cluster.x-k8s.io/conversion-data");
    Ok(annotations)
}

fn is_set<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Option::<IgnoredAny>::deserialize(deserializer).map(|value| value.is_some())
}

fn controller<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Owner>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Reference {
        api_version: SmolStr,
        kind: SmolStr,
        name: Name,
        uid: Uid,
        controller: Option<bool>,
    }
    let references: Vec<Reference> = or_default(deserializer)?;
    Ok(references.into_iter().find(|reference| reference.controller == Some(true)).map(|reference| Owner {
        api_group: api_group(&reference.api_version).into(),
        kind: reference.kind,
        name: reference.name,
        uid: reference.uid,
    }))
}
