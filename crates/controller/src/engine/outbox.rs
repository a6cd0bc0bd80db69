//! What the Clusters have to say to the rest of the engine in one step.

use super::message::Action;

#[derive(Debug, Default)]
pub struct Outbox {
    actions: Vec<Action>,
    tallies_changed: bool,
    pacing_changed: bool,
}

impl Outbox {
    pub fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    /// A group came, went or has other counts, so policies' statuses may be out of date.
    pub fn note_tally_change(&mut self) {
        self.tallies_changed = true;
    }

    pub fn take_tally_change(&mut self) -> bool {
        std::mem::take(&mut self.tallies_changed)
    }

    /// A budget may now let another Node go, or have something else to say.
    pub fn note_pacing_change(&mut self) {
        self.pacing_changed = true;
    }

    pub fn take_pacing_change(&mut self) -> bool {
        std::mem::take(&mut self.pacing_changed)
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::cluster_key;

    #[test]
    fn each_thing_is_said_once() {
        let mut outbox = Outbox::default();
        outbox.push(Action::Disconnect(cluster_key("c")));
        outbox.note_tally_change();
        assert!(matches!(outbox.take_actions()[..], [Action::Disconnect(_)]));
        assert!(outbox.take_tally_change());
        assert!(outbox.take_actions().is_empty() && !outbox.take_tally_change());
    }
}
