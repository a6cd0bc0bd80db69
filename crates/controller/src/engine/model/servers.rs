//! What the API servers store, and the watch events that come of changing it.

use std::collections::BTreeMap;

use capi_label_sync_access::tested::{self, Disown};
use capi_label_sync_access::{Failure, NodeEvent, Watched, patch};
use capi_label_sync_api::budget::BudgetStatus;
use capi_label_sync_api::report::{CrdState, NodeLabelReport, PolicyCrd};
use capi_label_sync_api::view::{Budget, Group, Machine, Meta, Node, Report};
use capi_label_sync_api::{Name, ResourceVersion, names};
use capi_label_sync_plan::{Installation, Inventory, Kind, MachineChange, NodeChange, Object, Precondition};
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::json;

use super::judge::{CORES_TAINT, CORES_VALUE, DENIED_ON_MACHINES, DENIED_ON_NODES, Judge, UNSELECTED};
use super::patches;
use crate::engine::Manner;
use crate::engine::fixtures::{at, group, meta, namespace, parse, seen};

pub(super) const KINDS: [Kind; 6] = [
    Kind::Cluster,
    Kind::MachineDeployment,
    Kind::MachineSet,
    Kind::MachinePool,
    Kind::NodeLabelPolicy,
    Kind::Machine,
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Watch {
    Objects(Kind),
    Budgets,
    Reports,
    PolicyCrd,
    Nodes,
}

impl Watch {
    pub(super) fn of_management() -> impl Iterator<Item = Self> {
        KINDS.into_iter().map(Self::Objects).chain([Self::Budgets, Self::Reports, Self::PolicyCrd])
    }

    pub(super) fn listing(&self) -> Option<Event> {
        Some(match self {
            Self::PolicyCrd => return None,
            Self::Objects(kind) => Event::Object(kind.clone(), Watched::Listing),
            Self::Budgets => Event::Budget(Watched::Listing),
            Self::Reports => Event::Report(Watched::Listing),
            Self::Nodes => Event::Node(NodeEvent::Listing),
        })
    }
}

pub(super) enum Event {
    Object(Kind, Watched<Object>),
    Budget(Watched<Budget>),
    Report(Watched<Report>),
    PolicyCrd(PolicyCrd),
    Node(NodeEvent),
}

impl Event {
    pub(super) fn watch(&self) -> Watch {
        match self {
            Self::Object(kind, _) => Watch::Objects(kind.clone()),
            Self::Budget(_) => Watch::Budgets,
            Self::Report(_) => Watch::Reports,
            Self::PolicyCrd(_) => Watch::PolicyCrd,
            Self::Node(_) => Watch::Nodes,
        }
    }
}

pub(super) struct Servers {
    pub inventory: Inventory,
    pub nodes: BTreeMap<Name, Node>,
    pub reports: BTreeMap<Name, Report>,
    pub budget: Option<Budget>,
    pub events: Vec<Event>,
    /// Each version of a Machine that core's cache has yet to be sent.
    pub machine_versions: Vec<Machine>,
    pub judge: Judge,
    pub core_reaches_nodes: bool,
    pub are_webhooks_down: bool,
    version: u64,
}

impl Servers {
    /// The Cluster `live` has a deployment and a pool without Machines. `dead` has a server that never answers.
    pub(super) fn new(replicas: usize) -> Self {
        let mut servers = Self {
            inventory: Inventory::new(Installation {
                global_policy_namespace: None,
                management_cluster: "here".into(),
            }),
            nodes: BTreeMap::new(),
            reports: BTreeMap::new(),
            budget: None,
            events: Vec::new(),
            machine_versions: Vec::new(),
            judge: Judge::default(),
            core_reaches_nodes: true,
            are_webhooks_down: false,
            version: 0,
        };
        servers.set_policy_crd(CrdState::Installed);
        for cluster in ["live", "dead"] {
            let deployment = format!("{cluster}-md");
            let set = format!("{cluster}-ms");
            servers.put(Object::Cluster(parse(json!({"metadata": meta(cluster, None)}))));
            let selecting = |kind, metadata| {
                let mut group = group(kind, cluster, &metadata);
                let absent = json!({"key": UNSELECTED, "operator": "DoesNotExist"});
                group.selector = parse(json!({"matchLabels": {"pool": "gpu"}, "matchExpressions": [absent]}));
                let id = format!("{CORES_TAINT}:NoSchedule").parse().unwrap();
                group.template_extras.taints.insert(id, CORES_VALUE.parse().unwrap());
                group
            };
            servers.put(Object::MachineDeployment(selecting("MachineDeployment", meta(&deployment, None))));
            let owner = Some(("MachineDeployment", deployment.as_str()));
            servers.put(Object::MachineSet(selecting("MachineSet", meta(&set, owner))));
        }
        let mut pool = group("MachinePool", "live", &meta("pool", None));
        pool.provider_ids = ["pool-a".into(), "pool-b".into()].into();
        servers.put(Object::MachinePool(pool));
        servers.register("pool-a");
        servers.register("pool-b");
        servers.add_machine("dead");
        for _ in 0..replicas {
            servers.add_machine("live");
        }
        servers
    }

    fn next_version(&mut self) -> ResourceVersion {
        self.version += 1;
        self.version.to_string().as_str().into()
    }

    /// Each that is installed is newer than the last.
    pub(super) fn set_policy_crd(&mut self, state: CrdState) {
        self.version += 1;
        let created = (state == CrdState::Installed).then(|| at(1000 * i64::try_from(self.version).unwrap()));
        self.inventory.set_policy_crd(PolicyCrd::new(state, created));
        self.list(&Watch::PolicyCrd);
    }

    pub(super) fn group(&self, kind: &Kind, name: &str) -> Group {
        self.inventory.group(kind, &namespace(), &name.into()).unwrap().clone()
    }

    pub(super) fn machines(&self) -> Vec<Machine> {
        self.inventory.machines(&namespace(), &"live".into()).cloned().collect()
    }

    pub(super) fn put(&mut self, mut object: Object) -> ResourceVersion {
        let meta = match &mut object {
            Object::Cluster(cluster) => &mut cluster.meta,
            Object::MachineDeployment(group)
            | Object::MachineSet(group)
            | Object::MachinePool(group)
            | Object::ControlPlane(group) => &mut group.meta,
            Object::MachineHealthCheck(check) => &mut check.meta,
            Object::NodeLabelPolicy(policy) => &mut policy.meta,
            Object::Machine(machine) => &mut machine.meta,
        };
        let version = self.next_version();
        meta.resource_version = version.clone();
        if let Object::Machine(machine) = &object {
            self.machine_versions.push(machine.clone());
        }
        self.announce(object.kind(), Watched::Put(seen(object.meta(), Some(object.clone()))));
        self.inventory.put(object);
        version
    }

    pub(super) fn announce(&mut self, kind: Kind, event: Watched<Object>) {
        self.events.push(Event::Object(kind, event));
    }

    /// The answer to a list, from after its `Listing` on.
    pub(super) fn list(&mut self, watch: &Watch) {
        match watch {
            Watch::Objects(kind) => self.list_objects(kind),
            Watch::Budgets => {
                let budget = self.budget.clone().map(|it| Watched::Put(seen(&it.meta.clone(), Some(it))));
                self.events.extend(budget.into_iter().chain([Watched::Listed]).map(Event::Budget));
            }
            Watch::Reports => {
                for report in self.reports.clone().into_values() {
                    self.announce_report(Watched::Put(seen(&report.meta.clone(), Some(report))));
                }
                self.announce_report(Watched::Listed);
            }
            Watch::PolicyCrd => self.events.push(Event::PolicyCrd(self.inventory.policy_crd())),
            Watch::Nodes => {
                self.events.push(Event::Node(NodeEvent::Listed(self.nodes.values().cloned().collect())));
            }
        }
    }

    fn list_objects(&mut self, kind: &Kind) {
        for (namespace, name) in self.inventory.names(kind) {
            let inventory = &self.inventory;
            let group = || inventory.group(kind, &namespace, &name).cloned();
            let view = match kind {
                Kind::Cluster => inventory.cluster(&namespace, &name).cloned().map(Object::Cluster),
                Kind::MachineDeployment => group().map(Object::MachineDeployment),
                Kind::MachineSet => group().map(Object::MachineSet),
                Kind::MachinePool => group().map(Object::MachinePool),
                Kind::NodeLabelPolicy => {
                    inventory.policy(&namespace, &name).cloned().map(Object::NodeLabelPolicy)
                }
                _ => inventory.machine(&namespace, &name).cloned().map(Object::Machine),
            };
            let meta = view
                .as_ref()
                .map_or_else(|| parse(meta(name.as_str(), None)), |object| object.meta().clone());
            self.announce(kind.clone(), Watched::Put(seen(&meta, view)));
        }
        self.announce(kind.clone(), Watched::Listed);
    }

    /// The deployment's.
    pub(super) fn delete_report(&mut self) {
        if let Some(report) = self.reports.remove("md-live-md") {
            self.announce_report(Watched::Deleted(seen(&report.meta, None)));
        }
    }

    pub(super) fn announce_report(&mut self, event: Watched<Report>) {
        self.events.push(Event::Report(event));
    }

    pub(super) fn put_budget(&mut self, mut budget: Budget) -> Budget {
        budget.meta.resource_version = self.next_version();
        self.events.push(Event::Budget(Watched::Put(seen(&budget.meta, Some(budget.clone())))));
        self.budget.insert(budget).clone()
    }

    pub(super) fn write_budget_status(
        &mut self,
        sent: &Meta,
        status: BudgetStatus,
    ) -> Result<Budget, Failure> {
        let mut budget = self.budget.clone().ok_or(Failure::NotFound)?;
        if budget.meta.resource_version != sent.resource_version {
            return Err(Failure::Conflict);
        }
        budget.status = Some(status);
        Ok(self.put_budget(budget))
    }

    pub(super) fn put_node(&mut self, mut node: Node) -> Node {
        node.resource_version = self.next_version();
        self.events.push(Event::Node(NodeEvent::Put(node.clone())));
        self.nodes.insert(node.name.clone(), node.clone());
        node
    }

    /// A new Node, gated, in place of any of that name. Its name is its providerID, and its Machine's name.
    pub(super) fn register(&mut self, name: &str) {
        self.unregister(&name.into());
        let taints =
            json!([{"key": names::GATE, "effect": "NoSchedule"}, {"key": "theirs", "effect": "NoSchedule"}]);
        let labels = json!({"theirs": "x", "node.cluster.x-k8s.io/theirs": "x"});
        let metadata = json!({"name": name, "uid": self.next_version(), "labels": labels});
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let spec = json!({"providerID": name, "taints": taints});
        self.put_node(parse(json!({"metadata": metadata, "spec": spec, "status": status})));
    }

    fn unregister(&mut self, name: &Name) {
        if self.nodes.remove(name).is_some() {
            self.events.push(Event::Node(NodeEvent::Deleted(name.clone())));
        }
    }

    pub(super) fn add_machine(&mut self, cluster: &str) {
        let name = format!("m{}", self.next_version());
        let set = format!("{cluster}-ms");
        let Group { template_labels, template_extras, .. } = self.group(&Kind::MachineSet, &set);
        let template = template_labels.valid;
        let spec = json!({"clusterName": cluster, "providerID": name});
        let mut machine: Machine =
            parse(json!({"metadata": meta(&name, Some(("MachineSet", &set))), "spec": spec}));
        machine.core_labels = template.keys().cloned().collect();
        machine.meta.labels = template;
        machine.core_extras = template_extras;
        self.put(Object::Machine(machine));
        if cluster == "live" {
            self.register(&name);
        }
    }

    pub(super) fn delete(&mut self, kind: Kind, meta: &Meta) {
        self.inventory.remove(&kind, &meta.namespace, &meta.name);
        self.unregister(&meta.name);
        self.announce(kind, Watched::Deleted(seen(meta, None)));
    }

    pub(super) fn machine(&self, name: &Name) -> Result<Machine, Failure> {
        self.inventory.machine(&namespace(), name).cloned().ok_or(Failure::NotFound)
    }

    pub(super) fn write_machine(
        &mut self,
        planned: &Machine,
        change: &MachineChange,
        manner: &Manner,
    ) -> Result<Machine, Failure> {
        if self.are_webhooks_down {
            return Err(Failure::Server(500));
        }
        let meta = &planned.meta;
        let old = self.machine(&meta.name)?;
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk(names::CORE_API_GROUP, "v1beta2", "Machine"));
        let new = match manner {
            Manner::Versioned => patches::machine(&old, &patch::machine(&resource, meta, change).1)?,
            Manner::Checked { .. } if !old.same_but_for_status(planned) => return Err(Failure::Conflict),
            Manner::Checked { disown } => {
                let written = patches::machine_tested(&old, |live| {
                    tested::machine(live, change, Disown::Labels(disown))
                })?;
                match patch::machine_claim(&resource, meta, change) {
                    Some(claim) => patches::machine(&written, &claim)?,
                    None => written,
                }
            }
        };
        if old.meta.labels.get(DENIED_ON_MACHINES) != new.meta.labels.get(DENIED_ON_MACHINES) {
            return Err(Failure::Forbidden);
        }
        Judge::machine_written(&old, &new);
        if new != old {
            self.put(Object::Machine(new));
        }
        self.machine(&meta.name)
    }

    pub(super) fn write_node(
        &mut self,
        sent: &Node,
        change: &NodeChange,
        precondition: Option<&Precondition>,
    ) -> Result<Node, Failure> {
        let old = self.nodes.get(&sent.name).ok_or(Failure::NotFound)?.clone();
        let new = match precondition {
            Some(precondition) => patches::node_tested(&old, &tested::node(sent, change, precondition))?,
            None => patches::node(&old, &patch::node(sent, change, false))?,
        };
        if new.labels.contains_key(DENIED_ON_NODES) {
            return Err(Failure::Rejected(422));
        }
        self.judge.node_written(&old, &new, "the controller");
        Ok(self.put_node(new))
    }

    pub(super) fn write_report(&mut self, report: &NodeLabelReport) -> Result<Report, Failure> {
        let mut new: Report = parse(serde_json::to_value(report).unwrap());
        let old = self
            .reports
            .get(&new.meta.name)
            .map(|old| (old.meta.uid.clone(), old.meta.resource_version.to_string()));
        let version = self.next_version();
        new.meta.uid = match (old, &report.metadata.resource_version) {
            (None, None) => version.as_str().into(),
            (None, Some(_)) => return Err(Failure::NotFound),
            (Some((uid, stored)), Some(sent)) if stored == *sent => uid,
            (Some(_), _) => return Err(Failure::Conflict),
        };
        new.meta.resource_version = version;
        self.announce_report(Watched::Put(seen(&new.meta, Some(new.clone()))));
        self.reports.insert(new.meta.name.clone(), new.clone());
        Ok(new)
    }

    /// In a Cluster that can be reached.
    pub(super) fn has_leads(&self) -> bool {
        let mut reports = self.reports.values().filter(|report| report.spec.cluster_name.as_str() == "live");
        reports.any(|report| report.meta.annotation(&names::LEADS).is_some())
    }

    /// What `status --wait` waits for.
    pub(super) fn reports_are_fresh_and_synced(&self) -> bool {
        self.inventory.groups(&namespace(), &"live".into()).iter().all(|id| {
            let plan = self.inventory.group_plan(&namespace(), id).unwrap();
            let status = self
                .reports
                .get(&crate::engine::ids::report_name(id))
                .and_then(|report| report.status.as_ref());
            status.is_some_and(|status| status.is_synced() && status.inputs == self.inventory.digests(&plan))
        })
    }
}
