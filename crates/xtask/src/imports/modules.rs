//! A crate's tree of modules, and which of them a path leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use syn::Item;
use syn::visit::Visit;

use super::names::Names;

/// More re-exports in a row than this are a name that stands for itself, as in `use anyhow::anyhow`.
const MAX_RE_EXPORTS: usize = 16;

type Index = usize;

struct Module {
    file: PathBuf,
    parent: Option<Index>,
    children: BTreeMap<String, Index>,
    names: Names,
}

/// The root is the first.
pub struct Modules(Vec<Module>);

fn parse(file: &Path) -> Result<Vec<Item>> {
    let source = fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))?;
    Ok(syn::parse_file(&source).with_context(|| format!("parsing {}", file.display()))?.items)
}

impl Modules {
    pub fn read(root: &Path) -> Result<Self> {
        let mut modules = Self(Vec::new());
        modules.add(root, root.parent().unwrap_or(root), None, &parse(root)?)?;
        Ok(modules)
    }

    /// `dir` has the files of its children.
    fn add(&mut self, file: &Path, dir: &Path, parent: Option<Index>, items: &[Item]) -> Result<Index> {
        let index = self.0.len();
        self.0.push(Module { file: file.into(), parent, children: BTreeMap::new(), names: Names::default() });
        for item in items {
            let Item::Mod(child) = item else {
                self.0[index].names.visit_item(item);
                continue;
            };
            let name = child.ident.to_string();
            let dir = dir.join(&name);
            let added = if let Some((_, items)) = &child.content {
                self.add(file, &dir, Some(index), items)?
            } else {
                let beside = dir.with_extension("rs");
                let file = if beside.exists() { beside } else { dir.join("mod.rs") };
                self.add(&file, &dir, Some(index), &parse(&file)?)?
            };
            self.0[index].children.insert(name, added);
        }
        Ok(index)
    }

    /// The module that a path names, or that defines its item. `None` when that is in another crate.
    fn resolve(&self, from: Index, path: &[String], depth: usize) -> Option<Index> {
        let Some((name, rest)) = path.split_first() else { return Some(from) };
        let module = &self.0[from];
        let child = module.children.get(name);
        // A function may have the name of the module that it comes from.
        let bound = if rest.is_empty() || child.is_none() { module.names.bound.get(name) } else { None };
        match (name.as_str(), bound, child) {
            ("crate", ..) => self.resolve(0, rest, depth),
            ("self", ..) => self.resolve(from, rest, depth),
            ("super", ..) => self.resolve(module.parent?, rest, depth),
            (_, Some(_), _) if depth == MAX_RE_EXPORTS => None,
            (_, Some(bound), _) if self.is_in_crate(from, bound) => {
                self.resolve(from, &[bound, rest].concat(), depth + 1)
            }
            (_, Some(_), _) => None,
            (_, None, Some(child)) => self.resolve(*child, rest, depth),
            (_, None, None) => Some(from),
        }
    }

    fn is_in_crate(&self, from: Index, path: &[String]) -> bool {
        let Module { children, names, .. } = &self.0[from];
        path.first().is_some_and(|first| {
            matches!(first.as_str(), "crate" | "self" | "super")
                || children.contains_key(first)
                || names.bound.contains_key(first)
        })
    }

    /// For each file that imports another, the names that it takes.
    pub fn imports(&self) -> BTreeMap<(&Path, &Path), BTreeSet<&str>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (index, module) in self.0.iter().enumerate() {
            for path in &module.names.mentioned {
                let Some(source) = self.resolve(index, path, 0).map(|source| &self.0[source]) else {
                    continue;
                };
                if source.file != module.file {
                    // A type says more than its method or variant.
                    let name = path.iter().find(|name| name.starts_with(char::is_uppercase)).or(path.last());
                    let files = (module.file.as_path(), source.file.as_path());
                    imports.entry(files).or_default().extend(name.map(String::as_str));
                }
            }
        }
        imports
    }
}
