//! Foresees an edit on a live fleet: which Nodes change, and which pods that hits.
//!
//! ```text
//! two Inventories ─reach→ ClusterCase ─┬─ with its Nodes ─► NodeOutlook ─┬─► Report
//!                                      │                      └ Shift    │
//!                                      └─ with its pods ───► Survey ─────┘
//! ```
//!
//! What a Node gets is the `plan` crate's to say. Nothing here reads a file, a server or a clock. The crate is
//! for the project's own use, and may change in any release.

#![doc(hidden)]

mod case;
mod outlook;
mod pacing;
pub mod pods;
mod remarks;
pub mod report;
pub mod scheduling;
mod shift;

pub use case::{ClusterCase, Fleets, Reports};
pub use outlook::NodeOutlook;
pub use shift::Shift;
