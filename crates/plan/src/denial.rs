//! Finds the edits of a write that an API server denies, so that the others can land.
//!
//! A server that rejects a write doesn't say for which key, in any form that we could trust. So a write with no
//! edit goes first: if that is rejected too, no key is to blame. Then halves are tried, down to single edits.

use std::sync::Arc;
use std::time::Duration;

use capi_label_sync_api::{LabelKey, names};
use jiff::Timestamp;

use crate::head_start::after;
use crate::{Edit, Issue, Resource};

pub(crate) const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Denial {
    edit: Edit,
    detail: Arc<str>,
    retry_at: Timestamp,
}

/// What is known of the writes to one Machine, or to one Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Denials {
    /// The sets of edits that a search has yet to try, the next one last.
    batches: Vec<Vec<Edit>>,
    denied: Vec<Denial>,
}

/// Whether an edit may be in the next write.
pub(crate) enum Admission {
    Goes,
    /// A search is trying others first.
    Waits,
    Denied {
        issue: Box<Issue>,
        retry_at: Timestamp,
    },
}

/// The record, core's list beside a label, and the receipt beside anything, are no edits of their own: they go with the rest.
fn suspects(write: &[Edit]) -> Vec<Edit> {
    let has_label =
        |key: &LabelKey| write.iter().any(|edit| matches!(edit, Edit::Label(own, _) if own == key));
    let stands_alone = |edit: &&Edit| match edit {
        Edit::Record(_) => false,
        Edit::Listed(key, _) => !has_label(key),
        Edit::Annotation(key, _) if *key == names::RECEIPT => write.len() == 1,
        _ => true,
    };
    write.iter().filter(stands_alone).cloned().collect()
}

impl Denials {
    pub const fn new() -> Self {
        Self { batches: Vec::new(), denied: Vec::new() }
    }

    /// Takes in that the server rejected a write for its content. False when no key is to blame.
    pub fn rejected(&mut self, write: &[Edit], detail: &str, now: Timestamp) -> bool {
        let suspects = suspects(write);
        let was_searching = self.batches.pop().is_some();
        if let Some(known) = self.denied.iter_mut().find(|known| suspects.contains(&known.edit)) {
            known.retry_at = after(now, RETRY);
            return true;
        }
        match &suspects[..] {
            [] => {
                self.batches.clear();
                return false;
            }
            [edit] if was_searching => {
                self.denied.push(Denial {
                    edit: edit.clone(),
                    detail: detail.into(),
                    retry_at: after(now, RETRY),
                });
            }
            _ => {
                let halves = suspects.chunks(suspects.len().div_ceil(2));
                self.batches.extend(halves.rev().map(<[Edit]>::to_vec));
                if !was_searching {
                    self.batches.push(Vec::new());
                }
            }
        }
        true
    }

    pub fn accepted(&mut self, write: &[Edit]) {
        self.batches.pop();
        self.denied.retain(|known| !write.contains(&known.edit));
    }

    /// Takes in a plan with nothing to write here. `still_wanted` are the denied edits that it asked for. Says
    /// whether another plan may have something.
    pub fn nothing_to_write(&mut self, still_wanted: &[Edit]) -> bool {
        if self.batches.pop().is_some() {
            return true;
        }
        self.denied.retain(|known| still_wanted.contains(&known.edit));
        false
    }

    /// No key is denied, and none is being looked for.
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.denied.is_empty()
    }

    pub(crate) fn is_searching(&self) -> bool {
        !self.batches.is_empty()
    }

    /// The next write is the one with no edit.
    pub(crate) fn is_probing(&self) -> bool {
        self.batches.last().is_some_and(Vec::is_empty)
    }

    pub(crate) fn denies(&self, edit: &Edit) -> bool {
        self.denied.iter().any(|known| known.edit == *edit)
    }

    pub(crate) fn admission(&self, resource: Resource, edit: &Edit) -> Admission {
        if let Some(Denial { detail, retry_at, .. }) = self.denied.iter().find(|known| known.edit == *edit) {
            let (field, key) = edit.field_and_key();
            let issue = Issue::Denied { resource, field, key: key.clone(), detail: detail.clone() };
            return Admission::Denied { issue: Box::new(issue), retry_at: *retry_at };
        }
        let is_its_turn = self.batches.last().is_none_or(|batch| batch.contains(edit));
        if is_its_turn { Admission::Goes } else { Admission::Waits }
    }
}
