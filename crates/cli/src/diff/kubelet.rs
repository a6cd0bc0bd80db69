//! The commonest needless rollout: Node labels in the kubelet's `node-labels` argument, in a bootstrap
//! template whose name ends in a checksum of its contents.

use std::collections::BTreeMap;

use anyhow::Result;
use capi_label_sync_api::{LabelValue, names::DEPLOYMENT_NAME};
use serde_json::{Value as Json, json};

use super::{
    node_labels::{Obstacle, Planned},
    report::{Alternative, GroupReport, LabelChange, WarningCode, changes},
    settings::shown,
    unjudged::{drop_empty, trimmed},
};
use crate::input::{Deployment, Object};

const KUBELET_ARGS: [&str; 2] = [
    "/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs",
    "/template/spec/initConfiguration/nodeRegistration/kubeletExtraArgs",
];

/// A KubeadmConfigTemplate's spec, taken apart.
struct Bootstrap {
    node_labels: BTreeMap<String, String>,
    rest: Json,
}

impl Bootstrap {
    fn of(template: &Object) -> Option<Self> {
        if template.id.kind != "KubeadmConfigTemplate" {
            return None;
        }
        let mut rest = trimmed(template, "/spec", &[]);
        let [on_join, _on_init] = KUBELET_ARGS.map(|pointer| rest.pointer_mut(pointer).map(take_node_labels));
        drop_empty(&mut rest);
        // A worker only ever joins.
        let on_join = on_join.unwrap_or_default().join(",");
        let pairs = on_join.split(',').map(str::trim).filter(|pair| !pair.is_empty());
        let node_labels = pairs
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
            .collect();
        Some(Self { node_labels, rest })
    }
}

/// `args` is a map in `v1beta1`, and in `v1beta2` a list in which a name may repeat. Both are left as one shape.
fn take_node_labels(args: &mut Json) -> Vec<String> {
    let mut by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut add = |name: &str, value: &Json| {
        by_name.entry(name.to_owned()).or_default().push(shown(value));
    };
    for (name, value) in args.as_object().into_iter().flatten() {
        add(name, value);
    }
    for arg in args.as_array().into_iter().flatten() {
        add(arg["name"].as_str().unwrap_or_default(), &arg["value"]);
    }
    let node_labels = by_name.remove("node-labels").unwrap_or_default();
    *args = json!(by_name);
    node_labels
}

/// If the group moves from one template to the other for Node labels alone, says how to do without.
pub fn suggest_alternative(
    old: &Object,
    new: &Object,
    deployment: &Deployment,
    planned: &Planned,
    group: &mut GroupReport,
) -> Result<()> {
    let Some((before, after)) = Bootstrap::of(old).zip(Bootstrap::of(new)) else { return Ok(()) };
    let kubelet_labels: Vec<_> = changes(&before.node_labels, &after.node_labels)
        .map(|(key, old, new)| LabelChange {
            key: key.clone(),
            old: old.cloned(),
            new: new.cloned(),
            source: "kubelet".to_owned(),
        })
        .collect();
    if before.rest != after.rest || kubelet_labels.is_empty() {
        return Ok(());
    }

    let mut recipe = Recipe::default();
    for LabelChange { key, new, .. } in &kubelet_labels {
        match planned.obstacle(key, new.as_deref())? {
            Some(Obstacle::Refused(why)) => {
                group.warn(
                    WarningCode::LabelRefused,
                    format!("label {key:?} can't be changed in place: {why}"),
                );
            }
            obstacle => {
                if matches!(obstacle, Some(Obstacle::OutOfScope)) {
                    recipe.include.push(key);
                }
                match new {
                    Some(value) => recipe.set.push(format!("{key}={value}")),
                    None => recipe.prune.push(key),
                }
            }
        }
    }
    let policy = recipe.policy(deployment);
    if policy.is_some() && !deployment.group.meta.labels.contains_key(&DEPLOYMENT_NAME) {
        recipe.set.push(format!("{DEPLOYMENT_NAME}={}", group.name));
    }
    let command = (!recipe.set.is_empty()).then(|| {
        let GroupReport { namespace, name, .. } = &group;
        format!("kubectl label machinedeployment {name} -n {namespace} --overwrite {}", recipe.set.join(" "))
    });
    group.in_place_alternative =
        Some(Alternative { keep_template: old.id.name.clone(), kubelet_labels, command, policy });
    Ok(())
}

/// Only valid names, keys and values get here, so none needs quoting in a shell.
#[derive(Default)]
struct Recipe<'a> {
    set: Vec<String>,
    include: Vec<&'a str>,
    /// The kubelet of each new Node will go on setting these.
    prune: Vec<&'a str>,
}

impl Recipe<'_> {
    /// It selects this one group, since pruning would be wrong for any other.
    fn policy(&self, deployment: &Deployment) -> Option<String> {
        let lists = [("include", &self.include), ("prune", &self.prune)].into_iter();
        let lists: Vec<_> = lists
            .filter(|(_, keys)| !keys.is_empty())
            .map(|(field, keys)| format!("  {field}: {}\n", json!(keys)))
            .collect();
        let id = &deployment.object.id;
        (!lists.is_empty()).then(|| {
            format!(
                "apiVersion: addons.cluster.x-k8s.io/v1alpha1\n\
                 kind: NodeLabelPolicy\n\
                 metadata: {{name: \"{name}-node-labels\", namespace: {namespace:?}}}\n\
                 spec:\n  \
                   groupSelector: {{matchLabels: {{{DEPLOYMENT_NAME}: {selected:?}}}}}\n{lists}",
                name = id.name,
                namespace = id.namespace,
                selected =
                    deployment.group.meta.labels.get(&DEPLOYMENT_NAME).map_or(&*id.name, LabelValue::as_str),
                lists = lists.concat(),
            )
        })
    }
}
