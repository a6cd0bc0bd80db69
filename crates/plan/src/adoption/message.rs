//! Each finding in words: what was found, then the way out.

use std::fmt::{self, Display, Formatter};

use super::finding::{Key, LeftOut, NoPolicy, Setting, Unread};
use super::limits::ANNOTATION_CHARACTERS;
use super::writers::Owner;
use crate::Source;

impl Display for Owner {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubelet => f.write_str("the kubelet"),
            Self::Kubernetes => f.write_str("Kubernetes"),
            Self::ClusterApi => f.write_str("Cluster API"),
            Self::LabelSync => f.write_str("capi-label-sync"),
            Self::Agent(name) => f.write_str(name),
            Self::Program(manager) => write!(f, "the program {:?}", manager.as_str()),
        }
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) => write!(f, "label {key}"),
            Self::Annotation(key) => write!(f, "annotation {key}"),
            Self::OddAnnotation(key) => write!(f, "annotation {key:?}"),
            Self::Taint(id) => write!(f, "taint {id}"),
        }
    }
}

/// Without an annotation's value.
impl Display for Setting {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key, value) => write!(f, "label {key}={value}"),
            Self::FromFailureDomain(key) => write!(f, "label {key}, from each Machine's failure domain"),
            Self::Taint(taint) if !taint.value.as_str().is_empty() => write!(f, "taint {taint}"),
            Self::Annotation(..) | Self::Taint(_) => self.key().fmt(f),
        }
    }
}

impl Display for NoPolicy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::LooksLike { namespace, name } => write!(
                f,
                "neither its name nor a label tells this group from {namespace}/{name}. Give it a label of its own, \
                 which replaces no Machine, and import again."
            ),
            Self::WouldBeGlobal => f.write_str(
                "a policy in this namespace is global, and could select groups of any other. Import again with \
                 -A, so that those are checked.",
            ),
        }
    }
}

impl Display for Unread {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(issue) => issue.fmt(f),
            Self::Member(name, issue) => write!(f, "{name}: {issue}"),
            Self::Node(name) => {
                write!(f, "Node {name} can't be decoded. Check its labels, taints and managedFields.")
            }
            Self::AlsoSelected(namespace, group) => write!(
                f,
                "its policy would select {} {namespace}/{} too. Give the group a label of its own.",
                group.kind, group.name
            ),
        }
    }
}

impl Display for LeftOut {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uneven => f.write_str("a policy would change the Nodes that differ."),
            Self::AlsoOwned(owner @ (Owner::LabelSync | Owner::ClusterApi)) => {
                write!(f, "{owner} has it for some of the Nodes. explain says from which source.")
            }
            Self::AlsoOwned(owner) => write!(f, "{owner} writes it too. If it is yours, name it with --also."),
            Self::Untraced => f.write_str("managedFields don't say who wrote it. If it is yours, name it with --also."),
            Self::MaybeOwned(manager) => write!(
                f,
                "the program {:?} was the last to change the taints. If it is yours, name it with --also.",
                manager.as_str()
            ),
            Self::StartupTaint => f.write_str(
                "it is named like one that an agent lifts, and taints would put it back. For new Nodes, list it under \
                 initialTaints. If it is to stay, name it with --also.",
            ),
            Self::LooksSecret => {
                f.write_str("it looks like a secret, so it isn't printed. If it is none, add it to a policy yourself.")
            }
            Self::OddKey => f.write_str("a policy can't have such a key. Use one with a lower-case domain."),
            Self::Refused(cause) => write!(f, "the controller would refuse it: {cause}"),
            Self::Contradicted(Source::Machine) => f.write_str(
                "a Machine has another value for it. Make the Machines agree with the Nodes, and import again.",
            ),
            Self::Contradicted(source) => write!(
                f,
                "there is another value in {source}, which wins. Change or remove it there, and import again."
            ),
            Self::ValueTooLong => write!(f, "a policy takes values of up to {ANNOTATION_CHARACTERS} characters."),
            Self::PolicyFull => f.write_str("the policy is full. Apply it, and import again for the rest."),
            Self::WouldChangeNode => {
                f.write_str("with it, the policy would change a Node or not take effect. Try it with preview.")
            }
        }
    }
}
