//! Notices another field manager undoing our writes to a hint, so that we leave the hint to it.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_api::LabelKey;
use jiff::Timestamp;

use crate::after;

const REVERTS: usize = 3;
/// Long enough to catch a GitOps tool that applies every half hour.
const WINDOW: Duration = Duration::from_mins(65);

/// One annotation's part in a write. `None` is no annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    pub key: LabelKey,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Each hint's last write, and when it was made. Needing the same one again means that it was reverted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HintReverts(BTreeMap<LabelKey, (Rewrite, Vec<Timestamp>)>);

impl HintReverts {
    pub fn wrote(&mut self, write: &Rewrite, now: Timestamp) {
        let earlier = self.0.remove(&write.key).filter(|(last, _)| last == write);
        let mut times = earlier.map(|(_, times)| times).unwrap_or_default();
        times.retain(|at| after(*at, WINDOW) > now);
        times.push(now);
        self.0.insert(write.key.clone(), (write.clone(), times));
    }

    /// Holds for as long as the hint has the value that it kept being given back.
    pub(super) fn is_left(&self, write: &Rewrite) -> bool {
        self.0.get(&write.key).is_some_and(|(last, times)| times.len() >= REVERTS && last.old == write.old)
    }
}
