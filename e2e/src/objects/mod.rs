//! What scenarios make, edit and assert on.

mod admission;
mod budget;
mod cluster;
mod cluster_builder;
mod group;
mod group_builder;
mod node;
mod object;
mod pod;
mod policy;
mod report;
mod topology;

pub use cluster::Cluster;
pub use cluster_builder::ClusterBuilder;
pub use group::Group;
pub use group_builder::GroupBuilder;
pub use node::Node;
pub use object::Object;
pub(crate) use object::{Objects, name_of, unless_code};
pub use pod::Pod;
