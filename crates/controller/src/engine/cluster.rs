//! One Cluster: its groups, its Machines' progress, its Nodes, and what needs planning again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capi_label_sync_access::NodeEvent;
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{GroupKind, Name, ProviderId, Uid};
use capi_label_sync_plan::{HeadStart, Inventory, LinkFault, LinkFaultKind, Membership, Nodes};
use jiff::Timestamp;

use super::group::GroupState;
use super::pace::{Floors, Timers};
use super::target::Target;
use super::writes::Lanes;
use super::{Action, ClusterKey, Env, Epoch, GroupKey, Member};
use crate::metrics::ClusterGauges;

/// How much a Cluster may plan, in keys, before the other Clusters and the Lease get their turn.
const EFFORT_A_TURN: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Member(Member),
    Group(GroupKey),
    /// A lane that was resting may go on.
    Lanes,
}

pub(super) struct ClusterState {
    pub key: ClusterKey,
    pub uid: Uid,
    pub epoch: Epoch,
    /// The epoch of the link whose events count.
    pub link: Epoch,
    pub nodes: Result<Nodes, LinkFault>,
    /// The link has had neither success nor failure yet, so there is nothing to report.
    pub connecting: bool,
    pub floors: Floors,
    pub groups: BTreeMap<GroupKey, GroupState>,
    /// Boxed, because a tree leaves half its slots empty.
    pub targets: BTreeMap<Member, Box<Target>>,
    pub dirty: BTreeSet<Member>,
    /// Groups that may have a live read or a report to do.
    pub attention: BTreeSet<GroupKey>,
    pub timers: Timers<Timer>,
    pub lanes: Lanes,
    gauges: Option<ClusterGauges>,
}

impl ClusterState {
    pub(super) fn new(key: ClusterKey, uid: Uid, epoch: Epoch) -> Self {
        Self {
            key,
            uid,
            epoch,
            link: epoch,
            nodes: Err(LinkFault { kind: LinkFaultKind::Unreachable, detail: "connecting".into() }),
            connecting: true,
            floors: Floors::default(),
            groups: BTreeMap::new(),
            targets: BTreeMap::new(),
            dirty: BTreeSet::new(),
            attention: BTreeSet::new(),
            timers: Timers::default(),
            lanes: Lanes::default(),
            gauges: None,
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        if self.dirty.is_empty() { self.timers.next() } else { Some(Timestamp::UNIX_EPOCH) }
    }

    /// Plans the groups again, and marks the members of those whose inputs changed.
    pub(super) fn refresh(&mut self, env: &mut Env<'_>) {
        let (ClusterKey { namespace, name }, inventory) = (&self.key.clone(), env.inventory);
        let mut old = std::mem::take(&mut self.groups);
        let grouped = inventory
            .groups(namespace, name)
            .into_iter()
            .filter_map(|id| inventory.group_plan(namespace, &id));
        let mut changed = BTreeSet::new();
        for plan in grouped.chain(inventory.ungrouped_plan(namespace, name)) {
            let key = plan.id().cloned();
            let mut state = old.remove(&key);
            if state.as_ref().is_none_or(|state| !state.plan.same_inputs(&plan)) {
                self.dirty.extend(inventory.instances(&plan).cloned().map(Member::Instance));
                let plan = Arc::new(plan);
                state.get_or_insert_with(|| GroupState::new(plan.clone(), env)).replace_plan(plan, env);
                changed.insert(key.clone());
            }
            self.groups.extend(state.map(|state| (key, state)));
        }
        for key in old.into_keys() {
            env.policies.touch();
            if let Some(id) = &key {
                super::report::drop_if_adopted(id, namespace, env);
            }
            changed.insert(key);
        }
        let moved = inventory.machines(namespace, name).filter_map(|machine| {
            let member = Member::Machine(machine.meta.name.clone());
            let known = self.targets.get(&member).map(|target| &target.membership);
            (known != Some(&inventory.membership(machine))).then_some(member)
        });
        let affected = self
            .targets
            .iter()
            .filter(|(_, target)| target.group().is_some_and(|key| changed.contains(&key)));
        self.dirty.extend(moved.chain(affected.map(|(member, _)| member.clone())));
        self.attention.extend(changed);
    }

    /// Whose member this is now. `None` when it is gone or going.
    pub(super) fn membership(&self, member: &Member, inventory: &Inventory) -> Option<Membership> {
        let ClusterKey { namespace, name: cluster } = &self.key;
        match member {
            Member::Machine(name) => {
                let machine = inventory.machine(namespace, name)?;
                (machine.cluster == *cluster && !machine.meta.deleting).then(|| inventory.membership(machine))
            }
            Member::Instance(id) if inventory.machines_with(namespace, cluster, id).is_empty() => {
                let pools =
                    self.groups.values().filter(|group| group.plan.kind() == Some(GroupKind::MachinePool));
                let mut having =
                    pools.filter(|pool| pool.plan.group().is_some_and(|pool| pool.provider_ids.contains(id)));
                having.next()?.plan.id().cloned().map(Membership::Group)
            }
            Member::Instance(_) => None,
        }
    }

    /// Marks whatever has this providerID, and returns it.
    fn touch_provider(&mut self, id: &ProviderId, inventory: &Inventory) -> Vec<Member> {
        let machines = inventory.machines_with(&self.key.namespace, &self.key.name, id).iter().cloned();
        let members: Vec<_> = machines.map(Member::Machine).chain([Member::Instance(id.clone())]).collect();
        self.dirty.extend(members.iter().cloned());
        members
    }

    pub(super) fn on_machine(
        &mut self,
        name: &Name,
        (old, new): (Option<&Machine>, Option<&Machine>),
        inventory: &Inventory,
        (now, head_start): (Timestamp, HeadStart),
    ) {
        let member = Member::Machine(name.clone());
        if let (Some(target), Some(old), Some(new)) = (self.targets.get_mut(&member), old, new) {
            target.machine_changed(old, new, now, head_start);
        }
        let identity = |machine: Option<&Machine>| {
            machine.map(|machine| (machine.provider_id.clone(), machine.meta.deleting))
        };
        if identity(old) != identity(new) {
            for id in [old, new].into_iter().filter_map(|machine| machine?.provider_id.as_ref()) {
                self.touch_provider(id, inventory);
            }
        }
        self.dirty.insert(member);
    }

    pub(super) fn on_node(&mut self, event: NodeEvent, inventory: &Inventory) {
        let nodes = match event {
            NodeEvent::Listing => return self.floors = Floors::default(),
            NodeEvent::Put(node) if self.floors.admit(&node.uid, &node.resource_version) => {
                return self.put_node(node, inventory);
            }
            NodeEvent::Put(_) => return,
            NodeEvent::Deleted(name) => {
                let Some(old) = self.nodes.as_mut().ok().and_then(|nodes| nodes.remove(&name)) else {
                    return;
                };
                self.floors.forget(&old.uid);
                self.touch_empty_pools();
                return old.provider_id.iter().for_each(|id| drop(self.touch_provider(id, inventory)));
            }
            NodeEvent::Listed(mut listed) => {
                // A write that ended while the list was being read is newer than the list.
                for known in self.nodes.iter().flat_map(Nodes::iter) {
                    if listed
                        .get(&known.name)
                        .is_some_and(|node| !self.floors.admit(&node.uid, &node.resource_version))
                    {
                        listed.put(known.clone());
                    }
                }
                Ok(listed)
            }
            NodeEvent::Down(fault, _) if !self.connecting && self.nodes.as_ref().err() == Some(&fault) => {
                return;
            }
            NodeEvent::Down(fault, _) => Err(fault),
        };
        match &nodes {
            Err(fault) => tracing::warn!(cluster = %self.key, "{fault}"),
            Ok(_) if self.nodes.is_err() => tracing::info!(cluster = %self.key, "watching Nodes"),
            Ok(_) => {}
        }
        (self.nodes, self.connecting) = (nodes, false);
        self.lanes.reconnected();
        for (member, target) in &mut self.targets {
            target.reconnected();
            self.dirty.insert(member.clone());
        }
        for (key, group) in &mut self.groups {
            group.report.touch();
            self.attention.insert(key.clone());
        }
    }

    pub(super) fn put_node(&mut self, node: Node, inventory: &Inventory) {
        let Ok(nodes) = &mut self.nodes else { return };
        let known = nodes.get(&node.name);
        if known == Some(&node) {
            return;
        }
        let relabelled = known.is_none_or(|old| {
            (&old.uid, &old.labels, &old.core_list) != (&node.uid, &node.labels, &node.core_list)
        });
        let id = node.provider_id.clone();
        let old_id = nodes.put(node).and_then(|old| old.provider_id).filter(|old| Some(old) != id.as_ref());
        for id in id.iter().chain(&old_id) {
            for member in self.touch_provider(id, inventory) {
                if let Some(target) = self.targets.get_mut(&member) {
                    target.node_changed(relabelled);
                }
            }
        }
    }

    /// Plans the members that are marked or due, as far as one turn goes, then sees to the groups.
    pub(super) fn replan(&mut self, env: &mut Env<'_>) {
        while let Some(timer) = self.timers.pop_due(env.now) {
            match timer {
                Timer::Member(member) => self.dirty.extend([member]),
                Timer::Group(key) => self.attention.extend([key]),
                Timer::Lanes => {}
            }
        }
        let mut effort = 0;
        while effort < EFFORT_A_TURN
            && let Some(member) = self.dirty.pop_first()
        {
            self.plan_member(&member, env);
            let group = self
                .targets
                .get(&member)
                .and_then(|target| target.group())
                .and_then(|key| self.groups.get(&key));
            effort += group.map_or(1, |group| group.plan.effort());
        }
        // A group is not summed while a member's outcome may be out of date.
        if self.attention.is_empty() || !self.dirty.is_empty() {
            return;
        }
        for key in std::mem::take(&mut self.attention) {
            self.attend(&key, env);
        }
        let counts = self.groups.values().filter_map(|group| group.tally.as_ref().map(|tally| &tally.nodes));
        let (out_of_sync, gated) =
            counts.fold((0, 0), |sum, nodes| (sum.0 + nodes.wanted - nodes.in_sync, sum.1 + nodes.gated));
        let gauges = ClusterGauges { out_of_sync, gated, reachable: self.nodes.is_ok() };
        if !self.connecting && self.gauges.replace(gauges) != Some(gauges) {
            env.actions.push(Action::Gauges(self.key.clone(), gauges));
        }
    }
}
