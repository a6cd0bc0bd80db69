//! `--write-autoscaler-hints`: the next write to a group's hints. Only the entries that we added are ever changed.

use capi_label_sync_api::hint_entries::HintEntries;
use capi_label_sync_api::view::Group;
use capi_label_sync_api::{GroupKind, LabelKey, names};

use super::GroupPlan;
use super::hint::Hint;
use super::hint_reverts::{HintReverts, Rewrite};
use crate::Issue;
use crate::issue::{HintKeeper, HintTrouble};

/// One patch of a group. It fails unless all three annotations are as they were planned from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HintWrite {
    pub annotations: Vec<Rewrite>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HintPlan {
    pub write: Option<HintWrite>,
    /// Why a hint that needs a write gets none.
    pub issues: Vec<Issue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HintGoal {
    Keep,
    /// A policy that is not here may still want any entry.
    KeepAndRemoveNone,
    TakeBack,
}

impl HintWrite {
    /// The hints that it changes.
    pub fn hints(&self) -> impl Iterator<Item = &Rewrite> {
        self.annotations.iter().filter(|it| it.key != names::HINT_ENTRIES && it.old != it.new)
    }
}

fn rewrite(group: &Group, key: &LabelKey, new: Option<String>) -> Rewrite {
    Rewrite { key: key.clone(), old: group.meta.annotation(key).map(str::to_owned), new }
}

impl GroupPlan {
    /// `group` is the plan's own, in its latest version.
    #[doc(hidden)]
    pub fn plan_hints(&self, group: &Group, goal: HintGoal, reverts: &HintReverts) -> HintPlan {
        let mut plan = HintPlan::default();
        if self.kind().is_none_or(|kind| kind == GroupKind::ControlPlane) || group.meta.deleting {
            return plan;
        }
        let mut ours = match HintEntries::of(&group.meta) {
            Ok(ours) => ours,
            Err(cause) => {
                plan.issues.push(Issue::HintNotWritten(HintTrouble::UnreadableEntries(cause)));
                return plan;
            }
        };
        let is_wanted = goal != HintGoal::TakeBack && self.scaling_from_zero().is_some();
        let labels = is_wanted.then(|| self.node_labels().wanted);
        let may_remove = match goal {
            HintGoal::Keep => self.inputs.unreadable.is_empty(),
            HintGoal::KeepAndRemoveNone => false,
            HintGoal::TakeBack => true,
        };
        let mut annotations = Vec::new();
        for (hint, entries) in [(Hint::Labels, &mut ours.labels), (Hint::Taints, &mut ours.taints)] {
            let key = hint.annotation();
            let written = group.meta.annotation(key);
            let wanted = labels.as_ref().map(|labels| self.hinted(hint, labels)).unwrap_or_default();
            let (text, own) = hint.with_ours(written, entries, &wanted, may_remove);
            let mut change = rewrite(group, key, text);
            match self.keeper(group, &change, reverts) {
                Some(keeper) if change.new != change.old => {
                    change.new.clone_from(&change.old);
                    plan.issues.push(Issue::HintContested { annotation: key.clone(), keeper });
                    if keeper != HintKeeper::Another {
                        entries.clear();
                    }
                }
                _ => *entries = own,
            }
            annotations.push(change);
        }
        annotations.push(rewrite(group, &names::HINT_ENTRIES, ours.to_annotation()));
        plan.write = annotations.iter().any(|it| it.old != it.new).then_some(HintWrite { annotations });
        plan
    }

    /// Who would undo this write.
    fn keeper(&self, group: &Group, change: &Rewrite, reverts: &HintReverts) -> Option<HintKeeper> {
        if !group.topology_sets(&change.key) {
            return reverts.is_left(change).then_some(HintKeeper::Another);
        }
        Some(if self.is_magnums() { HintKeeper::Magnum } else { HintKeeper::Topology })
    }
}
