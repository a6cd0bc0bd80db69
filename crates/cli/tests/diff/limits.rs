//! Input that is huge, or made to be.

use std::process::Command;

use serde_json::json;

use crate::{CLASS, Desk, GPU, TOPOLOGY, diff, edit, pair, policy};

#[test]
fn input_that_is_too_big_too_deep_or_explosive_is_refused() {
    let desk = Desk::new();
    std::fs::File::create(desk.0.path().join("big.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    desk.run("hash big.yaml").fails_with("big.yaml is over 64 MiB");

    let doubling = (1..40).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}]\n", i - 1));
    let merging = (1..40).map(|i| format!("a{i}: &a{i} {{<<: [*a{0}, *a{0}]}}\n", i - 1));
    let chain = (1..500).map(|i| format!("a{i}: &a{i} [*a{}]\n", i - 1));
    for (text, cause) in [
        ("[".repeat(100_000), "levels deep"),
        ("- ".repeat(100_000), "levels deep"),
        (format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)), "levels deep"),
        (format!("a0: &a0 x\n{}", chain.collect::<Vec<_>>().concat()), "levels deep"),
        (format!("a0: &a0 x\n{}", doubling.collect::<Vec<_>>().concat()), "aliases"),
        (format!("a0: &a0 {{k: v}}\n{}", merging.collect::<Vec<_>>().concat()), "aliases"),
    ] {
        diff(GPU, text).fails_with(cause).fails_with("new.yaml:");
    }
}

#[test]
fn the_one_rollout_among_five_thousand_groups_is_found() {
    let fleet: Vec<_> = (0..5000).map(|i| edit(GPU, "name: gpu", &format!("name: gpu-{i}"))).collect();
    let old = fleet.join("---\n");
    diff(&old, edit(&old, "v1.33.1", "v1.34.0"))
        .exits(1)
        .says("prod/gpu-0: rollout")
        .says("1 rollout, 4999 unchanged");
}

/// The exit status and the error, with this much address space.
fn capped(mib: u32, old: &str, new: &str) -> (Option<i32>, String) {
    let desk = pair(old, new);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!(r#"ulimit -v {} && exec "$0" diff old.yaml new.yaml"#, mib << 10)]);
    let output = shell.arg(env!("CARGO_BIN_EXE_capi-label-sync")).current_dir(&desk.0).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn template(number: usize, spec: &str) -> String {
    let head = "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: LabMachineTemplate";
    format!("{head}\nmetadata: {{name: t{number}}}\nspec:\n{spec}\n")
}

#[test]
#[cfg(target_os = "linux")]
fn small_maps_by_the_million_are_answered_or_refused_within_a_gibibyte() {
    for (maps, cause) in [(3_000_000, "over 1000000 values"), (30_000, "over 8 MiB of memory")] {
        let (code, error) = capped(1024, GPU, &(GPU.to_owned() + &template(0, &"- a: 1\n".repeat(maps))));
        assert!(code == Some(2) && error.contains(cause) && error.contains("new.yaml:"), "{code:?} {error}");
    }
    // Parsed all at once, these maps would take more than the cap. Aliases make them quick to read.
    let ten_thousand = format!("- &hundred [{}]\n{}", "{a: 1},".repeat(100), "- *hundred\n".repeat(99));
    let spread = (0..40).map(|number| template(number, &ten_thousand)).collect::<Vec<_>>().concat();
    assert_eq!(capped(480, &spread, &spread), (Some(0), String::new()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_report_that_would_be_huge_is_refused_within_a_gibibyte() {
    let fleet = (0..2000)
        .map(|i| edit(GPU, "name: gpu", &format!("name: gpu-{i}")))
        .collect::<Vec<_>>()
        .join("---\n");
    let annotations: serde_json::Value = (0..15).map(|i| (format!("k{i}"), "a".repeat(8000))).collect();
    let (code, error) =
        capped(1024, &fleet, &(fleet.clone() + &policy("prod", &json!({"annotations": annotations}))));
    assert!(code == Some(2) && error.contains("the report would take too much memory"), "{code:?} {error}");
}

#[test]
fn policies_with_more_keys_than_a_plan_can_hold_are_refused() {
    let labels: serde_json::Value = (0..256).map(|key| (format!("k{key}"), "a")).collect();
    let full = policy("prod", &json!({"labels": labels}));
    let policies: Vec<_> =
        (0..118).map(|i| edit(&full, r#""name":"p""#, &format!(r#""name":"p{i}""#))).collect();
    diff(GPU, policies.concat()).fails_with("have over 30000 keys");
}

#[test]
fn a_render_that_runs_away_is_stopped_and_named() {
    let class = edit(CLASS, "m6i.{{ .size }}", "{{ range 9999999 }}{{ range 9999999 }}{{ end }}{{ end }}");
    let desk = pair(TOPOLOGY, edit(TOPOLOGY, "value: large", "value: small")).file("class.yaml", class);
    desk.run("diff old.yaml new.yaml --with class.yaml")
        .fails_with("the patch machine")
        .fails_with("takes too long");
}
