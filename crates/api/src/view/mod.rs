//! The fields of other people's objects that the rules need.
//!
//! Each view deserializes from the whole object, in `v1beta1` or `v1beta2`, and ignores the rest. None
//! serializes: sending a partial object back would erase fields.

mod cluster;
mod core_extras;
mod group;
mod machine;
mod managers;
mod meta;
mod node;
mod own;
mod provenance;

pub use cluster::{Cluster, HealthCheck, ObjectRef};
pub use core_extras::CoreExtras;
pub use group::{Group, TemplateLabels};
pub use machine::Machine;
pub use meta::{Annotations, Meta, Owner};
pub use node::{Node, NodeTaint};
pub use own::{Budget, Policy, Report};
#[doc(hidden)]
pub use provenance::{Manager, Provenance};
