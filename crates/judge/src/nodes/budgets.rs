//! Which budgets hold a group's disruptive changes.

use capi_label_sync_plan::{
    KeyChange, Source,
    budget::{Budget, Catalog},
};

use crate::report::{Entry, WarningCode};

#[derive(Clone, Copy)]
pub(super) struct Brakes<'a> {
    /// Those over the group after the edit.
    pub over: &'a [Budget],
    pub before_edit: &'a Catalog,
}

impl Brakes<'_> {
    /// Names the first budget that holds a disruptive change, and says what each does.
    pub(super) fn holding(self, change: &KeyChange, entry: &mut Entry) -> Option<String> {
        let (field, key, _) = change.key.parts();
        let over = Budget::holding(self.over, key);
        let first = over.first()?;
        let mut warn = |message: String| entry.warn(WarningCode::Budget, message);
        if change.comes_from_core() {
            warn(format!("Cluster API copies {field} \"{key}\" from the template, so no budget can hold it"));
            return None;
        }
        for budget in &over {
            let id = budget.id();
            warn(format!("budget {id} {}", budget.terms()));
            if self.before_edit.differs_from(budget) {
                warn(format!("budget {id} is part of this edit: apply it first, or the rest may outrun it"));
            }
        }
        if change.source == Source::Template {
            warn(format!(
                "no budget holds {field} \"{key}\" if Cluster API copies it under --additional-sync-machine-labels. \
                 preview can tell"
            ));
        }
        Some(first.id().to_string())
    }
}
