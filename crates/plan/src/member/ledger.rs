//! Sorts one kind of annotation or taint into what is wanted, kept, left to core and taken back.

use std::collections::BTreeMap;

use capi_label_sync_api::record::Entry;
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::Node;

use super::draft::Draft;
use super::extra::Extra;
use super::missing::{self, Missing};
use super::scene::Scene;
use crate::group::Offer;
use crate::refusal::forbidden;
use crate::{Issue, Kept, Refusal, Source};

pub(super) struct Ledger<'a, K, V> {
    /// Each with whether the record has it yet.
    pub wanted: Vec<(&'a K, &'a V, bool)>,
    pub unwanted: Vec<&'a K>,
    pub record: BTreeMap<K, Entry>,
}

/// One kind, as it is offered and recorded.
pub(super) struct Book<'a, K, V> {
    pub offers: &'a BTreeMap<K, Offer<V>>,
    pub stored: &'a BTreeMap<K, Entry>,
    pub text_of: fn(&V) -> &str,
    /// False for a hold, which nothing else would ever lift.
    pub may_be_left: bool,
    /// Whether the Node has one that is ours to take back.
    pub is_on: &'a dyn Fn(&Node, &K) -> bool,
}

/// For an annotation that the Machine itself gave.
fn has_left_machine(id: &impl Extra, entry: &Entry, scene: &Scene<'_>) -> bool {
    entry.from == SourceKind::Machine
        && scene.machine.is_some_and(|machine| !machine.core_extras.annotations.contains_key(id.key()))
}

impl<'a, K: Extra, V> Book<'a, K, V> {
    pub(super) fn sort(&self, scene: &Scene<'_>, draft: &mut Draft<'_>) -> Ledger<'a, K, V> {
        let mut ledger = Ledger { wanted: Vec::new(), unwanted: Vec::new(), record: BTreeMap::new() };
        let allowed = |id: &K| forbidden(K::FIELD, id.key(), scene.is_control_plane()).is_none();
        for (id, entry) in self.stored.iter().filter(|(id, _)| allowed(id)) {
            let staying = match self.offers.get(id) {
                Some(offer) => self.kept_from(offer, (id, entry), scene, draft).then(|| entry.clone()),
                None => self.not_offered((id, entry), &mut ledger.unwanted, scene, draft),
            };
            ledger.record.extend(staying.map(|entry| (id.clone(), entry)));
        }
        for (id, offer) in self.offers {
            if ledger.record.contains_key(id) {
                continue;
            }
            let entry = scene.entry((K::FIELD, id.key()), &offer.source, id.included_by(scene.group));
            let is_recorded = self.stored.contains_key(id);
            if self.yields_to_core(id, offer, scene, draft) {
                ledger.record.extend(is_recorded.then(|| (id.clone(), entry)));
            } else if is_recorded || draft.room.take(scene.record, id, &entry) {
                ledger.wanted.push((id, &offer.value, is_recorded));
                ledger.record.insert(id.clone(), entry);
            } else {
                draft.note(Issue::refused(
                    K::FIELD,
                    id.key().as_str(),
                    offer.source.clone(),
                    Refusal::RecordFull,
                ));
            }
        }
        ledger
    }

    /// Whether a recorded key stays as it is although it is offered.
    fn kept_from(
        &self,
        offer: &Offer<V>,
        (id, entry): (&K, &Entry),
        scene: &Scene<'_>,
        draft: &mut Draft<'_>,
    ) -> bool {
        if let Some(why) = scene.group.keeps_from((K::FIELD, id.key()), entry, &offer.source) {
            draft.note(Issue::Kept { field: K::FIELD, key: id.key().clone(), why });
            return true;
        }
        let is_a_change =
            scene.node.node().and_then(|node| id.on(node)) != Some((self.text_of)(&offer.value));
        is_a_change && missing::holds_back(scene, (K::FIELD, id.key()), entry, &offer.source, draft)
    }

    /// Returns the entry that stays in the record.
    fn not_offered(
        &self,
        (id, entry): (&'a K, &Entry),
        unwanted: &mut Vec<&'a K>,
        scene: &Scene<'_>,
        draft: &mut Draft<'_>,
    ) -> Option<Entry> {
        let node = scene.node.node();
        if scene.offers.ignored.contains(id.key()) && !has_left_machine(id, entry, scene) {
            return None;
        }
        let is_overruled = |why: &Kept| *why == Kept::ControlPlaneRole && id.is_kept_off(scene.offers);
        if let Some(why) = scene.group.keeps(K::FIELD, id.key(), entry).filter(|why| !is_overruled(why)) {
            draft.note(Issue::Kept { field: K::FIELD, key: id.key().clone(), why });
            return Some(entry.clone());
        }
        match missing::unwanted(scene, (K::FIELD, id.key()), entry, draft) {
            Some(Missing::Kept(entry)) => return Some(entry),
            Some(Missing::Disowned) if self.may_be_left => return None,
            Some(Missing::Disowned) | None => {}
        }
        if id.is_cores(scene.group, scene.machine, node) {
            // Core never lists an annotation that got there first, so removing that one day falls to us.
            let is_listed = node.is_some_and(|node| id.is_listed(node));
            return (!is_listed).then(|| scene.entry((K::FIELD, id.key()), &Source::Template, None));
        }
        if scene.node.is_clean(|node| (self.is_on)(node, id)) {
            return None;
        }
        unwanted.extend(node.map(|_| id));
        Some(entry.clone())
    }

    /// Core's annotations and taints are the strongest source, as template labels are: it puts its value back.
    fn yields_to_core(&self, id: &K, offer: &Offer<V>, scene: &Scene<'_>, draft: &mut Draft<'_>) -> bool {
        let node = scene.node.node();
        let offered = (self.text_of)(&offer.value);
        let Some(cores) = id.cores_value(scene.machine, node).filter(|cores| *cores != offered) else {
            return false;
        };
        draft.note(Issue::conflict((K::FIELD, id.key()), &Source::Template, &offer.source, &offered));
        if node.is_some_and(|node| id.on(node) != Some(cores)) {
            draft.out_of_sync_holding_gate(Issue::NotCopied { field: K::FIELD, key: id.key().clone() });
        }
        true
    }
}
