//! How a policy selects its group, and what it is named.

use capi_label_sync_api::{GroupId, GroupKind};
use capi_label_sync_plan::adoption::{NoPolicy, Outcome, Proposal, Survey, Unread};
use serde_json::{Value, json};

use crate::world::{CLUSTER_NAME, World, policy};

const NODE_GROUP: &str = "node.cluster.x-k8s.io/nodegroup";

/// With a group of another Cluster whose nodegroup name is the same as our object's.
fn with_namesake(own: Value, cluster: &Value, mut theirs: Value) -> World {
    let mut world = World::by_hand();
    world.cluster["metadata"]["labels"] = json!({"region": "e"});
    world.set["metadata"]["labels"] = own;
    theirs[NODE_GROUP] = "gpu".into();
    world.rival("prod", cluster, &theirs);
    world
}

#[test]
fn a_policy_goes_by_name_and_uses_other_labels_only_where_it_must() {
    let alone = World::by_hand().with(|it| it.set["metadata"]["labels"] = json!({"team": "ml"})).proposal();
    assert_eq!(json!(alone.spec.group_names), json!(["gpu"]));
    assert!(alone.spec.group_selector.is_empty() && !alone.is_loose);

    let east = json!({"name": "east"});
    let west = json!({"name": "west", "labels": {"region": "w"}});
    let absent = json!([{"key": NODE_GROUP, "operator": "DoesNotExist"}]);
    for (own, cluster, theirs, selectors, expected_loose) in [
        (
            json!({CLUSTER_NAME: "east", "team": "ml"}),
            &west,
            json!({CLUSTER_NAME: "west"}),
            json!([{}, {"matchLabels": {CLUSTER_NAME: "east"}}]),
            false,
        ),
        (
            json!({"app": "x", "team": "ml"}),
            &east,
            json!({"app": "x"}),
            json!([{}, {"matchLabels": {"team": "ml"}}]),
            true,
        ),
        (json!({}), &west, json!({}), json!([{"matchLabels": {"region": "e"}}, {}]), true),
        (json!({}), &east, json!({}), json!([{}, {"matchExpressions": absent}]), true),
    ] {
        let Proposal { spec, is_loose, .. } = with_namesake(own, cluster, theirs).proposal();
        assert_eq!(json!([spec.cluster_selector, spec.group_selector]), selectors);
        assert_eq!(spec.group_kinds, [GroupKind::MachineSet]);
        assert_eq!(is_loose, expected_loose, "{selectors}");
    }
}

#[test]
fn a_label_that_changes_with_each_release_tells_no_groups_apart() {
    let own = json!({NODE_GROUP: "gpu", "helm.sh/chart": "a-1"});
    let world = with_namesake(own, &json!({"name": "east"}), json!({"helm.sh/chart": "a-2"}));
    let Outcome::NoPolicy(NoPolicy::LooksLike { name, .. }, settings) = world.import().unwrap().outcome
    else {
        panic!()
    };
    assert_eq!((name.as_str(), settings[0].to_string().as_str()), ("cpu", "label k=v"));
}

#[test]
fn only_in_the_global_namespace_do_the_groups_of_others_count() {
    let mut world = World::by_hand();
    world.set["metadata"]["labels"][NODE_GROUP] = "gpu".into();
    let labels = world.set["metadata"]["labels"].clone();
    world.rival("dev", &json!({"name": "east"}), &labels);
    assert!(!world.proposal().is_global);

    world.options.global_policy_namespace = "prod".into();
    assert!(matches!(world.import().unwrap().outcome, Outcome::NoPolicy(NoPolicy::WouldBeGlobal, _)));
    world.options.all_namespaces = true;
    assert!(matches!(world.import().unwrap().outcome, Outcome::NoPolicy(NoPolicy::LooksLike { .. }, _)));
    world.others.clear();
    assert!(world.proposal().is_global);
}

#[test]
fn a_policy_that_selects_another_group_after_all_is_withdrawn() {
    let world = World::by_hand().with(|it| it.rival("prod", &json!({"name": "east"}), &json!({})));
    let adoption = world.import_from(&world.inventory(), |adoption| {
        let Ok(Survey { outcome: Outcome::Policy(policy), .. }) = &mut adoption.survey else { panic!() };
        policy.spec.group_selector.match_labels.clear();
        policy.spec.group_names.clear();
    });
    let cpu = GroupId::new(GroupKind::MachineSet, &"cpu".into());
    assert_eq!(adoption.survey, Err(vec![Unread::AlsoSelected("prod".into(), cpu)]));
}

#[test]
fn a_policy_takes_no_name_that_another_has_or_a_record_remembers() {
    let mut world = World::by_hand();
    assert_eq!(world.proposal().name.as_str(), "imported-ms-gpu");
    world.others.push(policy("imported-ms-gpu", &json!({})));
    let missing = json!({"from": "Policy", "policy": {"namespace": "prod", "name": "imported-2-ms-gpu"}});
    world.record(&json!({"version": 1, "annotations": {"old": missing}}));
    assert_eq!(world.proposal().name.as_str(), "imported-3-ms-gpu");

    let named = |name: String| {
        let mut world = World::by_hand();
        world.set["metadata"]["name"] = name.clone().into();
        world
            .machines
            .iter_mut()
            .for_each(|it| it["metadata"]["ownerReferences"][0]["name"] = name.clone().into());
        world.proposal().name
    };
    let [a, b] = ["a", "b"].map(|end| named("n".repeat(252) + end));
    assert!(a != b && a.as_str().len() == 253, "{a} {b}");
}
