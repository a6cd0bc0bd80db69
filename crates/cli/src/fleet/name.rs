//! Names on the command line, and the candidates for one that doesn't pick out one thing.

use std::fmt::{self, Write as _};
use std::str::FromStr;

use anyhow::anyhow;
use capi_label_sync_api::{GroupKind, Name, Namespace};

use super::{Fleet, FleetGroup, Scope};

const MAX_CANDIDATES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Group(GroupKind),
    Machine,
    Node,
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(kind) => kind.fmt(f),
            Self::Machine => f.write_str("Machine"),
            Self::Node => f.write_str("Node"),
        }
    }
}

impl serde::Serialize for Sort {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `NAME` or `KIND/NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    pub sort: Option<Sort>,
    pub name: Name,
}

impl FromStr for Query {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Some((kind, name)) = text.split_once('/') else {
            return Ok(Self { sort: None, name: text.into() });
        };
        // `kubectl get -o name` puts the API group after the kind.
        let kind = kind.split('.').next().unwrap_or(kind).to_ascii_lowercase();
        let sort = match kind.as_str() {
            "md" | "machinedeployment" | "machinedeployments" => Sort::Group(GroupKind::MachineDeployment),
            "mp" | "machinepool" | "machinepools" => Sort::Group(GroupKind::MachinePool),
            "ms" | "machineset" | "machinesets" => Sort::Group(GroupKind::MachineSet),
            "ma" | "machine" | "machines" => Sort::Machine,
            "no" | "node" | "nodes" => Sort::Node,
            other if other == "cp" || other.ends_with("controlplane") => Sort::Group(GroupKind::ControlPlane),
            _ => {
                return Err(
                    "before the slash goes md, mp, ms, cp, machine or node. Give a namespace with -n",
                );
            }
        };
        Ok(Self { sort: Some(sort), name: name.into() })
    }
}

/// Something that a name could have meant.
pub struct Candidate {
    pub sort: Sort,
    pub namespace: Namespace,
    pub cluster: Name,
    pub name: Name,
}

impl FleetGroup {
    pub fn candidate(&self) -> Candidate {
        Candidate {
            sort: Sort::Group(self.id.kind),
            namespace: self.plan.namespace().clone(),
            cluster: self.plan.cluster().meta.name.clone(),
            name: self.name.clone(),
        }
    }
}

/// Each as the arguments that would choose it.
fn listed(candidates: &[Candidate]) -> String {
    let mut text = String::new();
    for Candidate { sort, namespace, cluster, name } in candidates.iter().take(MAX_CANDIDATES) {
        let kind = sort.to_string().to_ascii_lowercase();
        write!(text, "\n  {kind}/{name} -n {namespace} --cluster {cluster}").ok();
    }
    if candidates.len() > MAX_CANDIDATES {
        write!(text, "\n  and {} more", candidates.len() - MAX_CANDIDATES).ok();
    }
    text
}

impl Query {
    pub fn allows(&self, sort: Sort) -> bool {
        self.sort.is_none_or(|own| own == sort)
    }

    /// With a kind, only the object's own name counts, so that there is always a way to name just one.
    pub fn groups<'a>(&self, fleet: &'a Fleet) -> Vec<&'a FleetGroup> {
        let is_named = |group: &&FleetGroup| {
            (self.allows(Sort::Group(group.id.kind)) && group.name == self.name)
                || (self.sort.is_none() && group.plan.node_group() == self.name.as_str())
        };
        fleet.groups.iter().filter(is_named).collect()
    }

    pub fn ambiguous(&self, matches: &[Candidate]) -> anyhow::Error {
        anyhow!("{:?} matches several things. Name one:{}", self.name.as_str(), listed(matches))
    }

    /// `what` is the sorts of thing that were looked for.
    pub fn unknown(
        &self,
        what: &str,
        scope: &Scope,
        mut known: Vec<Candidate>,
        notes: &[String],
    ) -> anyhow::Error {
        let likeness =
            |candidate: &Candidate| strsim::jaro_winkler(candidate.name.as_str(), self.name.as_str());
        known.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let what = self.sort.map_or_else(|| what.to_owned(), |sort| sort.to_string());
        let way_out = match &known[..] {
            [] => "There are no groups there: check -n and --context, or use -A.".to_owned(),
            known => format!("The nearest names:{}", listed(known)),
        };
        let lines = [&[way_out], notes].concat().join("\n");
        anyhow!("no {what} is named {:?} in {scope}. {lines}", self.name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_have_a_kind_as_kubectl_writes_it() {
        for (text, sort) in [
            ("gpu", None),
            ("md/gpu", Some(Sort::Group(GroupKind::MachineDeployment))),
            ("machinepool.cluster.x-k8s.io/gpu", Some(Sort::Group(GroupKind::MachinePool))),
            ("KubeadmControlPlane/gpu", Some(Sort::Group(GroupKind::ControlPlane))),
            ("node/gpu", Some(Sort::Node)),
        ] {
            assert_eq!(text.parse(), Ok(Query { sort, name: "gpu".into() }));
        }
        assert!("prod/gpu".parse::<Query>().is_err());
    }
}
