//! Collects a plan: which Node edits go now, which wait, and whether the startup gate opens.
//!
//! A method that may hold the gate says so. `proceed_or_…` answers yes, or else arranges for a later yes.

use capi_label_sync_api::TaintId;
use capi_label_sync_api::view::Node;
use jiff::Timestamp;

use super::context::Context;
use super::room::Room;
use super::step::Plan;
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
        Self {
            plan: Plan::default(),
            room: Room::default(),
            context,
            ready: Vec::new(),
            incomplete: false,
            gate_held: false,
        }
    }

    pub(super) fn note(&mut self, issue: Issue) {
        self.plan.outcome.add(issue);
    }

    pub(super) fn hold_gate(&mut self, issue: Issue) {
        self.gate_held = true;
        self.note(issue);
    }

    pub(super) fn out_of_sync_sparing_gate(&mut self, issue: Issue) {
        self.incomplete = true;
        self.note(issue);
    }

    pub(super) fn out_of_sync_holding_gate(&mut self, issue: Issue) {
        self.gate_held = true;
        self.out_of_sync_sparing_gate(issue);
    }

    fn wake_at(&mut self, at: Timestamp) {
        self.plan.wake_at = Some(self.plan.wake_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Whether `at` has come. If not, the plan asks to be woken then.
    pub(super) fn proceed_or_wake_at(&mut self, at: Timestamp) -> bool {
        if at <= self.context.now {
            return true;
        }
        self.wake_at(at);
        false
    }

    /// Whether a removal may go ahead. If not, the plan asks for the live read that allows it.
    pub(super) fn proceed_or_ask_to_confirm(&mut self) -> bool {
        self.plan.removes = true;
        if !self.context.may_remove {
            self.note(Issue::Syncing);
        }
        self.context.may_remove
    }

    /// Whether an edit may go ahead, which a contested one may only now and then.
    pub(super) fn proceed_or_back_off(&mut self, edit: &Edit) -> bool {
        let Some(retry) = self.context.contests.backed_off(edit, self.context.now) else { return true };
        self.contested(edit);
        self.proceed_or_wake_at(retry)
    }

    fn contested(&mut self, edit: &Edit) {
        let (field, key) = edit.field_and_key();
        self.note(Issue::Contested { field, key: key.clone() });
    }

    /// An edit that the Node needs, but can't have yet.
    pub(super) fn defer_holding_gate(&mut self, edit: Edit, why: Issue) {
        self.plan.goal.push(edit);
        self.hold_gate(why);
    }

    /// An edit that the Node needs, and may have now. Says whether it goes.
    pub(super) fn write_or_hold_gate(&mut self, edit: Edit) -> bool {
        self.plan.goal.push(edit.clone());
        let goes = self.write_sparing_gate(edit);
        if !goes {
            self.gate_held = true;
        }
        goes
    }

    /// An edit that doesn't decide whether the Node is in sync. Says whether it goes.
    pub(super) fn write_sparing_gate(&mut self, edit: Edit) -> bool {
        let goes = self.proceed_or_back_off(&edit);
        if goes {
            self.ready.push(edit);
        }
        goes
    }

    /// A removal that has not been confirmed yet. Says whether it goes.
    pub(super) fn remove_or_hold_gate(&mut self, edit: Edit) -> bool {
        if self.proceed_or_ask_to_confirm() {
            return self.write_or_hold_gate(edit);
        }
        self.defer_holding_gate(edit, Issue::Syncing);
        false
    }

    pub(super) fn finish(mut self, node: Option<&Node>) -> Plan {
        for (edit, until) in self.context.contests.unsettled(self.context.now) {
            self.contested(edit);
            self.wake_at(until);
        }
        let gated = node.is_some_and(Node::is_gated);
        if gated && !self.gate_held {
            self.write_sparing_gate(Edit::Untaint(TaintId::gate()));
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
