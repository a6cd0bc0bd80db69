//! The groups of each Cluster in sum.

use capi_label_sync_api::report::NodeCounts;
use capi_label_sync_api::{Name, Namespace};
use serde::Serialize;

use crate::output::{BAD, GOOD};
use crate::table::Table;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterTotals {
    namespace: Namespace,
    name: Name,
    groups: u32,
    groups_in_sync: u32,
    /// Those whose report can't be believed. Their Nodes are in neither count.
    groups_not_counted: u32,
    nodes: u32,
    nodes_in_sync: u32,
}

/// In the order of their first groups.
#[derive(Debug, Default, Serialize)]
pub struct Totals(Vec<ClusterTotals>);

impl Totals {
    /// A Cluster's groups come one after another.
    pub fn add(&mut self, namespace: &Namespace, name: &Name, is_synced: bool, nodes: Option<&NodeCounts>) {
        let is_its = |last: &mut ClusterTotals| last.namespace == *namespace && last.name == *name;
        let mut cluster = self.0.pop_if(is_its).unwrap_or_else(|| ClusterTotals {
            namespace: namespace.clone(),
            name: name.clone(),
            ..ClusterTotals::default()
        });
        cluster.groups += 1;
        cluster.groups_in_sync += u32::from(is_synced);
        match nodes {
            Some(nodes) => {
                cluster.nodes = cluster.nodes.saturating_add(nodes.wanted);
                cluster.nodes_in_sync = cluster.nodes_in_sync.saturating_add(nodes.in_sync);
            }
            None => cluster.groups_not_counted += 1,
        }
        self.0.push(cluster);
    }

    pub fn groups(&self) -> u32 {
        self.0.iter().map(|cluster| cluster.groups).sum()
    }

    pub fn table(&self, all_namespaces: bool) -> Table {
        let skipped = usize::from(!all_namespaces);
        let headings = ["NAMESPACE", "CLUSTER", "GROUPS IN SYNC", "NODES IN SYNC"];
        let mut table = Table::new(headings.into_iter().skip(skipped));
        for cluster in &self.0 {
            let counted = format!("{}/{}", cluster.nodes_in_sync, cluster.nodes);
            let nodes = match cluster.groups_not_counted {
                0 => counted,
                all if all == cluster.groups => "?".to_owned(),
                some => format!("{counted}, and {some} group(s) not counted"),
            };
            let groups = format!("{}/{}", cluster.groups_in_sync, cluster.groups);
            let cells = [cluster.namespace.to_string(), cluster.name.to_string(), groups, nodes];
            let style = if cluster.groups_in_sync == cluster.groups { GOOD } else { BAD };
            table.row(cells.into_iter().skip(skipped), style);
        }
        table
    }
}
