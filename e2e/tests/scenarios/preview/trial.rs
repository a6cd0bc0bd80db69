//! Previews an edit, makes it, and compares what becomes of the Nodes and pods.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{ApiServer, Lab, consistently, eventually};
use serde_json::Value;

use super::cast;
use crate::keys::RECEIPT;
use crate::manifests::text;

/// A Node's value of a key, by Node, field and key.
pub type Keys = BTreeMap<[String; 3], String>;

pub struct Trial<'a> {
    lab: &'a Lab,
    server: &'a ApiServer,
    /// The UIDs of the pods that the edits so far have left. One that goes late fails the next edit.
    survivors: BTreeSet<String>,
    pub edits: usize,
}

/// What a preview should say, so that no comparison is of nothing with nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub deleted: usize,
    pub evicted: usize,
    pub stranded: usize,
    pub started: usize,
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Each as `group key old new nodes`.
pub fn changes(report: &Value) -> Vec<String> {
    let told = |it: &Value| {
        format!("{} {} {} {} {}", text(it, "/group"), text(it, "/key"), it["old"], it["new"], it["nodes"])
    };
    items(&report["changes"]).iter().map(told).collect()
}

pub async fn list(server: &ApiServer, resource: &str) -> Result<Vec<Value>> {
    let request = http::Request::get(format!("/api/v1/{resource}")).body(Vec::new())?;
    let list: Value = server.client().request(request).await?;
    Ok(items(&list["items"]).to_vec())
}

/// All but Cluster API's bookkeeping, and ours.
pub async fn keys(server: &ApiServer) -> Result<Keys> {
    let mut keys = Keys::new();
    for node in list(server, "nodes").await? {
        let mut add = |field: &str, key: &str, value: &Value| {
            let place = [text(&node, "/metadata/name"), field, key].map(str::to_owned);
            keys.insert(place, value.as_str().unwrap_or_default().to_owned());
        };
        for field in ["label", "annotation"] {
            let map = node["metadata"][format!("{field}s")].as_object().into_iter().flatten();
            for (key, value) in
                map.filter(|(key, _)| !key.starts_with("cluster.x-k8s.io/") && *key != RECEIPT)
            {
                add(field, key, value);
            }
        }
        for taint in items(&node["spec"]["taints"]) {
            add("taint", &format!("{}:{}", text(taint, "/key"), text(taint, "/effect")), &taint["value"]);
        }
    }
    Ok(keys)
}

pub fn foreseen(mut keys: Keys, report: &Value) -> Result<Keys> {
    for change in items(&report["changes"]) {
        ensure!(change["nodes"] == items(&change["nodeNames"]).len(), "{change}");
        for node in items(&change["nodeNames"]) {
            let place = [text(node, ""), text(change, "/field"), text(change, "/key")].map(str::to_owned);
            let old = match change["new"].as_str() {
                Some(new) => keys.insert(place, new.to_owned()),
                None => keys.remove(&place),
            };
            ensure!(old.as_deref() == change["old"].as_str(), "{node} has {old:?}, and not as in {change}");
        }
    }
    Ok(keys)
}

pub async fn nodes_have(server: &ApiServer, keys_after: &Keys) -> Result<()> {
    let keys = keys(server).await?;
    let differing: Vec<_> =
        keys.keys().chain(keys_after.keys()).filter(|key| keys.get(*key) != keys_after.get(*key)).collect();
    ensure!(differing.is_empty(), "the Nodes differ from the preview in {differing:?}");
    Ok(())
}

fn with_effect<'a>(report: &'a Value, effects: &[&str]) -> BTreeSet<&'a str> {
    let pods = items(&report["pods"]).iter().filter(|pod| effects.contains(&text(pod, "/effect")));
    pods.map(|pod| text(pod, "/name")).collect()
}

fn starts(report: &Value) -> BTreeMap<String, u64> {
    let starts = items(&report["starts"]).iter();
    starts.map(|it| (text(it, "/owner").to_owned(), it["pods"].as_u64().unwrap_or_default())).collect()
}

fn uid(pod: &Value) -> &str {
    text(pod, "/metadata/uid")
}

impl<'a> Trial<'a> {
    pub fn new(lab: &'a Lab, server: &'a ApiServer) -> Self {
        Self { lab, server, survivors: BTreeSet::new(), edits: 0 }
    }

    /// `inputs` are `preview`'s, and `make` makes the same edit. Returns the report.
    pub async fn edit(
        &mut self,
        name: &str,
        inputs: &[&str],
        make: impl AsyncFnOnce() -> Result<()>,
        expected: Counts,
    ) -> Result<Value> {
        Box::pin(self.judge(inputs, make, expected)).await.with_context(|| format!("the edit \"{name}\""))
    }

    async fn judge(
        &mut self,
        inputs: &[&str],
        make: impl AsyncFnOnce() -> Result<()>,
        expected: Counts,
    ) -> Result<Value> {
        let before = self.full_cast().await?;
        let output = self.lab.cli(&[&["preview", "-o", "json"], inputs].concat()).await?;
        let report = output.json()?;
        let counts = Counts {
            deleted: with_effect(&report, &["deleted"]).len(),
            evicted: with_effect(&report, &["evicted"]).len(),
            stranded: with_effect(&report, &["stranded"]).len(),
            started: usize::try_from(starts(&report).values().sum::<u64>())?,
        };
        let is_disruptive = report["disruptive"] == true;
        ensure!(is_disruptive || items(&report["pods"]).is_empty(), "{output}");
        let output = output.exits(i32::from(is_disruptive))?;
        let keys_after = foreseen(keys(self.server).await?, &report)?;

        make().await?;
        let compare = async || self.compare(&before, &keys_after, &report).await;
        eventually("all that the preview names has happened", compare).await.context(output.to_string())?;
        self.lab.cli(&["status", "--wait"]).succeeds().await?;
        consistently(Duration::from_secs(1), "nothing else happens", compare).await?;
        ensure!(counts == expected, "expected {expected:?}, and not the {counts:?} of {output}");
        self.survivors = list(self.server, "pods").await?.iter().map(|pod| uid(pod).to_owned()).collect();
        self.edits += 1;
        Ok(report)
    }

    async fn compare(&self, before: &[Value], keys_after: &Keys, report: &Value) -> Result<()> {
        nodes_have(self.server, keys_after).await?;
        let now = list(self.server, "pods").await?;
        let lacks = |pods: &[Value], pod: &Value| pods.iter().all(|other| uid(other) != uid(pod));
        let gone = before.iter().filter(|pod| lacks(&now, pod)).map(|pod| text(pod, "/metadata/name"));
        let gone: BTreeSet<_> = gone.collect();
        let named = with_effect(report, &["deleted", "evicted"]);
        ensure!(gone == named, "only named or only gone: {:?}", &gone ^ &named);

        let mut started = BTreeMap::new();
        for pod in now.iter().filter(|pod| lacks(before, pod)) {
            ensure!(pod["spec"]["nodeName"].is_string(), "{} is not bound yet", pod["metadata"]["name"]);
            let owner = format!("DaemonSet/{}", text(pod, "/metadata/ownerReferences/0/name"));
            *started.entry(owner).or_default() += 1;
        }
        ensure!(started == starts(report), "DaemonSets have started {started:?}");
        Ok(())
    }

    /// Replaces the pods that have gone where they can stay, and returns all.
    async fn full_cast(&self) -> Result<Vec<Value>> {
        let pods = self.with_all_survivors().await?;
        for node in list(self.server, "nodes").await? {
            for (name, spec) in cast::pods_for(&node) {
                if pods.iter().all(|pod| pod["metadata"]["name"] != name) {
                    cast::create_pod(self.server, &name, spec).await?;
                }
            }
        }
        self.with_all_survivors().await
    }

    pub async fn with_all_survivors(&self) -> Result<Vec<Value>> {
        let pods = list(self.server, "pods").await?;
        let late = self.survivors.iter().filter(|it| pods.iter().all(|pod| uid(pod) != *it)).count();
        ensure!(late == 0, "{late} pods that no preview named went after the last edit");
        Ok(pods)
    }
}
