//! Edits of every sort, with the real DaemonSet and taint-eviction controllers for judges.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{ApiServer, Cluster, Group, Kind, Lab, Object, Scenario, eventually, scenario};
use serde_json::{Value, json};

use super::cast::{self, CSI, DATABASE, DEDICATED, LEGACY, MEMORY, RACK, ROLE, SHAPE, STORAGE, TIER};
use super::trial::{Counts, Trial, items, list};
use crate::manifests::{file, text, with};

const POOL: &str = "pool";

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario!(the_pods_that_a_preview_names_are_the_pods_that_go)]
}

/// Six Nodes: two of `gpu`, and one each of `general`, a pool without Machines, a topology and the control plane.
struct Stage<'a> {
    lab: &'a Lab,
    cluster: &'a Cluster,
    gpu: Group,
    general: Group,
    trial: Trial<'a>,
}

async fn the_pods_that_a_preview_names_are_the_pods_that_go(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("east").own_server().control_plane_replicas(1).label("env", "prod");
    let cluster = cluster.topology_deployment("shaped", 1, &[(SHAPE, "a")]).ready().await?;
    let server: &ApiServer = cluster.workload();
    let _processes = (server.start_scheduler()?, server.start_pod_controllers()?);
    let gpu = lab.deployment("gpu").in_cluster(&cluster).replicas(2).label(POOL, "gpu");
    let (gpu, general, _, shaped) = tokio::try_join!(
        gpu.label(TIER, "gold").label(ROLE, "").ready(),
        lab.deployment("general").in_cluster(&cluster).template_label(TIER, "silver").ready(),
        lab.pool_without_machines("spot").in_cluster(&cluster).label(POOL, "spot").ready(),
        cluster.topology_deployment("shaped"),
    )?;
    cluster.control_plane().await?;
    shaped.nodes_eventually_have(SHAPE, "a").await?;
    general.first_node().await?.label(RACK, "r1").await?;
    lab.cli(&["status", "--wait"]).succeeds().await?;
    cast::create_daemon_sets(server).await?;
    eventually("each DaemonSet has its pods", async || {
        let bound =
            list(server, "pods").await?.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count();
        ensure!(bound == 30, "{bound} are bound");
        Ok(())
    })
    .await?;

    let mut stage = Stage { lab, cluster: &cluster, gpu, general, trial: Trial::new(lab, server) };
    Box::pin(stage.policy_labels()).await?;
    Box::pin(stage.taints()).await?;
    Box::pin(stage.groups_and_clusters()).await?;
    Box::pin(stage.deletions()).await?;
    stage.trial.with_all_survivors().await?;
    ensure!(stage.trial.edits >= 15, "only {} edits", stage.trial.edits);
    stage.gpu.assert_no_rollout().await
}

fn counts(deleted: usize, evicted: usize, stranded: usize, started: usize) -> Counts {
    Counts { deleted, evicted, stranded, started }
}

fn in_pool(pool: &str, mut spec: Value) -> Value {
    spec["groupSelector"] = json!({"matchLabels": {POOL: pool}});
    spec
}

fn homeless(report: &Value) -> Vec<&str> {
    items(&report["noNodeLeft"]).iter().map(|it| text(it, "/owner")).collect()
}

impl Stage<'_> {
    fn manifest(&self, name: &str, spec: &Value) -> Value {
        Kind::POLICY.manifest(self.lab.version(), name, json!({"spec": spec}))
    }

    /// By `kubectl apply`.
    async fn policy(&mut self, what: &str, name: &str, spec: Value, expected: Counts) -> Result<Value> {
        let lab = self.lab;
        let path = file(lab, "policy.yaml", [&self.manifest(name, &spec)])?;
        let apply =
            async || lab.kubectl(&["apply", "--validate=false", "-f", &path]).succeeds().await.map(drop);
        self.trial.edit(what, &[&path], apply, expected).await
    }

    /// By `kubectl get -o yaml`, an editor and `kubectl replace`.
    async fn copy(
        &mut self,
        what: &str,
        object: &Object,
        edit: (&str, Value),
        expected: Counts,
    ) -> Result<Value> {
        let lab = self.lab;
        let edited =
            async || file(lab, "copy.yaml", [&with(&object.get().await?, std::slice::from_ref(&edit))]);
        let path = edited().await?;
        // A copy goes stale whenever core writes the status.
        let replace = async || {
            lab.kubectl(&["replace", "--validate=false", "-f", &edited().await?]).succeeds().await.map(drop)
        };
        self.trial.edit(what, &[&path], async || eventually("it is replaced", replace).await, expected).await
    }

    async fn policy_labels(&mut self) -> Result<()> {
        let labels = |labels: Value| json!({"labels": labels});
        let report =
            self.policy("add a label", "storage", labels(json!({CSI: "1"})), counts(0, 0, 0, 8)).await?;
        ensure!(report["disruptive"] == false && report["complete"] == true, "{report:#}");

        let renamed = labels(json!({STORAGE: "1"}));
        let report = self.policy("rename it", "storage", renamed, counts(8, 0, 5, 5)).await?;
        ensure!(homeless(&report) == ["DaemonSet/both", "DaemonSet/csi", DATABASE], "{report:#}");
        let another = self.cluster.workload().pod("another-database", cast::database()).await?;
        another.until_unschedulable("didn't match Pod's node affinity/selector").await?;
        another.delete().await?;
        another.eventually_gone().await?;

        self.policy("rename it back", "storage", labels(json!({CSI: "1"})), counts(5, 0, 0, 8)).await?;
        let narrowed = in_pool("gpu", labels(json!({CSI: "1"})));
        let report = self.policy("narrow the selector", "storage", narrowed, counts(4, 0, 3, 0)).await?;
        ensure!(homeless(&report).is_empty(), "{report:#}");

        let memory = |amount| in_pool("spot", labels(json!({MEMORY: amount})));
        self.policy("label a pool", "memory", memory("32"), counts(0, 0, 0, 2)).await?;
        self.policy("change a number", "memory", memory("8"), counts(1, 0, 0, 1)).await?;

        let legacy = json!({"groupKinds": ["ControlPlane"], "labels": {LEGACY: "true"}});
        let report = self.policy("add a label that is shunned", "legacy", legacy, counts(1, 0, 0, 0)).await?;
        ensure!(report["changes"][0]["disruptive"] == false, "{report:#}");

        let report =
            self.policy("overwrite", "racks", labels(json!({RACK: "r2"})), counts(1, 0, 0, 0)).await?;
        let first = &report["changes"][0];
        ensure!(
            (&first["old"], &first["new"], &first["nodes"]) == (&json!("r1"), &json!("r2"), &json!(1)),
            "{first}"
        );
        ensure!(first["source"] == format!("policy {}/racks", self.lab.namespace()), "{first}");

        let stronger =
            in_pool("gpu", json!({"priority": 5, "labels": {CSI: "2"}, "annotations": {CSI: "v2"}}));
        self.policy("outrank a policy", "stronger", stronger, counts(2, 0, 2, 0)).await.map(drop)
    }

    async fn taints(&mut self) -> Result<()> {
        let taint = |value, effect| {
            in_pool("gpu", json!({"taints": [{"key": DEDICATED, "value": value, "effect": effect}]}))
        };
        self.policy("add NoSchedule", "dedicated", taint("ml", "NoSchedule"), counts(0, 0, 0, 0)).await?;

        let report = self
            .policy("make it NoExecute", "dedicated", taint("ml", "NoExecute"), counts(0, 20, 0, 0))
            .await?;
        for pod in items(&report["pods"]) {
            let seconds = text(pod, "/name").starts_with("briefly-first").then_some(2);
            ensure!(pod["tolerationSeconds"] == json!(seconds), "{pod}");
        }
        self.policy("change its value", "dedicated", taint("web", "NoExecute"), counts(0, 4, 0, 0)).await?;
        self.policy("lift it", "dedicated", json!({}), counts(0, 0, 0, 12)).await.map(drop)
    }

    async fn groups_and_clusters(&mut self) -> Result<()> {
        let escaped = |key: &str| key.replace('/', "~1");
        let gpu = Object::clone(&self.gpu);
        let own = |key| format!("/metadata/labels/{}", escaped(key));
        self.copy("change a group's label", &gpu, (&own(TIER), json!("bronze")), counts(4, 0, 0, 0)).await?;
        self.copy("remove a group's role", &gpu, (&own(ROLE), Value::Null), counts(4, 0, 0, 0)).await?;

        let general = Object::clone(&self.general);
        let in_template = format!("/spec/template/metadata/labels/{}", escaped(TIER));
        let edit = (in_template.as_str(), json!("bronze"));
        let report = self.copy("change a template's label", &general, edit, counts(1, 0, 0, 0)).await?;
        ensure!(report["changes"][0]["source"] == "template", "{report:#}");
        self.copy("remove it", &general, (&in_template, Value::Null), counts(0, 0, 0, 1)).await?;

        let cluster = Object::clone(self.cluster);
        let in_topology =
            format!("/spec/topology/workers/machineDeployments/0/metadata/labels/{}", escaped(SHAPE));
        self.copy("change a topology's label", &cluster, (&in_topology, json!("b")), counts(1, 0, 0, 0))
            .await?;

        let class = self.lab.object(Kind::CLUSTER_CLASS, "east");
        let in_class = ("/spec/workers/machineDeployments/0/metadata", json!({"labels": {TIER: "bronze"}}));
        self.copy("label a class", &class, in_class, counts(1, 0, 0, 0)).await?;

        let by_cluster =
            json!({"clusterSelector": {"matchLabels": {"env": "prod"}}, "labels": {STORAGE: "1"}});
        self.policy("select by a Cluster's label", "prod", by_cluster, counts(0, 0, 0, 5)).await?;
        self.copy("relabel the Cluster", &cluster, (&own("env"), json!("test")), counts(5, 0, 0, 0))
            .await
            .map(drop)
    }

    async fn deletions(&mut self) -> Result<()> {
        let lab = self.lab;
        self.general.first_node().await?.label("example.com/unused", "1").await?;
        let prune = json!({"include": ["example.com/*"], "prune": ["example.com/unused"]});
        let report = self.policy("prune", "prune", prune, counts(0, 0, 0, 0)).await?;
        ensure!(report["changes"][0]["source"] == format!("policy {}/prune", lab.namespace()), "{report:#}");

        let path = file(lab, "stronger.yaml", [&self.manifest("stronger", &json!({}))])?;
        let delete = async || lab.kubectl(&["delete", "-f", &path]).succeeds().await.map(drop);
        self.trial
            .edit("delete the stronger policy", &["--delete", &path], delete, counts(0, 0, 0, 2))
            .await?;

        let old = lab.directory("old")?;
        let new = lab.directory("new")?;
        let memory = |labels| self.manifest("memory", &in_pool("spot", json!({"labels": labels})));
        let write = |path: String, manifest: Value| std::fs::write(path, manifest.to_string());
        write(
            format!("{old}/storage.json"),
            self.manifest("storage", &in_pool("gpu", json!({"labels": {CSI: "1"}}))),
        )?;
        write(format!("{old}/memory.json"), memory(json!({MEMORY: "8"})))?;
        write(format!("{new}/memory.json"), memory(json!({MEMORY: "64"})))?;
        let sync = async || {
            lab.kubectl(&["apply", "--validate=false", "-f", &new]).succeeds().await?;
            lab.object(Kind::POLICY, "storage").delete().await
        };
        self.trial.edit("two revisions", &[&old, &new], sync, counts(3, 0, 2, 1)).await.map(drop)
    }
}
