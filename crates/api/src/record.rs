//! The record of what the controller wrote: the only thing that entitles it to remove anything.
//!
//! It is JSON in the annotation [`RECORD`](crate::names::RECORD), on the Machine or, for a pool's Nodes that
//! have no Machine, on the pool's report. It never lives on a Node, where a kubelet could edit it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Not;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::report::SourceKind;
use crate::{GroupKind, LabelKey, Name, Namespace, TaintId, Uid};

const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Record {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<LabelKey, Entry>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<LabelKey, Entry>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub taints: BTreeMap<TaintId, Entry>,
    /// The taints that a reboot may put on the Node. One that did carries its `timeAdded` there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub restart_taints: BTreeMap<TaintId, Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "the stored form")]
pub struct Entry {
    pub from: SourceKind,
    /// The kind of group that the Machine was in, to tell an orphaned Machine from an edited group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<GroupKind>,
    /// The policy that set the key, or else the one that brought it in scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyRef>,
    /// The label is ours to keep on the Machine, and to remove from it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub claimed: bool,
    /// The label is off the Machine, and not yet seen to be off the Node.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub leaving: bool,
    /// When `policy` was last known to exist. The first release left it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    /// `policy` has `keepOnDelete`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub keep_on_delete: bool,
    /// `policy` won the key over another policy's value.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub outranks: bool,
    /// `release --policy` has said that `policy` is not coming back.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub released: bool,
}

/// The creation time of a Cluster or of the policy CRD, whichever is later, in seconds since 1970. A restore of
/// the one or a new install of the other begins a new era, which the policies of the last may not have reached yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Era(i64);

impl Era {
    /// Some era before the present one.
    pub const EARLIER: Self = Self(0);

    pub fn at(time: Timestamp) -> Self {
        Self(time.as_second())
    }
}

impl Entry {
    pub fn new(from: SourceKind, group: Option<GroupKind>, policy: Option<PolicyRef>) -> Self {
        Self {
            from,
            group,
            policy,
            claimed: false,
            leaving: false,
            era: None,
            keep_on_delete: false,
            outranks: false,
            released: false,
        }
    }

    /// Whichever management cluster the policy was global in.
    pub fn is_from(&self, policy: &PolicyRef) -> bool {
        self.policy.as_ref().is_some_and(|own| own.namespace == policy.namespace && own.name == policy.name)
    }

    /// The bytes that it adds to a record's annotation under this key.
    pub fn size(&self, key: &impl fmt::Display) -> usize {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!(r#""{key}":{json},"#).len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PolicyRef {
    pub namespace: Namespace,
    pub name: Name,
    /// For a policy from another namespace: the management cluster that it was global in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub global: Option<Uid>,
}

impl fmt::Display for PolicyRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RecordError {
    #[error("is corrupt")]
    Corrupt,
    #[error("has format version {0}, which is newer than this release")]
    Newer(u64),
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    body: T,
}

/// Reads any of our annotations that hold JSON. They share one version. No annotation is an empty value.
pub(crate) fn parse_versioned<T: DeserializeOwned + Default>(
    annotation: Option<&str>,
) -> Result<T, RecordError> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let Some(text) = annotation else { return Ok(T::default()) };
    match serde_json::from_str(text) {
        Ok(Header { version: VERSION }) => serde_json::from_str(text).map_err(|_| RecordError::Corrupt),
        Ok(Header { version }) if version > VERSION => Err(RecordError::Newer(version)),
        _ => Err(RecordError::Corrupt),
    }
}

/// An empty value has no annotation.
pub(crate) fn write_versioned<T: Serialize + Default + PartialEq>(body: &T) -> Option<String> {
    if *body == T::default() {
        return None;
    }
    // Every key serializes as a string, so this can't fail.
    serde_json::to_string(&Versioned { version: VERSION, body }).ok()
}

impl Record {
    /// Reads the annotation's value. No annotation is an empty record.
    pub fn parse(annotation: Option<&str>) -> Result<Self, RecordError> {
        parse_versioned(annotation)
    }

    /// The annotation's value. An empty record has no annotation.
    pub fn to_annotation(&self) -> Option<String> {
        write_versioned(self)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        let keyed = self.labels.values().chain(self.annotations.values());
        keyed.chain(self.taints.values()).chain(self.restart_taints.values())
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        let keyed = self.labels.values_mut().chain(self.annotations.values_mut());
        keyed.chain(self.taints.values_mut()).chain(self.restart_taints.values_mut())
    }

    /// Adds the entries of `other`, in place of any for the same keys.
    pub fn extend(&mut self, other: Self) {
        self.labels.extend(other.labels);
        self.annotations.extend(other.annotations);
        self.taints.extend(other.taints);
        self.restart_taints.extend(other.restart_taints);
    }

    pub fn retain(&mut self, keep: impl Fn(&Entry) -> bool) {
        self.labels.retain(|_, entry| keep(entry));
        self.annotations.retain(|_, entry| keep(entry));
        self.taints.retain(|_, entry| keep(entry));
        self.restart_taints.retain(|_, entry| keep(entry));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users' Machines hold this form. Every release must read it whole.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"labels":{"#,
        r#""example.com/old":{"from":"Template","group":"MachinePool","leaving":true},"#,
        r#""node-role.kubernetes.io/gpu":{"from":"Group","group":"MachineDeployment","claimed":true}},"#,
        r#""annotations":{"a":{"from":"Policy","policy":{"namespace":"system","name":"all","global":"u-1"}}},"#,
        r#""taints":{"gpu:NoSchedule":{"from":"Policy","policy":{"namespace":"prod","name":"gpu"}}},"#,
        r#""restartTaints":{"cni:NoExecute":{"from":"Policy"}}}"#
    );

    #[test]
    fn version_1_is_read_and_written_unchanged() {
        let record = Record::parse(Some(VERSION_1)).unwrap();
        assert!(record.labels["node-role.kubernetes.io/gpu"].claimed);
        assert_eq!(record.to_annotation().as_deref(), Some(VERSION_1));
    }

    #[test]
    fn an_entrys_size_is_what_it_adds_to_the_annotation() {
        let mut record = Record::parse(Some(VERSION_1)).unwrap();
        let (key, entry) = record.labels.pop_last().unwrap();
        assert_eq!(record.to_annotation().unwrap().len() + entry.size(&key), VERSION_1.len());
    }

    #[test]
    fn what_cannot_be_read_is_never_taken_for_empty() {
        for text in
            ["", "{", "[]", "{}", r#"{"version":0}"#, r#"{"version":1,"labels":{"a b":{"from":"Group"}}}"#]
        {
            assert_eq!(Record::parse(Some(text)), Err(RecordError::Corrupt), "{text}");
        }
        assert_eq!(Record::parse(Some(r#"{"version":2,"labels":7}"#)), Err(RecordError::Newer(2)));
    }
}
