//! What a group's Nodes gain, lose or change. The rules are the `plan` crate's; this only asks.

mod budgets;
mod planned;
mod planner;

pub use planned::{Obstacle, Planned, source_name};
pub use planner::{Planner, PolicyId};
