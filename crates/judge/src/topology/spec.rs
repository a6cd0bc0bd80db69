//! A Cluster's `spec.topology`.

use std::{collections::BTreeMap, rc::Rc};

use serde::Deserialize;
use serde_json::Value as Json;

use super::{
    shape::{Metadata, Settings, Slot},
    variables::Variables,
};
use crate::json;

pub const DEFER: &str = "topology.cluster.x-k8s.io/defer-upgrade";
pub const HOLD: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";

pub struct Topology {
    pub version: String,
    pub variables: Variables,
    /// `kubectl apply` replaces the stored list only if the manifest has one.
    pub lists_variables: bool,
    pub members: BTreeMap<Slot, Member>,
}

#[derive(Default)]
pub struct Member {
    /// A worker's class.
    pub class: String,
    pub metadata: Metadata,
    pub settings: Settings,
    pub overrides: Variables,
    /// An annotation keeps it at the version that it has.
    pub is_deferred: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    version: String,
    variables: Option<Vec<Variable>>,
    control_plane: WrittenMember,
    workers: Workers,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Workers {
    machine_deployments: Vec<WrittenMember>,
    machine_pools: Vec<WrittenMember>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenMember {
    name: String,
    class: String,
    metadata: Metadata,
    variables: Overrides,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Overrides {
    overrides: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    #[serde(default)]
    value: Rc<Json>,
}

impl Topology {
    pub fn read(cluster: &Json) -> Result<Self, String> {
        let written: Written = json::decode(json::at(cluster, "spec.topology"))
            .map_err(|cause| format!("spec.topology.{cause}"))?;
        let mut members = BTreeMap::from([
            (Slot::Infrastructure, Member::default()),
            (Slot::ControlPlane, written.control_plane.into_member(false)),
        ]);
        let Workers { machine_deployments, machine_pools } = written.workers;
        for (slot, workers) in
            [(Slot::Deployment as fn(_) -> _, machine_deployments), (Slot::Pool, machine_pools)]
        {
            let mut is_held = false;
            for worker in workers {
                let annotations = &worker.metadata.annotations;
                is_held |= annotations.contains_key(HOLD);
                let is_deferred = is_held || annotations.contains_key(DEFER);
                let name = worker.name.clone();
                if name.is_empty()
                    || members.insert(slot(name.clone()), worker.into_member(is_deferred)).is_some()
                {
                    return Err(format!(
                        "spec.topology.workers has the name {name:?}: give each worker its own"
                    ));
                }
            }
        }
        Ok(Self {
            version: json::with_leading_v(&written.version),
            lists_variables: written.variables.is_some(),
            variables: by_name(written.variables.unwrap_or_default()),
            members,
        })
    }
}

impl WrittenMember {
    fn into_member(self, is_deferred: bool) -> Member {
        let Self { class, metadata, settings, variables, .. } = self;
        Member { class, metadata, settings, overrides: by_name(variables.overrides), is_deferred }
    }
}

fn by_name(variables: Vec<Variable>) -> Variables {
    variables.into_iter().map(|variable| (variable.name, variable.value)).collect()
}
