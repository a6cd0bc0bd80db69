//! Sums what a group's Nodes went through into its last few changes.

use std::collections::BTreeSet;
use std::time::Duration;

use capi_label_sync_api::Uid;
use capi_label_sync_api::report::{Change, ChangedKey, KeyAction, KeyField, ReportStatus};
use jiff::Timestamp;

use crate::{KeyChange, Reason, after};

const MAX_CHANGES: usize = 10;
const MAX_KEYS: usize = 20;
/// A change that has reached no further Node for this long is stuck, and is told of as it stands.
const QUIET: Duration = Duration::from_secs(10);
/// A group that never comes to rest is told of this often.
const LONGEST: Duration = Duration::from_mins(1);

fn obstacles(status: &ReportStatus) -> impl Iterator<Item = Reason> {
    status.obstacles.iter().filter_map(|obstacle| Reason::parse(&obstacle.reason))
}

/// Whether more Nodes are about to change without anyone's help, or may be let go at any moment.
pub fn is_under_way(status: &ReportStatus) -> bool {
    obstacles(status).any(|reason| {
        matches!(
            reason,
            Reason::Syncing | Reason::CoreHeadStart | Reason::WaitingForCore | Reason::HeldByBudget
        )
    })
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// For one Node. This is where an annotation's values are left behind.
fn changed_key(change: &KeyChange) -> ChangedKey {
    let (field, key, effect) = change.key.parts();
    let shown = |value: &Option<String>| match field {
        KeyField::Annotation => None,
        KeyField::Label | KeyField::Taint => value.as_ref()?.parse().ok(),
    };
    ChangedKey {
        field,
        key: key.clone(),
        effect,
        action: match (&change.old, &change.new) {
            (None, _) => KeyAction::Added,
            (_, None) => KeyAction::Removed,
            _ => KeyAction::Changed,
        },
        old: shown(&change.old),
        new: shown(&change.new),
        source: change.source.kind(),
        policy: change.source.policy().map(ToString::to_string),
        nodes: 1,
        disruptive: change.is_disruptive(),
    }
}

fn is_same(one: &ChangedKey, other: &ChangedKey) -> bool {
    *one == ChangedKey { nodes: one.nodes, ..other.clone() }
}

/// A key that had another value on each Node must not crowd out the other keys.
fn least_needed(keys: &[ChangedKey]) -> Option<usize> {
    let is_repeat = |at: usize, key: &ChangedKey| {
        keys.iter()
            .take(at)
            .any(|it| (it.field, &it.key, it.disruptive) == (key.field, &key.key, key.disruptive))
    };
    keys.iter().enumerate().max_by_key(|(at, key)| (is_repeat(*at, key), !key.disruptive)).map(|(at, _)| at)
}

/// The change that is still reaching Nodes.
#[derive(Debug)]
struct Open {
    change: Change,
    nodes: BTreeSet<Uid>,
    opened: Timestamp,
    last_grew: Timestamp,
}

impl Open {
    fn new(now: Timestamp) -> Self {
        let change = Change { time: now, nodes: 0, disruptive: false, keys: Vec::new(), truncated: false };
        Self { change, nodes: BTreeSet::new(), opened: now, last_grew: now }
    }

    fn add(&mut self, key: ChangedKey, node: &Uid, now: Timestamp) {
        self.last_grew = now;
        self.nodes.insert(node.clone());
        let change = &mut self.change;
        change.nodes = u32::try_from(self.nodes.len()).unwrap_or(u32::MAX);
        change.disruptive |= key.disruptive;
        if let Some(known) = change.keys.iter_mut().find(|known| is_same(known, &key)) {
            known.nodes = known.nodes.saturating_add(1).min(change.nodes);
            return;
        }
        change.keys.push(key);
        change.keys.sort_by_key(|key| !key.disruptive);
        if change.keys.len() > MAX_KEYS
            && let Some(at) = least_needed(&change.keys)
        {
            change.keys.remove(at);
            change.truncated = true;
        }
    }
}

#[derive(Debug, Default)]
pub struct Journal {
    open: Option<Open>,
    /// The newest first.
    ended: Vec<Change>,
    /// A budget holds a change back from some of the group's Nodes.
    is_paced: bool,
    /// The Nodes of the newest ended change, while a budget may let it go on.
    resting: Option<BTreeSet<Uid>>,
}

impl Journal {
    /// Takes over a stored report's changes, unless it has some of its own: the report may then have those.
    pub fn recall(&mut self, stored: Option<&ReportStatus>) {
        let Some(stored) = stored else { return };
        if self.open.is_some() || !self.ended.is_empty() {
            return;
        }
        self.ended = stored.changes.iter().take(MAX_CHANGES).cloned().collect();
        for change in &mut self.ended {
            change.truncated |= change.keys.len() > MAX_KEYS;
            change.keys.truncate(MAX_KEYS);
        }
    }

    pub fn add(&mut self, change: &KeyChange, node: &Uid, now: Timestamp) {
        let now = whole_second(now);
        let key = changed_key(change);
        let mut open = self.open.take().or_else(|| self.reopen(&key, now)).unwrap_or_else(|| Open::new(now));
        open.add(key, node, now);
        self.open = Some(open);
    }

    /// A paced change is one entry, or its rounds would push all others out.
    fn reopen(&mut self, key: &ChangedKey, now: Timestamp) -> Option<Open> {
        let nodes = self.resting.take()?;
        let goes_on = self.ended.first()?.keys.iter().any(|known| is_same(known, key));
        goes_on.then(|| Open { change: self.ended.remove(0), nodes, opened: now, last_grew: now })
    }

    /// Takes each status of the group.
    pub fn follow(&mut self, status: &ReportStatus) {
        self.is_paced = obstacles(status).any(|reason| reason == Reason::HeldByBudget);
        // The last round's Nodes are no longer held, and have yet to change.
        if !is_under_way(status) {
            self.resting = None;
        }
    }

    /// The newest first. One that is under way is among them, so that a crash doesn't lose it.
    pub fn changes(&self) -> Vec<Change> {
        let open = self.open.iter().map(|open| &open.change);
        open.chain(&self.ended).take(MAX_CHANGES).cloned().collect()
    }

    /// When to end the change that is under way, if the group hasn't come to rest by then.
    pub fn due_at(&self) -> Option<Timestamp> {
        let open = self.open.as_ref()?;
        Some(after(open.last_grew, QUIET).min(after(open.opened, LONGEST)))
    }

    /// Returns the change that was under way, for its Event.
    pub fn end_change(&mut self) -> Option<Change> {
        let Open { change, nodes, .. } = self.open.take()?;
        self.resting = self.is_paced.then_some(nodes);
        self.ended.insert(0, change.clone());
        self.ended.truncate(MAX_CHANGES);
        Some(change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NodeKey;
    use crate::Source;
    use crate::trail::change_in_words;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn label(key: &str) -> NodeKey {
        NodeKey::Label(key.parse().unwrap())
    }

    fn add(journal: &mut Journal, key: NodeKey, values: [Option<&str>; 2], node: &str, second: i64) {
        let [old, new] = values.map(|value| value.map(str::to_owned));
        journal.add(&KeyChange { key, old, new, source: Source::Group }, &node.into(), at(second));
    }

    #[test]
    fn a_change_over_many_nodes_is_one_entry_with_its_keys_in_words() {
        let annotation = NodeKey::Annotation("a".parse().unwrap());
        let taint = NodeKey::Taint("t:NoExecute".parse().unwrap());
        for (key, values, words) in [
            (label("a"), [None, Some("")], "label a= added"),
            (label("a"), [Some("1"), Some("2")], r#"Disruptive: label a changed from "1" to "2""#),
            (label("a"), [Some("1"), None], "Disruptive: label a=1 removed"),
            (annotation.clone(), [None, Some("secret")], "annotation a added"),
            (annotation, [Some("secret"), Some("secret2")], "Disruptive: annotation a changed"),
            (taint.clone(), [None, Some("1")], "Disruptive: taint t=1:NoExecute added"),
            (taint, [Some("1"), None], "taint t=1:NoExecute removed"),
        ] {
            let mut journal = Journal::default();
            add(&mut journal, key.clone(), values, "n1", 0);
            add(&mut journal, key, values, "n2", 1);
            let change = journal.end_change().unwrap();
            let expected = format!("{words} on 2 Nodes (source: the group's own labels).");
            assert_eq!(change_in_words(&change, 1000), expected);
            assert!(!format!("{change:?}").contains("secret"));
            assert_eq!((journal.changes(), journal.end_change()), (vec![change], None));
        }
    }

    #[test]
    fn the_last_ten_are_kept_the_newest_first_and_across_a_restart() {
        let mut journal = Journal::default();
        for second in 0..12 {
            add(&mut journal, label("a"), [None, Some("1")], "n", second);
            let mut stored = ReportStatus::default();
            stored.changes = journal.changes();
            journal = Journal::default();
            journal.recall(Some(&stored));
        }
        journal.recall(Some(&ReportStatus::default()));
        let times: Vec<_> = journal.changes().iter().map(|change| change.time.as_second()).collect();
        assert_eq!(times, [11, 10, 9, 8, 7, 6, 5, 4, 3, 2]);
    }

    #[test]
    fn neither_additions_nor_one_keys_many_old_values_crowd_out_a_removal() {
        let mut journal = Journal::default();
        for number in 0..50 {
            add(&mut journal, label(&format!("new-{number}")), [None, Some("1")], "n", 0);
            add(&mut journal, label("mixed"), [Some(&number.to_string()), Some("x")], "n", 0);
        }
        add(&mut journal, label("gone"), [Some("1"), None], "n", 0);
        let change = journal.end_change().unwrap();
        let keys: Vec<_> = change.keys.iter().map(|it| it.key.as_str()).collect();
        assert_eq!((&keys[..3], keys.len(), change.truncated), (&["mixed", "gone", "new-0"][..], 20, true));
        let words = change_in_words(&change, 400);
        assert!(
            words.len() <= 400 && words.contains("gone=1 removed") && words.contains("and more"),
            "{words}"
        );
    }

    #[test]
    fn the_rounds_of_a_paced_change_are_one_entry_and_its_undo_another() {
        let finding = serde_json::json!({"reason": "HeldByBudget", "message": ""});
        let held = serde_json::from_value(serde_json::json!({"obstacles": [finding]})).unwrap();
        let mut journal = Journal::default();
        journal.follow(&held);
        for round in 0..12 {
            add(&mut journal, label("a"), [Some("1"), None], &format!("n{round}"), 100 * round);
            assert_eq!(journal.due_at(), Some(at(100 * round + 10)));
            journal.end_change();
        }
        add(&mut journal, label("a"), [None, Some("1")], "n0", 2000);
        let entries: Vec<_> = journal.changes().iter().map(|it| (it.time.as_second(), it.nodes)).collect();
        assert_eq!(entries, [(2000, 1), (0, 12)]);
    }

    #[test]
    fn a_change_that_is_stuck_or_never_rests_comes_due() {
        let mut journal = Journal::default();
        assert_eq!(journal.due_at(), None);
        for (second, due) in [(0, 10), (9, 19), (55, 60)] {
            add(&mut journal, label("a"), [None, Some("1")], "n", second);
            assert_eq!(journal.due_at(), Some(at(due)));
        }
    }
}
