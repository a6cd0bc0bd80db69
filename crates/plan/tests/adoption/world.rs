//! One group with two Nodes, and what `import` makes of it.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{GroupId, GroupKind, names};
use capi_label_sync_plan::adoption::{
    Adoption, Importer, LeftOut, Options, Outcome, Proposal, Survey, TracedNodes, Unread,
};
use capi_label_sync_plan::{Inventory, Object};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const SET_NAME: &str = "cluster.x-k8s.io/set-name";
pub const TIER: &str = "node.cluster.x-k8s.io/tier";
pub const KUBECTL: &str = "kubectl-label";

pub fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

pub fn set(namespace: &str, name: &str, cluster: &str, labels: &Value) -> Value {
    json!({
        "metadata": {"namespace": namespace, "name": name, "uid": name, "labels": labels},
        "spec": {"clusterName": cluster},
    })
}

pub fn policy(name: &str, spec: &Value) -> Object {
    Object::NodeLabelPolicy(parse(&json!({"metadata": {"namespace": "prod", "name": name}, "spec": spec})))
}

/// The MachineSet prod/gpu of Cluster east, with two Machines and their Nodes.
pub struct World {
    pub cluster: Value,
    pub set: Value,
    pub machines: [Value; 2],
    pub nodes: [Value; 2],
    pub others: Vec<Object>,
    pub options: Options,
}

/// What became of one key.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Adopted,
    /// With a word of caution about its writer.
    Doubted,
    Others,
    Left(LeftOut),
}

impl World {
    pub fn new() -> Self {
        let owner = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineSet", "name": "gpu", "uid": "gpu", "controller": true,
        });
        let machine = |id: &str| {
            json!({
                "metadata": {"namespace": "prod", "name": format!("m{id}"), "ownerReferences": [owner]},
                "spec": {"clusterName": "east", "providerID": id},
            })
        };
        let node = |id: &str| json!({"metadata": {"name": format!("n{id}"), "managedFields": []}, "spec": {"providerID": id, "taints": []}});
        Self {
            cluster: json!({"metadata": {"namespace": "prod", "name": "east"}}),
            set: set("prod", "gpu", "east", &json!({CLUSTER_NAME: "east", SET_NAME: "gpu"})),
            machines: ["0", "1"].map(machine),
            nodes: ["0", "1"].map(node),
            others: Vec::new(),
            options: Options {
                also: Vec::new(),
                global_policy_namespace: "system".into(),
                all_namespaces: false,
                now: Timestamp::UNIX_EPOCH,
            },
        }
    }

    /// With no manager, as after `managedFields` were wiped.
    fn hold(&mut self, node: usize, manager: Option<&str>, fields: &Value) {
        let entries = self.nodes[node]["metadata"]["managedFields"].as_array_mut().unwrap();
        entries.extend(manager.map(|manager| json!({"manager": manager, "fieldsV1": fields})));
    }

    pub fn put(&mut self, node: usize, manager: Option<&str>, map: &str, (key, value): (&str, &str)) {
        self.nodes[node]["metadata"][map][key] = value.into();
        self.hold(
            node,
            manager,
            &json!({"f:metadata": {format!("f:{map}"): {".": {}, format!("f:{key}"): {}}}}),
        );
    }

    pub fn labelled(mut self, manager: Option<&str>, key: &str, value: &str) -> Self {
        (0..2).for_each(|node| self.put(node, manager, "labels", (key, value)));
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        (0..2).for_each(|node| self.put(node, Some("kubectl-annotate"), "annotations", (key, value)));
        self
    }

    pub fn tainted(mut self, manager: Option<&str>, key: &str, effect: &str) -> Self {
        for node in 0..2 {
            self.nodes[node]["spec"]["taints"]
                .as_array_mut()
                .unwrap()
                .push(json!({"key": key, "effect": effect}));
            self.hold(node, manager, &json!({"f:spec": {"f:taints": {}}}));
        }
        self
    }

    /// With a label `k=v` that a person put on both Nodes.
    pub fn by_hand() -> Self {
        Self::new().labelled(Some(KUBECTL), "k", "v")
    }

    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub fn record(&mut self, record: &Value) {
        for machine in &mut self.machines {
            machine["metadata"]["annotations"][names::RECORD.as_str()] = record.to_string().into();
        }
    }

    pub fn rival(&mut self, namespace: &str, cluster: &Value, labels: &Value) {
        let name = cluster["name"].as_str().unwrap();
        if (namespace, name) != ("prod", "east") {
            let metadata = json!({"namespace": namespace, "name": name, "labels": cluster["labels"]});
            self.others.push(Object::Cluster(parse(&json!({"metadata": metadata}))));
        }
        self.others.push(Object::MachineSet(parse(&set(namespace, "cpu", name, labels))));
    }

    pub fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        inventory.put(Object::Cluster(parse(&self.cluster)));
        inventory.put(Object::MachineSet(parse(&self.set)));
        self.machines.iter().for_each(|machine| inventory.put(Object::Machine(parse(machine))));
        self.others.iter().for_each(|object| inventory.put(object.clone()));
        inventory
    }

    /// `tamper` comes between the proposal and its confirmation.
    pub fn import_from(&self, inventory: &Inventory, tamper: impl FnOnce(&mut Adoption)) -> Adoption {
        let mut nodes = TracedNodes::default();
        for node in &self.nodes {
            let view = serde_json::from_value(node.clone()).or_else(|_| Node::unreadable(node));
            nodes.put(view.unwrap(), parse(node));
        }
        let id = GroupId::new(GroupKind::MachineSet, &self.set["metadata"]["name"].as_str().unwrap().into());
        let group = inventory.group_plan(&"prod".into(), &id).unwrap();
        let mut importer = Importer::new(inventory, &[], &self.options);
        let mut adoptions = [importer.group(&group, None, Ok(&nodes)).unwrap()];
        tamper(&mut adoptions[0]);
        importer.confirm(&mut adoptions);
        adoptions[0].clone()
    }

    pub fn import(&self) -> Result<Survey, Vec<Unread>> {
        self.import_from(&self.inventory(), |_| ()).survey
    }

    pub fn proposal(&self) -> Proposal {
        match self.import().unwrap().outcome {
            Outcome::Policy(proposal) => *proposal,
            other => panic!("{other:?}"),
        }
    }

    pub fn fate(&self, key: &str) -> Fate {
        let survey = self.import().unwrap();
        let is_it =
            |text: String| text.split([' ', ':']).nth(1).is_some_and(|it| it.trim_matches('"') == key);
        if let Some(finding) = survey.left_out.iter().find(|finding| is_it(finding.key.to_string())) {
            return Fate::Left(finding.why.clone());
        }
        if let Outcome::Policy(policy) = &survey.outcome {
            let spec = &policy.spec;
            let mut keys =
                spec.labels.keys().chain(spec.annotations.keys()).chain(spec.taints.iter().map(|it| &it.key));
            if keys.any(|own| own.as_str() == key) {
                return if policy.unfamiliar.is_empty() { Fate::Adopted } else { Fate::Doubted };
            }
        }
        assert!(!survey.others.is_empty(), "{key} is nowhere in {survey:?}");
        Fate::Others
    }
}
