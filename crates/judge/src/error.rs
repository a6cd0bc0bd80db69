//! Why there is no report at all.

use std::fmt::Display;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// `place` is a file and line, or the cluster, and the object.
    #[error("{place}: {cause}")]
    Unreadable { place: String, cause: String },
    #[error("{place} is also at {other}, and they differ: keep one, or build the overlay first")]
    Twice { place: String, other: String },
    #[error("{0} would take too much memory: split the input, by namespace for example")]
    TooLarge(&'static str),
}

impl Error {
    pub fn unreadable(place: String, cause: impl Display) -> Self {
        Self::Unreadable { place, cause: cause.to_string() }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
