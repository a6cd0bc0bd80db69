//! Cluster API's and its providers' objects that no Cluster or group accounts for. None that changed goes unsaid.

use std::collections::BTreeSet;

use crate::{
    error::Result,
    fields, group,
    object::{Id, Kind, Object},
    references::links,
    report::{Entry, Verdict, Warning, WarningCode},
    rules::provider,
    run::Run,
    topology,
};

pub fn judge_all(run: &mut Run<'_>) -> Result<()> {
    let classes = run.objects.into_iter().flat_map(|side| side.of_kind(Kind::ClusterClass));
    for id in classes.map(|class| &class.id).collect::<BTreeSet<_>>() {
        judge_class(run, id)?;
    }
    for id in run.unclaimed(|object| object.kind != Kind::Foreign) {
        let objects = run.pair(id);
        // What a controller makes and deletes follows from the objects above it.
        let comes_and_goes =
            objects.both().is_none() && objects.latest().is_some_and(|it| it.owner.is_some());
        if !objects.is_untouched() && !comes_and_goes {
            judge_object(run, id)?;
        }
    }
    Ok(())
}

/// A class acts through its Clusters, and those at hand have been judged.
fn judge_class(run: &mut Run<'_>, id: &Id) -> Result<()> {
    let is_in_use = run.is_claimed(id);
    let objects = run.claim(id);
    let mut entry = Entry { verdict: objects.presence(), ..Entry::new(id) };
    let mut changed = BTreeSet::new();
    if let Some(objects) = objects.both().filter(|_| !objects.is_untouched()) {
        topology::check_spelling(objects.try_map(Object::json)?.as_ref(), topology::CLASS, &mut entry);
        if topology::classes_differ(objects)? {
            changed.insert(id.clone());
        }
    }
    for class in objects.into_iter().flatten() {
        if !topology::is_readable(class) {
            run.unknown_classes.insert(id.namespace.clone());
        }
        for link in links(class)? {
            let templates = run.claim(&link.id);
            let is_lost = templates.presence() == Verdict::Removed;
            if objects.both().is_some()
                && (is_lost || templates.both().is_some())
                && !templates.has_same_spec()
            {
                changed.insert(link.id);
            }
        }
    }

    if let Some(cluster) = run.wanting_class.get(&id.name).filter(|_| !changed.is_empty()) {
        let reason = format!(
            "{cluster} wants a class of this name in another namespace. If this one names none, say which with -n"
        );
        run.ledger.cannot_judge(&mut entry, id, reason);
        return run.ledger.add_object(entry);
    }
    if !changed.is_empty() && !is_in_use {
        entry.verdict = Verdict::InPlace;
    }
    if !changed.is_empty() && !run.sees_everything() {
        if is_in_use {
            let message =
                format!("{id} or a template of it changed, and only its Clusters in the input are judged");
            run.warnings.push(Warning::new(WarningCode::OutsideInput, message));
        }
        for changed in changed.iter().filter(|_| !is_in_use) {
            let reason = format!(
                "the change may replace Machines in every Cluster of the class {}, and the input has none: add them \
                 with --with, or compare with the cluster",
                id.name
            );
            run.ledger.cannot_judge(&mut entry, changed, reason);
        }
    }
    run.ledger.add_object(entry)
}

fn judge_object(run: &mut Run<'_>, id: &Id) -> Result<()> {
    let objects = run.claim(id);
    let Some(kind) = objects.latest().map(|object| object.kind) else { return Ok(()) };
    let is_pool = id.kind.ends_with("MachinePool");
    let mut entry =
        Entry { verdict: objects.presence(), has_machines: kind == Kind::Machine, ..Entry::new(id) };
    entry.cluster = objects.latest().and_then(|object| object.cluster.clone());
    if let Some(flaw) = objects.into_iter().flatten().find_map(Object::flaw).filter(|_| !is_pool) {
        entry.assume(format!("nothing at hand refers to it, and it is not looked at: {flaw}"));
    } else if let Some(objects) = objects.both() {
        let trees = group::editable_trees(objects)?;
        if is_pool {
            provider::judge_trees(trees, None, &mut entry);
        } else if !trees.as_ref().map(|tree| &tree["spec"]).differ() || kind == Kind::HealthCheck {
            entry.in_place_fields = fields::contents(trees.as_ref());
        } else if kind == Kind::Template && run.unknown_classes.contains(&id.namespace) {
            let reason =
                "a ClusterClass that is missing from the input may use it: add the class with --with";
            run.ledger.cannot_judge(&mut entry, id, reason);
        } else {
            entry.in_place_fields = fields::contents(trees.as_ref());
            entry.assume("no Cluster or group at hand refers to it, so it is taken to replace no Machine");
        }
        if kind == Kind::Machine && !entry.in_place_fields.is_empty() {
            entry.assume("a Machine is no group, so what its Node gets is not looked at");
        }
    }
    entry.settle();
    if kind == Kind::HealthCheck && matches!(entry.verdict, Verdict::Added | Verdict::InPlace) {
        entry.warn(
            WarningCode::OutsideInput,
            "Machines that it finds unhealthy are replaced, and no manifest shows which those are",
        );
    }
    if is_pool { run.ledger.add_group(entry) } else { run.ledger.add_object(entry) }
}
