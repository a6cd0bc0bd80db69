//! Reads YAML as kubectl and Cluster API do, with lines and within limits. Manifests and the output of a
//! ClusterClass's templates both come through here.
//!
//! This crate is for the project's own use, and may change in any release.
#![doc(hidden)]

mod footprint;
mod node;
mod reader;

pub use footprint::footprint;
pub use node::{Flaw, Node, Value};
pub use reader::{MAX_DEPTH, Reader};
