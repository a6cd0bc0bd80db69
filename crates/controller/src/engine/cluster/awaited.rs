//! The absent policies that a group waits for. They hold its gates, and keep it from being in sync.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::record::Record;
use capi_label_sync_plan::{GroupPlan, Inventory, Issue};
use jiff::Timestamp;

use crate::engine::ids::MemberId;

#[derive(Debug, Default)]
pub struct Awaited {
    /// The members that keep such a policy's keys, each with why.
    members: BTreeMap<MemberId, Issue>,
    /// What the group's report remembers, which outlasts those members.
    remembered: Record,
    missing: BTreeSet<Issue>,
}

impl Awaited {
    pub fn first(&self) -> Option<&Issue> {
        self.missing.first().or(self.members.values().next())
    }

    /// Of the group as a whole.
    pub fn issues(&self) -> impl Iterator<Item = &Issue> {
        self.missing.iter()
    }

    /// Says whether `first` has changed.
    pub fn note_member(&mut self, id: &MemberId, why: Option<&Issue>) -> bool {
        let before = self.first().cloned();
        match why {
            Some(why) => self.members.insert(id.clone(), why.clone()),
            None => self.members.remove(id),
        };
        before.as_ref() != self.first()
    }

    /// Takes in a new plan, or the report's record as last `written`.
    pub fn recall(&mut self, plan: &GroupPlan, stored: &Record, written: Option<Timestamp>) {
        self.remembered = plan.awaited_entries(stored, written);
        let policies = self.remembered.entries().filter_map(|entry| entry.policy.as_ref());
        self.missing = policies.map(|policy| plan.policy_missing(policy)).collect();
    }

    /// What the report's record is to remember.
    pub fn entries(&self, plan: &GroupPlan, inventory: &Inventory) -> Record {
        let mut entries = self.remembered.clone();
        for id in self.members.keys() {
            if let MemberId::Machine(name) = id
                && let Some(machine) = inventory.machine(plan.namespace(), name)
                && let Ok(record) = &machine.record
            {
                entries.extend(plan.awaited_entries(record, machine.written));
            }
        }
        entries
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::fixtures::{parse, policy, pool_plan};

    #[test]
    fn a_group_with_no_member_left_waits_until_a_policy_gives_the_key() {
        let entry = json!({"from": "Policy", "policy": {"namespace": "prod", "name": "p"}, "era": 1});
        let stored = parse(json!({"taints": {"gpu:NoSchedule": entry}}));
        let giving = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
        for (other, waits) in
            [(policy("q", &json!({})), true), (policy("q", &giving), false), (policy("p", &json!({})), false)]
        {
            let mut awaited = Awaited::default();
            awaited.recall(&pool_plan(&json!({}), [other]), &stored, None);
            assert_eq!(awaited.first().is_some(), waits);
        }
    }
}
