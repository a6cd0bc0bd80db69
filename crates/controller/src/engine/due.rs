//! When something wants to happen.

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    No,
    At(Timestamp),
    Now,
}

impl Due {
    pub fn not_before(earliest: Option<Timestamp>, now: Timestamp) -> Self {
        match earliest {
            Some(at) if at > now => Self::At(at),
            _ => Self::Now,
        }
    }
}
