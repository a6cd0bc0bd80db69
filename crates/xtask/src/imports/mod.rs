//! `cargo xtask imports`: no files of a crate import each other in a circle.
//!
//! A file imports the file that defines what it names, whichever re-export it goes through. A `pub use` is an
//! import, and a `mod` line is none.

mod modules;
mod names;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use capi_label_sync_e2e::tools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use serde::Deserialize;

use self::modules::Modules;

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    src_path: PathBuf,
}

pub fn run() -> Result<()> {
    let metadata = tools::run(tools::cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let workspace: Workspace = serde_json::from_str(&metadata)?;
    let mut found = String::new();
    let mut crates = 0;
    for target in workspace.packages.iter().flat_map(|package| &package.targets) {
        found += &circles(&target.src_path)?;
        crates += 1;
    }
    ensure!(
        found.is_empty(),
        "files import each other in a circle. Move what both need into a file of its own.\n{found}"
    );
    println!("No files import each other in a circle, in {crates} crates");
    Ok(())
}

/// Each circle of the crate with this root file, as the imports that make it. Empty when there is none.
fn circles(root: &Path) -> Result<String> {
    let modules = Modules::read(root)?;
    let imports = modules.imports();
    let graph: DiGraphMap<&Path, ()> = imports.keys().copied().collect();
    let dir = root.parent().unwrap_or(root);
    let short = |file: &Path| file.strip_prefix(dir).unwrap_or(file).display().to_string();
    let mut text = String::new();
    for circle in tarjan_scc(&graph).into_iter().filter(|files| files.len() > 1) {
        writeln!(text, "In {}:", dir.display())?;
        for ((from, to), names) in &imports {
            if circle.contains(from) && circle.contains(to) {
                let names = names.iter().copied().collect::<Vec<_>>().join(", ");
                writeln!(text, "  {} -> {}: {names}", short(from), short(to))?;
            }
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn circles_of(files: &[(&str, &str)]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        for (name, source) in files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, source).unwrap();
        }
        let found = circles(&dir.path().join("lib.rs")).unwrap();
        found.lines().skip(1).map(|line| line.trim().to_owned()).collect()
    }

    const LIB: (&str, &str) = ("lib.rs", "mod a; mod b; pub use a::A; pub use b::B;");

    #[test]
    fn a_re_export_is_no_circle_and_hides_none() {
        let a = ("a.rs", "use crate::B; pub struct A;");
        assert_eq!(circles_of(&[LIB, a, ("b.rs", "pub(crate) struct B;")]), [""; 0]);
        assert_eq!(
            circles_of(&[LIB, a, ("b.rs", "use crate::{A as Other}; pub struct B;")]),
            ["a.rs -> b.rs: B", "b.rs -> a.rs: A"]
        );
    }

    #[test]
    fn a_path_counts_wherever_it_is_written() {
        for b in [
            "fn f() { crate::a::A::new(); }",
            "fn f() { use super::a::{A}; }",
            "fn f() { assert!(matches!(x, crate::A)); }",
            "#[serde(with = \"crate::A\")] struct B;",
            "mod tests { use super::super::A; }",
        ] {
            let found = circles_of(&[LIB, ("a.rs", "use crate::B;"), ("b.rs", b)]);
            assert_eq!(found, ["a.rs -> b.rs: B", "b.rs -> a.rs: A"], "{b}");
        }
    }

    #[test]
    fn a_child_may_not_import_a_parent_that_imports_it() {
        let child = ("a/child.rs", "use super::Parent;");
        assert_eq!(circles_of(&[("lib.rs", "mod a;"), ("a/mod.rs", "mod child;"), child]), [""; 0]);
        assert_eq!(
            circles_of(&[("lib.rs", "mod a;"), ("a/mod.rs", "mod child; fn f() { child::f(); }"), child]),
            ["a/child.rs -> a/mod.rs: Parent", "a/mod.rs -> a/child.rs: f"]
        );
    }
}
