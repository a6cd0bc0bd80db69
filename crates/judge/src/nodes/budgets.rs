//! Which budgets hold a group's disruptive changes.

use capi_label_sync_plan::{KeyChange, budget::Budget};

use crate::report::{Entry, WarningCode};

/// Names the first budget that holds a disruptive change, and says what each does.
pub(super) fn holding(change: &KeyChange, budgets: &[Budget], entry: &mut Entry) -> Option<String> {
    let (field, key, _) = change.key.parts();
    let over = Budget::holding(budgets, key);
    let first = over.first()?;
    if change.comes_from_core() {
        let message =
            format!("Cluster API copies {field} \"{key}\" from the template, so no budget can hold it");
        entry.warn(WarningCode::Budget, message);
        return None;
    }
    for budget in &over {
        entry.warn(WarningCode::Budget, format!("budget {} {}", budget.id(), budget.terms()));
    }
    Some(first.id().to_string())
}
