//! The same edits with and without a budget, without core.

use anyhow::{Context, Result};
use serde_json::json;

use super::bare::Bare;
use super::journal::Journal;
use super::meter::{LONG_QUIET, Meter};
use super::results::{Paced, PacedRound};
use super::series::{Operation, Series};
use super::watch::Watch;
use crate::{CoreVersion, Kind, Object};

const ROUNDS: usize = 3;

pub(super) async fn run(journal: &mut Journal) -> Result<()> {
    journal.say(format!("Making {} Machines and Nodes for a paced change", Paced::NODES));
    let bare = Bare::start().await?;
    let measure = async {
        let set = bare.cluster("paced", Paced::NODES, json!({})).await?;
        tokio::try_join!(bare.machines(&set, 0..Paced::NODES), bare.register(0..Paced::NODES))?;
        let policy = bare.lab.policy("bench", json!({})).await?;
        let machines = Watch::machines(&bare.lab, Paced::NODES).await?;
        let (controller, _) = bare.start_controller().await?;
        let meter = bare.meter(Some(&controller));
        let mut paced = Paced::default();
        for _ in 0..ROUNDS {
            paced.without.push(round(&bare, &meter, &machines, &policy).await?);
            let budget = bare.lab.budget("bench", json!({"maxNodes": "10%", "intervalSeconds": 2})).await?;
            paced.with.push(round(&bare, &meter, &machines, &policy).await?);
            budget.delete().await?;
            bare.lab.until_quiet().await?;
            meter.until_idle(LONG_QUIET).await?;
        }
        journal.record(|results| results.paced = Some(paced))
    };
    bare.lab.with_logs(measure.await)
}

async fn round(bare: &Bare, meter: &Meter<'_>, machines: &Watch, policy: &Object) -> Result<PacedRound> {
    let key = &Series::Policy.new_key();
    let spec = |operation: Operation| json!({"labels": {key: operation.values().1}});
    let sample = |operation| {
        meter.sample(
            (&bare.nodes, Some(machines)),
            (key, operation),
            LONG_QUIET,
            policy.set_spec(spec(operation)),
        )
    };
    sample(Operation::Add).await?;

    let edit = Kind::POLICY.manifest(CoreVersion::Current, "bench", json!({"spec": spec(Operation::Change)}));
    let edit = bare.lab.file("policy.json", edit.to_string())?;
    let preview = bare.lab.cli(&["preview", "-o=json", &edit]).await?.exits(1)?.json();
    let foreseen = preview.context("preview gave no report")?["seconds"].as_f64();
    meter.until_idle(LONG_QUIET).await?;
    Ok(PacedRound {
        change: sample(Operation::Change).await?,
        remove: sample(Operation::Remove).await?,
        foreseen,
    })
}
