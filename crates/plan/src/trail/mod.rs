//! Who changed what on the Nodes of a group, for Events, logs and its report.
//!
//! ```text
//! each plan ──► Witness ──► Sighting::Change ──► Journal ──► the report's changes, and an Event for each
//!           (one a member)  Sighting::RepeatedDrift ──► Drifts ──► an Event for each key
//! ```
//!
//! A change is read off the Node and not off our writes, because core often gets there first.

mod drift;
mod holdings;
mod journal;
mod node_story;
mod witness;
mod words;

pub use self::drift::{Drifts, RepeatedDrift};
pub use self::journal::{Journal, is_under_way};
pub use self::witness::{GroupMemory, Past, Sighting, Witness};
pub use self::words::{change_in_words, edits_in_words, key_in_words, source_in_words};
