//! When the record on a pool's report shrinks.

use capi_label_sync_api::record::Record;
use capi_label_sync_api::{GroupId, GroupKind};
use capi_label_sync_plan::{Inventory, Nodes, Object, PoolShare};
use serde_json::json;

use crate::world::parse;

fn record(keys: &[&str]) -> Record {
    let labels: serde_json::Map<_, _> =
        keys.iter().map(|key| ((*key).into(), json!({"from": "Group"}))).collect();
    parse(json!({"labels": labels}))
}

/// The stored record has `old`. Another pool lists `theirs`, and a Machine has the providerID `machines`.
fn next_record(instances: &[&str], shares: &[PoolShare<'_>], nodes: Option<&Nodes>) -> Record {
    let meta = |name| json!({"namespace": "prod", "name": name});
    let pool = |name, ids| {
        Object::MachinePool(parse(
            json!({"metadata": meta(name), "spec": {"clusterName": "c", "providerIDList": ids}}),
        ))
    };
    let machine = json!({"metadata": meta("m"), "spec": {"clusterName": "c", "providerID": "machines"}});
    let mut inventory = Inventory::default();
    inventory.put(Object::Cluster(parse(json!({"metadata": meta("c")}))));
    inventory.put(pool("pool", instances));
    inventory.put(pool("another", &["theirs"]));
    inventory.put(Object::Machine(parse(machine)));
    let plan = inventory.group_plan(&"prod".into(), &GroupId::new(GroupKind::MachinePool, &"pool".into()));
    inventory.pool_record(&plan.unwrap(), &record(&["old"]), shares, nodes)
}

#[test]
fn it_is_the_union_of_its_instances_and_does_not_shrink_while_a_node_is_being_written() {
    let needs = [record(&["a"]), record(&["b"])];
    for (node_write_under_way, expected) in [(false, record(&["a", "b"])), (true, record(&["a", "b", "old"]))]
    {
        let shares = [
            PoolShare { record: Some(&needs[0]), node_write_under_way: false },
            PoolShare { record: Some(&needs[1]), node_write_under_way },
        ];
        assert_eq!(next_record(&["i", "j"], &shares, None), expected);
    }
}

#[test]
fn with_no_instance_a_key_stays_while_the_nodes_are_unknown_or_one_that_nobody_has_carries_it() {
    assert_eq!(next_record(&[], &[], None), record(&["old"]));
    for (provider_id, stays) in [("nobodys", true), ("theirs", false), ("machines", false)] {
        let node =
            json!({"metadata": {"name": "n", "labels": {"old": ""}}, "spec": {"providerID": provider_id}});
        let nodes = Nodes::from_iter([parse(node)]);
        assert_eq!(!next_record(&[], &[], Some(&nodes)).is_empty(), stays, "{provider_id}");
    }
}
