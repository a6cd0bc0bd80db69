//! The manifests of an edit.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use capi_label_sync_api::Namespace;
use capi_label_sync_judge::{Kind, Object, Objects, Sides};
use capi_label_sync_preview::report::Report;

use super::recipes::{self, Recipe};
use crate::input::checked::{indexed, is_empty, nothing_in, read};
use crate::input::{Room, is_stdin};

/// As they were written: some may name no namespace.
pub struct Files {
    sides: Sides<Vec<Object>>,
    recipe: Option<Recipe>,
}

pub struct Manifests {
    pub sides: Sides<Objects>,
    /// Both sides, NEW's object where both have one.
    pub named: Objects,
    recipe: Option<Recipe>,
    /// The namespace of the objects, if neither they nor `-n` chose it.
    assumed_namespace: Option<Namespace>,
}

impl Files {
    /// `None` when there are none.
    pub fn read(manifests: &[PathBuf], deleted: &[PathBuf], allow_empty: bool) -> Result<Option<Self>> {
        let (old, new) = match manifests {
            [] => (deleted, manifests),
            [_] | [_, _] => manifests.split_at(manifests.len() - 1),
            _ => bail!("preview takes OLD and NEW, or NEW alone: for several files, give their directory"),
        };
        let Some(first) = new.iter().chain(old).next() else { return Ok(None) };
        ensure!(
            old.iter().chain(new).filter(|path| is_stdin(path)).count() < 2,
            "only one input can be standard input: give the other as a file, or as <(command)"
        );
        let room = &mut Room::default();
        let sides = Sides { old: read(old, room)?, new: read(new, room)? };
        ensure!(!is_empty(&sides.old) || !is_empty(&sides.new), nothing_in(first, false));
        // An empty NEW needs no such guard: it shows as the deletion of everything.
        if let [old, _] = manifests {
            ensure!(allow_empty || !is_empty(&sides.old), nothing_in(old, true));
        }
        Ok(Some(Self { sides, recipe: recipes::find(Sides { old, new })? }))
    }

    pub fn in_namespace(self, namespace: &str, is_chosen: bool) -> Result<Manifests> {
        let Sides { old, new } = self.sides;
        let is_assumed =
            !is_chosen && new.iter().any(|it| it.kind == Kind::Cluster && it.id.namespace.is_empty());
        let sides = Sides { old: indexed(old, namespace)?, new: indexed(new, namespace)? };
        let mut named = sides.new.clone();
        named.fill_from(&sides.old);
        Ok(Manifests {
            sides,
            named,
            recipe: self.recipe,
            assumed_namespace: is_assumed.then(|| namespace.into()),
        })
    }
}

impl Manifests {
    pub fn namespaces(&self, counts: impl Fn(Kind) -> bool) -> BTreeSet<Namespace> {
        self.named.iter().filter(|it| counts(it.kind)).map(|it| it.id.namespace.as_str().into()).collect()
    }

    /// Says where the input may not be what gets applied.
    pub fn doubt(&self, cluster: &Objects, report: &mut Report) {
        if let Some(recipe) = &self.recipe {
            recipe.tell(report);
        }
        let is_all_new = self.named.of_kind(Kind::Cluster).all(|it| cluster.get(&it.id).is_none());
        if let Some(namespace) = self.assumed_namespace.as_ref().filter(|_| is_all_new) {
            report.add_gap(format!(
                "The input names no namespace, and {namespace} has none of its Clusters. Give the namespace with -n, \
                 even for a new Cluster."
            ));
        }
    }

    /// Deleting what isn't there is harmless, but far more likely a wrong namespace.
    pub fn ensure_something_to_delete(&self, cluster: &Objects) -> Result<()> {
        let mut deleted = self.sides.old.iter().filter(|it| it.kind != Kind::Foreign).peekable();
        let Some(first) = deleted.peek().map(|it| it.id.clone()) else { return Ok(()) };
        ensure!(
            self.sides.new.iter().next().is_some() || deleted.any(|it| cluster.get(&it.id).is_some()),
            "nothing to delete: the cluster has no {first}. Check -n and --context"
        );
        Ok(())
    }
}
