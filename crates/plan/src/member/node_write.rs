//! How a plan's Node write is sent after setbacks: whole or in part, and on what condition.

use capi_label_sync_api::{LabelKey, TaintId};

use super::step::Plan;
use crate::refusal::is_cloud_label;
use crate::{Edit, Issue, NodeChange};

/// One lost race is chance. After this many, the Node is being kept on the move.
const SETBACKS_TO_INSIST: u32 = 2;

/// What has stood in the way of a member's Node write so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setbacks {
    /// Failed writes in a row, if the last found the Node changed. One that got no answer
    /// doesn't count: the server might carry it out long after we gave up on it.
    pub refusals: u32,
    /// The Node has moved since its Machine was last known to be current.
    pub machine_in_doubt: bool,
    /// Reads of the Machine during which the Node moved again.
    pub overtaken_reads: u32,
}

/// What must be on a Node as it was planned from, besides what the write itself changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Precondition {
    pub labels: Vec<LabelKey>,
    pub annotations: Vec<LabelKey>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeWrite {
    pub change: NodeChange,
    /// With `None` it goes whatever has become of the Node.
    pub precondition: Option<Precondition>,
    /// The restart taints that it lifts because their hold ran out.
    pub expired: Vec<TaintId>,
}

impl Plan {
    /// The part of the Node write that fits even when a kubelet has filled its Node's annotations.
    pub fn needing_no_room(&self) -> NodeChange {
        let fits = |edit: &&Edit| match edit {
            Edit::Annotation(_, Some(_)) | Edit::Listed(_, true) => false,
            // With neither the record nor core's list, nothing would ever remove it.
            Edit::Label(key, Some(_)) => self.record.labels.contains_key(key) && !is_cloud_label(key),
            Edit::Untaint(id) => *id != TaintId::gate(),
            // An initial taint never goes without its receipt.
            Edit::Taint(taint, None) => self.record.taints.contains_key(&taint.id()),
            _ => true,
        };
        NodeChange {
            edits: self.node.iter().flat_map(|change| &change.edits).filter(fits).cloned().collect(),
        }
    }

    /// A kubelet can keep its Node moving for ever, and must not keep a label that way.
    fn insists(&self, setbacks: Setbacks) -> bool {
        let lost = setbacks.refusals.saturating_add(setbacks.overtaken_reads);
        lost >= SETBACKS_TO_INSIST && !self.unconditional.edits.is_empty()
    }

    /// Whether a Node that was found is as our copy of its Machine says, which then needs no live read.
    /// Having all that is wanted isn't enough: core may have copied that from a Machine that we haven't seen.
    #[doc(hidden)]
    pub fn node_bears_out_machine(&self) -> bool {
        let awaits_nothing = self.goal.is_empty() && !self.outcome.issues.contains(&Issue::HeadStart);
        self.node.is_none() && awaits_nothing && !self.sides_differ
    }

    /// Whether the Node write takes a label elsewhere than one of these Machine edits does. It then depends on
    /// whether that one landed: core may copy it, or it may have taken the key out of the record.
    #[doc(hidden)]
    pub fn goes_against(&self, machine_edits: &[Edit]) -> bool {
        let mut edits = self.node.iter().flat_map(|change| &change.edits).filter(|it| self.goal.contains(it));
        edits.any(|edit| {
            machine_edits.iter().any(|other| {
                matches!((edit, other), (Edit::Label(a, ours), Edit::MachineLabel(b, theirs)) if a == b && ours != theirs)
            })
        })
    }

    /// Whether the Machine must be read live before the Node write may go.
    #[doc(hidden)]
    pub fn needs_machine_read(&self, setbacks: Setbacks) -> bool {
        let has_read_enough = self.insists(setbacks) && setbacks.overtaken_reads > 0;
        self.overrides_core && setbacks.machine_in_doubt && !has_read_enough
    }

    /// The write to send, unless the Machine has to be read first.
    #[doc(hidden)]
    pub fn node_write(&self, setbacks: Setbacks) -> Option<NodeWrite> {
        let whole = self.node.as_ref()?;
        if self.needs_machine_read(setbacks) {
            return None;
        }
        if self.insists(setbacks) {
            let change = self.unconditional.clone();
            return Some(NodeWrite { change, precondition: None, expired: Vec::new() });
        }
        let precondition = Some(self.precondition(whole));
        Some(NodeWrite { change: whole.clone(), precondition, expired: self.expired.clone() })
    }

    /// The gate opens on the word that the Node has everything.
    fn precondition(&self, change: &NodeChange) -> Precondition {
        if !change.edits.contains(&Edit::Untaint(TaintId::gate())) {
            return Precondition::default();
        }
        Precondition {
            labels: self.labels.keys().cloned().collect(),
            annotations: self.record.annotations.keys().cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removal() -> Edit {
        Edit::Label("old".parse().unwrap(), None)
    }

    fn annotation() -> Edit {
        Edit::Annotation("note".parse().unwrap(), Some("text".into()))
    }

    /// It may do the removal without a precondition, and the annotation only with one.
    fn plan() -> Plan {
        Plan {
            node: Some(NodeChange { edits: vec![removal(), annotation()] }),
            unconditional: NodeChange { edits: vec![removal()] },
            overrides_core: true,
            ..Plan::default()
        }
    }

    fn sent(plan: &Plan, setbacks: Setbacks) -> Option<(Vec<Edit>, bool)> {
        let write = plan.node_write(setbacks);
        assert_eq!(plan.needs_machine_read(setbacks), write.is_none());
        write.map(|write| (write.change.edits, write.precondition.is_some()))
    }

    #[test]
    fn only_the_second_setback_drops_the_precondition() {
        let none = Setbacks::default();
        let doubt = Setbacks { machine_in_doubt: true, ..none };
        let whole = || Some((vec![removal(), annotation()], true));
        let insisted = || Some((vec![removal()], false));
        for (setbacks, expected) in [
            (none, whole()),
            (Setbacks { refusals: 1, ..none }, whole()),
            (Setbacks { refusals: 2, ..none }, insisted()),
            (doubt, None),
            (Setbacks { overtaken_reads: 1, ..doubt }, None),
            (Setbacks { refusals: 5, ..doubt }, None),
            (Setbacks { overtaken_reads: 2, ..doubt }, insisted()),
            (Setbacks { overtaken_reads: 1, refusals: 1, ..doubt }, insisted()),
        ] {
            assert_eq!(sent(&plan(), setbacks), expected, "{setbacks:?}");
        }
    }

    #[test]
    fn a_write_with_no_safe_part_keeps_its_precondition_for_ever() {
        let plan = Plan { unconditional: NodeChange::default(), ..plan() };
        let refused = Setbacks { refusals: 100, ..Setbacks::default() };
        assert_eq!(sent(&plan, refused), Some((vec![removal(), annotation()], true)));
        assert_eq!(sent(&plan, Setbacks { machine_in_doubt: true, overtaken_reads: 100, ..refused }), None);
    }
}
