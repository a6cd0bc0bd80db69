//! What a group's Nodes should have: the part of the rules that is the same for all its Machines.

mod autoscaler;
mod changes;
mod era;
mod hint;
mod inputs;
mod keep;
mod node_labels;
mod offers;
mod plan;
mod roles;

pub use autoscaler::HintEvidence;
pub use changes::KeyChange;
pub(crate) use hint::HintKey;
pub(crate) use inputs::Inputs;
pub use inputs::Installation;
pub use node_labels::NodeLabels;
pub(crate) use offers::Offer;
pub use plan::GroupPlan;
pub(crate) use plan::MAX_DRY_RUNS;
