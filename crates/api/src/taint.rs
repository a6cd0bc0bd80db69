//! Taints.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::key::serde_as_text;
use crate::{InvalidLabel, LabelKey, LabelValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    const fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

/// A taint on Nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Taint {
    /// The taint's key.
    pub key: LabelKey,
    /// The taint's value, if it has one.
    #[serde(default, skip_serializing_if = "is_blank")]
    pub value: LabelValue,
    /// NoSchedule, PreferNoSchedule, or NoExecute, which also evicts running pods.
    pub effect: Effect,
}

pub(crate) fn is_blank(value: &LabelValue) -> bool {
    value.as_str().is_empty()
}

impl Taint {
    pub fn id(&self) -> TaintId {
        TaintId { key: self.key.clone(), effect: self.effect }
    }
}

/// `key=value:Effect`, the form that the autoscaler's hint needs even when the value is empty.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}:{}", self.key, self.value, self.effect.as_str())
    }
}

/// A Node has at most one taint for each key and effect. Written `key:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaintId {
    pub key: LabelKey,
    pub effect: Effect,
}

impl TaintId {
    /// The startup gate.
    pub fn gate() -> Self {
        Self { key: crate::names::GATE.clone(), effect: Effect::NoSchedule }
    }
}

impl fmt::Display for TaintId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.key, self.effect.as_str())
    }
}

impl FromStr for TaintId {
    type Err = InvalidLabel;

    fn from_str(text: &str) -> Result<Self, InvalidLabel> {
        let (key, effect) = text.split_once(':').ok_or(InvalidLabel::Effect)?;
        let effect = [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute]
            .into_iter()
            .find(|known| known.as_str() == effect)
            .ok_or(InvalidLabel::Effect)?;
        Ok(Self { key: key.parse()?, effect })
    }
}

serde_as_text!(TaintId);
