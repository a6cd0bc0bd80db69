//! Every state that each Node has been in, by watch, so that no flap goes unseen.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::task::JoinSet;

use crate::process::lock;

#[derive(Clone, Debug)]
pub struct NodeState {
    pub seen: Instant,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// As kubectl writes them: `key=value:Effect`, or `key:Effect`.
    pub taints: Vec<String>,
}

impl NodeState {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The first taint with this key, whole.
    pub fn taint(&self, key: &str) -> Option<&str> {
        self.taints.iter().map(String::as_str).find(|taint| taint.split(['=', ':']).next() == Some(key))
    }

    fn of(node: Node) -> Self {
        let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default().into_iter();
        let taints = taints.map(|taint| match taint.value.filter(|value| !value.is_empty()) {
            Some(value) => format!("{}={value}:{}", taint.key, taint.effect),
            None => format!("{}:{}", taint.key, taint.effect),
        });
        Self {
            seen: Instant::now(),
            labels: node.metadata.labels.unwrap_or_default(),
            annotations: node.metadata.annotations.unwrap_or_default(),
            taints: taints.collect(),
        }
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.labels == other.labels && self.annotations == other.annotations && self.taints == other.taints
    }
}

/// One Node's states since it last registered, oldest first.
#[derive(Clone, Debug, Default)]
pub struct NodeHistory {
    pub uid: String,
    pub states: Vec<Arc<NodeState>>,
    revision: u64,
}

impl NodeHistory {
    /// The values that something has had in turn: `history.values(|node| node.taint(GATE))`.
    pub fn values<'a, T: PartialEq>(&'a self, of: impl Fn(&'a NodeState) -> T) -> Vec<T> {
        let mut values: Vec<T> = self.states.iter().map(|state| of(state)).collect();
        values.dedup();
        values
    }

    pub(crate) fn has_reached(&self, live: &Node) -> bool {
        // The versions are etcd's revisions, so they can be compared.
        live.uid().as_ref() == Some(&self.uid) && revision(live) <= self.revision
    }

    /// When a label last changed, if it ever has.
    pub fn label_changed(&self, key: &str) -> Option<Instant> {
        let change = self.states.windows(2).rfind(|pair| pair[0].label(key) != pair[1].label(key));
        change.map(|pair| pair[1].seen)
    }

    /// Once there, a label never went back to an earlier value, nor left and returned.
    pub fn assert_no_flap(&self, key: &str) -> Result<()> {
        let values = self.values(|node| node.label(key));
        ensure!(!flaps(&values), "label {key} flapped: {values:?}");
        Ok(())
    }
}

fn revision(node: &Node) -> u64 {
    node.resource_version().and_then(|version| version.parse().ok()).unwrap_or(0)
}

fn flaps(values: &[Option<&str>]) -> bool {
    let values = values.strip_prefix(&[None]).unwrap_or(values);
    let values = values.strip_suffix(&[None]).unwrap_or(values);
    let mut seen = HashSet::new();
    values.iter().any(|value| value.is_none() || !seen.insert(value))
}

type Histories = HashMap<String, NodeHistory>;

/// Watches all the Nodes of one server.
pub(crate) struct Recorder {
    histories: Arc<Mutex<Histories>>,
    task: Mutex<JoinSet<()>>,
}

impl Recorder {
    pub fn start(client: Client) -> Self {
        let histories = Arc::new(Mutex::new(Histories::new()));
        let mut task = JoinSet::new();
        task.spawn(record(client, histories.clone()));
        Self { histories, task: Mutex::new(task) }
    }

    pub fn stop(&self) {
        lock(&self.task).abort_all();
    }

    pub fn history(&self, node: &str) -> Option<NodeHistory> {
        lock(&self.histories).get(node).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        lock(&self.histories).keys().cloned().collect()
    }
}

async fn record(client: Client, histories: Arc<Mutex<Histories>>) {
    let mut events = watcher::watcher(Api::<Node>::all(client), watcher::Config::default()).boxed();
    let mut listed = HashSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(node)) => {
                listed.insert(node.name_any());
                append(&mut lock(&histories), node);
            }
            Ok(Event::InitDone) => lock(&histories).retain(|name, _| listed.contains(name)),
            Ok(Event::Apply(node)) => append(&mut lock(&histories), node),
            Ok(Event::Delete(node)) => drop(lock(&histories).remove(&node.name_any())),
            // No backoff: after a restart this must be watching before anyone else writes.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

fn append(histories: &mut Histories, node: Node) {
    let uid = node.uid().unwrap_or_default();
    let history = histories.entry(node.name_any()).or_default();
    if history.uid != uid {
        *history = NodeHistory { uid, ..NodeHistory::default() };
    }
    history.revision = revision(&node);
    let state = NodeState::of(node);
    if !history.states.last().is_some_and(|last| last.same_as(&state)) {
        history.states.push(Arc::new(state));
    }
}

#[cfg(test)]
mod tests {
    use super::flaps;

    #[test]
    fn a_flap_is_going_back_or_a_gap() {
        let (old, new) = (Some("old"), Some("new"));
        for steady in [&[None][..], &[None, old], &[old, new], &[None, old, new, None]] {
            assert!(!flaps(steady), "{steady:?}");
        }
        for flap in [
            &[old, new, old, new][..],
            &[None, old, None, old],
            &[old, None, new],
            &[None, old, None, old, None],
        ] {
            assert!(flaps(flap), "{flap:?}");
        }
    }
}
