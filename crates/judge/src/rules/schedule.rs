//! `spec.rollout.after`, which depends on the time and on the Machines' age.

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::{
    json,
    report::{Entry, FieldChange, WarningCode},
    sides::Sides,
};

const ROLLOUT_AFTER: &str = "spec.rollout.after";

/// What only a cluster can tell of a group's Machines.
pub struct History {
    pub now: Timestamp,
    /// Core counts them all as made no earlier.
    pub rolled: Option<Timestamp>,
    /// Whether a control plane has the Machine that began the cluster, and any that joined it.
    pub has_first: Option<bool>,
    pub has_joined: Option<bool>,
}

impl History {
    pub fn unknown(now: Timestamp) -> Self {
        Self { now, rolled: None, has_first: None, has_joined: None }
    }

    /// Judges the field, and takes it out of both trees.
    pub(super) fn judge(&self, trees: &mut Sides<Json>, entry: &mut Entry) {
        let written = trees.as_mut().map(|tree| json::take(tree, ROLLOUT_AFTER));
        let after = written.map(|time| time.as_str().and_then(|time| time.parse::<Timestamp>().ok()));
        if !after.differ() {
            return;
        }
        let change = FieldChange::new(ROLLOUT_AFTER, after.old, after.new);
        match after.new {
            Some(after) if after > self.now => {
                entry.warn(
                    WarningCode::RolloutScheduled,
                    format!("every Machine will be replaced at {after}"),
                );
                entry.in_place_fields.push(change);
            }
            Some(after) if self.rolled.is_none_or(|rolled| rolled < after) => {
                entry.rollout_fields.push(change);
            }
            _ => entry.in_place_fields.push(change),
        }
    }
}
