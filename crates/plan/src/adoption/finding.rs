//! What `import` finds, as values. `message` puts them in words.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::policy::{PolicySpec, ValueFrom};
use capi_label_sync_api::view::Manager;
use capi_label_sync_api::{GroupId, LabelKey, LabelValue, Name, Namespace, Taint, TaintId};

use super::writers::Owner;
use crate::refusal::is_cloud_label;
use crate::{Field, Issue, Refusal, Source};

/// All that is to be said of one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adoption {
    pub namespace: Namespace,
    pub cluster: Name,
    pub group: GroupId,
    /// The name of the group's object.
    pub name: Name,
    /// With anything unread there is no policy, since it might change what wasn't seen.
    pub survey: Result<Survey, Vec<Unread>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    /// It concerns the whole group.
    Group(Issue),
    /// A Machine or a pool's instance, by name.
    Member(Name, Issue),
    /// It won't decode.
    Node(Name),
    /// The policy would select this group too, whose Nodes it wasn't tried on.
    AlsoSelected(Namespace, GroupId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    pub nodes: usize,
    /// The Machines and instances that have no Node to look at.
    pub without_node: Vec<Name>,
    pub outcome: Outcome,
    /// What people may have set, and no policy gets.
    pub left_out: Vec<Finding>,
    /// How many keys each of the others has on these Nodes.
    pub others: BTreeMap<Owner, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Nothing,
    Policy(Box<Proposal>),
    /// These would be taken over, if there could be a policy.
    NoPolicy(NoPolicy, Vec<Setting>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub name: Name,
    pub spec: PolicySpec,
    /// Another group goes by the same name, so it selects by labels too, which an edit can change.
    pub is_loose: bool,
    pub is_global: bool,
    /// The keys in it whose writer may be a controller that we don't know.
    pub unfamiliar: BTreeMap<Manager, BTreeSet<Key>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoPolicy {
    /// No selector tells the group from this other one.
    LooksLike { namespace: Namespace, name: Name },
    /// Its namespace is the global one, and the groups of the others weren't read.
    WouldBeGlobal,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Label(LabelKey),
    Annotation(LabelKey),
    /// Kubernetes allows capitals in an annotation's domain, and a policy doesn't.
    OddAnnotation(String),
    Taint(TaintId),
}

impl Key {
    pub(super) fn field(&self) -> Field {
        match self {
            Self::Label(_) => Field::Label,
            Self::Annotation(_) | Self::OddAnnotation(_) => Field::Annotation,
            Self::Taint(_) => Field::Taint,
        }
    }

    pub(super) fn valid(&self) -> Option<&LabelKey> {
        match self {
            Self::Label(key) | Self::Annotation(key) | Self::Taint(TaintId { key, .. }) => Some(key),
            Self::OddAnnotation(_) => None,
        }
    }
}

/// A key with the value that all the Nodes have, or that each has from its Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    Label(LabelKey, LabelValue),
    FromFailureDomain(LabelKey),
    Annotation(LabelKey, String),
    Taint(Taint),
}

impl Setting {
    pub fn key(&self) -> Key {
        match self {
            Self::Label(key, _) | Self::FromFailureDomain(key) => Key::Label(key.clone()),
            Self::Annotation(key, _) => Key::Annotation(key.clone()),
            Self::Taint(taint) => Key::Taint(taint.id()),
        }
    }

    pub(super) fn add_to(&self, spec: &mut PolicySpec) {
        spec.allow_cloud_labels |= matches!(self.key(), Key::Label(key) if is_cloud_label(&key));
        match self.clone() {
            Self::FromFailureDomain(key) => spec.labels_from.extend([(key, ValueFrom::FailureDomain)]),
            Self::Label(key, value) => spec.labels.extend([(key, value)]),
            Self::Annotation(key, value) => spec.annotations.extend([(key, value)]),
            Self::Taint(taint) => spec.taints.push(taint),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub key: Key,
    /// The commonest first.
    pub variants: Vec<Variant>,
    /// The Nodes that don't have the key.
    pub lacking: Vec<Name>,
    pub why: LeftOut,
}

/// One value of a key, and the Nodes that have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// `None` for an annotation's, which is shown only in a policy.
    pub value: Option<LabelValue>,
    pub nodes: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// Only some Nodes have it, or its values differ.
    Uneven,
    /// A person set it on some Node, and it is also this one's.
    AlsoOwned(Owner),
    /// Nothing says who wrote it.
    Untraced,
    /// A taint, in a list that this program was the last to change.
    MaybeOwned(Manager),
    StartupTaint,
    LooksSecret,
    OddKey,
    Refused(Refusal),
    /// That source has another value.
    Contradicted(Source),
    ValueTooLong,
    PolicyFull,
    /// For no reason above, a plan with it would write a Node or not give the key.
    WouldChangeNode,
}
