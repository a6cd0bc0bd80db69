//! Reads manifests as people have them, and keeps the objects that bear on a rollout or on Node labels.
//!
//! ```text
//! path ─source→ text ─yaml→ documents with lines ─fields→ checked ─→ Objects ─deployment→ Deployment
//! ```

mod deployment;
mod fields;
mod node;
mod object;
mod source;
mod yaml;

use std::path::Path;

use anyhow::{Result, anyhow};
use capi_label_sync_api::names::CORE_API_GROUP;

use self::node::{Flaw, Node, Value};
pub use self::{
    deployment::Deployment,
    object::{Id, Kind, Object, Objects},
    source::{is_stdin, name},
};

/// Reads a file, a directory or `-`.
pub fn read(path: &Path) -> Result<Vec<Object>> {
    let mut reader = yaml::Reader::default();
    let mut objects = Vec::new();
    source::for_each_file(path, |file, text| {
        reader
            .for_each_document(text, |document| collect(document, file, &mut objects))
            .map_err(|Flaw { line, cause }| anyhow!("{file}:{line}: {cause}"))
    })?;
    Ok(objects)
}

/// Input with nothing to judge is usually a render that failed, and must not pass a gate.
pub fn no_deployment(path: &Path) -> anyhow::Error {
    anyhow!(
        "no MachineDeployment of {CORE_API_GROUP} in {}: check the path, or the command that wrote it",
        name(path)
    )
}

fn collect(document: &Node, file: &str, objects: &mut Vec<Object>) -> Result<(), Flaw> {
    if let Value::List(items) = &document.unambiguous()?.value {
        return items.iter().try_for_each(|item| collect(item, file, objects));
    }
    // A missing `---` shows as a second `kind`, and could hide a MachineDeployment behind any other kind.
    let header =
        |key| Ok::<_, Flaw>(document.get(key).map(Node::unambiguous).transpose()?.and_then(Node::text));
    let (api_version, kind_name) = match (header("apiVersion")?, header("kind")?) {
        (_, Some(list)) if list.ends_with("List") => {
            return document.get("items").map_or(Ok(()), |items| collect(items, file, objects));
        }
        (None, Some("MachineDeployment")) => {
            return Err(document.flaw("this MachineDeployment has no apiVersion"));
        }
        (Some(version), None) if version.starts_with(CORE_API_GROUP) => {
            return Err(document.flaw("this object has no kind"));
        }
        (Some(version), Some(kind)) => (version, kind),
        _ => return Ok(()),
    };
    fields::check_type(document, api_version, kind_name)?;
    let Some(kind) = Kind::of(api_version, kind_name) else { return Ok(()) };
    fields::check(document, kind).map_err(|flaw| {
        let name = document.get("metadata").and_then(|it| it.get("name")?.text()).unwrap_or("with no name");
        Flaw { cause: format!("{kind_name} {name}: {}", flaw.cause), ..flaw }
    })?;
    objects.extend(Object::new(document.to_json()?, format!("{file}:{}", document.line)));
    Ok(())
}
