//! What passes between a member's plan and the budgets over it.

use super::id::BudgetId;
use crate::Edit;

/// A disruptive edit of a Node, and the budgets that must let it go. Once they have, it is a permit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    pub edit: Edit,
    pub budgets: Vec<BudgetId>,
}
