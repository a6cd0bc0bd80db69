//! Finds the one group, Machine or Node that a name means.

use std::rc::Rc;

use anyhow::Result;
use capi_label_sync_api::view::Machine;
use capi_label_sync_api::{Name, Namespace};
use capi_label_sync_plan::{Kind, LinkFault, Member, Membership, Nodes};
use futures::{StreamExt, stream};

use super::policy;
use crate::fleet::{Candidate, Fleet, FleetGroup, Query, Scope, Sort};

const CLUSTERS_AT_ONCE: usize = 16;

pub type ClusterNodes = Rc<Result<Nodes, LinkFault>>;

/// What is to be explained.
pub struct Topic<'a> {
    pub identity: Candidate,
    pub group: Option<&'a FleetGroup>,
    /// `None` for a whole group, and for a Node that nothing accounts for.
    pub member: Option<Member<'a>>,
}

impl<'a> Topic<'a> {
    fn group(group: &'a FleetGroup) -> Self {
        Self { identity: group.candidate(), group: Some(group), member: None }
    }

    fn machine(fleet: &'a Fleet, machine: &'a Machine, sort: Sort, name: &Name) -> Self {
        let namespace = machine.meta.namespace.clone();
        let cluster = machine.cluster.clone();
        let group = match fleet.inventory.membership(machine) {
            Membership::Group(id) => {
                fleet.groups.iter().find(|it| it.id == id && *it.plan.namespace() == namespace)
            }
            Membership::Ungrouped | Membership::Unknown => None,
        };
        let identity = Candidate { sort, namespace, cluster, name: name.clone() };
        Self { identity, group, member: Some(Member::Machine(machine)) }
    }
}

fn machines<'a>(fleet: &'a Fleet, scope: &Scope) -> Vec<&'a Machine> {
    let names = fleet.inventory.names(&Kind::Machine);
    let all = names.iter().filter_map(|(namespace, name)| fleet.inventory.machine(namespace, name));
    all.filter(|machine| scope.cluster.as_ref().is_none_or(|cluster| *cluster == machine.cluster)).collect()
}

async fn nodes_of(scope: &Scope, namespace: &Namespace, cluster: &Name) -> ClusterNodes {
    Rc::new(async { scope.management.workload(namespace, cluster).await?.list_nodes().await }.await)
}

/// Also returns its Cluster's Nodes. Workload clusters are searched only for a name that nothing else has.
pub async fn find<'a>(query: &Query, scope: &Scope, fleet: &'a Fleet) -> Result<(Topic<'a>, ClusterNodes)> {
    let machines = machines(fleet, scope);
    let as_topic = |machine: &&'a Machine| Topic::machine(fleet, machine, Sort::Machine, &machine.meta.name);
    let named =
        machines.iter().filter(|machine| query.allows(Sort::Machine) && machine.meta.name == query.name);
    let topics = query.groups(fleet).into_iter().map(Topic::group).chain(named.map(as_topic));
    let mut found: Vec<_> = topics.map(|topic| (topic, None)).collect();
    let mut caveats = fleet.notes.clone();
    if found.is_empty() && query.allows(Sort::Node) {
        found = find_nodes(&query.name, scope, fleet, &machines, &mut caveats).await;
    }
    match <[_; 1]>::try_from(found) {
        Ok([(topic, Some(nodes))]) => Ok((topic, nodes)),
        Ok([(topic, None)]) => {
            let nodes = nodes_of(scope, &topic.identity.namespace, &topic.identity.cluster).await;
            Ok((topic, nodes))
        }
        Err(nothing) if nothing.is_empty() => {
            let node = |it: &&'a Machine| Some(Topic::machine(fleet, it, Sort::Node, it.node_name.as_ref()?));
            let others = machines.iter().map(as_topic).chain(machines.iter().filter_map(node));
            let known = fleet.groups.iter().map(Topic::group).chain(others);
            Err(query.unknown(
                "group, Machine or Node",
                scope,
                known.map(|it| it.identity).chain(policy::candidates(fleet)).collect(),
                &caveats,
            ))
        }
        Err(several) => {
            Err(query.ambiguous(&several.into_iter().map(|(it, _)| it.identity).collect::<Vec<_>>()))
        }
    }
}

async fn find_nodes<'a>(
    name: &Name,
    scope: &Scope,
    fleet: &'a Fleet,
    machines: &[&'a Machine],
    caveats: &mut Vec<String>,
) -> Vec<(Topic<'a>, Option<ClusterNodes>)> {
    // A Machine's nodeRef says where to look, and stands in for a cluster that can't be reached from here.
    let hints: Vec<_> = machines.iter().filter(|machine| machine.node_name.as_ref() == Some(name)).collect();
    let hint = |(namespace, cluster): &(Namespace, Name)| {
        hints.iter().find(|machine| (&machine.meta.namespace, &machine.cluster) == (namespace, cluster))
    };
    let likely = fleet.clusters.iter().filter(|cluster| hints.is_empty() || hint(cluster).is_some());
    let lists = stream::iter(likely).map(|key| async move { (key, nodes_of(scope, &key.0, &key.1).await) });
    let mut lists = lists.buffered(CLUSTERS_AT_ONCE);
    let mut found = Vec::new();
    while let Some((key, nodes)) = lists.next().await {
        let topic = match (nodes.as_ref(), hint(key)) {
            (Ok(nodes), hint) if nodes.get(name).is_none() => {
                hint.map(|machine| Topic::machine(fleet, machine, Sort::Node, name))
            }
            (Ok(nodes), _) => Some(node_topic(fleet, key, nodes, name)),
            (Err(_), Some(machine)) => Some(Topic::machine(fleet, machine, Sort::Node, name)),
            (Err(fault), None) => {
                caveats.push(format!(
                    "The Nodes of Cluster {}/{} were not searched: {}.",
                    key.0, key.1, fault.detail
                ));
                None
            }
        };
        found.extend(topic.map(|topic| (topic, Some(nodes))));
    }
    found
}

fn node_topic<'a>(fleet: &'a Fleet, key: &(Namespace, Name), nodes: &Nodes, name: &Name) -> Topic<'a> {
    let (namespace, cluster) = key;
    let id = nodes.get(name).and_then(|node| node.provider_id.as_ref());
    let owners = id.map_or(&[][..], |id| fleet.inventory.machines_with(namespace, cluster, id));
    let owners = owners.iter().filter_map(|owner| fleet.inventory.machine(namespace, owner));
    if let Some(machine) = owners.min_by_key(|machine| machine.meta.deleting) {
        return Topic::machine(fleet, machine, Sort::Node, name);
    }
    let mut groups = fleet
        .groups
        .iter()
        .filter(|it| it.plan.namespace() == namespace && it.plan.cluster().meta.name == *cluster);
    let instance = |group: &'a FleetGroup| {
        Some((group, Member::Instance(fleet.inventory.instances(&group.plan).find(|own| Some(*own) == id)?)))
    };
    let (group, member) = groups.find_map(instance).unzip();
    let (namespace, cluster) = key.clone();
    Topic { identity: Candidate { sort: Sort::Node, namespace, cluster, name: name.clone() }, group, member }
}
