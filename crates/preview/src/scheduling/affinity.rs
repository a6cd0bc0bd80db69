//! Required node affinity.

use capi_label_sync_api::LabelValue;
use capi_label_sync_api::view::Node;
use serde::Deserialize;
use smol_str::SmolStr;

const NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Terms>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
struct Terms {
    #[serde(rename = "nodeSelectorTerms")]
    any_of: Option<Vec<Term>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
struct Requirement {
    key: SmolStr,
    operator: Operator,
    #[serde(default)]
    values: Vec<SmolStr>,
}

/// A pod with any other won't decode, and is reported as not judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Affinity {
    pub(super) fn matches(&self, node: &Node) -> bool {
        self.node_affinity.required.is_none() || self.terms().any(|term| term.matches(node))
    }

    pub(super) fn pinned_to(&self) -> Option<&str> {
        let mut fields = self.terms().flat_map(|term| &term.match_fields);
        let pin = fields.find(|field| field.key == NAME_FIELD && field.operator == Operator::In)?;
        pin.only_value()
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.node_affinity.required.iter().flat_map(|terms| terms.any_of.iter().flatten())
    }
}

impl Term {
    /// One that is empty, or has a malformed requirement, matches no Node.
    fn matches(&self, node: &Node) -> bool {
        let is_empty = self.match_expressions.is_empty() && self.match_fields.is_empty();
        !is_empty
            && self.match_expressions.iter().all(|it| it.is_well_formed() && it.holds_for_labels(node))
            && self.match_fields.iter().all(|it| it.holds_for_fields(node))
    }
}

impl Requirement {
    fn only_value(&self) -> Option<&str> {
        match &self.values[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    fn is_well_formed(&self) -> bool {
        let takes_values = !matches!(self.operator, Operator::Exists | Operator::DoesNotExist);
        takes_values != self.values.is_empty()
            && self.values.iter().all(|value| value.parse::<LabelValue>().is_ok())
    }

    fn holds_for_labels(&self, node: &Node) -> bool {
        let value = node.labels.get(self.key.as_str()).map(LabelValue::as_str);
        let is_listed = value.is_some_and(|value| self.values.iter().any(|own| own == value));
        let number = |text: Option<&str>| text?.parse::<i64>().ok();
        let numbers = || number(value).zip(number(self.only_value()));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    fn holds_for_fields(&self, node: &Node) -> bool {
        let field = if self.key == NAME_FIELD { node.name.as_str() } else { "" };
        match (self.operator, self.only_value()) {
            (Operator::In, Some(value)) => field == value,
            (Operator::NotIn, Some(value)) => field != value,
            _ => false,
        }
    }
}
