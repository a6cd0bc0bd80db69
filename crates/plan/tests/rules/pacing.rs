//! Whole changes over several Clusters, in simulated time and with writes that take none.

use std::collections::{BTreeMap, BTreeSet};

use capi_label_sync_api::view::Node;
use capi_label_sync_plan::budget::{
    Brakes, Budget, ClusterId, Load, Lobby, Observation, Occasion, Pacer, Places, Sight, estimate,
};
use capi_label_sync_plan::{Context, GroupPlan, Member, NodeLookup, plan};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::holds::budget;
use crate::world::World;

const KEYS: [&str; 2] = ["a", "b"];

struct Cluster {
    nodes: Vec<Node>,
    pacer: Pacer<usize>,
}

struct Fleet {
    world: World,
    group: GroupPlan,
    budgets: Vec<Budget>,
    clusters: BTreeMap<ClusterId, Cluster>,
    stored: Vec<BTreeSet<ClusterId>>,
    /// A Node is not Ready once it has changed.
    breaks: bool,
    /// The second, the Cluster and the Node of each write.
    writes: Vec<(i64, ClusterId, usize)>,
}

fn cluster_id(index: usize) -> ClusterId {
    ClusterId::new(&"prod".into(), &format!("c{index}").as_str().into())
}

impl Fleet {
    /// Each Cluster is given as whether each of its Nodes is Ready. All are to get another value of both keys.
    fn new(specs: &[Value], clusters: &[Vec<bool>]) -> Self {
        let mut world = World::new();
        let both = |value: &str| json!({"annotations": {KEYS[0]: value, KEYS[1]: value}});
        world.policy("p", &both("old")).settle().policy("p", &both("new"));
        let node = |ready: &bool| {
            let mut node = world.node.clone();
            node.ready = *ready;
            node
        };
        let cluster =
            |ready: &Vec<bool>| Cluster { nodes: ready.iter().map(node).collect(), pacer: Pacer::default() };
        let named = |(index, spec)| Budget::of(&budget(&format!("prod/b{index}"), spec));
        Self {
            clusters: clusters
                .iter()
                .enumerate()
                .map(|(index, it)| (cluster_id(index), cluster(it)))
                .collect(),
            group: world.group_plan().unwrap(),
            budgets: specs.iter().enumerate().map(named).collect(),
            stored: vec![BTreeSet::new(); specs.len()],
            breaks: false,
            writes: Vec::new(),
            world,
        }
    }

    fn plan_and_write(&mut self, second: i64, now: Timestamp) {
        let member = Member::Machine(&self.world.machine);
        for (id, Cluster { nodes, pacer }) in &mut self.clusters {
            for (index, node) in nodes.iter_mut().enumerate() {
                loop {
                    let brakes =
                        Brakes { budgets: &self.budgets, permits: pacer.permits(&index), past: None };
                    let mut context = Context::at(now);
                    context.brakes = Some(&brakes);
                    let plan = plan(&self.group, member, NodeLookup::Found(node), &context);
                    let seen = Observation {
                        group: self.group.id().unwrap(),
                        budgets: &self.budgets,
                        member,
                        node: NodeLookup::Found(node),
                        plan: &plan,
                        has_lost_node: false,
                        is_writing: false,
                    };
                    pacer.observe(&index, &seen, now);
                    let Some(change) = plan.node else { break };
                    *node = change.applied_to(node);
                    node.ready &= !self.breaks;
                    self.writes.push((second, id.clone(), index));
                }
            }
        }
    }

    fn review(&mut self, now: Timestamp) {
        let places = |(budget, stored): (&Budget, &BTreeSet<_>)| {
            (budget.id().clone(), Places::new(budget, BTreeSet::new(), stored.clone(), false))
        };
        let mut lobby: Lobby = self.budgets.iter().zip(&self.stored).map(places).collect();
        for (id, cluster) in &self.clusters {
            lobby.seat(&cluster.pacer.under_way().map(|it| (it.clone(), id.clone())).collect::<Vec<_>>());
        }
        let budgets: Vec<_> = self.budgets.iter().map(|budget| (budget.clone(), 1)).collect();
        for (id, cluster) in &mut self.clusters {
            cluster
                .pacer
                .review(Occasion { cluster: id, budgets: &budgets, sight: Sight::Up, now }, &mut lobby);
        }
        self.stored = self.budgets.iter().map(|budget| lobby.taken(budget.id()).cloned().collect()).collect();
    }

    fn run(&mut self, seconds: std::ops::Range<i64>) {
        for second in seconds {
            let now = self.world.now + SignedDuration::from_secs(second);
            // A place is freed, taken, stored and used.
            for _ in 0..4 {
                self.plan_and_write(second, now);
                self.review(now);
            }
        }
    }

    fn is_done(&self) -> bool {
        let mut nodes = self.clusters.values().flat_map(|cluster| &cluster.nodes);
        nodes.all(|node| KEYS.iter().all(|key| node.annotations[*key] == "new"))
    }

    /// The Nodes of a Cluster that changed in these seconds.
    fn changed(&self, cluster: usize, seconds: std::ops::Range<i64>) -> BTreeSet<usize> {
        let within =
            self.writes.iter().filter(|(at, id, _)| *id == cluster_id(cluster) && seconds.contains(at));
        within.map(|(.., node)| *node).collect()
    }
}

#[test]
fn a_change_keeps_the_bounds_and_takes_as_long_as_foreseen() {
    let (mut finished, mut halted) = (0, 0);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (max_nodes, interval, delay) = (rng.usize(1..=3), rng.i64(1..=2), rng.i64(0..=2));
        let max_clusters = rng.usize(1..=3);
        let spec = json!({
            "maxNodes": max_nodes, "intervalSeconds": interval, "delaySeconds": delay, "maxClusters": max_clusters,
        });
        let clusters: Vec<Vec<_>> =
            (0..rng.usize(1..=3)).map(|_| (0..rng.usize(1..=4)).map(|_| rng.u8(..8) > 0).collect()).collect();
        let mut fleet = Fleet::new(std::slice::from_ref(&spec), &clusters);
        fleet.run(0..27);

        for start in 0..27 {
            let counts: Vec<_> =
                (0..clusters.len()).map(|it| fleet.changed(it, start..start + interval).len()).collect();
            assert!(counts.iter().all(|count| *count <= max_nodes), "seed {seed}: {:?}", fleet.writes);
            assert!(counts.iter().filter(|count| **count > 0).count() <= max_clusters, "seed {seed}");
        }
        assert!(fleet.writes.iter().all(|(second, ..)| *second >= delay), "seed {seed}");

        let load = |(index, ready): (usize, &Vec<bool>)| {
            let unhealthy = ready.iter().filter(|ready| !**ready).count();
            let nodes = ready.len();
            let load = Load {
                nodes,
                unhealthy,
                held: nodes,
                held_unhealthy: unhealthy,
                stays_under_way: unhealthy > 0,
            };
            (cluster_id(index), load)
        };
        let loads = clusters.iter().enumerate().map(load).collect();
        let foreseen = estimate(&fleet.budgets[0], &loads).ok().map(|time| time.as_secs().cast_signed());
        let took = fleet.writes.last().filter(|_| fleet.is_done()).map(|(second, ..)| *second);
        assert_eq!(foreseen, took, "seed {seed}: {spec} over {clusters:?}");
        *(if took.is_some() { &mut finished } else { &mut halted }) += 1;
    }
    assert!(finished > 10 && halted > 5, "{finished} finished and {halted} halted");
}

#[test]
fn a_change_that_breaks_nodes_takes_the_unhealthy_first_and_stops_by_itself() {
    let spec = json!({"maxNodes": 2, "intervalSeconds": 1, "maxClusters": 1});
    let mut fleet = Fleet::new(&[spec], &[vec![true, true, true, false], vec![true]]);
    fleet.breaks = true;
    fleet.run(0..10);
    assert_eq!((fleet.changed(0, 0..10), fleet.changed(1, 0..10)), ([0, 3].into(), [].into()));
}

#[test]
fn a_resumed_change_waits_a_whole_interval_and_keeps_its_place() {
    let spec = json!({"maxNodes": 1, "intervalSeconds": 3, "maxClusters": 1});
    let mut fleet = Fleet::new(&[spec], &[vec![true], vec![true]]);
    fleet.stored = vec![[cluster_id(1)].into()];
    fleet.clusters.get_mut(&cluster_id(1)).unwrap().pacer.resume(fleet.budgets[0].id());
    fleet.run(0..10);
    assert_eq!(fleet.writes, [(3, cluster_id(1), 0), (6, cluster_id(0), 0)]);
}

#[test]
fn two_clusters_never_keep_the_places_that_each_other_needs() {
    let spec = json!({"maxNodes": 1, "intervalSeconds": 1, "maxClusters": 1});
    let mut fleet = Fleet::new(&[spec.clone(), spec], &[vec![true], vec![true]]);
    for index in 0..2 {
        fleet.stored[index] = [cluster_id(index)].into();
        fleet.clusters.get_mut(&cluster_id(index)).unwrap().pacer.resume(fleet.budgets[index].id());
    }
    fleet.run(0..10);
    assert!(fleet.is_done(), "{:?}", fleet.writes);
}
