//! What becomes of a recorded key whose policy is absent.

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::record::Entry;

use super::draft::Draft;
use super::scene::Scene;
use crate::{Field, Issue, Source};

pub(super) enum Missing {
    /// The key stays as it is for now, with this entry.
    Kept(Entry),
    /// The policy had `keepOnDelete`. The key stays, and leaves the record.
    Disowned,
}

/// Why an absent policy's key stays for now, if it does.
fn wait_for(
    scene: &Scene<'_>,
    place: (Field, &LabelKey),
    entry: &Entry,
    draft: &mut Draft<'_>,
) -> Option<Issue> {
    let policy = scene.group.absent_policy(place, entry)?;
    if scene.group.may_yet_come(entry) {
        return Some(scene.group.policy_missing(policy));
    }
    let is_over = draft.proceed_or_wake_at(scene.context.deletions?.grace_ends(policy));
    (!is_over).then(|| Issue::DeletionGrace(policy.clone()))
}

fn with_last_word(scene: &Scene<'_>, entry: &Entry) -> Entry {
    let last_word = entry.policy.as_ref().and_then(|policy| scene.context.deletions?.kept_on_delete(policy));
    let mut entry = entry.clone();
    entry.keep_on_delete = last_word.unwrap_or(entry.keep_on_delete);
    entry
}

/// For a key that no source wants. `None` when it is to be taken back as any other.
pub(super) fn unwanted(
    scene: &Scene<'_>,
    place: (Field, &LabelKey),
    entry: &Entry,
    draft: &mut Draft<'_>,
) -> Option<Missing> {
    scene.group.absent_policy(place, entry)?;
    let entry = with_last_word(scene, entry);
    if let Some(issue) = wait_for(scene, place, &entry, draft) {
        draft.await_policy_holding_gate(issue);
        return Some(Missing::Kept(entry));
    }
    if !entry.keep_on_delete {
        return None;
    }
    // Giving up a claim can't be undone either.
    Some(if draft.proceed_or_ask_to_confirm() { Missing::Disowned } else { Missing::Kept(entry) })
}

/// Whether another policy has to wait before it gives the key another value. A policy that may be long in
/// coming holds back only what it is known to have outranked.
pub(super) fn holds_back(
    scene: &Scene<'_>,
    place: (Field, &LabelKey),
    entry: &Entry,
    taker: &Source,
    draft: &mut Draft<'_>,
) -> bool {
    if taker.policy().is_none() {
        return false;
    }
    match wait_for(scene, place, entry, draft) {
        None => false,
        Some(Issue::PolicyMissing { .. }) if !entry.outranks => false,
        Some(issue) => {
            draft.await_policy_holding_gate(issue);
            true
        }
    }
}

/// Why a policy's role waits: the role that an absent policy gave is still there, and a Node has only one.
pub(super) fn awaited_role(scene: &Scene<'_>, key: &LabelKey, draft: &mut Draft<'_>) -> Option<Issue> {
    if !scene.offers.is_assigned_role(key) {
        return None;
    }
    let mut roles =
        scene.record.labels.iter().filter(|(other, _)| *other != key && other.domain() == key.domain());
    roles.find_map(|(role, entry)| wait_for(scene, (Field::Label, role), entry, draft))
}
