//! A report in the making.

use std::collections::BTreeSet;

use crate::{
    error::{Error, Result},
    object::Id,
    report::{Entry, Report, Unjudged, Verdict, Warning},
};

/// A policy's keys are listed for each group, so a small input can have a huge report.
const MAX_WEIGHT: usize = 128 << 20;
/// What an entry, and a line of one, weigh apart from their text.
const ENTRY_WEIGHT: usize = 1024;
const LINE_WEIGHT: usize = 256;

#[derive(Default)]
pub struct Ledger {
    machine_deployments: Vec<Entry>,
    other_groups: Vec<Entry>,
    other_objects: Vec<Entry>,
    unjudged: BTreeSet<Unjudged>,
    rolling_or_unjudged: usize,
    weight: usize,
}

impl Ledger {
    pub fn add_group(&mut self, mut entry: Entry) -> Result<()> {
        entry.has_machines = true;
        self.admit(&mut entry)?;
        self.rolling_or_unjudged += usize::from(entry.verdict >= Verdict::CannotJudge);
        let is_deployment = entry.kind == "MachineDeployment" && !entry.topology;
        if is_deployment { &mut self.machine_deployments } else { &mut self.other_groups }.push(entry);
        Ok(())
    }

    /// How many groups so far.
    pub fn rolling_or_unjudged(&self) -> usize {
        self.rolling_or_unjudged
    }

    /// It is listed only if it changed.
    pub fn add_object(&mut self, mut entry: Entry) -> Result<()> {
        self.admit(&mut entry)?;
        if entry.verdict != Verdict::Unchanged {
            self.other_objects.push(entry);
        }
        Ok(())
    }

    pub fn amend_object(&mut self, id: &Id, amend: impl FnOnce(&mut Entry)) -> Result<()> {
        let is_it = |it: &Entry| (&it.name, &it.namespace, &it.kind) == (&id.name, &id.namespace, &id.kind);
        let Some(position) = self.other_objects.iter().position(is_it) else { return Ok(()) };
        let mut entry = self.other_objects.swap_remove(position);
        self.weight -= weight(&entry);
        amend(&mut entry);
        self.add_object(entry)
    }

    /// A change of `id` leaves open what happens to `entry`. Many entries may share one such change.
    pub fn cannot_judge(&mut self, entry: &mut Entry, id: &Id, reason: impl Into<String>) {
        entry.verdict = entry.verdict.max(Verdict::CannotJudge);
        let Id { namespace, name, kind, .. } = id.clone();
        let unjudged = Unjudged { kind, namespace, name, reason: reason.into() };
        let weight = LINE_WEIGHT + unjudged.name.len() + unjudged.reason.len();
        if self.unjudged.insert(unjudged) {
            self.weight += weight;
        }
    }

    fn admit(&mut self, entry: &mut Entry) -> Result<()> {
        entry.settle();
        self.weight += weight(entry);
        if self.weight > MAX_WEIGHT { Err(Error::TooLarge("the report")) } else { Ok(()) }
    }

    pub fn close(mut self, warnings: Vec<Warning>) -> Report {
        for entries in [&mut self.other_groups, &mut self.other_objects] {
            entries.sort_by(|a, b| (&a.namespace, &a.cluster).cmp(&(&b.namespace, &b.cluster)));
        }
        let mut report = Report {
            machine_deployments: self.machine_deployments,
            other_groups: self.other_groups,
            other_objects: self.other_objects,
            unjudged: self.unjudged.into_iter().collect(),
            warnings,
            ..Report::default()
        };
        report.verdict = report.entries().map(overall).max().unwrap_or_default();
        let disruptive = report.entries().any(|entry| entry.disruptive);
        let assumed = (report.entries().flat_map(|entry| &entry.warnings).chain(&report.warnings))
            .any(|it| it.code.is_assumption());
        Report { disruptive, assumed, ..report }
    }
}

/// An entry's verdict as it counts for the whole report, where `added` and `removed` are said of Machines.
fn overall(entry: &Entry) -> Verdict {
    match entry.verdict {
        Verdict::OnlyInCluster => Verdict::Unchanged,
        Verdict::Added | Verdict::Removed if !entry.has_machines => Verdict::InPlace,
        verdict => verdict,
    }
}

fn weight(entry: &Entry) -> usize {
    let line = |key: &String, others: &[&Option<String>]| {
        LINE_WEIGHT + key.len() + others.iter().copied().flatten().map(String::len).sum::<usize>()
    };
    let fields = entry.rollout_fields.iter().chain(&entry.in_place_fields);
    let recipe = entry.in_place_alternative.iter();
    let recipe = recipe.flat_map(|it| it.kubelet_labels.iter().chain(&it.kubelet_taints));
    let keys = entry.node_changes.iter().map(|it| &it.change).chain(&entry.node_labels).chain(recipe);
    let patches = entry.causes.iter().flat_map(|it| it.variables.iter().chain(&it.patch).chain(&it.template));
    let lines = (fields.map(|it| line(&it.field, &[&it.object, &it.old, &it.new])))
        .chain(keys.map(|it| line(&it.key, &[&it.old, &it.new]) + it.source.len()))
        .chain(entry.warnings.iter().map(|it| line(&it.message, &[])))
        .chain(patches.map(|it| line(it, &[])));
    ENTRY_WEIGHT + line(&entry.name, &[&entry.cluster]) + lines.sum::<usize>()
}
