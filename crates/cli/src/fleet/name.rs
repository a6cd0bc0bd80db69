//! Names on the command line, and the candidates for one that doesn't pick out one thing.

use std::fmt::{self, Write as _};
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use capi_label_sync_api::{GroupKind, InvalidLabel, LabelKey, Name, Namespace, TaintId};

use super::{Fleet, FleetGroup, Scope};

const MAX_CANDIDATES: usize = 15;
const MAX_NEAREST: usize = 5;
/// A name that is this much less alike than the best is no help.
const MARGIN: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Group(GroupKind),
    Machine,
    Node,
    Policy,
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(kind) => kind.fmt(f),
            Self::Machine => f.write_str("Machine"),
            Self::Node => f.write_str("Node"),
            Self::Policy => f.write_str("NodeLabelPolicy"),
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
            "nlp" | "policy" | "nodelabelpolicy" | "nodelabelpolicies" => Sort::Policy,
            other if other == "cp" || other.ends_with("controlplane") => Sort::Group(GroupKind::ControlPlane),
            _ => {
                return Err(
                    "before the slash goes md, mp, ms, cp, machine, node or nlp. Give a namespace with -n",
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
    /// Not for a policy.
    pub cluster: Name,
    pub name: Name,
}

impl Candidate {
    pub fn policy(namespace: Namespace, name: Name) -> Self {
        Self { sort: Sort::Policy, namespace, cluster: Name::default(), name }
    }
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
        write!(text, "\n  {kind}/{name} -n {namespace}").ok();
        if *sort != Sort::Policy {
            write!(text, " --cluster {cluster}").ok();
        }
    }
    if candidates.len() > MAX_CANDIDATES {
        write!(text, "\n  and {} more", candidates.len() - MAX_CANDIDATES).ok();
    }
    text
}

/// People leave out a prefix more often than they misspell, so a name that has all of `typed` comes first.
fn likeness(typed: &str, name: &str) -> f64 {
    let typed = typed.to_lowercase();
    let name = name.to_lowercase();
    let parts = || name.split(['-', '.', '/']);
    let whole = strsim::normalized_damerau_levenshtein(&typed, &name);
    if parts().any(|part| part == typed) {
        return 1.1 + whole / 10.0;
    }
    if name.contains(&typed) {
        return 1.0 + whole / 10.0;
    }
    let misspelt_part = parts().map(|part| strsim::normalized_damerau_levenshtein(&typed, part));
    whole.max(misspelt_part.fold(0.0, f64::max) * 0.9 + whole / 10.0)
}

impl Fleet {
    /// The one group that is named, or else all.
    pub fn chosen(&self, query: Option<&Query>, scope: &Scope) -> Result<Vec<&FleetGroup>> {
        let Some(query) = query else {
            // One that is on its way out gets no new report.
            let is_going = |group: &FleetGroup| {
                group.plan.cluster().meta.deleting || group.plan.group().is_some_and(|it| it.meta.deleting)
            };
            return Ok(self.groups.iter().filter(|group| !is_going(group)).collect());
        };
        ensure!(
            query.sort != Some(Sort::Policy),
            "name a group here. For a policy, use explain nlp/{}",
            query.name
        );
        match &query.groups(self)[..] {
            [] => {
                let known = self.groups.iter().map(FleetGroup::candidate).collect();
                Err(query.unknown("group", scope, known, &self.notes))
            }
            [one] => Ok(vec![one]),
            several => {
                Err(query.ambiguous(&several.iter().map(|group| group.candidate()).collect::<Vec<_>>()))
            }
        }
    }
}

impl Query {
    /// A key on the command line. People name a taint as `key:Effect`.
    pub fn key(text: &str) -> Result<LabelKey, InvalidLabel> {
        text.parse::<TaintId>().map(|id| id.key).or_else(|_| text.parse())
    }

    /// The few of `known` whose names are most like `typed`, the best first.
    pub fn nearest<T>(typed: &str, known: impl IntoIterator<Item = T>, name_of: fn(&T) -> &str) -> Vec<T> {
        let mut rated: Vec<_> = known.into_iter().map(|it| (likeness(typed, name_of(&it)), it)).collect();
        rated.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let least = rated.first().map_or(0.0, |(best, _)| best - MARGIN);
        rated
            .into_iter()
            .take(MAX_NEAREST)
            .filter(|(likeness, _)| *likeness >= least)
            .map(|(_, it)| it)
            .collect()
    }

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
        // A group's Machines and Nodes have its name in theirs, and would crowd out other groups.
        let is_member =
            |it: &Candidate| matches!(it.sort, Sort::Machine | Sort::Node) && self.sort != Some(it.sort);
        if known.iter().any(|it| !is_member(it) && it.name.as_str().contains(self.name.as_str())) {
            known.retain(|it| !is_member(it));
        }
        let known = Self::nearest(self.name.as_str(), known, |it| it.name.as_str());
        let what = self.sort.map_or_else(|| what.to_owned(), |sort| sort.to_string());
        let way_out = match &known[..] {
            [] => {
                let things = if self.sort == Some(Sort::Policy) { "policies" } else { "groups" };
                format!("There are no {things} there: check -n and --context, or use -A.")
            }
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
            ("nlp/gpu", Some(Sort::Policy)),
            ("nodelabelpolicy.addons.cluster.x-k8s.io/gpu", Some(Sort::Policy)),
        ] {
            assert_eq!(text.parse(), Ok(Query { sort, name: "gpu".into() }));
        }
        assert!("prod/gpu".parse::<Query>().is_err());
    }

    #[test]
    fn the_nearest_names_are_few_and_the_best_is_first() {
        let known =
            ["general", "gp", "prod-cpu", "prod-gpu-large", "prod-gpu", "prod-gpus", "web", "west-md-0"];
        for (typed, nearest) in [
            ("gpu", &["prod-gpu", "prod-gpu-large", "prod-gpus"][..]),
            ("GPU", &["prod-gpu", "prod-gpu-large", "prod-gpus"]),
            ("wbe", &["web"]),
            ("west-md0", &["west-md-0"]),
            ("prod-gpv", &["prod-gpu", "prod-gpus", "prod-cpu"]),
        ] {
            assert_eq!(Query::nearest(typed, known, |name| name), nearest, "{typed}");
        }
        assert_eq!(Query::nearest("zzz", known, |name| name).len(), MAX_NEAREST);
    }
}
