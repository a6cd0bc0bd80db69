//! A Cluster's own fields, and the way down from it: its topology, its control plane and its infrastructure.

use capi_label_sync_api::names;
use serde_json::Value as Json;

use crate::{
    error::Result,
    fields, group,
    groups::both_or_remark,
    json,
    object::{Id, Object},
    references::{CONTROL_PLANE, INFRASTRUCTURE, Link, class_of},
    report::{Entry, WarningCode},
    rules::provider,
    run::Run,
    sides::Sides,
    topology::{self, Workshop},
};

#[derive(PartialEq, Eq)]
pub enum Labels {
    Same,
    Changed,
}

pub fn judge<'a>(run: &mut Run<'a>, workshop: &mut Workshop, id: &'a Id) -> Result<Labels> {
    let objects = run.claim(id);
    let mut entry = Entry { verdict: objects.presence(), has_machines: true, ..Entry::new(id) };
    entry.cluster = Some(id.name.clone());
    let clusters = objects.try_map(|object| object.map(Object::json).transpose())?;
    let link = |path| clusters.each_ref().map(|it| Some(Link::read(json::at(it?, path), &id.namespace)?.id));
    let control_planes = link(CONTROL_PLANE);
    let infrastructures = link(INFRASTRUCTURE);
    for linked in control_planes.each_ref().into_iter().flatten() {
        run.control_planes.extend(run.pair(linked).latest().map(|object| (&object.id, id.name.as_str())));
    }
    for linked in infrastructures.each_ref().into_iter().flatten() {
        run.claim(linked);
    }

    let has_topology = clusters.each_ref().map(|it| it.map(|it| class_of(it).is_some()));
    let is_shaped = has_topology.into_iter().flatten().any(|it| it);
    if let Some(clusters) = clusters.each_ref().both() {
        entry.in_place_fields = fields::contents(settings(clusters).as_ref());
        if has_topology.differ() {
            let reason = "spec.topology changed: no manifest shows what a ClusterClass does to a Cluster that it \
                          takes over or lets go";
            run.ledger.cannot_judge(&mut entry, id, reason);
            return run.ledger.add_object(entry).map(|()| Labels::Same);
        }
        for (path, links) in [(CONTROL_PLANE, &control_planes), (INFRASTRUCTURE, &infrastructures)] {
            // Core writes both for a topology.
            if links.differ() && !is_shaped {
                let reason = format!("{path} changed, and its providers decide what becomes of the Machines");
                run.ledger.cannot_judge(&mut entry, id, reason);
            }
        }
        if let Some(linked) = infrastructures.new.as_ref().filter(|_| !infrastructures.differ()) {
            judge_infrastructure(run, linked, &mut entry)?;
        }
        topology::check_spelling(clusters, topology::TOPOLOGY, &mut entry);
    }
    let is_relabelled =
        entry.in_place_fields.iter().any(|it| it.object.is_none() && it.field.starts_with("metadata.labels"));
    if is_shaped {
        topology::judge(
            run,
            workshop,
            objects.zip(clusters).map(|(object, json)| object.zip(json)),
            &mut entry,
        )?;
    }
    run.ledger.add_object(entry)?;
    Ok(if is_relabelled { Labels::Changed } else { Labels::Same })
}

fn settings(clusters: Sides<&Json>) -> Sides<Json> {
    let mut trees = clusters.map(|cluster| {
        let mut tree = group::editable(cluster);
        json::split_off(&mut tree, &["spec.topology", CONTROL_PLANE, INFRASTRUCTURE]);
        if let Some(Json::Object(labels)) = json::at_mut(&mut tree, "metadata.labels") {
            labels.remove(names::TOPOLOGY_OWNED.as_str());
        }
        json::drop_default(&mut tree, "spec.paused", "false");
        json::drop_empty(&mut tree);
        tree
    });
    // Core fills it in.
    json::drop_unless_in_both(&mut trees, "spec.controlPlaneEndpoint");
    trees
}

fn judge_infrastructure(run: &mut Run<'_>, id: &Id, entry: &mut Entry) -> Result<()> {
    let objects = run.pair(id);
    if !objects.is_untouched()
        && let Some(trees) = both_or_remark(run, objects, entry)?
    {
        provider::judge_infrastructure(trees, &format!("{}/{}", id.kind, id.name), entry);
    }
    Ok(())
}

/// A Cluster's labels reach Nodes through the policies that select it. Once the groups at hand are judged, this
/// adds to its entry what is left.
pub fn judge_labels(run: &mut Run<'_>, id: &Id) -> Result<()> {
    if run.sees_everything() {
        return Ok(());
    }
    run.ledger.amend_object(id, |entry| {
        if !run.planner.knows_policies() {
            let message = "a NodeLabelPolicy may select the Cluster by its labels, and the input has none: add any \
                           with --with";
            entry.warn(WarningCode::OutsideInput, message);
        }
        for policies in run.planner.switched_by(id) {
            run.planner.judge_alone(policies, entry);
            entry.assume("a policy that selects by these labels has no group in the input, and is taken to select one");
        }
    })
}
