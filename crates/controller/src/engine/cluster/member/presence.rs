//! Since when a member has been without its Node.

use capi_label_sync_plan::{Member, NodeLookup};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Presence {
    first_seen_provided: Option<Timestamp>,
    had_node: bool,
    lost_node: Option<Timestamp>,
}

impl Presence {
    pub fn observe(&mut self, member: Member<'_>, node: NodeLookup<'_>, now: Timestamp) {
        if member.provider_id().is_some() {
            self.first_seen_provided.get_or_insert(now);
        }
        match node {
            NodeLookup::Found(_) | NodeLookup::Ambiguous => self.had_node = true,
            NodeLookup::Absent if std::mem::take(&mut self.had_node) => self.lost_node = Some(now),
            NodeLookup::Absent | NodeLookup::Unknown(_) => {}
        }
    }

    pub fn first_seen_provided(&self) -> Option<Timestamp> {
        self.first_seen_provided
    }

    /// When its last Node was seen to go.
    pub fn lost_node(&self) -> Option<Timestamp> {
        self.lost_node
    }
}
