//! Notices another writer undoing our writes, so that we don't fight it.

use std::time::Duration;

use capi_label_sync_api::Labels;
use jiff::Timestamp;

use crate::Edit;
use crate::head_start::after;

const REVERTS: usize = 5;
const WINDOW: Duration = Duration::from_mins(1);
/// Short enough to mend a key within ten seconds of the other writer stopping.
const BACK_OFF: Duration = Duration::from_secs(6);
/// How long a retry has to hold before the key stops being reported.
const SETTLE: Duration = Duration::from_secs(2);
/// A kubelet can bring up new keys for ever.
const MAX_REMEMBERED: usize = 1024;

/// The recent writes to one Machine and its Node. Needing the same edit again means that it was reverted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contests(Vec<(Edit, Vec<Timestamp>)>);

impl Contests {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn wrote(&mut self, edits: &[Edit], now: Timestamp) {
        for (_, times) in &mut self.0 {
            times.retain(|at| after(*at, WINDOW) > now);
        }
        // Another value for the same key is an operator's edit, and starts the count again.
        self.0.retain(|(old, times)| {
            !times.is_empty() && edits.iter().all(|new| new == old || !new.overlaps(old))
        });
        for edit in edits {
            match self.0.iter_mut().find(|(old, _)| old == edit) {
                Some((_, times)) => times.push(now),
                None => self.0.push((edit.clone(), vec![now])),
            }
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_REMEMBERED));
    }

    /// Core may carry the Machine's new value to the Node for us, and that undoes nothing of ours.
    pub fn machine_relabelled(&mut self, old: &Labels, new: &Labels) {
        self.0.retain(|(edit, _)| match edit {
            Edit::Label(key, _) | Edit::Listed(key, _) => old.get(key) == new.get(key),
            _ => true,
        });
    }

    /// Until when an edit that is needed must wait.
    pub(crate) fn backed_off(&self, edit: &Edit, now: Timestamp) -> Option<Timestamp> {
        let (_, times) = self.0.iter().find(|(old, _)| old == edit)?;
        let is_contested = times.iter().filter(|at| after(**at, WINDOW) > now).count() >= REVERTS;
        times.last().filter(|_| is_contested).map(|last| after(*last, BACK_OFF))
    }

    /// Contested edits that were retried too recently to count as having held, and until when.
    pub(crate) fn unsettled(&self, now: Timestamp) -> impl Iterator<Item = (&Edit, Timestamp)> {
        let retried = self.0.iter().filter(|(_, times)| times.len() > REVERTS);
        retried
            .filter_map(|(edit, times)| Some((edit, after(*times.last()?, SETTLE))))
            .filter(move |(_, until)| *until > now)
    }
}
