//! The steps from a group's Nodes to its policy.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::policy::PolicySpec;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::view::{Manager, Policy, Report};
use capi_label_sync_api::{KeyPattern, Name, Namespace};
use jiff::Timestamp;

use super::census::{Census, Verdict};
use super::finding::{Adoption, Key, LeftOut, NoPolicy, Outcome, Proposal, Setting, Survey, Unread};
use super::naming::TakenNames;
use super::reading::{Reading, read};
use super::rehearsal::Rehearsal;
use super::selection::{self, Selection, Target};
use super::shortlist::Shortlist;
use super::traced::TracedNodes;
use crate::{Context, GroupPlan, Installation, Inventory, Issue, Kind, LinkFault, Object};

#[derive(Clone, Debug)]
pub struct Options {
    /// Keys that are people's on the operator's word.
    pub also: Vec<KeyPattern>,
    /// For a group whose plan names none, as before a controller has reported.
    pub global_policy_namespace: Namespace,
    /// The inventory has the groups of every namespace.
    pub all_namespaces: bool,
    pub now: Timestamp,
}

pub struct Importer<'a> {
    inventory: &'a Inventory,
    options: &'a Options,
    targets: Vec<Target<'a>>,
    taken: TakenNames,
    /// A copy of the inventory, for trying policies in.
    stage: Inventory,
}

fn as_object(namespace: &Namespace, name: &Name, spec: &PolicySpec) -> Object {
    let mut policy = Policy::default();
    policy.meta.namespace = namespace.clone();
    policy.meta.name = name.clone();
    policy.spec = spec.clone();
    Object::NodeLabelPolicy(policy)
}

impl<'a> Importer<'a> {
    /// `reports` are all that were read, whichever groups are to be imported.
    pub fn new(inventory: &'a Inventory, reports: &[&Report], options: &'a Options) -> Self {
        let records: Vec<_> = reports.iter().filter_map(|report| report.record().ok()).collect();
        Self {
            inventory,
            options,
            targets: selection::targets(inventory),
            taken: TakenNames::new(inventory, records.iter()),
            stage: inventory.clone(),
        }
    }

    /// `None` for the plan of Machines in no group.
    pub fn group(
        &mut self,
        group: &GroupPlan,
        report: Option<&Report>,
        nodes: Result<&TracedNodes, &LinkFault>,
    ) -> Option<Adoption> {
        let id = group.id()?;
        let mut installation = group.installation().clone();
        installation
            .global_policy_namespace
            .get_or_insert_with(|| self.options.global_policy_namespace.clone());
        self.stage.set_installation(installation);
        let group = &self.stage.group_plan(group.namespace(), id)?;

        let pool_record = report.map_or_else(|| Ok(Record::default()), Report::record);
        let mut context = Context::at(self.options.now);
        context.pool_record = pool_record.as_ref().map_err(|cause| *cause);
        context.pool_record_written = report.and_then(Report::written);
        let leads = self.inventory.leads(group, report, nodes.map(TracedNodes::nodes));
        context.leads = &leads;
        let reading = match nodes {
            Ok(nodes) => read(self.inventory, group, id, nodes, &context),
            Err(fault) => Err(vec![Unread::Group(Issue::Unreachable(fault.clone()))]),
        };
        let target = Target { kind: id.kind, group: group.group()?, cluster: Some(group.cluster()) };
        Some(Adoption {
            namespace: group.namespace().clone(),
            cluster: group.cluster().meta.name.clone(),
            group: id.clone(),
            name: target.group.meta.name.clone(),
            survey: reading.map(|reading| self.survey(&reading, target)),
        })
    }

    fn survey(&mut self, reading: &Reading<'_>, target: Target<'_>) -> Survey {
        let census = Census::take(reading.group, &reading.samples);
        let mut shortlist = Shortlist::default();
        let mut others = BTreeMap::new();
        let mut writers = BTreeMap::new();
        for (key, verdict) in census.verdicts(&self.options.also) {
            match verdict {
                Verdict::Others(owner) => *others.entry(owner).or_default() += 1,
                Verdict::LeftOut(why) => shortlist.dropped.push((key.clone(), why)),
                Verdict::Fit(setting, unfamiliar) => {
                    shortlist.settings.push(setting);
                    writers.insert(key.clone(), unfamiliar);
                }
            }
        }
        let outcome = self.outcome(reading, target, &mut shortlist, &writers);
        shortlist.dropped.sort_by(|a, b| a.0.cmp(&b.0));
        Survey {
            nodes: reading.samples.len(),
            without_node: reading.without_node.clone(),
            outcome,
            left_out: shortlist.dropped.into_iter().map(|(key, why)| census.finding(&key, why)).collect(),
            others,
        }
    }

    fn outcome(
        &mut self,
        reading: &Reading<'_>,
        target: Target<'_>,
        shortlist: &mut Shortlist,
        writers: &BTreeMap<Key, BTreeSet<Manager>>,
    ) -> Outcome {
        if shortlist.settings.is_empty() {
            return Outcome::Nothing;
        }
        let namespace = reading.group.namespace();
        let is_global = reading.group.installation().global_policy_namespace.as_ref() == Some(namespace);
        let selection = if is_global && !self.options.all_namespaces {
            Err(NoPolicy::WouldBeGlobal)
        } else {
            selection::select(target, &self.targets, (!is_global).then_some(namespace))
        };
        let Selection { spec: selectors, is_pinned } = match selection {
            Ok(selection) => selection,
            Err(why) => return Outcome::NoPolicy(why, shortlist.settings.clone()),
        };
        let name = self.taken.free_name(namespace, reading.id);
        let Some(spec) = self.rehearse(reading, &name, &selectors, shortlist) else {
            return Outcome::Nothing;
        };

        let mut unfamiliar = BTreeMap::<_, BTreeSet<_>>::new();
        for key in shortlist.settings.iter().map(Setting::key) {
            for manager in writers.get(&key).into_iter().flatten() {
                unfamiliar.entry(manager.clone()).or_default().insert(key.clone());
            }
        }
        Outcome::Policy(Box::new(Proposal { name, spec, is_loose: !is_pinned, is_global, unfamiliar }))
    }

    /// Drops keys until the policy changes no Node. `None` if that leaves none.
    fn rehearse(
        &mut self,
        reading: &Reading<'_>,
        name: &Name,
        selectors: &PolicySpec,
        shortlist: &mut Shortlist,
    ) -> Option<PolicySpec> {
        let namespace = reading.group.namespace();
        loop {
            let spec = shortlist.fit_into(selectors);
            if shortlist.settings.is_empty() {
                return None;
            }
            self.stage.put(as_object(namespace, name, &spec));
            let group = self.stage.group_plan(namespace, reading.id);
            self.stage.remove(&Kind::NodeLabelPolicy, namespace, name);
            let group = group?;

            let rehearsal = Rehearsal::run(&group, reading);
            if shortlist.drop_each(|setting| rehearsal.objection(setting)) {
                continue;
            }
            if !rehearsal.changes_a_node() {
                return Some(spec);
            }
            // Another key would change. Most likely our annotations crowd out a weaker policy's.
            let is_annotation = |setting: &Setting| matches!(setting, Setting::Annotation(..));
            if !shortlist.drop_each(|setting| is_annotation(setting).then_some(LeftOut::WouldChangeNode)) {
                shortlist.drop_each(|_| Some(LeftOut::WouldChangeNode));
            }
        }
    }

    /// Plans every group with all the policies in place, as the controller would, and withdraws any that selects
    /// a group besides its own.
    pub fn confirm(mut self, adoptions: &mut [Adoption]) {
        let mut proposed = BTreeMap::new();
        let mut global = None;
        for (index, adoption) in adoptions.iter().enumerate() {
            let Ok(Survey { outcome: Outcome::Policy(policy), .. }) = &adoption.survey else { continue };
            self.stage.put(as_object(&adoption.namespace, &policy.name, &policy.spec));
            proposed.insert((adoption.namespace.clone(), policy.name.clone()), index);
            if policy.is_global {
                global = Some(adoption.namespace.clone());
            }
        }
        self.stage
            .set_installation(Installation { global_policy_namespace: global, ..Installation::default() });
        for (namespace, cluster) in self.inventory.names(&Kind::Cluster) {
            for id in self.inventory.groups(&namespace, &cluster) {
                let Some(group) = self.stage.group_plan(&namespace, &id) else { continue };
                for (policy, _) in group.policies() {
                    let index = proposed.get(&(policy.namespace.clone(), policy.name.clone()));
                    let Some(adoption) = index.and_then(|index| adoptions.get_mut(*index)) else { continue };
                    if adoption.namespace != namespace || adoption.group != id {
                        adoption.survey = Err(vec![Unread::AlsoSelected(namespace.clone(), id.clone())]);
                    }
                }
            }
        }
    }
}
