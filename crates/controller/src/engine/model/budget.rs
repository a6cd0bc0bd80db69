//! One budget over everything, and what happens to it and to the Nodes' health.

use std::time::Duration;

use capi_label_sync_access::Watched;
use serde_json::json;

use super::bound::Bound;
use super::servers::{Event, Watch};
use super::wire::Model;
use crate::engine::fixtures::{meta, parse, seen};

/// The slowest request, and the slowest watch event before it.
const LONGEST_WRITE: Duration = Duration::from_secs(2);

impl Model {
    pub(super) fn put_under_budget(&mut self) {
        let (max_nodes, interval) = (self.rng.usize(1..=2), self.rng.u64(1..=2));
        let delay = self.rng.u8(..2);
        let spec = json!({"maxNodes": max_nodes, "intervalSeconds": interval, "delaySeconds": delay, "maxClusters": 1});
        self.servers.judge.bound = Some(Bound::new(max_nodes, Duration::from_secs(interval)));
        self.servers.put_budget(parse(json!({"metadata": meta("b", None), "spec": spec})));
        self.run_for(Duration::from_secs(3));
    }

    fn set_paused(&mut self, paused: bool) {
        let Some(mut budget) = self.servers.budget.clone().filter(|it| it.spec.paused != paused) else {
            return;
        };
        budget.spec.paused = paused;
        budget.meta.generation += 1;
        self.servers.put_budget(budget);
        let frozen_from = self.caught_up_at(&Watch::Budgets) + LONGEST_WRITE;
        self.servers.judge.bound.as_mut().unwrap().frozen_from = paused.then_some(frozen_from);
    }

    /// As by `kubectl replace --force`, which loses its status.
    fn replace_budget(&mut self) {
        // A controller that starts with neither the budget nor the report can't know that there was one.
        if !self.servers.reports.contains_key("md-live-md") {
            return;
        }
        let Some(mut budget) = self.servers.budget.take() else { return };
        self.servers.events.push(Event::Budget(Watched::Deleted(seen(&budget.meta, None))));
        self.run_for(Duration::from_secs(1));
        budget.meta.uid = budget.meta.resource_version.as_str().into();
        budget.status = None;
        self.servers.put_budget(budget);
    }

    pub(super) fn disturb_budget(&mut self) {
        if self.servers.budget.is_none() {
            return;
        }
        match self.rng.u8(..20) {
            0 => self.set_paused(true),
            1 | 2 => self.lift_halts(),
            3 => self.replace_budget(),
            4 => {
                let mut node = self.rng.choice(self.servers.nodes.values()).unwrap().clone();
                node.ready = false;
                self.servers.put_node(node);
            }
            _ => {}
        }
    }

    pub(super) fn lift_halts(&mut self) {
        self.set_paused(false);
        for mut node in self.servers.nodes.clone().into_values().filter(|node| !node.ready) {
            node.ready = true;
            self.servers.put_node(node);
        }
    }
}
