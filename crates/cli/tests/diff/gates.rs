//! What a CI job needs: `--fail-on`, `--allow-empty` and a comment for the pull request.

use serde_json::json;

use crate::{GPU, KUBEADM, TOPOLOGY, edit, pair, policy};

#[test]
fn only_what_fail_on_lists_exits_1() {
    let all = ["rollout", "removal", "disruption", "assumption"];
    let edits = [
        (GPU, edit(GPU, "v1.33.1", "v1.34.0")),
        (GPU, edit(GPU, "name: gpu", "name: cpu")),
        (GPU, edit(GPU, "gold", "silver")),
        (TOPOLOGY, edit(TOPOLOGY, "replicas: 3", "replicas: 4")),
    ];
    for (finding, (old, new)) in all.into_iter().zip(edits) {
        let desk = pair(old, new);
        desk.run("diff old.yaml new.yaml").exits((finding == "rollout").into());
        desk.run(&format!("diff old.yaml new.yaml --fail-on {}", all.join(","))).exits(1);
        for listed in all {
            desk.run(&format!("diff old.yaml new.yaml --fail-on {listed}")).exits((listed == finding).into());
        }
    }
}

#[test]
fn what_cannot_be_judged_never_passes_and_a_deleted_policy_is_no_removal() {
    let desk = pair(TOPOLOGY, edit(TOPOLOGY, "large", "small"));
    desk.run("diff old.yaml new.yaml --fail-on removal").fails_with("can't judge");
    desk.run("diff old.yaml new.yaml --fail-on removals").fails_with("possible values");
    pair(GPU.to_owned() + &policy("prod", &json!({})), GPU)
        .run("diff old.yaml new.yaml --fail-on removal")
        .exits(0);
}

#[test]
fn one_side_may_be_empty_when_that_is_allowed() {
    let desk = pair("", KUBEADM);
    desk.run("diff old.yaml new.yaml").fails_with("pass --allow-empty");
    desk.run("diff old.yaml new.yaml --allow-empty").exits(0).says("3 added");
    desk.run("diff new.yaml old.yaml --allow-empty --fail-on removal")
        .exits(1)
        .says("Cluster prod/prod: removed");
    desk.run("diff old.yaml old.yaml --allow-empty").fails_with("no Cluster API object");
}

#[test]
fn markdown_says_the_same_as_text() {
    let upgraded = edit(&edit(GPU, "v1.33.1", "v1.34.0"), "gold", "silver");
    let run = pair(GPU, upgraded).run("diff old.yaml new.yaml -o markdown").exits(1);
    run.says("### Machines would be replaced or left outdated. Nodes would get a disruptive change.\n")
        .says("#### MachineDeployment `prod/gpu`: rollout\n")
        .says("- `spec.template.spec.version`: `v1.33.1` → `v1.34.0`\n")
        .says("- `~ node.cluster.x-k8s.io/tier: gold -> silver` from group **disruptive**\n");
}

#[test]
fn text_from_the_input_stays_text_in_markdown() {
    let hostile = "x` <img src=a> @all **b** | [c](http://d)\n### No Machine would be replaced ``";
    let annotated = GPU.to_owned() + &policy("prod", &json!({"annotations": {"a": hostile}}));
    let variable = edit(TOPOLOGY, "name: size", &format!("name: {}", json!(hostile)));
    for (old, new) in [(GPU, annotated), (TOPOLOGY, variable)] {
        let printed = pair(old, new).run("diff old.yaml new.yaml -o markdown").says("<img").stdout;
        let outside: String = printed.lines().map(outside_code).collect();
        assert!(!outside.contains(['<', '@', '[', '|', '`']) && !outside.contains("**b"), "{printed}");
        assert_eq!(printed.lines().filter(|line| line.starts_with("### ")).count(), 1, "{printed}");
    }
}

/// A line less its code spans, each of which ends at the next run of as many backticks as began it.
fn outside_code(line: &str) -> String {
    let characters: Vec<_> = line.chars().collect();
    let mut outside = String::new();
    let mut fence = None;
    for run in characters.chunk_by(|a, b| (*a == '`') == (*b == '`')) {
        match (run[0] == '`', fence) {
            (true, None) => fence = Some(run.len()),
            (true, Some(length)) if length == run.len() => fence = None,
            (false, None) => outside.extend(run),
            _ => {}
        }
    }
    outside + if fence.is_some() { "`" } else { "" }
}

#[test]
fn a_long_comment_is_cut_at_its_mildest_end() {
    let fleet = (0..600).map(|i| edit(GPU, "name: gpu", &format!("name: gpu-{i:03}"))).collect::<Vec<_>>();
    let old = fleet.join("---\n");
    let new = fleet[..599].join("---\n").replace("replicas: 3", "replicas: 4")
        + "---\n"
        + &edit(&fleet[599], "v1.33.1", "v1.34.0");
    let run = pair(old, new).run("diff old.yaml new.yaml -o markdown").exits(1);
    let printed = run.says("`prod/gpu-599`: rollout").says("more are left out for length").stdout;
    assert!(printed.len() < 65_536);
}
