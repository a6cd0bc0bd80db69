//! The writes that a plan asks for.

use std::fmt;

use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Machine, Node, NodeTaint};
use capi_label_sync_api::{LabelKey, LabelValue, Labels, Taint, TaintId, names};
use jiff::Timestamp;

use crate::{Field, NodeKey};

/// One key's part in a write. `None` removes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit {
    MachineLabel(LabelKey, Option<LabelValue>),
    /// The record's new annotation.
    Record(Option<String>),
    Label(LabelKey, Option<LabelValue>),
    Annotation(LabelKey, Option<String>),
    /// Sets a taint, with its `timeAdded` if it is a restart taint.
    Taint(Taint, Option<Timestamp>),
    Untaint(TaintId),
    /// Puts a key in core's list, or takes it out.
    Listed(LabelKey, bool),
}

impl Edit {
    #[doc(hidden)]
    pub fn field_and_key(&self) -> (Field, &LabelKey) {
        match self {
            Self::MachineLabel(key, _) | Self::Label(key, _) => (Field::Label, key),
            Self::Annotation(key, _) => (Field::Annotation, key),
            Self::Record(_) => (Field::Annotation, &names::RECORD),
            Self::Listed(..) => (Field::Annotation, &names::CORE_LIST),
            Self::Taint(Taint { key, .. }, _) | Self::Untaint(TaintId { key, .. }) => (Field::Taint, key),
        }
    }

    /// The key and the value that it leaves on a Node. An edit alone doesn't show that a lifted taint was a
    /// restart taint.
    pub(crate) fn on_node(&self) -> Option<(NodeKey, Option<&str>)> {
        Some(match self {
            Self::Label(key, value) => (NodeKey::Label(key.clone()), value.as_ref().map(LabelValue::as_str)),
            Self::Annotation(key, value) => (NodeKey::Annotation(key.clone()), value.as_deref()),
            Self::Taint(taint, None) => (NodeKey::Taint(taint.id()), Some(taint.value.as_str())),
            Self::Taint(taint, Some(_)) => (NodeKey::RestartTaint(taint.id()), Some(taint.value.as_str())),
            Self::Untaint(id) => (NodeKey::Taint(id.clone()), None),
            Self::MachineLabel(..) | Self::Record(_) | Self::Listed(..) => return None,
        })
    }

    /// Whether both write the same place, with whatever value.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::MachineLabel(a, _), Self::MachineLabel(b, _))
            | (Self::Label(a, _), Self::Label(b, _))
            | (Self::Annotation(a, _), Self::Annotation(b, _))
            | (Self::Listed(a, _), Self::Listed(b, _)) => a == b,
            (Self::Record(_), Self::Record(_)) => true,
            _ => self.taint_id().is_some_and(|id| other.taint_id() == Some(id)),
        }
    }

    fn taint_id(&self) -> Option<TaintId> {
        match self {
            Self::Taint(taint, _) => Some(taint.id()),
            Self::Untaint(id) => Some(id.clone()),
            _ => None,
        }
    }
}

/// For logs. An annotation's value is left out: it can be long, and is the one thing here that may be private.
impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MachineLabel(key, Some(value)) | Self::Label(key, Some(value)) => {
                write!(f, "set label {key}={value}")
            }
            Self::MachineLabel(key, None) | Self::Label(key, None) => write!(f, "remove label {key}"),
            Self::Record(_) => f.write_str("update the record"),
            Self::Annotation(key, Some(_)) => write!(f, "set annotation {key}"),
            Self::Annotation(key, None) => write!(f, "remove annotation {key}"),
            Self::Taint(taint, _) => write!(f, "set taint {taint}"),
            Self::Untaint(id) => write!(f, "remove taint {id}"),
            Self::Listed(key, true) => write!(f, "add {key} to core's list"),
            Self::Listed(key, false) => write!(f, "take {key} off core's list"),
        }
    }
}

/// One write to a Machine. It fails if the Machine is not as it was planned from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MachineChange {
    /// A server-side apply of every claimed label. A claim that is left out is given up.
    Apply { claims: Labels, record: Record },
    /// A merge patch, because an apply can't remove a key that someone else holds too.
    Patch { remove: Vec<LabelKey>, record: Record },
}

impl MachineChange {
    /// The Machine as it is after this change, where core is the only other field manager.
    pub fn applied_to(&self, machine: &Machine) -> Machine {
        let mut machine = machine.clone();
        let (Self::Apply { record, .. } | Self::Patch { record, .. }) = self;
        let labels = &mut machine.meta.labels;
        match self {
            Self::Apply { claims, .. } => {
                labels.retain(|key, _| {
                    !machine.claimed_labels.contains(key) || machine.core_labels.contains(key)
                });
                machine
                    .core_labels
                    .retain(|key| claims.get(key).is_none_or(|ours| labels.get(key) == Some(ours)));
                labels.extend(claims.clone());
                machine.claimed_labels = claims.keys().cloned().collect();
            }
            Self::Patch { remove, .. } => {
                labels.retain(|key, _| !remove.contains(key));
                machine.core_labels.retain(|key| !remove.contains(key));
                machine.claimed_labels.retain(|key| !remove.contains(key));
            }
        }
        machine.record = Ok(record.clone());
        machine
    }
}

/// One patch of a Node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeChange {
    pub edits: Vec<Edit>,
}

impl NodeChange {
    /// Whether a patch must carry the resourceVersion even when it is not conditional. The taints and core's
    /// list are replaced whole, so nothing else saves what others put in them meanwhile.
    #[doc(hidden)]
    pub fn needs_resource_version(&self, node: &Node) -> bool {
        let after = self.applied_to(node);
        after.core_list != node.core_list || after.taints != node.taints
    }

    /// Whether it has edits, and none of a taint.
    #[doc(hidden)]
    pub fn edits_only_metadata(&self) -> bool {
        !self.edits.is_empty() && self.edits.iter().all(|edit| edit.taint_id().is_none())
    }

    /// Whether it is right only while core's list stays as it is.
    #[doc(hidden)]
    pub fn depends_on_core_list(&self, node: &Node) -> bool {
        self.edits.iter().any(|edit| match edit {
            Edit::Label(key, _) => key.in_default_domain() || node.core_list.contains(key),
            Edit::Listed(..) => true,
            _ => false,
        })
    }

    /// The Node as it is after this change.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut node = node.clone();
        for edit in &self.edits {
            match edit {
                Edit::Label(key, Some(value)) => drop(node.labels.insert(key.clone(), value.clone())),
                Edit::Label(key, None) => drop(node.labels.remove(key)),
                Edit::Annotation(key, Some(value)) => {
                    drop(node.annotations.insert(key.as_str().into(), value.into()));
                }
                Edit::Annotation(key, None) => drop(node.annotations.remove(key.as_str())),
                Edit::Taint(taint, added) => {
                    let id = taint.id();
                    let new = NodeTaint::new(taint, *added);
                    match node.taints.iter_mut().find(|old| old.is(&id)) {
                        Some(old) => *old = new,
                        None => node.taints.push(new),
                    }
                }
                Edit::Untaint(id) => node.taints.retain(|taint| !taint.is(id)),
                Edit::Listed(key, true) => node.core_list.extend([key.clone()]),
                Edit::Listed(key, false) => drop(node.core_list.remove(key)),
                Edit::MachineLabel(..) | Edit::Record(_) => {}
            }
        }
        node
    }
}
