//! Input for a verdict, which must have no flaw in anything that counts.

use std::path::{Path, PathBuf};

use anyhow::Result;
use capi_label_sync_judge::{Kind, Object, Objects};

use crate::input::{self, Room};

pub fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, room: &mut Room) -> Result<Vec<Object>> {
    let objects = input::read(paths, room)?;
    refuse_flaws(objects.iter())?;
    Ok(objects)
}

pub fn indexed(objects: Vec<Object>, namespace: &str) -> Result<Objects> {
    let objects = Objects::new(objects, namespace);
    refuse_flaws(objects.iter())?;
    Ok(objects)
}

fn refuse_flaws<'a>(objects: impl Iterator<Item = &'a Object>) -> Result<()> {
    match objects.filter(|object| object.kind.always_counts()).find_map(Object::flaw) {
        Some(flaw) => Err(flaw.clone().into()),
        None => Ok(()),
    }
}

pub fn is_empty(objects: &[Object]) -> bool {
    objects.iter().all(|object| object.kind == Kind::Foreign)
}

/// Input with nothing to judge is usually a render that failed, and must not pass a gate.
pub fn nothing_in(path: &Path, could_be_allowed: bool) -> String {
    format!(
        "no Cluster API object or policy in {}: check the path, or the command that wrote it{}",
        input::name(path),
        if could_be_allowed { ". If it is meant to be empty, pass --allow-empty" } else { "" }
    )
}
