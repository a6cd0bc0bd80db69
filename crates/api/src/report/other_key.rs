//! The keys that aren't simply kept at one value. The doc comments here are what `kubectl explain` prints.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::KeyField;
use crate::{Effect, LabelKey, LabelValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum KeyUse {
    FromFailureDomain,
    Initial,
    Absent,
}

/// A key of a policy's labelsFrom, initialLabels, initialTaints or absentTaints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OtherKey {
    /// FromFailureDomain, Initial or Absent.
    #[serde(rename = "use")]
    pub key_use: KeyUse,
    /// label or taint.
    pub field: KeyField,
    /// The key.
    #[schemars(with = "String")]
    pub key: LabelKey,
    /// The value of an initial label or taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<LabelValue>,
    /// A taint's effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The policy that lists it, as namespace/name.
    pub policy: String,
    /// An initial taint goes only on Nodes that registered after this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
}
