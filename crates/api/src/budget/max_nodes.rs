//! A budget's `maxNodes`: a number, or a share.

use std::borrow::Cow;
use std::fmt;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const RULE: &str = "must be a number from 1 on, without quotes, or a share from 1% to 100%. To let no Node change, set paused to true";

/// It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub struct MaxNodes(Form);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Count(i32),
    Percent(u8),
}

impl MaxNodes {
    /// The limit in a Cluster with this many selected Nodes.
    pub fn of(self, nodes: usize) -> usize {
        match self.0 {
            Form::Count(count) => usize::try_from(count).unwrap_or(1),
            Form::Percent(percent) => nodes.saturating_mul(percent.into()).div_ceil(100).max(1),
        }
    }
}

impl Default for MaxNodes {
    fn default() -> Self {
        Self(Form::Percent(10))
    }
}

impl TryFrom<IntOrString> for MaxNodes {
    type Error = &'static str;

    fn try_from(written: IntOrString) -> Result<Self, Self::Error> {
        let form = match written {
            IntOrString::Int(count) => (count > 0).then_some(Form::Count(count)),
            IntOrString::String(text) => (1..=100).find(|it| format!("{it}%") == text).map(Form::Percent),
        };
        form.map(Self).ok_or(RULE)
    }
}

impl From<MaxNodes> for IntOrString {
    fn from(max: MaxNodes) -> Self {
        match max.0 {
            Form::Count(count) => Self::Int(count),
            Form::Percent(_) => Self::String(max.to_string()),
        }
    }
}

impl fmt::Display for MaxNodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Form::Count(count) => write!(f, "{count}"),
            Form::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl JsonSchema for MaxNodes {
    fn schema_name() -> Cow<'static, str> {
        "MaxNodes".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-kubernetes-validations": [{
                "rule": "type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^(100|[1-9][0-9]?)%$')",
                "message": RULE,
            }],
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_share_is_rounded_up_and_is_never_zero() {
        for (written, nodes, limit) in [
            (json!("10%"), 0, 1),
            (json!("10%"), 10, 1),
            (json!("10%"), 11, 2),
            (json!("100%"), 7, 7),
            (json!(3), 2, 3),
        ] {
            let max: MaxNodes = from_value(written.clone()).unwrap();
            assert_eq!(max.of(nodes), limit, "{written} of {nodes}");
            assert_eq!(json!(max), written);
        }
    }

    #[test]
    fn what_the_api_server_refuses_does_not_decode() {
        let all = json!([0, -1, 1.5, 2_147_483_648_u32, "3", "0%", "101%", "010%", "+5%", "5 %", "", true]);
        for written in all.as_array().unwrap() {
            assert!(from_value::<MaxNodes>(written.clone()).is_err(), "{written}");
        }
    }
}
