//! Goes through a group's sources from the strongest down, and settles which of them wins each key.

use std::collections::BTreeMap;
use std::fmt::Display;

use capi_label_sync_api::policy::{PolicySpec, ValueFrom};
use capi_label_sync_api::view::{Cluster, Group, Machine};
use capi_label_sync_api::{GroupKind, LabelKey, LabelValue, Taint, TaintId, names};

use super::inputs::Selected;
use super::offers::{Offer, Offers};
use super::{roles, scope};
use crate::refusal::{ANNOTATION_BUDGET, forbidden, is_cloud_label, is_control_plane_role};
use crate::{Field, Issue, Refusal, Source, precedence};

/// What to say of two offers for one key, if they differ.
fn conflict<V: PartialEq + Display>(
    field: Field,
    key: &LabelKey,
    holder: &Offer<V>,
    challenger: &Offer<V>,
) -> Option<Issue> {
    let is_upset = precedence::outranks(field, &challenger.source, &holder.source);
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
    if holder.is_none_or(|holder| precedence::outranks(field, &offer.source, &holder.source)) {
        offers.insert(id, offer);
    }
    issue
}

#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub kind: GroupKind,
    pub group: &'a Group,
    pub cluster: &'a Cluster,
    pub selected: &'a [Selected],
    /// `None` for the group as a whole.
    pub machine: Option<&'a Machine>,
}

impl<'a> Sources<'a> {
    pub(super) fn value(self, from: ValueFrom) -> Option<&'a str> {
        match from {
            ValueFrom::FailureDomain => self.machine?.failure_domain.as_deref(),
            ValueFrom::GroupName => Some(roles::node_group(self.kind, self.group)),
            ValueFrom::ClusterName => Some(self.cluster.meta.name.as_str()),
            _ => None,
        }
    }

    pub(super) fn gather(self) -> Offers {
        let mut gathering = Gathering { from: self, offers: Offers::default() };
        gathering.own_labels();
        gathering.included_annotations();
        for selected in self.selected.iter().filter(|selected| selected.live) {
            gathering.policy(selected);
        }
        gathering.finish()
    }
}

struct Gathering<'a> {
    from: Sources<'a>,
    offers: Offers,
}

impl Gathering<'_> {
    fn is_control_plane(&self) -> bool {
        self.from.kind == GroupKind::ControlPlane
    }

    fn own_labels(&mut self) {
        let Sources { group, selected, .. } = self.from;
        let template = &group.template_labels;
        for (key, cause) in &template.invalid {
            self.offers.refuse(Field::Label, key, Source::Template, Refusal::Invalid(*cause));
        }
        for key in template.valid.keys().filter(|key| scope::in_scope(selected, key)) {
            self.admits_own_label(key, &Source::Template);
        }
        // A ClusterClass writes one map to both places, so there the group's copy is no source of its own.
        let is_echo = |key: &LabelKey| group.is_topology_owned() && template.valid.contains_key(key);
        for (key, value) in &group.meta.labels {
            if scope::in_scope(selected, key) && !is_echo(key) && self.admits_own_label(key, &Source::Group) {
                self.label(key, value, &Source::Group);
            }
        }
    }

    /// Core passes a template's annotations to the Machines. Where there are none, they are ours to deliver.
    fn included_annotations(&mut self) {
        let (annotations, source) = match self.from.machine {
            Some(machine) => (&machine.core_extras.annotations, Source::Machine),
            None => (&self.from.group.template_extras.annotations, Source::Template),
        };
        for (key, value) in annotations {
            if scope::annotation_included_by(self.from.selected, key).is_some() {
                self.offers.included_annotations.push(key.clone());
                self.annotation(key, value, &source);
            }
        }
    }

    fn policy(&mut self, Selected { id, policy, .. }: &Selected) {
        let source = &Source::Policy(id.clone());
        let spec = &policy.spec;
        self.policy_labels(spec, source);
        let has_the_roles = scope::roles_policy(self.from.selected).is_some_and(|it| it.id == *id);
        if has_the_roles && let Some(roles) = &spec.roles {
            let assigned = roles::assign(self.from.kind, self.from.group, roles, id);
            for (key, value) in &assigned.labels {
                self.label(key, value, source);
            }
            self.offers.role =
                assigned.labels.keys().find(|key| key.domain() == Some(names::ROLE_DOMAIN)).cloned();
            self.offers.role_unsettled = assigned.unsettled;
            self.offers.issues.extend(assigned.issues);
        }
        for (key, value) in &spec.annotations {
            self.annotation(key, value, source);
        }
        self.policy_taints(spec, source);
    }

    fn policy_labels(&mut self, spec: &PolicySpec, source: &Source) {
        for (key, value) in &spec.labels {
            if self.admits_label_of(spec, key, source) {
                self.label(key, value, source);
            }
        }
        for (key, from) in &spec.labels_from {
            if self.admits_label_of(spec, key, source) {
                self.label_from(key, *from, source);
            }
        }
        for (key, value) in &spec.initial_labels {
            if self.admits_label_of(spec, key, source) {
                let offer = Offer { value: value.clone(), source: source.clone() };
                let issue = settle(&mut self.offers.initial_labels, (Field::Label, key, key.clone()), offer);
                self.offers.issues.extend(issue);
            }
        }
    }

    fn policy_taints(&mut self, spec: &PolicySpec, source: &Source) {
        let offer = |taint: &Taint| Offer { value: taint.value.clone(), source: source.clone() };
        for taint in &spec.taints {
            if self.admits_taint(taint, source) {
                let place = (Field::Taint, &taint.key, taint.id());
                self.offers.issues.extend(settle(&mut self.offers.taints, place, offer(taint)));
            }
        }
        for taint in &spec.initial_taints {
            if self.admits_taint(taint, source) {
                let place = (Field::Taint, &taint.key, taint.id());
                self.offers.issues.extend(settle(&mut self.offers.initial_taints, place, offer(taint)));
            }
        }
        for restart in &spec.restart_taints {
            if self.admits_taint(&restart.taint(), source) {
                let offer = Offer { value: restart.clone(), source: source.clone() };
                self.offers.restart_taints.entry(restart.taint().id()).or_insert(offer);
            }
        }
        for absent in &spec.absent_taints {
            self.absent_taint(absent.id(), source);
        }
        let is_for_control_plane = spec.absent_taints.iter().any(|taint| is_control_plane_role(&taint.key));
        if is_for_control_plane && !spec.group_kinds.contains(&GroupKind::ControlPlane) {
            self.offers.issues.push(Issue::MissesControlPlane(source.clone()));
        }
    }

    /// What is kept in place outranks what is given for a while, whichever policy has it.
    fn finish(self) -> Offers {
        let mut offers = self.offers;
        offers.restart_taints.retain(|id, _| !offers.taints.contains_key(id));
        offers.initial_taints.retain(|id, initial| {
            let Some(kept) = offers.taints.get(id) else { return true };
            offers.issues.push(Issue::KeptInPlace {
                field: Field::Taint,
                key: id.key.clone(),
                winner: kept.source.clone(),
                loser: initial.source.clone(),
            });
            false
        });
        offers.initial_labels.retain(|key, initial| {
            let is_in_template = self.from.group.template_labels.valid.contains_key(key)
                && scope::in_scope(self.from.selected, key);
            let offered = offers.labels.get(key).map(|offer| offer.source.clone());
            let Some(winner) = is_in_template.then_some(Source::Template).or(offered) else { return true };
            let loser = initial.source.clone();
            offers.issues.push(Issue::KeptInPlace { field: Field::Label, key: key.clone(), winner, loser });
            false
        });
        offers
    }

    /// Reports the refusal, if there is one.
    fn admits(
        &mut self,
        (field, key): (Field, &LabelKey),
        source: &Source,
        refusal: Option<Refusal>,
    ) -> bool {
        let Some(cause) = refusal else { return true };
        self.offers.refuse(field, key.as_str(), source.clone(), cause);
        false
    }

    fn admits_own_label(&mut self, key: &LabelKey, source: &Source) -> bool {
        let refusal = scope::forbidden_label(self.from.selected, key, self.is_control_plane());
        self.admits((Field::Label, key), source, refusal)
    }

    /// One policy's `allowCloudLabels` does nothing for another's labels.
    fn admits_label_of(&mut self, spec: &PolicySpec, key: &LabelKey, source: &Source) -> bool {
        (spec.allow_cloud_labels && is_cloud_label(key))
            || self.admits((Field::Label, key), source, forbidden(Field::Label, key, self.is_control_plane()))
    }

    fn admits_taint(&mut self, taint: &Taint, source: &Source) -> bool {
        let refusal = forbidden(Field::Taint, &taint.key, self.is_control_plane());
        if !self.admits((Field::Taint, &taint.key), source, refusal) {
            return false;
        }
        let Some(winner) = self.offers.absent_taints.get(&taint.id()) else { return true };
        let issue = Issue::KeptOff { taint: taint.id(), winner: winner.clone(), loser: source.clone() };
        self.offers.issues.push(issue);
        false
    }

    fn absent_taint(&mut self, id: TaintId, source: &Source) {
        // The control plane's taint can't be given to a worker, but it can be kept off any Node.
        if !self.admits((Field::Taint, &id.key), source, forbidden(Field::Taint, &id.key, true)) {
            return;
        }
        let is_cores = match self.from.machine {
            Some(machine) => machine.core_extras.taints.contains_key(&id),
            None => self.from.group.template_extras.taints.contains_key(&id),
        };
        match is_cores.then_some(&Source::Template).or(self.offers.taint_giver(&id)).cloned() {
            Some(winner) => {
                self.offers.issues.push(Issue::NotKeptOff { taint: id, winner, loser: source.clone() });
            }
            None => drop(self.offers.absent_taints.entry(id).or_insert(source.clone())),
        }
    }

    fn label_from(&mut self, key: &LabelKey, from: ValueFrom, source: &Source) {
        let is_taken =
            self.offers.labels.contains_key(key) || self.from.group.template_labels.valid.contains_key(key);
        if from == ValueFrom::FailureDomain && !is_taken {
            self.offers.from_failure_domain.entry(key.clone()).or_insert(source.clone());
        }
        let Some(text) = self.from.value(from) else { return };
        match text.parse() {
            Ok(value) => self.label(key, &value, source),
            Err(_) => {
                self.offers.refuse(Field::Label, key.as_str(), source.clone(), Refusal::unfit(from, text));
            }
        }
    }

    fn label(&mut self, key: &LabelKey, value: &LabelValue, source: &Source) {
        let offer = Offer { value: value.clone(), source: source.clone() };
        let against_template = self.from.group.template_labels.valid.get(key).map(|value| {
            conflict(Field::Label, key, &Offer { value: value.clone(), source: Source::Template }, &offer)
        });
        let against_offers = settle(&mut self.offers.labels, (Field::Label, key, key.clone()), offer);
        self.offers.issues.extend(against_template.unwrap_or(against_offers));
    }

    fn annotation(&mut self, key: &LabelKey, value: &str, source: &Source) {
        let refusal = forbidden(Field::Annotation, key, self.is_control_plane());
        if !self.admits((Field::Annotation, key), source, refusal) {
            return;
        }
        let offers = &mut self.offers;
        let used: usize =
            offers.annotations.iter().map(|(key, offer)| key.as_str().len() + offer.value.len()).sum();
        if !offers.annotations.contains_key(key)
            && used + key.as_str().len() + value.len() > ANNOTATION_BUDGET
        {
            return offers.refuse(Field::Annotation, key.as_str(), source.clone(), Refusal::TooLarge);
        }
        let offer = Offer { value: value.to_owned(), source: source.clone() };
        offers.issues.extend(settle(&mut offers.annotations, (Field::Annotation, key, key.clone()), offer));
    }
}
