//! Since when a member has had something to remove. A live read of its group must be no older than that.

use std::time::Duration;

use jiff::Timestamp;

/// A budget lets Nodes go a few at a time, and those within this time share a read. It is short, so that an undo
/// is found even while its watch is late.
const SHARED_READ: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Removal {
    held_since: Option<Timestamp>,
    since: Option<Timestamp>,
}

impl Removal {
    pub fn since(&self) -> Option<Timestamp> {
        self.since
    }

    /// Before a plan that has a permit.
    pub fn let_go(&mut self, now: Timestamp) {
        let recently = now.checked_sub(SHARED_READ).unwrap_or(now);
        self.since = self.since.or(self.held_since.map(|held| held.max(recently)));
    }

    pub fn planned(&mut self, removes: bool, is_held: bool, now: Timestamp) {
        self.since = removes.then(|| self.since.unwrap_or(now));
        self.held_since = is_held.then(|| self.held_since.unwrap_or(now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fixtures::at;

    #[test]
    fn a_held_removal_takes_a_recent_read_but_none_from_before_it_was_held() {
        for (held, let_go, oldest_read) in [(1000, 1500, 1000), (1000, 60_000, 58_000)] {
            let mut removal = Removal::default();
            removal.planned(false, true, at(held));
            removal.planned(false, true, at(held + 100));
            assert_eq!(removal.since(), None);
            removal.let_go(at(let_go));
            removal.planned(true, false, at(let_go));
            assert_eq!(removal.since(), Some(at(oldest_read)));
        }
    }

    #[test]
    fn a_removal_after_a_held_change_of_value_needs_a_read_of_its_own() {
        let mut removal = Removal::default();
        removal.planned(false, true, at(0));
        removal.let_go(at(500));
        removal.planned(false, false, at(500));
        removal.let_go(at(900));
        removal.planned(true, false, at(900));
        assert_eq!(removal.since(), Some(at(900)));
    }
}
