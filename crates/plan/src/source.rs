//! Where a key comes from.

use std::fmt;

use capi_label_sync_api::LabelValue;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::SourceKind;

/// The four sources, the strongest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Template,
    Group,
    Policy(PolicyRef),
    Machine,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub value: LabelValue,
    pub source: Source,
}

impl Source {
    pub fn kind(&self) -> SourceKind {
        match self {
            Self::Template => SourceKind::Template,
            Self::Group => SourceKind::Group,
            Self::Policy(_) => SourceKind::Policy,
            Self::Machine => SourceKind::Machine,
        }
    }

    pub fn policy(&self) -> Option<&PolicyRef> {
        match self {
            Self::Policy(policy) => Some(policy),
            _ => None,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Template => f.write_str("the template"),
            Self::Group => f.write_str("the group's own labels"),
            Self::Policy(policy) => write!(f, "policy {policy}"),
            Self::Machine => f.write_str("the Machine"),
        }
    }
}
