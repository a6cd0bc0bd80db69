//! What policies do to Nodes, and policies that an API server would refuse.

use serde_json::{Value, json};

use crate::{GPU, KUBEADM, diff, each, edit, entry, group, pair, patched, policy, report, without};

fn with_policy(spec: &Value) -> String {
    GPU.to_owned() + &policy("prod", spec)
}

/// Each as `field key`, with a `!` if it is disruptive.
fn changes(entry: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let mark = if it["disruptive"] == true { "!" } else { "" };
        format!("{} {}{mark}", it["field"].as_str().unwrap(), it["key"].as_str().unwrap())
    };
    entry["nodeChanges"].as_array().unwrap().iter().map(line).collect()
}

fn everything() -> Value {
    json!({
        "groupSelector": {"matchExpressions": [{"key": "spared", "operator": "DoesNotExist"}]},
        "labels": {"a": "1"},
        "annotations": {"b": "1"},
        "taints": [{"key": "c", "effect": "NoSchedule"}, {"key": "d", "effect": "NoExecute"}],
        "restartTaints": [{"key": "e", "effect": "NoExecute"}],
    })
}

const GAINED: [&str; 5] =
    ["label a", "annotation b", "taint c:NoSchedule", "taint d:NoExecute!", "restart-taint e:NoExecute"];
const LOST: [&str; 5] =
    ["label a!", "annotation b!", "taint c:NoSchedule!", "taint d:NoExecute", "restart-taint e:NoExecute"];

#[test]
fn taints_and_annotations_are_listed_and_what_disrupts_is_marked() {
    let given = with_policy(&everything());
    assert_eq!(changes(&group(GPU, &given)), GAINED);
    assert_eq!(changes(&group(&given, GPU)), LOST);
    diff(GPU, &given).exits(0).says("+ d:NoExecute  (policy prod/p)  disruptive").says("disruptive change");
    let fresh =
        report(KUBEADM, &format!("{KUBEADM}---\n{}", given.replace("spared", "cluster.x-k8s.io/none")));
    assert_eq!(entry(&fresh, "MachineDeployment")["disruptive"], false);
}

#[test]
fn a_templates_own_taints_and_annotations_count_too() {
    let taint = |key, propagation| json!({"key": key, "effect": "NoExecute", "propagation": propagation});
    let template = json!({
        "metadata": {"annotations": {"node.cluster.x-k8s.io/note": "a", "example.com/stays": "a"}},
        "spec": {"taints": [taint("kept", "Always"), taint("once", "OnInitialization")]},
    });
    let report = group(GPU, &patched(&json!({"spec": {"template": template}})));
    assert_eq!(changes(&report), ["annotation node.cluster.x-k8s.io/note", "taint kept:NoExecute!"]);
}

#[test]
fn a_policy_with_no_group_at_hand_says_what_it_does_to_any() {
    let empty = policy("capi-label-sync-system", &json!({}));
    let full = policy("capi-label-sync-system", &everything());
    for (old, new, expected) in [(&empty, &full, GAINED), (&full, &empty, LOST)] {
        let report = report(old, new);
        assert_eq!(changes(entry(&report, "NodeLabelPolicy")), expected);
        assert_eq!(
            [&report["verdict"], &report["disruptive"], &report["assumed"]],
            [&json!("in-place"), &json!(true), &json!(true)]
        );
    }
    assert_eq!(report(&full, &edit(&full, "spared", "other"))["disruptive"], true);
    assert_eq!(
        report(&full, &edit(&full, r#""spec":{"#, r#""spec":{"priority":0,"#))["verdict"],
        "unchanged"
    );
}

#[test]
fn a_clusters_label_moves_its_groups_in_and_out_of_a_policy() {
    let spec = json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "labels": {"a": "1"}});
    let selecting = policy("prod", &spec);
    for (old, kind) in [(KUBEADM.to_owned(), "MachinePool"), (without(KUBEADM, "MachinePool"), "Cluster")] {
        let desk = pair(&old, edit(&old, "env: prod", "env: test")).file("policy.yaml", &selecting);
        let report = desk.run("diff old.yaml new.yaml --with policy.yaml -o json").exits(0).json();
        assert_eq!(changes(entry(&report, kind)), ["label a!"]);
        desk.run("diff old.yaml new.yaml").says("may select the Cluster by its labels");
    }
}

#[test]
fn keys_that_the_controller_leaves_in_place_are_not_lost() {
    let check = "---\napiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineHealthCheck\nmetadata: {name: h, namespace: prod}\n\
                 spec: {clusterName: prod, selector: {matchLabels: {a: '1'}}}\n";
    let given = with_policy(&json!({"labels": {"a": "1"}}));
    let kept = with_policy(&json!({"labels": {"a": "1"}, "keepOnDelete": true}));
    for (old, new) in [
        (&given, with_policy(&json!({"dryRun": true}))),
        (&kept, GPU.to_owned()),
        (&given, GPU.to_owned() + check),
    ] {
        assert_eq!(changes(&group(old, &new)), [""; 0], "{new}");
    }
    let refused = group(&(GPU.to_owned() + check), &(given.clone() + check));
    assert_eq!(
        (changes(&refused), each(&refused["warnings"], "code")),
        (vec![], vec!["label-refused".to_owned()])
    );
}

#[test]
fn new_pruning_is_disruptive_though_no_key_can_be_named() {
    let pruning = with_policy(&json!({"prune": ["example.com/*"]}));
    let wider = with_policy(&json!({"prune": ["example.com/*"], "include": ["example.com/*"]}));
    for (old, new, is_disruptive) in
        [(GPU, &*pruning, true), (&pruning, &wider, true), (&wider, &pruning, false)]
    {
        assert_eq!(report(old, new)["disruptive"], is_disruptive, "{new}");
    }
}

#[test]
fn a_policy_that_would_be_refused_is_an_error_with_its_line() {
    let sound = "apiVersion: addons.cluster.x-k8s.io/v1alpha1\nkind: NodeLabelPolicy\nmetadata:\n  name: p\nspec:\n  \
                 groupSelector:\n    matchLabels: {a: b}\n  taints:\n  - key: a\n    effect: NoExecute\n";
    diff(sound, sound).exits(0);
    for (from, to, line, cause) in [
        ("taints", "tiants", 8, "spec.tiants is not a known field: write taints"),
        ("matchLabels", "matchlabels", 7, "write matchLabels"),
        ("spec:", "spce:", 5, "spce is not a known field"),
        ("  name: p", "  name: p\n  namepsace: prod", 5, "write namespace"),
        ("NoExecute", "Never", 10, "spec.taints[0].effect must be one of"),
        ("{a: b}", "{}", 8, "evicts pods"),
        ("- key: a\n    effect", "- effect", 9, "spec.taints[0].key is missing"),
        ("v1alpha1", "v1", 1, "use NodeLabelPolicy of addons.cluster.x-k8s.io/v1alpha1"),
    ] {
        diff(sound, edit(sound, from, to)).fails_with(&format!("new.yaml:{line}: ")).fails_with(cause);
    }
}

#[test]
fn more_input_never_hides_what_a_policy_does() {
    let evicts = |kinds: Value, selector: &str, values: Value| {
        let requirement = json!({"key": if selector == "clusterSelector" { "env" } else { "node.cluster.x-k8s.io/tier" }, "operator": "In", "values": values});
        let taints = json!([{"key": "a", "effect": "NoExecute"}]);
        policy(
            "prod",
            &json!({"groupKinds": kinds, selector: {"matchExpressions": [requirement]}, "taints": taints}),
        )
    };
    let deployments = || json!(["MachineDeployment"]);
    let gold = evicts(deployments(), "groupSelector", json!(["gold"]));
    let wider = evicts(deployments(), "groupSelector", json!(["gold", "silver"]));
    let in_test = evicts(deployments(), "clusterSelector", json!(["test"]));
    for (old, new, shared) in [
        (GPU.to_owned(), GPU.to_owned() + &gold, gold.clone()),
        (gold, wider, GPU.to_owned()),
        (KUBEADM.to_owned(), edit(KUBEADM, "env: prod", "env: test"), in_test),
    ] {
        pair(old, new)
            .file("with.yaml", shared)
            .run("diff old.yaml new.yaml --with with.yaml --fail-on disruption")
            .exits(1);
    }
    let carried = patched(&json!({"metadata": {"labels": {"example.com/team": "ml"}}}));
    diff(carried, GPU).exits(0).says("A NodeLabelPolicy may carry it to Nodes");
}

#[test]
fn what_is_given_once_disrupts_nothing_and_keeping_a_taint_off_does() {
    let taint = |key, effect| json!([{"key": key, "effect": effect}]);
    let given = with_policy(&json!({
        "groupNames": ["gpu"],
        "labelsFrom": {"rack": "FailureDomain", "pool-name": "GroupName"},
        "initialLabels": {"driver": "true"},
        "initialTaints": taint("cni", "NoExecute"),
        "absentTaints": taint("spot", "NoSchedule"),
    }));
    let gained = [
        "label pool-name",
        "label rack",
        "initial-label driver",
        "initial-taint cni:NoExecute",
        "absent-taint spot:NoSchedule!",
    ];
    assert_eq!(changes(&group(GPU, &given)), gained);
    let lost = [
        "label pool-name!",
        "label rack!",
        "initial-label driver",
        "initial-taint cni:NoExecute",
        "absent-taint spot:NoSchedule",
    ];
    assert_eq!(changes(&group(&given, GPU)), lost);
    diff(GPU, &given)
        .says("+ rack=<FailureDomain>")
        .says("+ pool-name=gpu")
        .says("Taints kept off the Nodes");
}

#[test]
fn a_cloud_label_is_refused_unless_it_is_allowed_and_goes_when_it_no_longer_is() {
    let zone = |allow: bool| {
        with_policy(&json!({"allowCloudLabels": allow, "labels": {"topology.kubernetes.io/zone": "a"}}))
    };
    diff(GPU, zone(false)).says("a policy with allowCloudLabels may set the zone");
    assert_eq!(changes(&group(&zone(false), &zone(true))), ["label topology.kubernetes.io/zone"]);
    assert_eq!(changes(&group(&zone(true), &zone(false))), ["label topology.kubernetes.io/zone!"]);
}

#[test]
fn annotations_that_only_the_machines_show_are_never_passed_over_in_silence() {
    let included = with_policy(&json!({"includeAnnotations": ["node.longhorn.io/*"]}));
    for (old, new, disruptive) in [(GPU, included.as_str(), false), (&included, GPU, true)] {
        let entry = group(old, new);
        assert_eq!(each(&entry["warnings"], "code"), ["machine-annotations"]);
        assert_eq!(json!([entry["verdict"], entry["disruptive"]]), json!(["in-place", disruptive]));
    }
}

#[test]
fn a_misspelt_group_name_loses_the_keys_and_is_named() {
    let named = |name: &str| with_policy(&json!({"groupNames": [name], "labels": {"a": "1"}}));
    assert_eq!(changes(&group(&named("gpu"), &named("gup"))), ["label a!"]);
    diff(named("gpu"), named("gup")).says("groupNames selects nothing by \"gup\"");
}

#[test]
fn keeping_the_control_planes_taint_off_workers_alone_is_warned_of() {
    let taint = json!({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"});
    let entry = group(GPU, &with_policy(&json!({"absentTaints": [taint]})));
    assert_eq!(each(&entry["warnings"], "code"), ["control-plane-not-selected"]);
}
