//! What a preview says of budgets.

use std::time::Duration;

use capi_label_sync_preview::report::{BudgetOutlook, Change, Report};

fn about(seconds: u64) -> String {
    // Past ten minutes, seconds would only feign precision.
    let rounded = if seconds < 600 { seconds } else { seconds.div_ceil(60) * 60 };
    if rounded == 0 {
        "one round".to_owned()
    } else {
        format!("about {}", humantime::format_duration(Duration::from_secs(rounded)))
    }
}

/// For the verdict. `None` when no change is disruptive.
pub fn summary(report: &Report) -> Option<String> {
    let mut disruptive = report.changes.iter().filter(|change| change.disruptive).peekable();
    disruptive.peek()?;
    let is_all_held = disruptive.all(|change| change.budget.is_some());
    let budgets = &report.budgets;
    let mut pace = if budgets.is_empty() {
        return Some("all at once, with no budget to hold it".to_owned());
    } else if budgets.iter().any(|budget| budget.stopped) {
        "held until a budget is unpaused or mended".to_owned()
    } else if let Some(cluster) = budgets.iter().find_map(|budget| budget.halts_in.as_ref()) {
        format!("it would halt in {cluster}, where Nodes are unhealthy already")
    } else if let Some(seconds) = report.seconds {
        let unread = if report.complete { "" } else { ", for what could be seen" };
        format!("{} under a budget, if the Nodes stay healthy{unread}", about(seconds))
    } else {
        "unknown, under a budget that you may not read".to_owned()
    };
    if budgets.iter().any(|budget| budget.edited) {
        pace += ". Only if the budget is applied before the rest";
    }
    if !is_all_held {
        pace += ". Some changes are not held, and go at once";
    }
    Some(pace)
}

/// Follows a change.
pub fn of_change(change: &Change) -> String {
    match &change.budgets[..] {
        [] if change.disruptive && !change.holdable => {
            ". Cluster API copies it, so no budget can hold it".to_owned()
        }
        [] => String::new(),
        budgets => format!(", held by {}", budgets.join(" and ")),
    }
}

/// Follows a budget's name.
pub fn of_budget(budget: &BudgetOutlook) -> String {
    let outcome = match (budget.seconds, &budget.halts_in) {
        _ if budget.hidden => " You may not read it, so this is from the groups' reports.".to_owned(),
        (Some(seconds), _) => format!(" That takes {}.", about(seconds)),
        (None, Some(cluster)) => format!(" Unhealthy Nodes in {cluster} would halt it."),
        (None, None) => String::new(),
    };
    let race = if budget.edited {
        " It is part of this edit: apply it first, or the rest may outrun it."
    } else {
        ""
    };
    format!("{}.{outcome}{race}", budget.terms)
}
