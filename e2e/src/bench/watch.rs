//! Sees Nodes or Machines follow an edit. It watches only metadata: it shares the cores with what it measures.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::api::{DynamicObject, ListParams, ObjectList, WatchEvent, WatchParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::series::Operation;
use crate::kinds::{CLUSTER_NAME, Kind};
use crate::lab::Lab;
use crate::servers::Workload;

pub(super) const NODES: &str = "/api/v1/nodes";
/// How long nothing at all may happen to any object before a wait gives up.
const STALL: Duration = Duration::from_mins(2);

#[derive(Clone, Deserialize)]
struct Object {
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
    fn see(&mut self, name: &str, value: Option<&str>) {
        let (before, after) = self.operation.values();
        if value == after {
            if self.waiting.remove(name) {
                self.last_arrival = Instant::now();
            }
        } else if self.waiting.insert(name.into()) || value != before {
            self.flapped.insert(name.into());
        }
    }
}

#[derive(Default)]
struct Seen {
    names: HashSet<String>,
    /// Core annotates a Node when it first syncs it.
    known_to_core: HashSet<String>,
    trial: Option<Trial>,
    failure: Option<String>,
}

impl Seen {
    fn put(&mut self, object: Metadata) {
        if let Some(trial) = &mut self.trial {
            trial.see(&object.name, object.labels.get(&trial.key).map(String::as_str));
        }
        if object.annotations.contains_key(CLUSTER_NAME) {
            self.known_to_core.insert(object.name.clone());
        }
        self.names.insert(object.name);
    }

    fn remove(&mut self, name: &str) {
        self.names.remove(name);
        self.known_to_core.remove(name);
    }
}

pub(super) fn machines_of(lab: &Lab) -> Request {
    Request::new(DynamicObject::url_path(&Kind::MACHINE.resource(lab.version()), Some(lab.namespace())))
}

/// All the Nodes of one server, or all the Machines of a lab.
pub(super) struct Watch {
    kind: &'static str,
    seen: watch::Sender<Seen>,
    _task: JoinSet<()>,
}

impl Watch {
    /// Takes the place of the lab's own watch, which decodes whole Nodes and keeps every state.
    pub fn nodes(workload: &Workload) -> Self {
        workload.nodes.stop();
        Self::start(Kind::NODE, workload.client(), Request::new(NODES))
    }

    /// Returns once it has seen that there are `count`.
    pub async fn machines(lab: &Lab, count: u32) -> Result<Self> {
        let watch = Self::start(Kind::MACHINE, lab.management().client(), machines_of(lab));
        watch.until_registered(count).await?;
        Ok(watch)
    }

    fn start(kind: Kind, client: Client, url: Request) -> Self {
        let (seen, mut task) = (watch::Sender::new(Seen::default()), JoinSet::new());
        let sender = seen.clone();
        task.spawn(async move {
            let outcome = follow(&client, &url, &sender).await;
            sender.send_modify(|seen| seen.failure = outcome.err().map(|error| format!("{error:#}")));
        });
        Self { kind: kind.name, seen, _task: task }
    }

    async fn until(&self, what: &str, is_done: impl Fn(&Seen) -> bool) -> Result<()> {
        let mut changes = self.seen.subscribe();
        loop {
            {
                let seen = changes.borrow_and_update();
                if let Some(failure) = &seen.failure {
                    bail!("the watch of {}s failed: {failure}", self.kind);
                }
                if is_done(&seen) {
                    return Ok(());
                }
            }
            let woken = tokio::time::timeout(STALL, changes.changed()).await;
            woken.with_context(|| {
                format!("no {} changed in {STALL:?} of waiting until {what}", self.kind)
            })??;
        }
    }

    pub async fn until_registered(&self, count: u32) -> Result<()> {
        self.until("all have registered", |seen| seen.names.len() == count as usize).await
    }

    pub async fn until_known_to_core(&self, count: u32) -> Result<()> {
        self.until("core has synced them all", |seen| seen.known_to_core.len() >= count as usize).await
    }

    /// From now on, every one is expected to follow this edit.
    pub fn expect(&self, key: &str, operation: Operation) {
        self.seen.send_modify(|seen| {
            let (waiting, flapped) = (seen.names.clone(), HashSet::new());
            seen.trial =
                Some(Trial { key: key.into(), operation, waiting, flapped, last_arrival: Instant::now() });
        });
    }

    /// Waits until no more than this many have yet to follow.
    pub async fn until_left(&self, count: u32) -> Result<()> {
        let few_left = |trial: &Trial| trial.waiting.len() <= count as usize;
        self.until("they follow the edit", |seen| seen.trial.as_ref().is_some_and(few_left)).await
    }

    /// When the last one followed, and how many flapped. Ask once all is idle, or a late flap is missed.
    pub fn verdict(&self) -> Result<(Instant, u32)> {
        let mut trial = None;
        self.seen.send_modify(|seen| trial = seen.trial.take());
        let trial = trial.context("no edit was expected")?;
        ensure!(
            trial.waiting.is_empty(),
            "{} {}s undid the edit of {}",
            trial.waiting.len(),
            self.kind,
            trial.key
        );
        Ok((trial.last_arrival, trial.flapped.len().try_into()?))
    }
}

/// Never relists, since that could hide a flap.
async fn follow(client: &Client, url: &Request, seen: &watch::Sender<Seen>) -> Result<()> {
    let list: ObjectList<Object> = client.request(url.list_metadata(&ListParams::default())?).await?;
    let mut version = list.metadata.resource_version.context("a list has no version")?;
    seen.send_modify(|seen| list.items.into_iter().for_each(|it| seen.put(it.metadata)));
    loop {
        let request = url.watch_metadata(&WatchParams::default(), &version)?;
        let mut events = pin!(client.request_events::<Object>(request).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(Object { metadata }) | WatchEvent::Modified(Object { metadata }) => {
                    version.clone_from(&metadata.resource_version);
                    seen.send_modify(|seen| seen.put(metadata));
                }
                WatchEvent::Deleted(Object { metadata }) => {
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
