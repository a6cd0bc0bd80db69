//! The soak's groups, the values that each key has been given, and the random steps.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use capi_label_sync_e2e::{Controller, Fault, Group, Kind, Lab, NodeOptions, Object, Proxy};
use fastrand::Rng;
use serde_json::json;

use super::budget;
use super::history::{self, AWAITED, CORES, DENIED, FOREIGN, Given, REFUSED, STEADY};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Group,
    Template,
    Policy,
}

/// Core copies the default domains to Nodes, and `example.com` is the controller's alone.
const EDITED: [(&str, Source); 6] = [
    ("node.cluster.x-k8s.io/tier", Source::Group),
    ("node-restriction.kubernetes.io/team", Source::Group),
    ("example.com/tier", Source::Group),
    ("example.com/template", Source::Template),
    ("example.com/policy", Source::Policy),
    ("node.cluster.x-k8s.io/policy", Source::Policy),
];
/// Always wanted, and moved between the group and its policy.
const MOVED: &str = "node.cluster.x-k8s.io/moved";
/// Always wanted, and spoiled on Nodes and Machines.
pub const DRIFTING: &str = "example.com/drifting";

const AWAITED_POLICY: &str = "awaited";

fn awaited_spec() -> serde_json::Value {
    json!({"labels": {AWAITED: STEADY}, "taints": [{"key": AWAITED, "effect": "NoSchedule"}]})
}

pub struct Tracked {
    pub group: Group,
    policy: Object,
    pub given: Given,
    moved_is_on: Source,
}

pub struct Fleet<'a> {
    pub lab: &'a Lab,
    pub groups: Vec<Tracked>,
    pub controller: Controller,
    /// To the management cluster, and to the groups' workload cluster.
    proxies: [Proxy; 2],
    /// To another Cluster, whose server never answers properly.
    hostile: Proxy,
    values: u32,
}

impl Tracked {
    async fn new(lab: &Lab, group: Group) -> Result<Self> {
        let spec =
            json!({"groupSelector": {"matchLabels": {"soak": group.name()}}, "include": ["example.com/*"]});
        let policy = lab.policy(group.name(), spec).await?;
        let labels = json!({"soak": group.name(), DRIFTING: STEADY, MOVED: STEADY, REFUSED: ""});
        group.patch(json!({"metadata": {"labels": labels}})).await?;
        let mut given: BTreeMap<_, _> = EDITED.iter().map(|(key, _)| (*key, vec![None])).collect();
        given.insert(MOVED, vec![None, Some(STEADY.to_owned())]);
        Ok(Self { group, policy, given, moved_is_on: Source::Group })
    }

    async fn write(&self, source: Source, key: &str, value: Option<&str>) -> Result<()> {
        match source {
            Source::Group => self.group.patch(json!({"metadata": {"labels": {key: value}}})).await,
            Source::Template => self.group.patch(self.group.template_label_patch(key, value)).await,
            Source::Policy => self.policy.patch(json!({"spec": {"labels": {key: value}}})).await,
        }
    }

    async fn edit(&mut self, (key, source): (&'static str, Source), value: Option<String>) -> Result<()> {
        self.write(source, key, value.as_deref()).await?;
        self.given.entry(key).or_default().push(value);
        Ok(())
    }

    /// As the manual says: add it to the new source, wait for `Synced`, remove it from the old.
    async fn move_key(&mut self, lab: &Lab) -> Result<()> {
        let to = if self.moved_is_on == Source::Group { Source::Policy } else { Source::Group };
        self.ask_for_denied_key(false).await?;
        budget::set_paused(lab, false).await?;
        self.write(to, MOVED, Some(STEADY)).await?;
        lab.cli(&["status", self.group.name(), "--wait", "--timeout=90s"]).succeeds().await?;
        self.write(self.moved_is_on, MOVED, None).await?;
        self.moved_is_on = to;
        Ok(())
    }

    async fn offer_cores_taint(&self, value: Option<&str>) -> Result<()> {
        let taint = value.map(|value| json!({"key": CORES, "value": value, "effect": "NoSchedule"}));
        self.policy.patch(json!({"spec": {"taints": Vec::from_iter(taint)}})).await
    }

    async fn ask_for_denied_key(&self, asks: bool) -> Result<()> {
        self.write(Source::Group, DENIED, asks.then_some(STEADY)).await
    }

    async fn drift(&self, mut random: Rng) -> Result<()> {
        let mut objects = self.group.machines().await?;
        objects.extend(self.group.nodes().await?.iter().map(|node| Object::clone(node)));
        let patch = json!({"metadata": {"labels": {DRIFTING: random.bool().then_some("drifted")}}});
        objects[random.usize(..objects.len())].patch(patch).await
    }

    async fn scale(&self, replicas: u32) -> Result<()> {
        // Scaling forgets which Machines there were, and the history of any Node that goes.
        self.group.assert_no_rollout().await?;
        history::check(&self.group, &self.given).await?;
        self.group.scale(replicas).await
    }
}

impl<'a> Fleet<'a> {
    pub async fn start(lab: &'a Lab, head_start: &str) -> Result<Self> {
        lab.core()?.restart(&["--feature-gates=MachineTaintPropagation=true"]).await?;
        lab.install_manifests().await?;
        lab.policy(AWAITED_POLICY, awaited_spec()).await?;
        budget::create(lab).await?;
        let management = Proxy::to(lab.management(), lab.controller_kubeconfig().await?).await?;
        let controller = lab.controller().everywhere().kubeconfig(management.kubeconfig());
        let controller = controller.flag(format!("--core-head-start={head_start}"));
        let controller = controller.flag("--deletion-grace=1m").start().await?;

        let prod = lab.default_cluster().await?;
        let workload = Proxy::to(prod.workload(), prod.kubeconfig()?).await?;
        prod.set_label_sync_kubeconfig(workload.kubeconfig()).await?;
        prod.workload()
            .deny_updates("soak", "nodes", &format!("'{DENIED}' in object.metadata.labels"))
            .await?;
        let far = lab.cluster("far").ready().await?;
        let hostile = Proxy::to(far.workload(), far.kubeconfig()?).await?;
        hostile.set(Fault::Drip);
        far.set_label_sync_kubeconfig(hostile.kubeconfig()).await?;
        lab.deployment("lost").in_cluster(&far).label(MOVED, STEADY).create().await?;

        let nodes = NodeOptions::default().label(FOREIGN, STEADY).taint(&format!("{FOREIGN}:NoSchedule"));
        let taints =
            json!([{"key": CORES, "value": STEADY, "effect": "NoSchedule", "propagation": "Always"}]);
        let deployment =
            |name| lab.deployment(name).with(|it| it["spec"]["template"]["spec"]["taints"] = taints.clone());
        let groups = [deployment("gpu"), deployment("general"), lab.pool_without_machines("spot")];
        let mut tracked = Vec::new();
        for group in groups {
            tracked.push(Tracked::new(lab, group.replicas(3).nodes(nodes.clone()).ready().await?).await?);
        }
        Ok(Self { lab, groups: tracked, controller, proxies: [management, workload], hostile, values: 0 })
    }

    pub fn mend(&self) {
        self.proxies.iter().for_each(Proxy::mend);
    }

    async fn replace_policy(&self, gap_ms: u64) -> Result<()> {
        self.lab.object(Kind::POLICY, AWAITED_POLICY).delete().await?;
        tokio::time::sleep(Duration::from_millis(gap_ms)).await;
        self.lab.policy(AWAITED_POLICY, awaited_spec()).await.map(drop)
    }

    /// Every policy goes with it, and they come back one by one.
    async fn lose_policy_crd(&self) -> Result<()> {
        let lab = self.lab;
        let policies = lab.list(Kind::POLICY).await?;
        lab.kubectl(&["delete", "crd", "nodelabelpolicies.addons.cluster.x-k8s.io"]).succeeds().await?;
        lab.management().apply_manifests(&lab.cli(&["manifests"]).succeeds().await?).await?;
        for policy in policies {
            tokio::time::sleep(Duration::from_secs(1)).await;
            lab.policy(policy["metadata"]["name"].as_str().unwrap_or_default(), policy["spec"].clone())
                .await?;
        }
        Ok(())
    }

    /// Takes one step, and names its kind.
    pub async fn step(&mut self, random: &mut Rng) -> Result<&'static str> {
        let proxy = &self.proxies[random.usize(..2)];
        let at = random.usize(..self.groups.len());
        let tracked = &mut self.groups[at];
        Ok(match random.u8(..100) {
            0..4 => tracked.ask_for_denied_key(random.bool()).await.map(|()| "edits of a denied key")?,
            4..8 => {
                // Core keeps no taint on the pool, which comes last.
                let value = [Some(STEADY), Some("other"), None][random.usize(..3)];
                self.groups[at % 2].offer_cores_taint(value).await.map(|()| "offers of core's taint")?
            }
            8..10 => {
                self.replace_policy(random.u64(..3000)).await.map(|()| "policies deleted and made again")?
            }
            10..12 => self.lose_policy_crd().await.map(|()| "losses of the policy CRD")?,
            12..14 => {
                let gap = Duration::from_millis(random.u64(..3000));
                budget::replace(self.lab, gap).await.map(|()| "budgets deleted and made again")?
            }
            14..18 => {
                budget::set_paused(self.lab, random.bool()).await.map(|()| "edits of the budget's paused")?
            }
            18..50 => {
                self.values += 1;
                let value = (random.u8(..3) > 0).then(|| format!("v{}", self.values));
                let what =
                    if value.is_some() { "edits that set a label" } else { "edits that remove a label" };
                tracked.edit(EDITED[random.usize(..EDITED.len())], value).await?;
                what
            }
            50..65 => tracked.drift(random.fork()).await.map(|()| "drifts of a Node or Machine")?,
            65..69 => tracked.scale(random.u32(2..=5)).await.map(|()| "scalings")?,
            69..72 => {
                self.proxies.iter().for_each(Proxy::mend);
                tracked.move_key(self.lab).await.map(|()| "moves between sources")?
            }
            72..78 => {
                self.proxies[0].mend();
                self.controller.restart().await.map(|()| "restarts by kill -9")?
            }
            78..87 => {
                proxy.set(Fault::DelayedWatches(Duration::from_millis(random.u64(200..3000))));
                "spells of delayed watches"
            }
            87..91 => {
                proxy.set(Fault::ExpiredWatches);
                "spells of cut and expired watches"
            }
            91..95 => {
                proxy.set(Fault::Status([429, 500, 503][random.usize(..3)]));
                "spells of failing requests"
            }
            95..97 => {
                self.hostile.set([Fault::Hang, Fault::Drip, Fault::Garbage][random.usize(..3)]);
                "new tricks of the hostile cluster"
            }
            _ => {
                proxy.mend();
                "early ends of a spell"
            }
        })
    }
}
