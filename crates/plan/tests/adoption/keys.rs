//! Which keys are taken over, and why the others are left.

use capi_label_sync_api::{Effect, names};
use capi_label_sync_plan::adoption::{LeftOut, Owner};
use capi_label_sync_plan::{Kind, Object, Refusal, Source};
use serde_json::{Value, json};

use crate::world::{Fate, KUBECTL, TIER, World, parse, policy};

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
        (Some(KUBECTL), "topology.kubernetes.io/zone", Fate::Adopted),
        (Some(KUBECTL), "kubernetes.io/arch", Left(LeftOut::Refused(Refusal::OwnedByKubernetes))),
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
    assert_eq!(unlabelled.fate("t"), Fate::Adopted, "groupNames is selector enough");
}

#[test]
fn a_zone_that_is_each_machines_failure_domain_is_taken_from_there() {
    const ZONE: &str = "topology.kubernetes.io/zone";
    for (key, domains, values, field) in [
        (ZONE, ["a", "b"], ["a", "b"], Some("labelsFrom")),
        (ZONE, ["a", "a"], ["a", "a"], Some("labelsFrom")),
        (ZONE, ["a", "b"], ["z", "z"], Some("labels")),
        (ZONE, ["a", "b"], ["b", "a"], None),
        ("rack", ["a", "b"], ["a", "b"], Some("labelsFrom")),
        ("rack", ["a", "a"], ["a", "a"], Some("labels")),
    ] {
        let mut world = World::by_hand();
        for at in 0..2 {
            world.machines[at]["spec"]["failureDomain"] = domains[at].into();
            world.put(at, Some(KUBECTL), "labels", (key, values[at]));
        }
        let spec = json!(world.proposal().spec);
        let found = ["labels", "labelsFrom"].into_iter().find(|field| spec[field][key].is_string());
        assert_eq!(found, field, "{spec}");
        assert_eq!(spec["allowCloudLabels"] == true, key == ZONE && field.is_some(), "{spec}");
    }
}

#[test]
fn what_a_policy_gives_once_or_keeps_off_is_not_taken_over() {
    let taint = json!([{"key": "t", "effect": "NoSchedule"}]);
    for spec in [json!({"initialTaints": taint}), json!({"absentTaints": taint})] {
        let mut world = World::by_hand().tainted(Some(KUBECTL), "t", "NoSchedule");
        world.others.extend([policy("p", &spec), policy("q", &json!({"initialLabels": {"k": "first"}}))]);
        assert!(world.fate("t") != Fate::Adopted && world.fate("k") != Fate::Adopted, "{spec}");
    }
}
