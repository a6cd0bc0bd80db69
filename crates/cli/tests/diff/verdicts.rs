//! What is said of each kind of edit. The end-to-end tests hold the verdicts against real Cluster API.

use serde_json::{Value, json};

use crate::{GPU, diff, each, edit, group, pair, patched};

fn spec(spec: &Value) -> String {
    patched(&json!({"spec": spec}))
}

fn machine(machine: &Value) -> String {
    spec(&json!({"template": {"spec": machine}}))
}

#[test]
fn a_rollout_names_the_field_responsible_and_exits_1() {
    let select = |labels: Value| {
        spec(&json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}))
    };
    for (new, field) in [
        (machine(&json!({"version": "v1.34.0"})), "spec.template.spec.version"),
        (machine(&json!({"failureDomain": null})), "spec.template.spec.failureDomain"),
        (
            machine(&json!({"bootstrap": {"configRef": {"name": "b"}}})),
            "spec.template.spec.bootstrap.configRef",
        ),
        (
            machine(&json!({"bootstrap": {"dataSecretName": ""}})),
            "spec.template.spec.bootstrap.dataSecretName",
        ),
        (machine(&json!({"infrastructureRef": {"kind": "Other"}})), "spec.template.spec.infrastructureRef"),
        (spec(&json!({"rolloutAfter": "2020-01-01T00:00:00Z"})), "spec.rollout.after"),
        (select(json!({"pool": "other"})), "spec.selector"),
        (select(json!({"zone": "a"})), "spec.selector"),
    ] {
        diff(GPU, &new).exits(1).says("prod/gpu: rollout");
        assert_eq!(each(&group(GPU, &new)["rolloutFields"], "field"), [field]);
    }
}

#[test]
fn an_edit_in_place_names_its_field_and_exits_0() {
    for (new, field) in [
        (spec(&json!({"replicas": 5})), "spec.replicas"),
        (spec(&json!({"strategy": {"type": "OnDelete"}})), "spec.rollout.strategy.type"),
        (spec(&json!({"rolloutAfter": "2999-01-01T00:00:00Z"})), "spec.rollout.after"),
        (spec(&json!({"selector": {"matchLabels": null}})), "spec.selector"),
        (spec(&json!({"selector": {"matchLabels": {"node-role.kubernetes.io/gpu": ""}}})), "spec.selector"),
        (
            spec(&json!({"template": {"metadata": {"annotations": {"a": "b"}}}})),
            "spec.template.metadata.annotations[a]",
        ),
        (machine(&json!({"nodeDrainTimeout": "1h"})), "spec.template.spec.deletion.nodeDrainTimeoutSeconds"),
        (machine(&json!({"later": {"field": 1}})), "spec.template.spec.later.field"),
    ] {
        diff(GPU, &new).exits(0).says("prod/gpu: in place").says(&format!("    {field}: "));
    }
}

#[test]
fn another_spelling_of_the_same_group_is_unchanged() {
    let reference = |group| json!({"apiVersion": null, "apiGroup": group});
    let v1beta2 = patched(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "spec": {"rollout": {"after": "2020-01-01T01:00:00+01:00"}, "template": {"spec": {
            "version": "1.33.1",
            "nodeDrainTimeout": null,
            "deletion": {"nodeDrainTimeoutSeconds": 300},
            "bootstrap": {"configRef": reference("bootstrap.cluster.x-k8s.io")},
            "infrastructureRef": reference("infrastructure.cluster.x-k8s.io"),
        }}},
    }));
    let v1beta1 = spec(&json!({"rolloutAfter": "2020-01-01T00:00:00Z"}));
    diff(&v1beta1, &v1beta2).exits(0).says("prod/gpu: unchanged");
    diff(&v1beta2, &v1beta1).exits(0).says("prod/gpu: unchanged");
}

#[test]
fn a_template_change_that_is_held_back_still_exits_1() {
    for (hold, why) in [
        (json!({"paused": true}), "paused"),
        (json!({"strategy": {"type": "OnDelete"}}), "OnDelete"),
        (json!({"replicas": 0}), "no replicas"),
    ] {
        let old = spec(&hold);
        diff(&old, edit(&old, "v1.33.1", "v1.34.0")).exits(1).says(why);
    }
}

#[test]
fn a_rollout_set_for_later_is_a_warning() {
    let new = spec(&json!({"rolloutAfter": "2999-01-01T00:00:00Z"}));
    diff(GPU, new)
        .exits(0)
        .says("a rollout is scheduled")
        .says("every Machine will be replaced at 2999-01-01T00:00:00Z");
}

#[test]
fn added_and_removed_groups_are_listed() {
    diff(GPU, edit(GPU, "name: gpu", "name: cpu")).exits(0).says("prod/cpu: added").says("prod/gpu: removed");
}

#[test]
fn a_group_with_no_namespace_is_matched_with_its_namesake() {
    let rendered = edit(&edit(GPU, "  namespace: prod\n", ""), "v1.33.1", "v1.34.0");
    diff(GPU, &rendered).exits(1).says("prod/gpu: rollout");
    diff(&rendered, GPU).exits(1).says("prod/gpu: rollout");

    let desk = pair(format!("{GPU}---\n{}", edit(GPU, "namespace: prod", "namespace: test")), rendered);
    desk.run("diff old.yaml new.yaml").fails_with("namesakes in prod and test: say which with -n");
    desk.run("diff old.yaml new.yaml -n test").exits(1).says("test/gpu: rollout");
}

#[test]
fn an_edit_that_cluster_api_would_reject_gets_no_verdict() {
    diff(GPU, spec(&json!({"clusterName": "other"}))).fails_with("clusterName can't change");
    let mismatched = spec(&json!({"selector": {"matchLabels": {"pool": "b"}}}));
    diff(GPU, &mismatched)
        .fails_with("at new.yaml:1, spec.template.metadata.labels must match spec.selector");
    diff(&mismatched, GPU).fails_with("at old.yaml:1");
}

fn object(api_group: &str, kind: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {api_group}/v1beta1\nkind: {kind}\nmetadata: {{name: gpu, namespace: prod}}\nspec: {spec}\n"
    )
}

#[test]
fn scaling_a_control_plane_is_no_reason_to_stop() {
    let old =
        GPU.to_owned() + &object("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "{replicas: 1}");
    diff(&old, edit(&old, "{replicas: 1}", "{replicas: 3}")).exits(0);
}

#[test]
fn a_template_edited_under_its_own_name_rolls_nothing_and_gets_a_warning() {
    let old =
        GPU.to_owned() + &object("infrastructure.cluster.x-k8s.io", "Metal3MachineTemplate", "{image: a}");
    diff(&old, edit(&old, "image: a", "image: b"))
        .exits(0)
        .says("Metal3MachineTemplate prod/gpu changed under the same name");
}

#[test]
fn a_template_in_use_gets_a_warning_when_it_goes_or_changes_along_with_its_api_version() {
    let template = object("infrastructure.cluster.x-k8s.io", "Metal3MachineTemplate", "{image: a}");
    let old = GPU.to_owned() + &template;
    diff(&old, GPU).exits(0).says("still refers to Metal3MachineTemplate prod/gpu, and NEW lacks it");
    assert_eq!(group(GPU, &old)["warnings"], json!([]));

    let moved = GPU.to_owned() + &edit(&template, "v1beta1", "v1beta2");
    assert_eq!(group(&old, &moved)["warnings"], json!([]));
    diff(&old, edit(&moved, "image: a", "image: b"))
        .exits(0)
        .says("changed under the same name, unless its new API version only spells it otherwise");
}
