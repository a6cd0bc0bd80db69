//! What a group's Nodes may have before their Machines do. It is stored once for the group, and stands in for each
//! Machine's [`Record`](crate::record::Record) until that has caught up.
//!
//! It is JSON in the annotation [`LEADS`](crate::names::LEADS) on the group's report.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::record::{Entry, PolicyRef, RecordError, parse_versioned, write_versioned};
use crate::{LabelKey, LabelValue, TaintId};

/// One edit that goes to Nodes first. It has the value, so that a Node's own value of that key is never taken
/// for ours.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lead {
    Label {
        key: LabelKey,
        value: LabelValue,
    },
    NoLabel {
        key: LabelKey,
    },
    /// The value can be long or private, so this has the start of its SHA-256.
    Annotation {
        key: LabelKey,
        digest: String,
    },
    Taint {
        id: TaintId,
        value: LabelValue,
    },
}

impl Lead {
    pub fn key(&self) -> &LabelKey {
        match self {
            Self::Label { key, .. } | Self::NoLabel { key } | Self::Annotation { key, .. } => key,
            Self::Taint { id, .. } => &id.key,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Wire", into = "Wire")]
pub struct Leads {
    /// Each with the entry that a Machine's record would have for it.
    pub entries: BTreeMap<Lead, Entry>,
    /// An earlier report was lost, and the Nodes have yet to be searched for what it had.
    pub incomplete: bool,
}

#[derive(Serialize, Deserialize)]
struct Wire {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    leads: Vec<Item>,
    #[serde(default, skip_serializing_if = "Not::not")]
    incomplete: bool,
}

#[derive(Serialize, Deserialize)]
struct Item {
    #[serde(flatten)]
    lead: Lead,
    entry: Entry,
}

impl From<Wire> for Leads {
    fn from(Wire { leads, incomplete }: Wire) -> Self {
        Self { entries: leads.into_iter().map(|item| (item.lead, item.entry)).collect(), incomplete }
    }
}

impl From<Leads> for Wire {
    fn from(Leads { entries, incomplete }: Leads) -> Self {
        Self { leads: entries.into_iter().map(|(lead, entry)| Item { lead, entry }).collect(), incomplete }
    }
}

impl Leads {
    pub const fn new() -> Self {
        Self { entries: BTreeMap::new(), incomplete: false }
    }

    /// Reads the annotation's value. No annotation is no leads.
    pub fn parse(annotation: Option<&str>) -> Result<Self, RecordError> {
        parse_versioned(annotation)
    }

    /// Whether one of them came of a policy that `is_it`.
    pub fn names(&self, is_it: impl Fn(&PolicyRef) -> bool) -> bool {
        self.entries.values().filter_map(|entry| entry.policy.as_ref()).any(is_it)
    }

    pub fn to_annotation(&self) -> Option<String> {
        write_versioned(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' reports hold this form. Every release must read it whole.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"leads":["#,
        r#"{"label":{"key":"example.com/a","value":"1"},"entry":{"from":"Group","group":"MachineSet"}},"#,
        r#"{"noLabel":{"key":"example.com/b"},"entry":{"from":"Group"}},"#,
        r#"{"annotation":{"key":"c","digest":"2d711642b726b044"},"entry":{"from":"Policy"}},"#,
        r#"{"taint":{"id":"gpu:NoSchedule","value":""},"entry":{"from":"Policy"}}],"incomplete":true}"#
    );

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let leads = Leads::parse(Some(VERSION_1)).unwrap();
        assert_eq!(leads.entries.len(), 4);
        assert_eq!(leads.to_annotation().as_deref(), Some(VERSION_1));
        assert_eq!(Leads::new().to_annotation(), None);
    }
}
