//! How a member stood at its last plan: all that its group's report needs of it.

use std::time::Duration;

use capi_label_sync_api::leads::Lead;
use capi_label_sync_api::record::{Entry, Record};
use capi_label_sync_plan::{Outcome, Trial};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Standing {
    outcome: Outcome,
    trials: Vec<Trial>,
    /// An instance's share of its pool's record. Boxed, since most members are Machines.
    record: Option<Box<Record>>,
    leads: Box<[(Lead, Entry)]>,
    /// Since when a Node that was in sync has not been.
    behind_since: Option<Timestamp>,
}

impl Standing {
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    pub fn leads(&self) -> &[(Lead, Entry)] {
        &self.leads
    }

    /// Says whether they are different.
    pub fn set_leads(&mut self, leads: &[(Lead, Entry)]) -> bool {
        let is_news = *self.leads != *leads;
        if is_news {
            self.leads = leads.into();
        }
        is_news
    }

    /// Starts the stopwatch when the next outcome falls out of sync, and stops and reads it when it is back.
    pub fn time_to_sync(&mut self, next: &Outcome, node_is_known: bool, now: Timestamp) -> Option<Duration> {
        if self.outcome.in_sync && !next.in_sync {
            self.behind_since = node_is_known.then_some(now);
        } else if !self.outcome.in_sync && next.in_sync {
            return Some(now.duration_since(self.behind_since.take()?).unsigned_abs());
        }
        None
    }

    /// Says whether anything is different.
    pub fn replace(&mut self, outcome: Outcome, trials: Vec<Trial>, record: Option<Record>) -> bool {
        let is_news = self.outcome != outcome || self.trials != trials || self.record() != record.as_ref();
        self.outcome = outcome;
        self.trials = trials;
        self.record = record.map(Box::new);
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    fn step(standing: &mut Standing, in_sync: bool, node_is_known: bool, ms: i64) -> Option<Duration> {
        let mut outcome = Outcome::default();
        outcome.in_sync = in_sync;
        let took = standing.time_to_sync(&outcome, node_is_known, at(ms));
        standing.replace(outcome, Vec::new(), None);
        took
    }

    #[test]
    fn an_edit_is_timed_and_neither_a_first_sync_nor_an_outage_is() {
        let mut standing = Standing::default();
        assert_eq!(step(&mut standing, true, true, 0), None);
        step(&mut standing, false, true, 100);
        step(&mut standing, false, true, 200);
        assert_eq!(step(&mut standing, true, true, 350), Some(Duration::from_millis(250)));
        step(&mut standing, false, false, 400);
        assert_eq!(step(&mut standing, true, true, 900), None);
    }
}
