//! `explain`: each cause of a missing label, with its way out.

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::{Kind, Kubeconfig, Lab, NodeOptions, Relay, Scenario, eventually, scenario};
use serde_json::{Value, json};

use crate::keys::{RESTRICTED, ROLE, TIER};
use crate::status::wait;

const TEAM: &str = "example.com/team";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(explain_says_why_a_key_is_not_wanted),
        scenario!(explain_finds_groups_machines_and_nodes_or_gives_candidates).on_both_cores(),
        scenario!(explain_says_what_holds_a_machine_back),
        scenario!(explain_says_what_core_has_not_delivered),
        scenario!(explain_says_why_a_cluster_cannot_be_read),
        scenario!(explain_says_that_an_older_machine_is_held),
        scenario!(explain_says_that_a_key_is_contested),
        scenario!(explain_works_for_a_tenant_who_cannot_read_global_policies).own_controller(),
    ]
}

/// Someone who runs `explain`.
struct Asker<'a>(&'a Lab, Kubeconfig);

impl<'a> Asker<'a> {
    fn admin(lab: &'a Lab) -> Self {
        Self(lab, lab.kubeconfig())
    }

    async fn text(&self, args: &[&str]) -> Result<String> {
        self.0.cli(&[&["explain"], args].concat()).kubeconfig(self.1.clone()).succeeds().await
    }

    async fn json(&self, args: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(&[args, &["-o", "json"]].concat()).await?)?)
    }

    /// Waits for a finding with this reason whose message has the way out, in JSON and in text.
    async fn hears(&self, args: &[&str], reason: &str, way_out: &str) -> Result<Value> {
        eventually(&format!("explain {args:?} gives {reason} and {way_out:?}"), async || {
            let (answer, text) = tokio::try_join!(self.json(args), self.text(args))?;
            let mut findings = answer["findings"].as_array().context("no findings")?.iter();
            let has_way_out = |it: &Value| it["message"].as_str().is_some_and(|text| text.contains(way_out));
            ensure!(findings.any(|it| it["reason"] == reason && has_way_out(it)), "it gives {answer:#}");
            ensure!(text.contains(reason) && text.contains(way_out), "it prints {text}");
            Ok(answer)
        })
        .await
    }
}

/// The one label of an answer has this source, and is on this many Machines and Nodes.
fn got(answer: &Value, source: &str, machines: u32, nodes: Option<u32>) -> Result<()> {
    let [label] = &answer["labels"].as_array().context("no labels")?[..] else {
        anyhow::bail!("not one label: {answer:#}");
    };
    let found = json!([label["source"], label["machines"]["have"], label["nodes"]["have"]]);
    ensure!(found == json!([source, machines, nodes]), "source, Machines and Nodes are {found}: {answer:#}");
    Ok(())
}

async fn explain_says_why_a_key_is_not_wanted(lab: &Lab) -> Result<()> {
    let (master, zone) = ("node-role.kubernetes.io/master", "topology.kubernetes.io/zone");
    let gpu = lab.deployment("gpu").nodes(NodeOptions::default().label(RESTRICTED, "left-over"));
    let gpu =
        gpu.label(TEAM, "ml").label(master, "").label(zone, "a").template_label("example.com/disk", "ssd");
    let gpu = gpu.label(TIER, "silver").template_label(TIER, "gold").ready().await?;
    lab.policy("trial", json!({"dryRun": true, "labels": {"example.com/trial": "x"}})).await?;
    let elsewhere =
        json!({"groupSelector": {"matchLabels": {"a": "b"}}, "labels": {"example.com/other": "x"}});
    lab.policy("elsewhere", elsewhere).await?;
    let (admin, node) = (Asker::admin(lab), gpu.first_node().await?);

    got(&admin.hears(&["gpu", TEAM], "OutOfScope", "list it under include").await?, "Group", 0, Some(0))?;
    got(&admin.hears(&["gpu", "example.com/disk"], "OutOfScope", "include").await?, "Template", 1, Some(0))?;
    admin.hears(&["gpu", master], "ControlPlaneRoleOnWorker", "Use another role").await?;
    admin.hears(&["gpu", zone], "OwnedByKubernetes", "Use another key").await?;
    got(
        &admin.hears(&["gpu", TIER], "Outranked", "the template wins over \"silver\"").await?,
        "Template",
        1,
        Some(1),
    )?;
    admin.hears(&[node.name(), RESTRICTED], "Stray", "under a policy's prune").await?;
    admin.hears(&["gpu", ROLE], "NoSource", "kubectl label").await?;
    admin.hears(&["gpu", "example.com/trial"], "PolicyIsDryRun", "Set its dryRun to false").await?;
    admin.hears(&["gpu", "example.com/other"], "NotSelected", "groupSelector").await?;

    // The way out works.
    lab.policy("include", json!({"include": [TEAM]})).await?;
    wait(lab, "gpu").succeeds().await?;
    let answer = admin.json(&["gpu", TEAM]).await?;
    ensure!(answer["findings"] == json!([]), "there is still something to say: {answer:#}");
    got(&answer, "Group", 1, Some(1))
}

async fn explain_finds_groups_machines_and_nodes_or_gives_candidates(lab: &Lab) -> Result<()> {
    let (gpu, pool) = tokio::try_join!(
        lab.deployment("gpu").replicas(2).label(TIER, "gold").ready(),
        lab.pool_without_machines("gpu").label(TIER, "tin").ready()
    )?;
    let (admin, machine, node) = (Asker::admin(lab), gpu.first_machine().await?, gpu.first_node().await?);
    machine.label(ROLE, "").await?;
    lab.cli(&["status", "--wait", "--timeout=90s"]).succeeds().await?;

    got(&admin.json(&["md/gpu", TIER]).await?, "Group", 2, Some(2))?;
    got(&admin.json(&[machine.name(), ROLE]).await?, "Machine", 1, Some(1))?;
    let answer = admin.json(&[node.name(), TIER]).await?;
    ensure!(answer["machine"] == machine.name() && answer["group"]["name"] == "gpu", "{answer:#}");
    got(&answer, "Group", 1, Some(1))?;
    let answer = admin.json(&[pool.first_node().await?.name(), TIER]).await?;
    ensure!(answer["group"]["kind"] == "MachinePool" && answer["findings"] == json!([]), "{answer:#}");
    got(&answer, "Group", 0, Some(1))?;

    let unowned = format!("unowned-{}", node.name());
    gpu.cluster().workload().apply(NodeOptions::default().manifest(&unowned)?).await?;
    admin.hears(&[&unowned], "NoMachine", "Check spec.providerID").await?;
    lab.cli(&["explain", "gpu"]).await?.exits(2)?.says("machinedeployment/gpu")?.says("machinepool/gpu")?;
    let typo = format!("{}x", machine.name());
    lab.cli(&["explain", &typo]).await?.exits(2)?.says(&format!("machine/{}", machine.name())).map(drop)
}

async fn explain_says_what_holds_a_machine_back(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    let (admin, machine, node) = (Asker::admin(lab), gpu.first_machine().await?, gpu.first_node().await?);
    wait(lab, "gpu").succeeds().await?;

    gpu.hold_new_machines().await?;
    gpu.set_replicas(2).await?;
    let answer = admin.hears(&["gpu", TIER], "NoNode", "gets its labels when it registers").await?;
    let mut examples =
        answer["findings"].as_array().into_iter().flatten().filter(|it| it["reason"] == "NoNode");
    let waiting = examples.find_map(|it| it["example"].as_str()).context("it names no Machine")?;
    ensure!(waiting != machine.name(), "it names the Machine that has a Node");
    admin.hears(&[waiting], "NoNode", "infrastructure provider").await?;

    machine.pause().await?;
    admin.hears(&[machine.name()], "Paused", "the Machine is paused").await?;
    gpu.cluster().set_paused(true).await?;
    gpu.label(ROLE, "").await?;
    got(&admin.hears(&["gpu", ROLE], "Paused", "set spec.paused to false").await?, "Group", 0, Some(0))?;

    let mut twin = NodeOptions::default().manifest(&format!("twin-{}", node.name()))?;
    twin["spec"]["providerID"] = node.get().await?["spec"]["providerID"].clone();
    let twin = gpu.cluster().workload().apply(twin).await?;
    let answer =
        admin.hears(&[machine.name()], "AmbiguousProviderID", "Delete the one that is stale").await?;
    let named = answer["nodes"].as_array().context("no Nodes")?;
    ensure!([node.name(), twin.name()].iter().all(|name| named.contains(&json!(name))), "it names {named:?}");
    Ok(())
}

async fn explain_says_what_core_has_not_delivered(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").selector_label("pool", "a").ready().await?;
    let (admin, stranded) = (Asker::admin(lab), gpu.first_machine().await?);
    let set = gpu.machine_sets().await?.pop().context("no MachineSet")?;
    set.pause().await?;
    set.condition_eventually_is("Paused", "True").await?;
    gpu.label_template(TIER, "gold").await?;
    let answer = admin.hears(&["gpu", TIER], "WaitingForCore", "check that its manager runs").await?;
    got(&answer, "Template", 0, Some(0))?;

    stranded.label("pool", "b").await?;
    set.unpause().await?;
    let answer = admin.hears(&[stranded.name(), TIER], "Stranded", "Restore the selector's labels").await?;
    got(&answer, "Template", 0, Some(0))
}

async fn explain_says_why_a_cluster_cannot_be_read(lab: &Lab) -> Result<()> {
    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    let (admin, cluster, node) = (Asker::admin(lab), gpu.cluster(), gpu.first_node().await?);
    wait(lab, "gpu").succeeds().await?;

    // Only the controller can read the Secret, and nothing is wrong.
    let tenant = Asker(lab, reader_without_secrets(lab).await?);
    let answer = tenant.json(&[node.name(), TIER]).await?;
    ensure!(answer["findings"] == json!([]), "it blames the controller: {answer:#}");
    ensure!(answer["notes"].to_string().contains("The group's report has 1/1 in sync"), "{answer:#}");
    got(&answer, "Group", 1, None)?;

    let relay = Relay::to(cluster.workload()).await?;
    relay.cut();
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?.at_port(relay.port())).await?;
    let both_hear = async |reason, way_out| {
        let args = ["gpu", TIER];
        let answers =
            tokio::try_join!(admin.hears(&args, reason, way_out), tenant.hears(&args, reason, way_out))?;
        got(&answers.0, "Group", 1, None)
    };
    both_hear("ClusterUnreachable", "Check the workload API server").await?;

    let mut kubeconfig = cluster.kubeconfig()?.to_json();
    kubeconfig["users"][0]["user"] = json!({"tokenFile": lab.file("token", "unused")?});
    cluster.set_label_sync_kubeconfig(kubeconfig).await?;
    both_hear("KubeconfigRefused", "inline token").await?;

    cluster.secret("kubeconfig").delete().await?;
    cluster.secret("label-sync-kubeconfig").delete().await?;
    both_hear("KubeconfigMissing", "control plane provider creates it").await
}

async fn reader_without_secrets(lab: &Lab) -> Result<Kubeconfig> {
    let kubeconfig = lab.tenant("reader", &["get", "list"]).await?;
    let groups = ["cluster.x-k8s.io", "addons.cluster.x-k8s.io"];
    let rules = json!({"rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]});
    lab.object(Kind::new("rbac.authorization.k8s.io", "v1", "Role"), "reader").patch(rules).await?;
    eventually("the Role has been narrowed", async || {
        lab.kubectl(&["get", "secrets"]).kubeconfig(kubeconfig.clone()).await?.says("Forbidden")
    })
    .await?;
    Ok(kubeconfig)
}

async fn explain_says_that_an_older_machine_is_held(lab: &Lab) -> Result<()> {
    let gpu =
        lab.deployment("gpu").annotation("label-sync.addons.cluster.x-k8s.io/current-template-only", TIER);
    let gpu = gpu.ready().await?;
    let (admin, old) = (Asker::admin(lab), gpu.first_node().await?);
    gpu.start_stuck_rollout(&[(TIER, "gold")]).await?.eventually_has(TIER, "gold").await?;
    let (reason, way_out) = ("HeldForCurrentTemplate", "once it is replaced or updated");
    got(&admin.hears(&[old.name(), TIER], reason, way_out).await?, "Group", 0, Some(0))?;
    got(&admin.hears(&["gpu", TIER], reason, way_out).await?, "Group", 1, Some(1))
}

async fn explain_says_that_a_key_is_contested(lab: &Lab) -> Result<()> {
    lab.policy("team", json!({"labels": {TEAM: "ml"}})).await?;
    let gpu = lab.deployment("gpu").replicas(2).ready().await?;
    let (admin, nodes) = (Asker::admin(lab), gpu.nodes().await?);
    for _ in 0..5 {
        nodes[0].eventually_has(TEAM, "ml").await?;
        nodes[0].label(TEAM, "rival").await?;
    }
    let rival = async {
        loop {
            nodes[0].eventually_has(TEAM, "ml").await?;
            nodes[0].label(TEAM, "rival").await?;
        }
    };
    let checks = async {
        admin.hears(&[nodes[0].name(), TEAM], "Contested", "--show-managed-fields").await?;
        let other = admin.json(&[nodes[1].name(), TEAM]).await?;
        ensure!(other["findings"] == json!([]), "it blames the other Node too: {other:#}");
        let events = || lab.kubectl(&["get", "events", "--field-selector=reason=Contested"]);
        eventually("there is an Event", async || events().await?.says("machinedeployment/gpu")).await?;
        let events = events().succeeds().await?;
        ensure!(events.matches("Warning").count() == 1, "one fight has several Events: {events}");
        Ok(())
    };
    tokio::select! {
        failed = rival => failed,
        checked = checks => checked,
    }
}

async fn explain_works_for_a_tenant_who_cannot_read_global_policies(lab: &Lab) -> Result<()> {
    let (system, site) = (lab.another_namespace().await?, "example.com/site");
    let global = format!("--global-policy-namespace={}", system.namespace());
    let _controller = lab.controller().flag(global).start().await?;
    let spec = json!({"priority": 1, "include": [TEAM], "labels": {site: "a", TIER: "gold"}, "annotations": {site: "a"}});
    system.policy("global", spec).await?;
    lab.policy("own", json!({"labels": {TIER: "tin"}})).await?;
    lab.deployment("gpu").label(TEAM, "ml").label("example.com/disk", "ssd").ready().await?;
    wait(lab, "gpu").succeeds().await?;

    let tenant = Asker(lab, lab.tenant("reader", &["get", "list"]).await?);
    let (theirs, whole) = (tenant.json(&["gpu"]).await?, Asker::admin(lab).json(&["gpu"]).await?);
    ensure!(theirs["labels"] == whole["labels"], "the tenant hears {theirs:#}, the administrator {whole:#}");
    let reasons = |answer: &Value| {
        let findings = answer["findings"].as_array().into_iter().flatten();
        findings
            .map(|it| format!("{} {}", it["reason"], it["key"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    ensure!(reasons(&theirs) == reasons(&whole), "the tenant hears {theirs:#}, the administrator {whole:#}");
    ensure!(theirs["notes"].to_string().contains("may not read the global policies"), "{theirs:#}");
    got(&tenant.json(&["gpu", site]).await?, "Policy", 1, Some(1))?;
    got(&tenant.hears(&["gpu", TIER], "Outranked", "higher priority").await?, "Policy", 1, Some(1))?;
    lab.cli(&["explain", "nlp/global"]).kubeconfig(tenant.1.clone()).await?.exits(2)?.says("not searched")?;
    let loses = format!("Outranked by \"gold\" from policy {}/global", system.namespace());
    let own = tenant.text(&["nlp/own"]).await?;
    ensure!(own.contains(&loses), "{own}");
    // A global policy is found from a namespace that it reaches, and from its own, which has no group.
    for namespace in [lab.namespace(), system.namespace()] {
        let admin = Asker(lab, lab.management().admin());
        let answer = admin.json(&["nlp/global", "-n", namespace]).await?;
        // It reaches other scenarios' groups too.
        let mut groups = answer["groups"].as_array().into_iter().flatten();
        ensure!(
            answer["global"] == true && groups.any(|it| it["namespace"] == lab.namespace()),
            "{answer:#}"
        );
    }
    lab.cli(&["explain", "gpu", "-A"]).kubeconfig(tenant.1).await?.exits(2)?.says("Forbidden").map(drop)
}
