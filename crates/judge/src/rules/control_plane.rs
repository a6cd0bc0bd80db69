//! KubeadmControlPlanes.

use serde_json::Value as Json;

use super::{replicas, schedule::History};
use crate::{
    fields,
    group::Group,
    json,
    kubeadm::{Config, INIT, JOIN, RETIRED},
    references,
    report::{Entry, FieldChange, WarningCode},
    sides::Sides,
};

const CONFIG: &str = "spec.kubeadmConfigSpec";
const VERSION: &str = "spec.version";
const INFRASTRUCTURE: &str = "spec.machineTemplate.spec.infrastructureRef";
const EXPIRY: &str = "spec.rollout.before.certificatesExpiryDays";

const MOVES: [(&str, &str); 7] = [
    ("spec.rolloutAfter", "spec.rollout.after"),
    ("spec.rolloutBefore", "spec.rollout.before"),
    ("spec.rolloutStrategy", "spec.rollout.strategy"),
    ("spec.remediationStrategy", "spec.remediation"),
    ("spec.remediation.retryPeriod", "spec.remediation.retryPeriodSeconds"),
    ("spec.remediation.minHealthyPeriod", "spec.remediation.minHealthyPeriodSeconds"),
    ("spec.machineNamingStrategy", "spec.machineNaming"),
];

const DEFAULTS: [(&str, &str); 3] = [
    ("spec.rollout.strategy.type", "RollingUpdate"),
    ("spec.rollout.strategy.rollingUpdate.maxSurge", "1"),
    ("spec.remediation.retryPeriodSeconds", "0"),
];

const INIT_HEALTH_CHECK: &str = "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds";

/// What the manager leaves out when it holds a Machine's configuration against the control plane's.
const IGNORED: [&str; 5] = [
    "clusterConfiguration.dns",
    "clusterConfiguration.controlPlaneEndpoint",
    "joinConfiguration.discovery",
    "joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    INIT_HEALTH_CHECK,
];

const IMMUTABLE: [&str; 3] = [
    "clusterConfiguration.caCertificateValidityPeriodDays",
    "clusterConfiguration.certificatesDir",
    "clusterConfiguration.controlPlaneEndpoint",
];

/// The manager turns this on for Kubernetes 1.31 to 1.35, unless it is set.
const LOCAL_MODE: &str = "clusterConfiguration.featureGates.ControlPlaneKubeletLocalMode";

pub fn judge(groups: Sides<&Group>, history: &History, entry: &mut Entry) {
    let mut trees = groups.map(spelt);
    replicas::judge(groups, &mut trees, entry);
    let rolling = trees.as_mut().map(|tree| json::split_off(tree, &[VERSION, INFRASTRUCTURE]));
    entry.rollout_fields.extend(fields::settings(rolling.as_ref()));

    let configs = groups.zip(trees.as_mut()).zip(rolling.as_ref()).map(|((group, tree), rolling)| {
        let mut config = Config::new(json::take(tree, CONFIG), &group.view.api_version);
        if has_local_mode(json::at(rolling, VERSION)) {
            json::drop_default(&mut config.json, LOCAL_MODE, "true");
        }
        config
    });
    judge_config(configs, history, entry);

    history.judge(&mut trees, entry);
    let days = trees.as_ref().map(|tree| json::at(tree, EXPIRY).as_u64());
    if let Some(days) = days.new.filter(|_| days.new > days.old) {
        let message = format!("any Machine whose certificates expire within {days} days will be replaced");
        entry.warn(WarningCode::RolloutScheduled, message);
    }
    trees.as_mut().map(json::drop_empty);
    entry.in_place_fields.extend(fields::contents(trees.as_ref()));
}

fn spelt(group: &Group) -> Json {
    let mut tree = group.editable();
    json::respell(&mut tree, &MOVES);
    json::add_leading_v(&mut tree, VERSION);
    references::flatten(&mut tree, INFRASTRUCTURE);
    for (path, default) in DEFAULTS {
        json::drop_default(&mut tree, path, default);
    }
    if !group.is_rendered {
        json::put_default(&mut tree, "spec.replicas", 1);
    }
    tree
}

fn has_local_mode(version: &Json) -> bool {
    let minor =
        version.as_str().and_then(|it| it.strip_prefix("v1.")?.split('.').next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| (31..36).contains(&minor))
}

fn judge_config(configs: Sides<Config>, history: &History, entry: &mut Entry) {
    let may_be_older = configs.are_v1beta1();
    let mut configs = configs.converted();
    for path in IMMUTABLE.into_iter().filter(|path| configs.as_ref().map(|it| json::at(it, path)).differ()) {
        let message = format!("the control plane's webhook refuses any change of {CONFIG}.{path}");
        entry.warn(WarningCode::EditRefused, message);
    }
    let retired = configs.as_mut().map(|config| json::split_off(config, &RETIRED));
    let ignored = configs.as_mut().map(|config| json::split_off(config, &IGNORED));
    let first_is_outdated = first_is_outdated(configs.as_ref());
    let init = configs.as_mut().map(|config| json::split_off(config, &[INIT]));
    let join = configs.as_mut().map(|config| json::split_off(config, &[JOIN]));

    let rolls_first = first_is_outdated && history.has_first != Some(false);
    let rolls_joined = join.differ() && history.has_joined != Some(false);
    if !configs.differ() && entry.rollout_fields.is_empty() {
        warn_of_some(rolls_first, rolls_joined, history, entry);
    }
    entry.rollout_fields.extend(changes(&configs));
    if rolls_first { &mut entry.rollout_fields } else { &mut entry.in_place_fields }.extend(changes(&init));
    if rolls_joined { &mut entry.rollout_fields } else { &mut entry.in_place_fields }.extend(changes(&join));
    entry.in_place_fields.extend(changes(&ignored));
    if may_be_older {
        entry.in_place_fields.extend(changes(&retired));
        let timeout = ignored.as_ref().map(|it| json::at(it, INIT_HEALTH_CHECK));
        let spared_first = init.differ() && history.has_first != Some(false);
        if entry.rollout_fields.is_empty() && (retired.differ() || timeout.differ() || spared_first) {
            entry.assume(
                "this assumes Cluster API v1.12 or later. An earlier one may replace Machines for it",
            );
        }
    }
}

/// The first Machine has no `joinConfiguration`. It stays if its `initConfiguration` is still the control plane's,
/// and also if that amounts to the control plane's `joinConfiguration`.
fn first_is_outdated(configs: Sides<&Json>) -> bool {
    let mut as_joined = configs.old[INIT].clone();
    json::take(&mut as_joined, "bootstrapTokens");
    json::respell(&mut as_joined, &[("localAPIEndpoint", "controlPlane.localAPIEndpoint")]);
    let mut join = configs.new[JOIN].clone();
    json::take(&mut join, "caCertPath");
    let matches_join = as_joined == join || (json::is_empty(&as_joined) && json::is_empty(&join));
    configs.map(|config| &config[INIT]).differ() && !matches_join
}

fn warn_of_some(rolls_first: bool, rolls_joined: bool, history: &History, entry: &mut Entry) {
    let message = match (rolls_first, rolls_joined) {
        (true, false) if history.has_joined != Some(false) => {
            "only the Machine that began the cluster is replaced, if it still exists"
        }
        (false, true) if history.has_first != Some(false) => {
            "only the Machines that joined are replaced, and not the one that began the cluster"
        }
        _ => return,
    };
    entry.warn(WarningCode::SomeMachines, message);
}

fn changes(parts: &Sides<Json>) -> Vec<FieldChange> {
    let mut changes = fields::contents(parts.as_ref());
    for change in &mut changes {
        change.field = format!("{CONFIG}.{}", change.field);
    }
    changes
}
