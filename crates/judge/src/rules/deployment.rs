//! MachineDeployments and lone MachineSets.

use capi_label_sync_api::Selector;
use serde_json::Value as Json;

use super::{replicas, schedule::History};
use crate::{
    fields,
    group::{Group, Sort},
    json,
    report::{Entry, FieldChange, WarningCode},
    sides::Sides,
};

/// Judged by themselves, or gone from `v1beta2`.
const NO_SETTINGS: [&str; 9] = [
    "spec.clusterName",
    "spec.selector",
    "spec.template.spec.clusterName",
    "spec.template.spec.version",
    "spec.template.spec.failureDomain",
    "spec.template.spec.bootstrap",
    "spec.template.spec.infrastructureRef",
    "spec.progressDeadlineSeconds",
    "spec.revisionHistoryLimit",
];

const DEFAULTS: [(&str, &str); 5] = [
    ("spec.paused", "false"),
    ("spec.rollout.strategy.type", "RollingUpdate"),
    ("spec.rollout.strategy.rollingUpdate.maxSurge", "1"),
    ("spec.rollout.strategy.rollingUpdate.maxUnavailable", "0"),
    ("spec.template.spec.minReadySeconds", "0"),
];

pub fn judge(groups: Sides<&Group>, history: &History, entry: &mut Entry) {
    let Sides { old, new } = groups;
    let template = old.view.template.differences(&new.view.template).into_iter();
    let template: Vec<_> = template
        .map(|it| FieldChange::new(&format!("spec.template.spec.{}", it.field), it.old, it.new))
        .collect();
    if new.sort == Sort::Set && !template.is_empty() {
        let message = "a MachineSet replaces no Machine for its template: only later ones get the change";
        entry.warn(WarningCode::TemplateEdited, message);
        entry.in_place_fields.extend(template);
    } else {
        entry.rollout_fields.extend(template);
    }

    let mut settings = groups.map(settings);
    replicas::judge(groups, &mut settings, entry);
    history.judge(&mut settings, entry);
    entry.in_place_fields.extend(fields::settings(settings.as_ref()));

    if old.view.selector != new.view.selector {
        let shown = groups.map(|group| Some(shown(&group.view.selector)));
        let strands = !old.machines_match(&new.view.selector);
        let list = if strands { &mut entry.rollout_fields } else { &mut entry.in_place_fields };
        list.push(FieldChange::new("spec.selector", shown.old, shown.new));
    }
    if old.view.template != new.view.template {
        warn_if_held(new, entry);
    }
}

fn settings(group: &Group) -> Json {
    let mut tree = group.editable();
    json::split_off(&mut tree, &NO_SETTINGS);
    for (path, default) in DEFAULTS {
        json::drop_default(&mut tree, path, default);
    }
    json::drop_empty(&mut tree);
    tree
}

fn shown(selector: &Selector) -> String {
    let labels = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
    let expressions = selector.match_expressions.iter().map(|it| {
        let values: Vec<_> = it.values.iter().map(ToString::to_string).collect();
        format!("{} {:?} ({})", it.key, it.operator, values.join(","))
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

/// Says why a new template wouldn't replace Machines at once.
pub fn warn_if_held(group: &Group, entry: &mut Entry) {
    let holds = [
        ("spec.paused", "true", "the group is paused: its Machines stay outdated until it is resumed"),
        (
            "spec.rollout.strategy.type",
            "OnDelete",
            "the strategy is OnDelete: each Machine stays outdated until it is deleted",
        ),
        ("spec.replicas", "0", "the group has no replicas: only later Machines get the new template"),
    ];
    let hold = holds.into_iter().find(|(path, value, _)| json::shown(json::at(&group.json, path)) == *value);
    if let Some((.., why)) = hold.filter(|_| group.sort == Sort::Deployment) {
        entry.warn(WarningCode::RolloutHeld, why);
    }
}

/// Why core's webhook would turn a worker group down, as far as that bears on the verdict.
pub fn rejection(old: Option<&Group>, new: &Group) -> Option<String> {
    if new.sort.is_control_plane() {
        return None;
    }
    if let Some(old) = old.filter(|old| old.view.cluster != new.view.cluster) {
        return Some(format!(
            "spec.clusterName can't change from {:?} to {:?}",
            old.view.cluster.as_str(),
            new.view.cluster.as_str()
        ));
    }
    // If OLD was turned down, it doesn't show what is running.
    let mut both = [Some(new), old].into_iter().flatten();
    let invalid = both.find(|it| !it.view.selector.matches(&it.view.template_labels.valid))?;
    Some(format!("at {}, spec.template.metadata.labels must match spec.selector", invalid.origin))
}
