//! The NodeLabelBudgets.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_access::{Seen, Watched};
use capi_label_sync_api::Namespace;
use capi_label_sync_api::view::{Budget, Meta};
use capi_label_sync_plan::budget::{BudgetId, Catalog, Listing};
use jiff::Timestamp;

use super::feed::{FeedState, Update};

pub struct Budgets {
    catalog: Catalog,
    /// By namespace, for a watch that has only one.
    feeds: BTreeMap<Option<Namespace>, FeedState>,
}

impl Budgets {
    pub fn new(deletion_grace: Duration) -> Self {
        Self { catalog: Catalog::new(deletion_grace), feeds: BTreeMap::new() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// From the watch of the namespace `only`, or of all. Says whether any budget's terms have changed.
    pub fn take_event(&mut self, only: Option<&Namespace>, event: Watched<Budget>, now: Timestamp) -> bool {
        let mut is_news = match event {
            Watched::Listed => self.catalog.set_listing(only.cloned(), Listing::Current),
            Watched::Failed(_) => self.catalog.lose_sight(only.cloned()),
            _ => false,
        };
        let known = || {
            let ids = self.catalog.ids().filter(|id| only.is_none_or(|only| *only == id.namespace));
            ids.map(|id| (id.namespace.clone(), id.name.clone())).collect()
        };
        for update in self.feeds.entry(only.cloned()).or_default().updates(event, known) {
            is_news |= match update {
                Update::Present(Seen { view: Some(budget), .. }) => self.catalog.put(budget),
                Update::Present(Seen { namespace, name, .. }) => {
                    self.put_unreadable(&BudgetId { namespace, name })
                }
                Update::Gone((namespace, name)) => {
                    self.catalog.delete(&BudgetId { namespace, name }, now);
                    true
                }
            };
        }
        is_news
    }

    fn put_unreadable(&mut self, budget: &BudgetId) -> bool {
        let is_news = self.catalog.put_unreadable(budget.clone());
        if is_news {
            tracing::warn!(%budget, "this NodeLabelBudget can't be decoded, so it holds every disruptive change");
        }
        is_news
    }

    /// Says whether that is news.
    pub fn forbid(&mut self, only: Option<Namespace>) -> bool {
        self.catalog.set_listing(only, Listing::Forbidden)
    }

    /// The answer to a write of its status, unless the watch is further already. Says whether its terms are news.
    pub fn take_answer(&mut self, budget: Budget) -> bool {
        let Meta { namespace, name, uid, resource_version, .. } = &budget.meta;
        let known = self.catalog.object(&BudgetId::new(namespace, name));
        if !known.is_some_and(|it| it.meta.uid == *uid && it.meta.resource_version.precedes(resource_version))
        {
            return false;
        }
        for only in [Some(namespace.clone()), None] {
            self.feeds.entry(only).and_modify(|feed| feed.raise_floor(&budget.meta));
        }
        self.catalog.put(budget)
    }

    /// Says whether a deleted budget's grace has ended.
    pub fn expire(&mut self, now: Timestamp) -> bool {
        self.catalog.expire(now)
    }
}
