//! Collects a plan: which Node edits go now, which wait, and whether the startup gate opens.
//!
//! A method that may hold the gate says so. None holds it for an edit that an API server denies.
//! `proceed_or_…` answers yes, or else arranges for a later yes.

use capi_label_sync_api::view::Node;
use capi_label_sync_api::{LabelKey, TaintId};
use jiff::Timestamp;

use super::context::Context;
use super::room::Room;
use super::step::Plan;
use crate::budget::{Held, Wait};
use crate::denial::Admission;
use crate::{Denials, Edit, Issue, NodeChange, Resource};

pub(super) struct Draft<'a> {
    pub plan: Plan,
    pub room: Room,
    /// The labels that stay on the Machine until the Node is seen without them.
    pub leaves_node_first: Vec<LabelKey>,
    context: &'a Context<'a>,
    ready: Vec<Edit>,
    /// Something other than the edits in the goal keeps the Node from being right.
    incomplete: bool,
    /// The Node won't be right after the ready edits.
    gate_held: bool,
    /// The writes that try a denied edit again. Each takes one, or a rejection wouldn't say which.
    retrying: Vec<Resource>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self {
            plan: Plan::default(),
            room: Room::default(),
            leaves_node_first: Vec::new(),
            context,
            ready: Vec::new(),
            incomplete: false,
            gate_held: false,
            retrying: Vec::new(),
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

    pub(super) fn await_policy_holding_gate(&mut self, why: Issue) {
        self.plan.awaited_policy.get_or_insert_with(|| why.clone());
        self.out_of_sync_holding_gate(why);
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

    /// Whether an edit may go ahead, which a contested or denied one may only now and then.
    pub(super) fn proceed_or_back_off(&mut self, edit: &Edit) -> bool {
        self.proceed_unless_contested(edit) && self.proceed_unless_denied(edit)
    }

    fn denials(&self, edit: &Edit) -> (Resource, &'a Denials) {
        match edit {
            Edit::MachineLabel(..) | Edit::Record(_) => (Resource::Machine, self.context.machine_denials),
            _ => (Resource::Node, self.context.node_denials),
        }
    }

    fn proceed_unless_denied(&mut self, edit: &Edit) -> bool {
        let (resource, denials) = self.denials(edit);
        match denials.admission(resource, edit) {
            Admission::Goes => true,
            Admission::Waits => {
                self.note(Issue::Syncing);
                false
            }
            Admission::Denied { issue, retry_at } => {
                self.note(*issue);
                self.plan.denied.push(edit.clone());
                let is_busy = denials.is_searching() || self.retrying.contains(&resource);
                let goes = self.proceed_or_wake_at(retry_at) && !is_busy;
                if goes {
                    self.retrying.push(resource);
                }
                goes
            }
        }
    }

    /// Whether the Machine is denied what the Node would follow.
    fn is_denied_on_machine(&self, edit: &Edit) -> bool {
        let Edit::Label(key, value) = edit else { return false };
        self.context.machine_denials.denies(&Edit::MachineLabel(key.clone(), value.clone()))
    }

    pub(super) fn proceed_unless_contested(&mut self, edit: &Edit) -> bool {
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
        if self.context.node_denials.denies(&edit) {
            self.note(why);
        } else if !self.is_denied_on_machine(&edit) {
            self.hold_gate(why);
        }
        self.plan.goal.push(edit);
    }

    /// An edit that waits for its budgets. A Node that isn't known may turn out not to need it.
    pub(super) fn hold_for_budgets(&mut self, held: Held, node_is_known: bool) {
        let (field, key) = held.edit.field_and_key();
        for budget in held.budgets.iter().cloned() {
            self.note(Issue::HeldByBudget { wait: Wait::Turn, budget, field, key: key.clone() });
        }
        if node_is_known {
            self.plan.goal.push(held.edit.clone());
        }
        self.plan.held.push(held);
    }

    /// An edit that the Node needs, and may have now. Says whether it goes.
    pub(super) fn write_or_hold_gate(&mut self, edit: Edit) -> bool {
        self.plan.goal.push(edit.clone());
        let is_denied = self.context.node_denials.denies(&edit);
        let goes = self.write_sparing_gate(edit);
        if !goes && !is_denied {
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

    /// An edit of core's list that goes with a label's.
    pub(super) fn write_beside_label(&mut self, edit: Edit) {
        if self.proceed_unless_contested(&edit) {
            self.ready.push(edit);
        }
    }

    /// The receipt, for edits that are going. They never go without it.
    pub(super) fn write_receipt(&mut self, edit: Edit) {
        self.ready.push(edit);
    }

    /// The Node edits that go now.
    pub(super) fn ready(&self) -> &[Edit] {
        &self.ready
    }

    /// Takes edits out of the write again. What they wait for holds the gate, or doesn't. Says whether there were any.
    pub(super) fn put_off(&mut self, is_it: impl Fn(&Edit) -> bool) -> bool {
        self.ready.extract_if(.., |edit| is_it(edit)).count() > 0
    }

    /// A removal that has not been confirmed yet. Says whether it goes.
    pub(super) fn remove_or_hold_gate(&mut self, edit: Edit) -> bool {
        if self.proceed_or_ask_to_confirm() {
            return self.write_or_hold_gate(edit);
        }
        self.defer_holding_gate(edit, Issue::Syncing);
        false
    }

    /// The Node edits that may go, for a caller that leaves the gate alone.
    pub(super) fn finish_sparing_gate(mut self) -> Plan {
        self.plan.node = (!self.ready.is_empty()).then_some(NodeChange { edits: self.ready });
        self.plan
    }

    pub(super) fn finish(mut self, node: Option<&Node>) -> Plan {
        for (edit, until) in self.context.contests.unsettled(self.context.now) {
            self.contested(edit);
            self.wake_at(until);
        }
        let gated = node.is_some_and(Node::is_gated);
        if gated && let Some(issue) = self.context.group_awaits {
            self.hold_gate(issue.clone());
        }
        if gated && !self.gate_held {
            self.write_sparing_gate(Edit::Untaint(TaintId::gate()));
        }
        // The answer to a write with no edit shows the Node as it is, and whether its server takes writes at all.
        let must_ask =
            node.is_some() && (self.context.node_in_doubt || self.context.node_denials.is_probing());
        if !self.ready.is_empty() || must_ask {
            self.note(Issue::Syncing);
            self.plan.node = Some(NodeChange { edits: self.ready });
        }
        self.plan.outcome.gated = gated;
        self.plan.outcome.in_sync = node.is_some() && self.plan.goal.is_empty() && !self.incomplete;
        self.plan
    }
}
