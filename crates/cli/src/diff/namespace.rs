//! The namespace of objects that name none, when two files are compared and `-n` doesn't say.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use capi_label_sync_judge::{Kind, Object};

/// `kubectl get` writes a namespace and `helm template` often doesn't. Taking the two for different
/// groups would turn a rollout into one group removed and one added, which passes a gate.
pub fn implied(old: &[Object], new: &[Object], shared: &[Object]) -> Result<String> {
    // A policy or a class may well be in another namespace than the groups, so those come last.
    let tiers: [&[Kind]; 3] = [
        &[Kind::MachineDeployment],
        &[Kind::Cluster, Kind::ControlPlane, Kind::MachinePool, Kind::MachineSet],
        &[Kind::ClusterClass, Kind::Policy, Kind::Budget, Kind::Template, Kind::Provided, Kind::HealthCheck],
    ];
    for kinds in tiers {
        match Vec::from_iter(of_namesakes(old, new, kinds)).as_slice() {
            [] => {}
            [only] => return Ok((*only).to_owned()),
            several => bail!(
                "some objects name no namespace, and have namesakes in {}: say which with -n",
                several.join(" and ")
            ),
        }
    }
    // A class that names none goes with the Clusters that it is to be judged by.
    let names_none = old.iter().chain(new).all(|object| object.id.namespace.is_empty());
    let clusters = shared.iter().filter(|object| names_none && object.kind == Kind::Cluster);
    Ok(only(clusters).filter(|namespace| !namespace.is_empty()).unwrap_or("default").to_owned())
}

fn of_namesakes<'a>(old: &'a [Object], new: &'a [Object], kinds: &[Kind]) -> BTreeSet<&'a str> {
    let name = |object: &'a Object| (&object.id.kind, &object.id.name);
    let without = |objects: &'a [Object]| -> BTreeSet<_> {
        objects.iter().filter(|it| kinds.contains(&it.kind) && it.id.namespace.is_empty()).map(name).collect()
    };
    let in_old = without(old);
    let in_new = without(new);
    let mut namespaces = BTreeSet::new();
    for (objects, own, other) in [(old, &in_old, &in_new), (new, &in_new, &in_old)] {
        let namesakes = objects.iter().filter(|it| other.contains(&name(it)) && !own.contains(&name(it)));
        namespaces.extend(namesakes.map(|it| it.id.namespace.as_str()));
    }
    namespaces
}

/// The namespace that all of Cluster API's objects are in, if there is just one.
pub fn only<'a>(objects: impl Iterator<Item = &'a Object>) -> Option<&'a str> {
    let objects = objects.filter(|object| object.kind.always_counts());
    let namespaces: BTreeSet<_> = objects.map(|object| object.id.namespace.as_str()).collect();
    if namespaces.len() == 1 { namespaces.first().copied() } else { None }
}
