//! Label selectors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::or_default;
use crate::{LabelKey, LabelValue, Labels};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Selector {
    /// Labels that must all be present, with these values.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Labels::is_empty")]
    #[schemars(schema_with = "crate::schema::labels")]
    pub match_labels: Labels,
    /// Requirements that must all hold.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<Requirement>,
}

/// One requirement on a label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
    "fieldPath": ".values",
}]))]
pub struct Requirement {
    /// The label's key.
    pub key: LabelKey,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Operator,
    /// The values for In and NotIn.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub values: Vec<LabelValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// An empty selector matches everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    pub fn keys(&self) -> impl Iterator<Item = &LabelKey> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|requirement| &requirement.key))
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn operators_match_as_in_kubernetes() {
        let labels: Labels = from_value(json!({"env": "prod"})).unwrap();
        for (key, operator, values, matches) in [
            ("env", "In", json!(["dev", "prod"]), true),
            ("zone", "In", json!(["a"]), false),
            ("env", "NotIn", json!(["prod"]), false),
            ("zone", "NotIn", json!(["a"]), true),
            ("env", "Exists", json!(null), true),
            ("env", "DoesNotExist", json!([]), false),
        ] {
            let expression = json!({"key": key, "operator": operator, "values": values});
            let selector: Selector = from_value(json!({"matchExpressions": [expression]})).unwrap();
            assert_eq!(selector.matches(&labels), matches, "{key} {operator}");
        }
        assert!(Selector::default().matches(&labels));
    }
}
