//! A Cluster's part in a review of the budgets.

use std::collections::BTreeMap;

use capi_label_sync_plan::budget::{Budget, BudgetId, ClusterId, Lobby, Occasion, Pacer, Progress, Sight};
use jiff::Timestamp;

use super::{Roster, members_of};
use crate::engine::cluster::agenda::Agenda;
use crate::engine::cluster::env::Env;
use crate::engine::ids::MemberId;
use crate::engine::message::Action;

/// All that the reports show of it.
fn as_reported(progress: &BTreeMap<BudgetId, Progress>) -> Vec<(BudgetId, Progress)> {
    let shown = |it: &Progress| Progress {
        is_under_way: it.is_under_way,
        wait: it.wait.clone(),
        ..Progress::default()
    };
    progress.iter().map(|(id, progress)| (id.clone(), shown(progress))).collect()
}

impl Roster {
    pub fn pacer(&self) -> &Pacer<MemberId> {
        &self.pacer
    }

    pub fn resume(&mut self, budget: &BudgetId) {
        self.pacer.resume(budget);
    }

    /// Each with how many groups it covers. A change may be under way in groups that are not known yet.
    fn budgets(&self, env: &Env<'_>) -> Vec<(Budget, u32)> {
        let under_way = self.pacer.under_way().filter_map(|id| env.budgets.get(id));
        let mut all: BTreeMap<_, _> = under_way.map(|budget| (budget.id().clone(), (budget, 0))).collect();
        for budget in self.groups.values().flat_map(|group| group.cover().budgets()) {
            all.entry(budget.id().clone()).or_insert_with(|| (budget.clone(), 0)).1 += 1;
        }
        all.into_values().collect()
    }

    /// Lets Nodes go as far as their budgets have room, and returns when to look again.
    pub fn pace(
        &mut self,
        sight: Sight,
        lobby: &mut Lobby,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Option<Timestamp> {
        let before = as_reported(self.pacer.progress());
        let (cluster, budgets) = (ClusterId::from(&self.cluster), self.budgets(env));
        let occasion = Occasion { cluster: &cluster, budgets: &budgets, sight, now: env.now };
        agenda.mark_members(self.pacer.review(occasion, lobby));
        for (budget, progress) in self.pacer.progress().iter().filter(|(_, it)| it.admitted > 0) {
            env.outbox.push(Action::Admitted(budget.clone(), progress.admitted));
        }
        if as_reported(self.pacer.progress()) != before {
            // A place may have come free for another Cluster.
            env.outbox.note_pacing_change();
            self.touch_reports(agenda);
        }
        self.drop_loose_budgets(sight, agenda, env);
        let covers = self.groups.values().filter_map(|group| group.cover().wake_at(env.now));
        covers.chain(self.pacer.wake_at()).min()
    }

    fn drop_loose_budgets(&mut self, sight: Sight, agenda: &mut Agenda, env: &mut Env<'_>) {
        let progress = self.pacer.progress();
        let is_busy =
            |id: &BudgetId| sight != Sight::Up || progress.get(id).is_some_and(|it| it.wait.is_some());
        for (key, group) in &mut self.groups {
            if group.drop_loose_budgets(is_busy, env.now) {
                agenda.mark_members(members_of(&self.members, key).map(|(id, _)| id.clone()));
                group.touch_report(agenda);
                env.outbox.note_pacing_change();
            }
        }
    }
}
