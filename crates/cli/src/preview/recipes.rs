//! Files from which kustomize or Helm would render other manifests than those that are read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use capi_label_sync_judge::Sides;
use capi_label_sync_preview::report::Report;

use crate::input::files_of;

const WAY_OUT: &str = "preview doesn't run it. Preview the output of kustomize build or helm template.";

pub enum Recipe {
    /// Part of the edit is in it.
    Edited(PathBuf),
    Unedited(PathBuf),
}

fn is_recipe(file: &Path) -> bool {
    let stem = file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    matches!(stem, "kustomization" | "Chart") || stem.starts_with("values")
}

/// By their paths within the input.
fn recipes(inputs: &[PathBuf]) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut recipes = BTreeMap::new();
    for input in inputs.iter().filter(|input| input.is_dir()) {
        for file in files_of(input)?.into_iter().filter(|file| is_recipe(file)) {
            let content = fs::read(&file).with_context(|| format!("can't read {}", file.display()))?;
            recipes.insert(file.strip_prefix(input).unwrap_or(&file).to_owned(), content);
        }
    }
    Ok(recipes)
}

/// The one that casts the most doubt.
pub fn find(inputs: Sides<&[PathBuf]>) -> Result<Option<Recipe>> {
    let old = recipes(inputs.old)?;
    let new = recipes(inputs.new)?;
    let are_revisions = !inputs.old.is_empty() && !inputs.new.is_empty();
    let mut all = old.keys().chain(new.keys());
    let edited = all.clone().find(|path| are_revisions && old.get(*path) != new.get(*path));
    Ok(edited.cloned().map(Recipe::Edited).or_else(|| all.next().cloned().map(Recipe::Unedited)))
}

impl Recipe {
    pub fn tell(&self, report: &mut Report) {
        match self {
            Self::Edited(path) => report.add_gap(format!("{} is edited, and {WAY_OUT}", path.display())),
            Self::Unedited(path) => report.add_remark(path.display().to_string(), WAY_OUT.to_owned()),
        }
    }
}
