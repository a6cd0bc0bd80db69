//! Carries watch events, requests and answers between the engine and the servers: late, and not always.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use capi_label_sync_access::{Failure, NodeEvent};
use capi_label_sync_api::view::Node;
use capi_label_sync_plan::{LinkFault, LinkFaultKind, Object};
use fastrand::Rng;
use jiff::Timestamp;

use super::core::Core;
use super::servers::{Event, KINDS, Servers, Watch};
use crate::Settings;
use crate::engine::fixtures::cluster_key;
use crate::engine::{Action, ClusterKey, Done, Engine, Epoch, Feed, Input, Reply, Request};

const CORE_PERIOD: Duration = Duration::from_millis(100);
/// Far more than the largest test needs. An engine that takes this many without time passing is spinning.
const MAX_TURNS_AT_ONE_TIME: u32 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Writes {
    pub machines: i64,
    pub nodes: i64,
    pub machine_reads: i64,
    pub deployment_reports: i64,
    pub other_reports: i64,
    pub events: i64,
}

#[expect(clippy::large_enum_variant, reason = "a test")]
enum Message {
    ToEngine(Input),
    ToServer(ClusterKey, Epoch, Request),
    /// The watch lists. As in a session, the engine hears so before the server is asked.
    List(Watch),
    Core,
}

pub(super) struct Model {
    pub rng: Rng,
    pub now: Timestamp,
    pub servers: Servers,
    pub writes: Writes,
    engine: Engine,
    core: Core,
    queue: BTreeMap<(Timestamp, u64), Message>,
    sent: u64,
    /// When each watch's latest event arrives. A watch keeps its order.
    arrivals: BTreeMap<Watch, Timestamp>,
    /// These lose every event until they list.
    broken: BTreeSet<Watch>,
    link: Option<Epoch>,
    is_workload_down: bool,
    is_calm: bool,
}

fn engine() -> Engine {
    let feeds = KINDS.map(|kind| Feed::Objects(kind, None)).into_iter().chain([
        Feed::Budgets(None),
        Feed::Reports,
        Feed::PolicyCrd,
    ]);
    Engine::new(Settings::default(), "here".into(), feeds.collect())
}

impl Model {
    pub(super) fn new(seed: u64, replicas: usize) -> Self {
        let mut model = Self {
            rng: Rng::with_seed(seed),
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            servers: Servers::new(replicas),
            writes: Writes::default(),
            engine: engine(),
            core: Core::default(),
            queue: BTreeMap::new(),
            sent: 0,
            arrivals: BTreeMap::new(),
            broken: BTreeSet::new(),
            link: None,
            is_workload_down: false,
            is_calm: false,
        };
        model.restart();
        model
    }

    /// As by `kill -9`. Requests that have left are carried out or lost.
    pub(super) fn restart(&mut self) {
        self.restart_after(|_| {});
    }

    /// `meanwhile` happens while no controller runs.
    pub(super) fn restart_after(&mut self, meanwhile: impl FnOnce(&mut Servers)) {
        for message in std::mem::take(&mut self.queue).into_values() {
            if let Message::ToServer(_, _, request) = message
                && self.rng.bool()
            {
                self.serve(request);
            }
        }
        meanwhile(&mut self.servers);
        self.engine = engine();
        self.link = None;
        self.arrivals.clear();
        self.broken = [Watch::Nodes].into();
        self.servers.events.clear();
        for watch in Watch::of_management() {
            self.relist(watch);
        }
        self.post(self.now, Message::Core);
    }

    pub(super) fn toggle_workload_outage(&mut self) {
        self.is_workload_down ^= true;
        self.relink();
    }

    pub(super) fn end_outages(&mut self) {
        if self.is_workload_down {
            self.toggle_workload_outage();
        }
    }

    fn any_watch(&mut self) -> Watch {
        let all: Vec<_> = Watch::of_management().chain([Watch::Nodes]).collect();
        self.rng.choice(all).unwrap()
    }

    /// One watch goes silent for up to three head starts.
    pub(super) fn stall_a_watch(&mut self) {
        let watch = self.any_watch();
        let time = Duration::from_millis(self.rng.u64(..6000));
        self.stall(watch, time);
    }

    pub(super) fn stall(&mut self, watch: Watch, time: Duration) {
        let arrival = self.arrivals.entry(watch).or_default();
        *arrival = (self.now + time).max(*arrival);
    }

    /// When the engine will have what has happened so far.
    pub(super) fn caught_up_at(&mut self, watch: &Watch) -> Timestamp {
        self.post_watch_events();
        let relisting = if self.broken.contains(watch) { Duration::from_secs(7) } else { Duration::ZERO };
        self.arrivals.get(watch).copied().unwrap_or(self.now).max(self.now) + relisting
    }

    pub(super) fn expire_a_watch(&mut self) {
        let watch = self.any_watch();
        self.expire(watch);
    }

    /// It misses what happens for a moment, and lists again while the others go on.
    pub(super) fn expire(&mut self, watch: Watch) {
        if !self.broken.contains(&watch) {
            self.relist(watch);
        }
    }

    fn relist(&mut self, watch: Watch) {
        self.post_watch_events();
        self.broken.insert(watch.clone());
        let at = self.next_arrival(&watch);
        self.post(at, Message::List(watch));
    }

    fn list(&mut self, watch: &Watch) {
        if *watch == Watch::Nodes && (self.is_workload_down || self.link.is_none()) {
            return;
        }
        self.broken.remove(watch);
        if let Some(listing) = watch.listing().and_then(|event| self.input(event)) {
            self.engine.handle(listing, self.now);
        }
        self.servers.list(watch);
    }

    /// Ends every fault, from when the last stalled watch has caught up.
    pub(super) fn calm_down(&mut self) {
        self.is_calm = true;
        self.end_outages();
        let last = self.arrivals.values().copied().max().unwrap_or(self.now).max(self.now);
        self.run_for(last.duration_since(self.now).unsigned_abs());
    }

    fn relink(&mut self) {
        if !self.is_workload_down {
            return self.relist(Watch::Nodes);
        }
        self.post_watch_events();
        self.broken.insert(Watch::Nodes);
        let fault = LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() };
        self.post_event(Event::Node(NodeEvent::Down(fault, None)));
    }

    fn post(&mut self, at: Timestamp, message: Message) {
        self.sent += 1;
        self.queue.insert((at, self.sent), message);
    }

    fn soon(&mut self) -> Timestamp {
        let is_slow = !self.is_calm && self.rng.u8(..20) == 0;
        self.now + Duration::from_millis(self.rng.u64(1..if is_slow { 900 } else { 100 }))
    }

    fn next_arrival(&mut self, watch: &Watch) -> Timestamp {
        let at = self.soon().max(self.arrivals.get(watch).copied().unwrap_or(self.now));
        self.arrivals.insert(watch.clone(), at);
        at
    }

    /// `None` for a Node's event while the engine has no link.
    fn input(&self, event: Event) -> Option<Input> {
        Some(match event {
            Event::Object(kind, event) => Input::Object(kind, None, event),
            Event::Budget(event) => Input::Budget(None, event),
            Event::Report(event) => Input::Report(event),
            Event::PolicyCrd(crd) => Input::PolicyCrd(crd),
            Event::Node(event) => Input::Node(cluster_key("live"), self.link?, event),
        })
    }

    fn post_event(&mut self, event: Event) {
        let at = self.next_arrival(&event.watch());
        if let Some(input) = self.input(event) {
            self.post(at, Message::ToEngine(input));
        }
    }

    fn post_watch_events(&mut self) {
        for event in std::mem::take(&mut self.servers.events) {
            if !self.broken.contains(&event.watch()) {
                self.post_event(event);
            }
        }
    }

    /// A request may fail before it is carried out, or have its answer lost after.
    fn unreliably<T>(
        &mut self,
        serve: impl FnOnce(&mut Servers) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match if self.is_calm { 9 } else { self.rng.u8(..30) } {
            0 => Err(Failure::Throttled),
            1 => serve(&mut self.servers).and(Err(Failure::TimedOut)),
            _ => serve(&mut self.servers),
        }
    }

    fn serve(&mut self, request: Request) -> Done {
        match request {
            Request::WriteMachine { member, machine, change, manner } => {
                self.writes.machines += 1;
                println!("{} {} {change:?}", self.now, machine.meta.name);
                Done::WriteMachine(
                    member,
                    self.unreliably(|servers| servers.write_machine(&machine, &change, &manner)),
                )
            }
            Request::WriteNode { member, reply, .. } if self.is_workload_down => {
                Done::WriteNode(member, reply, Err(Failure::Unreachable))
            }
            Request::WriteNode { member, node, change, precondition, reply } => {
                self.writes.nodes += 1;
                println!("{} {} {change:?}", self.now, node.name);
                let written =
                    self.unreliably(|servers| servers.write_node(&node, &change, precondition.as_ref()));
                let cut = |node: Node| {
                    if reply == Reply::Whole { node } else { node.completed_from(&Node::default()) }
                };
                Done::WriteNode(member, reply, written.map(cut))
            }
            Request::ReadMachine { member, name } => {
                self.writes.machine_reads += 1;
                Done::ReadMachine(member, self.unreliably(|servers| servers.machine(&name)))
            }
            Request::Confirm { group, plan, .. } => {
                Done::Confirm(group, self.unreliably(|servers| Ok(servers.inventory.confirms(&plan))))
            }
            Request::WriteHints { .. } => unreachable!("the model runs without --write-autoscaler-hints"),
            Request::WriteReport { group, report } => {
                let said = report.status.as_ref().and_then(|status| status.synced());
                println!("{} {} {said:?} {:?}", self.now, group.name, report.metadata.annotations);
                *(if group.name.as_str() == "live-md" {
                    &mut self.writes.deployment_reports
                } else {
                    &mut self.writes.other_reports
                }) += 1;
                Done::WriteReport(group, self.unreliably(|servers| servers.write_report(&report)))
            }
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Request(cluster, epoch, request) => {
                let at = self.soon();
                self.post(at, Message::ToServer(cluster, epoch, request));
            }
            Action::Connect(cluster, epoch) if cluster.name().as_str() == "live" => {
                self.link = Some(epoch);
                self.relink();
            }
            Action::WritePolicyStatus(meta, status) => {
                let stored = self.servers.inventory.policy(&meta.namespace, &meta.name).cloned();
                let current = stored.filter(|policy| policy.meta.resource_version == meta.resource_version);
                let result = current.ok_or(Failure::Conflict).map(|mut policy| {
                    policy.status = Some(status);
                    policy.meta.resource_version = self.servers.put(Object::NodeLabelPolicy(policy.clone()));
                    policy
                });
                self.writes.other_reports += 1;
                self.post(
                    self.now,
                    Message::ToEngine(Input::PolicyStatusWritten(meta.namespace, meta.name, result)),
                );
            }
            Action::WriteBudgetStatus(meta, status) => {
                println!("{} {:?} {:?}", self.now, status.under_way, status.installations);
                self.writes.other_reports += 1;
                let result = self.unreliably(|servers| servers.write_budget_status(&meta, status));
                let at = self.soon();
                self.post(at, Message::ToEngine(Input::BudgetStatusWritten(meta, result)));
            }
            Action::Event(_) => self.writes.events += 1,
            _ => {}
        }
    }

    pub(super) fn run_for(&mut self, time: Duration) {
        self.run_for_writes(i64::MAX, time);
    }

    /// Stops early once the servers have taken this many writes of Machines, Nodes and the deployment's report.
    /// Says whether they have.
    pub(super) fn run_for_writes(&mut self, count: i64, time: Duration) -> bool {
        let taken = |writes: Writes| writes.machines + writes.nodes + writes.deployment_reports;
        let before = taken(self.writes);
        let end = self.now + time;
        let mut turns = 0;
        loop {
            if taken(self.writes) - before >= count {
                return true;
            }
            self.post_watch_events();
            let next = self
                .queue
                .first_key_value()
                .map(|((at, _), _)| *at)
                .into_iter()
                .chain(self.engine.wake_at())
                .min();
            let Some(next) = next.filter(|next| *next <= end) else { break };
            turns = if next > self.now { 0 } else { turns + 1 };
            assert!(turns < MAX_TURNS_AT_ONE_TIME, "the engine spins at {}", self.now);
            self.set_time(self.now.max(next));
            if let Some(due) = self.queue.first_entry().filter(|first| first.key().0 <= self.now) {
                match due.remove() {
                    Message::ToEngine(input) => self.engine.handle(input, self.now),
                    Message::ToServer(cluster, epoch, request) => {
                        let done = self.serve(request);
                        let at = self.soon();
                        self.post(at, Message::ToEngine(Input::Done(cluster, epoch, done)));
                    }
                    Message::List(watch) => self.list(&watch),
                    Message::Core => {
                        self.core.work(&mut self.servers, &mut self.rng, self.now);
                        self.post(self.now + CORE_PERIOD, Message::Core);
                    }
                }
            }
            for action in self.engine.advance(self.now) {
                self.perform(action);
            }
        }
        self.set_time(end);
        false
    }

    fn set_time(&mut self, now: Timestamp) {
        self.now = now;
        if let Some(bound) = &mut self.servers.judge.bound {
            bound.now = now;
        }
    }
}
