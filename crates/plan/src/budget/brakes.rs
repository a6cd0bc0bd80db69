//! What a member's plan is told of the budgets over it.

use super::held::Held;
use super::terms::Budget;
use crate::Edit;
use crate::trail::Past;

#[derive(Clone, Copy, Debug)]
pub struct Brakes<'a> {
    /// Those over the member's group.
    pub budgets: &'a [Budget],
    pub permits: &'a [Held],
    /// It tells drift and a first sync from an edit. With `None`, everything counts as an edit.
    pub past: Option<Past<'a>>,
}

impl Brakes<'_> {
    fn holding(&self, edit: &Edit) -> impl Iterator<Item = &Budget> {
        let (_, key) = edit.field_and_key();
        self.budgets.iter().filter(move |budget| budget.holds_key(key))
    }

    /// `None` if no budget is over this edit.
    pub(crate) fn over(&self, edit: &Edit) -> Option<Held> {
        let budgets: Vec<_> = self.holding(edit).map(|budget| budget.id().clone()).collect();
        (!budgets.is_empty()).then(|| Held { edit: edit.clone(), budgets })
    }

    /// Whether each budget has let it go, and hasn't stopped since.
    pub(crate) fn permit(&self, held: &Held) -> bool {
        let Some(permit) = self.permits.iter().find(|permit| permit.edit == held.edit) else { return false };
        self.holding(&held.edit).all(|budget| budget.stop().is_none() && permit.budgets.contains(budget.id()))
    }
}
