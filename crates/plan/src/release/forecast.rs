//! `release --dry-run`: where the steps of a release lead, found by taking them on copies.

use std::collections::BTreeSet;

use capi_label_sync_api::receipt::Receipt;
use capi_label_sync_api::record::{PolicyRef, Record};
use capi_label_sync_api::view::{Machine, Node};

use super::{Leftover, ReleaseMode, ReleaseStep, is_ours, obstacle, release};
use crate::member::{mark_released, take_back};
use crate::{Context, GroupPlan, Issue, MachineChange, Member, NodeChange, NodeKey, NodeLookup};

/// With nobody else writing, a member is done after four.
const MAX_STEPS: usize = 16;

/// What a release would do to one member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forecast {
    pub writes_machine: bool,
    pub writes_node: bool,
    /// The keys that would leave the Node.
    pub loses: BTreeSet<NodeKey>,
    /// The keys that are released, and would stay on the Node.
    pub keeps: BTreeSet<NodeKey>,
    pub leftovers: Vec<Leftover>,
    /// What the member would still need of its record.
    pub record: Record,
}

/// A member, with copies of its objects to write to.
struct Copies<'a> {
    original: Member<'a>,
    lookup: NodeLookup<'a>,
    machine: Option<Machine>,
    node: Option<Node>,
    forecast: Forecast,
}

fn recorded(record: &Record) -> impl Iterator<Item = NodeKey> {
    let labels = record.labels.keys().cloned().map(NodeKey::Label);
    let annotations = record.annotations.keys().cloned().map(NodeKey::Annotation);
    let taints = record.taints.keys().chain(record.restart_taints.keys()).cloned().map(NodeKey::Taint);
    labels.chain(annotations).chain(taints)
}

fn initial(node: &Node) -> impl Iterator<Item = NodeKey> + use<> {
    let Receipt { initial_labels, initial_taints, .. } = Receipt::of(node).unwrap_or_default();
    initial_labels.into_iter().map(NodeKey::Label).chain(initial_taints.into_iter().map(NodeKey::Taint))
}

/// Waiting for core changes when a key goes, and not whether.
fn unhurried<'a>(context: &Context<'a>) -> Context<'a> {
    Context { machine_clock: None, ..*context }
}

impl<'a> Copies<'a> {
    fn of(original: Member<'a>, lookup: NodeLookup<'a>) -> Self {
        let machine = original.machine().cloned();
        Self { original, lookup, machine, node: lookup.node().cloned(), forecast: Forecast::default() }
    }

    fn member(&self) -> Member<'_> {
        self.machine.as_ref().map_or(self.original, Member::Machine)
    }

    fn lookup(&self) -> NodeLookup<'_> {
        self.node.as_ref().map_or(self.lookup, NodeLookup::Found)
    }

    fn write_machine(&mut self, change: &MachineChange) {
        self.machine = self.machine.as_ref().map(|machine| change.applied_to(machine));
        self.forecast.writes_machine = self.machine.is_some();
    }

    fn write_node(&mut self, change: &NodeChange) {
        self.node = self.node.as_ref().map(|node| change.applied_to(node));
        self.forecast.writes_node = self.node.is_some();
    }

    fn finish(mut self, released: impl Iterator<Item = NodeKey>) -> Forecast {
        let before = self.lookup.node().map(NodeKey::all_on).unwrap_or_default();
        let after = self.node.as_ref().map(NodeKey::all_on).unwrap_or_default();
        self.forecast.loses = &before - &after;
        self.forecast.keeps = released.filter(|key| after.contains(key)).collect();
        self.forecast
    }
}

impl GroupPlan {
    /// Where [`release`] would end for one member, or what blocks it.
    #[doc(hidden)]
    pub fn forecast_release(
        &self,
        member: Member<'_>,
        node: NodeLookup<'_>,
        context: &Context<'_>,
        mode: ReleaseMode,
    ) -> Result<Forecast, Box<Issue>> {
        let context = unhurried(context);
        let mut copies = Copies::of(member, node);
        for _ in 0..MAX_STEPS {
            match release(self, copies.member(), copies.lookup(), &context, mode) {
                ReleaseStep::Machine(change) => copies.write_machine(&change),
                ReleaseStep::Node(change) => copies.write_node(&change),
                ReleaseStep::Blocked(issue) => return Err(issue.into()),
                ReleaseStep::Wait(_) => break,
                ReleaseStep::Forget(leftovers) => {
                    let machine = member.machine();
                    copies.forecast.writes_machine |= machine.is_some_and(is_ours);
                    let holds = leftovers.iter().filter_map(|leftover| match leftover {
                        Leftover::Hold(id) => Some(NodeKey::Taint(id.clone())),
                        Leftover::TemplateLabel(_) | Leftover::SelectorLabel(_) => None,
                    });
                    let claimed = machine.into_iter().flat_map(|it| &it.claimed_labels).cloned();
                    let record = context.whole_record_of(machine, node.node());
                    let in_record = record.iter().flat_map(|record| recorded(record));
                    let released = in_record.chain(claimed.map(NodeKey::Label)).chain(holds);
                    let forecast = copies.finish(released.chain(node.node().into_iter().flat_map(initial)));
                    return Ok(Forecast { leftovers, ..forecast });
                }
            }
        }
        Err(Issue::Syncing.into())
    }

    /// Where [`take_back`] would end for one member whose `record` has keys of `policy`, or what blocks it.
    #[doc(hidden)]
    pub fn forecast_take_back(
        &self,
        member: Member<'_>,
        node: NodeLookup<'_>,
        (record, policy): (&Record, &PolicyRef),
        context: &Context<'_>,
    ) -> Result<Forecast, Box<Issue>> {
        if let Some(issue) = obstacle(self, member.machine(), node) {
            return Err(issue.into());
        }
        let context = unhurried(context);
        let mut released = record.clone();
        released.retain(|entry| entry.is_from(policy));
        let mut copies = Copies::of(member, node);
        let mut record = record.clone();
        if let Some(marked) = mark_released(&record, policy) {
            copies.write_machine(&MachineChange::Patch { remove: Vec::new(), record: marked.clone() });
            record = marked;
        }
        for _ in 0..MAX_STEPS {
            let plan = take_back(self, copies.member(), copies.lookup(), &record, &context);
            match (plan.machine, plan.node) {
                (Some(change), _) => {
                    copies.write_machine(&change);
                    let (MachineChange::Apply { record: stored, .. }
                    | MachineChange::Patch { record: stored, .. }) = change;
                    record = stored;
                }
                (None, Some(change)) => copies.write_node(&change),
                (None, None) => {
                    return Ok(Forecast { record: plan.record, ..copies.finish(recorded(&released)) });
                }
            }
        }
        Err(Issue::Syncing.into())
    }
}
