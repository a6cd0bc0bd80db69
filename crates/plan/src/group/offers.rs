//! Settles, for each key, which of the group's own labels and its policies wins.

use std::collections::BTreeMap;
use std::fmt::Display;

use capi_label_sync_api::policy::RestartTaint;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::Group;
use capi_label_sync_api::{GroupKind, LabelKey, LabelValue, Taint, TaintId, names};

use super::inputs::Selected;
use super::roles;
use crate::refusal::{ANNOTATION_BUDGET, forbidden};
use crate::{Field, Issue, Refusal, Source, precedence};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Offer<V> {
    pub value: V,
    pub source: Source,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Offers {
    /// The strongest of the group's and the policies'. It is here even when the template outranks it: that is
    /// what gets a key claimed, so that it can move between sources.
    pub labels: BTreeMap<LabelKey, Offer<LabelValue>>,
    pub annotations: BTreeMap<LabelKey, Offer<String>>,
    pub taints: BTreeMap<TaintId, Offer<LabelValue>>,
    pub restart_taints: BTreeMap<TaintId, Offer<RestartTaint>>,
    /// The role is ambiguous or refused, so Nodes keep the one they have.
    pub role_unsettled: bool,
    /// The role label that `roles` gives.
    role: Option<LabelKey>,
    pub issues: Vec<Issue>,
    control_plane: bool,
}

/// What to say of two offers for one key, if they differ.
fn conflict<V: PartialEq + Display>(
    field: Field,
    key: &LabelKey,
    holder: &Offer<V>,
    challenger: &Offer<V>,
) -> Option<Issue> {
    let is_upset = precedence::outranks(&challenger.source, &holder.source);
    let (winner, loser) = if is_upset { (challenger, holder) } else { (holder, challenger) };
    (winner.value != loser.value)
        .then(|| Issue::conflict((field, key), &winner.source, &loser.source, &loser.value))
}

/// Keeps the stronger of this offer and any earlier one for the key.
fn settle<K: Ord, V: PartialEq + Display>(
    offers: &mut BTreeMap<K, Offer<V>>,
    (field, key, id): (Field, &LabelKey, K),
    offer: Offer<V>,
) -> Option<Issue> {
    let holder = offers.get(&id);
    let issue = holder.and_then(|holder| conflict(field, key, holder, &offer));
    if holder.is_none_or(|holder| precedence::outranks(&offer.source, &holder.source)) {
        offers.insert(id, offer);
    }
    issue
}

/// The one policy whose `roles` counts.
fn roles_policy(selected: &[Selected]) -> Option<&Selected> {
    selected.iter().find(|selected| selected.live && selected.policy.spec.roles.is_some())
}

pub(super) fn scoped_by<'a>(selected: &'a [Selected], key: &LabelKey) -> Option<&'a PolicyRef> {
    let lists = |s: &&Selected| {
        s.live
            && (s.policy.spec.labels.contains_key(key)
                || s.policy.spec.include.iter().any(|p| p.matches(key)))
    };
    let is_magnum = *key == names::MAGNUM_ROLE || *key == names::MAGNUM_NODE_GROUP;
    let sets_magnum =
        |s: &&Selected| is_magnum && s.policy.spec.roles.as_ref().is_some_and(|roles| roles.magnum_labels);
    selected.iter().find(lists).or_else(|| roles_policy(selected).filter(sets_magnum)).map(|s| &s.id)
}

pub(super) fn in_scope(selected: &[Selected], key: &LabelKey) -> bool {
    key.in_default_domain() || scoped_by(selected, key).is_some()
}

impl Offers {
    pub(super) fn gather(kind: GroupKind, group: &Group, selected: &[Selected]) -> Self {
        let mut offers = Self { control_plane: kind == GroupKind::ControlPlane, ..Self::default() };
        let in_scope = |key: &LabelKey| in_scope(selected, key);
        let template = &group.template_labels;
        for (key, cause) in &template.invalid {
            offers.refuse(Field::Label, key, Source::Template, Refusal::Invalid(*cause));
        }
        for key in template.valid.keys().filter(|key| in_scope(key)) {
            offers.allows(Field::Label, key, &Source::Template);
        }
        // A ClusterClass writes one map to both places, so there the group's copy is no source of its own.
        let is_echo = |key: &LabelKey| group.is_topology_owned() && template.valid.contains_key(key);
        for (key, value) in group.meta.labels.iter().filter(|(key, _)| in_scope(key) && !is_echo(key)) {
            offers.label(group, key, value, Source::Group);
        }
        let roles_policy = roles_policy(selected).map(|selected| &selected.id);
        for Selected { id, policy, .. } in selected.iter().filter(|selected| selected.live) {
            let source = Source::Policy(id.clone());
            for (key, value) in &policy.spec.labels {
                offers.label(group, key, value, source.clone());
            }
            if roles_policy == Some(id)
                && let Some(roles) = &policy.spec.roles
            {
                let assigned = roles::assign(kind, group, roles, id);
                for (key, value) in &assigned.labels {
                    offers.label(group, key, value, source.clone());
                }
                offers.role =
                    assigned.labels.keys().find(|key| key.domain() == Some(names::ROLE_DOMAIN)).cloned();
                offers.role_unsettled = assigned.unsettled;
                offers.issues.extend(assigned.issues);
            }
            for (key, value) in &policy.spec.annotations {
                offers.annotation(key, value, source.clone());
            }
            for taint in &policy.spec.taints {
                if offers.allows(Field::Taint, &taint.key, &source) {
                    let offer = Offer { value: taint.value.clone(), source: source.clone() };
                    offers.issues.extend(settle(
                        &mut offers.taints,
                        (Field::Taint, &taint.key, taint.id()),
                        offer,
                    ));
                }
            }
            for taint in &policy.spec.restart_taints {
                if offers.allows(Field::Taint, &taint.key, &source) {
                    let offer = Offer { value: taint.clone(), source: source.clone() };
                    offers.restart_taints.entry(taint.taint().id()).or_insert(offer);
                }
            }
        }
        // A taint that is kept in place must not be lifted after a hold.
        offers.restart_taints.retain(|id, _| !offers.taints.contains_key(id));
        offers
    }

    pub(crate) fn is_assigned_role(&self, key: &LabelKey) -> bool {
        self.role.as_ref() == Some(key)
    }

    /// Each taint as kubectl writes it.
    pub(crate) fn written_taints(&self) -> Vec<String> {
        let taints = self.taints.iter();
        taints
            .map(|(id, offer)| {
                Taint { key: id.key.clone(), value: offer.value.clone(), effect: id.effect }.to_string()
            })
            .collect()
    }

    pub(super) fn refuse(&mut self, field: Field, key: &str, source: Source, cause: Refusal) {
        self.issues.push(Issue::refused(field, key, source, cause));
    }

    fn allows(&mut self, field: Field, key: &LabelKey, source: &Source) -> bool {
        let Some(cause) = forbidden(field, key, self.control_plane) else { return true };
        self.refuse(field, key.as_str(), source.clone(), cause);
        false
    }

    fn label(&mut self, group: &Group, key: &LabelKey, value: &LabelValue, source: Source) {
        if !self.allows(Field::Label, key, &source) {
            return;
        }
        let offer = Offer { value: value.clone(), source };
        let against_template = group.template_labels.valid.get(key).map(|value| {
            conflict(Field::Label, key, &Offer { value: value.clone(), source: Source::Template }, &offer)
        });
        let against_offers = settle(&mut self.labels, (Field::Label, key, key.clone()), offer);
        self.issues.extend(against_template.unwrap_or(against_offers));
    }

    fn annotation(&mut self, key: &LabelKey, value: &str, source: Source) {
        if !self.allows(Field::Annotation, key, &source) {
            return;
        }
        let used: usize =
            self.annotations.iter().map(|(key, offer)| key.as_str().len() + offer.value.len()).sum();
        if !self.annotations.contains_key(key) && used + key.as_str().len() + value.len() > ANNOTATION_BUDGET
        {
            return self.refuse(Field::Annotation, key.as_str(), source, Refusal::TooLarge);
        }
        let offer = Offer { value: value.to_owned(), source };
        self.issues.extend(settle(&mut self.annotations, (Field::Annotation, key, key.clone()), offer));
    }
}
