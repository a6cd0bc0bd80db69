//! Prometheus metrics. Every label value comes from a fixed set or names a Cluster or budget that exists.

mod budgets;

use std::time::Duration;

use capi_label_sync_access::Failure;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use self::budgets::BudgetMetrics;
use crate::engine::{ClusterGauges, ClusterKey};

type PerCluster = Family<[(&'static str, String); 2], Gauge>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Touched {
    Machine,
    Node,
    Report,
    /// A group's autoscaler hints.
    Hints,
    PolicyStatus,
    BudgetStatus,
    Event,
    /// A watch or a live read of the management cluster.
    Management,
    /// A Node watch.
    Workload,
}

impl Touched {
    fn label(self) -> (&'static str, &'static str) {
        let value = match self {
            Self::Machine => "machine",
            Self::Node => "node",
            Self::Report => "report",
            Self::Hints => "autoscaler_hints",
            Self::PolicyStatus => "policy_status",
            Self::BudgetStatus => "budget_status",
            Self::Event => "event",
            Self::Management => "management_read",
            Self::Workload => "workload_read",
        };
        ("resource", value)
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    out_of_sync: PerCluster,
    gated: PerCluster,
    reachable: PerCluster,
    held: PerCluster,
    pub(crate) budgets: BudgetMetrics,
    sync_duration: Histogram,
    writes: Family<[(&'static str, &'static str); 1], Counter>,
    errors: Family<[(&'static str, &'static str); 2], Counter>,
    leader: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut all = Self {
            registry: Registry::with_prefix("capi_label_sync"),
            out_of_sync: Family::default(),
            gated: Family::default(),
            reachable: Family::default(),
            held: Family::default(),
            budgets: BudgetMetrics::default(),
            sync_duration: Histogram::new([0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0]),
            writes: Family::default(),
            errors: Family::default(),
            leader: Gauge::default(),
        };
        let registry = &mut all.registry;
        registry.register(
            "nodes_out_of_sync",
            "Nodes that lack something or have something to lose",
            all.out_of_sync.clone(),
        );
        registry.register("nodes_gated", "Nodes held by the startup gate", all.gated.clone());
        registry.register(
            "cluster_reachable",
            "Whether the workload cluster's Nodes can be read",
            all.reachable.clone(),
        );
        registry.register("nodes_held", "Nodes that a budget holds a change back from", all.held.clone());
        all.budgets.register(registry);
        registry.register(
            "sync_duration_seconds",
            "Time from seeing an edit until a Node has it",
            all.sync_duration.clone(),
        );
        registry.register("writes", "Successful writes", all.writes.clone());
        registry.register("errors", "Failed requests", all.errors.clone());
        registry.register("leader", "Whether this process is the one that writes", all.leader.clone());
        for written in [
            Touched::Machine,
            Touched::Node,
            Touched::Report,
            Touched::Hints,
            Touched::PolicyStatus,
            Touched::BudgetStatus,
            Touched::Event,
        ] {
            all.writes.get_or_create(&[written.label()]).inc_by(0);
        }
        all
    }
}

impl Metrics {
    pub(crate) fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a String can't fail.
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }

    fn per_cluster(&self) -> [&PerCluster; 4] {
        [&self.out_of_sync, &self.gated, &self.reachable, &self.held]
    }

    /// `None` forgets a Cluster.
    pub(crate) fn set_cluster(&self, key: &ClusterKey, gauges: Option<ClusterGauges>) {
        let labels = [("namespace", key.namespace().to_string()), ("cluster", key.name().to_string())];
        let values =
            gauges.map(|gauges| [gauges.out_of_sync, gauges.gated, gauges.reachable.into(), gauges.held]);
        for (index, family) in self.per_cluster().into_iter().enumerate() {
            match values.and_then(|values| values.get(index).copied()) {
                Some(value) => drop(family.get_or_create(&labels).set(value.into())),
                None => drop(family.remove(&labels)),
            }
        }
    }

    pub(crate) fn forget_clusters(&self) {
        for family in self.per_cluster() {
            family.clear();
        }
        self.budgets.clear();
    }

    pub(crate) fn synced_after(&self, time: Duration) {
        self.sync_duration.observe(time.as_secs_f64());
    }

    pub(crate) fn wrote(&self, touched: Touched) {
        self.writes.get_or_create(&[touched.label()]).inc();
    }

    pub(crate) fn failed(&self, touched: Touched, failure: Failure) {
        self.errors.get_or_create(&[touched.label(), ("cause", failure.cause())]).inc();
    }

    pub(crate) fn set_leader(&self, leads: bool) {
        self.leader.set(leads.into());
    }
}
