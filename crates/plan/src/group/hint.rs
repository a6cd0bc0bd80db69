//! The text of an autoscaler hint. The autoscaler splits it at commas, trims nothing, drops a label with no `=`,
//! and lets a label's last entry win.

use std::collections::BTreeSet;
use std::fmt;

use capi_label_sync_api::{LabelKey, LabelValue, TaintId, names};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HintKey {
    Label(LabelKey),
    Taint(TaintId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hint {
    Labels,
    Taints,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Correction {
    pub value: String,
    pub stale: Vec<HintKey>,
}

/// An entry is `key=value`, `key=value:Effect` or `key:Effect`. Gives those three parts.
fn parts(entry: &str) -> (&str, &str, Option<&str>) {
    let (pair, effect) = entry.rsplit_once(':').map_or((entry, None), |(pair, effect)| (pair, Some(effect)));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    (key, value, effect)
}

impl HintKey {
    /// `None` for an entry that names no label or taint.
    pub(crate) fn of(entry: &str) -> Option<Self> {
        match parts(entry) {
            (key, _, None) => key.parse().ok().map(Self::Label),
            (key, _, Some(effect)) => format!("{key}:{effect}").parse().ok().map(Self::Taint),
        }
    }

    fn entry(&self, value: &LabelValue) -> String {
        match self {
            Self::Label(key) => format!("{key}={value}"),
            Self::Taint(TaintId { key, effect }) => format!("{key}={value}:{effect:?}"),
        }
    }
}

impl fmt::Display for HintKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) => key.fmt(f),
            Self::Taint(id) => id.fmt(f),
        }
    }
}

impl Hint {
    pub(super) const BOTH: [Self; 2] = [Self::Labels, Self::Taints];

    pub(super) fn annotation(self) -> &'static LabelKey {
        match self {
            Self::Labels => &names::AUTOSCALER_LABELS,
            Self::Taints => &names::AUTOSCALER_TAINTS,
        }
    }

    /// The entries as their author meant them. No key or value has white space in it.
    fn meant(self, written: &str) -> impl Iterator<Item = String> {
        let entries = written.split(',').map(|entry| entry.split_whitespace().collect::<String>());
        entries.filter(|entry| !entry.is_empty()).map(move |entry| {
            if self == Self::Labels && !entry.contains('=') { format!("{entry}=") } else { entry }
        })
    }

    pub(super) fn keys(self, written: Option<&str>) -> Vec<HintKey> {
        self.meant(written.unwrap_or_default()).filter_map(|entry| HintKey::of(&entry)).collect()
    }

    /// The value that the autoscaler reads for a key.
    fn read<'a>(entries: &[&'a str], key: &HintKey) -> Option<&'a str> {
        entries.iter().rev().find_map(|entry| match key {
            HintKey::Label(key) => entry.strip_prefix(key.as_str())?.strip_prefix('='),
            HintKey::Taint(_) => (HintKey::of(entry).as_ref() == Some(key)).then(|| parts(entry).1),
        })
    }

    /// Drops each label that a later entry for its key overrules.
    fn without_outvoted(self, written: &str) -> String {
        let mut later = BTreeSet::new();
        let counts = |entry: &&str| {
            self == Self::Taints || entry.split_once('=').is_none_or(|(key, _)| later.insert(key.to_owned()))
        };
        let mut entries: Vec<_> = written.rsplit(',').filter(counts).collect();
        entries.reverse();
        entries.join(",")
    }

    /// The hint with other people's entries as they are, followed by ours for what it must say besides. Also
    /// returns which are then ours.
    pub(super) fn with_ours(
        self,
        written: Option<&str>,
        ours: &[String],
        wanted: &[(HintKey, LabelValue)],
        may_remove: bool,
    ) -> (Option<String>, Vec<String>) {
        let all: Vec<_> =
            written.filter(|text| !text.is_empty()).into_iter().flat_map(|it| it.split(',')).collect();
        let mut theirs = all.clone();
        let found =
            ours.iter().filter_map(|own| Some(theirs.remove(theirs.iter().rposition(|it| it == own)?)));
        let found: BTreeSet<_> = found.map(str::to_owned).collect();

        // A later label overrules an earlier one. A second taint would only add to the first.
        let needs_entry = |(key, value): &&(HintKey, LabelValue)| match Self::read(&theirs, key) {
            Some(read) => self == Self::Labels && read != value.as_str(),
            None => true,
        };
        let needed: Vec<_> = wanted.iter().filter(needs_entry).collect();
        let mut own: BTreeSet<_> = needed.iter().map(|(key, value)| key.entry(value)).collect();
        if !may_remove {
            let is_unwanted =
                |entry: &&String| wanted.iter().all(|(key, _)| HintKey::of(entry).as_ref() != Some(key));
            own.extend(found.iter().filter(is_unwanted).cloned());
        }
        let is_read_so = needed.iter().all(|(key, value)| Self::read(&all, key) == Some(value.as_str()));
        let text = if own == found && is_read_so {
            written.map(str::to_owned)
        } else {
            theirs.extend(own.iter().map(String::as_str));
            (!theirs.is_empty()).then(|| theirs.join(","))
        };
        (text, own.into_iter().collect())
    }

    /// The hint with the wanted entries in it, the stale ones out, and the rest as they were meant. `None` if
    /// the autoscaler reads it so already.
    pub(super) fn correct(
        self,
        written: &str,
        wanted: &[(HintKey, LabelValue)],
        is_stale: impl Fn(&HintKey) -> bool,
    ) -> Option<Correction> {
        let written = &self.without_outvoted(written);
        let mut entries = Vec::new();
        let mut stale = Vec::new();
        let mut seen = Vec::new();
        for entry in self.meant(written) {
            let Some(key) = HintKey::of(&entry) else {
                entries.push(entry);
                continue;
            };
            match wanted.iter().find(|(own, _)| *own == key) {
                Some(_) if seen.contains(&key) => {}
                Some((_, value)) if parts(&entry).1 != value.as_str() => entries.push(key.entry(value)),
                None if is_stale(&key) => stale.push(key.clone()),
                _ => entries.push(entry),
            }
            seen.push(key);
        }
        let lacking = wanted.iter().filter(|(key, _)| !seen.contains(key));
        entries.extend(lacking.map(|(key, value)| key.entry(value)));
        let is_right = written.split(',').filter(|entry| !entry.trim().is_empty()).eq(&entries);
        (!is_right).then(|| Correction { value: entries.join(","), stale })
    }
}

#[cfg(test)]
mod tests {
    use super::Hint::{Labels, Taints};
    use super::*;

    #[test]
    fn a_hint_is_corrected_to_what_the_autoscaler_must_read() {
        for (hint, written, wanted, expected) in [
            (Labels, "", "a=1", Some("a=1")),
            (Labels, "z=9,a=0", "a=1", Some("z=9,a=1")),
            (Labels, "z=9,a=", "a=", None),
            (Labels, "z=9,a=,", "a=", None),
            (Labels, "z=9, a=1", "a=1", Some("z=9,a=1")),
            (Labels, "a=1, z=9", "a=1", Some("a=1,z=9")),
            (Labels, "a = 1\n", "a=1", Some("a=1")),
            (Labels, "a", "a=", Some("a=")),
            (Labels, "a=1,z", "a=1", Some("a=1,z=")),
            (Labels, "a=1,a=2", "a=1", Some("a=1")),
            (Labels, "a=0,z=9,a=1", "a=1", None),
            (Labels, "stale=1,a=1", "a=1", Some("a=1")),
            (Taints, "gpu:NoSchedule", "gpu=:NoSchedule", None),
            (Taints, "z:NoExecute, gpu:NoSchedule", "gpu=:NoSchedule", Some("z:NoExecute,gpu:NoSchedule")),
            (Taints, "gpu=yes:NoExecute", "gpu=yes:NoSchedule", Some("gpu=yes:NoExecute,gpu=yes:NoSchedule")),
            (Taints, "stale:NoSchedule,gpu:NoSchedule", "gpu=:NoSchedule", Some("gpu:NoSchedule")),
        ] {
            let wanted = [(HintKey::of(wanted).unwrap(), parts(wanted).1.parse().unwrap())];
            let correct = |text| hint.correct(text, &wanted, |key| key.to_string().starts_with("stale"));
            assert_eq!(correct(written).map(|it| it.value).as_deref(), expected, "{written}");
            assert_eq!(expected.and_then(correct), None, "following the advice for {written}");
        }
    }

    #[test]
    fn only_our_own_entries_are_added_changed_and_removed() {
        for (hint, written, ours, wanted, expected, then_ours) in [
            (Labels, "", "", "a=1", "a=1", "a=1"),
            (Labels, "z=9, y", "", "a=1", "z=9, y,a=1", "a=1"),
            (Labels, "z=9,a=1", "a=1", "a=2", "z=9,a=2", "a=2"),
            (Labels, "a=1,z=9", "a=1", "a=1", "a=1,z=9", "a=1"),
            (Labels, "a=1,z=9", "a=1", "", "z=9", ""),
            (Labels, "a=1", "a=1", "", "", ""),
            (Labels, "a=1", "", "a=1", "a=1", ""),
            (Labels, "a=1", "", "", "a=1", ""),
            (Labels, "a=0", "", "a=1", "a=0,a=1", "a=1"),
            (Labels, "a=1,a=0", "a=1", "a=1", "a=0,a=1", "a=1"),
            (Labels, "z=9, a=1", "", "a=1", "z=9, a=1,a=1", "a=1"),
            (Labels, "a", "", "a=", "a,a=", "a="),
            (Labels, "z=9", "a=1", "a=1", "z=9,a=1", "a=1"),
            (Taints, "gpu:NoSchedule", "", "gpu=:NoSchedule", "gpu:NoSchedule", ""),
            (Taints, "gpu=old:NoSchedule", "", "gpu=new:NoSchedule", "gpu=old:NoSchedule", ""),
            (Taints, "z:NoExecute", "", "gpu=:NoSchedule", "z:NoExecute,gpu=:NoSchedule", "gpu=:NoSchedule"),
        ] {
            let list = |text: &str| text.split_terminator(',').map(str::to_owned).collect::<Vec<_>>();
            let wanted = Vec::from_iter(HintKey::of(wanted).zip(parts(wanted).1.parse().ok()));
            let (text, own) = hint.with_ours(Some(written), &list(ours), &wanted, true);
            assert_eq!(
                (text.as_deref().unwrap_or_default(), &own),
                (expected, &list(then_ours)),
                "{written}"
            );
            let again = hint.with_ours(text.as_deref(), &own, &wanted, true);
            assert_eq!(again, (text, own), "a second write after {written}");
        }
    }
}
