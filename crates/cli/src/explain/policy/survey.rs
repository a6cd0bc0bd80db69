//! Asks the plan of each group within a policy's reach what becomes of the policy there.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::LabelKey;
use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::report::{Condition, Finding, KeyField, KeyUse};
use capi_label_sync_api::view::Policy;
use capi_label_sync_plan::policy_keys::{PolicyKey, Standing, keys_in};
use capi_label_sync_plan::{NodeKey, Source};

use super::explanation::{KeyRow, KeyState, PolicyExplanation, Rival, SelectedGroup};
use crate::fleet::{Fleet, FleetGroup, Scope, Sort};

fn row(key: &NodeKey, value: &str, state: KeyState, other: Option<Rival>) -> KeyRow {
    let (field, name, effect) = key.parts();
    KeyRow {
        field,
        key: name.clone(),
        value: (field != KeyField::Annotation && key.key_use() != Some(KeyUse::Absent))
            .then(|| value.to_owned()),
        effect,
        on_restart: matches!(key, NodeKey::RestartTaint(_)),
        key_use: key.key_use(),
        state,
        other,
        groups: Vec::new(),
    }
}

fn rival(source: &Source, value: Option<String>) -> Rival {
    Rival { source: source.kind(), policy: source.policy().map(ToString::to_string), value }
}

/// The plan lacks the global policies that the user may not read. The report has the labels that they win.
fn hidden_winner(group: &FleetGroup, key: &NodeKey) -> Option<Rival> {
    let global = format!("{}/", group.hidden_policies.as_ref()?);
    let label = group.status()?.labels.iter().find(|label| NodeKey::Label(label.key.clone()) == *key)?;
    let policy = label.policy.clone().filter(|policy| policy.starts_with(&global))?;
    Some(Rival { source: label.source, policy: Some(policy), value: Some(label.value.to_string()) })
}

fn judged(PolicyKey { key, value, standing }: &PolicyKey, group: &FleetGroup, is_live: bool) -> KeyRow {
    let (state, other) = match (standing, hidden_winner(group, key)) {
        (Standing::Refused, _) => (KeyState::Refused, None),
        (_, Some(winner)) if is_live && winner.value.as_ref() == Some(value) => {
            (KeyState::Shared, Some(winner))
        }
        (_, Some(winner)) if is_live => (KeyState::Outranked, Some(winner)),
        (Standing::Given, _) if is_live => (KeyState::Given, None),
        (Standing::Given, _) => (KeyState::WouldGive, None),
        (Standing::Included(source), _) => (KeyState::Included, Some(rival(source, None))),
        (Standing::Shared(source), _) => (KeyState::Shared, Some(rival(source, None))),
        (Standing::Outranked { winner, value }, _) => {
            let value = (!matches!(key, NodeKey::Annotation(_))).then(|| value.clone());
            (KeyState::Outranked, Some(rival(winner, value)))
        }
    };
    row(key, value, state, other)
}

fn is_within_reach(group: &FleetGroup, policy: &Policy) -> bool {
    let namespace = &policy.meta.namespace;
    group.plan.namespace() == namespace
        || group.plan.installation().global_policy_namespace.as_ref() == Some(namespace)
}

fn selected_group(group: &FleetGroup, fleet: &Fleet) -> SelectedGroup {
    let report = group.believable(&fleet.inventory.digests(&group.plan), false);
    let verdict = FleetGroup::verdict(report.clone());
    SelectedGroup {
        namespace: group.plan.namespace().clone(),
        cluster: group.plan.cluster().meta.name.clone(),
        kind: group.id.kind,
        name: group.name.clone(),
        nodes: report.ok().map(|status| status.nodes.clone()),
        synced: verdict.is_synced,
        reason: verdict.reason,
    }
}

/// Its `Ready` condition, unless that is about an earlier spec.
fn readiness(policy: &Policy) -> Option<Condition> {
    let status =
        policy.status.as_ref().filter(|status| status.observed_generation == policy.meta.generation)?;
    status.conditions.iter().find(|condition| condition.kind == Condition::READY).cloned()
}

#[derive(Default)]
struct Survey {
    groups: Vec<SelectedGroup>,
    keys: Vec<KeyRow>,
    findings: Vec<Finding>,
    notes: BTreeSet<String>,
}

impl Survey {
    fn add(&mut self, group: &FleetGroup, (id, policy): (&PolicyRef, &Policy), fleet: &Fleet) {
        let name = format!("{}/{}", group.plan.namespace(), group.name);
        self.groups.push(selected_group(group, fleet));
        for key in group.plan.keys_of(id).iter().flatten() {
            let new = judged(key, group, !policy.spec.dry_run);
            match self.keys.iter_mut().find(|known| KeyRow { groups: Vec::new(), ..(**known).clone() } == new)
            {
                Some(known) => known.groups.push(name.clone()),
                None => self.keys.push(KeyRow { groups: vec![name.clone()], ..new }),
            }
        }
        for issue in group.plan.problems_of(id) {
            let message = issue.to_string();
            if self.findings.iter().all(|known| known.message != message) {
                let key = issue.key().map(str::to_owned);
                self.findings.push(Finding {
                    reason: issue.reason().to_owned(),
                    key,
                    message,
                    count: 0,
                    example: None,
                });
            }
        }
        if let Some(other) = group.plan.roles_outranked_by(id) {
            self.notes.insert(format!("Its roles don't count where policy {other} selects the group too."));
        }
        self.notes.extend(group.controller.note().into_iter().chain(group.budget_notes()));
        self.notes.extend(group.hidden_policies.as_ref().map(|global| {
            format!(
                "You may not read the global policies in {global}. It may lose more to them than is shown."
            )
        }));
    }
}

pub fn explain(fleet: &Fleet, scope: &Scope, policy: &Policy, only: Option<&LabelKey>) -> PolicyExplanation {
    let meta = &policy.meta;
    let mut survey = Survey::default();
    let mut not_selected = BTreeMap::new();
    for group in fleet.groups.iter().filter(|group| is_within_reach(group, policy)) {
        match group.plan.policies().find(|(id, _)| id.namespace == meta.namespace && id.name == meta.name) {
            Some(selecting) => survey.add(group, selecting, fleet),
            None => *not_selected.entry(group.plan.mismatch(&policy.spec)).or_default() += 1,
        }
    }
    let Survey { groups, mut keys, mut findings, notes } = survey;
    if groups.is_empty() {
        keys.extend(
            keys_in(&policy.spec).iter().map(|(key, value)| row(key, value, KeyState::NoGroups, None)),
        );
    }
    if let Some(only) = only {
        keys.retain(|row| row.key == *only);
        findings.retain(|finding| finding.key.as_ref().is_none_or(|key| key == only.as_str()));
    }
    keys.sort_by_key(|row| (row.field, row.key.clone()));

    let is_global = fleet
        .groups
        .iter()
        .any(|it| it.plan.installation().global_policy_namespace.as_ref() == Some(&meta.namespace));
    let mut notes: Vec<_> = notes.into_iter().chain(fleet.notes.iter().cloned()).collect();
    if scope.cluster.is_some() || (is_global && scope.namespace.is_some()) {
        notes.push(format!("Only {scope} was looked at. For all that it selects, use -A and no --cluster."));
    }
    PolicyExplanation {
        kind: Sort::Policy,
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        global: is_global,
        dry_run: policy.spec.dry_run,
        priority: policy.spec.priority,
        ready: readiness(policy),
        groups,
        not_selected,
        keys,
        prune: policy.spec.prune.clone(),
        include_annotations: policy.spec.include_annotations.clone(),
        findings,
        notes,
    }
}
