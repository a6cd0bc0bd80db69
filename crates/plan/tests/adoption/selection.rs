//! How a policy selects its group, and what it is named.

use capi_label_sync_api::{GroupId, GroupKind};
use capi_label_sync_plan::adoption::{NoPolicy, Outcome, Proposal, Survey, Unread};
use serde_json::json;

use crate::world::{CLUSTER_NAME, SET_NAME, World, policy};

#[test]
fn selectors_go_by_name_and_use_other_labels_only_where_they_must() {
    let east = || json!({"name": "east"});
    let west = || json!({"name": "west", "labels": {"region": "w"}});
    let absent = |key: &str| json!([{"key": key, "operator": "DoesNotExist"}]);
    let by_name = json!({CLUSTER_NAME: "east", SET_NAME: "gpu"});
    for (own, cluster, theirs, selectors, is_loose) in [
        (
            json!({CLUSTER_NAME: "east", SET_NAME: "gpu", "team": "ml"}),
            west(),
            json!({CLUSTER_NAME: "west", SET_NAME: "gpu"}),
            json!([{}, {"matchLabels": by_name}]),
            false,
        ),
        (
            json!({"app": "x", "team": "ml"}),
            east(),
            json!({"app": "x"}),
            json!([{}, {"matchLabels": {"team": "ml"}}]),
            true,
        ),
        (json!({}), west(), json!({}), json!([{"matchLabels": {"region": "e"}}, {}]), true),
        (json!({}), east(), json!({"team": "ml"}), json!([{}, {"matchExpressions": absent("team")}]), true),
    ] {
        let mut world = World::by_hand();
        world.cluster["metadata"]["labels"] = json!({"region": "e"});
        world.set["metadata"]["labels"] = own;
        world.rival("prod", &cluster, &theirs);
        let Proposal { spec, loose, .. } = world.proposal();
        assert_eq!(json!([spec.cluster_selector, spec.group_selector]), selectors);
        assert_eq!(spec.group_kinds, [GroupKind::MachineSet]);
        assert_eq!(loose.is_some(), is_loose, "{selectors}");
    }
}

#[test]
fn a_label_that_changes_with_each_release_tells_no_groups_apart() {
    let mut world = World::by_hand();
    world.set["metadata"]["labels"] = json!({"helm.sh/chart": "a-1"});
    world.rival("prod", &json!({"name": "east"}), &json!({"helm.sh/chart": "a-2"}));
    let Outcome::NoPolicy(NoPolicy::LooksLike { name, pin, .. }, settings) = world.import().unwrap().outcome
    else {
        panic!()
    };
    assert_eq!((name.as_str(), settings[0].to_string().as_str()), ("cpu", "label k=v"));
    assert_eq!(pin.to_string(), format!("kubectl label machineset gpu -n prod --overwrite {SET_NAME}=gpu"));
}

#[test]
fn only_in_the_global_namespace_do_the_groups_of_others_count() {
    let mut world = World::by_hand();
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
