//! The annotations, taints and initial labels that a member has to do with, and from where, for a reader who asks.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::record::{Entry, PolicyRef, Record};
use capi_label_sync_api::report::KeyUse;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{Effect, LabelKey, LabelValue, TaintId};

use super::extra::Extra;
use crate::group::Offer;
use crate::{Field, GroupPlan, Source};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Given {
    pub field: Field,
    pub key: LabelKey,
    /// A taint's.
    pub effect: Option<Effect>,
    /// It is on a Node only after a reboot.
    pub on_restart: bool,
    /// For an initial label or taint, and for a taint that is kept off.
    pub key_use: Option<KeyUse>,
    /// `None`, like `source`, when only the record still has it.
    pub value: Option<String>,
    pub source: Option<Source>,
    /// With no `source`: the policy that the record names.
    pub recorded_policy: Option<PolicyRef>,
}

impl Given {
    /// Whether the Node is as this asks. With no value known, any counts. An initial key counts once it has been
    /// there.
    pub fn is_met_by(&self, node: &Node) -> bool {
        let id = self.effect.map(|effect| TaintId { key: self.key.clone(), effect });
        let receipt = || Receipt::of(node).unwrap_or_default();
        match (self.key_use, id) {
            (Some(KeyUse::Absent), Some(id)) => node.taint(&id).is_none(),
            (Some(KeyUse::Initial), Some(id)) => receipt().initial_taints.contains(&id),
            (Some(KeyUse::Initial), None) => receipt().initial_labels.contains(&self.key),
            _ => self.is_on(node),
        }
    }

    fn is_on(&self, node: &Node) -> bool {
        let found = match self.effect {
            Some(effect) => TaintId { key: self.key.clone(), effect }.on(node),
            None => self.key.on(node),
        };
        found.is_some_and(|found| self.value.as_ref().is_none_or(|value| value == found))
    }
}

/// Each key with its value and source.
fn winners<'a, K: Extra, V>(
    offers: &'a BTreeMap<K, Offer<V>>,
    text_of: fn(&V) -> &str,
    recorded: &'a BTreeMap<K, Entry>,
    cores: impl Iterator<Item = &'a K>,
    (machine, node): (Option<&Machine>, Option<&Node>),
) -> Vec<(&'a K, Given)> {
    let cores = cores.filter(|id| id.cores_value(machine, node).is_some());
    let ids: BTreeSet<_> = offers.keys().chain(recorded.keys()).chain(cores).collect();
    let given = |id: &'a K| {
        let by_core = id.cores_value(machine, node).map(|value| (value, Source::Template));
        let offered = offers.get(id).map(|offer| (text_of(&offer.value), offer.source.clone()));
        let (value, source) = by_core.or(offered).unzip();
        let value = value.map(str::to_owned);
        let recorded_policy =
            if source.is_none() { recorded.get(id).and_then(|it| it.policy.clone()) } else { None };
        (
            id,
            Given {
                field: K::FIELD,
                key: id.key().clone(),
                effect: None,
                on_restart: false,
                key_use: None,
                value,
                source,
                recorded_policy,
            },
        )
    };
    ids.into_iter().map(given).collect()
}

/// With no Machine, Node or record, those of the group as a whole.
pub fn given_extras(
    group: &GroupPlan,
    machine: Option<&Machine>,
    node: Option<&Node>,
    record: &Record,
) -> Vec<Given> {
    let own = group.offers_to(machine);
    let offers = own.as_ref().unwrap_or(&group.offers);
    let core = machine.map(|machine| &machine.core_extras);
    let member = (machine, node);
    let annotations = winners(
        &offers.annotations,
        String::as_str,
        &record.annotations,
        core.iter().flat_map(|core| core.annotations.keys()),
        member,
    );
    let taints = winners(
        &offers.taints,
        LabelValue::as_str,
        &record.taints,
        core.iter().flat_map(|core| core.taints.keys()),
        member,
    );
    let restarts = winners(
        &offers.restart_taints,
        |restart| restart.value.as_str(),
        &record.restart_taints,
        std::iter::empty(),
        (None, None),
    );
    let mut all: Vec<_> = annotations.into_iter().map(|(_, given)| given).collect();
    for (taints, on_restart) in [(taints, false), (restarts, true)] {
        all.extend(taints.into_iter().map(|(id, given)| Given {
            effect: Some(id.effect),
            on_restart,
            ..given
        }));
    }
    all.extend(offers.other_keys().filter_map(|(key, value, source)| {
        let (_, name, effect) = key.parts();
        Some(Given {
            field: if effect.is_some() { Field::Taint } else { Field::Label },
            key: name.clone(),
            effect,
            on_restart: false,
            key_use: Some(key.key_use()?),
            value: value.map(ToString::to_string),
            source: Some(source.clone()),
            recorded_policy: None,
        })
    }));
    all
}
