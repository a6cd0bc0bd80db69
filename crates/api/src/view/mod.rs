//! The fields of other people's objects that the rules need.
//!
//! Each view deserializes from the whole object, in `v1beta1` or `v1beta2`, and ignores the rest. None
//! serializes: sending a partial object back would erase fields.

mod cluster;
mod group;
mod machine;
mod meta;
mod node;
mod own;

pub use cluster::{Cluster, HealthCheck, ObjectRef};
pub use group::{Group, TemplateLabels};
pub use machine::Machine;
pub use meta::{Annotations, Meta, Owner};
pub use node::{Node, NodeTaint};
pub use own::{Policy, Report};
use serde::{Deserialize, Deserializer};

/// Go writes `null` for an empty map or list, and so do hand-written manifests.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// The API group of an `apiVersion`.
fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
