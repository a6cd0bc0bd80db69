//! The commonest needless rollout: Node labels or taints for the kubelet, in a bootstrap template whose name
//! ends in a checksum of its contents.

use std::collections::BTreeMap;

use capi_label_sync_api::{LabelValue, Taint, names::DEPLOYMENT_NAME};
use serde_json::{Value as Json, json};

use crate::{
    fields::changed_keys,
    group::Group,
    json,
    kubeadm::{Config, INIT, JOIN},
    nodes::{Obstacle, Planned},
    object::POLICY_VERSION,
    report::{Alternative, Entry, LabelChange, WarningCode},
    sides::Sides,
};

/// A KubeadmConfigTemplate's spec, taken apart.
struct Bootstrap {
    labels: BTreeMap<String, String>,
    /// Values by `key:Effect`.
    taints: BTreeMap<String, String>,
    rest: Json,
}

impl Bootstrap {
    fn of(template: &Json) -> Option<Self> {
        if template["kind"] != "KubeadmConfigTemplate" {
            return None;
        }
        let spec = json::at(template, "spec.template.spec").clone();
        let mut rest = Config::new(spec, template["apiVersion"].as_str()?).json;
        // A worker only ever joins.
        let [on_join, _on_init] = [JOIN, INIT].map(|part| Registration::take(&mut rest, part));
        json::drop_empty(&mut rest);
        let labels = entries(&on_join.labels).map(key_and_value).collect();
        let listed = json::items(&on_join.listed_taints).map(|taint| {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|it| taint[it].as_str().unwrap_or_default());
            (format!("{key}:{effect}"), value.to_owned())
        });
        let flagged = entries(&on_join.taints).map(|taint| {
            let (pair, effect) = taint.rsplit_once(':').unwrap_or((taint, ""));
            let (key, value) = key_and_value(pair);
            (format!("{key}:{effect}"), value)
        });
        // kubeadm passes the list in that same argument, which one that is given overrides.
        let taints = if on_join.taints.is_empty() { listed.collect() } else { flagged.collect() };
        Some(Self { labels, taints, rest })
    }
}

/// What a kubelet is told to register its Node with.
#[derive(Default)]
struct Registration {
    labels: Vec<String>,
    taints: Vec<String>,
    listed_taints: Json,
}

impl Registration {
    fn take(config: &mut Json, part: &str) -> Self {
        let listed_taints = json::take(config, &format!("{part}.nodeRegistration.taints"));
        let mut taken = Self { listed_taints, ..Self::default() };
        let path = format!("{part}.nodeRegistration.kubeletExtraArgs");
        let Some(Json::Array(arguments)) = json::at_mut(config, &path) else { return taken };
        arguments.retain(|argument| {
            let list = match argument["name"].as_str() {
                Some("node-labels") => &mut taken.labels,
                Some("register-with-taints") => &mut taken.taints,
                _ => return true,
            };
            list.extend(argument["value"].as_str().map(str::to_owned));
            false
        });
        // The order of different arguments means nothing to the kubelet.
        arguments.sort_by_cached_key(|argument| argument["name"].to_string());
        taken
    }
}

fn entries(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

fn key_and_value(pair: &str) -> (String, String) {
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    (key.trim().to_owned(), value.trim().to_owned())
}

fn changes(maps: Sides<&BTreeMap<String, String>>) -> Vec<LabelChange> {
    let change = |(key, values): (&String, Sides<Option<&String>>)| LabelChange {
        key: key.clone(),
        old: values.old.cloned(),
        new: values.new.cloned(),
        source: "kubelet".to_owned(),
    };
    changed_keys(maps).map(change).collect()
}

/// If the group moves from one template to the other for its Nodes' labels and taints alone, says how to do without.
pub fn suggest(templates: Sides<&Json>, group: &Group, planned: &Planned, entry: &mut Entry) {
    let Some(bootstraps) = templates.map(Bootstrap::of).both() else { return };
    let kubelet_labels = changes(bootstraps.as_ref().map(|it| &it.labels));
    let kubelet_taints = changes(bootstraps.as_ref().map(|it| &it.taints));
    let count = kubelet_labels.len() + kubelet_taints.len();
    if bootstraps.as_ref().map(|it| &it.rest).differ() || !(1..=MAX_KEYS).contains(&count) {
        return;
    }

    let mut recipe = Recipe::default();
    for change in &kubelet_labels {
        recipe.add_label(change, planned, entry);
    }
    for change in &kubelet_taints {
        match taint(change, planned) {
            Ok(taint) => recipe.taints.push(taint),
            Err(why) => {
                let message = format!("taint {:?} can't be changed in place: {why}", change.key);
                entry.warn(WarningCode::LabelRefused, message);
            }
        }
    }
    let policy = recipe.policy(group);
    if policy.is_some() && !group.view.meta.labels.contains_key(&DEPLOYMENT_NAME) {
        recipe.set.push(format!("{DEPLOYMENT_NAME}={}", entry.name));
    }
    let command = (!recipe.set.is_empty()).then(|| {
        let Entry { namespace, name, .. } = &entry;
        format!("kubectl label machinedeployment {name} -n {namespace} --overwrite {}", recipe.set.join(" "))
    });
    let keep_template = json::shown(&templates.old["metadata"]["name"]);
    entry.in_place_alternative =
        Some(Alternative { keep_template, kubelet_labels, kubelet_taints, command, policy });
}

/// No list of a policy takes more.
const MAX_KEYS: usize = 128;

fn taint(change: &LabelChange, planned: &Planned) -> Result<Taint, String> {
    let value = change.new.as_deref().ok_or(
        "a policy takes back only the taints that it gave, and the kubelet of each new Node would still set this one",
    )?;
    let taint = change.key.parse().and_then(|id: capi_label_sync_api::TaintId| {
        Ok(Taint { key: id.key, effect: id.effect, value: value.parse()? })
    });
    let taint = taint.map_err(|cause| cause.to_string())?;
    planned.taint_refusal(&taint).map_or(Ok(taint), Err)
}

/// Only valid names, keys and values get here, so none needs quoting in a shell.
#[derive(Default)]
struct Recipe<'a> {
    set: Vec<String>,
    include: Vec<&'a str>,
    /// The kubelet of each new Node will go on setting these.
    prune: Vec<&'a str>,
    taints: Vec<Taint>,
}

impl<'a> Recipe<'a> {
    fn add_label(
        &mut self,
        LabelChange { key, new, .. }: &'a LabelChange,
        planned: &Planned,
        entry: &mut Entry,
    ) {
        match planned.obstacle(key, new.as_deref()) {
            Some(Obstacle::Refused(why)) => {
                return entry.warn(
                    WarningCode::LabelRefused,
                    format!("label {key:?} can't be changed in place: {why}"),
                );
            }
            Some(Obstacle::OutOfScope) => self.include.push(key),
            None => {}
        }
        match new {
            Some(value) => self.set.push(format!("{key}={value}")),
            None => self.prune.push(key),
        }
    }

    /// It selects this one group, since its taints and its pruning would be wrong for any other.
    fn policy(&self, group: &Group) -> Option<String> {
        let lists =
            [("include", json!(self.include)), ("prune", json!(self.prune)), ("taints", json!(self.taints))];
        let lists = lists.into_iter().filter(|(_, items)| !json::is_empty(items));
        let lists: Vec<_> = lists.map(|(field, items)| format!("  {field}: {items}\n")).collect();
        let meta = &group.view.meta;
        (!lists.is_empty()).then(|| {
            format!(
                "apiVersion: {POLICY_VERSION}\n\
                 kind: NodeLabelPolicy\n\
                 metadata: {{name: \"{name}-node-labels\", namespace: {namespace:?}}}\n\
                 spec:\n  \
                   groupSelector: {{matchLabels: {{{DEPLOYMENT_NAME}: {selected:?}}}}}\n{lists}",
                name = meta.name,
                namespace = meta.namespace.as_str(),
                selected = meta.labels.get(&DEPLOYMENT_NAME).map_or(meta.name.as_str(), LabelValue::as_str),
                lists = lists.concat(),
            )
        })
    }
}
