//! Which entries of a group's autoscaler hints are ours.
//!
//! It is JSON in the group's annotation [`HINT_ENTRIES`](crate::names::HINT_ENTRIES), written together with
//! the hints.

use serde::{Deserialize, Serialize};

use crate::names;
use crate::record::{RecordError, parse_versioned, write_versioned};
use crate::view::Meta;

/// Each entry as it stands in its hint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HintEntries {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<String>,
}

impl HintEntries {
    pub fn of(group: &Meta) -> Result<Self, RecordError> {
        parse_versioned(group.annotation(&names::HINT_ENTRIES))
    }

    /// The annotation's value. With no entries there is no annotation.
    pub fn to_annotation(&self) -> Option<String> {
        write_versioned(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' groups hold this form. Every release must read it whole.
    const VERSION_1: &str = r#"{"version":1,"labels":["a=1"],"taints":["gpu=:NoSchedule"]}"#;

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let mut group = Meta::default();
        group.annotations.insert(names::HINT_ENTRIES.as_str().into(), VERSION_1.into());
        assert_eq!(HintEntries::of(&group).unwrap().to_annotation().as_deref(), Some(VERSION_1));
    }
}
