//! Who wrote the keys of each Node.

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::view::{Node, Provenance};
use capi_label_sync_plan::adoption::TracedNodes;
use capi_label_sync_plan::{LinkFault, LinkFaultKind};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node as NodeObject;
use kube::Api;
use kube::api::ApiResource;

use crate::seen::Raw;
use crate::source::Source;
use crate::watch::{Recovery, watch};
use crate::workload::fault;
use crate::{Failure, Seen, Watched, Workload};

/// Twice what the controller allows a cluster's Nodes, since each key is here twice.
const MAX_BYTES: usize = 256 * 1024 * 1024;
/// What a piece of text takes besides its bytes.
const ENTRY: usize = 96;

fn decode(raw: &Raw) -> Option<(Node, Provenance)> {
    let mut node = raw.decode_node()?;
    let provenance = raw.decode::<Provenance>();
    // Not the same as wiped: something is there, and we can't tell what.
    node.unreadable |= provenance.is_none();
    Some((node, provenance.unwrap_or_default()))
}

/// Roughly the memory that the two take.
fn weight(node: &Node, provenance: &Provenance) -> usize {
    let list = node.core_list_text().unwrap_or_default();
    let labels = node.labels.iter().flat_map(|(key, value)| [key.as_str(), value.as_str()]);
    let annotations = node.annotations.iter().flat_map(|(key, value)| [key.as_str(), value.as_str()]);
    let taints = node.taints.iter().flat_map(|taint| [taint.key.as_str(), taint.value.as_str()]);
    let listed = node.core_list.iter().map(LabelKey::as_str);
    let ids = [
        node.provider_id.as_ref().map_or("", |id| id.as_str()),
        node.boot_id.as_ref().map_or("", |id| id.as_str()),
        node.name.as_str(),
        list.as_str(),
    ];
    let texts = labels.chain(annotations).chain(taints).chain(listed).chain(ids).chain(provenance.texts());
    size_of::<Node>() + texts.map(|text| text.len() + ENTRY).sum::<usize>()
}

fn unreachable(detail: impl std::fmt::Display) -> LinkFault {
    fault(LinkFaultKind::Unreachable, detail)
}

impl Workload {
    /// As [`Self::list_nodes`], with each Node's field managers.
    #[doc(hidden)]
    pub async fn list_traced_nodes(&self) -> Result<TracedNodes, LinkFault> {
        let api = Api::all_with(self.client(), &ApiResource::erase::<NodeObject>(&()));
        // A watch's list has a deadline as a whole, which a tenant's endless pages need.
        let mut events = watch(Source::new(api, None), Recovery::default(), decode);
        let mut nodes = TracedNodes::default();
        let mut bytes = 0;
        while let Some(event) = events.next().await {
            match event {
                Watched::Listing => {
                    nodes = TracedNodes::default();
                    bytes = 0;
                }
                Watched::Put(Seen { view: Some((node, provenance)), .. }) => {
                    bytes += weight(&node, &provenance);
                    if bytes > MAX_BYTES {
                        let limit = MAX_BYTES >> 20;
                        return Err(unreachable(format_args!(
                            "the Nodes' metadata comes to more than {limit} MiB"
                        )));
                    }
                    nodes.put(node, provenance);
                }
                // Leaving it out would make the others look like the whole group.
                Watched::Put(Seen { view: None, .. }) => return Err(unreachable("a Node can't be decoded")),
                Watched::Failed(error) => return Err(unreachable(error.failure)),
                Watched::Listed => return Ok(nodes),
                Watched::Deleted(_) => {}
            }
        }
        Err(unreachable(Failure::Unreachable))
    }
}
