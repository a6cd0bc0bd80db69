//! Judges pods one at a time, as the DaemonSet controller, the taint-eviction controller and the kubelet would.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use capi_label_sync_api::view::{Node, NodeTaint};
use capi_label_sync_api::{Name, Namespace, Uid};
use serde::Serialize;

use super::objects::{DaemonSet, Owner, Pod};
use crate::scheduling::{Eviction, Placement};
use crate::shift::{Changed, Shift};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PodEffect {
    /// By its DaemonSet.
    Deleted,
    /// By a taint.
    Evicted,
    /// It runs on, and no longer matches its Node.
    Stranded,
    /// Its Node goes with a Machine that the edit deletes.
    Drained,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub namespace: Namespace,
    pub name: Name,
    pub node: Name,
    pub owner: Owner,
    pub effect: PodEffect,
    /// How long an evicted pod's tolerations let it stay.
    pub toleration_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Workload {
    pub namespace: Namespace,
    pub owner: Owner,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub hits: Vec<Hit>,
    /// How many pods each DaemonSet would start.
    pub starts: BTreeMap<Workload, usize>,
    /// Those that lose the last Node on which they could start a pod.
    pub homeless: BTreeSet<Workload>,
}

pub struct Survey<'a> {
    shift: &'a Shift,
    daemon_sets: HashMap<Uid, DaemonSet>,
    /// The Nodes on which each DaemonSet would start a pod, until it turns out to have one there.
    vacancies: HashMap<Uid, BTreeSet<&'a Name>>,
    /// By a hash of the placement: many pods share one, and the answer takes a look at every Node.
    is_homeless: HashMap<u64, bool>,
    hasher: RandomState,
    findings: Findings,
}

impl<'a> Survey<'a> {
    pub fn new(shift: &'a Shift) -> Self {
        Self {
            shift,
            daemon_sets: HashMap::new(),
            vacancies: HashMap::new(),
            is_homeless: HashMap::new(),
            hasher: RandomState::new(),
            findings: Findings::default(),
        }
    }

    /// All of these come before the first pod.
    pub fn add_daemon_set(&mut self, set: DaemonSet) {
        // Its controller does nothing more for it.
        if set.metadata.is_deleting() {
            return;
        }
        let is_opened = |node: &Changed<'_>| {
            !set.starts_on(node.before) && node.after.is_some_and(|it| set.starts_on(it))
        };
        let opened = self.shift.changed().filter(is_opened).map(|node| &node.before.name).collect();
        self.vacancies.insert(set.metadata.uid.clone(), opened);
        if loses_last_node(self.shift, set.placement()) {
            self.findings.homeless.insert(as_workload(&set));
        }
        self.daemon_sets.insert(set.metadata.uid.clone(), set);
    }

    pub fn add_pod(&mut self, pod: &Pod) {
        if pod.metadata.is_deleting() {
            return;
        }
        let daemon_set = pod.controller_uid().and_then(|uid| self.daemon_sets.get(uid));
        let bound_to = pod.spec.node_name.as_ref().map(Name::as_str);
        let node = bound_to.or_else(|| daemon_set.and(pod.spec.placement.pinned_to()));
        if let Some(node) = node.and_then(|name| self.shift.of(name)) {
            if let Some(vacancies) = daemon_set.and_then(|set| self.vacancies.get_mut(&set.metadata.uid)) {
                vacancies.remove(&node.before.name);
            }
            self.findings.hits.extend(hit(pod, daemon_set, node));
        }
        if daemon_set.is_none() && pod.may_need_a_node() && !pod.has_finished() {
            self.look_for_a_node(pod);
        }
    }

    fn look_for_a_node(&mut self, pod: &Pod) {
        let placement = &pod.spec.placement;
        let known = self.is_homeless.entry(self.hasher.hash_one(placement));
        if *known.or_insert_with(|| loses_last_node(self.shift, placement)) {
            let workload = Workload { namespace: pod.metadata.namespace.clone(), owner: pod.owner() };
            self.findings.homeless.insert(workload);
        }
    }

    pub fn finish(mut self) -> Findings {
        for (uid, nodes) in self.vacancies.iter().filter(|(_, nodes)| !nodes.is_empty()) {
            self.findings.starts.extend(self.daemon_sets.get(uid).map(|set| (as_workload(set), nodes.len())));
        }
        self.findings.hits.sort();
        self.findings
    }
}

fn as_workload(set: &DaemonSet) -> Workload {
    Workload { namespace: set.metadata.namespace.clone(), owner: set.as_owner() }
}

fn hit(pod: &Pod, daemon_set: Option<&DaemonSet>, node: Changed<'_>) -> Option<Hit> {
    let (effect, eviction) = match node.after {
        Some(after) => effect(pod, daemon_set, node.before, after)?,
        None => (PodEffect::Drained, None),
    };
    Some(Hit {
        namespace: pod.metadata.namespace.clone(),
        name: pod.metadata.name.clone(),
        node: node.before.name.clone(),
        owner: pod.owner(),
        effect,
        toleration_seconds: match eviction {
            Some(Eviction::After(wait)) => Some(wait.as_secs()),
            Some(Eviction::Untolerated) | None => None,
        },
    })
}

/// What comes first. Whatever would befall the pod on its Node as it is now is not the edit's doing.
fn effect(
    pod: &Pod,
    daemon_set: Option<&DaemonSet>,
    before: &Node,
    after: &Node,
) -> Option<(PodEffect, Option<Eviction>)> {
    let placement = &pod.spec.placement;
    let is_bound = pod.spec.node_name.is_some();
    let is_sooner = |new: &Eviction| is_bound && placement.eviction(before).is_none_or(|old| *new < old);
    let eviction = placement.eviction(after).filter(is_sooner);
    let is_deleted = daemon_set.is_some_and(|set| set.stays_on(before) && !set.stays_on(after));
    let is_stranded =
        is_bound && !pod.has_finished() && placement.selects(before) && !placement.selects(after);
    match eviction {
        Some(Eviction::Untolerated) => Some((PodEffect::Evicted, eviction)),
        _ if is_deleted => Some((PodEffect::Deleted, None)),
        Some(Eviction::After(_)) => Some((PodEffect::Evicted, eviction)),
        None => is_stranded.then_some((PodEffect::Stranded, None)),
    }
}

/// A Node that is only cordoned or unwell for now is one to lose, and is none to count on.
fn loses_last_node(shift: &Shift, placement: &Placement) -> bool {
    let is_lasting = |taint: &&NodeTaint| !taint.key.is_under("node.kubernetes.io");
    let suits =
        |node: &Node| placement.selects(node) && placement.passes(node.taints.iter().filter(is_lasting));
    shift.changed().any(|node| suits(node.before) && !node.after.is_some_and(suits))
        && !shift.after().any(|node| placement.fits(node))
}
