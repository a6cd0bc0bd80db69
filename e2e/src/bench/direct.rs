//! The controller's parts that run without core.

use std::ops::Range;

use anyhow::Result;
use serde_json::json;

use super::bare::Bare;
use super::journal::Journal;
use super::meter::{SHORT_QUIET, usage};
use super::results::{Clusters, Large};
use super::series::{Operation, Series};
use super::watch::Watch;

const NODES_OF_A_CLUSTER: u32 = 10;

/// Starts the controller on a tenth of `size` and adds a policy label, and then does the same on all of it.
pub(super) async fn large(size: u32, journal: &mut Journal) -> Result<()> {
    journal.say("Starting servers for the large group");
    let bare = Bare::start().await?;
    let measure = async {
        let set = bare.cluster("large", size, json!({})).await?;
        let policy = bare.lab.policy("bench", json!({})).await?;
        journal.results.large.clear();
        for indices in [0..size / 10, size / 10..size] {
            let nodes = indices.end;
            journal.say(format!("Making {nodes} Machines and Nodes"));
            tokio::try_join!(bare.machines(&set, indices.clone()), bare.register(indices))?;
            let machines = Watch::machines(&bare.lab, nodes).await?;
            let (controller, start_up) = bare.start_controller().await?;
            let meter = bare.meter(Some(&controller));
            let key = &Series::Policy.new_key();
            let sample = async |operation: Operation| {
                let edit = policy.patch(json!({"spec": {"labels": {key: operation.values().1}}}));
                meter.sample((&bare.nodes, Some(&machines)), (key, operation), SHORT_QUIET, edit).await
            };
            let add = sample(Operation::Add).await?;
            journal.say(format!("{nodes} Nodes without core: add {:.2} s", add.seconds));
            journal.record(|results| results.large.push(Large { nodes, start_up, add }))?;
            if nodes < size {
                sample(Operation::Remove).await?;
            }
        }
        Ok(())
    };
    bare.lab.with_logs(measure.await)
}

/// Starts the controller on one Cluster, and then on `count`.
///
/// They share an API server, so each sees all its Nodes. Each therefore has Machines for the same few Nodes,
/// and costs the controller what a Cluster of that size costs.
pub(super) async fn clusters(count: u32, journal: &mut Journal) -> Result<()> {
    journal.say(format!("Starting servers for {count} Clusters"));
    let bare = Bare::start().await?;
    let labels = json!({Series::Group.new_key(): "gold"});
    let usage_with = async |indices: Range<u32>| {
        for index in indices.clone() {
            let set = bare.cluster(&format!("cluster-{index}"), NODES_OF_A_CLUSTER, labels.clone()).await?;
            bare.machines(&set, 0..NODES_OF_A_CLUSTER).await?;
        }
        let (controller, _) = bare.start_controller().await?;
        bare.until_in_sync(indices.end, NODES_OF_A_CLUSTER).await?;
        usage(controller.id())
    };
    let measure = async {
        bare.register(0..NODES_OF_A_CLUSTER).await?;
        let with_one = usage_with(0..1).await?;
        let with_all = usage_with(1..count).await?;
        let clusters = Clusters { count, nodes_each: NODES_OF_A_CLUSTER, with_one, with_all };
        journal.record(|results| results.clusters = Some(clusters))
    };
    bare.lab.with_logs(measure.await)
}
