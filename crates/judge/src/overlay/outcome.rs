//! What an edit comes to.

use std::collections::BTreeSet;

use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::Inventory;

use super::amendment::Amendment;

/// What an edit names, whether or not it changes it.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub clusters: BTreeSet<(Namespace, Name)>,
    pub policies: BTreeSet<(Namespace, Name)>,
}

/// Something to say of one object.
#[derive(Debug)]
pub struct Remark {
    pub subject: String,
    pub message: String,
}

#[derive(Default)]
pub struct Overlay {
    pub(super) amendments: Vec<Amendment>,
    pub reach: Reach,
    pub remarks: Vec<Remark>,
    /// What could not be worked out.
    pub gaps: Vec<Remark>,
    /// The groups that may lose some Machines, and why. Which Machines, only core decides.
    pub drains: Vec<Remark>,
}

impl Remark {
    pub(super) fn new(subject: &impl ToString, message: impl Into<String>) -> Self {
        Self { subject: subject.to_string(), message: message.into() }
    }
}

impl Overlay {
    /// Makes the edit in an inventory of the live fleet.
    pub fn apply(&self, inventory: &mut Inventory) {
        for amendment in &self.amendments {
            amendment.apply(inventory);
        }
    }
}
