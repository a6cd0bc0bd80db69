//! Sees Nodes follow an edit, by a metadata-only watch: the benchmark shares the cores with what it measures.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::Client;
use kube::api::{ListParams, ObjectList, WatchEvent, WatchParams};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::series::Operation;
use crate::kinds::CLUSTER_NAME;
use crate::servers::Workload;

/// How long nothing at all may happen to any Node before a wait gives up.
const STALL: Duration = Duration::from_mins(2);

#[derive(Clone, Deserialize)]
struct Node {
    metadata: Metadata,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    labels: HashMap<String, String>,
    annotations: HashMap<String, String>,
}

/// The progress of one edit.
struct Trial {
    key: String,
    operation: Operation,
    waiting: HashSet<String>,
    flapped: HashSet<String>,
    last_arrival: Instant,
}

impl Trial {
    fn see(&mut self, node: &str, value: Option<&str>) {
        let (before, after) = self.operation.values();
        if value == after {
            if self.waiting.remove(node) {
                self.last_arrival = Instant::now();
            }
        } else if self.waiting.insert(node.into()) || value != before {
            self.flapped.insert(node.into());
        }
    }
}

#[derive(Default)]
struct Seen {
    nodes: HashSet<String>,
    /// Core annotates a Node when it first syncs it.
    known_to_core: HashSet<String>,
    trial: Option<Trial>,
    failure: Option<String>,
}

impl Seen {
    fn put(&mut self, node: Metadata) {
        if let Some(trial) = &mut self.trial {
            trial.see(&node.name, node.labels.get(&trial.key).map(String::as_str));
        }
        if node.annotations.contains_key(CLUSTER_NAME) {
            self.known_to_core.insert(node.name.clone());
        }
        self.nodes.insert(node.name);
    }

    fn remove(&mut self, node: &str) {
        self.nodes.remove(node);
        self.known_to_core.remove(node);
    }
}

/// All the Nodes of one server.
pub(super) struct NodeWatch {
    seen: watch::Sender<Seen>,
    _task: JoinSet<()>,
}

impl NodeWatch {
    /// Takes the place of the lab's own watch, which decodes whole Nodes and keeps every state.
    pub fn start(workload: &Workload) -> Self {
        workload.nodes.stop();
        let (seen, mut task) = (watch::Sender::new(Seen::default()), JoinSet::new());
        let (client, sender) = (workload.client(), seen.clone());
        task.spawn(async move {
            let outcome = follow(&client, &sender).await;
            sender.send_modify(|seen| seen.failure = outcome.err().map(|error| format!("{error:#}")));
        });
        Self { seen, _task: task }
    }

    async fn until(&self, what: &str, is_done: impl Fn(&Seen) -> bool) -> Result<()> {
        let mut changes = self.seen.subscribe();
        loop {
            {
                let seen = changes.borrow_and_update();
                if let Some(failure) = &seen.failure {
                    bail!("the watch of Nodes failed: {failure}");
                }
                if is_done(&seen) {
                    return Ok(());
                }
            }
            let woken = tokio::time::timeout(STALL, changes.changed()).await;
            woken.with_context(|| format!("no Node changed in {STALL:?} of waiting until {what}"))??;
        }
    }

    pub async fn until_registered(&self, nodes: u32) -> Result<()> {
        self.until("all have registered", |seen| seen.nodes.len() == nodes as usize).await
    }

    pub async fn until_known_to_core(&self, nodes: u32) -> Result<()> {
        self.until("core has synced them all", |seen| seen.known_to_core.len() >= nodes as usize).await
    }

    /// From now on, every Node is expected to follow this edit.
    pub fn expect(&self, key: &str, operation: Operation) {
        self.seen.send_modify(|seen| {
            let (waiting, flapped) = (seen.nodes.clone(), HashSet::new());
            seen.trial =
                Some(Trial { key: key.into(), operation, waiting, flapped, last_arrival: Instant::now() });
        });
    }

    /// Waits until no more than this many Nodes have yet to follow.
    pub async fn until_left(&self, nodes: u32) -> Result<()> {
        let few_left = |trial: &Trial| trial.waiting.len() <= nodes as usize;
        self.until("they follow the edit", |seen| seen.trial.as_ref().is_some_and(few_left)).await
    }

    /// When the last Node followed, and how many flapped. Ask once all is idle, or a late flap is missed.
    pub fn verdict(&self) -> Result<(Instant, u32)> {
        let mut trial = None;
        self.seen.send_modify(|seen| trial = seen.trial.take());
        let trial = trial.context("no edit was expected")?;
        ensure!(trial.waiting.is_empty(), "{} Nodes undid the edit of {}", trial.waiting.len(), trial.key);
        Ok((trial.last_arrival, trial.flapped.len().try_into()?))
    }
}

/// Never relists, since that could hide a flap.
async fn follow(client: &Client, seen: &watch::Sender<Seen>) -> Result<()> {
    let url = kube::core::Request::new("/api/v1/nodes");
    let list: ObjectList<Node> = client.request(url.list_metadata(&ListParams::default())?).await?;
    let mut version = list.metadata.resource_version.context("a list has no version")?;
    seen.send_modify(|seen| list.items.into_iter().for_each(|node| seen.put(node.metadata)));
    loop {
        let request = url.watch_metadata(&WatchParams::default(), &version)?;
        let mut events = pin!(client.request_events::<Node>(request).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(Node { metadata }) | WatchEvent::Modified(Node { metadata }) => {
                    version.clone_from(&metadata.resource_version);
                    seen.send_modify(|seen| seen.put(metadata));
                }
                WatchEvent::Deleted(Node { metadata }) => {
                    seen.send_modify(|seen| seen.remove(&metadata.name));
                    version = metadata.resource_version;
                }
                WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                WatchEvent::Error(status) => bail!("{status:?}"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_flaps_when_it_goes_back_or_through_a_gap() {
        let (old, new) = Operation::Change.values();
        for (values, arrived, flapped) in [
            (&[old][..], false, false),
            (&[old, new, new], true, false),
            (&[new, old], false, true),
            (&[new, old, new], true, true),
            (&[None, new], true, true),
        ] {
            let mut trial = Trial {
                key: String::new(),
                operation: Operation::Change,
                waiting: HashSet::from(["node".into()]),
                flapped: HashSet::new(),
                last_arrival: Instant::now(),
            };
            for &value in values {
                trial.see("node", value);
            }
            assert_eq!(
                (trial.waiting.is_empty(), !trial.flapped.is_empty()),
                (arrived, flapped),
                "{values:?}"
            );
        }
    }
}
