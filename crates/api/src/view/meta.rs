//! Object metadata.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use smol_str::SmolStr;

use super::{api_group, or_default};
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

/// Who holds which keys by server-side apply. Each view takes what it needs and drops the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Managers(Vec<Applied>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Applied {
    manager: SmolStr,
    fields: MetadataFields,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct MetadataFields {
    #[serde(rename = "f:labels", deserialize_with = "field_names")]
    labels: Vec<SmolStr>,
    #[serde(rename = "f:annotations", deserialize_with = "field_names")]
    annotations: Vec<SmolStr>,
}

#[expect(clippy::zero_sized_map_values, reason = "the wire form is a map")]
fn field_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SmolStr>, D::Error> {
    BTreeMap::<SmolStr, IgnoredAny>::deserialize(deserializer).map(|fields| fields.into_keys().collect())
}

impl<'de> Deserialize<'de> for Managers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            #[serde(rename = "f:metadata")]
            metadata: MetadataFields,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct Entry {
            manager: SmolStr,
            operation: SmolStr,
            fields_v1: Fields,
        }
        let entries: Vec<Entry> = or_default(deserializer)?;
        let applied = entries.into_iter().filter(|entry| entry.operation == "Apply");
        Ok(Self(
            applied
                .map(|entry| Applied { manager: entry.manager, fields: entry.fields_v1.metadata })
                .collect(),
        ))
    }
}

impl Managers {
    /// Those of `labels` that some manager accepted by `by` holds.
    pub(super) fn labels(&self, labels: &Labels, by: impl Fn(&str) -> bool) -> BTreeSet<LabelKey> {
        let fields = self.0.iter().filter(|entry| by(&entry.manager)).flat_map(|entry| &entry.fields.labels);
        fields.filter_map(|field| Some(labels.get_key_value(field.strip_prefix("f:")?)?.0.clone())).collect()
    }

    pub(super) fn annotations(&self, manager: &str) -> BTreeSet<SmolStr> {
        let entries = self.0.iter().filter(|entry| entry.manager == manager);
        let fields = entries.flat_map(|entry| &entry.fields.annotations);
        fields.filter_map(|field| field.strip_prefix("f:").map(SmolStr::from)).collect()
    }
}
