//! A workload cluster. Its kubeconfig and its API server's answers are a tenant's, and are trusted with
//! nothing but that tenant's own Nodes.

use std::collections::HashMap;
use std::time::Duration;

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::{LinkFault, LinkFaultKind, NodeChange, Nodes, Precondition};
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1::{Node as NodeObject, Secret};
use kube::Api;
use kube::api::{ApiResource, Patch};
use serde_json::Value;
use tokio::time::Instant;

use crate::error::{of_tested_write, optional};
use crate::meter::Server;
use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::{Connection, Failure, Management, SECRET_SUFFIXES, Watch, Watched, kubeconfig, patch, tested};

/// Kubernetes supports 5,000.
const MAX_NODES: usize = 20_000;
/// For the labels, annotations and taints of all a cluster's Nodes. A real Node has 2 to 4 KiB.
const MAX_NODE_BYTES: usize = 128 * 1024 * 1024;
const MAX_EVENTS_A_SECOND: u32 = 5_000;
const PAUSE_OVER_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Workload {
    nodes: Api<Raw>,
}

#[derive(Clone, Debug)]
pub enum NodeEvent {
    /// A list begins. What was known stands until it ends.
    Listing,
    Listed(Nodes),
    Put(Node),
    Deleted(Name),
    /// With how the request failed, unless the cluster was never contacted.
    Down(LinkFault, Option<Failure>),
}

/// From [`Workload::follow_nodes`].
#[doc(hidden)]
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is an event")]
pub enum Followed {
    Event(NodeEvent),
    /// It is back without a list. What it had missed has come since `Down`, as `Put` and `Deleted`.
    Resumed,
}

pub(crate) fn fault(kind: LinkFaultKind, detail: impl std::fmt::Display) -> LinkFault {
    LinkFault { kind, detail: detail.to_string().into() }
}

fn down(failure: Failure, detail: impl std::fmt::Display) -> Followed {
    Followed::Event(NodeEvent::Down(fault(LinkFaultKind::Unreachable, detail), Some(failure)))
}

impl Management {
    /// Prepares a connection from the Cluster's kubeconfig Secret. The workload cluster isn't contacted yet.
    pub async fn workload(&self, namespace: &Namespace, cluster: &Name) -> Result<Workload, LinkFault> {
        self.workload_from(&SECRET_SUFFIXES, namespace, cluster).await
    }

    /// As [`Self::workload`], from Cluster API's own Secret even where there is one with fewer rights.
    #[doc(hidden)]
    pub async fn workload_as_admin(
        &self,
        namespace: &Namespace,
        cluster: &Name,
    ) -> Result<Workload, LinkFault> {
        let [_, cluster_apis] = SECRET_SUFFIXES;
        self.workload_from(&[cluster_apis], namespace, cluster).await
    }

    async fn workload_from(
        &self,
        suffixes: &[&str],
        namespace: &Namespace,
        cluster: &Name,
    ) -> Result<Workload, LinkFault> {
        let secrets = Api::<Secret>::namespaced(self.client(), namespace.as_str());
        for name in suffixes.iter().map(|suffix| format!("{cluster}{suffix}")) {
            let secret = optional(secrets.get(&name).await).map_err(|error| {
                fault(
                    LinkFaultKind::Unreachable,
                    format_args!("reading Secret {namespace}/{name} failed: {}", error.failure),
                )
            })?;
            // A refused Secret doesn't fall back on the next: that one has more rights.
            let Some(secret) = secret else { continue };
            let refused = |why: &dyn std::fmt::Display| {
                fault(LinkFaultKind::SecretRefused, format_args!("Secret {namespace}/{name} {why}"))
            };
            let value = secret.data.and_then(|mut data| data.remove("value"));
            let config = kubeconfig::parse(&value.ok_or_else(|| refused(&"has no key \"value\""))?.0)
                .map_err(|why| refused(&why))?;
            return Workload::at(config)
                .map_err(|_| refused(&"has a certificate, key or server name that TLS can't use"));
        }
        Err(fault(
            LinkFaultKind::SecretMissing,
            format_args!("Secret {namespace}/{cluster}-kubeconfig doesn't exist"),
        ))
    }
}

impl Workload {
    pub(crate) fn at(config: kube::Config) -> Result<Self, kube::Error> {
        let client = Connection::to(Server::Tenants, config)?.client();
        Ok(Self { nodes: Api::all_with(client, &ApiResource::erase::<NodeObject>(&())) })
    }

    pub(crate) fn client(&self) -> kube::Client {
        self.nodes.clone().into_client()
    }

    /// Never ends. After `Down` it tries again by itself, and `Listed` says that it is back.
    pub fn watch_nodes(&self) -> BoxStream<'static, NodeEvent> {
        let events = self.track(Recovery::default()).filter_map(|followed| {
            std::future::ready(if let Followed::Event(event) = followed { Some(event) } else { None })
        });
        events.boxed()
    }

    /// As [`Self::watch_nodes`], and after `Down` it lists only if it can't go on where it was.
    #[doc(hidden)]
    pub fn follow_nodes(&self) -> BoxStream<'static, Followed> {
        self.track(Recovery { resumes: true, ..Recovery::default() })
    }

    fn track(&self, recovery: Recovery) -> BoxStream<'static, Followed> {
        let tracker = Tracker {
            api: self.nodes.clone(),
            recovery,
            watch: None,
            listing: None,
            budget: Budget::default(),
            second: (Instant::now(), 0),
            failed: false,
        };
        futures::stream::unfold(tracker, |mut tracker| async move { Some((tracker.next().await, tracker)) })
            .boxed()
    }

    pub async fn list_nodes(&self) -> Result<Nodes, LinkFault> {
        let mut events = self.watch_nodes();
        loop {
            match events.next().await {
                Some(NodeEvent::Listed(nodes)) => return Ok(nodes),
                Some(NodeEvent::Down(fault, _)) => return Err(fault),
                Some(_) => {}
                None => return Err(fault(LinkFaultKind::Unreachable, Failure::Unreachable)),
            }
        }
    }

    /// Returns the Node as it is afterwards. A `conditional` write fails if the Node changed since it was read.
    pub async fn write_node(
        &self,
        node: &Node,
        change: &NodeChange,
        conditional: bool,
    ) -> Result<Node, Failure> {
        let patch = Patch::Merge(patch::node(node, change, conditional));
        Self::patch_node(&self.nodes, node, change, &patch).await
    }

    /// As [`Self::write_node`], and it fails only if something that it depends on has changed.
    #[doc(hidden)]
    pub async fn write_node_tested(
        &self,
        node: &Node,
        change: &NodeChange,
        precondition: &Precondition,
    ) -> Result<Node, Failure> {
        Self::patch_node(&self.nodes, node, change, &Patch::Json(tested::node(node, change, precondition)))
            .await
    }

    /// As [`Self::write_node_tested`], and only the metadata comes back. Most of a Node is its status.
    #[doc(hidden)]
    pub async fn write_node_briefly(
        &self,
        node: &Node,
        change: &NodeChange,
        precondition: &Precondition,
    ) -> Result<Node, Failure> {
        let nodes = Api::<Raw<true>>::all_with(self.client(), &ApiResource::erase::<NodeObject>(&()));
        Self::patch_node(&nodes, node, change, &Patch::Json(tested::node(node, change, precondition))).await
    }

    async fn patch_node<const M: bool>(
        nodes: &Api<Raw<M>>,
        node: &Node,
        change: &NodeChange,
        patch: &Patch<Value>,
    ) -> Result<Node, Failure> {
        let answer = nodes.patch(node.name.as_str(), &patch::params(), patch).await;
        let written: Node =
            answer.map_err(|error| of_tested_write(error).failure)?.decode().ok_or(Failure::Undecodable)?;
        // The answer is stored without passing the watch's budget, so it may not be a different or far larger Node.
        let expected = change.applied_to(node);
        let is_plausible = (&written.name, &written.uid) == (&node.name, &node.uid)
            && weight(&written) <= weight(&expected) + 4096;
        if is_plausible { Ok(written) } else { Err(Failure::Conflict) }
    }
}

/// Roughly the memory that a Node's view takes.
fn weight(node: &Node) -> usize {
    const ENTRY: usize = 96;
    let labels = node.labels.iter().map(|(key, value)| key.as_str().len() + value.as_str().len());
    let annotations = node.annotations.iter().map(|(key, value)| key.len() + value.len());
    let taints = node.taints.iter().map(|taint| taint.key.as_str().len() + taint.value.as_str().len());
    let listed = node.core_list.iter().map(|key| key.as_str().len());
    let listed = listed.chain(node.core_list_text().map(|text| text.len()));
    let ids = [
        node.provider_id.as_ref().map(|id| id.as_str().len()),
        node.boot_id.as_ref().map(|id| id.as_str().len()),
    ];
    labels
        .chain(annotations)
        .chain(taints)
        .chain(listed)
        .chain(ids.into_iter().flatten())
        .map(|bytes| bytes + ENTRY)
        .sum()
}

#[derive(Default)]
struct Budget {
    weights: HashMap<Name, usize>,
    total: usize,
}

impl Budget {
    fn admit(&mut self, node: &Node) -> Result<(), String> {
        self.release(&node.name);
        let weight = weight(node);
        self.total += weight;
        self.weights.insert(node.name.clone(), weight);
        if self.weights.len() > MAX_NODES {
            return Err(format!("the cluster has more than {MAX_NODES} Nodes"));
        }
        if self.total > MAX_NODE_BYTES {
            return Err(format!("the Nodes' metadata comes to more than {} MiB", MAX_NODE_BYTES >> 20));
        }
        Ok(())
    }

    fn release(&mut self, name: &Name) {
        self.total -= self.weights.remove(name).unwrap_or(0);
    }
}

struct Tracker {
    api: Api<Raw>,
    recovery: Recovery,
    watch: Option<Watch<Node>>,
    listing: Option<Nodes>,
    budget: Budget,
    /// When this second began, and the events in it.
    second: (Instant, u32),
    failed: bool,
}

impl Tracker {
    async fn pace(&mut self) {
        if std::mem::take(&mut self.failed) {
            tokio::time::sleep(PAUSE_OVER_LIMIT).await;
        }
        self.second.1 += 1;
        if self.second.1 >= MAX_EVENTS_A_SECOND {
            tokio::time::sleep_until(self.second.0 + Duration::from_secs(1)).await;
            self.second = (Instant::now(), 0);
        }
    }

    async fn next(&mut self) -> Followed {
        loop {
            self.pace().await;
            let start = || watch(Source::new(self.api.clone(), None), self.recovery, Raw::decode_node);
            let event = self.watch.get_or_insert_with(start).next().await;
            let (failure, problem) = match event.unwrap_or(Watched::Failed(Failure::Unreachable.into())) {
                Watched::Listing => {
                    (self.listing, self.budget) = (Some(Nodes::default()), Budget::default());
                    return Followed::Event(NodeEvent::Listing);
                }
                Watched::Listed => {
                    return self
                        .listing
                        .take()
                        .map(NodeEvent::Listed)
                        .map_or(Followed::Resumed, Followed::Event);
                }
                Watched::Deleted(seen) => {
                    self.budget.release(&seen.name);
                    return Followed::Event(NodeEvent::Deleted(seen.name));
                }
                Watched::Failed(error) => {
                    self.listing = None;
                    return down(error.failure, error.failure);
                }
                // Leaving such a Node out would make it look clean.
                Watched::Put(crate::Seen { view: None, .. }) => {
                    (Failure::Undecodable, "a Node can't be decoded".to_owned())
                }
                Watched::Put(crate::Seen { view: Some(node), .. }) => {
                    match (self.budget.admit(&node), &mut self.listing) {
                        (Err(problem), _) => (Failure::TooLarge, problem),
                        (Ok(()), None) => return Followed::Event(NodeEvent::Put(node)),
                        (Ok(()), Some(nodes)) => {
                            nodes.put(node);
                            continue;
                        }
                    }
                }
            };
            (self.watch, self.listing, self.budget, self.failed) = (None, None, Budget::default(), true);
            return down(failure, problem);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_node_that_passes_the_limit_of_128_mib_is_refused_and_a_deleted_one_makes_room() {
        let annotations = json!({"a": "x".repeat((1 << 20) - 97)});
        let mut node: Node =
            serde_json::from_value(json!({"metadata": {"annotations": annotations}})).unwrap();
        let mut budget = Budget::default();
        let mut admit = |budget: &mut Budget, name: usize| {
            node.name = name.to_string().as_str().into();
            budget.admit(&node)
        };
        assert!((0..128).chain([0]).all(|name| admit(&mut budget, name).is_ok()));
        budget.release(&"0".into());
        assert_eq!(admit(&mut budget, 128), Ok(()));
        assert_eq!(admit(&mut budget, 129).unwrap_err(), "the Nodes' metadata comes to more than 128 MiB");
    }
}
