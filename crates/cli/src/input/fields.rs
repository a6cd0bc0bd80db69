//! Checks the fields that decide an answer, while their lines are still known.

use capi_label_sync_api::{LabelKey, LabelValue, names::CORE_API_GROUP};
use capi_label_sync_judge::{Fault, Kind, POLICY_VERSION, Step};
use capi_label_sync_yaml::{Flaw, Node, Value};

/// What a field must hold, if it is there.
#[derive(Clone, Copy)]
enum Rule {
    Text,
    Name,
    Time,
    Labels,
    Annotations,
    /// Any shape, with no variable left in it.
    Rendered,
}

/// Paths are dotted. `[]` is each item of a list, and `a|b` is both keys.
type Rules = &'static [(&'static str, Rule)];

const METADATA: Rules = &[
    ("metadata.name|namespace", Rule::Name),
    ("metadata.labels", Rule::Labels),
    ("metadata.annotations", Rule::Annotations),
];

const WORKERS: Rules = &[
    ("spec.clusterName", Rule::Text),
    ("spec.rolloutAfter", Rule::Time),
    ("spec.rollout.after", Rule::Time),
    ("spec.selector.matchLabels", Rule::Labels),
    ("spec.selector.matchExpressions.[].key|operator", Rule::Text),
    ("spec.selector.matchExpressions.[].values.[]", Rule::Text),
    ("spec.template.metadata.labels", Rule::Labels),
    ("spec.template.spec.version|failureDomain", Rule::Text),
    ("spec.template.spec.bootstrap.dataSecretName", Rule::Text),
    ("spec.template.spec.bootstrap.configRef.apiVersion|apiGroup|kind|name", Rule::Text),
    ("spec.template.spec.infrastructureRef.apiVersion|apiGroup|kind|name", Rule::Text),
];

const CONTROL_PLANE: Rules = &[
    ("spec.version", Rule::Text),
    ("spec.rolloutAfter", Rule::Time),
    ("spec.rollout.after", Rule::Time),
    ("spec.machineTemplate.metadata.labels", Rule::Labels),
    ("spec.machineTemplate.infrastructureRef.name", Rule::Text),
    ("spec.machineTemplate.spec.infrastructureRef.name", Rule::Text),
];

const CLUSTER: Rules = &[
    ("spec.topology.class|classRef", Rule::Rendered),
    ("spec.topology.classNamespace", Rule::Name),
    ("spec.topology.classRef.namespace", Rule::Name),
    ("spec.topology.version", Rule::Text),
    ("spec.topology.controlPlane.metadata.labels", Rule::Labels),
    ("spec.topology.controlPlane.metadata.annotations", Rule::Annotations),
    ("spec.topology.controlPlane.rollout.after", Rule::Time),
    ("spec.topology.workers.machineDeployments|machinePools.[].name|class|failureDomain", Rule::Text),
    ("spec.topology.workers.machineDeployments|machinePools.[].metadata.labels", Rule::Labels),
    ("spec.topology.workers.machineDeployments|machinePools.[].metadata.annotations", Rule::Annotations),
    ("spec.topology.workers.machineDeployments.[].rollout.after", Rule::Time),
];

const HEALTH_CHECK: Rules = &[("spec.clusterName", Rule::Text), ("spec.selector.matchLabels", Rule::Labels)];

const POLICY: Rules = &[
    ("spec.labels|initialLabels", Rule::Labels),
    ("spec.annotations", Rule::Annotations),
    ("spec.taints|restartTaints|initialTaints.[].value", Rule::Text),
    ("spec.clusterSelector|groupSelector.matchLabels", Rule::Labels),
    ("spec.include|includeAnnotations|prune|groupNames|groupKinds.[]", Rule::Text),
    ("spec.clusterSelector|groupSelector|labelsFrom|roles", Rule::Rendered),
];

const BUDGET: Rules = &[
    ("spec.clusterSelector|groupSelector|healthy.matchLabels", Rule::Labels),
    ("spec.keys|groupNames|groupKinds.[]", Rule::Text),
    ("spec.clusterSelector|groupSelector|healthy|maxNodes", Rule::Rendered),
];

/// A group, Cluster, policy or budget that we can't read must not be skipped like another kind.
pub fn check_type(object: &Node, api_version: &str, kind: &str) -> Result<(), Flaw> {
    let node = object.get("apiVersion").unwrap_or(object);
    if let Some(ours) =
        ["NodeLabelPolicy", "NodeLabelBudget"].into_iter().find(|it| kind.eq_ignore_ascii_case(it))
        && (api_version, kind) != (POLICY_VERSION, ours)
    {
        return Err(
            node.flaw(format!("no API server has {kind} of {api_version}: use {ours} of {POLICY_VERSION}"))
        );
    }
    if let Some(meant) = Kind::meant_by(api_version, kind) {
        let node = object.get("kind").unwrap_or(object);
        return Err(
            node.flaw(format!("no API server has the kind {kind}: write {meant}, if that is what you meant"))
        );
    }
    if api_version.contains(CORE_API_GROUP) && !kind.is_ascii() {
        let node = object.get("kind").unwrap_or(object);
        return Err(node.flaw(format!("no API server has the kind {kind}: write it in ASCII letters")));
    }
    if kind != "MachineDeployment" {
        return Ok(());
    }
    rendered(node, "apiVersion")?;
    match api_version.strip_prefix(CORE_API_GROUP) {
        None | Some("/v1beta1" | "/v1beta2") => Ok(()),
        Some(_) => {
            Err(node
                .flaw(format!("can't judge a MachineDeployment of {api_version}: use v1beta1 or v1beta2")))
        }
    }
}

pub fn check(object: &Node, kind: Kind) -> Result<(), Flaw> {
    let rules = match kind {
        Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool => WORKERS,
        Kind::ControlPlane => CONTROL_PLANE,
        Kind::ClusterClass => &[],
        Kind::HealthCheck => HEALTH_CHECK,
        Kind::Cluster => CLUSTER,
        Kind::Policy => POLICY,
        Kind::Budget => BUDGET,
        Kind::Machine | Kind::Template | Kind::Provided | Kind::Foreign => return Ok(()),
    };
    for (path, rule) in METADATA.iter().chain(rules) {
        walk(object, "", path, *rule)?;
    }
    match object.get("metadata").and_then(|metadata| metadata.get("name")?.text()) {
        None | Some("") => Err(object.flaw("metadata.name is missing")),
        Some(_) => Ok(()),
    }
}

/// Finds the line of whatever an API server would refuse in a policy or a budget.
pub fn locate(object: &Node, fault: &Fault) -> Flaw {
    let mut nearest = object;
    for step in &fault.path {
        let child = match (step, &nearest.value) {
            (Step::Key(key), _) => nearest.get(key),
            (Step::Index(index), Value::List(items)) => items.get(*index),
            (Step::Index(_), _) => None,
        };
        let Some(child) = child else { break };
        nearest = child;
    }
    nearest.flaw(fault.to_string())
}

fn walk(node: &Node, field: &str, rest: &str, rule: Rule) -> Result<(), Flaw> {
    if matches!(node.unambiguous()?.value, Value::Null) {
        return Ok(());
    }
    let (step, rest) = rest.split_once('.').unwrap_or((rest, ""));
    match (step, &node.value) {
        ("", _) => match rule {
            Rule::Text => text(node, field).map(drop),
            Rule::Name => name(node, field),
            Rule::Time => time(node, field),
            Rule::Labels => labels(node, field),
            Rule::Annotations => annotations(node, field),
            Rule::Rendered => rendered(node, field),
        },
        ("[]", Value::List(items)) => items
            .iter()
            .enumerate()
            .try_for_each(|(i, item)| walk(item, &format!("{field}[{i}]"), rest, rule)),
        ("[]", _) => Err(wrong_shape(node, field, "a list")),
        (keys, Value::Map(_)) => keys.split('|').try_for_each(|key| {
            let dot = if field.is_empty() { "" } else { "." };
            node.get(key).map_or(Ok(()), |child| walk(child, &format!("{field}{dot}{key}"), rest, rule))
        }),
        _ => Err(wrong_shape(node, field, "a map")),
    }
}

fn wrong_shape(node: &Node, field: &str, shape: &str) -> Flaw {
    let variable = node.text().and_then(|text| no_variable(node, field, text).err());
    variable.unwrap_or_else(|| node.flaw(format!("{field} must be {shape}")))
}

fn text<'a>(node: &'a Node, field: &str) -> Result<&'a str, Flaw> {
    match &node.unambiguous()?.value {
        Value::Text(text) => no_variable(node, field, text).map(|()| &**text),
        Value::Literal(written) => Err(node.flaw(format!(
            "{field} is an unquoted {written}, which is a boolean or a number and not text: write \"{written}\""
        ))),
        Value::Null => Err(node.flaw(format!("{field} has no value: write \"\" for an empty one"))),
        _ => Err(wrong_shape(node, field, "text")),
    }
}

/// Names end up in commands that people paste, and this is all that the API server allows anyway.
fn name(node: &Node, field: &str) -> Result<(), Flaw> {
    let text = text(node, field)?;
    if text.starts_with('-') || !text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
        return Err(
            node.flaw(format!("{field} is {text:?}: use lowercase letters and digits, joined by - or ."))
        );
    }
    Ok(())
}

fn time(node: &Node, field: &str) -> Result<(), Flaw> {
    let text = text(node, field)?;
    text.parse::<jiff::Timestamp>()
        .map(drop)
        .map_err(|_| node.flaw(format!("{field} is {text:?}: write a time such as 2026-01-31T12:00:00Z")))
}

fn labels(node: &Node, field: &str) -> Result<(), Flaw> {
    let Value::Map(entries) = &node.value else { return Err(wrong_shape(node, field, "a map")) };
    entries.iter().try_for_each(|(key, node)| {
        no_variable(node, field, key)?;
        let field = format!("{field}[{key:?}]");
        let value = text(node, &field)?;
        let label = key.parse::<LabelKey>().and(value.parse::<LabelValue>());
        label.map(drop).map_err(|cause| node.flaw(format!("{field}={value:?} is not a label: {cause}")))
    })
}

/// Any text will do here, a `$` included.
fn annotations(node: &Node, field: &str) -> Result<(), Flaw> {
    let Value::Map(entries) = &node.value else { return Err(wrong_shape(node, field, "a map")) };
    let mut others = entries.iter().filter(|(_, node)| node.text().is_none());
    others.try_for_each(|(key, node)| text(node, &format!("{field}[{key:?}]")).map(drop))
}

fn rendered(node: &Node, field: &str) -> Result<(), Flaw> {
    match &node.value {
        Value::Text(text) => no_variable(node, field, text),
        Value::List(items) => items.iter().try_for_each(|item| rendered(item, field)),
        Value::Map(entries) => {
            entries.iter().try_for_each(|(key, node)| rendered(node, &format!("{field}.{key}")))
        }
        _ => Ok(()),
    }
}

/// No name, label, version or time has a `$` or `{{` of its own.
fn no_variable(node: &Node, field: &str, text: &str) -> Result<(), Flaw> {
    if text.contains('$') || text.contains("{{") {
        return Err(node.flaw(format!(
            "{field} has a variable left in it, {text:?}: substitute it first, with `clusterctl generate yaml` \
             or `envsubst`"
        )));
    }
    Ok(())
}
