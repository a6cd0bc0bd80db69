//! A Cluster's groups and members: who is in which, and whom each event concerns.

mod answers;
mod pacing;
mod planning;

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_access::Failure;
use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_api::view::{Machine, Report};
use capi_label_sync_api::{GroupKind, Name, ProviderId};
use capi_label_sync_plan::budget::Pacer;
use capi_label_sync_plan::{GroupPlan, Inventory, Issue, Membership, is_near_miss};
use jiff::Timestamp;

use self::answers::Addressee;
use super::agenda::Agenda;
use super::env::Env;
use super::group::{GroupState, Surroundings};
use super::link::Link;
use super::member::MemberState;
use crate::engine::ids::{ClusterKey, GroupKey, MemberId};
use crate::engine::message::{Action, Request};
use crate::engine::policy_status::PolicyShare;

/// Boxed, because a tree leaves half its slots empty.
type Members = BTreeMap<MemberId, Box<MemberState>>;

pub struct Roster {
    cluster: ClusterKey,
    groups: BTreeMap<GroupKey, GroupState>,
    members: Members,
    /// Those of `members` whose owner is unknown.
    ownerless: BTreeSet<MemberId>,
    pacer: Pacer<MemberId>,
}

fn members_of<'a>(
    members: &'a Members,
    key: &GroupKey,
) -> impl Iterator<Item = (&'a MemberId, &'a MemberState)> {
    let all = members.iter().map(|(id, state)| (id, state.as_ref()));
    all.filter(move |(_, state)| state.group() == Some(key))
}

fn instances_of(members: &Members, key: &GroupKey) -> impl Iterator<Item = MemberId> {
    members_of(members, key).map(|(id, _)| id).filter(|id| matches!(id, MemberId::Instance(_))).cloned()
}

impl Roster {
    pub fn new(cluster: ClusterKey) -> Self {
        Self {
            cluster,
            groups: BTreeMap::new(),
            members: Members::new(),
            ownerless: BTreeSet::new(),
            pacer: Pacer::default(),
        }
    }

    pub fn policy_shares(&self) -> impl Iterator<Item = PolicyShare<'_>> {
        self.groups.values().flat_map(GroupState::policy_shares)
    }

    /// Nothing is written for a member whose owner is missing, so it counts.
    pub fn out_of_sync(&self) -> u32 {
        let ownerless = u32::try_from(self.ownerless.len()).unwrap_or(u32::MAX);
        self.groups.values().map(GroupState::out_of_sync).fold(ownerless, u32::saturating_add)
    }

    pub fn touch_reports(&mut self, agenda: &mut Agenda) {
        for group in self.groups.values_mut() {
            group.touch_report(agenda);
        }
    }

    pub fn touch_reports_awaiting_nodes(&mut self, agenda: &mut Agenda) {
        for group in self.groups.values_mut().filter(|group| group.awaits_nodes()) {
            group.touch_report(agenda);
        }
    }

    /// Roughly how many keys it takes to plan this member.
    pub fn effort(&self, id: &MemberId) -> usize {
        let group = self.members.get(id).and_then(|state| self.groups.get(state.group()?));
        group.map_or(1, |group| group.plan().effort())
    }

    /// Plans the groups again, and marks the members of those whose inputs changed.
    pub fn refresh(&mut self, agenda: &mut Agenda, env: &mut Env<'_>) {
        let changed = self.replan_groups(agenda, env);
        if !changed.is_empty() {
            env.outbox.note_tally_change();
        }
        for machine in env.inventory.machines(self.cluster.namespace(), self.cluster.name()) {
            let id = MemberId::Machine(machine.meta.name.clone());
            let group = GroupKey::of_membership(&env.inventory.membership(machine));
            if self.members.get(&id).is_none_or(|state| state.group() != group.as_ref()) {
                agenda.mark_member(id);
            }
        }
        for (id, state) in &self.members {
            // Another pool may have taken the Node that was so nearly this member's.
            if state.group().is_some_and(|key| changed.contains(key)) || state.outcome().has_near_miss() {
                agenda.mark_member(id.clone());
            }
        }
        for key in changed {
            agenda.mark_group(key);
        }
        self.delete_reports_of_adopted_sets(env);
    }

    /// Returns the groups that came, went or have other inputs.
    fn replan_groups(&mut self, agenda: &mut Agenda, env: &mut Env<'_>) -> BTreeSet<GroupKey> {
        let inventory = env.inventory;
        let namespace = self.cluster.namespace();
        let ids = inventory.groups(namespace, self.cluster.name());
        let plans = ids.iter().filter_map(|id| inventory.group_plan(namespace, id));
        let mut gone: BTreeSet<_> = self.groups.keys().cloned().collect();
        let mut changed = BTreeSet::new();
        for plan in plans.chain(inventory.ungrouped_plan(namespace, self.cluster.name())) {
            let key = GroupKey::of_plan(&plan);
            gone.remove(&key);
            let is_new = !self.groups.contains_key(&key);
            let group = self.groups.entry(key.clone()).or_insert_with(|| GroupState::new(plan.clone(), env));
            if group.update_cover(&plan, &mut self.pacer, env) {
                env.outbox.note_pacing_change();
                group.touch_report(agenda);
                changed.insert(key.clone());
            }
            if !is_new && group.plan().same_inputs(&plan) {
                continue;
            }
            agenda.mark_members(inventory.instances(&plan).cloned().map(MemberId::Instance));
            if !is_new {
                group.replace_plan(plan, env);
            }
            changed.insert(key);
        }
        for key in gone {
            if self.groups.remove(&key).is_some_and(|group| !group.cover().budgets().is_empty()) {
                env.outbox.note_pacing_change();
            }
            changed.insert(key);
        }
        changed
    }

    /// A deleted group's report goes by its ownerReference. One for a MachineSet that was adopted would stay.
    fn delete_reports_of_adopted_sets(&self, env: &mut Env<'_>) {
        if env.settings.dry_run {
            return;
        }
        let namespace = self.cluster.namespace();
        for id in env.inventory.adopted_sets(namespace, self.cluster.name()) {
            if let Some(report) = env.reports.of(namespace, &id) {
                env.outbox.push(Action::DeleteReport(report.meta.clone()));
            }
        }
    }

    /// Whatever has this providerID, or could have.
    fn holders_of(&self, id: &ProviderId, inventory: &Inventory) -> Vec<MemberId> {
        let machines = inventory.machines_with(self.cluster.namespace(), self.cluster.name(), id);
        machines.iter().cloned().map(MemberId::Machine).chain([MemberId::Instance(id.clone())]).collect()
    }

    pub fn machine_changed(
        &mut self,
        name: &Name,
        old: Option<&Machine>,
        new: Option<&Machine>,
        agenda: &mut Agenda,
        env: &Env<'_>,
    ) {
        let id = MemberId::Machine(name.clone());
        if let (Some(state), Some(old), Some(new)) = (self.members.get_mut(&id), old, new) {
            state.machine_changed(old, new, env);
        }
        let claim = |machine: &Machine| (machine.provider_id.clone(), machine.meta.deleting);
        if old.map(claim) != new.map(claim) {
            for id in old.into_iter().chain(new).filter_map(|machine| machine.provider_id.as_ref()) {
                agenda.mark_members(self.holders_of(id, env.inventory));
                self.mark_near(id, agenda, env.inventory);
            }
        }
        agenda.mark_member(id);
    }

    pub fn node_changed(
        &mut self,
        id: &ProviderId,
        relabelled: bool,
        agenda: &mut Agenda,
        inventory: &Inventory,
    ) {
        let holders = self.holders_of(id, inventory);
        if !holders.iter().any(|holder| self.members.contains_key(holder)) {
            self.mark_near(id, agenda, inventory);
        }
        for id in holders {
            if let Some(state) = self.members.get_mut(&id) {
                state.node_changed(relabelled);
            }
            agenda.mark_member(id);
        }
    }

    pub fn node_deleted(&mut self, id: Option<&ProviderId>, agenda: &mut Agenda, inventory: &Inventory) {
        for group in self.groups.values_mut().filter(|group| group.has_record_without_instances()) {
            group.touch_report(agenda);
        }
        if let Some(id) = id {
            agenda.mark_members(self.holders_of(id, inventory));
            self.mark_near(id, agenda, inventory);
        }
    }

    /// Marks the members with no Node of whose providerID this one is a near miss.
    fn mark_near(&self, id: &ProviderId, agenda: &mut Agenda, inventory: &Inventory) {
        for (member, _) in self.members.iter().filter(|(_, state)| state.is_without_node()) {
            let own = match member {
                MemberId::Machine(name) => {
                    inventory.machine(self.cluster.namespace(), name).and_then(|it| it.provider_id.as_ref())
                }
                MemberId::Instance(own) => Some(own),
            };
            if own.is_some_and(|own| is_near_miss(own, id)) {
                agenda.mark_member(member.clone());
            }
        }
    }

    pub fn reconnected(&mut self, agenda: &mut Agenda) {
        for (id, state) in &mut self.members {
            state.reconnected();
            agenda.mark_member(id.clone());
        }
        self.touch_reports(agenda);
    }

    /// `record` is `None` when the report was deleted.
    pub fn report_changed(
        &mut self,
        key: &GroupKey,
        record: Option<Result<Record, RecordError>>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) {
        let Some(group) = self.groups.get_mut(key) else { return self.delete_reports_of_adopted_sets(env) };
        if group.take_record(record, env) {
            let rely_on_it = |(id, state): &(&MemberId, &MemberState)| {
                matches!(id, MemberId::Instance(_)) || state.outcome().gated
            };
            agenda.mark_members(members_of(&self.members, key).filter(rely_on_it).map(|(id, _)| id.clone()));
        }
        if group.take_leads(agenda, env) {
            agenda.mark_members(members_of(&self.members, key).map(|(id, _)| id.clone()));
        }
        group.touch_report(agenda);
        if group.unread_report(env).is_some_and(|status| !status.budgets.is_empty()) {
            self.refresh(agenda, env);
            env.outbox.note_pacing_change();
        }
    }

    /// Whose member this is now. `None` when it is gone or going.
    fn membership(&self, id: &MemberId, inventory: &Inventory) -> Option<Membership> {
        let namespace = self.cluster.namespace();
        match id {
            MemberId::Machine(name) => {
                let machine = inventory.machine(namespace, name)?;
                let is_here = machine.cluster == *self.cluster.name() && !machine.meta.deleting;
                is_here.then(|| inventory.membership(machine))
            }
            MemberId::Instance(id)
                if inventory.machines_with(namespace, self.cluster.name(), id).is_empty() =>
            {
                let lists_it = |plan: &&GroupPlan| {
                    plan.kind() == Some(GroupKind::MachinePool)
                        && plan.group().is_some_and(|pool| pool.provider_ids.contains(id))
                };
                let pool = self.groups.values().map(GroupState::plan).find(lists_it)?;
                pool.id().cloned().map(Membership::Group)
            }
            MemberId::Instance(_) => None,
        }
    }

    /// Puts a member in its group, or forgets it.
    fn place(&mut self, id: &MemberId, agenda: &mut Agenda, env: &mut Env<'_>) {
        let left = self.members.get(id).and_then(|state| state.group().cloned());
        let mut joined = None;
        if let Some(membership) = self.membership(id, env.inventory) {
            joined = GroupKey::of_membership(&membership);
            let state = self.members.entry(id.clone()).or_insert_with(|| Box::new(MemberState::new(env.now)));
            state.join(joined.clone());
        } else if self.members.remove(id).is_some() {
            agenda.wake_member_at(id, None);
        }
        let is_ownerless = joined.is_none() && self.members.contains_key(id);
        if self.ownerless.remove(id) || is_ownerless {
            self.ownerless.extend(is_ownerless.then(|| id.clone()));
            // Any of them may be the group that it is named for.
            self.touch_reports(agenda);
        }
        if left != joined {
            if self.pacer.forget(id, env.now) {
                env.outbox.note_pacing_change();
            }
            if let Some(key) = &left {
                self.note_awaiting(key, id, None, agenda);
                self.groups.get_mut(key).into_iter().for_each(|group| group.member_left(id, agenda));
            }
            for key in left.iter().chain(&joined) {
                self.touch_report(key, agenda);
            }
        }
    }

    fn note_awaiting(&mut self, key: &GroupKey, id: &MemberId, why: Option<&Issue>, agenda: &mut Agenda) {
        let Some(group) = self.groups.get_mut(key) else { return };
        if group.note_awaiting(id, why) {
            let gated = members_of(&self.members, key).filter(|(_, state)| state.outcome().gated);
            agenda.mark_members(gated.map(|(id, _)| id.clone()));
        }
    }

    fn touch_report(&mut self, key: &GroupKey, agenda: &mut Agenda) {
        if let Some(group) = self.groups.get_mut(key) {
            group.touch_report(agenda);
        }
    }

    fn recover_leads(&mut self, key: &GroupKey, link: &Link, agenda: &mut Agenda, inventory: &Inventory) {
        if self.groups.get_mut(key).is_some_and(|group| group.recover_leads(link, inventory)) {
            agenda.mark_members(members_of(&self.members, key).map(|(id, _)| id.clone()));
        }
    }

    pub fn attend(
        &mut self,
        key: &GroupKey,
        link: &Link,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) -> Vec<Request> {
        self.recover_leads(key, link, agenda, env.inventory);
        let Some(group) = self.groups.get_mut(key) else { return Vec::new() };
        let around = Surroundings { ownerless: &self.ownerless, link, pacer: &self.pacer };
        group.attend(members_of(&self.members, key), around, agenda, env)
    }

    /// The member that a request was for, and its group, as far as they are still here.
    pub fn addressee(&mut self, id: &MemberId) -> Option<Addressee<'_>> {
        let state = self.members.get_mut(id)?;
        let group = state.group().and_then(|key| self.groups.get_mut(key));
        Some(Addressee { cluster: &self.cluster, state, group })
    }

    pub fn group_mut(&mut self, key: &GroupKey) -> Option<&mut GroupState> {
        self.groups.get_mut(key)
    }

    pub fn confirmed(
        &mut self,
        key: &GroupKey,
        result: Result<bool, Failure>,
        agenda: &mut Agenda,
        now: Timestamp,
    ) {
        let Some(group) = self.groups.get_mut(key) else { return };
        group.confirmed(result, now);
        let waiting = members_of(&self.members, key).filter(|(_, state)| state.is_removing());
        agenda.mark_members(waiting.map(|(id, _)| id.clone()));
    }

    pub fn report_written(
        &mut self,
        key: &GroupKey,
        result: Result<&Report, Failure>,
        agenda: &mut Agenda,
        env: &mut Env<'_>,
    ) {
        let Some(group) = self.groups.get_mut(key) else { return };
        if group.report_written(result, agenda, env) {
            agenda.mark_members(instances_of(&self.members, key));
        }
    }
}

#[cfg(test)]
mod tests;
