//! Groups of which something is unknown.

use capi_label_sync_plan::adoption::Unread;
use capi_label_sync_plan::{Issue, Kind};
use serde_json::{Value, json};

use crate::world::{Fate, World};

#[test]
fn a_group_with_anything_unread_gets_no_policy() {
    let undecodable = World::by_hand().with(|it| {
        it.nodes[1]["spec"]["taints"] = json!([{"key": "t", "effect": "Unheard"}]);
        it.nodes[1]["metadata"]["uid"] = "u".into();
        it.nodes[1]["metadata"]["resourceVersion"] = "1".into();
    });
    assert_eq!(undecodable.import(), Err(vec![Unread::Node("n1".into())]));

    let twins = World::by_hand().with(|it| it.nodes[1]["spec"]["providerID"] = "0".into());
    assert_eq!(twins.import(), Err(vec![Unread::Member("m0".into(), Issue::AmbiguousProviderId)]));
    let ownerless =
        World::by_hand().with(|it| it.machines[1]["metadata"]["ownerReferences"][0]["uid"] = "gone".into());
    let ownerless = ownerless.with(|it| it.set["kind"] = "MachineSet".into());
    assert_eq!(ownerless.import(), Err(vec![Unread::Member("m1".into(), Issue::UnknownOwner)]));
    assert!(World::by_hand().with(|it| it.record(&json!({"version": 2}))).import().is_err());

    let world = World::by_hand();
    let mut inventory = world.inventory();
    inventory.put_unreadable(&Kind::NodeLabelPolicy, &"prod".into(), &"p".into());
    assert!(world.import_from(&inventory, |_| ()).survey.is_err());
}

#[test]
fn a_machine_with_no_node_is_named_and_holds_nothing_back() {
    let world = World::by_hand().with(|it| it.machines[1]["spec"]["providerID"] = Value::Null);
    let survey = world.import().unwrap();
    assert_eq!((survey.nodes, survey.without_node), (1, vec!["m1".into()]));
    assert_eq!(world.fate("k"), Fate::Adopted);
}
