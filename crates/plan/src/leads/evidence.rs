//! Whether a Node has taken a lead, and whether its Machine has followed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::leads::{Lead, Leads};
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::{Machine, Node};
use sha2::{Digest as _, Sha256};

use crate::NodeLookup;
use crate::group::ignores;

/// This is a stored form.
fn digest_of(value: &str) -> String {
    let start = Sha256::digest(value).iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    format!("{start:016x}")
}

pub(crate) fn annotation(key: &LabelKey, value: &str) -> Lead {
    Lead::Annotation { key: key.clone(), digest: digest_of(value) }
}

pub(crate) fn entry_for<'a>(lead: &Lead, record: &'a Record) -> Option<&'a Entry> {
    match lead {
        Lead::Label { key, .. } | Lead::NoLabel { key } => record.labels.get(key),
        Lead::Annotation { key, .. } => record.annotations.get(key),
        Lead::Taint { id, .. } => record.taints.get(id),
    }
}

pub(super) fn is_on_node(lead: &Lead, node: &Node) -> bool {
    match lead {
        Lead::Label { key, value } => node.labels.get(key) == Some(value),
        Lead::NoLabel { key } => !node.labels.contains_key(key),
        Lead::Annotation { key, digest } => node.annotation(key).is_some_and(|it| digest_of(it) == *digest),
        Lead::Taint { id, value } => {
            node.taint(id).is_some_and(|taint| taint.value.as_str() == value.as_str())
        }
    }
}

/// From then on its Node needs nothing of the group's leads.
pub(super) fn is_on_machine(lead: &Lead, machine: &Machine) -> bool {
    let Ok(record) = &machine.record else { return false };
    let entry = entry_for(lead, record);
    let labels = &machine.meta.labels;
    match lead {
        Lead::Label { key, value } => entry.is_some_and(|it| !it.leaving) && labels.get(key) == Some(value),
        Lead::NoLabel { key } => !(labels.contains_key(key) && entry.is_some_and(|it| it.claimed)),
        Lead::Annotation { .. } | Lead::Taint { .. } => entry.is_some(),
    }
}

/// Whether the Node has taken the lead and its Machine has yet to follow. One that can't be read may have.
pub(crate) fn may_be_ahead(lead: &Lead, machine: &Machine, node: NodeLookup<'_>) -> bool {
    !is_on_machine(lead, machine) && !node.is_clean(|node| is_on_node(lead, node))
}

/// A label that is on the Machine with no entry is the Machine's own, or one that we have given up.
fn is_let_go(lead: &Lead, entry: &Entry, machine: &Machine) -> bool {
    let is_its_own =
        matches!(lead, Lead::Label { key, value } if machine.meta.labels.get(key) == Some(value));
    entry.from != SourceKind::Template && (is_its_own || ignores(machine, lead.key()))
}

/// A Machine's record, with an entry for each key that its Node has ahead of it.
pub fn with_leads<'a>(
    record: &'a Record,
    machine: &Machine,
    node: Option<&Node>,
    leads: &Leads,
) -> Cow<'a, Record> {
    fn add<K: Ord + Clone>(entries: &mut BTreeMap<K, Entry>, key: &K, entry: &Entry) {
        let mut entry = entry.clone();
        (entry.claimed, entry.leaving) = (false, false);
        entries.insert(key.clone(), entry);
    }
    let mut whole = Cow::Borrowed(record);
    let Some(node) = node else { return whole };
    for (lead, entry) in &leads.entries {
        if entry_for(lead, record).is_some() || !is_on_node(lead, node) || is_let_go(lead, entry, machine) {
            continue;
        }
        match lead {
            Lead::Label { key, .. } => add(&mut whole.to_mut().labels, key, entry),
            Lead::Annotation { key, .. } => add(&mut whole.to_mut().annotations, key, entry),
            Lead::Taint { id, .. } => add(&mut whole.to_mut().taints, id, entry),
            Lead::NoLabel { .. } => {}
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_digest_is_the_start_of_the_values_sha_256() {
        assert_eq!(super::digest_of("x"), "2d711642b726b044");
    }
}
