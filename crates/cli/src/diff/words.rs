//! What the text and the Markdown forms of a report both say.

use capi_label_sync_judge::report::{
    Alternative, Cause, Entry, FieldChange, LabelChange, NodeField, Report, Unjudged, Verdict, WarningCode,
};

pub const NODE_SECTIONS: [(NodeField, &str); 7] = [
    (NodeField::Label, "Node labels:"),
    (NodeField::Annotation, "Node annotations:"),
    (NodeField::Taint, "Node taints:"),
    (NodeField::RestartTaint, "Node taints after a reboot:"),
    (NodeField::InitialLabel, "Node labels given once:"),
    (NodeField::InitialTaint, "Node taints given once to a new Node:"),
    (NodeField::AbsentTaint, "Taints kept off the Nodes:"),
];

const VERDICTS: [Verdict; 7] = [
    Verdict::Rollout,
    Verdict::CannotJudge,
    Verdict::InPlace,
    Verdict::Added,
    Verdict::Removed,
    Verdict::OnlyInCluster,
    Verdict::Unchanged,
];

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Rollout => "rollout",
        Verdict::CannotJudge => "can't judge",
        Verdict::InPlace => "in place",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::OnlyInCluster => "only in the cluster",
        Verdict::Unchanged => "unchanged",
    }
}

/// What its verdict means for its Machines, where that isn't plain.
pub fn meaning(entry: &Entry) -> &'static str {
    match entry.verdict {
        Verdict::Removed if entry.has_machines => " (deleting it deletes its Machines)",
        Verdict::OnlyInCluster => " (kubectl apply leaves it; Helm or pruning may not)",
        _ => "",
    }
}

/// Whether there is more to say of it than its verdict.
pub fn has_details(entry: &Entry) -> bool {
    !(entry.rollout_fields.is_empty()
        && entry.in_place_fields.is_empty()
        && entry.node_changes.is_empty()
        && entry.warnings.is_empty())
}

/// What follows its name.
pub fn whereabouts(entry: &Entry) -> String {
    match &entry.cluster {
        Some(cluster) if entry.topology => format!(" (topology of Cluster {cluster})"),
        _ => String::new(),
    }
}

pub fn counts(report: &Report) -> String {
    let counts = VERDICTS.into_iter().filter_map(|it| {
        let count = report.entries().filter(|entry| entry.verdict == it).count();
        (count > 0).then(|| format!("{count} {}", verdict(it)))
    });
    match counts.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "No group is listed, and no other object changes.".to_owned(),
        counts => counts + ".",
    }
}

pub fn conclusion(report: &Report) -> String {
    let is_scheduled =
        report.entries().flat_map(|it| &it.warnings).any(|it| it.code == WarningCode::RolloutScheduled);
    let machines = match report.verdict {
        Verdict::Rollout => "Machines would be replaced or left outdated.",
        Verdict::CannotJudge => "Machines may be replaced.",
        Verdict::Removed => "What is removed loses its Machines. The groups that stay keep their Machines.",
        _ if is_scheduled => "No Machine would be replaced at once, but a rollout is scheduled.",
        _ if report.assumed => "No Machine would be replaced, if what the warnings assume holds.",
        _ => "No Machine would be replaced.",
    };
    format!("{machines}{}", if report.disruptive { " Nodes would get a disruptive change." } else { "" })
}

pub fn unjudged(Unjudged { kind, namespace, name, reason }: &Unjudged) -> String {
    format!("{kind} {namespace}/{name}: {reason}")
}

pub fn field(change: &FieldChange) -> String {
    match &change.object {
        Some(object) => format!("{object} {}", change.field),
        None => change.field.clone(),
    }
}

pub fn cause(Cause { patch, variables, template }: &Cause) -> String {
    let variables: Vec<_> = variables.iter().map(String::as_str).collect();
    match (patch, variables.as_slice()) {
        (None, _) => format!("the class's template {}", template.as_deref().unwrap_or_default()),
        (Some(patch), []) => format!("the patch {patch}"),
        (Some(patch), [only]) => format!("the variable {only}, through the patch {patch}"),
        (Some(patch), several) => format!("the variables {}, through the patch {patch}", several.join(", ")),
    }
}

pub fn kubelet_heading(recipe: &Alternative) -> &'static str {
    match (recipe.kubelet_labels.is_empty(), recipe.kubelet_taints.is_empty()) {
        (_, true) => "The two bootstrap templates differ only in the kubelet's node-labels:",
        (true, false) => "The two bootstrap templates differ only in the kubelet's taints:",
        (false, false) => "The two bootstrap templates differ only in the kubelet's node-labels and taints:",
    }
}

/// What to do about it, and the commands, if there are any.
pub fn recipe(entry: &Entry, recipe: &Alternative) -> Option<(String, String)> {
    let apply = recipe.policy.as_ref().map(|policy| format!("kubectl apply -f - <<'EOF'\n{policy}EOF"));
    let commands: Vec<_> = recipe.command.clone().into_iter().chain(apply).collect();
    let what = if recipe.kubelet_taints.is_empty() { "these labels" } else { "these" };
    let besides =
        if entry.rollout_fields.len() == 1 { "" } else { " (the other fields above would still roll)" };
    let advice =
        format!("To get {what} in place{besides}, keep the template {} and run:", recipe.keep_template);
    (!commands.is_empty()).then(|| (advice, commands.join("\n")))
}

/// Quoted only where it would be hard to see.
pub fn value(value: Option<&str>) -> String {
    match value {
        None => "(not set)".to_owned(),
        Some(value) if value.is_empty() || value.contains(char::is_control) => format!("{value:?}"),
        Some(value) => value.to_owned(),
    }
}

pub fn key(change: &LabelChange) -> String {
    match (change.old.as_deref(), change.new.as_deref()) {
        (None, Some(new)) => format!("+ {}", key_and_value(&change.key, new)),
        (Some(old), None) => format!("- {}", key_and_value(&change.key, old)),
        (old, new) => format!("~ {}: {} -> {}", change.key, value(old), value(new)),
    }
}

/// A key as kubectl writes it with its value. A taint's key ends in its effect.
fn key_and_value(key: &str, value: &str) -> String {
    let value = if value.contains(char::is_control) { format!("{value:?}") } else { value.to_owned() };
    match key.rsplit_once(':') {
        Some((key, effect)) if value.is_empty() => format!("{key}:{effect}"),
        Some((key, effect)) => format!("{key}={value}:{effect}"),
        None => format!("{key}={value}"),
    }
}
