//! Counts how far each annotation and taint got.

use std::collections::BTreeMap;

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::report::ReportStatus;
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
            let is_on = node.node().is_some_and(|node| given.is_on(node));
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
            source: given.source.as_ref().map(Source::kind),
            policy: given.source.as_ref().and_then(Source::policy).map(ToString::to_string),
            nodes: are_nodes_known.then_some(*reach),
        };
        chosen.map(row).collect()
    }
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
