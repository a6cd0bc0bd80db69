//! The metrics of each NodeLabelBudget, over this installation's Clusters.

use capi_label_sync_plan::budget::BudgetId;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::engine::BudgetGauges;

type Labels = [(&'static str, String); 2];

/// Each gauge's name, help and value.
type Spec = (&'static str, &'static str, fn(&BudgetGauges) -> i64);

const GAUGES: [Spec; 5] = [
    ("budget_nodes_held", "Nodes that the budget holds a change back from", |it| it.counts.nodes_held.into()),
    ("budget_nodes_changing", "Nodes that took a held change within the interval", |it| {
        it.counts.nodes_changing.into()
    }),
    ("budget_nodes_unhealthy", "Nodes under the budget that are unhealthy", |it| {
        it.counts.nodes_unhealthy.into()
    }),
    ("budget_clusters_under_way", "Clusters with a change under way", |it| {
        it.under_way.try_into().unwrap_or(i64::MAX)
    }),
    ("budget_halted", "Whether a change waits for more than the clock", |it| it.halted.into()),
];

#[derive(Default)]
pub(crate) struct BudgetMetrics {
    gauges: [Family<Labels, Gauge>; GAUGES.len()],
    admitted: Family<Labels, Counter>,
}

fn labels(budget: &BudgetId) -> Labels {
    [("namespace", budget.namespace.to_string()), ("budget", budget.name.to_string())]
}

impl BudgetMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        for ((name, help, _), family) in GAUGES.iter().zip(&self.gauges) {
            registry.register(*name, *help, family.clone());
        }
        registry.register("budget_nodes_admitted", "Nodes that the budget has let go", self.admitted.clone());
    }

    /// `None` forgets the budget.
    pub(crate) fn set(&self, budget: &BudgetId, gauges: Option<BudgetGauges>) {
        let labels = labels(budget);
        let Some(gauges) = gauges else {
            self.admitted.remove(&labels);
            for family in &self.gauges {
                family.remove(&labels);
            }
            return;
        };
        self.admitted(budget, 0);
        for ((.., value), family) in GAUGES.iter().zip(&self.gauges) {
            family.get_or_create(&labels).set(value(&gauges));
        }
    }

    pub(crate) fn admitted(&self, budget: &BudgetId, nodes: usize) {
        self.admitted.get_or_create(&labels(budget)).inc_by(nodes as u64);
    }

    pub(super) fn clear(&self) {
        self.admitted.clear();
        self.gauges.iter().for_each(Family::clear);
    }
}
