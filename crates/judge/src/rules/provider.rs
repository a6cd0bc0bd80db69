//! MachinePools, control planes other than kubeadm's, and the objects that they refer to. Their providers
//! decide what is replaced, so only what is known to be harmless goes in place.

use serde_json::Value as Json;

use super::replicas;
use crate::{
    fields,
    group::{Group, Sort},
    json,
    kubeadm::Config,
    object::Object,
    references,
    report::{Entry, FieldChange, WarningCode},
    sides::Sides,
};

/// Where the fields of [`is_harmless`] may be. Deeper down, a size or a timeout is part of a machine's setup.
const LEVELS: [&str; 7] = [
    "spec",
    "spec.autoscaling",
    "spec.scaling",
    "spec.machineTemplate.spec.deletion",
    "spec.template",
    "spec.template.spec",
    "spec.template.spec.deletion",
];

const SIZES: [&str; 12] = [
    "replicas",
    "minReplicas",
    "maxReplicas",
    "minSize",
    "maxSize",
    "desiredSize",
    "desiredCapacity",
    "minCount",
    "maxCount",
    "nodeCount",
    "count",
    "minReadySeconds",
];

const METADATA: [&str; 3] = ["metadata", "spec.template.metadata", "spec.machineTemplate.metadata"];

/// Core sets these on any control plane of a topology, and its contract has them go in place.
const FROM_TOPOLOGY: [&str; 3] =
    ["spec.healthCheck", "spec.machineTemplate.spec.readinessGates", "spec.machineTemplate.spec.taints"];

/// Controllers write these, so a file and a cluster differ in them.
const FILLED_IN: [&str; 2] = ["spec.providerID", "spec.providerIDList"];

pub fn judge(groups: Sides<&Group>, entry: &mut Entry) {
    let mut trees = groups.map(spelt);
    replicas::judge(groups, &mut trees, entry);
    if groups.new.is_rendered {
        let paths = [&FROM_TOPOLOGY[..], &["spec.template.spec.taints"]].concat();
        let known = trees.as_mut().map(|tree| json::split_off(tree, &paths));
        entry.in_place_fields.extend(fields::settings(known.as_ref()));
    }
    judge_trees(trees, None, entry);
}

/// Spells the `spec` of a KubeadmConfig, or of one made from a template, as its API server would store it. Any other object stays as it is.
pub fn respell_kubeadm(trees: &mut Sides<Json>, objects: Sides<&Object>) {
    if objects.new.id.kind.trim_end_matches("Template") == "KubeadmConfig" {
        let specs = objects
            .zip(trees.as_mut())
            .map(|(it, tree)| Config::new(json::take(tree, "spec"), &it.api_version));
        trees.as_mut().zip(specs.converted()).map(|(tree, spec)| json::put(tree, "spec", spec));
    }
}

/// `trees` each have an object's `metadata` and `spec`.
pub fn judge_trees(mut trees: Sides<Json>, object: Option<&str>, entry: &mut Entry) {
    trees.as_mut().map(|tree| json::split_off(tree, &FILLED_IN));
    json::drop_unless_in_both(&mut trees, "spec.controlPlaneEndpoint");
    let harmless = trees.as_mut().map(take_harmless);
    let named = |changes: Vec<FieldChange>| match object {
        Some(object) => fields::of_object(object, changes),
        None => changes,
    };
    entry.in_place_fields.extend(named(fields::contents(harmless.as_ref())));
    let others = named(fields::contents(trees.as_ref()));
    if !others.is_empty() {
        entry.rollout_fields.extend(others);
        let message = "the provider decides whether this replaces instances, so it counts as a rollout";
        entry.warn(WarningCode::ProviderDecides, message);
    }
}

/// A Cluster's own infrastructure object, which no group is made from.
pub fn judge_infrastructure(mut trees: Sides<Json>, object: &str, entry: &mut Entry) {
    json::drop_unless_in_both(&mut trees, "spec.controlPlaneEndpoint");
    entry.in_place_fields.extend(fields::of_object(object, fields::contents(trees.as_ref())));
    if trees.as_ref().map(|tree| &tree["spec"]).differ() {
        entry.assume(format!(
            "Cluster API replaces no Machine for a change of {object}, and its provider is taken to replace none"
        ));
    }
}

fn spelt(group: &Group) -> Json {
    let mut tree = group.editable();
    references::flatten(&mut tree, "spec.machineTemplate.spec.infrastructureRef");
    if group.sort == Sort::Pool {
        json::split_off(&mut tree, &["spec.clusterName", "spec.template.spec.clusterName"]);
        json::add_leading_v(&mut tree, "spec.template.spec.version");
        json::drop_default(&mut tree, "spec.template.spec.minReadySeconds", "0");
        references::flatten(&mut tree, "spec.template.spec.infrastructureRef");
        references::flatten(&mut tree, "spec.template.spec.bootstrap.configRef");
        if group.view.template.bootstrap_ref().is_some() {
            // Core fills it in.
            json::take(&mut tree, "spec.template.spec.bootstrap.dataSecretName");
        }
        json::drop_empty(&mut tree);
    }
    tree
}

fn is_harmless(key: &str) -> bool {
    SIZES.contains(&key) || key.ends_with("Timeout") || key.ends_with("TimeoutSeconds")
}

fn take_harmless(tree: &mut Json) -> Json {
    let mut harmless = json::split_off(tree, &METADATA);
    for level in LEVELS {
        move_harmless(tree, level, &mut harmless);
    }
    // Azure Service Operator's pools hold whole objects, each with its sizes.
    let embedded: Vec<_> = json::items_mut(tree, "spec.resources")
        .map(|resource| {
            let mut own = json::split_off(resource, &["metadata.labels"]);
            move_harmless(resource, "spec", &mut own);
            if own.is_null() { serde_json::json!({}) } else { own }
        })
        .collect();
    if !embedded.iter().all(json::is_empty) {
        json::put(&mut harmless, "spec.resources", embedded);
    }
    json::drop_empty(&mut harmless);
    json::drop_default(tree, "spec", "{}");
    harmless
}

fn move_harmless(tree: &mut Json, level: &str, harmless: &mut Json) {
    let keys = json::at(tree, level).as_object().into_iter().flat_map(|fields| fields.keys());
    let paths: Vec<_> = keys.filter(|key| is_harmless(key)).map(|key| format!("{level}.{key}")).collect();
    for path in paths {
        json::put(harmless, &path, json::take(tree, &path));
    }
}
