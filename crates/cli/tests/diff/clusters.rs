//! Control planes, pools and whole clusters. The scenarios hold kubeadm's rules against its real manager.

use serde_json::json;

use crate::{GPU, KUBEADM, TOPOLOGY, diff, each, edit, entry, report, without};

/// The sample with another provider's control plane, which only the Cluster's reference shows to be one.
fn managed(spec: &str) -> String {
    let reference = "controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane";
    let cluster = edit(&without(KUBEADM, "KubeadmControlPlane"), reference, "example.com/v1, kind: Hosted");
    format!(
        "{cluster}---\napiVersion: example.com/v1\nkind: Hosted\nmetadata: {{name: plane, namespace: prod}}\nspec: {spec}\n"
    )
}

#[test]
fn a_kubeadm_control_plane_gets_a_verdict_with_its_fields() {
    let join = "joinConfiguration: {nodeRegistration: {";
    let init = "initConfiguration: {nodeRegistration: {";
    for (from, to, verdict, field, warnings) in [
        ("v1.33.1", "v1.34.0", "rollout", "spec.version", &[][..]),
        (
            "name: plane}\n  kubeadm",
            "name: next}\n  kubeadm",
            "rollout",
            "spec.machineTemplate.spec.infrastructureRef",
            &[],
        ),
        (
            join,
            &format!("{join}taints: [], "),
            "rollout",
            "joinConfiguration.nodeRegistration.taints",
            &["some-machines"],
        ),
        (
            init,
            &format!("{init}taints: [], "),
            "in-place",
            "initConfiguration.nodeRegistration.taints",
            &["assumption"],
        ),
        (
            "clusterName: prod}",
            "clusterName: other}",
            "in-place",
            "clusterConfiguration.clusterName",
            &["assumption"],
        ),
        (
            "clusterName: prod}",
            "clusterName: prod, certificatesDir: /a}",
            "rollout",
            "certificatesDir",
            &["edit-refused"],
        ),
        ("  replicas: 3\n", "", "in-place", "spec.replicas", &[]),
        ("5m", "10m", "in-place", "spec.machineTemplate.spec.deletion.nodeDrainTimeoutSeconds", &[]),
        (
            "replicas: 3",
            "replicas: 3\n  rolloutBefore: {certificatesExpiryDays: 21}",
            "in-place",
            "Days",
            &["rollout-scheduled"],
        ),
    ] {
        let report = report(KUBEADM, &edit(KUBEADM, from, to));
        let plane = entry(&report, "KubeadmControlPlane");
        let fields =
            each(&plane[if verdict == "rollout" { "rolloutFields" } else { "inPlaceFields" }], "field");
        assert!(
            report["verdict"] == verdict && fields.len() == 1 && fields[0].ends_with(field),
            "{to}: {plane:#}"
        );
        assert_eq!(each(&plane["warnings"], "code"), warnings, "{to}");
        assert_eq!(plane["cluster"], "prod");
    }
}

#[test]
fn bootstrap_data_is_named_and_never_shown() {
    let run = diff(KUBEADM, edit(KUBEADM, "hunter2", "hunter3")).exits(1);
    assert!(!run.says("files[/etc/registry].content: (hidden) -> (hidden)").stdout.contains("hunter"));
    for (old, new) in [
        (KUBEADM, edit(KUBEADM, "kubeadmConfigSpec", "kubeadmconfigSpec")),
        (TOPOLOGY, edit(TOPOLOGY, "{name: size, value: large}", "password=hunter2")),
        (
            TOPOLOGY,
            edit(&edit(TOPOLOGY, "topology", "topolgy"), "size, value: large", "password, value: hunter2"),
        ),
    ] {
        let run = diff(old, new);
        assert!(run.code != Some(0) && !(run.stdout + &run.stderr).contains("hunter"), "{}", run.stderr);
    }
}

#[test]
fn a_pool_rolls_for_anything_but_metadata_sizes_and_timeouts() {
    for (from, to, verdict) in [
        ("m6i.large", "m6i.4xlarge", "rollout"),
        ("size: 20", "size: 40", "rollout"),
        ("maxSize: 9", "maxSize: 9\n  spot: {}", "rollout"),
        ("verbosity: 1", "verbosity: 2", "rollout"),
        ("v1.33.0", "v1.34.0", "rollout"),
        ("replicas: 2", "replicas: 2\n  failureDomains: [a]", "rollout"),
        ("replicas: 2", "replicas: 5", "in-place"),
        ("maxSize: 9", "maxSize: 20\n  scaling: {minSize: 1}", "in-place"),
        ("version: v1.33.0", "version: v1.33.0\n      nodeDrainTimeout: 1m", "in-place"),
        ("AWSMachinePool\nmetadata: {", "AWSMachinePool\nmetadata: {labels: {a: b}, ", "in-place"),
        ("v1.33.0", "1.33.0", "unchanged"),
        ("verbosity: 1", "verbosity: 1, files: [], format: cloud-config", "unchanged"),
        ("bootstrap:\n", "bootstrap:\n        dataSecretName: batch\n", "unchanged"),
        ("maxSize: 9", "maxSize: 9\n  providerIDList: [a]", "unchanged"),
    ] {
        let report = report(KUBEADM, &edit(KUBEADM, from, to));
        let pool = entry(&report, "MachinePool");
        assert!(pool["verdict"] == verdict && report["verdict"] == verdict, "{to}: {report:#}");
        let warnings = if verdict == "rollout" { &["provider-decides"][..] } else { &[] };
        assert_eq!(each(&pool["warnings"], "code"), warnings, "{to}");
    }
}

#[test]
fn a_pools_own_object_is_judged_without_its_pool_too() {
    let alone = without(KUBEADM, "MachinePool");
    diff(&alone, edit(&alone, "m6i.large", "m6i.4xlarge"))
        .exits(1)
        .says("AWSMachinePool prod/batch: rollout");
    let embedded = edit(&alone, "maxSize: 9", "resources: [{spec: {count: 3, vmSize: small}}]");
    diff(&embedded, edit(&embedded, "count: 3", "count: 5"))
        .exits(0)
        .says("spec.resources[0].spec.count: 3 -> 5");
    diff(&embedded, edit(&embedded, "small", "large")).exits(1);
}

#[test]
fn any_kind_that_a_cluster_refers_to_is_its_control_plane() {
    let old = managed("{version: v1.33.1, replicas: 3}");
    diff(&old, managed("{version: v1.34.0, replicas: 3}"))
        .exits(1)
        .says("Hosted prod/plane: rollout")
        .says("provider decides");
    diff(&old, managed("{version: v1.33.1, replicas: 5}")).exits(0).says("Hosted prod/plane: in place");
    diff(&old, managed("{version: v1.33.1, version: v1.34.0}")).fails_with("duplicate key");
}

#[test]
fn whatever_comes_or_goes_is_listed() {
    let no_pool = without(&without(&without(KUBEADM, "MachinePool"), "AWSMachinePool"), "KubeadmConfig");
    diff(KUBEADM, &no_pool).exits(0).says("MachinePool prod/batch: removed").says("1 removed, 1 unchanged");
    diff(&no_pool, KUBEADM).exits(0).says("MachinePool prod/batch: added");
    let gone = report(&format!("{GPU}---\n{KUBEADM}"), GPU);
    assert_eq!(gone["verdict"], "removed");
    for kind in ["Cluster", "KubeadmControlPlane", "MachinePool"] {
        assert_eq!(entry(&gone, kind)["verdict"], "removed");
    }
    diff(KUBEADM, without(KUBEADM, "Cluster")).exits(0).says("MachinePool prod/batch: removed");
    diff(KUBEADM, without(KUBEADM, "AWSMachinePool")).fails_with("MachinePool batch still refers to it");
    diff(without(KUBEADM, "AWSMachinePool"), KUBEADM).exits(0).says("taken to be new or unchanged");
    diff(KUBEADM, KUBEADM.replace("name: plane", "name: next")).fails_with("spec.controlPlaneRef changed");
}

#[test]
fn a_change_that_no_group_is_made_from_is_named_as_an_assumption() {
    let stray = "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: AWSFargateProfile\nmetadata: {name: f}\nspec: {a: 1}\n";
    let old = KUBEADM.to_owned() + stray;
    for (from, to, kind) in [("eu-west-1", "eu-west-2", "Cluster"), ("a: 1}", "a: 2}", "AWSFargateProfile")] {
        let report = report(&old, &edit(&old, from, to));
        assert_eq!((&report["verdict"], &report["assumed"]), (&json!("in-place"), &json!(true)));
        assert_eq!(each(&entry(&report, kind)["warnings"], "code"), ["assumption"]);
    }
}

#[test]
fn a_lone_machine_set_replaces_nothing_for_its_template() {
    let set = edit(GPU, "kind: MachineDeployment", "kind: MachineSet");
    diff(&set, edit(&set, "v1.33.1", "v1.34.0"))
        .exits(0)
        .says("MachineSet prod/gpu: in place")
        .says("only later ones");
    diff(&set, set.replace("pool: gpu", "pool: other")).exits(1).says("spec.selector");
}

#[test]
fn a_count_of_replicas_that_comes_or_goes_is_a_change_unless_the_autoscaler_keeps_it() {
    for (old, line) in [(GPU, "  replicas: 3\n"), (KUBEADM, "  replicas: 2\n"), (TOPOLOGY, " replicas: 3,")] {
        let unset = edit(old, line, "");
        diff(old, &unset).exits(0).says(" -> (not set)").says("scaled to its default");
        diff(&unset, old).exits(0).says("spec.replicas: (not set) -> ");
    }
    let size = |end| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size: '3'");
    let scaled =
        edit(GPU, "  labels:", &format!("  annotations: {{{}, {}}}\n  labels:", size("min"), size("max")));
    diff(&scaled, edit(&scaled, "  replicas: 3\n", "")).says("prod/gpu: unchanged");
}
