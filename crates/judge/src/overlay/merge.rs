//! The cluster's objects once an edit has been applied.

use serde_json::{Map, Value as Json};

use super::{
    authors::{drop_authored, has_author_of_spec},
    outcome::Remark,
};
use crate::{
    apply::{apply, apply_after, last_applied},
    error::Result,
    fields, group, json,
    object::{Object, Objects},
    policy,
    sides::Sides,
};

pub fn edited(files: Sides<&Objects>, cluster: &Objects, remarks: &mut Vec<Remark>) -> Result<Objects> {
    let mut after = cluster.clone();
    for deleted in files.old.iter().filter(|it| files.new.get(&it.id).is_none()) {
        if cluster.get(&deleted.id).is_none() && deleted.kind.always_counts() {
            remarks.push(Remark::new(&deleted.id, "not in the cluster, so there is nothing to delete."));
        }
        after.remove(&deleted.id);
    }
    for written in files.new.iter() {
        match cluster.get(&written.id) {
            Some(live) => {
                let merged = merged(live, written, files.old.get(&written.id), remarks)?;
                after.insert(Object::new(merged, written.origin.clone()).unwrap_or_else(|| written.clone()));
            }
            None => after.insert(written.clone()),
        }
    }
    Ok(after)
}

/// Maps merge, so the question is which fields go because the file lacks them.
fn merged(live: &Object, written: &Object, old: Option<&Object>, remarks: &mut Vec<Remark>) -> Result<Json> {
    let live = live.written()?;
    let mut file = written.written()?;
    // kubectl always sends annotations, since its own note is one.
    json::put_default(&mut file, "metadata.annotations", Map::new());
    let is_noted = last_applied(&live).is_some();
    let is_a_copy = file["metadata"]["uid"].is_string() && file["metadata"]["uid"] == live["metadata"]["uid"];
    let by_kubectl = apply(live, &file);

    if let Some(old) = old {
        // Labels that OLD never had are someone else's, even if NEW has none at all.
        json::put_default(&mut file, "metadata.labels", Map::new());
        return Ok(apply_after(by_kubectl, &old.written()?, &file));
    }
    let mut merged = by_kubectl.clone();
    if is_a_copy {
        merged = file;
    } else if !written.kind.is_ours() {
        drop_authored(&mut merged, &file, is_noted);
    } else if !is_noted || has_author_of_spec(&merged) {
        merged["spec"] = file["spec"].take();
    }
    remarks.extend(guess(written, Sides { old: &by_kubectl, new: &merged }));
    Ok(merged)
}

/// Says where the outcome depends on the tool that applies the file.
fn guess(written: &Object, readings: Sides<&Json>) -> Option<Remark> {
    let trees = readings.map(|object| {
        let mut object = object.clone();
        json::tidy(&mut object);
        match policy::with_defaults(written.kind, &object) {
            Ok(settings) if written.kind.is_ours() => settings,
            _ => group::editable(&object),
        }
    });
    let dropped = fields::contents(trees.as_ref());
    let more =
        if dropped.len() > 1 { format!(" and {} more fields", dropped.len() - 1) } else { String::new() };
    let message = format!(
        "the cluster has {}{more} and the file doesn't. That is taken to go, as with server-side apply, Helm or \
         kubectl replace. A plain kubectl apply would keep it.",
        dropped.first()?.field
    );
    Some(Remark::new(&written.id, message))
}
