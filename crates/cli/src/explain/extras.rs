//! Counts how far each annotation, taint and initial label got.

use std::collections::BTreeMap;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::{KeyUse, ReportStatus};
use capi_label_sync_api::{LabelKey, Namespace};
use capi_label_sync_plan::{Field, Given, NodeLookup, Source};

use super::explanation::{Extra, Reach};

#[derive(Default)]
pub struct Extras(BTreeMap<Given, Reach>);

impl Extras {
    pub fn has(&self, key: &LabelKey) -> bool {
        self.0.keys().any(|given| given.key == *key)
    }

    pub fn count(&mut self, all: impl IntoIterator<Item = Given>, node: NodeLookup<'_>) {
        for given in all {
            let is_on = node.node().is_some_and(|node| given.is_met_by(node));
            let reach = self.0.entry(given).or_default();
            if !matches!(node, NodeLookup::Absent) {
                reach.count(is_on);
            }
        }
    }

    pub fn rows(&self, field: Field, only: Option<&LabelKey>, are_nodes_known: bool) -> Vec<Extra> {
        let chosen =
            self.0.iter().filter(|(it, _)| it.field == field && only.is_none_or(|key| *key == it.key));
        let row = |(given, reach): (&Given, &Reach)| Extra {
            key: given.key.clone(),
            value: given.value.clone(),
            effect: given.effect,
            on_restart: given.on_restart,
            key_use: given.key_use,
            source: given.source.as_ref().map(Source::kind),
            policy: given.source.as_ref().and_then(Source::policy).map(ToString::to_string),
            nodes: are_nodes_known.then_some(*reach),
        };
        chosen.map(row).collect()
    }
}

/// The initial keys and absent taints of the policies in a namespace that the user may not read.
pub fn of_hidden_policies<'a>(
    report: &'a ReportStatus,
    hidden: &'a Namespace,
) -> impl Iterator<Item = Given> {
    report.other_keys.iter().filter(|it| it.key_use != KeyUse::FromFailureDomain).filter_map(|other| {
        let name = other.policy.strip_prefix(hidden.as_str())?.strip_prefix('/')?;
        Some(Given {
            field: if other.effect.is_some() { Field::Taint } else { Field::Label },
            key: other.key.clone(),
            effect: other.effect,
            on_restart: false,
            key_use: Some(other.key_use),
            value: other.value.as_ref().map(ToString::to_string),
            source: Some(Source::Policy(PolicyRef {
                namespace: hidden.clone(),
                name: name.into(),
                global: None,
            })),
            recorded_policy: None,
        })
    })
}

/// Gives a source to what only the record has, if the report says that it is wanted: its policy is one that the
/// user may not read.
pub fn with_hidden_source(mut given: Given, report: &ReportStatus) -> Given {
    let is_wanted = match given.effect {
        None => report.annotations.contains(&given.key),
        Some(effect) => {
            let start = format!("{}=", given.key);
            let end = format!(":{effect:?}");
            given.on_restart || report.taints.iter().any(|it| it.starts_with(&start) && it.ends_with(&end))
        }
    };
    if given.source.is_none() && is_wanted {
        given.source = given.recorded_policy.clone().map(Source::Policy);
    }
    given
}
