//! Tolerations.

use std::time::Duration;

use capi_label_sync_api::Effect;
use capi_label_sync_api::view::NodeTaint;
use serde::Deserialize;
use smol_str::SmolStr;

const OF_DAEMONS: [(&str, Effect); 6] = [
    ("node.kubernetes.io/not-ready", Effect::NoExecute),
    ("node.kubernetes.io/unreachable", Effect::NoExecute),
    ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
    ("node.kubernetes.io/unschedulable", Effect::NoSchedule),
];
const OF_HOST_NETWORK_DAEMONS: (&str, Effect) =
    ("node.kubernetes.io/network-unavailable", Effect::NoSchedule);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(super) struct Toleration {
    /// Empty for any.
    key: SmolStr,
    operator: Operator,
    value: SmolStr,
    /// `None` for any.
    effect: Option<Effect>,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
enum Operator {
    #[default]
    Equal,
    Exists,
    /// An API server takes these two only where their feature gate is on.
    Gt,
    Lt,
}

impl Toleration {
    pub(super) fn of_daemons(host_network: bool) -> impl Iterator<Item = Self> {
        let all = OF_DAEMONS.into_iter().chain(host_network.then_some(OF_HOST_NETWORK_DAEMONS));
        all.map(|(key, effect)| Self {
            key: SmolStr::new_static(key),
            operator: Operator::Exists,
            effect: Some(effect),
            ..Self::default()
        })
    }

    pub(super) fn tolerates(&self, taint: &NodeTaint) -> bool {
        let numbers = || plain_number(taint.value.as_str()).zip(plain_number(&self.value));
        let value_matches = match self.operator {
            Operator::Equal => self.value == taint.value.as_str(),
            Operator::Exists => true,
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        };
        value_matches
            && (self.key.is_empty() || self.key == taint.key.as_str())
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }

    /// How long it lasts. `None` is for ever.
    pub(super) fn limit(&self) -> Option<Duration> {
        self.seconds.map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(0)))
    }
}

/// Unlike affinity, a toleration takes no leading zero.
fn plain_number(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}
