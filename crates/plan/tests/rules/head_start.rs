//! Writing beside core.

use capi_label_sync_api::names;
use capi_label_sync_plan::{HeadStart, LinkFault, LinkFaultKind};
use serde_json::json;

use crate::world::{Followed, TEAM, TIER, World, key, set};

#[test]
fn a_new_key_goes_at_once_and_unlisted_but_a_change_waits() {
    let mut world = World::new();
    assert_eq!(world.label(TIER, Some("a")).at_once().on_node(TIER), Some("a"));
    assert!(world.settle().node.core_list.is_empty());
    assert_eq!(world.label(TIER, Some("b")).at_once().wait(1999).on_node(TIER), Some("a"));
    assert_eq!(world.wait(1).on_node(TIER), Some("b"));
}

#[test]
fn a_key_that_core_may_hold_another_value_for_is_not_added_at_once() {
    let mut world = World::new();
    world.label(TIER, Some("a")).step();
    world.label(TIER, Some("b")).step();
    set(&mut world.node.labels, TIER, None);
    assert_eq!(world.at_once().on_node(TIER), None);
    assert_eq!(world.settle().on_node(TIER), Some("b"));
}

#[test]
fn putting_back_a_recorded_key_could_undo_core_only_if_the_value_is_not_ours() {
    let mut world = World::new();
    world.label(TIER, Some("a")).settle();
    let mut overrides_core_when_lost = |template| {
        world.template(TIER, template).core_delivers().settle();
        set(&mut world.node.labels, TIER, None);
        world.node.core_list.clear();
        let plan = world.plan();
        assert!(plan.node.is_some());
        plan.overrides_core
    };
    assert!(!overrides_core_when_lost(None));
    assert!(overrides_core_when_lost(Some("a")));
}

#[test]
fn after_a_restart_core_may_hold_another_value_for_any_key() {
    for head_start in [HeadStart::default(), HeadStart::Never] {
        let mut world = World::new();
        world.head_start = head_start;
        world.label(TIER, Some("a")).settle().node = World::new().node;
        assert_eq!(world.restart().wait(1999).on_node(TIER), None);
        assert_eq!(world.plan().wake_at, Some(world.now + jiff::SignedDuration::from_millis(1)));
        assert_eq!(world.wait(1).on_node(TIER), Some("a"));
    }
}

#[test]
fn a_key_that_core_does_not_copy_never_waits() {
    let mut world = World::new();
    world.policy("p", &json!({"include": [TEAM]}));
    for value in [Some("a"), Some("b"), None] {
        assert_eq!(world.label(TEAM, value).at_once().on_node(TEAM), value);
    }
}

#[test]
fn a_key_in_cores_list_waits_whatever_its_domain() {
    let mut world = World::new();
    world.policy("p", &json!({"labels": {TEAM: "a"}})).settle().node.core_list.insert(key(TEAM));
    assert_eq!(world.policy("p", &json!({"labels": {TEAM: "b"}})).at_once().on_node(TEAM), Some("a"));
}

#[test]
fn a_template_label_that_reached_the_node_first_gets_listed_and_later_removed() {
    let mut world = World::new();
    set(&mut world.node.labels, TIER, Some("a"));
    assert!(world.template(TIER, Some("a")).core_delivers().settle().node.core_list.contains(TIER));
    assert_eq!(world.template(TIER, None).core_delivers().settle().on_node(TIER), None);
    assert!(world.node.core_list.is_empty());
}

#[test]
fn under_never_we_do_only_what_core_cannot() {
    let mut world = World::new();
    world.head_start = HeadStart::Never;
    world.label(TIER, Some("a")).settle();
    assert_eq!(world.label(TIER, Some("b")).settle().on_node(TIER), Some("a"));
    assert_eq!(world.label(TIER, None).settle().on_node(TIER), None, "core never listed it");
}

#[test]
fn a_value_forced_on_the_machine_by_someone_else_does_not_reach_the_node() {
    for from_template in [true, false] {
        let mut world = World::new();
        world.policy("p", &json!({"include": [TEAM]}));
        if from_template { world.template(TEAM, Some("a")) } else { world.label(TEAM, Some("a")) }
            .core_delivers()
            .settle();
        world.edit_machine(|machine| {
            set(&mut machine.meta.labels, TEAM, Some("junk"));
            machine.core_labels.remove(TEAM);
            machine.claimed_labels.remove(TEAM);
        });
        assert_eq!(world.plan().node, None);
    }
}

#[test]
fn a_template_edit_is_one_change_whichever_watch_shows_it_first() {
    for (old, new) in [(None, Some("gold")), (Some("tin"), Some("gold")), (Some("tin"), None)] {
        for order in ["TMN", "TNM", "NTM", "NMT", "MNT"] {
            let mut world = World::new();
            world.template(TIER, old);
            let mut followed = Followed::in_sync(world);
            let mut edited = followed.world.clone();
            edited.template(TIER, new).core_delivers();
            for watch in order.chars() {
                match watch {
                    'T' => _ = followed.world.template(TIER, new),
                    'M' => _ = followed.world.edit_machine(|machine| *machine = edited.machine.clone()),
                    _ => _ = followed.core_copies(TIER, new),
                }
                followed.look();
            }
            followed.world.core_delivers();
            let expected = format!("{TIER} {}>{} Template", old.unwrap_or_default(), new.unwrap_or_default());
            assert_eq!(followed.settle().told, [expected], "{order}");
        }
    }
}

#[test]
fn what_core_carries_unseen_is_a_change_with_the_value_that_it_replaced() {
    let mut world = World::new();
    set(&mut world.node.labels, TIER, Some("by-hand"));
    let mut followed = Followed::in_sync(world);
    followed.world.template(TIER, Some("gold"));
    followed.look().core_copies(TIER, Some("gold")).look().world.core_delivers();
    assert_eq!(followed.settle().told, [format!("{TIER} by-hand>gold Template")]);

    // While the controller is down.
    let report = followed.report();
    followed.core_copies(TIER, Some("tin")).world.template(TIER, Some("tin")).core_delivers().restart();
    let mut followed = Followed::start(followed.world, Some(&report));
    assert_eq!(followed.settle().told, [format!("{TIER} gold>tin Template")]);

    // While it can't read the Nodes.
    let mut world = World::new();
    world.label(TIER, Some("gold"));
    let mut followed = Followed::in_sync(world);
    followed.world.fault = Some(LinkFault { kind: LinkFaultKind::Unreachable, detail: "down".into() });
    followed.world.label(TIER, Some("tin"));
    followed.settle().core_copies(TIER, Some("tin")).world.fault = None;
    assert_eq!(followed.settle().told, [format!("{TIER} gold>tin Group")]);
}

#[test]
fn a_group_edit_that_core_carries_before_a_restarted_controller_has_the_nodes_is_a_change() {
    for (old, new) in [(None, Some("gold")), (Some("tin"), Some("gold")), (Some("tin"), None)] {
        let mut world = World::new();
        world.label(TIER, old);
        let mut before = Followed::in_sync(world);
        let report = before.report();
        before.world.fault =
            Some(LinkFault { kind: LinkFaultKind::Unreachable, detail: "connecting".into() });
        before.world.label(TIER, new).restart();
        let mut followed = Followed::start(before.world, Some(&report));
        followed.settle().core_copies(TIER, new).world.fault = None;
        let expected = format!("{TIER} {}>{} Group", old.unwrap_or_default(), new.unwrap_or_default());
        assert_eq!(followed.settle().told, [expected]);
    }
}

#[test]
fn a_restart_takes_no_label_that_is_held_back_for_a_change() {
    let mut world = World::new();
    world.label(TIER, Some("tin"));
    let mut before = Followed::in_sync(world);
    before.core_copies(TIER, Some("tin"));
    let listed = names::CURRENT_TEMPLATE_ONLY.as_str().into();
    before.world.label(TIER, Some("gold")).group().meta.annotations.insert(listed, TIER.into());
    before.world.machine.updating = true;
    let report = before.settle().report();
    assert!(report.is_synced() && before.world.on_node(TIER) == Some("tin"));
    assert_eq!(Followed::start(before.world, Some(&report)).settle().told, [""; 0]);
}
