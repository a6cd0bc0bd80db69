//! Carries watch events, requests and answers between the engine and the servers: late, and not always.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_access::{Failure, NodeEvent, Watched};
use capi_label_sync_plan::{LinkFault, LinkFaultKind, Object};
use fastrand::Rng;
use jiff::Timestamp;

use super::core::Core;
use super::servers::{Event, KINDS, Servers, namespace, seen};
use crate::Settings;
use crate::engine::{Action, ClusterKey, Done, Engine, Epoch, Feed, Input, Request};

const CORE_PERIOD: Duration = Duration::from_millis(100);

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
    /// When each watch's latest event arrives. A watch keeps its order. `None` is the Node watch.
    arrivals: BTreeMap<Option<Feed>, Timestamp>,
    link: Option<Epoch>,
    is_workload_down: bool,
    is_calm: bool,
}

fn engine() -> Engine {
    let feeds = KINDS.map(|kind| Feed::Objects(kind, None)).into_iter().chain([Feed::Reports]);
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
            link: None,
            is_workload_down: false,
            is_calm: false,
        };
        model.restart();
        model
    }

    /// As by `kill -9`. Requests that have left are carried out or lost.
    pub(super) fn restart(&mut self) {
        for message in std::mem::take(&mut self.queue).into_values() {
            if let Message::ToServer(_, _, request) = message
                && self.rng.bool()
            {
                self.serve(request);
            }
        }
        (self.engine, self.link, self.arrivals) = (engine(), None, BTreeMap::new());
        self.servers.events.clear();
        for kind in &KINDS {
            self.servers.list(kind);
        }
        let reports: Vec<_> = self
            .servers
            .reports
            .values()
            .map(|report| Watched::Put(seen(&report.meta, Some(report.clone()))))
            .collect();
        for event in [Watched::Listing].into_iter().chain(reports).chain([Watched::Listed]) {
            self.servers.announce_report(event);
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

    /// One watch goes silent for up to three head starts.
    pub(super) fn stall_a_watch(&mut self) {
        let feed = KINDS.get(self.rng.usize(..=KINDS.len())).map(|kind| Feed::Objects(kind.clone(), None));
        let arrival = self.arrivals.entry(feed).or_default();
        *arrival = (self.now + Duration::from_millis(self.rng.u64(..6000))).max(*arrival);
    }

    /// Ends every fault, from when the last stalled watch has caught up.
    pub(super) fn calm_down(&mut self) {
        self.is_calm = true;
        self.end_outages();
        let last = self.arrivals.values().copied().max().unwrap_or(self.now).max(self.now);
        self.run_for(last.duration_since(self.now).unsigned_abs());
    }

    fn relink(&mut self) {
        let events = if self.is_workload_down {
            vec![NodeEvent::Down(LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() }, None)]
        } else {
            vec![NodeEvent::Listing, NodeEvent::Listed(self.servers.nodes.values().cloned().collect())]
        };
        self.servers.events.extend(events.into_iter().map(Event::Node));
    }

    fn post(&mut self, at: Timestamp, message: Message) {
        self.sent += 1;
        self.queue.insert((at, self.sent), message);
    }

    fn soon(&mut self) -> Timestamp {
        let is_slow = !self.is_calm && self.rng.u8(..20) == 0;
        self.now + Duration::from_millis(self.rng.u64(1..if is_slow { 900 } else { 100 }))
    }

    fn post_watch_events(&mut self) {
        for event in std::mem::take(&mut self.servers.events) {
            let (feed, input) = match (event, self.link) {
                (Event::Management(feed, input), _) => (Some(feed), input),
                (Event::Node(NodeEvent::Put(_) | NodeEvent::Deleted(_)), _) if self.is_workload_down => {
                    continue;
                }
                (Event::Node(event), Some(link)) => {
                    (None, Input::Node(ClusterKey::new(&namespace(), &"live".into()), link, event))
                }
                (Event::Node(_), None) => continue,
            };
            let at = self.soon().max(self.arrivals.get(&feed).copied().unwrap_or(self.now));
            self.arrivals.insert(feed, at);
            self.post(at, Message::ToEngine(input));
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
            Request::WriteMachine { member, machine, change } => {
                self.writes.machines += 1;
                println!("{} {} {change:?}", self.now, machine.name);
                Done::WriteMachine(
                    member,
                    self.unreliably(|servers| servers.write_machine(&machine, &change)),
                )
            }
            Request::WriteNode { member, .. } if self.is_workload_down => {
                Done::WriteNode(member, Err(Failure::Unreachable))
            }
            Request::WriteNode { member, node, change, conditional } => {
                self.writes.nodes += 1;
                println!("{} {} {change:?}", self.now, node.name);
                Done::WriteNode(
                    member,
                    self.unreliably(|servers| servers.write_node(&node, &change, conditional)),
                )
            }
            Request::ReadMachine { member, name } => {
                self.writes.machine_reads += 1;
                Done::ReadMachine(member, self.unreliably(|servers| servers.machine(&name)))
            }
            Request::Confirm { group, plan } => {
                Done::Confirm(group, self.unreliably(|servers| Ok(servers.inventory.confirms(&plan))))
            }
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
            Action::Connect(cluster, epoch) if cluster.name.as_str() == "live" => {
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
            Action::Event(_) => self.writes.events += 1,
            _ => {}
        }
    }

    pub(super) fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        loop {
            self.post_watch_events();
            let next = self
                .queue
                .first_key_value()
                .map(|((at, _), _)| *at)
                .into_iter()
                .chain(self.engine.wake_at())
                .min();
            let Some(next) = next.filter(|next| *next <= end) else { break };
            self.now = self.now.max(next);
            if let Some(due) = self.queue.first_entry().filter(|first| first.key().0 <= self.now) {
                match due.remove() {
                    Message::ToEngine(input) => self.engine.handle(input, self.now),
                    Message::ToServer(cluster, epoch, request) => {
                        let (done, at) = (self.serve(request), self.soon());
                        self.post(at, Message::ToEngine(Input::Done(cluster, epoch, done)));
                    }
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
        self.now = end;
    }
}
