//! Random edits, drift, scaling and faults.

use std::collections::BTreeMap;
use std::time::Duration;

use capi_label_sync_access::Watched;
use capi_label_sync_api::report::CrdState;
use capi_label_sync_api::view::Policy;
use capi_label_sync_api::{LabelKey, LabelValue, Labels};
use capi_label_sync_plan::{Kind, Object};
use serde_json::json;

use super::judge::{CORES_TAINT, CORES_VALUE, DENIED_ON_MACHINES, DENIED_ON_NODES, UNSELECTED, keys_of};
use super::servers::{Servers, Watch};
use super::wire::Model;
use crate::engine::fixtures::{namespace, parse, seen};

pub(super) const KEYS: [&str; 5] =
    ["node.cluster.x-k8s.io/a", "node-role.kubernetes.io/b", "example.com/c", "example.com/d", "taint-e"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    Template,
    Group,
    Policy,
}

#[derive(Default)]
pub(super) struct Operator {
    wanted: BTreeMap<LabelKey, (Home, u32)>,
    counter: u32,
    policy_labels: Labels,
    asks_for_denied_keys: bool,
    /// Then only core can bring a new Node in sync.
    outranked_by_core: bool,
}

fn set(labels: &mut Labels, key: &LabelKey, value: Option<u32>) {
    match value {
        Some(value) => labels.insert(key.clone(), value.to_string().parse().unwrap()),
        None => labels.remove(key),
    };
}

/// Amid the writes for the last edit.
fn crash_soon(model: &mut Model, loses_report: bool) {
    let writes = model.rng.i64(0..10);
    model.run_for_writes(writes, Duration::from_secs(1));
    model.restart_after(|servers| {
        if loses_report {
            servers.delete_report();
        }
    });
}

impl Operator {
    pub(super) fn put_policy(&mut self, servers: &mut Servers) {
        let mut labels = self.policy_labels.clone();
        let taint =
            labels.remove("taint-e").map(|value| json!({"key": "e", "value": value, "effect": "NoSchedule"}));
        // One bad thing stays one.
        labels.insert("kubernetes.io/hostname".parse().unwrap(), "refused".parse().unwrap());
        self.counter += 1;
        let metadata = json!({"namespace": "prod", "name": "p", "uid": "p", "generation": self.counter});
        let spec = json!({"include": ["example.com/*"], "labels": labels, "taints": Vec::from_iter(taint)});
        servers.put(Object::NodeLabelPolicy(parse::<Policy>(json!({"metadata": metadata, "spec": spec}))));
    }

    /// Offers the deployments' selector keys values that would strand their Machines, from one source or the other.
    fn offer_selector_keys(&mut self, servers: &mut Servers, home: Home) {
        self.counter += 1;
        let value = format!("other-{}", self.counter);
        if home == Home::Policy {
            let metadata = json!({"namespace": "prod", "name": "q", "uid": "q", "generation": self.counter});
            let spec =
                json!({"groupKinds": ["MachineDeployment"], "labels": {"pool": value, UNSELECTED: value}});
            servers.put(Object::NodeLabelPolicy(parse(json!({"metadata": metadata, "spec": spec}))));
            return;
        }
        let mut deployment = servers.group(&Kind::MachineDeployment, "live-md");
        deployment.meta.labels.extend(parse::<Labels>(json!({"pool": value, UNSELECTED: value})));
        servers.put(Object::MachineDeployment(deployment));
    }

    /// Offers core's taint its own value or another, or stops offering it.
    fn offer_cores_taint(&mut self, model: &mut Model) {
        self.counter += 1;
        let value = [Some(CORES_VALUE), Some("other"), None][model.rng.usize(..3)];
        self.outranked_by_core = value == Some("other");
        let taint = value.map(|value| json!({"key": CORES_TAINT, "value": value, "effect": "NoSchedule"}));
        let metadata = json!({"namespace": "prod", "name": "r", "uid": "r", "generation": self.counter});
        let spec = json!({"groupKinds": ["MachineDeployment"], "taints": Vec::from_iter(taint)});
        model.servers.put(Object::NodeLabelPolicy(parse(json!({"metadata": metadata, "spec": spec}))));
    }

    pub(super) fn ask_for_denied_keys(&mut self, servers: &mut Servers, asks: bool) {
        self.asks_for_denied_keys = asks;
        let mut deployment = servers.group(&Kind::MachineDeployment, "live-md");
        for key in [DENIED_ON_MACHINES, DENIED_ON_NODES] {
            set(&mut deployment.meta.labels, &key.parse().unwrap(), asks.then_some(1));
        }
        servers.put(Object::MachineDeployment(deployment));
    }

    /// The policy is away for a moment, as in `kubectl replace --force`, or with its CRD for longer than any grace.
    fn lose_policy(&mut self, model: &mut Model, with_crd: bool) {
        // A controller that has never delivered a policy can't know that it is missing.
        self.wait_for_synced(model);
        if with_crd {
            model.servers.set_policy_crd(CrdState::Missing);
        }
        let meta = model.servers.inventory.policy(&namespace(), &"p".into()).unwrap().meta.clone();
        model.servers.delete(Kind::NodeLabelPolicy, &meta);
        model.run_for(Duration::from_secs(1));
        if with_crd {
            model.servers.add_machine("live");
            model.run_for(Duration::from_secs(8));
            model.servers.set_policy_crd(CrdState::Installed);
            model.restart();
            model.run_for(Duration::from_secs(8));
        }
        self.put_policy(&mut model.servers);
    }

    fn write(&mut self, servers: &mut Servers, home: Home, key: &LabelKey, value: Option<u32>) {
        if home == Home::Policy {
            set(&mut self.policy_labels, key, value);
            return self.put_policy(servers);
        }
        if let Some((bound, value)) =
            servers.judge.bound.as_mut().zip(value).filter(|_| home == Home::Template)
        {
            bound.from_template.insert((key.clone(), value.to_string().parse().unwrap()));
        }
        let mut groups =
            [servers.group(&Kind::MachineDeployment, "live-md"), servers.group(&Kind::MachinePool, "pool")];
        for group in &mut groups {
            set(
                if home == Home::Group { &mut group.meta.labels } else { &mut group.template_labels.valid },
                key,
                value,
            );
        }
        let [deployment, pool] = groups;
        servers.put(Object::MachineDeployment(deployment));
        servers.put(Object::MachinePool(pool));
    }

    pub(super) fn give(&mut self, servers: &mut Servers, key: LabelKey, home: Home) {
        self.counter += 1;
        let value = self.counter;
        self.write(servers, home, &key, Some(value));
        self.wanted.insert(key, (home, value));
    }

    pub(super) fn withdraw(&mut self, servers: &mut Servers, key: &LabelKey) {
        let Some((home, value)) = self.wanted.remove(key) else { return };
        self.write(servers, home, key, None);
        servers.judge.established.retain(|other| other != key);
        servers.judge.withdrawn.insert(key.clone(), value);
    }

    pub(super) fn relabel_group(&mut self, model: &mut Model) {
        self.give(&mut model.servers, KEYS[0].parse().unwrap(), Home::Group);
    }

    pub(super) fn let_core_deliver(&self, model: &mut Model) {
        model.servers.core_reaches_nodes |= self.outranked_by_core;
    }

    /// Ends any outage, and waits as `status --wait` does.
    pub(super) fn wait_for_synced(&mut self, model: &mut Model) {
        model.end_outages();
        model.lift_halts();
        self.let_core_deliver(model);
        if self.asks_for_denied_keys {
            self.ask_for_denied_keys(&mut model.servers, false);
        }
        for _ in 0..1200 {
            if model.servers.reports_are_fresh_and_synced() {
                return;
            }
            model.run_for(Duration::from_millis(100));
        }
        panic!("never synced: {:#?}", model.servers.reports);
    }

    fn edit(&mut self, model: &mut Model, key: LabelKey, home: Home) {
        match (self.wanted.get(&key).copied(), model.rng.u8(..4)) {
            (None, _) => self.give(&mut model.servers, key, home),
            (Some(_), 0) => self.withdraw(&mut model.servers, &key),
            (Some((old, value)), 1) if old != home => {
                self.write(&mut model.servers, home, &key, Some(value));
                self.wait_for_synced(model);
                self.write(&mut model.servers, old, &key, None);
                model.servers.judge.established.push(key.clone());
                self.wanted.insert(key, (home, value));
            }
            (Some((old, _)), _) => self.give(&mut model.servers, key, old),
        }
    }

    /// The Machines' watch is 3 s late, so answers alone carry two values to the Nodes. The other watches then
    /// list, and a third value is given when that watch has shown only the first.
    fn edit_behind_a_late_watch(&mut self, model: &mut Model, key: &LabelKey) {
        let Some((home, _)) = self.wanted.get(key).copied() else { return };
        let machines = Watch::Objects(Kind::Machine);
        for _ in 0..2 {
            model.stall(machines.clone(), Duration::from_secs(3));
            self.give(&mut model.servers, key.clone(), home);
            model.run_for(Duration::from_secs(1));
        }
        for other in Watch::of_management().filter(|watch| *watch != machines) {
            model.expire(other);
        }
        model.run_for(Duration::from_millis(1200));
        self.give(&mut model.servers, key.clone(), home);
    }

    pub(super) fn act(&mut self, model: &mut Model) {
        if self.counter == 0 {
            self.put_policy(&mut model.servers);
            self.offer_selector_keys(&mut model.servers, Home::Policy);
        }
        let key: LabelKey = KEYS[model.rng.usize(..KEYS.len())].parse().unwrap();
        let home = [Home::Template, Home::Group, Home::Policy][model.rng.usize(..3)];
        let node = model.rng.choice(model.servers.nodes.values()).unwrap().clone();
        let choice = model.rng.u8(..38);
        let servers = &mut model.servers;
        println!("{} act {choice}: {key} {home:?} {} {:?}", model.now, node.name, self.wanted.get(&key));
        match choice {
            0 | 1 if self.wanted.contains_key(&key) => {
                let mut node = node;
                node.labels.remove(&key);
                node.taints.retain(|taint| format!("taint-{}", taint.key) != key.as_str());
                servers.put_node(node);
            }
            2 => servers.register(node.name.as_str()),
            3 => servers.add_machine("live"),
            4 => servers
                .machines()
                .iter()
                .skip(2)
                .take(1)
                .for_each(|machine| servers.delete(Kind::Machine, &machine.meta)),
            5 => model.restart(),
            6 => model.toggle_workload_outage(),
            7 => servers.core_reaches_nodes ^= true,
            8 => model.stall_a_watch(),
            9 => {
                let meta = servers.inventory.policy(&namespace(), &"p".into()).unwrap().meta.clone();
                servers.inventory.put_unreadable(&Kind::NodeLabelPolicy, &meta.namespace, &meta.name);
                servers.announce(Kind::NodeLabelPolicy, Watched::Put(seen(&meta, None)));
                model.run_for(Duration::from_secs(3));
                self.put_policy(&mut model.servers);
            }
            10 => servers.delete_report(),
            11 => self.offer_selector_keys(servers, home),
            12 | 13 => model.expire_a_watch(),
            14 => self.edit_behind_a_late_watch(model, &key),
            15 | 16 => self.offer_cores_taint(model),
            17 => self.ask_for_denied_keys(servers, !self.asks_for_denied_keys),
            18 | 19 => self.lose_policy(model, choice == 19),
            _ => {
                let home = if key.as_str() == "taint-e" { Home::Policy } else { home };
                self.edit(model, key, home);
                if choice >= 34 {
                    crash_soon(model, choice >= 36);
                }
            }
        }
    }

    pub(super) fn assert_delivered(&self, model: &Model) {
        let wanted = self
            .wanted
            .iter()
            .map(|(key, (_, value))| (key.clone(), value.to_string().parse::<LabelValue>().unwrap()));
        let wanted: Labels = wanted.collect();
        for node in model.servers.nodes.values() {
            let (theirs, ours): (Labels, Labels) =
                keys_of(node).into_iter().partition(|(key, _)| key.as_str().ends_with("theirs"));
            assert_eq!((&ours, theirs.len(), node.is_gated()), (&wanted, 3, false), "{}", node.name);
        }
        let mut labels = wanted;
        labels.remove("taint-e");
        for machine in model.servers.machines() {
            let mut ours = machine.meta.labels;
            ours.retain(|key, _| KEYS.contains(&key.as_str()));
            assert_eq!(ours, labels, "Machine {}", machine.meta.name);
        }
    }
}
