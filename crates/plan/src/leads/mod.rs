//! Nodes first. A *lead* is an edit that a group's Nodes take before their Machines, which are far dearer to write.
//!
//! `evidence` says who has a lead, `vanguard` when one may be used, and `recovery` finds those of a lost report.
//! `member/lead.rs` has which edits may lead.

mod evidence;
mod recovery;
mod vanguard;

pub use self::evidence::with_leads;
pub(crate) use self::evidence::{annotation, entry_for, may_be_ahead};
pub(crate) use self::vanguard::Clearance;
pub use self::vanguard::{LeadNeeds, Vanguard};
