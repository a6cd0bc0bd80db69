//! Nodegroup names and roles.

use capi_label_sync_api::view::TemplateLabels;
use serde_json::{Value, json};

use crate::world::{World, parse};

const ROLE: &str = "magnum.openstack.org/role";
const NAME: &str = "magnum.openstack.org/nodegroup";

fn world(own: Value, template: Value, by_node_group: &Value) -> World {
    let mut world = World::new();
    world.group().meta.labels = parse(own);
    world.group().template_labels.valid.extend(parse::<TemplateLabels>(template).valid);
    world
        .policy("p", &json!({"roles": {"magnumLabels": true, "byNodeGroup": by_node_group}}))
        .core_delivers()
        .settle();
    world
}

#[test]
fn the_name_and_role_come_from_the_first_place_that_has_them() {
    let (helm, topology) = ("capi.stackhpc.com/node-group", "topology.cluster.x-k8s.io/deployment-name");
    let (a, b) = ("node-role.kubernetes.io/a", "node-role.kubernetes.io/b");
    for (own, template, name, role) in [
        (json!({}), json!({}), "gpu", "worker"),
        (json!({helm: "named"}), json!({a: ""}), "named", "by-name"),
        (json!({helm: "h"}), json!({topology: "t"}), "t", "worker"),
        (json!({ROLE: "r"}), json!({a: ""}), "gpu", "r"),
        (json!({b: ""}), json!({a: ""}), "gpu", "a"),
        (json!({b: ""}), json!({}), "gpu", "b"),
    ] {
        let world = world(own, template, &json!({"named": "by-name"}));
        assert_eq!((world.on_node(NAME), world.on_node(ROLE)), (Some(name), Some(role)));
        assert_eq!(world.on_node("node.cluster.x-k8s.io/nodegroup"), Some(name));
        assert_eq!(world.on_node(&format!("node-role.kubernetes.io/{role}")), Some(""));
    }
}

#[test]
fn a_role_that_cannot_be_had_is_refused_alone() {
    for (role, reason) in
        [("gpu workers", "Invalid"), ("a/b", "Invalid"), ("control-plane", "ControlPlaneRoleOnWorker")]
    {
        let world = world(json!({}), json!({}), &json!({"gpu": role}));
        assert_eq!(
            (world.on_node(NAME), world.on_node(ROLE), world.reasons()),
            (Some("gpu"), None, vec![reason])
        );
    }
}

#[test]
fn with_an_ambiguous_role_the_node_keeps_the_one_it_has() {
    let mut world = world(json!({}), json!({}), &json!({}));
    world.label("node-role.kubernetes.io/a", Some("")).label("node-role.kubernetes.io/b", Some("")).settle();
    assert_eq!(
        (world.on_node(ROLE), world.on_node("node-role.kubernetes.io/worker")),
        (Some("worker"), Some(""))
    );
    assert!(world.reasons().contains(&"AmbiguousRole"));
}
