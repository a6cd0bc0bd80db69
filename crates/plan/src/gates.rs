//! What the startup gate holds in one Cluster.

use crate::Issue;

/// A Cluster's Nodes that the startup gate holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gates {
    /// Whoever's they are.
    pub held: u32,
    /// What to say if some are nobody's.
    pub unclaimed: Option<Issue>,
}
