//! What should become of each label: which source has it, and whether we claim, follow, keep or remove it.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::record::Entry;
use capi_label_sync_api::report::SourceKind;
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{LabelKey, LabelValue};

use super::draft::Draft;
use super::missing::{self, Missing};
use super::scene::{MAX_KEYS_FROM_NODE, Scene};
use super::step::Verdict;
use crate::group::Offer;
use crate::head_start::after;
use crate::refusal::{forbidden, is_cloud_label};
use crate::{Field, Issue, Kept, Refusal, Source, precedence};

pub(super) type Decisions = BTreeMap<LabelKey, Decision>;

#[derive(Clone, Debug)]
pub(super) struct Decision {
    pub source: Option<Source>,
    pub fate: Fate,
    /// Its entry in the record, if it needs one.
    pub entry: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// We put this value on the Machine and on the Node.
    Give(LabelValue),
    /// The Machine's value is someone else's to set, or must stay. The Node gets it.
    Follow(LabelValue),
    /// Neither side is touched.
    Leave,
    /// It goes from the Machine and from the Node.
    Remove,
    /// We give up our claim, since the template has the key. It goes from the Node.
    Unclaim,
    /// It goes from the Node only.
    Withdraw,
    /// We give up our claim, and it stays on both sides.
    Disown,
}

impl Decision {
    /// Whether its Node is left as it is, whatever becomes of the Machine.
    pub(super) fn spares_node(&self, scene: &Scene<'_>, key: &LabelKey) -> bool {
        match self.fate {
            Fate::Give(_) | Fate::Follow(_) => scene.anothers_value(key).is_some(),
            _ => scene.stays_on_node(key),
        }
    }

    /// A Node that is ahead of its Machine is not taken back to it.
    pub(super) fn never_backwards(mut self, scene: &Scene<'_>, key: &LabelKey) -> Self {
        if matches!(self.fate, Fate::Follow(_)) && scene.is_overtaken(key) {
            self.fate = Fate::Leave;
        }
        self
    }

    pub(super) fn verdict(self) -> Verdict {
        let value = match self.fate {
            Fate::Give(value) | Fate::Follow(value) => Some(value),
            _ => None,
        };
        Verdict { source: self.source, value }
    }
}

pub(super) fn labels(scene: &Scene<'_>, draft: &mut Draft<'_>) -> Decisions {
    let mut keys: BTreeSet<&LabelKey> = scene.offers.labels.keys().collect();
    keys.extend(scene.group.template().keys().chain(scene.record.labels.keys()));
    if let Some(machine) = scene.machine {
        keys.extend(machine.meta.labels.keys());
        let listed = scene.node.node().into_iter().flat_map(|node| &node.core_list);
        let only_listed = listed.filter(|key| key.in_default_domain() && !keys.contains(key));
        keys.extend(only_listed.take(MAX_KEYS_FROM_NODE).collect::<Vec<_>>());
    }
    refuse_machines_own(scene, draft);
    // A cloud label that is no longer allowed is still taken back.
    let was_allowed = |key: &LabelKey| is_cloud_label(key) && scene.record.labels.contains_key(key);
    let allowed = keys.into_iter().filter(|key| refusal(scene, key).is_none() || was_allowed(key));
    let decide = |key: &LabelKey| {
        Some((key.clone(), Label::new(scene, key).decide(draft)?.never_backwards(scene, key)))
    };
    allowed.filter_map(decide).collect()
}

fn refusal(scene: &Scene<'_>, key: &LabelKey) -> Option<Refusal> {
    if is_cloud_label(key) {
        return scene.group.forbids_label(key);
    }
    forbidden(Field::Label, key, scene.is_control_plane())
}

/// A template's refused keys are told of for the group as a whole.
fn refuse_machines_own(scene: &Scene<'_>, draft: &mut Draft<'_>) {
    let Some(machine) = scene.machine else { return };
    for key in machine.meta.labels.keys() {
        if let Some(cause) = refusal(scene, key)
            && scene.group.in_scope(key)
            && !machine.claimed_labels.contains(key)
            && !scene.group.template_has(scene.machine, key)
        {
            draft.note(Issue::refused(Field::Label, key.as_str(), Source::Machine, cause));
        }
    }
}

/// What is known of one key.
struct Label<'a> {
    scene: &'a Scene<'a>,
    key: &'a LabelKey,
    on_machine: Option<&'a LabelValue>,
    old: Option<Entry>,
}

impl<'a> Label<'a> {
    fn new(scene: &'a Scene<'a>, key: &'a LabelKey) -> Self {
        let mut label = Self {
            scene,
            key,
            on_machine: scene.on_machine(key),
            old: scene.record.labels.get(key).cloned(),
        };
        // Our field manager proves that we wrote it, should the record have been deleted.
        if label.old.is_none() && scene.machine.is_some_and(|machine| machine.claimed_labels.contains(key)) {
            label.old = Some(label.entry(&Source::Group, true));
        }
        label
    }

    fn entry(&self, source: &Source, claimed: bool) -> Entry {
        let scene = self.scene;
        let mut entry = scene.entry((Field::Label, self.key), source, scene.group.scoped_by(self.key));
        entry.claimed = claimed && self.scene.machine.is_some();
        entry
    }

    fn is_claimed(&self) -> bool {
        self.old.as_ref().is_some_and(|entry| entry.claimed)
    }

    fn core_holds(&self) -> bool {
        self.scene.group.id().is_some()
            && self.scene.machine.is_some_and(|m| m.core_labels.contains(self.key))
    }

    fn in_set(&self) -> Option<&LabelValue> {
        self.scene.group.set_of(self.scene.machine?)?.template_labels.valid.get(self.key)
    }

    fn is_templates(&self) -> bool {
        self.scene.group.template_has(self.scene.machine, self.key)
    }

    fn decide(&self, draft: &mut Draft<'_>) -> Option<Decision> {
        let group = self.scene.group;
        if !group.carries(self.key) {
            return self.unwanted(draft);
        }
        let offer = self.scene.offers.labels.get(self.key);
        let is_machines_own = self.on_machine.is_some() && !self.is_claimed();
        let sources = [
            self.is_templates().then_some(SourceKind::Template),
            offer.map(|offer| offer.source.kind()),
            is_machines_own.then_some(SourceKind::Machine),
        ];
        let Some(winner) = precedence::strongest(sources.into_iter().flatten(), |source| *source) else {
            return self.unwanted(draft);
        };
        Some(match (winner, self.scene.machine) {
            (SourceKind::Template, Some(machine)) => self.by_template(machine, offer.is_some(), draft),
            (SourceKind::Template, None) => self.give(group.template().get(self.key)?, Source::Template),
            (SourceKind::Group | SourceKind::Policy, _) => self.by_offer(offer?, draft),
            (SourceKind::Machine, _) => self.follow(Source::Machine, false),
        })
    }

    fn give(&self, value: &LabelValue, source: Source) -> Decision {
        Decision {
            fate: Fate::Give(value.clone()),
            entry: Some(self.entry(&source, true)),
            source: Some(source),
        }
    }

    fn follow(&self, source: Source, claim: bool) -> Decision {
        // Core's list tracks a default-domain key, so only a claim or an earlier entry needs the record.
        let is_recorded =
            self.old.is_some() || (self.on_machine.is_some() && (claim || !self.key.in_default_domain()));
        Decision {
            fate: self.on_machine.cloned().map_or(Fate::Leave, Fate::Follow),
            entry: is_recorded.then(|| self.entry(&source, claim)),
            source: Some(source),
        }
    }

    fn by_template(&self, machine: &Machine, offered: bool, draft: &mut Draft<'_>) -> Decision {
        let group = self.scene.group;
        let key = self.key;
        let wanted = group.template().get(key);
        let mut decision = self.follow(Source::Template, offered || self.is_claimed());
        // A key on its way out of the template is still wanted if another source has it.
        if wanted == self.on_machine && (wanted.is_some() || !offered) {
            return decision;
        }
        // Some control plane providers never pass their template's labels on.
        let is_ours_to_set = self.on_machine.is_none() || (self.is_claimed() && !self.core_holds());
        if group.is_control_plane()
            && is_ours_to_set
            && let Some(value) = wanted
        {
            if let Some(cause) = group.selector_keys.get(key) {
                draft.note(Issue::refused(Field::Label, key.as_str(), Source::Template, cause.clone()));
                return decision;
            }
            let context = self.scene.context;
            let since = [context.machine_clock, context.template_clock]
                .into_iter()
                .flatten()
                .map(|c| c.since(key))
                .max();
            if since
                .is_none_or(|since| draft.proceed_or_wake_at(after(since, context.head_start.or_default())))
            {
                return self.give(value, Source::Template);
            }
        }
        // A value that someone else put there is about to be reverted by core.
        if !self.core_holds() && !machine.claimed_labels.contains(key) && self.on_machine != self.in_set() {
            decision.fate = Fate::Leave;
        }
        let issue =
            if self.scene.is_stranded() { Issue::StrandedWithout } else { Issue::Undelivered }(key.clone());
        // An outdated MachineSet may never get the label, and its new Nodes must not stay gated for that.
        if self.on_machine == self.in_set() && !group.outdated_fields(machine).is_empty() {
            draft.out_of_sync_sparing_gate(issue);
        } else {
            draft.out_of_sync_holding_gate(issue);
        }
        decision
    }

    fn by_offer(&self, offer: &Offer<LabelValue>, draft: &mut Draft<'_>) -> Decision {
        let group = self.scene.group;
        let place = (Field::Label, self.key);
        if let Some(why) = self.old.as_ref().and_then(|entry| group.keeps_from(place, entry, &offer.source)) {
            return self.keep(why, draft);
        }
        let is_a_change = self.last_given().is_none_or(|value| *value != offer.value);
        if is_a_change
            && let Some(old) = &self.old
            && missing::holds_back(self.scene, place, old, &offer.source, draft)
        {
            return self.as_it_is(old.clone());
        }
        // `roles` reads the group, so the same policy can have another value for an orphan.
        let is_orphans = self.old.as_ref().is_some_and(|entry| group.lost_its_deployment(entry));
        if is_orphans
            && offer.source.policy().is_some()
            && self.on_machine.is_some_and(|it| *it != offer.value)
        {
            return self.keep(Kept::Orphaned, draft);
        }
        let is_new = self.old.is_none() && offer.source.policy().is_some();
        let obstruction = (self.obstruction(offer))
            .or_else(|| is_new.then(|| missing::awaited_role(self.scene, self.key, draft))?)
            .or_else(|| is_new.then(|| self.take_room(&offer.source, draft))?);
        let Some(issue) = obstruction else { return self.give(&offer.value, offer.source.clone()) };
        draft.note(issue);
        match self.on_machine {
            Some(value) if self.is_claimed() => Decision {
                source: Some(offer.source.clone()),
                fate: Fate::Follow(value.clone()),
                entry: self.old.clone(),
            },
            Some(_) => self.follow(Source::Machine, false),
            None => {
                let nothing = Decision { source: None, fate: Fate::Leave, entry: None };
                Decision { source: Some(offer.source.clone()), ..self.unwanted(draft).unwrap_or(nothing) }
            }
        }
    }

    /// What keeps an offer's value off a Machine that doesn't have it yet.
    fn obstruction(&self, offer: &Offer<LabelValue>) -> Option<Issue> {
        let group = self.scene.group;
        let machine = self.scene.machine?;
        if self.on_machine == Some(&offer.value) {
            return None;
        }
        if let Some(cause) = group.selector_keys.get(self.key) {
            return Some(Issue::refused(
                Field::Label,
                self.key.as_str(),
                offer.source.clone(),
                cause.clone(),
            ));
        }
        let is_held = offer.source == Source::Group && group.current_only.contains(self.key);
        (is_held && !group.is_current(machine)).then(|| Issue::Held(self.key.clone()))
    }

    /// Sets aside room in the record for a policy's new key, and returns the refusal if there is none.
    fn take_room(&self, source: &Source, draft: &mut Draft<'_>) -> Option<Issue> {
        let fits = draft.room.take(self.scene.record, self.key, &self.entry(source, true));
        (!fits).then(|| Issue::refused(Field::Label, self.key.as_str(), source.clone(), Refusal::RecordFull))
    }

    fn last_given(&self) -> Option<&LabelValue> {
        if self.scene.machine.is_some() {
            self.on_machine
        } else {
            self.scene.node.node()?.labels.get(self.key)
        }
    }

    /// The Node goes on following the Machine's value.
    fn as_it_is(&self, entry: Entry) -> Decision {
        Decision {
            source: None,
            fate: self.on_machine.cloned().map_or(Fate::Leave, Fate::Follow),
            entry: Some(entry),
        }
    }

    fn keep(&self, why: Kept, draft: &mut Draft<'_>) -> Decision {
        let fate = match self.on_machine {
            Some(value) if !matches!(why, Kept::DryRun(_)) => Fate::Follow(value.clone()),
            _ => Fate::Leave,
        };
        draft.note(Issue::Kept { field: Field::Label, key: self.key.clone(), why });
        Decision { source: None, fate, entry: self.old.clone() }
    }

    /// No source has the key, or it is out of scope.
    fn unwanted(&self, draft: &mut Draft<'_>) -> Option<Decision> {
        let Self { scene, key, .. } = *self;
        let is_listed =
            scene.machine.is_some() && scene.node.node().is_some_and(|node| node.core_list.contains(key));
        let Some(old) = &self.old else {
            // On the word of core's list, we remove only what core itself would.
            let is_cores =
                is_listed && key.in_default_domain() && !crate::refusal::is_control_plane_role(key);
            return is_cores.then_some(Decision { source: None, fate: Fate::Withdraw, entry: None });
        };
        // Only taking an ignored label off the Machine takes it off the Node.
        let is_ignored = scene.offers.ignored.contains(key);
        if is_ignored && self.on_machine.is_some() {
            return Some(Decision { source: None, fate: Fate::Disown, entry: None });
        }
        // Where the Machine is the source and has lost the key, there is nothing to be unsure of.
        let is_moot = scene.machine.is_some()
            && self.on_machine.is_none()
            && (old.from == SourceKind::Machine || is_ignored);
        if let Some(why) =
            scene.group.keeps(Field::Label, key, old).filter(|why| !is_moot || *why == Kept::ControlPlaneRole)
        {
            return Some(self.keep(why, draft));
        }
        let missing = if is_moot { None } else { missing::unwanted(scene, (Field::Label, key), old, draft) };
        match missing {
            Some(Missing::Kept(entry)) => return Some(self.as_it_is(entry)),
            Some(Missing::Disowned) => {
                return Some(Decision { source: None, fate: Fate::Disown, entry: None });
            }
            None => {}
        }
        let fate = if self.on_machine.is_none() || !old.claimed {
            Fate::Withdraw
        } else if scene.group.selector_keys.contains_key(key) && !self.core_holds() {
            return Some(self.keep(Kept::UsedBySelector, draft));
        } else if self.is_templates() {
            Fate::Unclaim
        } else {
            Fate::Remove
        };
        // Core was told to copy this key too, so it is core's while the Machine has it.
        if fate == Fate::Withdraw && is_listed && self.on_machine.is_some() {
            return None;
        }
        let is_clean = scene.node.is_clean(|node| node.labels.contains_key(key)) || scene.stays_on_node(key);
        let is_done = fate == Fate::Withdraw && is_clean;
        if is_done && !is_listed {
            return None;
        }
        Some(Decision { source: None, fate, entry: (!is_done).then(|| old.clone()) })
    }
}
