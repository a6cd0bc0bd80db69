//! The changes that a report remembers. The doc comments here are what `kubectl explain` prints.

use std::fmt;
use std::ops::Not;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::source::SourceKind;
use crate::{Effect, LabelKey, LabelValue};

/// What one edit did to the group's Nodes. Edits that overlap in time share an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// When the first Node was seen to have it.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// How many Nodes it has reached.
    pub nodes: u32,
    /// Whether it can harm what runs on them.
    pub disruptive: bool,
    /// Up to 20 keys, the disruptive ones first. A key is here once for each value that Nodes had.
    pub keys: Vec<ChangedKey>,
    /// There was more than keys has room for.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub truncated: bool,
}

/// One key's part in a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedKey {
    /// label, annotation or taint.
    pub field: KeyField,
    /// The key.
    #[schemars(with = "String")]
    pub key: LabelKey,
    /// A taint's effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// Added, Changed or Removed.
    pub action: KeyAction,
    /// The value before. An annotation's is never given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<LabelValue>,
    /// The value after. An annotation's is never given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<LabelValue>,
    /// Template, Group, Policy or Machine: the source of the new value, or the one that took the key away.
    pub source: SourceKind,
    /// That policy, as namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// How many Nodes it has reached.
    pub nodes: u32,
    /// Whether it can harm what runs on them.
    pub disruptive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyField {
    Label,
    Annotation,
    Taint,
}

impl fmt::Display for KeyField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Label => "label",
            Self::Annotation => "annotation",
            Self::Taint => "taint",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KeyAction {
    Added,
    Changed,
    Removed,
}
