//! What changed on the Nodes of a group, for Events and its report.
