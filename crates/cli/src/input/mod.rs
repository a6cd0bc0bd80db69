//! Reads manifests as people have them, and keeps the custom resources among them.
//!
//! ```text
//! path ─source→ text ─yaml→ documents with lines ─fields→ checked ─→ Objects
//! ```

pub mod checked;
mod fields;
mod source;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use capi_label_sync_api::names::CORE_API_GROUP;
use capi_label_sync_judge::{Error, Kind, Object, budget_fault, policy_fault};
use capi_label_sync_yaml::{Flaw, Node, Reader, Value};
use serde_json::{Value as Json, json};

pub use self::source::{files_of, is_stdin, name};

/// What an object weighs apart from its text.
const OBJECT_WEIGHT: usize = 640;

/// The bytes that are left for the objects of all of a command's inputs.
pub struct Room(usize);

impl Default for Room {
    fn default() -> Self {
        Self(224 << 20)
    }
}

/// Reads files, directories and `-` as one input.
pub fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, room: &mut Room) -> Result<Vec<Object>> {
    let mut reader = Reader::default();
    let mut allowance = source::Allowance::default();
    let mut objects = Vec::new();
    for path in paths {
        source::for_each_file(path, &mut allowance, |file, text| {
            let each = |document: &Node| {
                for_each_object(document, file, &mut |object| {
                    room.0 = room.0.checked_sub(OBJECT_WEIGHT + object.weight()).ok_or_else(|| {
                        document.flaw("the objects up to here take too much memory: split the input")
                    })?;
                    objects.push(object);
                    Ok(())
                })
            };
            reader
                .for_each_object(text, each)
                .map_err(|Flaw { line, cause }| anyhow!("{file}:{line}: {cause}"))
        })?;
    }
    Ok(objects)
}

fn for_each_object(
    document: &Node,
    file: &str,
    each: &mut impl FnMut(Object) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    if let Value::List(items) = &document.unambiguous()?.value {
        return items.iter().try_for_each(|item| for_each_object(item, file, each));
    }
    // A missing `---` shows as a second `kind`, and could hide a MachineDeployment behind any other kind.
    let header =
        |key| Ok::<_, Flaw>(document.get(key).map(Node::unambiguous).transpose()?.and_then(Node::text));
    let (api_version, kind_name) = match (header("apiVersion")?, header("kind")?) {
        (_, Some(list)) if list.ends_with("List") => {
            return document.get("items").map_or(Ok(()), |items| for_each_object(items, file, each));
        }
        (None, Some(kind))
            if [
                "MachineDeployment",
                "MachinePool",
                "KubeadmControlPlane",
                "NodeLabelPolicy",
                "NodeLabelBudget",
            ]
            .contains(&kind) =>
        {
            return Err(document.flaw(format!("this {kind} has no apiVersion")));
        }
        (Some(version), None) if version.contains(CORE_API_GROUP) => {
            return Err(document.flaw("this object has no kind"));
        }
        (Some(version), Some(kind)) => (version, kind),
        _ => return Ok(()),
    };
    fields::check_type(document, api_version, kind_name)?;
    let Some(kind) = Kind::of(api_version, kind_name) else { return Ok(()) };
    let origin = format!("{file}:{}", document.line);
    let object = match checked(document, kind) {
        Ok(json) => Object::new(json, origin),
        Err(Flaw { line, cause }) => {
            let metadata = |key| document.get("metadata").and_then(|it| it.get(key)?.text());
            let name = metadata("name").unwrap_or("with no name");
            let identity = json!({"name": name, "namespace": metadata("namespace")});
            let object = Object::new(
                json!({"apiVersion": api_version, "kind": kind_name, "metadata": identity}),
                origin,
            );
            object.map(|it| it.flawed(Error::unreadable(format!("{file}:{line}: {kind_name} {name}"), cause)))
        }
    };
    object.map_or(Ok(()), each)
}

fn checked(document: &Node, kind: Kind) -> Result<Json, Flaw> {
    let max_mib = match kind {
        Kind::Cluster => 32,
        Kind::ClusterClass | Kind::Policy => 16,
        _ => 8,
    };
    // The size comes first, since it bounds the time that the other checks take.
    let json = document.without("status").to_json(max_mib)?;
    fields::check(document, kind)?;
    let fault = match kind {
        Kind::Policy => policy_fault(&json),
        Kind::Budget => budget_fault(&json),
        _ => None,
    };
    fault.map_or(Ok(json), |fault| Err(fields::locate(document, &fault)))
}
