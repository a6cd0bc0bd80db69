//! What `import` takes over, what it leaves, and how its policy selects.

#![cfg(test)]

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{Effect, GroupId, GroupKind, names};
use capi_label_sync_plan::adoption::{
    Adoption, Importer, LeftOut, NoPolicy, Options, Outcome, Owner, Proposal, Survey, TracedNodes, Unread,
};
use capi_label_sync_plan::{Inventory, Issue, Kind, Object, Refusal, Source};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const SET_NAME: &str = "cluster.x-k8s.io/set-name";
const TIER: &str = "node.cluster.x-k8s.io/tier";
const KUBECTL: &str = "kubectl-label";

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn set(namespace: &str, name: &str, cluster: &str, labels: &Value) -> Value {
    json!({
        "metadata": {"namespace": namespace, "name": name, "uid": name, "labels": labels},
        "spec": {"clusterName": cluster},
    })
}

fn policy(name: &str, spec: &Value) -> Object {
    Object::NodeLabelPolicy(parse(&json!({"metadata": {"namespace": "prod", "name": name}, "spec": spec})))
}

/// The MachineSet prod/gpu of Cluster east, with two Machines and their Nodes.
struct World {
    cluster: Value,
    set: Value,
    machines: [Value; 2],
    nodes: [Value; 2],
    others: Vec<Object>,
    options: Options,
}

/// What became of one key.
#[derive(Clone, Debug, PartialEq)]
enum Fate {
    Adopted,
    /// With a word of caution about its writer.
    Doubted,
    Others,
    Left(LeftOut),
}

impl World {
    fn new() -> Self {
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

    fn put(&mut self, node: usize, manager: Option<&str>, map: &str, (key, value): (&str, &str)) {
        self.nodes[node]["metadata"][map][key] = value.into();
        self.hold(
            node,
            manager,
            &json!({"f:metadata": {format!("f:{map}"): {".": {}, format!("f:{key}"): {}}}}),
        );
    }

    fn labelled(mut self, manager: Option<&str>, key: &str, value: &str) -> Self {
        (0..2).for_each(|node| self.put(node, manager, "labels", (key, value)));
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Self {
        (0..2).for_each(|node| self.put(node, Some("kubectl-annotate"), "annotations", (key, value)));
        self
    }

    fn tainted(mut self, manager: Option<&str>, key: &str, effect: &str) -> Self {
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
    fn by_hand() -> Self {
        Self::new().labelled(Some(KUBECTL), "k", "v")
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn record(&mut self, record: &Value) {
        for machine in &mut self.machines {
            machine["metadata"]["annotations"][names::RECORD.as_str()] = record.to_string().into();
        }
    }

    fn rival(&mut self, namespace: &str, cluster: &Value, labels: &Value) {
        let name = cluster["name"].as_str().unwrap();
        if (namespace, name) != ("prod", "east") {
            let metadata = json!({"namespace": namespace, "name": name, "labels": cluster["labels"]});
            self.others.push(Object::Cluster(parse(&json!({"metadata": metadata}))));
        }
        self.others.push(Object::MachineSet(parse(&set(namespace, "cpu", name, labels))));
    }

    fn inventory(&self) -> Inventory {
        let mut inventory = Inventory::default();
        inventory.put(Object::Cluster(parse(&self.cluster)));
        inventory.put(Object::MachineSet(parse(&self.set)));
        self.machines.iter().for_each(|machine| inventory.put(Object::Machine(parse(machine))));
        self.others.iter().for_each(|object| inventory.put(object.clone()));
        inventory
    }

    /// `tamper` comes between the proposal and its confirmation.
    fn import_from(&self, inventory: &Inventory, tamper: impl FnOnce(&mut Adoption)) -> Adoption {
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

    fn import(&self) -> Result<Survey, Vec<Unread>> {
        self.import_from(&self.inventory(), |_| ()).survey
    }

    fn proposal(&self) -> Proposal {
        match self.import().unwrap().outcome {
            Outcome::Policy(proposal) => *proposal,
            other => panic!("{other:?}"),
        }
    }

    fn fate(&self, key: &str) -> Fate {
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

#[test]
fn a_label_is_a_persons_by_its_manager_and_failing_that_by_its_key() {
    use Fate::{Adopted, Doubted, Left, Others};
    for (manager, key, fate) in [
        (Some("kubectl-label"), "k", Adopted),
        (Some("kubectl-edit"), "k", Adopted),
        (Some("kubectl-client-side-apply"), "k", Adopted),
        (Some("kubectl"), TIER, Adopted),
        (Some("Terraform"), "k", Adopted),
        (Some("terraform-provider-kubernetes_v2.30.0"), "k", Adopted),
        (Some("OpenAPI-Generator"), "k", Adopted),
        (Some("kubectl-label"), "nvidia.com/mig.config", Adopted),
        (Some("label-nodes.sh"), "k", Doubted),
        (Some("Go-http-client"), "k", Doubted),
        (Some("kubelet"), "k", Others),
        (Some("k3s"), "k", Others),
        (Some("rke2-supervisor@node-1"), "k", Others),
        (Some("kubeadm"), "node.kubernetes.io/exclude-from-external-load-balancers", Others),
        (Some("kube-controller-manager"), "k", Others),
        (Some("openstack-cloud-controller-manager"), "k", Others),
        (Some("manager"), "k", Others),
        (Some("capi-label-sync"), "k", Others),
        (Some("calico-node"), "k", Others),
        (Some("nfd-master"), "k", Others),
        (Some("gpu-operator"), "k", Others),
        (Some("cluster-autoscaler"), "k", Others),
        (Some("acme-operator"), "k", Others),
        (Some("Go-http-client"), "projectcalico.org/x", Others),
        (None, "feature.node.kubernetes.io/cpu", Others),
        (None, "topology.cinder.csi.openstack.org/zone", Others),
        (None, "kubernetes.io/os", Others),
        (None, "k", Left(LeftOut::Untraced)),
        (Some("before-first-apply"), "k", Left(LeftOut::Untraced)),
        (Some("ancient-changes"), "k", Left(LeftOut::Untraced)),
        (
            Some(KUBECTL),
            "nvidia.com/gpu.deploy.driver",
            Left(LeftOut::AlsoOwned(Owner::Agent("the GPU operator"))),
        ),
        (Some(KUBECTL), "topology.kubernetes.io/zone", Left(LeftOut::Refused(Refusal::OwnedByKubernetes))),
        (Some(KUBECTL), "cluster.x-k8s.io/x", Left(LeftOut::Refused(Refusal::OwnedByClusterApi))),
        (
            Some(KUBECTL),
            "node-role.kubernetes.io/master",
            Left(LeftOut::Refused(Refusal::ControlPlaneRoleOnWorker)),
        ),
    ] {
        assert_eq!(World::new().labelled(manager, key, "v").fate(key), fate, "{manager:?} {key}");
    }
}

#[test]
fn whoever_registered_a_node_is_its_kubelet() {
    let world = World::new().labelled(Some("hyperkube"), "kubernetes.io/hostname", "n");
    assert_eq!(world.labelled(Some("hyperkube"), "k", "v").fate("k"), Fate::Others);
}

#[test]
fn a_key_is_judged_over_all_the_nodes() {
    let person = Some(KUBECTL);
    for (first, second, fate) in [
        (person, Some((None, "v")), Fate::Adopted),
        (person, Some((Some("kubelet"), "v")), Fate::Left(LeftOut::AlsoOwned(Owner::Kubelet))),
        (person, Some((person, "other")), Fate::Left(LeftOut::Uneven)),
        (person, None, Fate::Left(LeftOut::Uneven)),
        (Some("kubelet"), None, Fate::Others),
    ] {
        let mut world = World::new();
        world.put(0, first, "labels", ("k", "v"));
        if let Some((manager, value)) = second {
            world.put(1, manager, "labels", ("k", value));
        }
        assert_eq!(world.fate("k"), fate, "{first:?} {second:?}");
    }
    assert_eq!(World::by_hand().labelled(Some("kubelet"), "k", "v").fate("k"), Fate::Others, "held by both");
}

#[test]
fn the_holder_of_the_taints_is_only_whoever_changed_one_last() {
    use Fate::{Adopted, Left, Others};
    for (manager, key, fate) in [
        (Some("kubectl-taint"), "dedicated", Adopted),
        (Some("kubectl-taint"), "nvidia.com/gpu", Adopted),
        (Some("kube-controller-manager"), "dedicated", Adopted),
        (Some("manager"), "dedicated", Adopted),
        (Some("cluster-autoscaler"), "dedicated", Adopted),
        (Some("kubelet"), "dedicated", Others),
        (Some("kubectl-taint"), "node.kubernetes.io/unschedulable", Others),
        (Some("kubectl-taint"), "ToBeDeletedByClusterAutoscaler", Others),
        (Some("kubectl-taint"), "node.cilium.io/agent-not-ready", Others),
        (Some("kubectl-taint"), "ebs.csi.aws.com/agent-not-ready", Others),
        (Some("kubectl-taint"), names::GATE.as_str(), Others),
        (Some("kubectl-taint"), "example.com/driver-not-ready", Left(LeftOut::StartupTaint)),
        (Some("acme-operator"), "dedicated", Left(LeftOut::MaybeOwned("acme-operator".into()))),
        (None, "dedicated", Left(LeftOut::Untraced)),
    ] {
        assert_eq!(World::new().tainted(manager, key, "NoSchedule").fate(key), fate, "{manager:?} {key}");
    }
}

#[test]
fn the_operators_word_settles_whose_a_key_is_and_nothing_else() {
    let vouched =
        |world: World, key: &str| world.with(|it| it.options.also = vec![key.parse().unwrap()]).fate(key);
    assert_eq!(vouched(World::new().labelled(None, "k", "v"), "k"), Fate::Adopted);
    assert_eq!(vouched(World::new().labelled(Some("kubelet"), "k", "v"), "k"), Fate::Adopted);
    assert_eq!(
        vouched(World::new().labelled(None, "kubernetes.io/os", "v"), "kubernetes.io/os"),
        Fate::Others
    );
    assert_eq!(vouched(World::new().annotated("token", "v"), "token"), Fate::Left(LeftOut::LooksSecret));
    let uneven = World::new().with(|it| it.put(0, None, "labels", ("k", "v")));
    assert_eq!(vouched(uneven, "k"), Fate::Left(LeftOut::Uneven));
}

#[test]
fn what_core_or_the_controller_has_is_left_to_them() {
    let listed = |list: &str, entry| {
        World::by_hand().annotated("a", "v").tainted(Some(KUBECTL), "t", "NoSchedule").annotated(list, entry)
    };
    assert_eq!(listed(names::CORE_LIST.as_str(), "k").fate("k"), Fate::Others);
    assert_eq!(listed(names::CORE_ANNOTATION_LIST.as_str(), "a").fate("a"), Fate::Others);
    assert_eq!(listed(names::CORE_TAINT_LIST.as_str(), "t:NoSchedule").fate("t"), Fate::Others);

    let recorded = json!({"version": 1, "labels": {"k": {"from": "Policy"}}});
    assert_eq!(World::by_hand().with(|it| it.record(&recorded)).fate("k"), Fate::Others);
    let given = |spec: Value| World::by_hand().with(|it| it.others.push(policy("p", &spec))).fate("k");
    assert_eq!(given(json!({"labels": {"k": "v"}})), Fate::Others);
    assert_eq!(given(json!({"labels": {"k": "other"}, "dryRun": true})), Fate::Adopted);
    assert!(matches!(
        given(json!({"labels": {"k": "other"}})),
        Fate::Left(LeftOut::Contradicted(Source::Policy(_)))
    ));
}

#[test]
fn a_label_is_left_out_if_bringing_it_in_scope_would_bring_another_value() {
    type Edit = fn(&mut World, &str);
    let in_template: Edit = |it, value| {
        it.set["spec"]["template"]["metadata"]["labels"]["k"] = value.into();
        it.machines.iter_mut().for_each(|machine| machine["metadata"]["labels"]["k"] = value.into());
    };
    let on_group: Edit = |it, value| it.set["metadata"]["labels"]["k"] = value.into();
    let on_a_machine: Edit = |it, value| it.machines[1]["metadata"]["labels"]["k"] = value.into();
    for (edit, source) in
        [(in_template, Source::Template), (on_group, Source::Group), (on_a_machine, Source::Machine)]
    {
        let world = |value| World::by_hand().labelled(Some(KUBECTL), "fine", "v").with(|it| edit(it, value));
        assert_eq!(world("v").fate("k"), Fate::Adopted, "{source}");
        assert_eq!(world("other").fate("fine"), Fate::Adopted, "{source}");
        assert_eq!(world("other").fate("k"), Fate::Left(LeftOut::Contradicted(source)));
    }
}

#[test]
fn a_label_that_a_health_check_selects_by_is_refused() {
    let spec = json!({"clusterName": "east", "selector": {"matchLabels": {"k": "v"}}});
    let check = Object::MachineHealthCheck(parse(
        &json!({"metadata": {"namespace": "prod", "name": "h"}, "spec": spec}),
    ));
    let refusal = Refusal::UsedBySelector { kind: Kind::MachineHealthCheck, name: "h".into() };
    assert_eq!(
        World::by_hand().with(|it| it.others.push(check)).fate("k"),
        Fate::Left(LeftOut::Refused(refusal))
    );
}

#[test]
fn annotations_that_would_crowd_out_another_policys_are_left_out() {
    let text = "x ".repeat(4000);
    let mut world = World::by_hand().annotated("mine", &text);
    let keys: Vec<_> = (0..16).map(|number| format!("a{number}")).collect();
    for key in &keys {
        world = world.annotated(key, &text);
    }
    let annotations: Value = keys.iter().map(|key| (key, text.as_str())).collect();
    world.others.push(policy("weaker", &json!({"annotations": annotations})));
    let entries: Value = keys.iter().map(|key| (key, json!({"from": "Policy"}))).collect();
    world.record(&json!({"version": 1, "annotations": entries}));
    assert_eq!(world.fate("mine"), Fate::Left(LeftOut::WouldChangeNode));
    assert_eq!(world.fate("k"), Fate::Adopted);
}

#[test]
fn an_annotation_that_looks_like_a_secret_is_left_out() {
    let fate = |key: &str, value: &str| World::new().annotated(key, value).fate(key);
    for (key, value) in [
        ("example.com/bmc-password", "x"),
        ("example.com/API_KEY", "x"),
        ("vault.example.com/auth", "x"),
        ("k", "user=admin password=x"),
        ("k", r#"{"token": "x"}"#),
        ("k", "ipmi://admin:x@10.0.0.1"),
        ("k", "Bearer x"),
        ("k", "-----BEGIN EC PRIVATE KEY-----"),
        ("k", "eyJhbGciOiJub25lIn0.e30."),
        ("k", "abcdef.0123456789abcdef"),
        ("k", "0123456789abcdef0123456789abcdef"),
        ("k", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
    ] {
        assert_eq!(fate(key, value), Fate::Left(LeftOut::LooksSecret), "{key}: {value}");
    }
    for (key, value) in [
        ("example.com/author", "ops@example.com"),
        ("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"),
        ("k", "https://wiki.example.com/Runbooks/replace-a-disk-in-rack-12"),
        ("k", "123e4567-e89b-12d3-a456-426614174000"),
        ("node.longhorn.io/default-disks-config", r#"[{"path": "/mnt/disk1", "allowScheduling": true}]"#),
    ] {
        assert_eq!(fate(key, value), Fate::Adopted, "{key}: {value}");
    }
    assert_eq!(fate("kubectl.kubernetes.io/last-applied-configuration", "{}"), Fate::Others);
    assert_eq!(fate("Example.com/k", "v"), Fate::Left(LeftOut::OddKey));
}

#[test]
fn a_policy_stays_within_what_the_api_server_takes() {
    let long = |length| World::new().annotated("k", &"é".repeat(length)).fate("k");
    assert_eq!([long(8192), long(8193)], [Fate::Adopted, Fate::Left(LeftOut::ValueTooLong)]);

    let full = (0..33).fold(World::new(), |world, number| {
        world.tainted(Some(KUBECTL), &format!("t{number:02}"), "NoSchedule")
    });
    assert_eq!([full.fate("t31"), full.fate("t32")], [Fate::Adopted, Fate::Left(LeftOut::PolicyFull)]);

    let evicting = World::new().tainted(Some(KUBECTL), "t", "NoExecute");
    assert_eq!(evicting.proposal().spec.taints[0].effect, Effect::NoExecute);
    let unlabelled = evicting.with(|it| it.set["metadata"]["labels"] = json!({}));
    assert_eq!(unlabelled.fate("t"), Fate::Left(LeftOut::NeedsSelector));
}

#[test]
fn selectors_go_by_name_and_use_other_labels_only_where_they_must() {
    let east = || json!({"name": "east"});
    let west = || json!({"name": "west", "labels": {"region": "w"}});
    let absent = |key: &str| json!([{"key": key, "operator": "DoesNotExist"}]);
    let by_name = json!({CLUSTER_NAME: "east", SET_NAME: "gpu"});
    for (own, cluster, theirs, selectors, is_loose) in [
        (
            json!({CLUSTER_NAME: "east", SET_NAME: "gpu", "team": "ml"}),
            west(),
            json!({CLUSTER_NAME: "west", SET_NAME: "gpu"}),
            json!([{}, {"matchLabels": by_name}]),
            false,
        ),
        (
            json!({"app": "x", "team": "ml"}),
            east(),
            json!({"app": "x"}),
            json!([{}, {"matchLabels": {"team": "ml"}}]),
            true,
        ),
        (json!({}), west(), json!({}), json!([{"matchLabels": {"region": "e"}}, {}]), true),
        (json!({}), east(), json!({"team": "ml"}), json!([{}, {"matchExpressions": absent("team")}]), true),
    ] {
        let mut world = World::by_hand();
        world.cluster["metadata"]["labels"] = json!({"region": "e"});
        world.set["metadata"]["labels"] = own;
        world.rival("prod", &cluster, &theirs);
        let Proposal { spec, loose, .. } = world.proposal();
        assert_eq!(json!([spec.cluster_selector, spec.group_selector]), selectors);
        assert_eq!(spec.group_kinds, [GroupKind::MachineSet]);
        assert_eq!(loose.is_some(), is_loose, "{selectors}");
    }
}

#[test]
fn a_label_that_changes_with_each_release_tells_no_groups_apart() {
    let mut world = World::by_hand();
    world.set["metadata"]["labels"] = json!({"helm.sh/chart": "a-1"});
    world.rival("prod", &json!({"name": "east"}), &json!({"helm.sh/chart": "a-2"}));
    let Outcome::NoPolicy(NoPolicy::LooksLike { name, pin, .. }, settings) = world.import().unwrap().outcome
    else {
        panic!()
    };
    assert_eq!((name.as_str(), settings[0].to_string().as_str()), ("cpu", "label k=v"));
    assert_eq!(pin.to_string(), format!("kubectl label machineset gpu -n prod --overwrite {SET_NAME}=gpu"));
}

#[test]
fn only_in_the_global_namespace_do_the_groups_of_others_count() {
    let mut world = World::by_hand();
    let labels = world.set["metadata"]["labels"].clone();
    world.rival("dev", &json!({"name": "east"}), &labels);
    assert!(!world.proposal().is_global);

    world.options.global_policy_namespace = "prod".into();
    assert!(matches!(world.import().unwrap().outcome, Outcome::NoPolicy(NoPolicy::WouldBeGlobal, _)));
    world.options.all_namespaces = true;
    assert!(matches!(world.import().unwrap().outcome, Outcome::NoPolicy(NoPolicy::LooksLike { .. }, _)));
    world.others.clear();
    assert!(world.proposal().is_global);
}

#[test]
fn a_policy_that_selects_another_group_after_all_is_withdrawn() {
    let world = World::by_hand().with(|it| it.rival("prod", &json!({"name": "east"}), &json!({})));
    let adoption = world.import_from(&world.inventory(), |adoption| {
        let Ok(Survey { outcome: Outcome::Policy(policy), .. }) = &mut adoption.survey else { panic!() };
        policy.spec.group_selector.match_labels.clear();
    });
    let cpu = GroupId::new(GroupKind::MachineSet, &"cpu".into());
    assert_eq!(adoption.survey, Err(vec![Unread::AlsoSelected("prod".into(), cpu)]));
}

#[test]
fn a_policy_takes_no_name_that_another_has_or_a_record_remembers() {
    let mut world = World::by_hand();
    assert_eq!(world.proposal().name.as_str(), "imported-ms-gpu");
    world.others.push(policy("imported-ms-gpu", &json!({})));
    let missing = json!({"from": "Policy", "policy": {"namespace": "prod", "name": "imported-2-ms-gpu"}});
    world.record(&json!({"version": 1, "annotations": {"old": missing}}));
    assert_eq!(world.proposal().name.as_str(), "imported-3-ms-gpu");

    let named = |name: String| {
        let mut world = World::by_hand();
        world.set["metadata"]["name"] = name.clone().into();
        world
            .machines
            .iter_mut()
            .for_each(|it| it["metadata"]["ownerReferences"][0]["name"] = name.clone().into());
        world.proposal().name
    };
    let [a, b] = ["a", "b"].map(|end| named("n".repeat(252) + end));
    assert!(a != b && a.as_str().len() == 253, "{a} {b}");
}

#[test]
fn a_group_with_anything_unread_gets_no_policy() {
    let undecodable = World::by_hand().with(|it| {
        it.nodes[1]["spec"]["taints"] = json!([{"key": "t", "effect": "Unheard"}]);
        it.nodes[1]["metadata"]["uid"] = "u".into();
        it.nodes[1]["metadata"]["resourceVersion"] = "1".into();
    });
    assert_eq!(undecodable.import(), Err(vec![Unread::Node("n1".into())]));

    let twins = World::by_hand().with(|it| it.nodes[1]["spec"]["providerID"] = "0".into());
    assert_eq!(twins.import(), Err(vec![Unread::Member("m0".into(), Issue::AmbiguousProviderId)]));
    let ownerless =
        World::by_hand().with(|it| it.machines[1]["metadata"]["ownerReferences"][0]["uid"] = "gone".into());
    let ownerless = ownerless.with(|it| it.set["kind"] = "MachineSet".into());
    assert_eq!(ownerless.import(), Err(vec![Unread::Member("m1".into(), Issue::UnknownOwner)]));
    assert!(World::by_hand().with(|it| it.record(&json!({"version": 2}))).import().is_err());

    let world = World::by_hand();
    let mut inventory = world.inventory();
    inventory.put_unreadable(&Kind::NodeLabelPolicy, &"prod".into(), &"p".into());
    assert!(world.import_from(&inventory, |_| ()).survey.is_err());
}

#[test]
fn a_machine_with_no_node_is_named_and_holds_nothing_back() {
    let world = World::by_hand().with(|it| it.machines[1]["spec"]["providerID"] = Value::Null);
    let survey = world.import().unwrap();
    assert_eq!((survey.nodes, survey.without_node), (1, vec!["m1".into()]));
    assert_eq!(world.fate("k"), Fate::Adopted);
}
