//! A Machine with no Node.

use capi_label_sync_plan::Object;

use crate::world::World;

#[test]
fn a_machine_is_overdue_15_minutes_after_it_got_its_provider_id() {
    let mut world = World::new();
    world.node.provider_id = None;
    world.machine.provided_since = Some(world.now);
    assert_eq!(world.wait(899_999).reasons(), [""; 0]);
    assert!(world.plan().wake_at.is_some());
    assert_eq!(world.wait(1).reasons(), ["NodeOverdue"]);
    world.machine.provider_id = None;
    assert_eq!(world.reasons(), [""; 0], "provisioning may take as long as it likes");
}

#[test]
fn a_node_that_another_machine_has_is_no_near_miss() {
    let mut world = World::new();
    world.node.provider_id = Some("P".into());
    assert_eq!(world.reasons(), ["ProviderIDMismatch"]);
    let mut other = world.machine.clone();
    other.meta.name = "other".into();
    other.provider_id = Some("P".into());
    world.others.push(Object::Machine(other));
    assert_eq!(world.reasons(), [""; 0]);
}
