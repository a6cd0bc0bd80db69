//! One Cluster with one MachineDeployment, MachineSet, Machine and Node.

use capi_label_sync_api::report::{PolicyCrd, ReportStatus};
use capi_label_sync_api::view::{Cluster, Group, Machine, Node, Policy};
use capi_label_sync_api::{LabelKey, LabelValue, Labels};
use capi_label_sync_plan::budget::{Brakes, Budget, Held};
use capi_label_sync_plan::leads::Vanguard;
use capi_label_sync_plan::trail::{GroupMemory, Sighting, Witness};
use capi_label_sync_plan::{
    Contests, Context, Deletions, Denials, GroupPlan, HeadStart, Installation, Inventory, Kind, LabelClock,
    LinkFault, Listings, Member, Membership, NodeLookup, Nodes, Object, Plan, Summary, plan,
};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const TIER: &str = "node.cluster.x-k8s.io/tier";
pub const TEAM: &str = "example.com/team";

pub fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn key(text: &str) -> LabelKey {
    text.parse().unwrap()
}

pub fn set(labels: &mut Labels, name: &str, value: Option<&str>) {
    match value {
        Some(value) => labels.insert(key(name), value.parse().unwrap()),
        None => labels.remove(name),
    };
}

fn meta(name: &str, owner: Option<(&str, &str)>) -> Value {
    let owner = owner.map(|(kind, name)| {
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": name, "uid": name, "controller": true})
    });
    json!({"namespace": "prod", "name": name, "uid": name, "ownerReferences": Vec::from_iter(owner)})
}

fn group(kind: &str, metadata: &Value) -> Group {
    let template = json!({"metadata": {"labels": {"pool": "gpu"}}, "spec": {"version": "v1.34.0"}});
    let spec =
        json!({"clusterName": "c", "selector": {"matchLabels": {"pool": "gpu"}}, "template": template});
    parse(json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}))
}

#[derive(Clone, Debug)]
pub struct World {
    pub installation: Installation,
    pub cluster: Cluster,
    pub deployment: Option<Group>,
    pub set: Group,
    pub machine: Machine,
    pub node: Node,
    pub policies: Vec<Policy>,
    pub others: Vec<Object>,
    pub unreadable_policy: Option<&'static str>,
    pub fault: Option<LinkFault>,
    pub now: Timestamp,
    pub head_start: HeadStart,
    pub may_remove: bool,
    pub rebooted: Option<Timestamp>,
    pub policy_crd: PolicyCrd,
    pub deletions: Option<Deletions>,
    pub machine_denials: Denials,
    pub node_denials: Denials,
    pub node_in_doubt: bool,
    pub budgets: Vec<Budget>,
    pub permits: Vec<Held>,
    pub node_first_seen: Option<Timestamp>,
    pub vanguard: Option<Vanguard>,
    listings: Listings,
    clock: LabelClock,
    contests: Contests,
}

impl World {
    pub fn new() -> Self {
        let spec = json!({"clusterName": "c", "providerID": "p"});
        let mut world = Self {
            installation: Installation {
                global_policy_namespace: Some("system".into()),
                management_cluster: "here".into(),
            },
            cluster: parse(json!({"metadata": meta("c", None)})),
            deployment: Some(group("MachineDeployment", &meta("gpu", None))),
            set: group("MachineSet", &meta("gpu-1", Some(("MachineDeployment", "gpu")))),
            machine: parse(json!({"metadata": meta("m", Some(("MachineSet", "gpu-1"))), "spec": spec})),
            node: parse(json!({"metadata": {"name": "n"}, "spec": {"providerID": "p"}})),
            policies: Vec::new(),
            others: Vec::new(),
            unreadable_policy: None,
            fault: None,
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            head_start: HeadStart::default(),
            may_remove: true,
            rebooted: None,
            policy_crd: PolicyCrd::default(),
            deletions: None,
            machine_denials: Denials::new(),
            node_denials: Denials::new(),
            node_in_doubt: false,
            budgets: Vec::new(),
            permits: Vec::new(),
            node_first_seen: None,
            vanguard: None,
            listings: Listings::default(),
            clock: LabelClock::new(Timestamp::UNIX_EPOCH),
            contests: Contests::new(),
        };
        world.core_delivers();
        world
    }

    pub fn group(&mut self) -> &mut Group {
        self.deployment.as_mut().unwrap()
    }

    pub fn label(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        set(&mut self.group().meta.labels, name, value);
        self
    }

    pub fn template(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        set(&mut self.group().template_labels.valid, name, value);
        self
    }

    /// `name` may start with a namespace.
    pub fn policy(&mut self, name: &str, spec: &Value) -> &mut Self {
        let (namespace, name) = name.split_once('/').unwrap_or(("prod", name));
        self.policies
            .retain(|old| (old.meta.namespace.as_str(), old.meta.name.as_str()) != (namespace, name));
        self.policies.push(parse(json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})));
        self
    }

    pub fn edit_machine(&mut self, edit: impl FnOnce(&mut Machine)) -> &mut Self {
        let old = self.machine.meta.labels.clone();
        edit(&mut self.machine);
        self.clock.observe(&old, &self.machine.meta.labels, self.now, self.head_start);
        self.contests.machine_relabelled(&old, &self.machine.meta.labels);
        self
    }

    /// The controller restarts, and forgets all that it has seen.
    pub fn restart(&mut self) -> &mut Self {
        self.clock = LabelClock::new(self.now);
        self.contests = Contests::new();
        self.node_first_seen = Some(self.now);
        self.listings = Listings::default();
        self
    }

    /// The controller sees the policies' initial taints.
    pub fn note_listings(&mut self) -> &mut Self {
        self.listings.update(&self.group_plan().unwrap(), self.now);
        self
    }

    /// Core's forced apply of the template's labels, down to the Machine.
    pub fn core_delivers(&mut self) -> &mut Self {
        self.set.template_labels = self.group().template_labels.clone();
        let template = self.set.template_labels.valid.clone();
        self.edit_machine(|machine| {
            let labels = &mut machine.meta.labels;
            labels
                .retain(|key, _| !machine.core_labels.contains(key) || machine.claimed_labels.contains(key));
            machine
                .claimed_labels
                .retain(|key| template.get(key).is_none_or(|value| labels.get(key) == Some(value)));
            machine.core_labels = template.keys().cloned().collect();
            labels.extend(template);
        })
    }

    fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::new(self.installation.clone());
        inventory.set_policy_crd(self.policy_crd);
        let own = [
            Object::Cluster(self.cluster.clone()),
            Object::MachineSet(self.set.clone()),
            Object::Machine(self.machine.clone()),
        ];
        let deployment = self.deployment.clone().map(Object::MachineDeployment);
        let policies = self.policies.iter().cloned().map(Object::NodeLabelPolicy);
        own.into_iter()
            .chain(deployment)
            .chain(policies)
            .chain(self.others.clone())
            .for_each(|object| inventory.put(object));
        if let Some(name) = self.unreadable_policy {
            inventory.put_unreadable(&Kind::NodeLabelPolicy, &"prod".into(), &name.into());
        }
        inventory
    }

    pub fn group_plan(&self) -> Option<GroupPlan> {
        let inventory = self.inventory();
        match inventory.membership(&self.machine) {
            Membership::Group(id) => inventory.group_plan(&"prod".into(), &id),
            Membership::Ungrouped => inventory.ungrouped_plan(&"prod".into(), &"c".into()),
            Membership::Unknown => None,
        }
    }

    pub fn plan(&self) -> Plan {
        let Some(group) = self.group_plan() else { return Plan::default() };
        let nodes = Nodes::from_iter([self.node.clone()]);
        let member = Member::Machine(&self.machine);
        let mut context = Context::at(self.now);
        context.head_start = self.head_start;
        context.may_remove = self.may_remove;
        context.rebooted = self.rebooted;
        context.machine_clock = Some(&self.clock);
        context.contests = &self.contests;
        context.deletions = self.deletions.as_ref();
        context.machine_denials = &self.machine_denials;
        context.node_denials = &self.node_denials;
        context.node_in_doubt = self.node_in_doubt;
        context.node_first_seen = self.node_first_seen;
        context.listings = Some(&self.listings);
        context.vanguard = self.vanguard.as_ref();
        context.leads = self.vanguard.as_ref().map_or(context.leads, Vanguard::kept);
        let brakes = Brakes { budgets: &self.budgets, permits: &self.permits, past: None };
        context.brakes = (!self.budgets.is_empty()).then_some(&brakes);
        context.near_miss = self.inventory().near_miss(&group, member, &nodes);
        plan(
            &group,
            member,
            self.inventory().node_of(&group, member, self.fault.as_ref().map_or(Ok(&nodes), Err)),
            &context,
        )
    }

    /// Makes the plan's writes. Says whether there were any.
    pub fn step(&mut self) -> bool {
        let plan = self.plan();
        if let Some(change) = &plan.node {
            self.node = change.applied_to(&self.node);
            self.contests.wrote(&change.edits, self.now);
        }
        if let Some(change) = &plan.machine {
            self.edit_machine(|machine| *machine = change.applied_to(machine));
            self.machine.claimed_labels.retain(|key| !plan.disowned.contains(key));
            self.contests.wrote(&plan.machine_edits, self.now);
        }
        if !plan.reboot_pending {
            self.rebooted = None;
        }
        plan.node.is_some() || plan.machine.is_some()
    }

    /// Makes every write that is due without time passing.
    pub fn at_once(&mut self) -> &mut Self {
        assert!((0..10).any(|_| !self.step()), "the plan never ends: {:#?}", self.plan());
        self
    }

    pub fn wait(&mut self, milliseconds: i64) -> &mut Self {
        self.now += SignedDuration::from_millis(milliseconds);
        self.at_once()
    }

    /// Makes every write, waiting out two head starts.
    pub fn settle(&mut self) -> &mut Self {
        self.at_once().wait(2000).wait(2000)
    }

    pub fn on_node(&self, name: &str) -> Option<&str> {
        self.node.labels.get(name).map(LabelValue::as_str)
    }

    pub fn on_machine(&self, name: &str) -> Option<&str> {
        self.machine.meta.labels.get(name).map(LabelValue::as_str)
    }

    pub fn taints(&self) -> Vec<&str> {
        self.node.taints.iter().map(|taint| taint.key.as_str()).collect()
    }

    /// The reasons of all that is said of the group and the Machine.
    pub fn reasons(&self) -> Vec<&'static str> {
        let Some(group) = self.group_plan() else { panic!("the Machine's group is unknown") };
        let all = group.node_labels().issues.into_iter().chain(self.plan().outcome.issues);
        all.collect::<std::collections::BTreeSet<_>>()
            .iter()
            .map(capi_label_sync_plan::Issue::reason)
            .collect()
    }
}

/// A world whose every plan is shown to a witness.
pub struct Followed {
    pub world: World,
    witness: Witness,
    memory: GroupMemory,
    /// Each as `KEY OLD>NEW SOURCE`, or `drift KEY`.
    pub told: Vec<String>,
}

impl Followed {
    /// The controller starts, and finds this report.
    pub fn start(world: World, stored: Option<&ReportStatus>) -> Self {
        Self { world, witness: Witness::default(), memory: GroupMemory::new(stored), told: Vec::new() }
    }

    /// The controller has been running, and all is in sync.
    pub fn in_sync(mut world: World) -> Self {
        world.core_delivers().settle();
        let mut followed = Self::start(world, None);
        followed.look().told.clear();
        followed
    }

    pub fn report(&self) -> ReportStatus {
        let group = self.world.group_plan().unwrap();
        let mut summary = Summary::new(&group);
        summary.add("m", &self.world.plan().outcome);
        summary.status(None, self.world.now)
    }

    pub fn look(&mut self) -> &mut Self {
        let world = &self.world;
        let group = world.group_plan().unwrap();
        let node = world.fault.as_ref().map_or(NodeLookup::Found(&world.node), NodeLookup::Unknown);
        let record = world.machine.record.as_ref().unwrap();
        for sighting in
            self.witness.observe((&group, &mut self.memory), (node, record), &world.plan(), world.now)
        {
            self.told.push(match sighting {
                Sighting::Change(it) => {
                    let [old, new] = [it.old, it.new].map(Option::unwrap_or_default);
                    format!("{} {old}>{new} {:?}", it.key, it.source.kind())
                }
                Sighting::RepeatedDrift(it) => format!("drift {}", it.key),
            });
        }
        self
    }

    /// Core copies a Machine's value to the Node, or takes the label off.
    pub fn core_copies(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        let node = &mut self.world.node;
        set(&mut node.labels, name, value);
        node.core_list.retain(|listed| listed.as_str() != name);
        node.core_list.extend(value.map(|_| key(name)));
        self
    }

    pub fn settle(&mut self) -> &mut Self {
        for _ in 0..8 {
            self.look().world.step();
            self.world.now += SignedDuration::from_secs(1);
        }
        self.look()
    }
}
