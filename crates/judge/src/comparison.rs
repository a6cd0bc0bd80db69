//! The order of the work: from each Cluster down, then all that no Cluster or group accounts for.

use jiff::Timestamp;

use crate::{
    cluster::{self, Labels},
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
        let planner = Planner::new(self.objects, self.global_policy_namespace, self.live.is_some())?;
        let mut run = Run::new(self.objects, self.live, planner, self.now);
        let mut workshop = Workshop::new();
        let mut relabelled = Vec::new();
        for id in run.unclaimed(|object| object.kind == Kind::Cluster) {
            if cluster::judge(&mut run, &mut workshop, id)? == Labels::Changed {
                relabelled.push(id);
            }
        }
        drop(workshop);
        groups::judge_all(&mut run)?;
        for id in relabelled {
            cluster::judge_labels(&mut run, id)?;
        }
        policy::judge_all(&mut run)?;
        leftovers::judge_all(&mut run)?;
        Ok(run.ledger.close(run.warnings))
    }
}
