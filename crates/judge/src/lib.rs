//! Judges an edit of Cluster API manifests: which Machines it replaces, and what Nodes gain or lose.
//!
//! ```text
//! Objects ─┬─ Cluster ── topology ── rendered groups ─┐
//! (2 sides)├─ groups as written ──────────────────────┼─► rules of each kind, nodes ─► Report
//!          └─ policies, and all that nothing claimed ─┘
//! ```
//!
//! Nothing here reads a file, a server or a clock. The crate is for the project's own use, and may change in
//! any release.
#![doc(hidden)]

mod apply;
mod cluster;
mod comparison;
mod error;
mod family;
mod fields;
mod gotemplate;
mod group;
mod groups;
mod json;
mod kubeadm;
mod ledger;
mod leftovers;
mod live;
mod nodes;
mod object;
pub mod overlay;
mod policy;
mod recipe;
mod references;
pub mod report;
mod rules;
mod run;
mod schema;
mod secrecy;
mod sides;
mod topology;

pub use comparison::Comparison;
pub use error::Error;
pub use group::template_hash;
pub use live::Live;
pub use nodes::source_name;
pub use object::{Id, Kind, Object, Objects, POLICY_GROUP, POLICY_VERSION};
pub use references::{Link, links, needs};
pub use schema::{Fault, Step, budget_fault, policy_fault};
pub use sides::Sides;
