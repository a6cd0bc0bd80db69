//! The names in a policy's `groupNames` that select no group, which is how a misspelt one shows.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::view::Policy;
use capi_label_sync_api::{Name, Namespace};

use crate::GroupPlan;

const MAX_NAMED: usize = 5;

/// For each policy, the names that none of the groups so far goes by.
#[derive(Debug, Default)]
pub struct UnmatchedNames(BTreeMap<(Namespace, Name), BTreeSet<Name>>);

impl UnmatchedNames {
    pub fn add(&mut self, group: &GroupPlan) {
        for (id, policy) in group.policies().filter(|(_, policy)| !policy.spec.group_names.is_empty()) {
            let others = group.names_of_others(&policy.spec.group_names);
            let known = self.0.entry((id.namespace.clone(), id.name.clone()));
            known.and_modify(|unmatched| unmatched.retain(|name| others.contains(name))).or_insert(others);
        }
    }

    pub fn of(&self, policy: &Policy) -> BTreeSet<Name> {
        let known = self.0.get(&(policy.meta.namespace.clone(), policy.meta.name.clone()));
        known.cloned().unwrap_or_else(|| policy.spec.group_names.iter().cloned().collect())
    }
}

/// `None` when there are none.
pub fn in_words(unmatched: &BTreeSet<Name>) -> Option<String> {
    let named: Vec<_> = unmatched.iter().take(MAX_NAMED).map(|name| format!("{:?}", name.as_str())).collect();
    let more = match unmatched.len() {
        0 => return None,
        1..=MAX_NAMED => String::new(),
        all => format!(" and {} more", all - MAX_NAMED),
    };
    Some(format!(
        "groupNames selects nothing by {}{more}. Check the spelling, the selectors and groupKinds",
        named.join(", ")
    ))
}
