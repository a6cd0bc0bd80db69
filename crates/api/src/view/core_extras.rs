//! The annotations and taints that a Machine, or a template, has for core to put on the Node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Annotations;
use crate::{LabelKey, LabelValue, TaintId, names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CoreExtras {
    /// All but Cluster API's own. No object says which of those outside its node domain core was told to copy.
    /// Our `ignore` is here too, since core passes it from a template to the Machines like any other.
    pub annotations: BTreeMap<LabelKey, SmolStr>,
    /// Those whose `propagation` is `Always`.
    pub taints: BTreeMap<TaintId, LabelValue>,
}

/// As text: a manifest may have variables here, and one odd taint must not make its object unreadable.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct MachineTaint {
    key: SmolStr,
    value: Option<SmolStr>,
    effect: SmolStr,
    propagation: SmolStr,
}

impl MachineTaint {
    fn if_kept(self) -> Option<(TaintId, LabelValue)> {
        if self.propagation != "Always" {
            return None;
        }
        let id = format!("{}:{}", self.key, self.effect).parse().ok()?;
        Some((id, self.value.unwrap_or_default().parse().ok()?))
    }
}

impl CoreExtras {
    pub(super) fn new(annotations: Annotations, taints: Option<Vec<MachineTaint>>) -> Self {
        let concerns_node = |key: &LabelKey| {
            key.is_under(names::NODE_DOMAIN) || !key.is_under(names::CORE_API_GROUP) || *key == names::IGNORE
        };
        let annotations = annotations.into_iter().filter_map(|(key, value)| Some((key.parse().ok()?, value)));
        Self {
            annotations: annotations.filter(|(key, _)| concerns_node(key)).collect(),
            taints: taints.into_iter().flatten().filter_map(MachineTaint::if_kept).collect(),
        }
    }
}
