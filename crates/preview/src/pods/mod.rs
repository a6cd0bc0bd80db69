//! What a change of Nodes does to one Cluster's pods.

mod objects;
mod survey;

pub use self::objects::{DaemonSet, Owner, Pod};
pub use self::survey::{Findings, Hit, PodEffect, Survey, Workload};
