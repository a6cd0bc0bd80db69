//! `explain nlp/NAME`: what a policy selects, gives and loses to others.

mod explanation;
mod survey;

use anyhow::{Result, bail};
use capi_label_sync_api::view::Policy;
use capi_label_sync_api::{LabelKey, Namespace};
use capi_label_sync_plan::Kind;

use self::explanation::PolicyExplanation;
use crate::fleet::{Candidate, Fleet, Query, Scope};

/// Every policy that was read, the global ones too.
pub fn candidates(fleet: &Fleet) -> Vec<Candidate> {
    let names = fleet.inventory.names(&Kind::NodeLabelPolicy).into_iter();
    names.map(|(namespace, name)| Candidate::policy(namespace, name)).collect()
}

/// The namespace's own comes before a global one of the same name.
fn find<'a>(query: &Query, scope: &Scope, fleet: &'a Fleet) -> Result<&'a Policy> {
    let mut named = candidates(fleet);
    named.retain(|it| it.name == query.name);
    let is_own = |it: &Candidate| scope.namespace.as_ref() == Some(&it.namespace);
    if named.iter().any(is_own) {
        named.retain(is_own);
    }
    match &named[..] {
        [] => {
            let mut notes = fleet.notes.clone();
            notes.extend(fleet.groups.iter().find_map(|group| group.hidden_policies.as_ref()).map(
                |global| {
                    format!("You may not read the global policies in {global}, so they were not searched.")
                },
            ));
            Err(query.unknown("policy", scope, candidates(fleet), &notes))
        }
        [Candidate { namespace, name, .. }] => match fleet.inventory.policy(namespace, name) {
            Some(policy) => Ok(policy),
            None => bail!(
                "policy {namespace}/{name} can't be decoded, so it gives nothing and nothing is removed where it \
                 could reach. Correct or delete it"
            ),
        },
        several => Err(query.ambiguous(several)),
    }
}

/// Only reports say which namespace is the global one, and that one often has none of its own.
fn may_reach_further(policy: &Policy, fleet: &Fleet) -> bool {
    let is_its_own = |global: &Namespace| *global == policy.meta.namespace;
    let mut globals =
        fleet.groups.iter().filter_map(|it| it.status()?.controller.global_policy_namespace.as_ref());
    globals.any(is_its_own) || fleet.groups.iter().all(|group| group.status().is_none())
}

pub async fn explain(
    query: &Query,
    mut scope: Scope,
    fleet: &Fleet,
    key: Option<&LabelKey>,
) -> Result<PolicyExplanation> {
    let policy = find(query, &scope, fleet)?;
    let mut explanation = survey::explain(fleet, &scope, policy, key);
    if scope.namespace.as_ref() != Some(&policy.meta.namespace) || !may_reach_further(policy, fleet) {
        return Ok(explanation);
    }
    scope.namespace = None;
    match Fleet::read(&scope).await {
        Ok(everywhere) => {
            let newer = everywhere.inventory.policy(&policy.meta.namespace, &policy.meta.name);
            let wider = newer.map(|policy| survey::explain(&everywhere, &scope, policy, key));
            explanation = wider.filter(|wider| wider.global).unwrap_or(explanation);
        }
        Err(error) => explanation.notes.push(format!(
            "If this is a global policy, it reaches namespaces that were not read: {error:#}."
        )),
    }
    Ok(explanation)
}
