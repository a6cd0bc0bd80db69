//! Our own kinds, as the controller and the commands read them.

use jiff::Timestamp;
use serde::Deserialize;

use super::Meta;
use crate::budget::{BudgetSpec, BudgetStatus};
use crate::leads::Leads;
use crate::names;
use crate::policy::{PolicySpec, PolicyStatus};
use crate::record::{Record, RecordError};
use crate::report::{ReportSpec, ReportStatus};
use crate::wire::{if_readable, or_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default, deserialize_with = "or_default")]
    pub spec: PolicySpec,
    // A status is only output, so a damaged one is rewritten and doesn't make its object unreadable.
    #[serde(default, deserialize_with = "if_readable")]
    pub status: Option<PolicyStatus>,
}

impl Policy {
    /// Its spec has been as it is at least since then. With `managedFields` wiped, only its creation is known.
    #[doc(hidden)]
    pub fn edited(&self) -> Option<Timestamp> {
        self.meta.managers.edited.or(self.meta.created)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default, deserialize_with = "or_default")]
    pub spec: BudgetSpec,
    #[serde(default, deserialize_with = "if_readable")]
    pub status: Option<BudgetStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Report {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: ReportSpec,
    #[serde(default, deserialize_with = "if_readable")]
    pub status: Option<ReportStatus>,
}

impl Report {
    /// The record for a pool's Nodes that have no Machine.
    pub fn record(&self) -> Result<Record, RecordError> {
        Record::parse(self.meta.annotation(&names::RECORD))
    }

    #[doc(hidden)]
    pub fn leads(&self) -> Result<Leads, RecordError> {
        Leads::parse(self.meta.annotation(&names::LEADS))
    }

    /// When the controller last wrote it, unless `managedFields` has been wiped since.
    pub fn written(&self) -> Option<Timestamp> {
        self.meta.managers.we_wrote
    }
}
