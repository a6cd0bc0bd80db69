//! The text of an autoscaler hint. The autoscaler splits it at commas, trims nothing, drops a label with no `=`,
//! and lets a label's last entry win.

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

    /// The hint with the wanted entries in it, the stale ones out, and the rest as they were meant. `None` if
    /// the autoscaler reads it so already.
    pub(super) fn correct(
        self,
        written: &str,
        wanted: &[(HintKey, LabelValue)],
        is_stale: impl Fn(&HintKey) -> bool,
    ) -> Option<Correction> {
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
}
