//! Advice for strays. It depends on how many Nodes have one: a label on the group would reach them all.

use std::collections::BTreeMap;

use capi_label_sync_api::report::Finding;
use capi_label_sync_api::{LabelKey, Name};

use crate::Reason;

const MAX_NAME: usize = 253;
const MAX_NAMED: usize = 3;

/// A workload cluster's server chooses it, and need not keep to Kubernetes' limit.
pub(crate) fn node_name(name: &Name) -> String {
    name.as_str().chars().take(MAX_NAME).collect()
}

/// The Nodes that have each stray, by the name of their member.
#[derive(Debug, Default)]
pub struct Strays(BTreeMap<LabelKey, BTreeMap<String, Name>>);

impl Strays {
    pub fn add(&mut self, key: &LabelKey, member: &str, node: &Name) {
        self.0.entry(key.clone()).or_default().insert(member.to_owned(), node.clone());
    }

    /// `nodes` is how many the group has, or `None` if only one of them was looked at.
    pub fn findings(&self, nodes: Option<u32>) -> impl Iterator<Item = Finding> {
        self.0.iter().map(move |(key, holders)| {
            let count = u32::try_from(holders.len()).unwrap_or(u32::MAX);
            Finding {
                reason: Reason::Stray.as_str().to_owned(),
                key: Some(key.to_string()),
                message: advice(key, holders, nodes.map(|nodes| (count, nodes))),
                count,
                example: holders.keys().next().cloned(),
            }
        })
    }
}

fn advice(key: &LabelKey, holders: &BTreeMap<String, Name>, share: Option<(u32, u32)>) -> String {
    let names = holders.values().take(MAX_NAMED).map(node_name).collect::<Vec<_>>().join(", ");
    let (place, remove) = match holders.len() {
        1 => (format!("Node {names}"), format!("Remove it there (kubectl label node {names} {key}-)")),
        ..=MAX_NAMED => (format!("Nodes {names}"), "Remove it there".to_owned()),
        all => (format!("Nodes {names} and {} more", all - MAX_NAMED), "Remove it there".to_owned()),
    };
    let (extent, keep) = match share {
        Some((count, nodes)) if count >= nodes => (" (all that the group has)".to_owned(), "the group"),
        Some((count, nodes)) => (format!(" ({count} of {nodes})"), "the Node's Machine, if it has one"),
        None => (String::new(), "the Node's Machine, if it has one"),
    };
    format!(
        "label \"{key}\" is on {place}{extent}, but no source wants it. {remove}, or list it under a policy's \
         prune. To keep it, put it on {keep}."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_group_is_suggested_only_when_every_node_has_the_label() {
        for (holders, nodes, place, suggests_group) in [
            (1, Some(20), "on Node n0 (1 of 20), but", false),
            (1, None, "on Node n0, but", false),
            (2, Some(20), "on Nodes n0, n1 (2 of 20), but", false),
            (5, Some(6), "on Nodes n0, n1, n2 and 2 more (5 of 6), but", false),
            (5, Some(5), "on Nodes n0, n1, n2 and 2 more (all that", true),
            (1, Some(1), "on Node n0 (all that", true),
        ] {
            let mut strays = Strays::default();
            for at in 0..holders {
                strays.add(&"a".parse().unwrap(), &format!("m{at}"), &format!("n{at}").as_str().into());
            }
            let finding = strays.findings(nodes).next().unwrap();
            assert!(finding.message.contains(place), "{}", finding.message);
            assert_eq!(
                finding.message.contains("put it on the group"),
                suggests_group,
                "{}",
                finding.message
            );
            assert_eq!((finding.count, finding.example.as_deref()), (holders, Some("m0")));
        }
    }
}
