//! The groups that are objects of their own, with the objects that they refer to.

use std::collections::BTreeSet;

use capi_label_sync_template::MachineTemplate;
use serde_json::Value as Json;

use crate::{
    apply::last_applied,
    error::Result,
    group::{self, Group, Sort},
    json,
    nodes::Planned,
    object::{Id, Kind, Object},
    recipe,
    references::{Link, links_under},
    report::{Entry, Verdict, WarningCode},
    rules::{self, deployment, provider},
    run::Run,
    sides::Sides,
};

pub fn judge_all(run: &mut Run<'_>) -> Result<()> {
    for id in run.unclaimed(|object| sort_of(run, object).is_some()) {
        judge(run, id)?;
    }
    Ok(())
}

fn sort_of(run: &Run<'_>, object: &Object) -> Option<Sort> {
    match object.kind {
        Kind::MachineSet if object.owner.is_some() => None,
        kind @ (Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool) => Sort::of_worker(kind),
        kind if kind == Kind::ControlPlane || run.control_planes.contains_key(&object.id) => {
            Some(Sort::of_control_plane(&object.id.kind))
        }
        _ => None,
    }
}

fn judge(run: &mut Run<'_>, id: &Id) -> Result<()> {
    let objects = run.claim(id);
    let Some(sort) = objects.into_iter().flatten().find_map(|object| sort_of(run, object)) else {
        return Ok(());
    };
    let labelled = objects.latest().and_then(|object| object.cluster.as_deref());
    let cluster = run.control_planes.get(id).copied().or(labelled).unwrap_or_default();
    let groups = objects.try_map(|object| object.map(|it| Group::read(it, sort, cluster)).transpose())?;
    let groups = groups.each_ref();

    let mut entry = Entry { verdict: objects.presence(), ..Entry::new(id) };
    entry.cluster = groups.latest().map(|it| it.view.cluster.to_string()).filter(|name| !name.is_empty());
    if matches!(sort, Sort::Deployment | Sort::Set) {
        let hashes = groups.map(|group| Some(group?.view.template.hash().to_string()));
        entry.old_hash = hashes.old;
        entry.new_hash = hashes.new;
    }
    let links = groups.map(|group| group.map(|it| links(it, id)).unwrap_or_default());
    for linked in links.as_ref().into_iter().flatten() {
        run.claim(linked);
    }
    let planned = run.planner.judge(groups, &mut entry);
    if let Some(reason) = groups.new.and_then(|new| deployment::rejection(groups.old, new)) {
        run.ledger.cannot_judge(&mut entry, id, format!("Cluster API would reject it: {reason}"));
    } else if let Some(groups) = groups.both() {
        rules::judge(groups, &run.history(id, groups.new)?, &mut entry);
        if groups.new.view.is_topology_owned()
            && !(entry.rollout_fields.is_empty() && entry.in_place_fields.is_empty())
        {
            let message =
                "a ClusterClass owns this group and reverts edits to the fields it sets: edit the Cluster";
            entry.warn(WarningCode::TopologyOwned, message);
        }
        for linked in links.old.intersection(&links.new) {
            judge_linked(run, sort, linked, &mut entry)?;
        }
        if sort == Sort::Deployment {
            warn_of_kept_fields(run, id, groups, &mut entry)?;
            suggest_recipe(run, groups, planned.as_ref(), &mut entry)?;
        }
    }

    if groups.new.is_some_and(|group| run.pair(&group.cluster()).presence() == Verdict::Removed) {
        entry.verdict = entry.verdict.max(Verdict::Removed);
        let message = "NEW has the group and lacks its Cluster, and deleting a Cluster deletes its groups. If the \
                       Cluster stays, put it in NEW too";
        entry.warn(WarningCode::OutsideInput, message);
    }
    entry.settle();
    if entry.verdict == Verdict::Unchanged && groups.new.is_some_and(|group| is_left_out(run, id, group)) {
        entry.verdict = Verdict::OnlyInCluster;
    }
    run.add_group(entry, objects.is_context())
}

/// Whether the input lacks a group of the cluster that one would expect it to have.
fn is_left_out(run: &Run<'_>, id: &Id, group: &Group) -> bool {
    run.live.is_some_and(|live| {
        matches!(group.sort, Sort::Deployment | Sort::Pool)
            && live.file.get(id).is_none()
            && live.expects(&group.cluster(), group.view.is_topology_owned())
    })
}

/// What it refers to, apart from Cluster API's own kinds, which have entries of their own.
fn links(group: &Group, id: &Id) -> BTreeSet<Id> {
    let spec = &group.json["spec"];
    let under = if group.sort == Sort::Kubeadm { &spec["machineTemplate"] } else { spec };
    let links = links_under(under, &id.namespace).into_iter().map(|link| link.id);
    links.filter(|id| id.group != capi_label_sync_api::names::CORE_API_GROUP).collect()
}

/// An object that the group refers to on both sides.
fn judge_linked(run: &mut Run<'_>, sort: Sort, id: &Id, entry: &mut Entry) -> Result<()> {
    let objects = run.pair(id);
    if objects.is_untouched() {
        return Ok(());
    }
    if matches!(sort, Sort::Pool | Sort::OtherControlPlane) {
        if let Some((mut trees, objects)) = both_or_remark(run, objects, entry)?.zip(objects.both()) {
            provider::respell_kubeadm(&mut trees, objects);
            provider::judge_trees(trees, Some(&format!("{}/{}", id.kind, id.name)), entry);
        }
    } else if let Some(message) = template_warning(id, objects)? {
        entry.warn(WarningCode::TemplateEdited, message);
    }
    Ok(())
}

/// Core goes by a template's name alone, so what becomes of the template matters only to later Machines.
fn template_warning(id: &Id, objects: Sides<Option<&Object>>) -> Result<Option<String>> {
    let Some(objects) = objects.both() else {
        return Ok(objects.old.map(|_| {
            format!(
                "the group still refers to {id}, and NEW lacks it. Deleting it replaces no Machine, but no new \
                 one can be made: put it back"
            )
        }));
    };
    let mut specs = objects.try_map(|object| Ok(json::take(&mut object.json()?, "spec")))?;
    specs.as_mut().map(json::drop_empty);
    let doubt = if objects.map(|it| &it.api_version).differ() {
        ", unless its new API version only spells it otherwise"
    } else {
        ""
    };
    Ok(specs.differ().then(|| {
        format!(
            "{id} changed under the same name{doubt}. That replaces no Machine and reaches only later ones, if \
             its provider allows the edit at all"
        )
    }))
}

/// The editable parts of an object that is referred to on both sides. If a side lacks it, says what that means.
pub fn both_or_remark(
    run: &mut Run<'_>,
    objects: Sides<Option<&Object>>,
    entry: &mut Entry,
) -> Result<Option<Sides<Json>>> {
    match objects {
        Sides { old: Some(old), new: None } => {
            let reason = format!(
                "{} {} still refers to it, and NEW lacks it: put it back, or remove both",
                entry.kind, entry.name
            );
            run.ledger.cannot_judge(entry, &old.id, reason);
        }
        Sides { old: None, new: Some(new) } => {
            entry.assume(format!("{} is not on the old side, so it is taken to be new or unchanged", new.id));
        }
        _ => {}
    }
    objects.both().map(group::editable_trees).transpose()
}

/// Without kubectl's note of the last apply, we can't know whether the tool in use would drop a field.
fn warn_of_kept_fields(run: &Run<'_>, id: &Id, groups: Sides<&Group>, entry: &mut Entry) -> Result<()> {
    let Some(written) = run.live.and_then(|live| live.file.get(id)) else { return Ok(()) };
    if last_applied(&groups.old.json).is_some() {
        return Ok(());
    }
    let written: MachineTemplate =
        json::decode(json::at(&written.json()?, "spec.template.spec")).unwrap_or_default();
    for kept in groups.new.view.template.differences(&written).into_iter().filter(|it| it.new.is_none()) {
        let message = format!(
            "the cluster has spec.template.spec.{} and the file doesn't. kubectl apply keeps it, but Helm or \
             server-side apply may remove it, which replaces Machines: compare with the last manifests applied",
            kept.field
        );
        entry.warn(WarningCode::FieldKept, message);
    }
    Ok(())
}

fn suggest_recipe(
    run: &Run<'_>,
    groups: Sides<&Group>,
    planned: Option<&Planned>,
    entry: &mut Entry,
) -> Result<()> {
    let ids = groups.map(|group| {
        let reference = json::at(&group.json, "spec.template.spec.bootstrap.configRef");
        Some(Link::read(reference, &entry.namespace)?.id)
    });
    let Some((ids, planned)) = ids.both().filter(Sides::differ).zip(planned) else { return Ok(()) };
    let old = run.pair(&ids.old);
    let templates = Sides { old: old.old.or(old.new), new: run.pair(&ids.new).latest() };
    if let Some(templates) = templates.both() {
        recipe::suggest(templates.try_map(Object::json)?.as_ref(), groups.new, planned, entry);
    }
    Ok(())
}
