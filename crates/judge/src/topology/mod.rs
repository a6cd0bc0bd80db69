//! Clusters that a ClusterClass shapes. Both sides are rendered as core renders them, and the results are judged.
//!
//! ```text
//! Topology + Class ─side→ a Blueprint for each slot ─patches→ templates ─assemble→ Group
//! ```

mod assemble;
mod blueprint;
mod builtins;
mod causes;
mod class;
mod patches;
mod shape;
mod side;
mod slot;
mod spec;
mod spelling;
mod templates;
mod twins;
mod unpatched;
mod variables;
mod whole;
mod workshop;

pub use self::{
    class::{classes_differ, is_readable},
    shape::Slot,
    spelling::{CLASS, TOPOLOGY, check as check_spelling},
    unpatched::{Shape, shape},
    whole::judge,
    workshop::Workshop,
};
