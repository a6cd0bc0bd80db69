//! The plan for one member of a group: a Machine and its Node, or one Node of a pool without Machines.
//!
//! `next` runs the steps. `decide` says what should become of each label, and `machine` and `labels` turn that
//! into the next write to each side. `ledger` and `extras` do the same for annotations and taints, and `initial` for
//! what is given once. `lead` lets an edit go to the Node first, and `hold` keeps back what a budget has yet to let go. Every Node edit
//! passes through `Draft`, which defers it or lets it go.

mod attribution;
mod context;
mod decide;
mod draft;
mod extra;
mod extras;
mod given;
mod hold;
mod identity;
mod initial;
mod labels;
mod lead;
mod ledger;
mod machine;
mod missing;
mod next;
mod no_node;
mod node_write;
mod receipt;
mod room;
mod scene;
mod step;
mod take_back;
mod together;
mod trial;

pub use self::attribution::Attribution;
pub use self::context::Context;
pub(crate) use self::extra::Extra;
pub use self::given::{Given, given_extras};
pub use self::identity::{Member, Membership};
pub use self::next::plan;
pub use self::node_write::{NodeWrite, Precondition, Setbacks};
pub use self::step::{Outcome, Plan, Verdict};
pub use self::take_back::{mark_released, take_back};
pub use self::trial::{Impact, Trial, trials, would_change};
