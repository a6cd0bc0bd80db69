//! Removes one policy label from many groups, among many policies, without core.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::bare::Bare;
use super::journal::Journal;
use super::meter::LONG_QUIET;
use super::options::Options;
use super::parallel::for_each;
use super::results::{Groups, Sample};
use super::series::{Build, Operation, Series};
use super::watch::Watch;
use crate::{ApiServer, Object};

/// Measures a tenth of the groups and policies, and then all. A list for each group costs their product.
pub(super) async fn run(options: &Options, journal: &mut Journal) -> Result<()> {
    journal.say("Starting servers for many groups");
    let bare = Bare::start().await?;
    let measure = async {
        let cluster = bare.empty_cluster("groups").await?;
        let policy = bare.lab.policy("bench", json!({})).await?;
        let baseline = options.baseline.as_ref().map(|_| Build::Baseline);
        let builds: Vec<_> = baseline.into_iter().chain([Build::Ours]).collect();
        journal.results.groups.retain(|build, _| !builds.contains(build));
        let mut made = (0, 1);
        for (count, policies) in
            [(options.groups / 10, options.policies / 10), (options.groups, options.policies)]
        {
            journal.say(format!("Making {count} groups and {policies} policies"));
            populate(&bare, &cluster, made.0..count, made.1..policies).await?;
            made = (count, policies);
            for &build in &builds {
                let (remove, listed_bytes) = removal(&bare, &policy, count, &options.program(build)?).await?;
                journal.say(format!("{count} groups, {}: remove {:.2} s", build.title(), remove.seconds));
                let measured = Groups { count, policies, remove, listed_bytes };
                journal.record(|results| results.groups.entry(build).or_default().push(measured))?;
            }
        }
        Ok(())
    };
    bare.lab.with_logs(measure.await)
}

/// Each group has one Machine and Node. Each of these policies labels the group of its number.
async fn populate(bare: &Bare, cluster: &Value, groups: Range<u32>, policies: Range<u32>) -> Result<()> {
    let pool = |index: u32| format!("pool-{index}");
    bare.register(groups.clone()).await?;
    for_each(groups, async |index| {
        let set = bare.group(cluster, &pool(index), 1, json!({"pool": pool(index)})).await?;
        bare.machines(&set, index..index + 1).await
    })
    .await?;
    for_each(policies, async |index| {
        let name = pool(index);
        let spec =
            json!({"groupSelector": {"matchLabels": {"pool": name}}, "labels": {"example.com/pool": name}});
        bare.lab.policy(&name, spec).await.map(drop)
    })
    .await
}

/// With the bytes of the lists of policies that it took.
async fn removal(bare: &Bare, policy: &Object, groups: u32, program: &Path) -> Result<(Sample, f64)> {
    let machines = Watch::machines(&bare.lab, groups).await?;
    let (controller, _) = bare.start_as(bare.lab.controller().program(program)).await?;
    let meter = bare.meter(Some(&controller));
    let key = &Series::Policy.new_key();
    let sample = async |operation: Operation| {
        let edit = policy.patch(json!({"spec": {"labels": {key: operation.values().1}}}));
        meter.sample((&bare.nodes, Some(&machines)), (key, operation), LONG_QUIET, edit).await
    };
    sample(Operation::Add).await?;
    let before = listed_bytes(bare.lab.management()).await?;
    let remove = sample(Operation::Remove).await?;
    Ok((remove, listed_bytes(bare.lab.management()).await? - before))
}

/// The audit log has no sizes, but the server's metrics do.
async fn listed_bytes(server: &ApiServer) -> Result<f64> {
    let metrics = server.client().request_text(http::Request::get("/metrics").body(Vec::new())?).await?;
    let resource = format!(r#"resource="{}""#, Groups::POLICIES);
    let sums = metrics.lines().filter(|line| {
        line.starts_with("apiserver_response_sizes_sum{")
            && line.contains(&resource)
            && line.contains(r#"verb="LIST""#)
    });
    Ok(sums.filter_map(|line| line.rsplit(' ').next()).map(str::parse::<f64>).sum::<Result<f64, _>>()?)
}
