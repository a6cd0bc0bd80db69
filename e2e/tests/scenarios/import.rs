//! `capi-label-sync import`.

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{
    Client, Command, Group, Kind, Lab, Mark, Node, NodeOptions, Output, Relay, Scenario, scenario,
};
use serde_json::{Value, json};

use crate::keys::{ROLE, TIER, ZONE};

const RUNBOOK: &str = "one: 1\n---\n# two\n\u{1b}[2J\u{2028}\u{ffff} \"é\"\n";
const PASSWORD: &str = "hunter2";
/// Each is something else to a YAML reader, unless it is quoted.
const WORDS: [&str; 6] = ["true=no", "no=true", "1e3=1", "0o7=1.10", "y=null", "2024-01-01=0x1f"];

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(what_import_prints_on_day_one_changes_no_node_and_is_then_looked_after).alone(),
        scenario!(import_names_what_it_cannot_select_trace_or_read).own_controller(),
    ]
}

/// Runs `kubectl VERB node NODE… ARGS…` on the workload cluster.
async fn by_hand(group: &Group, nodes: &[Node], verb: &str, args: &[&str]) -> Result<()> {
    let names: Vec<_> = nodes.iter().map(|node| node.name()).collect();
    let command = [&[verb, "node"], &names[..], args].concat();
    group.cluster().workload().kubectl(&command).succeeds().await.map(drop)
}

async fn on_all(group: &Group, verb: &str, args: &[&str]) -> Result<()> {
    by_hand(group, &group.nodes().await?, verb, args).await
}

fn import(lab: &Lab, args: &[&str]) -> Command {
    lab.cli(&[&["import"], args].concat())
}

async fn apply(lab: &Lab, output: &Output) -> Result<()> {
    lab.kubectl(&["apply", "-f", "-"]).stdin(output.stdout.clone()).succeeds().await.map(drop)
}

async fn until_all_synced(lab: &Lab) -> Result<()> {
    lab.cli(&["status", "--wait", "--timeout=90s"]).succeeds().await.map(drop)
}

async fn versions(groups: &[&Group]) -> Result<Vec<Value>> {
    let mut versions = Vec::new();
    for group in groups {
        for node in group.nodes().await? {
            versions.push(node.get().await?["metadata"]["resourceVersion"].clone());
        }
    }
    Ok(versions)
}

fn assert_no_node_written(lab: &Lab, mark: &Mark) -> Result<()> {
    let mut writes = lab.requests_since(mark)?;
    writes.retain(|it| it.client == Client::Controller && it.is_write() && it.resource == "nodes");
    ensure!(writes.is_empty(), "{writes:#?}");
    Ok(())
}

/// Keys that people, agents and the kubelet have put on a group's Nodes.
async fn live_in(gpu: &Group) -> Result<()> {
    let nodes = gpu.nodes().await?;
    let role = format!("{ROLE}=");
    let labels = [&role, "example.com/team=ml", "example.com/rack=new", "topology.kubernetes.io/zone=a"];
    on_all(gpu, "label", &[&labels[..], &WORDS].concat()).await?;
    let texts = [&format!("example.com/runbook={RUNBOOK}"), &format!("example.com/bmc-password={PASSWORD}")];
    on_all(gpu, "annotate", &texts.map(String::as_str)).await?;
    let taints = [
        "nvidia.com/gpu=true:NoSchedule",
        "dedicated:NoExecute",
        "node.cilium.io/agent-not-ready:NoSchedule",
    ];
    on_all(gpu, "taint", &taints).await?;
    on_all(gpu, "label", &["--field-manager=nfd-master", "example.com/cpu=avx512"]).await?;
    by_hand(gpu, &nodes[..1], "label", &["debug=on", "disk=hdd"]).await?;
    by_hand(gpu, &nodes[1..], "label", &["disk=ssd"]).await
}

async fn what_import_prints_on_day_one_changes_no_node_and_is_then_looked_after(lab: &Lab) -> Result<()> {
    let cluster = lab.cluster("prod").control_plane_replicas(1).ready().await?;
    let deployment =
        |name| lab.deployment(name).in_cluster(&cluster).label("cluster.x-k8s.io/deployment-name", name);
    let gpu = deployment("gpu").replicas(2).template_label("example.com/rack", "old");
    let (gpu, cpu, pool, control_plane) = tokio::try_join!(
        gpu.nodes(NodeOptions::default().label("from-kubelet", "yes")).ready(),
        deployment("cpu").nodes(NodeOptions::default().taint("from-kubelet:NoSchedule")).ready(),
        lab.pool_without_machines("spot").in_cluster(&cluster).ready(),
        cluster.control_plane(),
    )?;
    live_in(&gpu).await?;
    on_all(&pool, "label", &["--field-manager=Terraform", &format!("{TIER}=silver")]).await?;
    on_all(&control_plane, "patch", &["-p", r#"{"metadata": {"labels": {"etcd-disk": "nvme"}}}"#]).await?;
    let groups = [&gpu, &cpu, &pool, &control_plane];
    let before = versions(&groups).await?;

    let reader = lab.tenant("reader", &["get", "list"]).await?;
    let mark = lab.mark();
    let output = import(lab, &[]).kubeconfig(reader.clone()).await?.exits(0)?.says("printed 3 policies")?;
    lab.assert_no_writes_since(&mark)?;
    let first = gpu.first_node().await?;
    let output = output
        .says(&format!("label debug is \"on\" on 1 of 2 Nodes: {}", first.name()))?
        .says(&format!("\"hdd\" on {}", first.name()))?
        .says("there is another value in the template")?
        .says("annotation example.com/bmc-password")?
        .says("cpu of Cluster prod, 1 Node: nothing to import")?;
    for hidden in [PASSWORD, "from-kubelet", "\u{1b}", "\u{2028}"] {
        ensure!(!output.stdout.contains(hidden), "{hidden:?} is in {output}");
    }

    let _controller = lab.controller().start().await?;
    apply(lab, &output).await?;
    until_all_synced(lab).await?;
    for (name, nodes) in [("imported-md-gpu", 2), ("imported-mp-spot", 1), ("imported-cp-prod", 1)] {
        let counts = json!({"groups": 1, "nodes": nodes, "nodesInSync": nodes});
        lab.object(Kind::POLICY, name).verdict_eventually_is("Synced", counts).await?;
    }
    lab.until_quiet().await?;
    assert_no_node_written(lab, &mark)?;
    ensure!(versions(&groups).await? == before, "a Node was written");

    let spec = lab.object(Kind::POLICY, "imported-md-gpu").get().await?["spec"].take();
    let words = WORDS.iter().filter_map(|word| word.split_once('='));
    let labels: Value = words.chain([(ROLE, ""), ("example.com/team", "ml"), (ZONE, "a")]).collect();
    let taints = json!([
        {"key": "dedicated", "effect": "NoExecute"},
        {"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"},
    ]);
    ensure!(spec["labels"] == labels && spec["taints"] == taints, "{spec:#}");
    ensure!(spec["groupNames"] == json!(["gpu"]) && spec["allowCloudLabels"] == true, "{spec:#}");
    ensure!(spec["annotations"] == json!({"example.com/runbook": RUNBOOK}), "{spec:#}");

    // What is lost comes back, and a new Node gets it all.
    on_all(&gpu, "taint", &["dedicated-"]).await?;
    on_all(&gpu, "annotate", &["example.com/runbook-"]).await?;
    on_all(&pool, "label", &[&format!("{TIER}-")]).await?;
    on_all(&control_plane, "label", &["--overwrite", "etcd-disk=hdd"]).await?;
    gpu.assert_no_rollout().await?;
    gpu.scale(3).await?;
    for group in groups {
        for node in group.nodes().await? {
            node.caught_up().await?;
        }
    }
    gpu.nodes_eventually("has all that was imported", |node| {
        node.label("example.com/team") == Some("ml")
            && node.label(ZONE) == Some("a")
            && node.taint("dedicated").is_some()
            && node.annotation("example.com/runbook") == Some(RUNBOOK)
    })
    .await?;
    pool.nodes_eventually_have(TIER, "silver").await?;
    control_plane.nodes_eventually_have("etcd-disk", "nvme").await?;
    cpu.assert_history("example.com/team", &[None]).await?;

    // A second import has only what is new, and doesn't replace the first.
    on_all(&gpu, "label", &["later=1"]).await?;
    let again =
        import(lab, &[]).await?.exits(0)?.says("printed 1 policy")?.says("name: imported-2-md-gpu")?;
    ensure!(
        again.stdout.contains("  labels:\n    later: \"1\"\n") && !again.stdout.contains("team"),
        "{again}"
    );
    import(lab, &["gpu"]).kubeconfig(reader).await?.exits(0)?.says("Not checked: the global policies")?;
    let everywhere = import(lab, &["-A"]).await?.exits(0)?;
    ensure!(everywhere.stdout == again.stdout, "{everywhere}");
    Ok(())
}

async fn import_names_what_it_cannot_select_trace_or_read(lab: &Lab) -> Result<()> {
    let dark = async {
        let cluster = lab.cluster("dark").ready().await?;
        lab.deployment("far").in_cluster(&cluster).ready().await
    };
    let (gpu, _cpu, far) =
        tokio::try_join!(lab.deployment("gpu").ready(), lab.deployment("cpu").ready(), dark)?;
    on_all(&gpu, "label", &["team=ml"]).await?;
    on_all(&far, "label", &["team=edge"]).await?;
    import(lab, &["gpo"]).await?.exits(2)?.says("machinedeployment/gpu")?;
    import(lab, &["--cluster=drak"]).await?.exits(2)?.says("dark, prod")?;

    // Two plain MachineDeployments of one Cluster have the same labels.
    import(lab, &["gpu"]).await?.exits(0)?.says("team: \"ml\"")?.says("groupNames:")?;
    import(lab, &["gpu", "--global-policy-namespace", lab.namespace()])
        .await?
        .says("NO POLICY")?
        .says("-A")?;

    gpu.first_node().await?.patch(json!({"metadata": {"managedFields": [{}]}})).await?;
    import(lab, &["gpu"]).await?.exits(0)?.says("printed 0 policies")?.says("don't say who wrote it")?;
    import(lab, &["gpu", "--also=team"]).await?.exits(0)?.says("  labels:\n    team: \"ml\"\n")?;

    import(lab, &["--cluster=dark"]).await?.exits(0)?.says("team: \"edge\"")?;
    let relay = Relay::to(far.cluster().workload()).await?;
    relay.cut();
    far.cluster().set_label_sync_kubeconfig(far.cluster().kubeconfig()?.at_port(relay.port())).await?;
    let partial = import(lab, &["--also=team"]).await?.exits(2)?.says("far of Cluster dark: NOT READ")?;
    let named = format!("Cluster {}/dark: the Nodes can't be read", lab.namespace());
    ensure!(partial.stderr.contains(&named) && partial.stdout.contains("imported-md-gpu"), "{partial}");
    gpu.assert_no_rollout().await?;

    far.cluster().set_paused(true).await?;
    far.cluster().force_delete().await?;
    import(lab, &[]).await?.exits(2)?.says("dark is missing")?;
    Ok(())
}
