//! The two ways in which a command can do its job.

/// What a command found, once it has done its job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// Exit status 0.
    Fine,
    /// Exit status 1.
    No,
}
