//! What a group's Nodes should have: the part of the rules that is the same for all its Machines.

mod autoscaler;
mod changes;
mod era;
mod gather;
mod hint;
mod hint_reverts;
mod hint_write;
mod inputs;
mod keep;
mod node_labels;
mod offers;
mod other_keys;
mod particular;
mod plan;
mod roles;
mod scope;

pub use autoscaler::HintEvidence;
pub use changes::{ITS_FAILURE_DOMAIN, KeyChange};
pub(crate) use hint::HintKey;
pub use hint_reverts::{HintReverts, Rewrite};
pub use hint_write::{HintGoal, HintPlan, HintWrite};
pub(crate) use inputs::Inputs;
pub use inputs::Installation;
pub use node_labels::NodeLabels;
pub(crate) use offers::{Offer, Offers, taint};
pub(crate) use particular::ignores;
pub use plan::GroupPlan;
pub(crate) use plan::MAX_DRY_RUNS;
pub(crate) use roles::{is_named, node_group};
