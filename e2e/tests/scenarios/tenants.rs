//! Tenants, who write their own kubeconfigs, run their own API servers and kubelets, and make policies.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Result, ensure};
use capi_label_sync_e2e::{Controller, Fault, Group, Lab, Node, Proxy, Scenario, scenario};
use k8s_openapi::api::core::v1::Node as NodeObject;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::keys::{RESTRICTED, TIER};
use crate::recovery::{
    OURS, assert_never_repeated, assert_went, follows, include_ours, recovers, set, silver_group,
    workload_proxy,
};

const CORES_LIST: &str = "cluster.x-k8s.io/labels-from-machine";
/// Stands for a credential, in every kubeconfig and file that must not be repeated.
const SECRET: &str = "hunter2";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario!(an_unsafe_kubeconfig_is_refused_by_name_with_nothing_run_read_or_logged).own_controller(),
        scenario!(the_commands_refuse_an_unsafe_kubeconfig_as_the_controller_does).own_controller(),
        scenario!(a_hostile_server_is_cut_short_never_quoted_and_holds_back_no_other).own_controller(),
        scenario!(a_policy_never_reaches_another_namespace),
        scenario!(a_kubelet_cannot_have_an_administrators_label_or_taint_removed),
        scenario!(a_kubelet_cannot_keep_a_restricted_label_that_was_taken_back),
        scenario!(a_kubelet_that_fills_its_annotations_keeps_no_old_value_and_dodges_no_taint),
    ]
}

/// Kubeconfigs that must be refused, and the means to tell that none was acted on.
struct Unsafe {
    /// Each with the words that refuse it. Neighbours' words differ, so that a stale report can't pass.
    cases: Vec<(&'static str, String)>,
    /// Every address in them is this one.
    listener: TcpListener,
    /// What their commands would create.
    marker: String,
}

impl Unsafe {
    fn new(lab: &Lab, group: &Group) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, directory) = (listener.local_addr()?, lab.directory("unsafe")?);
        // Opening a pipe that nobody writes to would hang the reader, and with it the scenario.
        let (marker, file) = (format!("{directory}/ran"), format!("{directory}/{SECRET}"));
        ensure!(std::process::Command::new("mkfifo").arg(&file).status()?.success(), "mkfifo failed");
        let sound = group.cluster().kubeconfig()?.at_port(address.port()).with_token(SECRET).to_json();
        let with = |part: &str, field: &str, value: Value| {
            let mut kubeconfig = sound.clone();
            kubeconfig[format!("{part}s")][0][part][field] = value;
            kubeconfig.to_string()
        };
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/mkdir", "args": [marker]});
        let provider = json!({"name": "gcp", "config": {"cmd-path": "/bin/mkdir", "cmd-args": marker}});
        let cases = vec![
            ("exec", with("user", "exec", exec)),
            ("auth-provider", with("user", "auth-provider", provider)),
            ("tokenFile", with("user", "tokenFile", json!(file))),
            ("client-certificate", with("user", "client-certificate", json!(file))),
            ("client-key", with("user", "client-key", json!(file))),
            ("certificate-authority", with("cluster", "certificate-authority", json!(file))),
            ("proxy-url", with("cluster", "proxy-url", json!(format!("http://u:{SECRET}@{address}")))),
            ("not a plain https URL", with("cluster", "server", json!(format!("http://{address}/{SECRET}")))),
            ("insecure-skip-tls-verify", with("cluster", "insecure-skip-tls-verify", json!(true))),
            ("that is not valid", with("user", "token", json!(format!("{SECRET}\nX-Injected: yes")))),
            ("is not a kubeconfig", format!("{SECRET}: [\u{1}")),
        ];
        Ok(Self { cases, listener, marker })
    }

    fn assert_untouched(&self) -> Result<()> {
        ensure!(!std::fs::exists(&self.marker)?, "a kubeconfig's command was run");
        ensure!(self.listener.accept().is_err(), "a refused kubeconfig's address was contacted");
        Ok(())
    }
}

async fn an_unsafe_kubeconfig_is_refused_by_name_with_nothing_run_read_or_logged(lab: &Lab) -> Result<()> {
    let controller = lab.controller().flag("--log-level=debug").start().await?;
    let gpu = silver_group(lab, 1).await?;
    let (cluster, kubeconfigs) = (gpu.cluster(), Unsafe::new(lab, &gpu)?);
    for (words, kubeconfig) in &kubeconfigs.cases {
        // Not in the Secret that core reads: core would act on it.
        cluster.set_label_sync_kubeconfig(kubeconfig).await?;
        gpu.until_report_mentions(words).await?;
        assert_never_repeated(lab, &controller, SECRET).await?;
        kubeconfigs.assert_untouched()?;
    }
    set(&gpu, Some("gold")).await?;
    cluster.set_label_sync_kubeconfig(cluster.kubeconfig()?).await?;
    recovers("a refused kubeconfig", follows(&gpu, Some("gold"))).await?;
    assert_went(&gpu, &[Some("silver"), Some("gold")]).await
}

async fn the_commands_refuse_an_unsafe_kubeconfig_as_the_controller_does(lab: &Lab) -> Result<()> {
    let controller = lab.controller().start().await?;
    let gpu = silver_group(lab, 1).await?;
    controller.terminate().await?;
    let kubeconfigs = Unsafe::new(lab, &gpu)?;
    for (words, kubeconfig) in &kubeconfigs.cases {
        gpu.cluster().set_label_sync_kubeconfig(kubeconfig).await?;
        for (command, status) in [(&["explain", "gpu"][..], 0), (&["release"], 2)] {
            let output = lab.cli(command).await?.exits(status)?.says(words)?;
            ensure!(!output.to_string().contains(SECRET), "a credential was printed by {output}");
            kubeconfigs.assert_untouched()?;
        }
    }
    Ok(())
}

/// Linux alone tells.
fn print_peak_memory(controller: &Controller, when: &str) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.id())).unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        eprintln!("the controller's peak memory was {} {when}", peak.trim());
    }
}

async fn a_hostile_server_is_cut_short_never_quoted_and_holds_back_no_other(lab: &Lab) -> Result<()> {
    let controller = lab.controller().flag("--log-level=debug").start().await?;
    let far = lab.cluster("far").ready().await?;
    let (healthy, victim) =
        tokio::try_join!(silver_group(lab, 1), lab.deployment("victim").in_cluster(&far).ready())?;
    let proxy = workload_proxy(&victim).await?;
    print_peak_memory(&controller, "before any fault");

    let faults = [
        (Fault::Hang, "did not answer in time", "hang"),
        (Fault::Drip, "did not answer in time", "drip"),
        (Fault::EndlessBody, "over the size limit", "endless"),
        (Fault::Garbage, "can't be decoded", "garbage"),
        (Fault::Status(500), "HTTP 500", "error"),
        (Fault::WriteStatus(422), "HTTP 422", "refusal"),
    ];
    for (fault, words, value) in faults {
        proxy.set(fault);
        set(&victim, Some(value)).await?;
        victim.until_report_mentions(words).await?;
        set(&healthy, Some(value)).await?;
        recovers(&format!("an edit beside {fault:?}"), follows(&healthy, Some(value))).await?;
        proxy.until_hit(3).await?;
        assert_never_repeated(lab, &controller, Proxy::CANARY).await?;
        proxy.mend();
        recovers(&format!("{fault:?} in the workload cluster"), follows(&victim, Some(value))).await?;
        if fault == Fault::EndlessBody {
            print_peak_memory(&controller, "after the endless body");
        }
    }
    assert_went(&victim, &faults.map(|(.., value)| Some(value))).await
}

async fn a_policy_never_reaches_another_namespace(lab: &Lab) -> Result<()> {
    let neighbour = lab.another_namespace().await?;
    let stray = "node.cluster.x-k8s.io/stray";
    // The Clusters and groups have the same names in both.
    let (ours, theirs) = tokio::try_join!(lab.deployment("gpu").ready(), silver_group(&neighbour, 1))?;
    let node = theirs.first_node().await?;
    node.label(stray, "yes").await?;
    let grab = json!({
        "priority": 1000,
        "labels": {RESTRICTED: "mine"},
        "annotations": {"example.com/mine": "yes"},
        "taints": [{"key": "example.com/mine", "effect": "NoSchedule"}],
        "prune": ["node.cluster.x-k8s.io/*"],
    });
    lab.policy("grab", grab).await?;
    ours.nodes_eventually_have(RESTRICTED, "mine").await?;

    set(&theirs, Some("gold")).await?;
    follows(&theirs, Some("gold")).await?;
    node.assert_history(RESTRICTED, &[None]).await?;
    node.assert_history(stray, &[None, Some("yes")]).await?;
    let history = node.history()?;
    let marks = history.values(|node| node.taint("example.com/mine").or(node.annotation("example.com/mine")));
    ensure!(marks == [None], "the neighbour's Node had {marks:?}");
    Ok(())
}

/// A Node's own credentials, held to the NodeRestriction admission plugin.
struct Kubelet(Api<NodeObject>, String);

impl Kubelet {
    fn of(group: &Group, node: &Node) -> Result<Self> {
        let user =
            group.cluster().workload().user(&format!("system:node:{}", node.name()), "system:nodes")?;
        Ok(Self(Api::all(user.client()?), node.name().into()))
    }

    async fn annotate(&self, annotations: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        Ok(self.0.patch(&self.1, &PatchParams::default(), &patch).await.map(drop)?)
    }
}

async fn a_kubelet_cannot_have_an_administrators_label_or_taint_removed(lab: &Lab) -> Result<()> {
    include_ours(lab).await?;
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).label(OURS, "silver").ready().await?;
    let node = gpu.first_node().await?;
    // Core itself removes whatever its list names.
    cluster.core_relay()?.cut();
    let (in_scope, foreign, taint) = ("example.com/quarantine", "other.example.org/audit", "quarantine");
    for key in [in_scope, foreign, RESTRICTED] {
        node.label(key, "yes").await?;
    }
    node.taint("quarantine:NoSchedule").await?;

    let entry = json!({"from": "Group", "group": "MachineDeployment", "claimed": true, "leaving": true});
    let record = json!({
        "version": 1,
        "labels": {in_scope: entry, foreign: entry, RESTRICTED: entry},
        "taints": {"quarantine:NoSchedule": entry},
        "restartTaints": {"quarantine:NoSchedule": entry},
    });
    let forged = json!({
        "label-sync.addons.cluster.x-k8s.io/record": record.to_string(),
        CORES_LIST: format!("{in_scope},{foreign},{taint}"),
        "cluster.x-k8s.io/taints-from-machine": "quarantine:NoSchedule",
    });
    Kubelet::of(&gpu, &node)?.annotate(forged).await?;
    set(&gpu, Some("gold")).await?;
    follows(&gpu, Some("gold")).await?;
    lab.until_quiet().await?;

    for key in [in_scope, foreign, RESTRICTED] {
        node.assert_history(key, &[None, Some("yes")]).await?;
    }
    let history = node.history()?;
    let taints = history.values(|node| node.taint(taint));
    ensure!(taints == [None, Some("quarantine:NoSchedule")], "the taint went {taints:?}");
    Ok(())
}

async fn a_kubelet_cannot_keep_a_restricted_label_that_was_taken_back(lab: &Lab) -> Result<()> {
    let by_policy = "node-restriction.kubernetes.io/trusted";
    let policy = lab.policy("trust", json!({"labels": {by_policy: "yes"}})).await?;
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).label(RESTRICTED, "yes").label(TIER, "gold");
    let gpu = gpu.ready().await?;
    let node = gpu.first_node().await?;
    node.eventually("has both", |node| node.label(RESTRICTED).and(node.label(by_policy)).is_some()).await?;
    cluster.core_relay()?.cut();

    // It keeps both keys out of core's list, and changes its Node so often that conditional writes lose.
    let kubelet = Kubelet::of(&gpu, &node)?;
    let churn = async |writer: u8| {
        for round in 0..20_000 {
            kubelet.annotate(json!({CORES_LIST: format!("example.org/noise-{writer}-{round}")})).await?;
        }
        anyhow::bail!("the kubelet kept the labels for as long as it tried")
    };
    let taken_back = async {
        node.eventually("has a forged list", |node| {
            node.annotation(CORES_LIST).is_some_and(|it| it.contains("noise"))
        })
        .await?;
        gpu.unlabel(RESTRICTED).await?;
        policy.delete().await?;
        let gone =
            node.eventually("lacks both", |node| node.label(RESTRICTED).or(node.label(by_policy)).is_none());
        recovers("an edit that a kubelet resists", gone).await
    };
    tokio::select! {
        failed = churn(0) => return failed,
        failed = churn(1) => return failed,
        outcome = taken_back => outcome?,
    }
    for key in [RESTRICTED, by_policy] {
        node.assert_history(key, &[None, Some("yes"), None]).await?;
    }
    node.assert_history(TIER, &[None, Some("gold")]).await
}

async fn a_kubelet_that_fills_its_annotations_keeps_no_old_value_and_dodges_no_taint(
    lab: &Lab,
) -> Result<()> {
    const MAX_ANNOTATIONS: usize = 256 * 1024;
    let cluster = lab.cluster("prod").core_behind_relay().ready().await?;
    let gpu = lab.deployment("gpu").in_cluster(&cluster).label(RESTRICTED, "gold").ready().await?;
    gpu.nodes_eventually_have(RESTRICTED, "gold").await?;
    cluster.core_relay()?.cut();
    let node = gpu.first_node().await?;
    let kubelet = Kubelet::of(&gpu, &node)?;
    kubelet.annotate(json!({CORES_LIST: null, "padding": ""})).await?;
    let annotations = kubelet.0.get(&kubelet.1).await?.metadata.annotations.unwrap_or_default();
    let used: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    kubelet.annotate(json!({"padding": "x".repeat(MAX_ANNOTATIONS - used)})).await?;

    gpu.label(RESTRICTED, "bronze").await?;
    node.eventually_has(RESTRICTED, "bronze").await?;
    let taints = json!([{"key": "quarantine", "effect": "NoSchedule"}]);
    lab.policy("quarantine", json!({"annotations": {"example.com/why": "padding"}, "taints": taints}))
        .await?;
    node.eventually("is tainted", |node| node.taint("quarantine").is_some()).await?;
    gpu.until_report_mentions("HTTP 422").await?;

    kubelet.annotate(json!({"padding": null})).await?;
    node.eventually("is annotated", |node| node.annotation("example.com/why").is_some()).await?;
    node.assert_history(RESTRICTED, &[None, Some("gold"), Some("bronze")]).await
}
