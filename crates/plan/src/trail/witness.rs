//! Picks out of one member's plans what an operator should hear of.

use std::sync::Arc;

use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::ReportStatus;
use capi_label_sync_api::view::Node;
use jiff::Timestamp;

use super::drift::Repairs;
use super::holdings::{self, Holdings};
use super::node_story::{Cause, NodeStory};
use crate::digest::hex;
use crate::nodes::OVERDUE;
use crate::{Attribution, Edit, GroupPlan, KeyChange, NodeLookup, Plan, after};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// An edit of a source has reached the Node.
    Change(KeyChange),
    /// This repair is one of several.
    RepeatedDrift(KeyChange),
}

/// What the witnesses of one group share.
#[derive(Debug, Default)]
pub struct GroupMemory {
    /// The report that the controller found, if it had every Node in sync.
    synced: Option<Box<ReportStatus>>,
    /// When every member that the controller found had been planned.
    begun: Option<Timestamp>,
    holdings: Arc<Holdings>,
}

impl GroupMemory {
    pub fn new(stored: Option<&ReportStatus>) -> Self {
        let synced = stored.filter(|status| status.is_synced());
        Self { synced: synced.cloned().map(Box::new), ..Self::default() }
    }

    /// From now on, a member that appears has a new Node.
    pub fn begin(&mut self, now: Timestamp) {
        self.begun.get_or_insert(now);
    }

    fn story_of_old_node(&self, view: Attribution<'_>) -> NodeStory {
        let (own, global) = view.group.report_digests();
        let is_unedited = self.synced.as_ref().is_some_and(|report| {
            report.inputs.group == hex(own) && report.inputs.global_policies == hex(global)
        });
        NodeStory::of_old_node(view, holdings::inherited(view, self.synced.as_deref()), !is_unedited)
    }
}

#[derive(Debug, Default)]
enum State {
    /// Until the first plan.
    #[default]
    Unplanned,
    /// The member was there when the controller started, and its Node can't be read yet.
    Inherited,
    /// The next Node that it has is new.
    Awaited,
    Following(NodeStory),
}

#[derive(Debug, Default)]
pub struct Witness {
    state: State,
    repairs: Repairs,
}

/// What a witness knows before the next plan.
#[derive(Clone, Copy, Debug)]
pub struct Past<'a> {
    state: &'a State,
    memory: &'a GroupMemory,
}

impl Past<'_> {
    /// Whether an edit repairs drift, or is part of a new Node's first sync. In doubt, it is neither.
    pub(crate) fn excuses(
        self,
        edit: &Edit,
        (group, node, record): (&GroupPlan, &Node, &Record),
        now: Timestamp,
    ) -> bool {
        let Some((key, new)) = edit.on_node() else { return false };
        let cause = match self.state {
            State::Following(story) if story.is_of(&node.uid) => story.cause((&key, new), group, record),
            State::Following(_) | State::Awaited => Cause::FirstSync,
            State::Unplanned if self.memory.begun.is_some() => Cause::FirstSync,
            State::Unplanned | State::Inherited => Cause::Edit,
        };
        match cause {
            Cause::Edit => false,
            Cause::Drift => true,
            Cause::FirstSync => self.has_just_registered(node, now),
        }
    }

    /// A member can be new to us and have an old Node, as after a move.
    fn has_just_registered(self, node: &Node, now: Timestamp) -> bool {
        let both = node.created.zip(self.memory.begun);
        both.is_some_and(|(created, begun)| {
            created.as_second() >= begun.as_second() && after(created, OVERDUE) > now
        })
    }
}

impl Witness {
    pub fn past<'a>(&'a self, memory: &'a GroupMemory) -> Past<'a> {
        Past { state: &self.state, memory }
    }

    /// Whether it has seen the member's Node.
    pub fn is_following(&self) -> bool {
        matches!(self.state, State::Following(_))
    }

    /// Takes every plan of the member, with the Node and the stored record that it was made from.
    pub fn observe(
        &mut self,
        (group, memory): (&GroupPlan, &mut GroupMemory),
        (node, record): (NodeLookup<'_>, &Record),
        plan: &Plan,
        now: Timestamp,
    ) -> Vec<Sighting> {
        if matches!(self.state, State::Unplanned) {
            self.state = if memory.begun.is_some() { State::Awaited } else { State::Inherited };
        }
        let node = match node {
            NodeLookup::Found(node) => node,
            NodeLookup::Absent => {
                self.state = State::Awaited;
                return Vec::new();
            }
            NodeLookup::Ambiguous | NodeLookup::Unknown(_) => return Vec::new(),
        };
        let view = Attribution { group, node, record, plan };
        let mut story = match std::mem::take(&mut self.state) {
            State::Following(story) if story.is_of(&node.uid) => story,
            State::Inherited if !node.is_gated() => memory.story_of_old_node(view),
            _ => NodeStory::of_new_node(view),
        };
        let happened = story.advance(view, now);
        story.share_holdings(&mut memory.holdings);
        self.state = State::Following(story);
        happened.into_iter().filter_map(|(change, cause)| self.sighting(change, cause, now)).collect()
    }

    fn sighting(&mut self, change: KeyChange, cause: Cause, now: Timestamp) -> Option<Sighting> {
        match cause {
            Cause::Edit => Some(Sighting::Change(change)),
            Cause::Drift => {
                let is_repeated = self.repairs.count(&change.key, now);
                is_repeated.then_some(Sighting::RepeatedDrift(change))
            }
            Cause::FirstSync => None,
        }
    }
}
