//! Collects a plan: which Node edits go now, which wait, and whether the startup gate opens.

use capi_label_sync_api::TaintId;
use capi_label_sync_api::view::Node;
use jiff::Timestamp;

use super::room::Room;
use super::{Context, Plan};
use crate::{Edit, Issue, NodeChange};

pub(super) struct Draft<'a> {
    pub plan: Plan,
    pub room: Room,
    context: &'a Context<'a>,
    ready: Vec<Edit>,
    /// Something other than the edits in the goal keeps the Node from being right.
    incomplete: bool,
    /// The Node won't be right after the ready edits.
    gate_held: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let (plan, room) = Default::default();
        Self { plan, room, context, ready: Vec::new(), incomplete: false, gate_held: false }
    }

    pub(super) fn note(&mut self, issue: Issue) {
        self.plan.outcome.add(issue);
    }

    pub(super) fn hold_gate(&mut self, issue: Issue) {
        self.gate_held = true;
        self.note(issue);
    }

    pub(super) fn out_of_sync(&mut self, issue: Issue) {
        self.incomplete = true;
        self.note(issue);
    }

    pub(super) fn incomplete(&mut self, issue: Issue) {
        self.gate_held = true;
        self.out_of_sync(issue);
    }

    pub(super) fn wake_at(&mut self, at: Timestamp) {
        self.plan.wake_at = Some(self.plan.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Whether `at` has come. If not, the plan asks to be woken then.
    pub(super) fn has_come(&mut self, at: Timestamp) -> bool {
        if at > self.context.now {
            self.wake_at(at);
        }
        at <= self.context.now
    }

    /// Whether a removal may go ahead. If not, the plan asks for the live read that allows it.
    pub(super) fn may_remove(&mut self) -> bool {
        self.plan.removes = true;
        if !self.context.may_remove {
            self.note(Issue::Syncing);
        }
        self.context.may_remove
    }

    /// Whether an edit may go ahead, which a contested one may only now and then.
    pub(super) fn is_due(&mut self, edit: &Edit) -> bool {
        let Some(retry) = self.context.contests.backed_off(edit, self.context.now) else { return true };
        self.contested(edit);
        self.has_come(retry)
    }

    fn contested(&mut self, edit: &Edit) {
        let (field, key) = edit.subject();
        self.note(Issue::Contested { field, key: key.clone() });
    }

    /// An edit that the Node needs, but can't have yet.
    pub(super) fn wait(&mut self, edit: Edit, why: Issue) {
        self.plan.goal.push(edit);
        self.hold_gate(why);
    }

    /// An edit that the Node needs, and may have now. Says whether it goes.
    pub(super) fn write(&mut self, edit: Edit) -> bool {
        self.plan.goal.push(edit.clone());
        let goes = self.also(edit);
        self.gate_held |= !goes;
        goes
    }

    /// An edit that doesn't decide whether the Node is in sync. Says whether it goes.
    pub(super) fn also(&mut self, edit: Edit) -> bool {
        let goes = self.is_due(&edit);
        if goes {
            self.ready.push(edit);
        }
        goes
    }

    /// A removal that has not been confirmed yet. Says whether it goes.
    pub(super) fn remove(&mut self, edit: Edit) -> bool {
        if self.may_remove() {
            return self.write(edit);
        }
        self.wait(edit, Issue::Syncing);
        false
    }

    pub(super) fn finish(mut self, node: Option<&Node>) -> Plan {
        for (edit, until) in self.context.contests.unsettled(self.context.now) {
            self.contested(edit);
            self.wake_at(until);
        }
        let gated = node.is_some_and(Node::is_gated);
        if gated && !self.gate_held {
            self.also(Edit::Untaint(TaintId::gate()));
        }
        if !self.ready.is_empty() {
            self.note(Issue::Syncing);
            self.plan.node = Some(NodeChange { edits: self.ready });
        }
        self.plan.outcome.gated = gated;
        self.plan.outcome.in_sync = node.is_some() && self.plan.goal.is_empty() && !self.incomplete;
        self.plan
    }
}
