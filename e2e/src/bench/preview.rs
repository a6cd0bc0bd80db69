//! `preview` of a taint that evicts every pod, in many small Clusters and in one large one.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::bare::{Bare, create, node_name};
use super::command::{Ended, measure_command};
use super::journal::Journal;
use super::numbers::count;
use super::parallel::for_each;
use super::results::Preview;
use crate::{CoreVersion, Kind, tools};

const POD: Kind = Kind::new("", "v1", "Pod");
const PODS_OF_A_DEPLOYMENT: u32 = 10;

/// The Clusters share an API server, so each has the same Nodes and pods.
#[derive(Clone, Copy)]
struct Shape {
    clusters: u32,
    nodes: u32,
    pods: u32,
}

const SHAPES: [Shape; 2] =
    [Shape { clusters: 100, nodes: 10, pods: 500 }, Shape { clusters: 1, nodes: 500, pods: 50_000 }];

pub(super) async fn run(journal: &mut Journal) -> Result<()> {
    journal.results.preview.clear();
    for shape in SHAPES {
        let fleet = format!("{} × {} Nodes and {} pods", shape.clusters, shape.nodes, count(shape.pods));
        journal.say(format!("preview: making {fleet}"));
        let bare = Bare::start().await?;
        let measured = async {
            populate(&bare, shape).await?;
            measure(&bare, shape, fleet)
        };
        let measured = measured.await?;
        journal.record(|results| results.preview.push(measured))?;
    }
    Ok(())
}

async fn populate(bare: &Bare, shape: Shape) -> Result<()> {
    bare.register(0..shape.nodes).await?;
    for index in 0..shape.clusters {
        let set = bare.cluster(&format!("cluster-{index}"), shape.nodes, json!({"pool": "bench"})).await?;
        bare.machines(&set, 0..shape.nodes).await?;
    }
    for_each(0..shape.pods, async |index| {
        create(&bare.workload, POD, Some("default"), &pod(index, &node_name(index % shape.nodes)))
            .await
            .map(drop)
    })
    .await
}

/// As large as an application's, since most of the work is reading past its containers.
fn pod(index: u32, node: &str) -> Value {
    let deployment = format!("application-{}", index / PODS_OF_A_DEPLOYMENT);
    let set = format!("{deployment}-7d9c5b6f4d");
    let setting = |number| json!({"name": format!("SETTING_{number}"), "value": "a value of some length"});
    let container = |name| {
        json!({
            "name": name,
            "image": format!("registry.example.com/team/{deployment}:v1.2.3"),
            "env": (0..12).map(setting).collect::<Vec<_>>(),
            "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        })
    };
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("{set}-{index:05}"),
            "labels": {"app": deployment, "pod-template-hash": "7d9c5b6f4d"},
            "ownerReferences":
                [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "uid": set, "controller": true}],
        },
        "spec": {
            "nodeName": node,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"key": format!("example.com/{deployment}"), "operator": "Exists"}],
            "containers": [container("app"), container("proxy")],
        },
    })
}

fn measure(bare: &Bare, shape: Shape, fleet: String) -> Result<Preview> {
    let lab = &bare.lab;
    let spec = json!({
        "groupSelector": {"matchLabels": {"pool": "bench"}},
        "taints": [{"key": "example.com/bench", "effect": "NoExecute"}],
    });
    let policy = Kind::POLICY.manifest(CoreVersion::Current, "bench", json!({"spec": spec}));
    let mut command = Command::new(tools::product()?);
    command.args(["preview", "-o=json", &lab.file("policy.json", policy.to_string())?]);
    command.env_clear().env("KUBECONFIG", lab.file("kubeconfig", lab.kubeconfig().to_string())?);
    let Ended { code, printed, seconds, peak } = measure_command(&mut command)?;
    let evicted = printed.matches(r#""effect": "evicted""#).count();
    ensure!(code == Some(1) && evicted == (shape.clusters * shape.pods) as usize, "it names {evicted} pods");
    Ok(Preview { fleet, seconds, peak })
}
