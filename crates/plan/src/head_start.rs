//! When a key that core copies too may be written to a Node.
//!
//! Core copies from a cache that can lag. Were we to change a Node's value straight after its Machine's,
//! core could put the old one back.

use std::time::Duration;

use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{LabelKey, Labels, names};
use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadStart {
    After(Duration),
    /// Leave to core whatever core is able to do.
    Never,
}

const DEFAULT: Duration = Duration::from_secs(2);

impl Default for HeadStart {
    fn default() -> Self {
        Self::After(DEFAULT)
    }
}

impl HeadStart {
    /// The wait before a write that only we can make, such as removing a key that core never listed.
    pub fn or_default(self) -> Duration {
        match self {
            Self::After(wait) => wait,
            Self::Never => DEFAULT,
        }
    }
}

/// Whether core carries a key from this Machine to its Node. With no Machine it carries nothing.
///
/// No object shows core's `--additional-sync-machine-labels`, but its list gives such a key away.
pub(crate) fn core_copies(machine: Option<&Machine>, node: &Node, key: &LabelKey) -> bool {
    machine.is_some() && (key.in_default_domain() || node.core_list.contains(key))
}

/// As [`core_copies`], for an annotation that the Machine has.
pub(crate) fn core_copies_annotation(node: Option<&Node>, key: &LabelKey) -> bool {
    key.is_under(names::NODE_DOMAIN)
        || node.is_some_and(|node| core_lists(node, &names::CORE_ANNOTATION_LIST, key.as_str()))
}

/// Whether one of core's lists on the Node has this entry, which core then removes once the Machine lacks it.
pub(crate) fn core_lists(node: &Node, list: &LabelKey, entry: &str) -> bool {
    node.annotation(list).is_some_and(|text| text.split(',').any(|own| own == entry))
}

/// A time too far off to be written is never.
pub fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Since when each key of a set of labels has been as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelClock {
    /// Stands for every key that is not in `recent`.
    since: Timestamp,
    /// Sorted by key. Every Machine has a clock, and a tree's first node alone is half a KiB.
    recent: Vec<(LabelKey, Change)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Change {
    at: Timestamp,
    /// The key had been absent for a whole head start, so core can't hold another value for it.
    is_new: bool,
}

impl LabelClock {
    pub fn new(first_seen: Timestamp) -> Self {
        Self { since: first_seen, recent: Vec::new() }
    }

    pub fn observe(&mut self, old: &Labels, new: &Labels, now: Timestamp, head_start: HeadStart) {
        self.recent.retain(|(_, change)| after(change.at, head_start.or_default()) > now);
        let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).map(|(key, _)| key);
        for key in changed.chain(old.keys().filter(|key| !new.contains_key(*key))) {
            match self.position(key) {
                Ok(at) => self.recent[at].1 = Change { at: now, is_new: false },
                Err(at) => {
                    let change = Change { at: now, is_new: !old.contains_key(key) };
                    self.recent.insert(at, (key.clone(), change));
                }
            }
        }
        self.recent.shrink_to_fit();
    }

    fn position(&self, key: &LabelKey) -> Result<usize, usize> {
        self.recent.binary_search_by(|(other, _)| other.cmp(key))
    }

    fn change(&self, key: &LabelKey) -> Option<Change> {
        self.position(key).ok().map(|at| self.recent[at].1)
    }

    pub(crate) fn since(&self, key: &LabelKey) -> Timestamp {
        self.change(key).map_or(self.since, |change| change.at)
    }

    /// Whether the key was seen to change within the head start.
    pub(crate) fn has_just_changed(&self, key: &LabelKey, head_start: HeadStart, now: Timestamp) -> bool {
        self.change(key).is_some_and(|change| after(change.at, head_start.or_default()) > now)
    }

    /// Until when a lagging cache might show another value for the key. Any key may have changed just
    /// before we first saw it.
    pub(crate) fn other_value_until(&self, key: &LabelKey, head_start: HeadStart) -> Option<Timestamp> {
        let is_new = self.change(key).is_some_and(|change| change.is_new);
        (!is_new).then(|| after(self.since(key), head_start.or_default()))
    }
}
