//! Fields of a topology or a class that no known release has. Nothing is rendered from them, so a slip of the pen
//! would pass for no change.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::{json, report::Entry, schema::way_out, sides::Sides};

/// The maps at some paths, and the names of their fields. `[]` is each item of a list, and `a|b` is both.
type Table = [(&'static str, &'static str)];

const GROUP: &str = "bootstrap class deletion failureDomain failureDomains healthCheck infrastructure \
                     machineHealthCheck machineInfrastructure metadata minReadySeconds name naming namingStrategy \
                     nodeDeletionTimeout nodeDrainTimeout nodeVolumeDetachTimeout readinessGates ref replicas rollout \
                     strategy taints template templateRef variables";

pub const TOPOLOGY: &Table = &[
    ("spec.topology", "class classNamespace classRef controlPlane rolloutAfter variables version workers"),
    ("spec.topology.variables.[]", "definitionFrom name value"),
    ("spec.topology.controlPlane", GROUP),
    ("spec.topology.controlPlane.metadata", "annotations labels"),
    ("spec.topology.controlPlane.variables", "overrides"),
    ("spec.topology.workers", "machineDeployments machinePools"),
    ("spec.topology.workers.machineDeployments|machinePools.[]", GROUP),
    ("spec.topology.workers.machineDeployments|machinePools.[].metadata", "annotations labels"),
    ("spec.topology.workers.machineDeployments|machinePools.[].variables", "overrides"),
];

pub const CLASS: &Table = &[
    (
        "spec",
        "availabilityGates controlPlane infrastructure infrastructureNamingStrategy kubernetesVersions patches upgrade \
         variables workers",
    ),
    ("spec.controlPlane", GROUP),
    ("spec.workers", "machineDeployments machinePools"),
    ("spec.workers.machineDeployments|machinePools.[]", GROUP),
    ("spec.patches.[]", "definitions description enabledIf external name"),
    ("spec.patches.[].definitions.[]", "jsonPatches selector"),
    ("spec.patches.[].definitions.[].jsonPatches.[]", "op path value valueFrom"),
    (
        "spec.patches.[].definitions.[].selector.matchResources",
        "controlPlane infrastructureCluster machineDeploymentClass machinePoolClass",
    ),
];

/// Warns of the first that is new or has another value.
pub fn check(objects: Sides<&Json>, table: &Table, entry: &mut Entry) {
    for (path, known) in table {
        let found = objects.map(|object| {
            let mut found = BTreeMap::new();
            collect(object, "", path, known, &mut found);
            found
        });
        if let Some(((parent, name), _)) =
            found.new.iter().find(|(place, value)| found.old.get(place) != Some(value))
        {
            return entry.assume(format!(
                "diff knows no field {name} in {parent}, and takes it to do nothing: {}",
                way_out(name, known.split(' '))
            ));
        }
    }
}

fn collect<'a>(
    json: &'a Json,
    here: &str,
    rest: &str,
    known: &str,
    found: &mut BTreeMap<(String, &'a str), &'a Json>,
) {
    match rest.split_once('.').unwrap_or((rest, "")) {
        ("", _) => {
            let fields = json.as_object().into_iter().flatten();
            let unknown = fields.filter(|(name, _)| !known.split(' ').any(|it| it == *name));
            found.extend(
                unknown
                    .map(|(name, value)| ((here.trim_start_matches('.').to_owned(), name.as_str()), value)),
            );
        }
        ("[]", rest) => {
            for (index, item) in json::items(json).enumerate() {
                collect(item, &format!("{here}[{index}]"), rest, known, found);
            }
        }
        (keys, rest) => {
            keys.split('|').for_each(|key| collect(&json[key], &format!("{here}.{key}"), rest, known, found));
        }
    }
}
