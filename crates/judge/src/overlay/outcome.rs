//! What an edit comes to.

use std::collections::BTreeSet;

use capi_label_sync_api::{Name, Namespace, view::Budget};
use capi_label_sync_plan::{
    Inventory,
    budget::{BudgetId, Catalog},
};
use jiff::Timestamp;

use super::amendment::Amendment;

/// What an edit names, whether or not it changes it.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub clusters: BTreeSet<(Namespace, Name)>,
    pub policies: BTreeSet<(Namespace, Name)>,
    pub budgets: BTreeSet<BudgetId>,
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
    /// `None` deletes one.
    pub(super) budgets: Vec<(BudgetId, Option<Budget>)>,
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

    /// Makes the edit among the live budgets.
    pub fn apply_to_budgets(&self, catalog: &mut Catalog) {
        for (id, budget) in &self.budgets {
            match budget {
                Some(budget) => drop(catalog.put(budget.clone())),
                None => catalog.delete(id, Timestamp::UNIX_EPOCH),
            }
        }
        // A grace only puts the deletion off.
        catalog.expire(Timestamp::MAX);
    }
}
