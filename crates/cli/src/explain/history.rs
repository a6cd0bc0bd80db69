//! The group's last changes, as its report has them.

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::report::Change;
use capi_label_sync_plan::trail::key_in_words;

use crate::output::{DIM, WARN};
use crate::table::{Table, source_cell};

/// A change that had more keys than were kept may have had this one, and so stays.
pub fn concerning(changes: &[Change], key: Option<&LabelKey>) -> Vec<Change> {
    let mut changes = changes.to_vec();
    if let Some(key) = key {
        for change in &mut changes {
            change.keys.retain(|changed| changed.key == *key);
        }
        changes.retain(|change| change.truncated || !change.keys.is_empty());
    }
    changes
}

pub fn table(changes: &[Change]) -> Table {
    let mut table = Table::new(["WHEN", "CHANGE TO THE GROUP", "SOURCE", "NODES", "DISRUPTIVE"]);
    for change in changes {
        // Only its first row has the time, which shows where a change begins.
        let mut when = change.time.to_string();
        for key in &change.keys {
            let source = source_cell(Some(key.source), key.policy.as_ref());
            let (verdict, style) = if key.disruptive { ("Yes", WARN) } else { ("No", DIM) };
            let when = std::mem::take(&mut when);
            table.row([when, key_in_words(key), source, key.nodes.to_string(), verdict.to_owned()], style);
        }
        if change.truncated {
            table.row([when, "(more than the report has room for)".to_owned()], DIM);
        }
    }
    table
}
