//! What one Machine is offered, where that is not what its group is: by its failure domain, its own annotations
//! and its `ignore` annotation.

use capi_label_sync_api::policy::{PolicySpec, ValueFrom};
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{LabelKey, names};

use super::GroupPlan;
use super::gather::Sources;
use super::offers::Offers;
use crate::digest::{digest, of_machine};
use crate::refusal::is_cloud_label;
use crate::{Issue, Source};

/// A tenant chooses how long the annotation is, and each key has a line in the report.
const MAX_IGNORED: usize = 256;

fn reads_failure_domain(spec: &PolicySpec) -> bool {
    spec.labels_from.values().any(|from| *from == ValueFrom::FailureDomain)
}

fn ignore_list(machine: &Machine) -> Option<&str> {
    machine.core_extras.annotations.get(&names::IGNORE).map(AsRef::as_ref)
}

pub(crate) fn ignores(machine: &Machine, key: &LabelKey) -> bool {
    ignored_keys(machine).take(MAX_IGNORED).any(|text| text == key.as_str())
}

fn ignored_keys(machine: &Machine) -> impl Iterator<Item = &str> {
    ignore_list(machine).unwrap_or_default().split(',').map(str::trim).filter(|text| !text.is_empty())
}

impl GroupPlan {
    /// Whether a value of this label on one of the group's Nodes says what the others are to get. A cloud label
    /// may be a cloud controller's.
    pub(crate) fn is_alike_on_all_nodes(&self, key: &LabelKey) -> bool {
        !(is_cloud_label(key)
            || self.current_only.contains(key)
            || self.offers.from_failure_domain.contains_key(key))
    }

    fn is_particular(&self, machine: &Machine) -> bool {
        let reads_machines =
            |spec: &PolicySpec| reads_failure_domain(spec) || !spec.include_annotations.is_empty();
        ignore_list(machine).is_some() || self.policies().any(|(_, policy)| reads_machines(&policy.spec))
    }

    fn sources<'a>(&'a self, machine: Option<&'a Machine>) -> Option<Sources<'a>> {
        let (id, group) = self.inputs.group.as_ref()?;
        Some(Sources { kind: id.kind, group, cluster: self.cluster(), selected: &self.selected, machine })
    }

    /// What `labelsFrom` reads, where that is the same for the whole group.
    pub(crate) fn name_for(&self, from: ValueFrom) -> Option<&str> {
        self.sources(None)?.value(from)
    }

    /// The labels whose value each Machine's failure domain decides.
    #[doc(hidden)]
    pub fn labels_from_failure_domain(&self) -> impl Iterator<Item = (&LabelKey, &Source)> {
        self.offers.from_failure_domain.iter()
    }

    /// `None` when they are the group's.
    pub(crate) fn offers_to(&self, machine: Option<&Machine>) -> Option<Offers> {
        let machine = machine.filter(|machine| self.is_particular(machine))?;
        let mut offers = self.sources(Some(machine))?.gather();
        for (position, text) in ignored_keys(machine).enumerate() {
            match text.parse::<LabelKey>() {
                _ if position == MAX_IGNORED => {
                    offers.issues.push(Issue::TooManyIgnored(MAX_IGNORED));
                    break;
                }
                Ok(key) if offers.ignored.contains(&key) => {}
                Ok(key) => self.ignore(key, machine, &mut offers),
                Err(_) => offers.issues.push(Issue::NotAKeyToIgnore(text.chars().take(320).collect())),
            }
        }
        Some(offers)
    }

    fn ignore(&self, key: LabelKey, machine: &Machine, offers: &mut Offers) {
        let giver = offers.let_go(&key).or_else(|| self.pruned_by(&key).cloned().map(Source::Policy));
        let giver = if self.template_has(Some(machine), &key) { Some(Source::Template) } else { giver };
        offers.issues.push(Issue::Ignored { key, giver });
    }

    /// All that the group's report depends on in one of its Machines.
    pub(crate) fn digest_of(&self, machine: &Machine) -> u64 {
        let common = of_machine(machine);
        if !self.is_particular(machine) {
            return common;
        }
        // A dry run's patterns count too, since its counts depend on them.
        let patterns: Vec<_> =
            self.policies().flat_map(|(_, policy)| &policy.spec.include_annotations).collect();
        let annotations = machine.core_extras.annotations.iter();
        let included: Vec<_> =
            annotations.filter(|(key, _)| patterns.iter().any(|it| it.matches(key))).collect();
        digest(&(common, &machine.failure_domain, ignore_list(machine), included))
    }
}
