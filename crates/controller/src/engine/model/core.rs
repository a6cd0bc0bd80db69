//! Core, as far as labels and taints go: each hop in its own time, and to the Nodes from a cache that lags.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{Labels, Name, Taint};
use capi_label_sync_plan::{Edit, Kind, NodeChange, Object};
use fastrand::Rng;
use jiff::Timestamp;

use super::patches::apply_labels;
use super::servers::Servers;

#[derive(Default)]
pub(super) struct Core {
    lagging: VecDeque<(Timestamp, Machine)>,
    cache: BTreeMap<Name, Labels>,
}

impl Core {
    pub(super) fn work(&mut self, servers: &mut Servers, rng: &mut Rng, now: Timestamp) {
        // With the time between calls, this stays under the head start, as promise 3 requires.
        let arrivals = servers.machine_versions.drain(..);
        self.lagging.extend(arrivals.map(|machine| (now + Duration::from_millis(rng.u64(..1500)), machine)));
        while let Some((_, machine)) = self.lagging.pop_front_if(|(at, _)| *at <= now) {
            self.cache.insert(machine.meta.name, machine.meta.labels);
        }
        let mut set = servers.group(&Kind::MachineSet, "live-ms");
        let template = servers.group(&Kind::MachineDeployment, "live-md").template_labels;
        if let Some(bound) = &mut servers.judge.bound {
            bound.template.clone_from(&template.valid);
        }
        if set.template_labels != template && rng.u8(..3) == 0 {
            set.template_labels = template;
            servers.put(Object::MachineSet(set.clone()));
        }
        let names: Vec<_> = self.cache.keys().filter(|_| rng.u8(..3) == 0).take(20).cloned().collect();
        for old in names.iter().filter_map(|name| servers.machine(name).ok()).collect::<Vec<_>>() {
            let new = applied(&old, &set.template_labels.valid);
            if new != old && old.cluster.as_str() == "live" {
                servers.put(Object::Machine(new));
            }
            if servers.core_reaches_nodes {
                self.copy_to_node(&old.meta.name, servers);
            }
        }
    }

    fn copy_to_node(&self, name: &Name, servers: &mut Servers) {
        let Some(old) = servers.nodes.get(name).cloned() else { return };
        let Ok(machine) = servers.machine(name) else { return };
        let mut copied = self.cache[name].clone();
        copied.retain(|key, _| key.in_default_domain());
        if let Some(bound) = &mut servers.judge.bound {
            bound.core_copies(&old, &copied, &machine.meta.labels);
        }
        let mut new = old.clone();
        new.labels.retain(|key, _| !old.core_list.contains(key));
        new.core_list = copied.keys().cloned().collect();
        new.labels.extend(copied);
        for (id, value) in machine.core_extras.taints {
            let taint = Taint { key: id.key, value, effect: id.effect };
            new = NodeChange { edits: vec![Edit::Taint(taint, None)] }.applied_to(&new);
        }
        // The list is saved only along with a label, or with a key that it should no longer have.
        if new.labels != old.labels || new.taints != old.taints || !old.core_list.is_subset(&new.core_list) {
            servers.judge.node_written(&old, &new, "core");
            servers.put_node(new);
        }
    }
}

fn applied(machine: &Machine, template: &Labels) -> Machine {
    let mut new = machine.clone();
    apply_labels(&mut new.meta.labels, template, &mut new.core_labels, &mut new.claimed_labels);
    new
}
