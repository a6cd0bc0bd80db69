//! What is remembered of one member between plans, and the planning of it.

use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::view::{Machine, Node};
use capi_label_sync_api::{BootId, TaintId, Uid};
use capi_label_sync_plan::{
    Contests, Context, Edit, HeadStart, Issue, LabelClock, Membership, NodeLookup, Outcome, Plan, Resource,
    Subject, Verdict, plan, would_change,
};
use jiff::Timestamp;

use super::cluster::{ClusterState, Timer};
use super::group::GroupState;
use super::pace::Retry;
use super::{Action, Env, GroupKey, Member};

pub(super) struct Target {
    pub membership: Membership,
    pub outcome: Outcome,
    /// The dry-run policies that would change the Node.
    pub would_change: Vec<PolicyRef>,
    /// An instance's share of its pool's record.
    pub record: Option<Box<Record>>,
    pub machine: Side,
    pub node: Side,
    pub awaits_tidying: bool,
    pub contests: Contests,
    pub doubt: Doubt,
    /// Reads of the Machine since the last write of the Node, during which the Node moved again.
    pub overtaken_reads: u32,
    pub rebooted: Option<Timestamp>,
    /// Its one timer. A Node's taints say when it is due, so a timer for each plan would know no bound.
    timer: Option<Timestamp>,
    clock: LabelClock,
    /// The Node that was last seen, and its boot.
    seen: Option<(Uid, Option<BootId>)>,
    /// Since when the plan has had something to remove.
    removing_since: Option<Timestamp>,
    /// Since when a Node that was in sync has not been.
    behind_since: Option<Timestamp>,
    /// Under `--dry-run`, what was last logged.
    announced: Vec<Edit>,
}

/// The writes to a member's Machine, or to its Node.
#[derive(Debug, Default)]
pub(super) struct Side {
    pub queued: bool,
    pub flight: Option<Flight>,
    pub retry: Retry,
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    pub edits: Vec<Edit>,
    pub expired: Vec<TaintId>,
}

/// Whether our copy of the Machine can be trusted to overrule the Node.
///
/// A Node that moves by itself has either drifted or been told by core of a Machine edit that we have yet to
/// see. Only reading the Machine tells which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    None,
    Unread,
    Reading,
}

impl Target {
    fn new(membership: Membership, now: Timestamp) -> Self {
        Self {
            membership,
            outcome: Outcome::default(),
            would_change: Vec::new(),
            record: None,
            machine: Side::default(),
            node: Side::default(),
            awaits_tidying: false,
            contests: Contests::new(),
            doubt: Doubt::Unread,
            overtaken_reads: 0,
            rebooted: None,
            timer: None,
            clock: LabelClock::new(now),
            seen: None,
            removing_since: None,
            behind_since: None,
            announced: Vec::new(),
        }
    }

    pub(super) fn group(&self) -> Option<GroupKey> {
        match &self.membership {
            Membership::Group(id) => Some(Some(id.clone())),
            Membership::Ungrouped => Some(None),
            Membership::Unknown => None,
        }
    }

    pub(super) fn is_in(&self, key: &GroupKey) -> bool {
        match &self.membership {
            Membership::Group(id) => key.as_ref() == Some(id),
            Membership::Ungrouped => key.is_none(),
            Membership::Unknown => false,
        }
    }

    pub(super) fn is_removing(&self) -> bool {
        self.removing_since.is_some()
    }

    pub(super) fn machine_changed(
        &mut self,
        old: &Machine,
        new: &Machine,
        now: Timestamp,
        head_start: HeadStart,
    ) {
        if old.meta.uid == new.meta.uid {
            self.clock.observe(&old.meta.labels, &new.meta.labels, now, head_start);
            self.contests.machine_relabelled(&old.meta.labels, &new.meta.labels);
        } else {
            (self.clock, self.contests) = (LabelClock::new(now), Contests::new());
        }
        self.machine.retry.object_changed();
    }

    pub(super) fn node_changed(&mut self, relabelled: bool) {
        if relabelled {
            self.doubt = Doubt::Unread;
        }
        self.node.retry.object_changed();
    }

    pub(super) fn reconnected(&mut self) {
        (self.doubt, self.node.retry) = (Doubt::Unread, Retry::default());
    }

    /// Only a change between two boots of one Node that this process saw is a reboot.
    fn see(&mut self, node: &Node, now: Timestamp) {
        match &mut self.seen {
            Some((uid, boot)) if *uid == node.uid => {
                if node.boot_id.is_some() && *boot != node.boot_id {
                    self.rebooted = boot.is_some().then_some(now);
                    boot.clone_from(&node.boot_id);
                }
            }
            seen => {
                *seen = Some((node.uid.clone(), node.boot_id.clone()));
                (self.rebooted, self.contests) = (None, Contests::new());
            }
        }
    }

    fn plan(
        &mut self,
        group: &GroupState,
        subject: Subject<'_>,
        node: NodeLookup<'_>,
        env: &Env<'_>,
    ) -> Plan {
        if let Some(node) = node.node() {
            self.see(node, env.now);
        }
        let mut context = Context::at(env.now);
        context.head_start = env.settings.head_start;
        context.machine_clock = Some(&self.clock);
        context.template_clock = Some(&group.template_clock);
        context.contests = &self.contests;
        context.may_remove =
            env.settings.dry_run || self.removing_since.is_some_and(|since| group.is_confirmed_since(since));
        context.rebooted = self.rebooted;
        context.pool_record = group.pool_record.as_ref().map_err(|cause| *cause);
        let mut plan = plan(&group.plan, subject, node, &context);
        self.would_change = would_change(&group.plan, subject, node, &context, &plan);

        self.removing_since = plan.removes.then(|| self.removing_since.unwrap_or(env.now));
        self.rebooted = self.rebooted.filter(|_| plan.reboot_pending);
        let is_settled =
            plan.goal.is_empty() && plan.node.is_none() && !plan.outcome.issues.contains(&Issue::HeadStart);
        if is_settled && node.node().is_some() {
            self.doubt = Doubt::None;
        }
        if plan.node.is_none() {
            self.overtaken_reads = 0;
        }
        for (side, is_needed, resource) in [
            (&mut self.machine, plan.machine.is_some(), Resource::Machine),
            (&mut self.node, plan.node.is_some(), Resource::Node),
        ] {
            if !is_needed {
                side.retry = Retry::default();
            } else if let Some(failure) = side.retry.worth_telling() {
                plan.outcome.add(Issue::WriteFailed { resource, detail: failure.to_string().into() });
            }
        }
        plan
    }

    fn announce(
        &mut self,
        plan: &Plan,
        subject: Subject<'_>,
        node: Option<&Node>,
        cluster: &super::ClusterKey,
    ) {
        let mut on_machine: Vec<_> =
            plan.machine_edits.iter().filter(|edit| !matches!(edit, Edit::Record(_))).cloned().collect();
        // The plan has only the next write. Labels are set in the one after a removal, which never comes.
        if let Some(machine) = subject.machine().filter(|_| plan.machine.is_some()) {
            for (key, Verdict { value, .. }) in &plan.labels {
                let edit = Edit::MachineLabel(key.clone(), value.clone());
                if value.is_some()
                    && value.as_ref() != machine.meta.labels.get(key)
                    && !on_machine.contains(&edit)
                {
                    on_machine.push(edit);
                }
            }
        }
        let also = plan.node.iter().flat_map(|change| &change.edits).filter(|edit| !plan.goal.contains(edit));
        let on_node: Vec<_> = plan.goal.iter().chain(also).cloned().collect();
        let all = [on_machine.as_slice(), &on_node].concat();
        let is_paused = matches!(plan.outcome.obstacle(), Some(Issue::Paused(_)));
        if all == self.announced || is_paused {
            return;
        }
        self.announced = all;
        if !on_machine.is_empty() {
            tracing::info!(%cluster, machine = subject.name(), changes = describe(&on_machine), "dry run: would change Machine");
        }
        if let Some(node) = node.filter(|_| !on_node.is_empty()) {
            tracing::info!(%cluster, node = %node.name, changes = describe(&on_node), "dry run: would change Node");
        }
    }
}

pub(super) fn describe(edits: &[Edit]) -> String {
    edits.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl ClusterState {
    pub(super) fn subject<'a>(&self, member: &'a Member, env: &Env<'a>) -> Option<Subject<'a>> {
        match member {
            Member::Machine(name) => env.inventory.machine(&self.key.namespace, name).map(Subject::Machine),
            Member::Instance(id) => Some(Subject::Instance(id)),
        }
    }

    /// Puts a member in its group, or forgets it. Returns its group if it has one to be planned in.
    fn place(&mut self, member: &Member, env: &Env<'_>) -> Option<GroupKey> {
        let membership = self.membership(member, env.inventory);
        if self.targets.get(member).map(|target| &target.membership) != membership.as_ref() {
            let left = self.targets.get(member).and_then(|target| target.group());
            match membership {
                Some(membership) => {
                    let target = self
                        .targets
                        .entry(member.clone())
                        .or_insert_with(|| Box::new(Target::new(membership.clone(), env.now)));
                    (target.membership, target.removing_since) = (membership, None);
                }
                None => {
                    if let Some(at) = self.targets.remove(member).and_then(|target| target.timer) {
                        self.timers.cancel(at, Timer::Member(member.clone()));
                    }
                }
            }
            for key in left.into_iter().chain(self.targets.get(member).and_then(|target| target.group())) {
                self.touch_report(key);
            }
        }
        self.targets.get(member)?.group()
    }

    /// Plans one member, records the outcome, and queues the writes that it needs.
    pub(super) fn plan_member(&mut self, member: &Member, env: &mut Env<'_>) -> Option<Plan> {
        let key = self.place(member, env)?;
        let subject = self.subject(member, env)?;
        let (target, group) = (self.targets.get_mut(member)?, self.groups.get_mut(&key)?);
        let node = env.inventory.node_of(&group.plan, subject, self.nodes.as_ref());
        let would_change = target.would_change.clone();
        let mut plan = target.plan(group, subject, node, env);

        if !env.settings.dry_run
            && target.removing_since.is_some_and(|since| !group.is_confirmed_since(since))
        {
            group.wants_confirmation = true;
            self.attention.insert(key.clone());
            if let Some(failure) = group.confirm_retry.worth_telling() {
                plan.outcome.add(Issue::ReadFailed { detail: failure.to_string().into() });
            }
        }
        match (target.outcome.in_sync, plan.outcome.in_sync) {
            (true, false) => target.behind_since = node.node().map(|_| env.now),
            (false, true) => {
                let took =
                    target.behind_since.take().map(|since| env.now.duration_since(since).unsigned_abs());
                env.actions.extend(took.map(Action::Synced));
            }
            _ => {}
        }
        if env.settings.dry_run && !self.connecting {
            target.announce(&plan, subject, node.node(), &self.key);
        }
        let record = subject.machine().is_none().then(|| Box::new(std::mem::take(&mut plan.record)));
        let is_news =
            target.outcome != plan.outcome || target.record != record || target.would_change != would_change;
        (target.outcome, target.record) = (plan.outcome.clone(), record);
        let retries =
            [&target.machine, &target.node].into_iter().filter_map(|side| side.retry.waits_until(env.now));
        let due = retries.chain(plan.wake_at).min();
        if let Some(old) = std::mem::replace(&mut target.timer, due) {
            self.timers.cancel(old, Timer::Member(member.clone()));
        }
        if let Some(at) = due {
            self.timers.set(at, Timer::Member(member.clone()));
        }
        if !env.settings.dry_run {
            self.lanes.offer(member, target, &plan, env.now);
        }
        if is_news {
            self.touch_report(key);
        }
        Some(plan)
    }
}
