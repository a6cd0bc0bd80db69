//! `import`: which of the keys on a group's Nodes a policy can take over, without changing any Node.
//!
//! `sample` says whose a key is on one Node, by `writers` and `known_keys`, and `census` sums that over the group.
//! `selection` finds selectors for that group alone. `rehearsal` then plans every member with the policy in place,
//! and takes out each key that would cause a write to a Node. `importer` runs these steps.

mod census;
mod finding;
mod importer;
mod known_keys;
mod limits;
mod message;
mod naming;
mod reading;
mod rehearsal;
mod sample;
mod secrecy;
mod selection;
mod shortlist;
mod traced;
mod writers;

pub use finding::{
    Adoption, Finding, Key, LeftOut, NoPolicy, Outcome, Proposal, Setting, Survey, Unread, Variant,
};
pub use importer::{Importer, Options};
pub use secrecy::looks_secret;
pub use traced::TracedNodes;
pub use writers::Owner;
