//! Which of the keys that people put on Nodes by hand a policy can take over.
