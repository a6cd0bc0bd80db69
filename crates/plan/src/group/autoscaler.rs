//! The autoscaler can't see the labels of Nodes that don't exist, so a group at zero needs hints.

use std::collections::BTreeMap;

use capi_label_sync_api::view::Group;
use capi_label_sync_api::{GroupKind, LabelKey, names};

use super::GroupPlan;
use crate::{Issue, Wanted};

pub(super) fn missing_hints(plan: &GroupPlan, wanted: &BTreeMap<LabelKey, Wanted>) -> Vec<Issue> {
    let can_be_empty = |group: &&Group| {
        group.meta.annotation(&names::AUTOSCALER_MIN_SIZE).is_some_and(|size| size.trim() == "0")
    };
    let Some(group) = plan.group().filter(can_be_empty) else { return Vec::new() };
    let labels = wanted.iter().map(|(key, wanted)| format!("{key}={}", wanted.value)).collect();
    let hints =
        [(&names::AUTOSCALER_LABELS, labels), (&names::AUTOSCALER_TAINTS, plan.offers.written_taints())];
    let missing = hints.into_iter().filter_map(|(annotation, entries)| {
        let value = completed(group.meta.annotation(annotation).unwrap_or_default(), entries)?;
        Some(Issue::AutoscalerHint {
            annotation: annotation.clone(),
            value,
            place: place(plan, group, annotation),
        })
    });
    missing.collect()
}

/// An entry is `key=value`, `key=value:Effect` or `key:Effect`. Gives its key and effect, then its value.
fn parts(entry: &str) -> ((&str, &str), &str) {
    let (pair, effect) = entry.rsplit_once(':').unwrap_or((entry, ""));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    ((key, effect), value)
}

/// The hint with the wanted entries in it and its other entries kept, or `None` if it has them already.
fn completed(hint: &str, wanted: Vec<String>) -> Option<String> {
    let mut entries: Vec<String> =
        hint.split(',').map(str::trim).filter(|e| !e.is_empty()).map(str::to_owned).collect();
    let mut changed = false;
    for entry in wanted {
        match entries.iter_mut().find(|old| parts(old).0 == parts(&entry).0) {
            Some(old) if parts(old) == parts(&entry) => continue,
            Some(old) => *old = entry,
            None => entries.push(entry),
        }
        changed = true;
    }
    changed.then(|| entries.join(","))
}

fn place(plan: &GroupPlan, group: &Group, annotation: &LabelKey) -> String {
    let namespace = plan.namespace();
    let cluster = &plan.cluster().meta.name;
    let (list, name_label) = match plan.kind() {
        Some(GroupKind::MachinePool) => ("machinePools", &names::TOPOLOGY_POOL_NAME),
        _ => ("machineDeployments", &names::TOPOLOGY_DEPLOYMENT_NAME),
    };
    match group.meta.labels.get(name_label) {
        Some(name) if group.topology_sets(annotation) => format!(
            "in Cluster {namespace}/{cluster}, under spec.topology.workers.{list}[name={name}].metadata.annotations"
        ),
        _ => format!("on {} {namespace}/{}", group.kind, group.meta.name),
    }
}

#[cfg(test)]
mod tests {
    use super::completed;

    #[test]
    fn a_hint_gains_what_it_lacks_and_keeps_the_rest() {
        for (hint, wanted, expected) in [
            ("", "a=1", Some("a=1")),
            ("z=9, a=0", "a=1", Some("z=9,a=1")),
            ("z=9,a=", "a=", None),
            ("gpu:NoSchedule", "gpu=:NoSchedule", None),
            ("gpu=yes:NoExecute", "gpu=yes:NoSchedule", Some("gpu=yes:NoExecute,gpu=yes:NoSchedule")),
        ] {
            assert_eq!(completed(hint, vec![wanted.to_owned()]).as_deref(), expected, "{hint}");
        }
    }
}
