//! The rules of capi-label-sync: objects and the time in; changes, and a reason for each, out.
//!
//! ```text
//! Inventory ──► GroupPlan ──┐
//!   (management objects)    ├─► plan() ──► Plan ──► MachineChange, NodeChange
//! Nodes ──► NodeLookup ─────┘                └────► Outcome ──► Summary ──► ReportStatus
//! ```
//!
//! Nothing here talks to a server or reads a clock. [`plan`] gives only the next safe step, so the caller
//! applies it and asks again until there is none.

mod absence;
mod change;
mod contest;
mod digest;
mod group;
mod head_start;
mod inventory;
mod issue;
mod multimap;
mod nodes;
mod refusal;
mod release;
mod source;
mod summary;
mod target;

pub use absence::Absence;
pub use change::{Edit, MachineChange, NodeChange};
pub use contest::Contests;
pub use group::{GroupPlan, NodeLabels, Wanted};
pub use head_start::{HeadStart, LabelClock};
pub use inventory::{Installation, Inventory, Kind, Membership, Object};
pub use issue::{Class, Field, Issue, Kept, LinkFault, LinkFaultKind, Paused, Resource};
pub use nodes::{NodeLookup, Nodes};
pub use refusal::Refusal;
pub use release::{Leftover, ReleaseMode, ReleaseStep, is_ours, release};
pub use source::Source;
pub use summary::Summary;
pub use target::{Context, Outcome, Plan, Subject, Verdict, plan, would_change};
