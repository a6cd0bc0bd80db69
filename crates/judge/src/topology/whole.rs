//! The verdicts on a Cluster's whole topology.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::{
    blueprint::Blueprint,
    shape::Slot,
    side::Side,
    slot::Case,
    twins::{self, Twin},
    workshop::Workshop,
};
use crate::{
    error::Result,
    fields::{self, changed_keys},
    object::{Id, Object},
    report::{Entry, FieldChange, Verdict, WarningCode},
    run::Run,
    sides::Sides,
};

/// Adds an entry for each group. What is no group's goes in `entry`, which is the Cluster's.
pub fn judge<'a>(
    run: &mut Run<'a>,
    workshop: &mut Workshop,
    clusters: Sides<Option<(&'a Object, Json)>>,
    entry: &mut Entry,
) -> Result<()> {
    let Some(id) = clusters.each_ref().latest().map(|(object, _)| &object.id) else { return Ok(()) };
    let twins =
        clusters.old.as_ref().map(|(_, json)| twins::find(run, id, json)).transpose()?.unwrap_or_default();
    let read =
        |(cluster, objects): (Option<(_, Json)>, _)| cluster.map(|(it, json)| Side::read(it, &json, objects));
    let mut sides = clusters.zip(run.objects).try_map(|side| read(side).transpose())?;
    find_classes(run, workshop, &mut sides)?;
    let sides = with_defaults(sides, entry)?;
    let sides = sides.each_ref();

    match sides.new.and_then(|new| new.rejection(sides.old)) {
        Some(reason) if sides.old.is_some() => {
            run.ledger.cannot_judge(entry, id, format!("Cluster API would reject it: {reason}"));
        }
        Some(reason) => {
            entry.warn(WarningCode::EditRefused, format!("Cluster API would reject it: {reason}"));
        }
        None => {}
    }

    let groups_before = run.ledger.rolling_or_unjudged();
    let mut case = Case { run, engine: &mut workshop.engine, cluster: id };
    let slots: BTreeSet<_> =
        sides.into_iter().flatten().flat_map(|side| side.topology.members.keys()).collect();
    for slot in slots {
        let blueprints = sides.map(|side| Blueprint::new(side?, slot));
        if *slot != Slot::Infrastructure {
            let twin = twins.get(slot).map(|object| Twin::read(object)).transpose()?;
            case.judge_group(blueprints.each_ref(), twin.as_ref())?;
        } else if let Some(blueprints) = blueprints.each_ref().both() {
            case.judge_infrastructure(blueprints, entry)?;
        }
    }
    if let Some(sides) = sides.both()
        && run.ledger.rolling_or_unjudged() == groups_before
        && entry.verdict < Verdict::CannotJudge
    {
        entry.in_place_fields.extend(harmless_changes(sides));
    }
    Ok(())
}

fn find_classes<'a>(
    run: &mut Run<'a>,
    workshop: &mut Workshop,
    sides: &mut Sides<Option<Side<'a>>>,
) -> Result<()> {
    let is_complete =
        sides.each_ref().into_iter().flatten().all(|side| side.objects.get(&side.class_id).is_some());
    for side in sides.as_mut().into_iter().flatten() {
        run.claim(&side.class_id);
        match side.objects.get(&side.class_id) {
            Some(class) if is_complete => side.class = Some(workshop.class(class)?),
            Some(_) => drop(run.unknown_classes.insert(side.class_id.namespace.clone())),
            None => {
                let Id { namespace, name, .. } = &side.class_id;
                run.unknown_classes.insert(namespace.clone());
                side.namesake_in = run.classes.get(name.as_str()).copied().filter(|it| it != namespace);
                if side.namesake_in.is_some() {
                    run.wanting_class.insert(name.clone(), &side.cluster.id);
                }
            }
        }
    }
    Ok(())
}

fn with_defaults<'a>(sides: Sides<Option<Side<'a>>>, entry: &mut Entry) -> Result<Sides<Option<Side<'a>>>> {
    let mut both = match sides {
        Sides { old: Some(old), new: Some(new) } => Sides { old, new },
        mut one => {
            one.as_mut().into_iter().flatten().try_for_each(Side::fill_defaults)?;
            return Ok(one);
        }
    };
    for name in both.fill_defaults()? {
        let outcome = if both.new.is_written_again(&both.old) {
            "kubectl apply writes the list of variables anew, and this is the verdict for that. Server-side apply \
             keeps the old value"
        } else {
            "It keeps that until its list of variables is written anew, as by kubectl replace"
        };
        entry.assume(format!(
            "the default of the variable {name} changes, and Cluster API has stored the old one in the Cluster. {outcome}"
        ));
    }
    Ok(both.map(Some))
}

/// The class and the variables that changed, once that is known to replace nothing. A value may be a credential.
fn harmless_changes(sides: Sides<&Side<'_>>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    let classes = sides.map(|side| &side.class_id);
    if classes.differ() {
        changes.push(FieldChange::new("spec.topology.classRef", Some(classes.old), Some(classes.new)));
    }
    let overrides = sides.new.topology.members.iter().filter_map(|(slot, member)| {
        Some(Sides { old: &sides.old.topology.members.get(slot)?.overrides, new: &member.overrides })
    });
    let lists = [sides.map(|side| &side.topology.variables)].into_iter().chain(overrides);
    let variables =
        lists.flat_map(changed_keys).map(|(name, values)| (name, values.map(|it| it.map(|_| ""))));
    for (name, present) in variables.collect::<BTreeMap<_, _>>() {
        let mut change =
            FieldChange::new(&format!("spec.topology.variables[{name}]"), present.old, present.new);
        fields::hide(&mut change);
        changes.push(change);
    }
    changes
}
