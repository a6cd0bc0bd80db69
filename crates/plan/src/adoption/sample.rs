//! One member with its Node, and whose each key is there.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Manager, Node, Provenance};
use capi_label_sync_api::{LabelKey, TaintId};

use super::finding::Key;
use super::known_keys;
use super::writers::{Owner, Writer, writer};
use crate::member::Extra;
use crate::{GroupPlan, Member, Plan, Source};

/// A member that has a Node.
pub(super) struct Sample<'a> {
    pub member: Member<'a>,
    pub node: &'a Node,
    pub provenance: &'a Provenance,
    pub record: &'a Record,
    /// What the controller would do with no new policy.
    pub plan: Plan,
}

/// Whose a key is on one Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    /// A source or core has it. Nothing can make it a new policy's.
    Given(Owner),
    /// A source has another value, which the controller is going to write.
    Contradicted(Source),
    By(Writer),
    /// A taint, in a list that a person or a known program changed last.
    Presumed,
    MaybeOwned(Manager),
    Untraced,
}

impl<'a> Sample<'a> {
    pub(super) fn keys(&self) -> impl Iterator<Item = (Key, &'a str)> {
        let node = self.node;
        let labels = node.labels.iter().map(|(key, value)| (Key::Label(key.clone()), value.as_str()));
        let annotations = node.annotations.iter().map(|(key, value)| {
            let key = key.parse().map_or_else(|_| Key::OddAnnotation(key.to_string()), Key::Annotation);
            (key, value.as_str())
        });
        let taints = node.taints.iter().map(|taint| {
            (Key::Taint(TaintId { key: taint.key.clone(), effect: taint.effect }), taint.value.as_str())
        });
        labels.chain(annotations).chain(taints)
    }

    fn machine(&self) -> Option<&Machine> {
        self.member.machine()
    }

    fn is_cores(&self, group: &GroupPlan, id: &impl Extra) -> bool {
        id.is_listed(self.node) || id.is_cores(group, self.machine(), Some(self.node))
    }

    /// The source that gives the key today, with its value.
    fn source<'g>(&'g self, group: &'g GroupPlan, key: &Key) -> Option<(&'g Source, &'g str)> {
        let offers = self.plan.offers(group);
        match key {
            Key::Label(key) => {
                let verdict = self.plan.labels.get(key)?;
                Some((verdict.source.as_ref()?, verdict.value.as_ref()?.as_str()))
            }
            Key::Annotation(key) => offers.annotations.get(key).map(|it| (&it.source, it.value.as_str())),
            Key::Taint(id) => offers.taints.get(id).map(|it| (&it.source, it.value.as_str())),
            Key::OddAnnotation(_) => None,
        }
    }

    fn given(&self, group: &GroupPlan, key: &Key, value: &str) -> Option<Claim> {
        let source = self.source(group, key);
        if let Some((source, _)) = source.filter(|(_, wanted)| *wanted != value) {
            return Some(Claim::Contradicted(source.clone()));
        }
        let offers = self.plan.offers(group);
        if let Key::Taint(id) = key
            && let Some(source) = offers.absent_taints.get(id)
        {
            return Some(Claim::Contradicted(source.clone()));
        }
        let record = self.plan.whole_record.as_deref().unwrap_or(self.record);
        let (is_cores, is_recorded) = match key {
            Key::Label(key) => (
                self.node.core_list.contains(key),
                record.labels.contains_key(key) || offers.initial_labels.contains_key(key),
            ),
            Key::Annotation(key) => (self.is_cores(group, key), record.annotations.contains_key(key)),
            Key::Taint(id) => (
                self.is_cores(group, id),
                record.taints.contains_key(id)
                    || record.restart_taints.contains_key(id)
                    || offers.restart_taints.contains_key(id)
                    || offers.initial_taints.contains_key(id),
            ),
            Key::OddAnnotation(_) => (false, false),
        };
        if is_cores && !is_recorded {
            return Some(Claim::Given(Owner::ClusterApi));
        }
        (is_recorded || source.is_some()).then_some(Claim::Given(Owner::LabelSync))
    }

    /// A key that a program holds too is that program's.
    fn writer(&self, managers: Vec<&Manager>) -> Option<Writer> {
        let writers = managers.into_iter().filter_map(|manager| writer(manager, self.provenance));
        writers.min_by_key(|writer| match writer {
            Writer::Other(_) => 0,
            Writer::Unfamiliar(_) => 1,
            Writer::Person => 2,
        })
    }

    fn by_managers(&self, key: Option<&LabelKey>, managers: Vec<&Manager>) -> Claim {
        let known = key.and_then(known_keys::of_label_or_annotation).map(Writer::Other);
        match self.writer(managers) {
            Some(certain @ (Writer::Person | Writer::Other(_))) => Claim::By(certain),
            unsure => known.or(unsure).map_or(Claim::Untraced, Claim::By),
        }
    }

    /// Kubernetes itself changes the list whenever a Node comes or goes, so its holder proves little.
    fn of_taint(&self, id: &TaintId) -> Claim {
        if let Some(owner) = known_keys::of_taint(&id.key) {
            return Claim::By(Writer::Other(owner));
        }
        match self.writer(self.provenance.of_taints()) {
            None => Claim::Untraced,
            // A kubelet sets taints only as it registers, so nobody has added one since.
            Some(Writer::Other(Owner::Kubelet)) => Claim::By(Writer::Other(Owner::Kubelet)),
            // Core's own binary has this name.
            Some(Writer::Other(Owner::Program(manager))) if manager.as_str() != "manager" => {
                Claim::MaybeOwned(manager)
            }
            Some(unfamiliar @ Writer::Unfamiliar(_)) => Claim::By(unfamiliar),
            Some(Writer::Person | Writer::Other(_)) => Claim::Presumed,
        }
    }

    pub(super) fn claim(&self, group: &GroupPlan, key: &Key, value: &str) -> Claim {
        let provenance = self.provenance;
        self.given(group, key, value).unwrap_or_else(|| match key {
            Key::Label(key) => self.by_managers(Some(key), provenance.of_label(key.as_str())),
            Key::Annotation(key) => self.by_managers(Some(key), provenance.of_annotation(key.as_str())),
            Key::OddAnnotation(key) => self.by_managers(None, provenance.of_annotation(key)),
            Key::Taint(id) => self.of_taint(id),
        })
    }
}
