//! The engine against a model of the servers and of core, in simulated time.
//!
//! Watch events and requests are delayed, fail and get lost, watches list again, and the engine is restarted.
//! `operator` makes the edits, and `judge` checks the promises on every write. `bound` is a budget's.
//! `nodes_first` crashes the engine after each write of one edit in turn.

mod bound;
mod budget;
mod core;
mod judge;
mod nodes_first;
mod operator;
mod patches;
mod servers;
mod wire;

use std::time::Duration;

use judge::{DENIED_ON_MACHINES, DENIED_ON_NODES};
use operator::Operator;
use wire::Model;

/// `MODEL_SEEDS=200` tries more, and `MODEL_SEED=1234` that one alone.
fn seeds() -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    match number("MODEL_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("MODEL_SEEDS").unwrap_or(40),
    }
}

#[test]
fn random_edits_and_faults_keep_the_promises() {
    for seed in seeds() {
        println!("seed {seed}");
        edit_at_random(&mut Model::new(seed, 3));
    }
}

#[test]
fn under_a_budget_they_keep_its_bound_too() {
    let mut counted = 0;
    for seed in seeds() {
        println!("seed {seed}");
        let mut model = Model::new(seed, 4);
        model.put_under_budget();
        edit_at_random(&mut model);
        let status = model.servers.budget.as_ref().unwrap().status.as_ref().unwrap();
        assert_eq!((status.clusters_under_way, status.counts.nodes_changing), (0, 0), "{status:#?}");
        counted += model.servers.judge.bound.as_ref().unwrap().counted;
    }
    assert!(counted > 0, "no change was one that a budget holds");
}

fn edit_at_random(model: &mut Model) {
    let mut operator = Operator::default();
    for _ in 0..60 {
        operator.act(model);
        model.disturb_budget();
        let pause = [0, 20, 300, 1500][model.rng.usize(..4)];
        model.run_for(Duration::from_millis(pause));
    }
    if model.servers.budget.is_some() {
        operator.wait_for_synced(model);
    }
    operator.let_core_deliver(model);
    operator.ask_for_denied_keys(&mut model.servers, true);
    model.calm_down();
    model.run_for(Duration::from_secs(10));
    operator.assert_delivered(model);
    let status = model.servers.reports["md-live-md"].status.as_ref().unwrap();
    let obstacles: Vec<_> =
        status.obstacles.iter().map(|it| (it.reason.as_str(), it.key.as_deref())).collect();
    assert_eq!(obstacles, [("Denied", Some(DENIED_ON_MACHINES)), ("Denied", Some(DENIED_ON_NODES))]);

    operator.ask_for_denied_keys(&mut model.servers, false);
    model.run_for(Duration::from_secs(10));
    assert!(model.servers.reports_are_fresh_and_synced(), "{:#?}", model.servers.reports);
    assert!(!model.servers.has_leads(), "{:#?}", model.servers.reports);
    let refusals = &model.servers.reports["md-live-md"].status.as_ref().unwrap().refusals;
    assert!(refusals.iter().any(|it| it.reason == "UsedBySelector"), "no selector's key was offered");

    let writes = model.writes;
    model.run_for(Duration::from_secs(30));
    model.restart();
    model.run_for(Duration::from_secs(10));
    assert_eq!(model.writes, writes, "a quiet period and a restart write nothing");
}

#[test]
fn a_thousand_nodes_cost_one_write_each_and_about_one_report_a_second() {
    let mut model = Model::new(1, 1000);
    let mut operator = Operator::default();
    model.calm_down();
    model.servers.core_reaches_nodes = false;
    model.run_for(Duration::from_secs(10));
    for (edits, is_disruptive) in [(1, false), (2, true)] {
        let before = model.writes;
        let start = model.now;
        operator.relabel_group(&mut model);
        operator.wait_for_synced(&mut model);
        // An Event follows the answer to its report.
        model.run_for(Duration::from_millis(200));
        operator.assert_delivered(&model);
        let writes = model.writes;
        let seconds = model.now.duration_since(start).as_secs();
        assert_eq!(writes.machines - before.machines, 1000);
        assert_eq!(writes.nodes - before.nodes, 1002, "the deployment's, and the pool's two");
        assert_eq!(writes.machine_reads, before.machine_reads);
        assert!(
            writes.deployment_reports - before.deployment_reports <= seconds + 2,
            "{writes:?} in {seconds} s"
        );
        assert_eq!(writes.events - before.events, 2, "one for the deployment, one for the pool");
        let changes = &model.servers.reports["md-live-md"].status.as_ref().unwrap().changes;
        let [key] = &changes[0].keys[..] else { panic!("{changes:#?}") };
        assert_eq!((changes.len(), key.nodes, key.disruptive), (edits, 1000, is_disruptive));
    }
}
