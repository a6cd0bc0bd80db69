//! `diff` and `hash` on files, run as a user would run them.
#![cfg(test)]

mod budgets;
mod clusters;
mod files;
mod gates;
mod labels;
mod limits;
mod policies;
mod topologies;
mod verdicts;

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

const GPU: &str = include_str!("gpu.yaml");
/// A Cluster with a kubeadm control plane and a pool.
const KUBEADM: &str = include_str!("kubeadm.yaml");
const CLASS: &str = include_str!("class.yaml");
const TOPOLOGY: &str = include_str!("topology.yaml");

/// A directory to run in, with a kubeconfig that doesn't exist.
struct Desk(TempDir);

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_capi-label-sync"));
        command.args(args.split(' ')).current_dir(&self.0).env_clear().env("KUBECONFIG", "no-kubeconfig");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, args: &str) -> Run {
        self.pipe("", args)
    }

    fn pipe(&self, stdin: &str, args: &str) -> Run {
        let mut child = self.command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn fails_with(self, cause: &str) -> Self {
        assert!(self.stderr.contains(cause), "no {cause:?} in: {}", self.stderr);
        self.exits(2)
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }
}

fn pair(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Desk {
    Desk::new().file("old.yaml", old).file("new.yaml", new)
}

fn diff(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Run {
    pair(old, new).run("diff old.yaml new.yaml")
}

/// The JSON report on the first MachineDeployment.
fn group(old: &str, new: &str) -> Value {
    report(old, new)["machineDeployments"][0].take()
}

fn report(old: &str, new: &str) -> Value {
    pair(old, new).run("diff old.yaml new.yaml -o json").json()
}

/// The entry of a report that has this kind.
#[track_caller]
fn entry<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let lists =
        ["machineDeployments", "otherGroups", "otherObjects"].map(|list| report[list].as_array().unwrap());
    lists
        .into_iter()
        .flatten()
        .find(|entry| entry["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind}: {report:#}"))
}

fn policy(namespace: &str, spec: &Value) -> String {
    let metadata = json!({"name": "p", "namespace": namespace});
    let version = "addons.cluster.x-k8s.io/v1alpha1";
    format!(
        "---\n{}\n",
        json!({"apiVersion": version, "kind": "NodeLabelPolicy", "metadata": metadata, "spec": spec})
    )
}

/// `text` less the document of this kind.
#[track_caller]
fn without(text: &str, kind: &str) -> String {
    let line = format!("\nkind: {kind}\n");
    assert!(text.contains(&line), "no {kind} to leave out");
    text.split("---\n").filter(|document| !document.contains(&line)).collect::<Vec<_>>().join("---\n")
}

/// `text` with the first `from` made `to`.
#[track_caller]
fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "no {from:?} to edit");
    text.replacen(from, to, 1)
}

/// The sample with a JSON merge patch applied, as one line of JSON.
fn patched(patch: &Value) -> String {
    let mut object: Value = serde_saphyr::from_str(GPU).unwrap();
    json_patch::merge(&mut object, patch);
    format!("{object}\n")
}

/// One member of each item of a JSON list.
fn each(list: &Value, member: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[member].as_str().unwrap().to_owned()).collect()
}
