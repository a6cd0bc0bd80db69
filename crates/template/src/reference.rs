//! References to provider templates, as far as core compares them.

use std::fmt;

use serde::Deserialize;

/// A reference to a bootstrap or infrastructure template. Its API version and namespace don't count.
#[derive(Debug, Clone, PartialEq, Eq, Default, Deserialize)]
#[serde(from = "Written")]
pub struct Reference {
    pub api_group: String,
    pub kind: String,
    pub name: String,
}

impl fmt::Display for Reference {
    /// As kubectl names an object: `Kind.group/name`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.api_group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}/{}", self.kind, self.api_group, self.name)
    }
}

/// `v1beta1` has `apiVersion` where `v1beta2` has `apiGroup`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    api_group: Option<String>,
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
}

impl From<Written> for Reference {
    fn from(written: Written) -> Self {
        // An apiVersion with no slash, such as `v1`, is in the group with no name.
        let group_of_version = || Some(written.api_version?.split_once('/')?.0.to_owned());
        Self {
            api_group: written.api_group.or_else(group_of_version).unwrap_or_default(),
            kind: written.kind.unwrap_or_default(),
            name: written.name.unwrap_or_default(),
        }
    }
}
