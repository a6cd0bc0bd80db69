//! The order of the work: from each Cluster down, then all that no Cluster or group accounts for.

use jiff::Timestamp;

use crate::{
    cluster,
    error::Result,
    groups, leftovers,
    live::Live,
    nodes::Planner,
    object::{Kind, Objects},
    policy,
    report::Report,
    run::Run,
    sides::Sides,
    topology::Workshop,
};

pub struct Comparison<'a> {
    pub objects: Sides<&'a Objects>,
    /// Set when the old side is a cluster.
    pub live: Option<&'a Live>,
    pub global_policy_namespace: &'a str,
    pub now: Timestamp,
}

impl Comparison<'_> {
    pub fn report(&self) -> Result<Report> {
        let planner = Planner::new(self.objects, self.global_policy_namespace)?;
        let mut run = Run::new(self.objects, self.live, planner, self.now);
        let mut workshop = Workshop::new();
        for id in run.unclaimed(|object| object.kind == Kind::Cluster) {
            cluster::judge(&mut run, &mut workshop, id)?;
        }
        drop(workshop);
        groups::judge_all(&mut run)?;
        policy::judge_all(&mut run)?;
        leftovers::judge_all(&mut run)?;
        Ok(run.ledger.close(run.warnings))
    }
}
